"""The two ways to add up alternatives in log space: all of them, or only the best.

A chart that adds with `log_sum` gives the log partition, whose gradient is the
marginals. With `best` it gives the best tree's score, whose gradient marks that tree.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array

LOG_ZERO = -1e30
"""The score of something forbidden. Unlike `-inf`, it keeps gradients finite."""

Plus = Callable[..., Array]
"""`log_sum` or `best`."""


def log_sum(scores: Array, axis: int = 0) -> Array:
    """The log of the sum of `exp(scores)` along an axis."""
    return jax.nn.logsumexp(scores, axis)


def best(scores: Array, axis: int = 0) -> Array:
    """The largest score along an axis; the first of equals gets the whole gradient."""
    # The gradient of `max` would split a tie between its winners.
    first = scores.argmax(axis, keepdims=True)
    return jnp.take_along_axis(scores, first, axis, mode="clip").squeeze(axis)


def is_possible(scores: Array) -> Array:
    """Whether each score is above `LOG_ZERO`: of a total, whether there is a tree.

    >>> is_possible(jnp.array([-500.0, LOG_ZERO, -jnp.inf])).tolist()
    [True, False, False]
    """
    return scores > LOG_ZERO / 2


def unless_forbidden(scores: Array, values: Array | int) -> Array:
    """`values`, with `LOG_ZERO` wherever `scores` forbids something."""
    return jnp.where(scores < LOG_ZERO / 2, LOG_ZERO, values)
