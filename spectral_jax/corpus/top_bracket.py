"""Where a sentence splits first: by the rule of Parikh et al. (2014), or by oracle."""

import numpy as np

from spectral_jax.columns import Columns, Strings, ragged
from spectral_jax.corpus import punctuation, tagsets, tokens
from spectral_jax.errors import InputError


def rule_splits(sentences: Columns, coarse: Strings) -> np.ndarray:
    """How many words of each sentence lie left of its split; 0 if it has no verb.

    The split is at the last comma, semicolon or colon with a verb before it and a noun
    and then a verb after it. Failing that, it is before the first verb that is not a
    participle, or after that verb if it opens the sentence.
    """
    start, end = sentences.offsets[:-1], sentences.offsets[1:]
    verbs, nouns, marks = (
        np.flatnonzero(coarse.map(tags.__contains__, bool))
        for tags in (tagsets.VERBS, tagsets.NOUNS, {tagsets.PUNCTUATION})
    )
    symbols = sentences.words.take(marks).compact().rewrite(tokens.symbol)
    breaks = marks[symbols.map(tokens.is_clause_break, bool)]
    clause = _last(breaks, _last(nouns, _last(verbs, end)))
    finite = _first(verbs[~tagsets.participles(sentences, verbs)], start)
    at = np.where(clause > _first(verbs, start), clause, finite)
    aside = np.searchsorted(marks, at) - np.searchsorted(marks, start)
    split = np.maximum(1, at - start - aside)
    return np.where(at < end, split, 0).astype(np.int32)


def oracle_splits(
    sentences: Columns, words: punctuation.Words, preferred: np.ndarray
) -> np.ndarray:
    """The split nearest to `preferred` among those that cut no gold phrase, or 1."""
    for place in sentences.places[~sentences.has["tree"]]:
        raise InputError(
            f"{place}: --top_bracket=oracle needs gold trees; this has none"
        )
    start, end = words.offsets[:-1], words.offsets[1:]
    gold = words.among(sentences.phrases)
    owner, width = gold.owners, gold.end - gold.start
    inner = (width > 1) & (width < words.lengths[owner])
    opened, closed = (
        np.bincount((start[owner] + gap)[inner], minlength=words.offsets[-1] + 1)
        for gap in (gold.start + 1, gold.end)
    )
    uncut = np.cumsum(opened - closed)[:-1] == 0
    free = np.flatnonzero(uncut & (ragged.positions(words.offsets) > 0))
    wanted = np.minimum(start + np.maximum(1, preferred), end - 1)
    left, right = _last(free, wanted + 1), _first(free, wanted)
    nearer = (left < start) | (right - wanted < wanted - left)
    split = np.where((right < end) & nearer, right, left)
    return np.maximum(1, split - start).astype(np.int32)


def _first(indices: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The first of the sorted indices from each `start` on, or one past any corpus."""
    return np.append(indices, 1 << 60)[np.searchsorted(indices, start)]


def _last(indices: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The last of the sorted indices before each `end`, or -1."""
    return np.append(indices, -1)[np.searchsorted(indices, end) - 1]
