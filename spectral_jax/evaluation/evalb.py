"""Labelled bracket scores, counted as by Sekine and Collins's EVALB."""

import collections
import functools

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, ragged
from spectral_jax.corpus import brackets, tagsets
from spectral_jax.corpus.punctuation import Words
from spectral_jax.errors import InputError
from spectral_jax.evaluation import alignment, counts, deletions, prm, spans
from spectral_jax.evaluation.counts import PREDICTED, Counts, Details, Ratio, Tally
from spectral_jax.evaluation.options import Options
from spectral_jax.evaluation.spans import Spans
from spectral_jax.progress import Run
from spectral_jax.sentence import WRAPPERS


def count(gold: Columns, predicted: Columns, options: Options, run: Run) -> Counts:
    """Each sentence's gold, predicted and matched labelled brackets, as multisets.

    With a parameter file each side is filtered by its own tags, and a sentence whose
    words then differ is left out, as in EVALB. Without one the tokens must agree and
    the gold tags filter both sides, so no mistake can take a sentence out of the test.
    """
    parameters = prm.read(options.prm) if options.prm else prm.COLLINS
    if options.symbols:
        parameters = prm.Parameters(delete_label=frozenset({"TOP"}))
    if options.prm:
        alignment.check_ranges(gold)
        alignment.check_ranges(predicted)
        predicted = deletions.line_by_line(gold, predicted)
        left, right = deletions.kept_by_own_tags(gold, predicted, parameters)
    else:
        left = right = deletions.kept(gold, parameters.delete_label)
        is_word = tagsets.recognise(gold, options.tag_map, options.symbols).word_mask(
            gold
        )
        predicted = alignment.align(
            gold, predicted, run, ~(left & is_word), options.symbols
        )
    words = Words.where(left, gold.offsets)
    guessed = Words.where(right, predicted.offsets)
    wanted = deletions.brackets_of(gold, words, parameters)
    found = deletions.brackets_of(predicted, guessed, parameters)

    same_length = words.lengths == guessed.lengths
    i, j = (w.indices[np.repeat(same_length, w.lengths)] for w in (words, guessed))
    offsets = ragged.offsets_of(words.lengths * same_length)
    tags = deletions.tags_of(gold).take(i), deletions.tags_of(predicted).take(j)
    tagged = ragged.totals(prm.equal(*tags, parameters.eq_label), offsets)
    skipped, errors = guessed.lengths == 0, ~same_length
    if options.prm:
        spelled = gold.words.take(i), predicted.words.take(j)
        first, second = (each.rewrite(brackets.escape) for each in spelled)
        differ = ~prm.equal(first, second, parameters.eq_word)
        errors |= ragged.totals(differ, offsets) > 0
    errors &= ~skipped
    if errors.sum() > parameters.max_error + 1:
        raise InputError(
            f"{predicted.places[errors][0]}: the words differ from the gold tree's, as "
            f"in {errors.sum() - 1} more sentences; correct them, or raise MAX_ERROR "
            f"in {options.prm}"
        )
    run.note("Sentences left out because their words differ", int(errors.sum()))
    run.note(
        "Sentences left out because the prediction has no words", int(skipped.sum())
    )
    scored = ~errors & ~skipped
    if not scored.any():
        raise InputError("nothing to score: no sentence has words after the deletions")
    counted = deletions.kept(gold, parameters.delete_label_for_length)
    lengths = ragged.totals(counted, gold.offsets)
    if words.lengths[scored].sum() == lengths[scored].sum() and not options.symbols:
        run.note(
            "No token counts as punctuation; if some should, list its tags in --prm"
        )

    wanted, found = (each.take(scored[each.sentence]) for each in (wanted, found))
    wrappers = wanted.take(_is_wrapper(wanted, words))
    if not options.prm:  # ROOT, TOP or none is a file's convention, and no analysis.
        found = spans.concatenate(wrappers, found.take(~_is_wrapper(found, words)))
    trees = {PREDICTED: found} | _baselines(wanted, wrappers, words.lengths * scored)
    within = lengths <= max(options.max_length, default=np.inf)
    source = "--symbols" if options.symbols else options.prm or "COLLINS.prm"
    return Counts(
        protocol="evalb",
        description=f"{'Labelled' if parameters.labeled else 'Unlabelled'} brackets "
        f"under {source}; lengths count punctuation. The "
        "baselines give every phrase the commonest label.",
        gold=gold,
        words=words,
        scored=scored,
        lengths=lengths,
        # EVALB's two summaries: up to the cut-off, and then all sentences.
        limits=options.max_length or (max(parameters.cutoff_len, 1), None),
        systems={
            name: _tally(wanted, tree, words, parameters)
            | {"tagged": tagged if name == PREDICTED else words.lengths}
            for name, tree in trees.items()
        },
        metrics=_metrics,
        wanted=wanted,
        found=found,
        matches=functools.partial(_matches, parameters=parameters),
        totals={
            "sentences": len(gold),
            "error_sentences": int(errors.sum()),
            "skipped_sentences": int(skipped.sum()),
            "valid_sentences": int(scored.sum()),
        },
        details=_by_label(
            wanted.take(within[wanted.sentence]),
            found.take(within[found.sentence]),
            parameters,
        ),
    )


