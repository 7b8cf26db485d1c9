"""Unlabelled scores: Klein and Manning (2004), Kim et al. (2019), Li et al. (2020)."""

import collections
import functools
from collections.abc import Sequence

import numpy as np

from spectral_jax.corpus import tagsets, top_bracket
from spectral_jax.errors import InputError
from spectral_jax.evaluation import alignment, baselines, report
from spectral_jax.evaluation.options import Options
from spectral_jax.progress import Run
from spectral_jax.sentence import WRAPPERS, Sentence, Span

_TOP_THEN_RIGHT = "top bracket, then right"
_LI_KEEPS, _LI_DROPS = {"$"}, {"SYM", "LS"}
"""The Penn tags on which the filter of Li et al. differs from the others'."""


def evaluate(
    gold: Sequence[Sentence], predicted: Sequence[Sentence], options: Options, run: Run
) -> report.Report:
    """Scores sets of spans of two or more words, without the gold's punctuation."""
    alignment.check(gold, predicted)
    tag_set = tagsets.recognise(gold, options.tag_map)
    with_sentence, is_li = options.protocol == "klein", options.protocol == "li"
    widest = max(options.max_length, default=np.inf)
    counts, lengths, removed = collections.defaultdict(list), [], 0
    by_label: dict[str, collections.Counter[str]] = collections.defaultdict(
        collections.Counter
    )
    for truth, guess in zip(gold, predicted):
        coarse = tag_set.coarse_tags(truth)
        positions = [i for i, tag in enumerate(coarse) if tag != tagsets.PUNCTUATION]
        positions = _as_li_filters(truth, positions) if is_li else positions
        n = len(positions)
        removed += len(truth.words) - n
        if n < (1 if is_li else 2):
            continue
        lengths.append(n)
        labelled = _inner_spans(truth, positions)
        wanted = {span for _, span in labelled}
        top = top_bracket.by_rule(truth, coarse, positions) or 1
        systems = {
            report.PREDICTED: {span for _, span in _inner_spans(guess, positions)},
            "left-branching": baselines.left_branching(0, n) - {(0, n)},
            "right-branching": baselines.right_branching(0, n) - {(0, n)},
            _TOP_THEN_RIGHT: baselines.top_then_right(n, top) - {(0, n)},
        }
        tallies: dict[str, tuple[float, int]] = {
            name: (len(spans & wanted), len(spans)) for name, spans in systems.items()
        }
        tallies["random"] = baselines.random_matches(wanted, n), max(n - 2, 0)
        tallies["upper bound"] = len(wanted), max(n - 2, 0)
        for name, (matched, proposed) in tallies.items():
            counts[name].append((matched, proposed, len(wanted)))
        for label, span in labelled if n <= widest else ():
            by_label[label].update(
                ["phrases", *(name for name, spans in systems.items() if span in spans)]
            )
    if not removed:
        run.note("No token counts as punctuation; if some should, give --tag_map")
    scores = report.summarise(
        {name: _with_sentence_f1(rows, with_sentence) for name, rows in counts.items()},
        np.array(lengths),
        functools.partial(_metrics, corpus_first=options.protocol != "kim"),
        options.max_length,
        options.seed,
    )
    unscored = "unscored_for_no_words" if is_li else "unscored_for_under_two_words"
    return report.Report(
        options.protocol,
        f"Unlabelled spans of 2 or more words, {'with' if with_sentence else 'bar'} "
        f"the whole sentence; no punctuation ({tag_set.name or 'unknown'} tags).",
        scores,
        {
            "sentences": len(gold),
            unscored: len(gold) - len(lengths),
            "punctuation_tokens": removed,
        },
        _recall(by_label),
    )


def _as_li_filters(sentence: Sentence, positions: list[int]) -> list[int]:
    tags = list(enumerate(sentence.tags or ()))
    kept = {*positions, *(i for i, tag in tags if tag in _LI_KEEPS)}
    return sorted(kept - {i for i, tag in tags if tag in _LI_DROPS})


def _inner_spans(sentence: Sentence, positions: list[int]) -> set[tuple[str, Span]]:
    """Labelled spans over the words at `positions`, but for words and the sentence."""
    if sentence.tree is None:
        raise InputError(
            f"{sentence.place}: no tree to score; give bracketed files, or "
            "--protocol=attachment for dependencies"
        )
    spans = set()
    for phrase in sentence.tree:
        start, end = phrase.among(positions)
        if 1 < end - start < len(positions):
            spans.add((phrase.label, (start, end)))
    return spans


def _with_sentence_f1(
    rows: list[tuple[int | float, int, int]], with_sentence: bool
) -> np.ndarray:
    """Columns: matched, proposed and gold spans; the sentence's F1; and a one."""
    matched, proposed, wanted = np.array(rows, float).T + with_sentence
    f1 = report.percent(2 * matched, proposed + wanted)
    return np.stack([matched, proposed, wanted, f1, np.ones_like(f1)], axis=1)


def _metrics(sums: np.ndarray, corpus_first: bool) -> dict[str, np.ndarray]:
    matched, proposed, wanted, f1, sentences = np.moveaxis(sums, -1, 0)
    corpus = {"corpus_f1": report.percent(2 * matched, proposed + wanted)}
    sentence = {"sentence_f1": f1 / sentences}
    return (corpus | sentence if corpus_first else sentence | corpus) | {
        "precision": report.percent(matched, proposed),
        "recall": report.percent(matched, wanted),
    }


def _recall(
    by_label: dict[str, collections.Counter[str]],
) -> dict[str, dict[str, int | float]]:
    systems = [report.PREDICTED, "left-branching", "right-branching", _TOP_THEN_RIGHT]
    ranked = sorted(by_label.items(), key=lambda item: (-item[1]["phrases"], item[0]))
    return {
        label: {"phrases": found["phrases"]}
        | {f"recall: {name}": 100 * found[name] / found["phrases"] for name in systems}
        for label, found in ranked
        if label not in WRAPPERS
    }
