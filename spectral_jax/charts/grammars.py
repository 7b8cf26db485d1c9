"""What the charts of grammars share: checked input, and vectors with a log scale.

They multiply probabilities by matrices, which rules out log space. To keep long
sentences in range, each span's vector is scaled to a maximum of 1, and the log of its
scale is kept beside it. The scales cancel in every result, so no gradient flows through
the choice of them.
"""

import functools
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from spectral_jax.charts import schedules, widths
from spectral_jax.charts.semirings import LOG_ZERO, is_possible
from spectral_jax.errors import InputError

Precision = Literal["highest", "default"]

_TINY = 1e-30


class Scaled(NamedTuple):
    """Inside probabilities `vector * exp(log_scale)`, of one span or of a chart."""

    vector: Array
    log_scale: Array


class Sentences(NamedTuple):
    """A checked batch.

    Attributes:
      words: Each word's row of the grammar, scaled to a maximum of 1.
      offset: The log of all that a sentence's rows were divided by.
      scores: log φ by `[start, width - 1]`: 0 for words and `LOG_ZERO` for padding.
      lengths: Clipped to the width of the batch.
      valid: Which sentences had good input.
    """

    words: Float[Array, "b n weights"]
    offset: Float[Array, " b"]
    scores: Float[Array, "b n n"]
    lengths: Int[Array, " b"]
    valid: Bool[Array, " b"]

    def results(self, totals: Array, *others: Array) -> tuple:
        """The totals with their offsets and the other results; NaN where not valid."""
        totals = jnp.where(is_possible(totals), totals + self.offset, LOG_ZERO)
        return schedules.guard(self.valid, (totals, *others))


def check(
    rules: Sequence[Array],
    table: Float[Array, "v weights"],
    terminals: ArrayLike,
    lengths: ArrayLike,
    scores: ArrayLike,
    precision: str,
) -> Sentences:
    """The batch, with its words looked up in `table`. The `rules` are only checked."""
    if precision not in get_args(Precision):
        raise InputError(f"precision must be highest or default, got {precision!r}")
    n, lengths = jnp.shape(terminals)[-1], jnp.asarray(lengths)
    schedules.check_shapes(
        lengths, terminals=(terminals, (n,)), scores=(scores, (n, n))
    )
    lengths, spans = lengths.astype(int), widths.in_sentence(n, lengths)
    words = table.at[terminals].get(mode="fill", wrap_negative_indices=False)
    words = jnp.where(spans[..., :1], words, 1)
    scores = jnp.asarray(scores, table.dtype)
    scores = jnp.where(spans & ~(scores < LOG_ZERO), scores, LOG_ZERO)

    valid = jax.vmap(are_weights)(words) & are_weights(*rules)
    valid &= schedules.is_valid(lengths, n, scores)
    words, log_scales = rescale(words)
    scores = jnp.where(spans & (jnp.arange(n) == 0), 0, scores)
    return Sentences(words, log_scales.sum(1), scores, lengths.clip(0, n), valid)


def are_weights(*arrays: ArrayLike) -> Bool[Array, ""]:
    """Whether all entries are finite and not negative."""
    checks = [jnp.all(jnp.greater_equal(x, 0) & jnp.less(x, jnp.inf)) for x in arrays]
    return functools.reduce(jnp.logical_and, checks)


def rescale(vectors: Float[Array, "*spans k"]) -> tuple[Array, Float[Array, "*spans"]]:
    """The vectors scaled to a maximum of 1, and the logs of their scales."""
    peak = lax.stop_gradient(vectors).max(-1, initial=_TINY)
    return vectors / peak[..., None], jnp.log(peak)


def shares(log_scales: Float[Array, "splits *spans"]) -> tuple[Array, Array]:
    """Each split's scale as a share of the largest, and the log of the largest."""
    top = lax.stop_gradient(log_scales).max(0)
    return jnp.where(is_possible(log_scales), jnp.exp(log_scales - top), 0), top


def total(root: Array, vector: Array, log_scale: Array) -> Array:
    """The log partition, from the whole sentence's cell; `LOG_ZERO` without a tree."""
    mass = (root * vector).sum(-1)
    has_tree = (mass > 0) & is_possible(log_scale)
    return jnp.where(
        has_tree, log_scale + jnp.log(jnp.where(has_tree, mass, 1)), LOG_ZERO
    )
