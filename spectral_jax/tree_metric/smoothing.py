"""Kernel smoothing of the moments across gaps: Algorithm 1 of Parikh et al. (2014)."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from spectral_jax.tree_metric.moments import Moments


def kernel(gaps: int, gamma: Float[ArrayLike, ""]) -> Float[Array, "{gaps} {gaps}"]:
    """`max(0, 1 - |g - h| / ((g + h) gamma))` for gaps `g` and `h` from 0 up.

    The paper prints no absolute value, which would weigh distant gaps above 1. It is
    0/0 at gap 0, which is pooled with no other.
    """
    g, h = jnp.ogrid[:gaps, :gaps]
    weights = jnp.maximum(0, 1 - jnp.abs(g - h) / (jnp.maximum(g + h, 1) * gamma))
    return weights * ((g == 0) == (h == 0))


def covariances(
    moments: Moments, gamma: Float[ArrayLike, ""]
) -> tuple[Float[Array, "*pairs gaps p p"], Float[Array, "*pairs gaps"]]:
    """The weighted mean outer product at each gap from 0 up, and its total weight."""
    weights = kernel(moments.counts.shape[-1], gamma).astype(moments.sums.dtype)
    sums = jnp.einsum("gh,...hpq->...gpq", weights, moments.sums, precision="highest")
    counts = jnp.einsum("gh,...h->...g", weights, moments.counts, precision="highest")
    return sums / jnp.where(counts > 0, counts, 1)[..., None, None], counts
