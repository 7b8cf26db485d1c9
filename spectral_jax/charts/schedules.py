"""What every chart shares: the choice of its plain form or its CPU kernel, and checks.

The schedule `wide` is the plain form, which takes all spans of a width at once. It
defines the chart and suits a GPU or TPU. The schedule `cpu` is a kernel from `_cpu`.
"""

from collections.abc import Callable
from typing import Any, Literal, get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Int

from spectral_jax import batching
from spectral_jax.errors import InputError

Schedule = Literal["auto", "cpu", "wide"]

INVALID = -2
"""What an integer result, such as a head, holds in place of NaN."""


def choose(schedule: str, cpu: Callable, wide: Callable, *args: Any) -> Any:
    """`cpu(*args)` or `wide(*args)`; only the one that runs is traced.

    `auto` goes by JAX's default device. `jit` traces anew under another
    `jax.default_device`, so one function can serve both.
    """
    if schedule not in get_args(Schedule):
        raise InputError(f"schedule must be auto, cpu or wide, got {schedule!r}")
    is_wide = batching.on_accelerator() if schedule == "auto" else schedule == "wide"
    return (wide if is_wide else cpu)(*args)


def with_derivatives(fast: Callable, plain: Callable) -> Callable:
    """`fast(scores, *rest)`, with the derivatives of `plain`, which computes the same.

    Only `scores`, a pytree, is differentiated. Neither function may close over a traced
    array. `plain` is not traced until a derivative is taken.
    """

    def rule(primals: tuple, tangents: tuple) -> tuple:
        scores, *rest = primals
        return jax.jvp(lambda scores: plain(scores, *rest), (scores,), tangents[:1])

    function = jax.custom_jvp(lambda *args: fast(*args))
    function.defjvp(rule)
    return function


def with_slope(
    total: Callable, passes: Callable, slope: Callable | None = None
) -> Callable:
    """`total(scores, *rest)`, with the first derivative that an outside pass gives.

    `passes(scores, *rest)` is a tuple that starts with the total and its gradient. If
    it has no gradient, `slope(passes, change)` is the total's derivative along a change
    of the scores. Higher derivatives are those of `passes`.
    """

    def rule(primals: tuple, tangents: tuple) -> tuple:
        found, change = passes(*primals), tangents[0]
        return found[0], slope(found, change) if slope else dot(found[1], change)

    function = jax.custom_jvp(lambda *args: total(*args))
    function.defjvp(rule)
    return function


def dot(a: Any, b: Any) -> Array:
    """Each sentence's inner product of two pytrees."""
    terms = jax.tree.leaves(jax.tree.map(jnp.multiply, a, b))
    return jnp.asarray(sum(term.sum(range(1, term.ndim)) for term in terms))


def check_shapes(lengths: ArrayLike, **arrays: tuple[Any, tuple[int, ...]]) -> None:
    """Refuses `name=(array, shape)` unless it is `None` or `[sentence, *shape]`."""
    dtype = jnp.result_type(lengths)
    if jnp.ndim(lengths) != 1 or not jnp.issubdtype(dtype, jnp.integer):
        raise InputError(
            "lengths must be one integer per sentence, got "
            f"{dtype} of shape {jnp.shape(lengths)}"
        )
    for name, (array, shape) in arrays.items():
        shape = *jnp.shape(lengths), *shape
        if array is not None and jnp.shape(array) != shape:
            raise InputError(f"{name} must have shape {shape}, got {jnp.shape(array)}")


def is_valid(
    lengths: Int[ArrayLike, " b"], n: int, *scores: Array
) -> Bool[Array, " b"]:
    """Which sentences have 0 to `n` words and no NaN or `+inf` among their scores.

    Each array is `[sentence, ...]`, with its padding already masked.
    """
    valid = jnp.greater_equal(lengths, 0) & jnp.less_equal(lengths, n)
    for each in scores:
        valid &= (each < jnp.inf).all(range(1, each.ndim))
    return valid


def guard(valid: Bool[Array, "*b"], results: Any) -> Any:
    """The `[sentence, ...]` results, with NaN, `INVALID` or False where not valid.

    The derivatives of such a NaN are NaN too.
    """

    def fill(result: Array) -> Array:
        keep = jnp.expand_dims(valid, range(valid.ndim, result.ndim))
        if jnp.issubdtype(result.dtype, jnp.floating):
            return result * jnp.where(keep, 1, jnp.nan).astype(result.dtype)
        return (
            keep & result if result.dtype == bool else jnp.where(keep, result, INVALID)
        )

    return jax.tree.map(fill, results)