def _matches(wanted: Spans, found: Spans, parameters: prm.Parameters) -> np.ndarray:
    """Which gold brackets are found; each predicted one can match only once."""
    if not parameters.labeled:
        return spans.matches(wanted, found, labelled=False)
    alike = functools.partial(prm.equivalents, pairs=parameters.eq_label)
    own, other = (
        each._replace(label=each.label.rewrite(lambda label: min(alike(label))))
        for each in (wanted, found)
    )
    matched = spans.matches(own, other)

    # With A = B and B = C but not A = C, the order in which brackets match matters.
    def is_chained(label: str) -> bool:
        return any(alike(each) != alike(label) for each in alike(label))

    def chained(given: Spans) -> list[tuple[int, tuple[int, ...], str]]:
        at = np.flatnonzero(given.label.map(is_chained, bool))
        *span, label = (column.tolist() for column in given.take(at))
        return list(zip(at.tolist(), zip(*span), label))

    unused = collections.defaultdict(list)
    for _, span, label in chained(found):
        unused[span].append(label)
    for i, span, label in chained(wanted):
        partners = [each for each in unused[span] if each in alike(label)]
        matched[i] = bool(partners)
        if partners:
            unused[span].remove(partners[0])
    return matched


def _baselines(wanted: Spans, wrappers: Spans, n: np.ndarray) -> dict[str, Spans]:
    """Left- and right-branching trees, with the commonest label, under `wrappers`."""
    usual = counts.by_label(_unwrapped(wanted).label)
    label = min(filter(usual.get, usual), key=lambda x: (-usual[x], x), default="")
    offsets = ragged.offsets_of(np.maximum(n - 1, 0))
    sentence, depth = ragged.owners(offsets), ragged.positions(offsets)
    right = Spans(sentence, depth, n[sentence], columns.constant(label, len(depth)))
    left = right._replace(start=0 * depth, end=right.end - depth)
    return {
        "left-branching": spans.concatenate(wrappers, left),
        "right-branching": spans.concatenate(wrappers, right),
    }


def _is_wrapper(given: Spans, words: Words) -> np.ndarray:
    """Which brackets cover their sentence under a label such as `ROOT`."""
    whole = given.width == words.lengths[given.sentence]
    return whole & given.label.map(WRAPPERS.__contains__, bool)


def _unwrapped(given: Spans) -> Spans:
    return given.take(~given.label.map(WRAPPERS.__contains__, bool))


def _tally(
    wanted: Spans, found: Spans, words: Words, parameters: prm.Parameters
) -> dict[str, np.ndarray]:
    size, inner, guessed = len(words.lengths), _unwrapped(wanted), _unwrapped(found)
    return {
        "matched": wanted.totals(size, _matches(wanted, found, parameters)),
        "predicted": found.totals(size),
        "gold": wanted.totals(size),
        "matched_within": inner.totals(size, _matches(inner, guessed, parameters)),
        "both_within": inner.totals(size) + guessed.totals(size),
        "crossing": found.totals(size, spans.crossing(wanted, found, words.offsets)),
        "words": words.lengths,
    }


def _metrics(tally: Tally) -> dict[str, Ratio]:
    matched, found, wanted = tally["matched"], tally["predicted"], tally["gold"]
    crossing, sentences = tally["crossing"], np.ones_like(wanted)
    inner = tally["matched_within"], tally["both_within"]
    return {
        "f1": Ratio(200 * matched, wanted + found, 0.0),
        "precision": Ratio(100 * matched, found, 0.0),
        "recall": Ratio(100 * matched, wanted, 0.0),
        "f1_without_wrapper": Ratio(200 * inner[0], inner[1], 0.0),
        "complete_match": Ratio(100 * (2 * matched == wanted + found), sentences),
        "average_crossing": Ratio(crossing, sentences),
        "no_crossing": Ratio(100 * (crossing == 0), sentences),
        "two_or_less_crossing": Ratio(100 * (crossing <= 2), sentences),
        "tagging_accuracy": Ratio(100 * tally["tagged"], tally["words"]),
    }


def _by_label(wanted: Spans, found: Spans, parameters: prm.Parameters) -> Details:
    gold, proposed = counts.by_label(wanted.label), counts.by_label(found.label)
    recalled = counts.by_label(wanted.label, _matches(wanted, found, parameters))
    correct = counts.by_label(found.label, _matches(found, wanted, parameters))
    return {
        label: {
            "phrases": total,
            "precision": 100 * correct.get(label, 0) / (proposed.get(label) or 1),
            "recall": 100 * recalled[label] / total,
        }
        for label, total in sorted(gold.items(), key=lambda x: (-x[1], x[0]))
        if total and label not in WRAPPERS
    }
