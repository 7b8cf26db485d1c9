"""Unlabelled scores: Klein and Manning (2004), Kim et al. (2019), Li et al. (2020)."""

import functools
import math

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Strings
from spectral_jax.corpus import tagsets, tokens, top_bracket
from spectral_jax.corpus.punctuation import Words
from spectral_jax.errors import InputError
from spectral_jax.evaluation import alignment, counts, spans
from spectral_jax.evaluation.counts import PREDICTED, Counts, Details, Ratio, Tally
from spectral_jax.evaluation.options import Options
from spectral_jax.evaluation.spans import Spans
from spectral_jax.progress import Run
from spectral_jax.sentence import WRAPPERS

_LI = {"$": "X", "SYM": tagsets.PUNCTUATION, "LS": tagsets.PUNCTUATION}
"""The Penn tags on which the filter of Li et al. differs from the others'."""


def count(gold: Columns, predicted: Columns, options: Options, run: Run) -> Counts:
    """Each sentence's gold, predicted and matched spans, without punctuation."""
    with_sentence, is_li = options.protocol == "klein", options.protocol == "li"
    tag_set = tagsets.recognise(gold, options.tag_map, options.symbols)
    coarse = tag_set.coarse_column(gold)
    is_mark = coarse.map(tagsets.PUNCTUATION.__eq__, bool)
    masked, coarse = (
        _as_li_filters(gold, coarse)
        if is_li and not options.symbols
        else (gold, coarse)
    )
    kept = coarse.map(tagsets.PUNCTUATION.__ne__, bool)
    predicted = alignment.align(gold, predicted, run, is_mark | ~kept, options.symbols)
    if kept.all() and not options.symbols:
        run.note("No token counts as punctuation; if some should, give --tag_map")
    words = Words.where(kept, gold.offsets)
    n, size = words.lengths, len(gold)
    scored = n >= (1 if is_li else 2)
    labelled = spans.distinct(_inner(gold, words, scored), labelled=True)
    found = spans.distinct(_inner(predicted, words, scored), labelled=False)
    top = np.maximum(top_bracket.rule_splits(masked, coarse), 1)

    recalled = _matched(labelled, found, n, top)
    # A unary chain gives one span several labels, which now lie side by side.
    ends = labelled.sentence, labelled.start, labelled.end
    is_new = np.any([np.diff(at, prepend=-1) != 0 for at in ends], axis=0)
    first = np.flatnonzero(is_new)
    wanted, found = labelled.take(first).unlabelled(), found.unlabelled()
    matched = {name: each[first] for name, each in recalled.items()} | {
        "random": random_chance(wanted.width, n[wanted.sentence]),
        "upper bound": np.ones(len(wanted.start)),
    }
    binary, gold_spans = np.maximum(n - 2, 0), wanted.totals(size)
    systems = {
        name: {
            "matched": wanted.totals(size, weights) + with_sentence,
            "predicted": (found.totals(size) if name == PREDICTED else binary)
            + with_sentence,
            "gold": gold_spans + with_sentence,
        }
        for name, weights in matched.items()
    }
    within = (n <= max(options.max_length, default=np.inf))[labelled.sentence]
    details = _recall(
        labelled.label.take(within), {k: v[within] for k, v in recalled.items()}
    )
    if with_sentence:
        at = np.flatnonzero(scored)
        whole = Spans(at, 0 * at, n[at], columns.constant("", len(at)))
        wanted, found = (spans.concatenate(whole, each) for each in (wanted, found))
    unscored = "unscored_for_no_words" if is_li else "unscored_for_under_two_words"
    return Counts(
        protocol=options.protocol,
        description="Unlabelled spans of 2 or more words, "
        f"{'with' if with_sentence else 'bar'} the whole sentence; "
        f"{counts.kept(tag_set)}.",
        gold=gold,
        words=words,
        scored=scored,
        lengths=n,
        limits=options.max_length or counts.DEFAULT_LIMITS,
        systems=systems,
        metrics=functools.partial(_metrics, corpus_first=options.protocol != "kim"),
        wanted=wanted,
        found=found,
        totals={
            "sentences": size,
            unscored: int((~scored).sum()),
            "punctuation_tokens": int((~kept).sum()),
        },
        details=details,
    )


def random_chance(width: np.ndarray, n: np.ndarray) -> np.ndarray:
    """The probability that a uniformly drawn binary tree over `n` words has a span.

    A tree with a given span of `w` words is a tree inside it, and a tree over the
    `n - w + 1` leaves that remain when the span counts as one.
    """
    log_catalan = [
        math.lgamma(2 * k + 1) - math.lgamma(k + 1) - math.lgamma(k + 2)
        for k in range(n.max(initial=0))
    ]
    log_trees = np.array([0.0, *log_catalan])
    return np.exp(log_trees[width] + log_trees[n - width + 1] - log_trees[n])


def _as_li_filters(gold: Columns, coarse: Strings) -> tuple[Columns, Strings]:
    """The gold sentences and coarse tags under the filter of Li et al.

    Tokens that it treats differently are spelled as their tags, so that the top-bracket
    rule takes none of them for a clause break.
    """
    own = gold.tags.rewrite(lambda tag: _LI.get(tokens.bare(tag), ""))
    amended = own.map(bool, bool)
    words = gold.words.replaced(amended, gold.tags.take(amended))
    return gold.replace(words=words), coarse.replaced(amended, own.take(amended))


def _inner(sentences: Columns, words: Words, scored: np.ndarray) -> Spans:
    """The phrases that are more than a word and less than the sentence."""
    for place in sentences.places[scored & ~sentences.has["tree"]]:
        raise InputError(
            f"{place}: no tree to score; give bracketed files, or "
            "--protocol=attachment for dependencies"
        )
    return spans.of(sentences.phrases, words, inner=True)


def _matched(
    wanted: Spans, found: Spans, n: np.ndarray, top: np.ndarray
) -> dict[str, np.ndarray]:
    """For the prediction and each fixed tree, which of the `wanted` spans it has."""
    last, split = wanted.end == n[wanted.sentence], top[wanted.sentence]
    return {
        PREDICTED: spans.among(wanted, found),
        "left-branching": wanted.start == 0,
        "right-branching": last,
        "top bracket, then right": (wanted.end == split)
        | (last & (wanted.start >= split)),
    }


def _metrics(tally: Tally, corpus_first: bool) -> dict[str, Ratio]:
    matched, predicted, gold = tally["matched"], tally["predicted"], tally["gold"]
    f1 = Ratio(200 * matched, predicted + gold)
    corpus = {"corpus_f1": f1}
    sentence = {"sentence_f1": Ratio(f1.each(), np.ones_like(gold))}
    return (corpus | sentence if corpus_first else sentence | corpus) | {
        "precision": Ratio(100 * matched, predicted),
        "recall": Ratio(100 * matched, gold),
    }


def _recall(labels: Strings, matched: dict[str, np.ndarray]) -> Details:
    phrases = counts.by_label(labels)
    right = {name: counts.by_label(labels, each) for name, each in matched.items()}
    return {
        label: {"phrases": total}
        | {f"recall: {name}": 100 * right[name][label] / total for name in right}
        for label, total in sorted(phrases.items(), key=lambda x: (-x[1], x[0]))
        if total and label not in WRAPPERS
    }
