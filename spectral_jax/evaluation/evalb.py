"""Labelled bracket scores, counted as by Sekine and Collins's EVALB."""

import collections
from collections.abc import Iterable, Sequence

import numpy as np

from spectral_jax.corpus import brackets
from spectral_jax.errors import InputError
from spectral_jax.evaluation import alignment, baselines, deletions, prm, report
from spectral_jax.evaluation.deletions import Filtered
from spectral_jax.evaluation.options import Options
from spectral_jax.progress import Run
from spectral_jax.sentence import WRAPPERS, Phrase, Sentence, in_bracket_order


def evaluate(
    gold: Sequence[Sentence], predicted: Sequence[Sentence], options: Options, run: Run
) -> report.Report:
    """Scores multisets of labelled brackets.

    With a parameter file each side is filtered by its own tags, and a sentence whose
    words then differ is left out, as in EVALB. Without one the tokens must agree and
    the gold tags filter both sides, so no mistake can take a sentence out of the test.
    """
    parameters = prm.read(options.prm) if options.prm else prm.COLLINS
    if options.prm:
        predicted = alignment.line_by_line(gold, predicted)
    else:
        alignment.check(gold, predicted)
    pairs, lengths, errors, skipped = [], [], [], 0
    for truth, guess in zip(gold, predicted):
        wanted, found = deletions.apply(
            truth, guess, parameters, own_tags=bool(options.prm)
        )
        if not found.words:
            skipped += 1
        elif deletions.same_words(wanted.words, found.words, parameters):
            pairs.append((wanted, found))
            ignored = parameters.delete_label_for_length
            lengths.append(sum(tag not in ignored for tag in brackets.tags_of(truth)))
        else:
            errors.append(guess.place)
    if len(errors) > parameters.max_error + 1:
        raise InputError(
            f"{errors[0]}: the words differ from the gold tree's, as in "
            f"{len(errors) - 1} more sentences; correct them, or raise MAX_ERROR in "
            f"{options.prm}"
        )
    run.note("Sentences left out because their words differ", len(errors))
    run.note("Sentences left out because the prediction has no words", skipped)
    if not pairs:
        raise InputError("nothing to score: no sentence has words after the deletions")
    if sum(len(wanted.words) for wanted, _ in pairs) == sum(lengths):
        run.note(
            "No token counts as punctuation; if some should, list its tags in --prm"
        )
    widest = max(options.max_length, default=np.inf)
    return report.Report(
        "evalb",
        f"{'Labelled' if parameters.labeled else 'Unlabelled'} brackets under "
        f"{options.prm or 'COLLINS.prm'}; lengths count punctuation. The baselines "
        "give every phrase the commonest label.",
        _scores(pairs, np.array(lengths), parameters, options),
        {
            "sentences": len(gold),
            "error_sentences": len(errors),
            "skipped_sentences": skipped,
            "valid_sentences": len(pairs),
        },
        _by_label([p for p, n in zip(pairs, lengths) if n <= widest], parameters),
    )


def _matches(
    wanted: Iterable[Phrase], found: Iterable[Phrase], parameters: prm.Parameters
) -> list[Phrase]:
    """The gold brackets that are found; each predicted one can match only once."""
    unused = collections.defaultdict(list)
    for label, start, end, _ in found:
        unused[start, end].append(label)
    matched = []
    for phrase in wanted:
        for label in unused[phrase.start, phrase.end]:
            if not parameters.labeled or prm.equal(
                label, phrase.label, parameters.eq_label
            ):
                unused[phrase.start, phrase.end].remove(label)
                matched.append(phrase)
                break
    return matched


