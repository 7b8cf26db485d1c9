"""From singular values to the additive metric of equation 5, and its back-off."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from spectral_jax.tree_metric.spectra import Spectra

POOLED_PAIRS = 100
"""The estimate from all tags together weighs as much as this many word pairs."""
_FEWEST_PAIRS = 10
"""A tag pair seen less often would get little but the pooled distance anyway."""
_RIDGE = 15_000
"""Divided by the number of tokens, this is added to each squared ratio."""
_NEGLIGIBLE = 1e-5
"""Below this share of the largest, a singular value is rounding error."""


def table(
    spectra: Spectra, m: Int[ArrayLike, ""], back_off: Float[ArrayLike, ""] = 1.0
) -> Float[Array | np.ndarray, "gaps t_and_unknown t_and_unknown"]:
    """The distance at `[gap - 1, left tag, right tag]`; the last tag is any other.

    Equation 5 is the sum over k ≤ m of `-log r`, where `r` is the covariance's k-th
    singular value over the geometric mean of the two tags' own. Sparse data inflates
    singular values and low rank zeroes them, so each `r` is corrected in three steps,
    all scaled by `back_off`, and all of which vanish as the corpus grows:

    1. what sampling noise alone would contribute is taken from `r²`;
    2. a ridge is added to `r²`, which keeps its logarithm finite;
    3. `log r` moves toward its mean over all tag pairs at that gap.

    A pair never seen at a gap, or of rank below k, gets that mean alone.
    Spectra in NumPy's arrays give a NumPy table, with nothing to compile.
    """
    (pairs, values, counts, seen), xp = spectra, spectra.values.__array_namespace__()
    (left, right), t, p = pairs.T, len(seen), values.shape[-1]
    # Each two tags' place in `pairs`. All others, and the unknown tag, go past its end.
    keys, cells = left * (t + 1) + right, xp.arange((t + 1) ** 2)
    place = xp.searchsorted(keys, cells, side="right") - 1
    place = xp.where(keys[place] == cells, place, len(pairs)).reshape(t + 1, t + 1)

    own, tokens = values[place.diagonal()[:t], 0], counts[:, 0].sum()
    counts = (counts[:, 1:] * frequent(seen, back_off)[left, right, None])[..., None]
    in_rank = (xp.arange(p) < m) & (own > _NEGLIGIBLE * own[:, :1])
    usable = (in_rank[left] & in_rank[right])[:, None] & (counts > 0)

    noise = _noise(xp, own[left], own[right])[:, None] / xp.maximum(counts, 1)
    signal = xp.maximum(values[:, 1:] ** 2 - back_off * noise, 0)
    scale = xp.where(usable, (own[left] * own[right])[:, None], 1)
    ridge = back_off * _RIDGE / tokens + _NEGLIGIBLE**2
    terms = -xp.log(signal / scale + ridge) / 2

    weights = usable * counts
    pooled = _pooled(xp, terms, weights)
    trust = weights / xp.where(usable, weights + back_off * POOLED_PAIRS, 1)
    by_pair = (trust * terms + (1 - trust) * pooled).sum(-1)
    return xp.vstack([by_pair, pooled.sum(-1)]).T[:, place]


def frequent(
    seen: Int[Array | np.ndarray, "t t"], back_off: Float[ArrayLike, ""]
) -> Bool[Array | np.ndarray, "t t"]:
    """The tag pairs that are seen often enough to get distances of their own."""
    fewest = 1 + (_FEWEST_PAIRS - 1) * (back_off != 0)
    return (seen >= fewest) | (seen == seen.max())


@jax.jit
def between_words(
    table: Float[ArrayLike, "gaps t t"], tags: Int[ArrayLike, "b n"]
) -> Float[Array, "b n n"]:
    """Each sentence's distance matrix; gaps past the table get its last row.

    A tag that is out of range gets NaN.
    """
    table, tags = jnp.asarray(table), jnp.asarray(tags)
    j, k = jnp.ogrid[: tags.shape[1], : tags.shape[1]]
    row = jnp.clip(k - j - 1, 0, len(table) - 1)
    cells = table.at[row, tags[:, :, None], tags[:, None, :]]
    upper = jnp.where(j < k, cells.get(mode="fill", wrap_negative_indices=False), 0)
    return upper + upper.mT


def _noise(xp: Any, left: Any, right: Any) -> Any:
    """The squared singular values of independent words, times their number.

    A random matrix with row variances λ and column variances μ has a norm of about
    √(λ₁ Σμ) + √(μ₁ Σλ). The first direction is mostly the words' mean, and is exempt.
    """
    a, b = (
        x * y[:, 1:].sum(1, keepdims=True) for x, y in [(left, right), (right, left)]
    )
    both = (a > 0) & (b > 0)  # The square root has no derivative at zero.
    root = xp.sqrt(xp.where(both, a, 1)) * xp.sqrt(xp.where(both, b, 1))
    return xp.where(xp.arange(left.shape[1]) > 0, a + b + 2 * (both * root), 0)


def _pooled(xp: Any, terms: Any, weights: Any) -> Any:
    """The mean over pairs at `[gap, k]`; an unseen gap takes the last one seen."""
    total = weights.sum(0)
    means = (weights * terms).sum(0) / xp.where(total > 0, total, 1)
    seen = xp.where(total > 0, xp.arange(len(total))[:, None], 0)
    return xp.take_along_axis(means, xp.maximum.accumulate(seen), 0)
