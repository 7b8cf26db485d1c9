"""Word vectors by canonical correlation with their contexts (Dhillon et al. 2012).

Words and contexts are counted on the host; all that follows is a jitted function.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from spectral_jax import batching, parallel
from spectral_jax.embeddings import contexts, sparse, vectors
from spectral_jax.errors import InputError

_OFFSETS = -2, -1, 1, 2
_PSEUDOCOUNT = 5
_MOST_NUMBERS = 1 << 26
"""In all the vectors together. Finding them takes ten times the room."""


class Counts(NamedTuple):
    """A table of counts and its transpose."""

    by_row: sparse.Matrix
    by_column: sparse.Matrix


def one_step(
    rows: contexts.Rows, dimension: int = 50, min_count: int = 2
) -> vectors.Embeddings:
    """OSCCA: the top singular vectors of the whitened word-by-context counts.

    A context is a neighbour at a given offset. Rare words share one vector.
    """
    words, v, own, around = _tokens(rows, dimension, min_count)
    found = directions(_count(own, around), _start(v), 4 * v, min(dimension, v))
    return _embeddings(words, found)


def two_step(
    rows: contexts.Rows, dimension: int = 50, min_count: int = 2
) -> vectors.Embeddings:
    """TSCCA: correlates left with right contexts, then words with what those share."""
    words, v, own, around = _tokens(rows, dimension, min_count)
    across = _count(around[:2, None], around[2:] - 2 * v)
    k = min(dimension, 2 * len(words) + 4)
    found = two_step_directions(_count(own, around), across, _start(2 * v), k)
    return _embeddings(words, found)


@functools.partial(jax.jit, static_argnames=("columns", "dimension"))
def directions(
    counts: Counts,
    start: Float[Array | np.ndarray, "v block"],
    columns: int,
    dimension: int,
) -> Float[Array, "v p"]:
    """The top left singular vectors of the whitened counts, from a random `start`."""
    forward, backward = _whitened(counts, len(start), columns)
    return sparse.top_eigenvectors(
        lambda x: forward(backward(x)), jnp.asarray(start), dimension
    )


@functools.partial(jax.jit, static_argnames="dimension")
def two_step_directions(
    counts: Counts,
    across: Counts,
    start: Float[Array | np.ndarray, "side block"],
    dimension: int,
) -> Float[Array, "v p"]:
    """The same for counts projected on the singular vectors of left against right."""
    side = len(start)
    from_left = directions(across, start, side, dimension)
    from_right = _whitened(across, side, side)[1](from_left)
    from_right /= jnp.maximum(jnp.linalg.norm(from_right, axis=0), 1e-12)
    zeros = jnp.zeros_like(from_left)
    both = jnp.block([[from_left, zeros], [zeros, from_right]])
    states = _whitened(counts, side // 2, 2 * side)[0](both)
    return jnp.linalg.svd(states, full_matrices=False)[0][:, :dimension]


def _whitened(counts: Counts, rows: int, columns: int) -> tuple[Callable, Callable]:
    """Products with the whitened table, and with its transpose.

    Square roots even out the counts' variance; their margins then whiten them.
    """
    roots = [half._replace(values=jnp.sqrt(half.values)) for half in counts]
    by_row, by_column = (
        jax.lax.rsqrt(
            jax.ops.segment_sum(half.values.sum(0), half.rows, size) + _PSEUDOCOUNT
        )[:, None]
        for half, size in zip(roots, (rows, columns))
    )
    return (
        lambda x: by_row * sparse.times(roots[0], by_column * x, rows),
        lambda x: by_column * sparse.times(roots[1], by_row * x, columns),
    )


def _tokens(
    rows: contexts.Rows, dimension: int, min_count: int
) -> tuple[tuple[str, ...], int, np.ndarray, np.ndarray]:
    """The vocabulary, its padded size `v`, each token's word, and its four contexts.

    Each offset has `v` contexts: the words, any rare one, the boundary, and padding.
    """
    corpus = contexts.of(rows)
    words = corpus.vocabulary(min_count)
    size = min(dimension, len(words) + 1)
    vectors.check_size(size, f"lower --dimension={dimension}")
    if size * len(words) > _MOST_NUMBERS:
        raise InputError(
            f"CCA vectors for {len(words):,} words can have at most "
            f"{_MOST_NUMBERS // len(words)} numbers each; lower --dimension={dimension}"
        )
    edge, v = len(words) + 1, batching.rounded_up(len(words) + 2)
    own = corpus.encode(words)
    tokens = corpus.separated(own, edge, 2)
    at = np.flatnonzero(tokens != edge)
    around = [tokens[at + offset] + i * v for i, offset in enumerate(_OFFSETS)]
    return words, v, own, np.stack(around)


def _count(rows: np.ndarray, columns: np.ndarray) -> Counts:
    both = (rows, columns), (columns, rows)
    return Counts(*parallel.imap(lambda each: sparse.count(*each), both))


def _start(v: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((v, sparse.BLOCK), np.float32)


def _embeddings(words: tuple[str, ...], found: Array) -> vectors.Embeddings:
    real = np.asarray(found)[: len(words) + 1, : len(words) + 1]
    return vectors.Embeddings(words, vectors.unit_rows(real))
