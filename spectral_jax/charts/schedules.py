"""What every chart shares: its two schedules, its derivatives and its input checks.

The `cpu` schedule loops over splits inside a loop over widths and skips masked work, so
JAX cannot reverse it. The `wide` one takes all splits of a width at once, which suits a
GPU or TPU, and is plain code that JAX differentiates to any order.
"""

from collections.abc import Callable
from typing import Any, Literal, get_args

import jax
import jax.numpy as jnp
from jax import lax
from jax.flatten_util import ravel_pytree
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


def with_gradient(total: Callable, expectations: Callable) -> Callable:
    """`total(scores, *rest)`, one per sentence, with the gradient of an outside pass.

    `expectations(scores, *rest)` returns the totals and each sentence's own gradient:
    a pytree like `scores`, whose shared parameters gain a leading sentence axis. If it
    comes from `with_derivatives`, the total has derivatives of every order.
    """

    def rule(primals: tuple, tangents: tuple) -> tuple:
        totals, gradient = expectations(*primals)
        return totals, dot(gradient, tangents[0])

    function = jax.custom_jvp(lambda *args: total(*args))
    function.defjvp(rule)
    return function


def with_hessian(expectations: Callable, fast: Callable, plain: Callable) -> Callable:
    """`expectations(scores, *rest)`, totals and their gradient, with every derivative.

    `fast(v, scores, *rest)` and `plain` both multiply v by the Hessian H. `fast` needs
    no reverse mode, since H is its own transpose. JAX learns that from the symmetric
    system [[0, 1], [1, -H]] x = (v, 0), which (H v, v) solves. Only third and higher
    derivatives run `plain`.
    """

    function: Any = jax.custom_jvp(lambda *args: expectations(*args))

    def rule(primals: tuple, tangents: tuple) -> tuple:
        v, unravel = ravel_pytree(tangents[0])

        def times_h(product: Callable, v: Array) -> Array:
            return ravel_pytree(product(unravel(v), *primals))[0]

        h_v, _ = lax.custom_linear_solve(
            lambda x: jnp.stack([x[1], x[0] - times_h(plain, x[1])]),
            jnp.stack([v, jnp.zeros_like(v)]),
            lambda _, y: jnp.stack([y[1] + times_h(fast, y[0]), y[0]]),
            symmetric=True,
        )
        totals, gradient = function(*primals)
        return (totals, gradient), (dot(gradient, tangents[0]), unravel(h_v))

    function.defjvp(rule)
    return function


def dot(a: Any, b: Any) -> Array:
    """Each sentence's inner product of two pytrees."""
    terms = jax.tree.leaves(jax.tree.map(jnp.multiply, a, b))
    return jnp.stack([term.sum(range(1, term.ndim)) for term in terms]).sum(0)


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


def guard(valid: Bool[Array, " b"], results: Any) -> Any:
    """The `[sentence, ...]` results, with NaN, `INVALID` or False where not valid.

    The derivatives of such a NaN are NaN too.
    """

    def fill(result: Array) -> Array:
        keep = jnp.expand_dims(valid, range(1, result.ndim))
        if jnp.issubdtype(result.dtype, jnp.floating):
            return result * jnp.where(keep, 1, jnp.nan).astype(result.dtype)
        return (
            keep & result if result.dtype == bool else jnp.where(keep, result, INVALID)
        )

    return jax.tree.map(fill, results)
