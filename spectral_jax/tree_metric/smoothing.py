"""Kernel smoothing of the moments across gaps: Algorithm 1 of Parikh et al. (2014).

Both functions take NumPy's arrays as well as JAX's.
"""

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from spectral_jax.tree_metric.moments import Moments


def kernel(
    gaps: int, gamma: Float[ArrayLike, ""]
) -> Float[Array | np.ndarray, "{gaps} {gaps}"]:
    """`max(0, 1 - |g - h| / ((g + h) gamma))` for gaps `g` and `h` from 0 up.

    The paper prints no absolute value, which would weigh distant gaps above 1. It is
    0/0 at gap 0, which is pooled with no other.
    """
    g, h = np.ogrid[:gaps, :gaps]
    weights = (1 - abs(g - h) / ((g + h).clip(1) * gamma)).clip(0)
    return weights * ((g == 0) == (h == 0))


def covariances(
    moments: Moments, gamma: Float[ArrayLike, ""]
) -> tuple[
    Float[Array | np.ndarray, "*pairs gaps p p"],
    Float[Array | np.ndarray, "*pairs gaps"],
]:
    """The weighted mean outer product at each gap from 0 up, and its total weight."""
    sums, counts = moments
    weights = kernel(counts.shape[-1], gamma).astype(sums.dtype)
    with jax.default_matmul_precision("highest"):
        sums = (weights @ sums.reshape(*counts.shape, -1)).reshape(sums.shape)
        counts = counts.astype(sums.dtype) @ weights.T
    return sums / (counts + (counts == 0))[..., None, None], counts
