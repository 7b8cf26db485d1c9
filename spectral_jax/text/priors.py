"""What punctuation and the top-bracket rule say about spans, before any learning."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from spectral_jax.batching import Batch
from spectral_jax.text.texts import Text


class Cues(NamedTuple):
    """A batch's evidence, by sentence and gap.

    Attributes:
      lengths: Words in each sentence.
      edges: Gaps that hold a mark, or begin or end the sentence.
      top: The top bracket's split, or 0 if it is unknown.
      hyphens: Gaps that hold a hyphen.
      within: The innermost span between brackets or quotes that the gap is inside.
    """

    lengths: Int[Array | np.ndarray, " b"]
    edges: Bool[Array | np.ndarray, "b gaps"]
    top: Int[Array | np.ndarray, " b"]
    hyphens: Bool[Array | np.ndarray, "b gaps"]
    within: Int[Array | np.ndarray, "b gaps 2"]


def cues(texts: Sequence[Text], batch: Batch) -> Cues:
    """Pads the texts of a batch. Spare rows have one word."""
    lengths = np.ones(batch.size, np.int32)
    edges, hyphens = np.zeros((2, batch.size, batch.n + 1), bool)
    within = np.full((batch.size, batch.n + 1, 2), (0, batch.n), np.int32)
    top = np.zeros(batch.size, np.int32)
    for row, i in enumerate(batch.indices):
        lengths[row], top[row] = len(texts[i].words), texts[i].top or 0
        edges[row, [0, *texts[i].marks, lengths[row]]] = True
        hyphens[row, list(texts[i].hyphens)] = True
        for start, end in reversed(texts[i].enclosed):
            within[row, start + 1 : end] = start, end
    return Cues(lengths, edges, top, hyphens, within)


def starts_at_edge(cues: Cues) -> Bool[Array, "b n n"]:
    """Spans `[start, width - 1]` that begin after a mark or with the sentence."""
    return jnp.asarray(cues.edges)[:, _bounds(cues)[0]]


def ends_at_edge(cues: Cues) -> Bool[Array, "b n n"]:
    """Spans that end at a mark or with the sentence."""
    return jnp.asarray(cues.edges)[:, _bounds(cues)[1]]


def holds_mark(cues: Cues) -> Bool[Array, "b n n"]:
    """Spans with a mark strictly inside."""
    start, end = _bounds(cues)
    seen = jnp.cumsum(cues.edges, axis=1)
    return seen[:, end - 1] > seen[:, start]


def broken(cues: Cues) -> Bool[Array, "b n n"]:
    """Spans that run over a mark and then stop short of the next; rarely phrases."""
    return holds_mark(cues) & ~ends_at_edge(cues)


def crosses_enclosure(cues: Cues) -> Bool[Array, "b n n"]:
    """Spans that lie partly within a pair of brackets or quotes, and partly outside."""
    (start, end), within = _bounds(cues), jnp.asarray(cues.within)
    return (within[:, start, 1] < end) | (within[:, end, 0] > start)


def cuts_compound(cues: Cues) -> Bool[Array, "b n n"]:
    """Spans with an end at a hyphen, other than parts of one hyphenated word."""
    (start, end), hyphens = _bounds(cues), jnp.asarray(cues.hyphens)
    spaces = jnp.cumsum(~hyphens, axis=1)
    return (hyphens[:, start] | hyphens[:, end]) & (
        spaces[:, end - 1] > spaces[:, start]
    )


def crosses_top(cues: Cues) -> Bool[Array, "b n n"]:
    """Spans, other than the sentence, with words on both sides of the top bracket."""
    start, end = _bounds(cues)
    top, length = cues.top[:, None, None], cues.lengths[:, None, None]
    return jnp.asarray((start < top) & (top < end) & (end - start < length))


def log_prior(cues: Cues) -> Float[Array, "b n n"]:
    """Each span's log weight: -4 if broken, and -2 if it crosses the top bracket."""
    return -4.0 * broken(cues) - 2.0 * crosses_top(cues)


def _bounds(cues: Cues) -> tuple[np.ndarray, np.ndarray]:
    n = cues.edges.shape[1] - 1
    start, width = np.mgrid[:n, 1 : n + 1]
    return start, np.minimum(start + width, n)
