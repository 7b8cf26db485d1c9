"""The singular values of the smoothed covariances."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax.charts import schedules
from spectral_jax.tree_metric import smoothing
from spectral_jax.tree_metric.moments import Moments


class Spectra(NamedTuple):
    """All that distances need, for any `m`.

    Attributes:
      pairs: Sorted pairs of a left and a right tag, among them each tag with itself.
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
    covariances, counts = smoothing.covariances(by_pair, gamma)
    seen = moments.counts[..., 1:].sum(2)
    return Spectra(pairs, singular_values(covariances), counts, seen)


def singular_values(
    matrices: Float[ArrayLike, "*batch p p"],
) -> Float[Array, "*batch p"]:
    """Each matrix's singular values, the largest first, from one batched call."""
    return schedules.choose("auto", jnp.linalg.svdvals, _by_eigenvalues, matrices)


def _by_eigenvalues(matrices: Array) -> Array:
    """The singular values of each M, as the upper eigenvalues of [[0, M], [Mᵀ, 0]].

    A GPU batches `eigh` at any size, but `svd` only up to 32 × 32. The eigenvalues of
    the smaller MᵀM would lose the singular values below 1/3000 of the largest.
    """
    p, zeros = matrices.shape[-1], jnp.zeros_like(matrices)
    symmetric = jnp.block([[zeros, matrices], [matrices.mT, zeros]])
    return jnp.maximum(jnp.linalg.eigvalsh(symmetric)[..., : p - 1 : -1], 0)
