"""The singular values of every smoothed covariance, a few tag pairs at a time."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax import devices, parallel
from spectral_jax.progress import Run
from spectral_jax.tree_metric import moments, smoothing

_MOMENT_FLOATS = 1 << 25
"""Moments held at once. All of them would be 41 GB for 45 tags and 356 dimensions."""
_PAIRS_PER_CALL = 4


class Spectra(NamedTuple):
    """All that distances need, for any `m`.

    Attributes:
      pairs: The left and right tag of each pair that was seen often enough.
      cross: Singular values of each pair's covariance, at gaps from 1 up.
      counts: The kernel-weighted number of word pairs behind each covariance.
      own: Singular values of each tag's own second moment.
      tokens: The size of the corpus.
    """

    pairs: Int[ArrayLike, "pairs 2"]
    cross: Float[ArrayLike, "pairs gaps p"]
    counts: Float[ArrayLike, "pairs gaps"]
    own: Float[ArrayLike, "t p"]
    tokens: Int[ArrayLike, ""]


def estimate(
    tokens: moments.Tokens,
    vectors: Float[ArrayLike, "v p"],
    gammas: Sequence[float],
    *,
    max_gap: int = 40,
    min_count: int = 1,
    run: Run = Run(),  # noqa: B008
) -> list[Spectra]:
    """One `Spectra` for each bandwidth, from one pass over the word pairs."""
    t, p = int(tokens.tags.max()) + 1, np.shape(vectors)[1]
    gaps = range(1, max_gap + 1)
    seen = moments.pair_counts(tokens, gaps)
    pairs = np.argwhere(seen >= min(min_count, seen.max()))
    size = min(len(pairs), max(1, _MOMENT_FLOATS // (max_gap * p * p)))
    size = -(-size // _PAIRS_PER_CALL) * _PAIRS_PER_CALL
    found: list[list[tuple[Array, Array]]] = [[] for _ in gammas]
    for first in range(0, len(pairs), size):
        run.step("Decomposing covariances", first, len(pairs))
        part = pairs[first : first + size]
        buckets = np.full((t, t), size)
        buckets[*part.T] = np.arange(len(part))
        collected = moments.collect(tokens, vectors, buckets, size, gaps)
        sums, counts = (
            np.split(np.asarray(x), size // _PAIRS_PER_CALL) for x in collected
        )
        calls = -(-len(part) // _PAIRS_PER_CALL)
        blocks = list(map(moments.Moments, sums, counts))[:calls]
        for results, gamma in zip(found, gammas):
            results += devices.imap(functools.partial(_decompose, gamma=gamma), blocks)
    run.step("Decomposing covariances", len(pairs), len(pairs))
    own = _own_singular_values(tokens, vectors, t)
    return [
        Spectra(
            pairs, cross[: len(pairs)], weight[: len(pairs)], own, len(tokens.words)
        )
        for cross, weight in (map(np.concatenate, zip(*results)) for results in found)
    ]


@parallel.jit
def _decompose(
    block: moments.Moments, gamma: Float[ArrayLike, ""]
) -> tuple[Array, Array]:
    covariances, counts = smoothing.covariances(block, gamma)
    return jnp.linalg.svd(covariances, compute_uv=False), counts


def _own_singular_values(
    tokens: moments.Tokens, vectors: Float[ArrayLike, "v p"], t: int
) -> np.ndarray:
    """The kernel is 0/0 at gap 0, so these come from the plain second moments."""
    buckets = np.tile(np.arange(t), (t, 1))
    own = moments.collect(tokens, vectors, buckets, t, range(1))
    return np.asarray(_decompose(own, 1.0)[0])[:, 0]
