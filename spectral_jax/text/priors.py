"""What punctuation, the top-bracket rule and the words' roles say about spans.

The functions of `Cues` give NumPy arrays for NumPy arrays, and can also be traced.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Float, Int

from spectral_jax.batching import Batch
from spectral_jax.columns.ragged import Rows
from spectral_jax.text.constants import CONSTANTS
from spectral_jax.text.roles import Roles
from spectral_jax.text.texts import Texts

Spans = Bool[Array | np.ndarray, "b n n"]


class Cues(NamedTuple):
    """A batch's evidence, by sentence and gap.

    Attributes:
      lengths: Words in each sentence.
      boundaries: Gaps that hold a mark, or begin or end the sentence.
      top: The top bracket's split, or 0 if it is unknown.
      hyphens: Gaps that hold a hyphen.
      within: The innermost span between brackets or quotes that the gap is inside.
      clitics: Gaps before a clitic, such as `'s`.
      aside: Where the brackets open that close with the sentence, or 0 if none do.
    """

    lengths: Int[Array | np.ndarray, " b"]
    boundaries: Bool[Array | np.ndarray, "b gaps"]
    top: Int[Array | np.ndarray, " b"]
    hyphens: Bool[Array | np.ndarray, "b gaps"]
    within: Int[Array | np.ndarray, "b gaps 2"]
    clitics: Bool[Array | np.ndarray, "b gaps"]
    aside: Int[Array | np.ndarray, " b"]


def cues(texts: Texts, batch: Batch) -> Cues:
    """The padded cues of a batch of texts. Spare rows have one word."""

    def flags(gaps: Rows) -> np.ndarray:
        own, found = gaps.take(batch.indices), np.zeros((batch.size, batch.n + 1), bool)
        found[own.owners, own.values] = True
        return found

    lengths, real = batch.take(texts.lengths, 1), np.arange(len(batch.indices))
    boundaries = flags(texts.marks)
    boundaries[real, 0] = boundaries[real, lengths[real]] = True
    enclosed = texts.enclosed.take(batch.indices)
    (start, end), gaps = enclosed.values.T, np.arange(batch.n + 1)
    span, gap = np.nonzero((start[:, None] < gaps) & (gaps < end[:, None]))
    within = np.full((batch.size, batch.n + 1, 2), (0, batch.n), np.int32)
    np.maximum.at(within[..., 0], (enclosed.owners[span], gap), start[span])
    np.minimum.at(within[..., 1], (enclosed.owners[span], gap), end[span])
    top, hyphens = batch.take(texts.top), flags(texts.hyphens)
    aside, row = np.zeros(batch.size, np.int32), enclosed.owners
    last = (end == lengths[row]) & boundaries[row, start]
    aside[row[last]] = start[last]
    return Cues(lengths, boundaries, top, hyphens, within, flags(texts.clitics), aside)


def starts_at_boundary(cues: Cues) -> Spans:
    """Spans `[start, width - 1]` that begin after a mark or with the sentence."""
    return cues.boundaries[:, _bounds(cues)[0]]


def ends_at_boundary(cues: Cues) -> Spans:
    """Spans that end at a mark or with the sentence."""
    return cues.boundaries[:, _bounds(cues)[1]]


def holds_mark(cues: Cues) -> Spans:
    """Spans with a mark strictly inside."""
    return _holds(cues.boundaries, cues)


def is_segment(cues: Cues) -> Spans:
    """Spans that run from one boundary to the next."""
    return starts_at_boundary(cues) & ends_at_boundary(cues) & ~holds_mark(cues)


def broken(cues: Cues) -> Spans:
    """Spans that run over a mark and then stop short of the next; rarely phrases."""
    return holds_mark(cues) & ~ends_at_boundary(cues)


def unopened(cues: Cues) -> Spans:
    """Spans that run over a mark and do not start at one."""
    return holds_mark(cues) & ~starts_at_boundary(cues)


def crosses_enclosure(cues: Cues) -> Spans:
    """Spans that lie partly within a pair of brackets or quotes, and partly outside."""
    (start, end), within = _bounds(cues), cues.within
    return (within[:, start, 1] < end) | (within[:, end, 0] > start)


def cuts_compound(cues: Cues) -> Spans:
    """Spans with an end at a hyphen, other than parts of one hyphenated word."""
    (start, end), hyphens = _bounds(cues), cues.hyphens
    spaces = (~hyphens).cumsum(1)
    return (hyphens[:, start] | hyphens[:, end]) & (
        spaces[:, end - 1] > spaces[:, start]
    )


def starts_at_clitic(cues: Cues) -> Spans:
    """Spans that join a clitic to the words after it, and not to its host."""
    start, end = _bounds(cues)
    return cues.clitics[:, start] & (end - start > 1)


def crosses_top(cues: Cues) -> Spans:
    """Spans, other than the sentence, with words on both sides of the top bracket."""
    start, end = _bounds(cues)
    top, length = cues.top[:, None, None], cues.lengths[:, None, None]
    return (top > start) & (top < end) & (length > end - start)


def cuts_clause(cues: Cues, words: Roles) -> Spans:
    """Spans with a finite verb after their first word, that end within a clause.

    A clause ends at a boundary, or before the next verb, as one within a subject does.
    """
    verbs, end = _before(words.verb), _bounds(cues)[1]
    return _holds(verbs, cues) & ~(verbs | cues.boundaries)[:, end]


def starts_at_postposition(cues: Cues, words: Roles) -> Spans:
    """Spans that begin with a word which belongs to the one before it."""
    start, end = _bounds(cues)
    return _before(words.postposition_like)[:, start] & (end - start > 1)


def splits_clause_final(cues: Cues, words: Roles) -> Spans:
    """Spans that join a clause-final word to only part of its clause.

    A phrase must end before that word. A span that starts at a boundary or with a verb
    holds the whole clause.
    """
    (start, end), after = _bounds(cues), _before(words.phrase_final)
    final = _before(words.clause_final)[:, end - 1] & after[:, np.maximum(end - 2, 0)]
    whole = starts_at_boundary(cues) | _before(words.verb)[:, start]
    return final & ends_at_boundary(cues) & ~whole & (end - start > 1)


def splits_subject(cues: Cues, words: Roles) -> Spans:
    """Spans that join the first verb to some, but not all, of the words before it."""
    (start, end), verbs = _bounds(cues), _before(words.verb)
    first = verbs.argmax(1)[:, None, None]
    return (first > start) & (first < end) & ~starts_at_boundary(cues)


def cuts_chunk(cues: Cues, words: Roles) -> tuple[Spans, Spans]:
    """Spans over a connective that start, and those that end, within a chunk.

    Chunks are divided at connectives and boundaries, and before phrase-initial words.
    """
    (start, end), gaps = _bounds(cues), np.arange(cues.hyphens.shape[1])
    glued = (
        cues.hyphens | cues.hyphens[:, np.minimum(gaps + 1, gaps[-1])] | cues.clitics
    )
    links = _before(words.connective) & ~glued
    edges = links | links[:, gaps - 1] | cues.boundaries | _before(words.phrase_initial)
    over = _holds(links, cues)
    return over & ~edges[:, start], over & ~edges[:, end]


def log_prior(cues: Cues) -> Float[Array | np.ndarray, "b n n"]:
    """Each span's log weight: lower if it is broken or crosses the top bracket."""
    penalty = broken(cues) * np.float32(CONSTANTS.broken_penalty)
    return -penalty - crosses_top(cues) * np.float32(CONSTANTS.top_penalty)


def _before(words: Any) -> Any:
    """For each gap, whether the word after it is one of those given."""
    n = words.shape[1]
    return words[:, np.arange(n + 1) % n] & (np.arange(n + 1) < n)


def _holds(gaps: Any, cues: Cues) -> Spans:
    (start, end), seen = _bounds(cues), gaps.cumsum(1)
    return seen[:, end - 1] > seen[:, start]


def _bounds(cues: Cues) -> tuple[np.ndarray, np.ndarray]:
    n = cues.boundaries.shape[1] - 1
    start, width = np.mgrid[:n, 1 : n + 1]
    return start, np.minimum(start + width, n)
