"""From word pairs to an additive tree metric, and from that to trees.

The steps are pure functions: `moments.of`, `smoothing.covariances`,
`spectra.singular_values`, `distances.table`, and then a decoder of `minimal_tree`.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax.charts import schedules
from spectral_jax.tree_metric import distances, moments, spectra


@jax.jit(static_argnames=("num_tags", "max_gap"))
def distance_table(
    words: Int[ArrayLike, "b n"],
    tags: Int[ArrayLike, "b n"],
    lengths: Int[ArrayLike, " b"],
    vectors: Float[ArrayLike, "v p"],
    gamma: Float[ArrayLike, ""],
    *,
    m: Int[ArrayLike, ""],
    num_tags: int,
    max_gap: int,
) -> Float[Array, "{max_gap} {num_tags} {num_tags}"]:
    """The distance at `[gap - 1, left tag, right tag]`, as `fit spectral` learns it.

    Padding may hold anything. If a length, word or tag is out of range, a word's vector
    is not finite or `gamma` is not positive, every distance is NaN.

    >>> words, lengths = jnp.array([[0, 1, 2], [2, 1, 0]]), jnp.array([3, 2])
    >>> distance_table(
    ...     words, words % 2, lengths, jnp.eye(3), 0.4, m=2, num_tags=2, max_gap=4
    ... ).shape
    (4, 2, 2)
    """
    n = jnp.shape(words)[-1]
    schedules.check_shapes(lengths, words=(words, (n,)), tags=(tags, (n,)))
    tokens = moments.tokens_of(words, tags, lengths)
    sums = moments.of(tokens, vectors, num_tags=num_tags, max_gap=max_gap)
    table = distances.table(spectra.of(sums, gamma), m)[:, :-1, :-1]
    valid = (
        schedules.is_valid(lengths, n).all()
        & ((tokens.words >= 0) & (tokens.words < jnp.shape(vectors)[0])).all()
        & ((tokens.tags >= 0) & (tokens.tags < num_tags)).all()
        & jnp.isfinite(sums.sums).all()
        & jnp.greater(gamma, 0)
    )
    return schedules.guard(valid, table)