def _tally(wanted: Filtered, found: Filtered, parameters: prm.Parameters) -> list[int]:
    """The counts that `_metrics` takes apart."""
    matched = len(_matches(wanted.phrases, found.phrases, parameters))
    inner = [
        [phrase for phrase in each.phrases if phrase.label not in WRAPPERS]
        for each in (wanted, found)
    ]
    spans = {(start, end) for _, start, end, _ in wanted.phrases if end - start > 1}
    crossing = sum(
        any(a < start < b < end or start < a < end < b for a, b in spans)
        for _, start, end, _ in found.phrases
    )
    tags = zip(wanted.tags, found.tags)
    return [
        *(matched, len(wanted.phrases), len(found.phrases)),
        *(len(_matches(inner[0], inner[1], parameters)), len(inner[0] + inner[1])),
        matched == len(wanted.phrases) == len(found.phrases),
        *(crossing, crossing == 0, crossing <= 2),
        *(sum(prm.equal(a, b, parameters.eq_label) for a, b in tags), len(wanted.tags)),
        1,
    ]


def _metrics(sums: np.ndarray) -> dict[str, np.ndarray]:
    matched, wanted, found, inner_matched, inner, *rest = np.moveaxis(sums, -1, 0)
    complete, crossing, no_crossing, little_crossing, tagged, words, sentences = rest
    return {
        "f1": report.percent(2 * matched, wanted + found, 0.0),
        "precision": report.percent(matched, found, 0.0),
        "recall": report.percent(matched, wanted, 0.0),
        "f1_without_wrapper": report.percent(2 * inner_matched, inner, 0.0),
        "complete_match": report.percent(complete, sentences),
        "average_crossing": crossing / sentences,
        "no_crossing": report.percent(no_crossing, sentences),
        "two_or_less_crossing": report.percent(little_crossing, sentences),
        "tagging_accuracy": report.percent(tagged, words),
    }


def _scores(
    pairs: list[tuple[Filtered, Filtered]],
    lengths: np.ndarray,
    parameters: prm.Parameters,
    options: Options,
) -> list[report.Score]:
    labels = [phrase.label for wanted, _ in pairs for phrase in wanted.phrases]
    usual = collections.Counter(label for label in labels if label not in WRAPPERS)
    label = min(usual, key=lambda each: (-usual[each], each), default="")
    rows = collections.defaultdict(list)
    for wanted, found in pairs:
        rows[report.PREDICTED].append(_tally(wanted, found, parameters))
        wrappers = [phrase for phrase in wanted.phrases[:1] if phrase.label in WRAPPERS]
        for name, branching in [
            ("left-branching", baselines.left_branching),
            ("right-branching", baselines.right_branching),
        ]:
            spans = branching(0, len(wanted.words))
            tree = in_bracket_order(Phrase(label, *span) for span in spans)
            trivial = wanted._replace(phrases=[*wrappers, *tree])
            rows[name].append(_tally(wanted, trivial, parameters))
    counts = {name: np.array(each) for name, each in rows.items()}
    if options.max_length:
        return report.summarise(
            counts, lengths, _metrics, options.max_length, options.seed
        )
    # EVALB's two summaries: up to the cut-off, and then all sentences.
    limits = [
        max(parameters.cutoff_len, 1),
        int(lengths.max()) + parameters.cutoff_len + 1,
    ]
    return [
        score._replace(max_length=None) if score.max_length == limits[1] else score
        for score in report.summarise(counts, lengths, _metrics, limits, options.seed)
    ]


def _by_label(
    pairs: list[tuple[Filtered, Filtered]], parameters: prm.Parameters
) -> dict[str, dict[str, int | float]]:
    gold, recalled, proposed, correct = (collections.Counter[str]() for _ in range(4))
    for wanted, found in pairs:
        for every, matched, own, other in [
            (gold, recalled, wanted.phrases, found.phrases),
            (proposed, correct, found.phrases, wanted.phrases),
        ]:
            every.update(phrase.label for phrase in own)
            matched.update(phrase.label for phrase in _matches(own, other, parameters))
    return {
        label: {
            "phrases": gold[label],
            "precision": 100 * correct[label] / max(proposed[label], 1),
            "recall": 100 * recalled[label] / gold[label],
        }
        for label in sorted(
            gold.keys() - WRAPPERS, key=lambda each: (-gold[each], each)
        )
    }
