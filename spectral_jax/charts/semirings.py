"""The two ways to add up alternatives: all of them, or only the best."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

LOG_ZERO = -1e30
"""The score of something forbidden. Unlike `-inf`, it keeps gradients finite."""


class Monoid(NamedTuple):
    """An operation on two arrays, the same along an axis, and its neutral element."""

    merge: Callable
    reduce: Callable
    neutral: float


# `where` is one instruction on a CPU, and `jnp.maximum` is several.
LARGEST = Monoid(lambda a, b: lax.select(a > b, a, b), jnp.max, LOG_ZERO)
TOTAL = Monoid(lax.add, jnp.sum, 0.0)

Term = Callable[[Array, Array], Array]
"""A function of some alternatives' scores and of their numbers."""

Fold = Callable[[Monoid, Term], Array]
"""Merges a `Term` over all alternatives."""


class Semiring(NamedTuple):
    """How a chart adds, and how it passes a marginal back to what was added.

    Attributes:
      add: The total of the alternatives.
      shares: Given that total, each alternative's part of it.
      reduce: Totals an axis of an array, differentiably.
    """

    add: Callable[[Fold], Array]
    shares: Callable[[Fold, Array], Term]
    reduce: Callable[[Array, int], Array]


@jax.custom_jvp
@jax.jit
def exp(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """`exp` for x up to 88; in float32, at half the cost of XLA's on a CPU.

    Writes exp(x) as 2^whole * 2^rest, builds the first factor from its bits and
    approximates the second by a polynomial with a relative error of 1e-7.
    """
    if x.dtype != jnp.float32:
        return jnp.exp(x)
    power = x * math.log2(math.e)
    power = jnp.where(power < -127, -127, power)
    # Adding 1.5 * 2^23 rounds to an integer and leaves that in the lowest bits.
    bits = lax.bitcast_convert_type(power + (1.5 * 2**23 + 127), jnp.int32)
    rest = power - (bits - (0x4B400000 + 127)).astype(jnp.float32)
    series = 0.0013264727 * rest + 0.009671513
    for coefficient in (0.055507336, 0.24022242, 0.693147, 1.0):
        series = series * rest + coefficient
    return series * lax.bitcast_convert_type(bits << 23, jnp.float32)


exp.defjvps(lambda tangent, result, _: tangent * result)


def _maximum(fold: Fold) -> Array:
    return fold(LARGEST, lambda scores, _: scores)


def _log_sum(fold: Fold) -> Array:
    top = lax.stop_gradient(_maximum(fold))
    scaled = fold(TOTAL, lambda scores, _: exp(scores - top))
    return top + jnp.log(jnp.maximum(scaled, 0.5))  # under 1 only if all is forbidden


def _proportional(fold: Fold, total: Array) -> Term:
    return lambda scores, _: exp(scores - total)


def _all_to_the_first_best(fold: Fold, total: Array) -> Term:
    first = -fold(LARGEST, lambda scores, k: jnp.where(scores == total, -k, LOG_ZERO))
    return lambda _, k: (k == first).astype(total.dtype)


def _first_maximum(scores: Array, axis: int) -> Array:
    # The gradient of `max` would split a tie between its winners.
    first = scores.argmax(axis, keepdims=True)
    return jnp.take_along_axis(scores, first, axis, mode="clip").squeeze(axis)


SUM = Semiring(_log_sum, _proportional, jax.nn.logsumexp)
"""Every tree counts, so the outside pass gives marginals."""

MAX = Semiring(_maximum, _all_to_the_first_best, _first_maximum)
"""Only the best tree counts, so the outside pass marks its parts with 1."""
