"""The singular values of the smoothed covariances."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax.tree_metric import smoothing
from spectral_jax.tree_metric.moments import Moments


class Spectra(NamedTuple):
    """All that distances need, for any `m`.

    Attributes:
      pairs: Some pairs of a left and a right tag, among them each tag with itself.
      values: Singular values of each pair's covariance, at gaps from 0 up.
      counts: The kernel-weighted number of word pairs behind each covariance.
      seen: The number of word pairs with each two tags, at gaps from 1 up.
    """

    pairs: Int[Array | np.ndarray, "pairs 2"]
    values: Float[Array | np.ndarray, "pairs gaps p"]
    counts: Float[Array | np.ndarray, "pairs gaps"]
    seen: Int[Array | np.ndarray, "t t"]


def of(moments: Moments, gamma: Float[ArrayLike, ""]) -> Spectra:
    """The spectra of all tag pairs, from moments at `[left tag, right tag, gap]`."""
    t = len(moments.counts)
    by_pair = jax.tree.map(lambda x: x.reshape(t * t, *x.shape[2:]), moments)
    pairs = jnp.indices((t, t)).reshape(2, -1).T
    return Spectra(pairs, *decompose(by_pair, gamma), moments.counts[..., 1:].sum(2))


def decompose(
    moments: Moments, gamma: Float[ArrayLike, ""]
) -> tuple[Float[Array, "pairs gaps p"], Float[Array, "pairs gaps"]]:
    """`Spectra.values` and `Spectra.counts`, from moments at `[pair, gap]`."""
    covariances, counts = smoothing.covariances(moments, gamma)
    return singular_values(covariances), counts


def singular_values(matrices: Float[Array, "*batch p p"]) -> Float[Array, "*batch p"]:
    """Each matrix's singular values, the largest first.

    The eigenvalues of `MᵀM` would lose those below 1/3000 of the largest.
    """

    def of_one(matrix: Array) -> Array:
        """Most gaps of a rare tag pair are empty."""
        svd = functools.partial(jax.lax.linalg.svd, compute_uv=False)
        return jax.lax.cond(matrix.any(), svd, lambda x: jnp.zeros_like(x[0]), matrix)

    # One at a time: batches from several threads at once can exhaust XLA's pool.
    values = jax.lax.map(of_one, matrices.reshape(-1, *matrices.shape[-2:]))
    return values.reshape(matrices.shape[:-1])
