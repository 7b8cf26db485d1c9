"""What is asked of a distribution over trees, for any chart that has the two passes."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from spectral_jax.charts import layout, schedules
from spectral_jax.charts.semirings import LOG_ZERO, SUM, Semiring
from spectral_jax.errors import InputError


class Chart(NamedTuple):
    """A recurrence and how to run it.

    Attributes:
      inside: Maps `(semiring, wide, scores, lengths)` to each sentence's total and to
        the outside pass, which maps the totals' marginals to the scores'.
      cells: The size of one sentence's chart.
    """

    inside: Callable
    cells: int
    schedule: str


class Batch(NamedTuple):
    """Checked scores, a pytree with `LOG_ZERO` for padding and what is forbidden."""

    chart: Chart
    scores: Any
    lengths: Array
    valid: Array

    @classmethod
    def of(
        cls, chart: Chart, scores: Any, lengths: Array, n: int, allowed: Callable
    ) -> "Batch":
        """`allowed(lengths)` marks the scores that count, in a pytree like theirs."""
        dtype = jnp.result_type(jnp.float32, *jax.tree.leaves(scores))

        def permit(scores: Array | None, allowed: Array) -> Array | None:
            if scores is None:
                return None
            scores = scores.astype(dtype)
            return jnp.where(allowed & ~(scores < LOG_ZERO), scores, LOG_ZERO)

        lengths = lengths.astype(int)
        safe = jnp.where(lengths < 0, n, jnp.minimum(lengths, n))
        scores = jax.tree.map(
            permit, scores, allowed(safe), is_leaf=lambda x: x is None
        )
        valid = schedules.is_valid(lengths, n, *jax.tree.leaves(scores))
        return cls(chart, scores, safe, valid)

    def log_partition(self) -> Array:
        """The log of the summed weights of all trees."""

        def total(wide: bool, scores: Any, lengths: Array) -> Array:
            return _settle(self.chart.inside(SUM, wide, scores, lengths)[0], lengths)

        function = schedules.with_gradient(
            _scheduled(self.chart, total), _expectations(self.chart, SUM)
        )
        return schedules.guard(self.valid, function(self.scores, self.lengths))

    def expectations(self, plus: Semiring = SUM) -> tuple[Array, Any]:
        """The total of all trees, and its gradient."""
        results = _expectations(self.chart, plus)(self.scores, self.lengths)
        return schedules.guard(self.valid, results)

    def entropy(self) -> Array:
        """log Z - E[score]."""
        total, marginals = self.expectations()
        expected = schedules.dot(marginals, jax.tree.map(_or_zero, self.scores))
        return schedules.guard(total > LOG_ZERO / 2, total - expected)

    def kl(self, other: "Batch") -> Array:
        """E[score - other score] - log Z + other log Z."""
        total, marginals = self.expectations()
        p, q = (jax.tree.map(_or_zero, each.scores) for each in (self, other))
        expected = schedules.dot(marginals, jax.tree.map(jnp.subtract, p, q))
        forbidden = jax.tree.map(lambda x: x < LOG_ZERO / 2, other.scores)
        infinite = jnp.where(schedules.dot(marginals, forbidden) > 0, jnp.inf, 0)
        divergence = expected - total + other.log_partition() + infinite
        return schedules.guard(total > LOG_ZERO / 2, divergence)

    def decode(self, search: Callable, k: int, key: Array | None = None) -> tuple:
        """The scores and trees of `search(k, wide, scores, lengths, uniforms)`."""
        if k < 1:
            raise InputError(f"k must be at least 1, got {k}")
        scores, uniforms = lax.stop_gradient(self.scores), None
        if key is not None:
            like = jax.tree.leaves(scores)[0]
            uniforms = jax.random.uniform(
                key, (len(like), 3 * like.shape[1]), like.dtype
            )
        function = _scheduled(self.chart, functools.partial(search, k))
        totals, trees = function(scores, self.lengths, uniforms)
        empty = jnp.where(jnp.arange(k), LOG_ZERO, 0).astype(totals.dtype)
        totals = _settle(totals, self.lengths[:, None], empty)
        return schedules.guard(self.valid, (totals, trees))


def _scheduled(chart: Chart, function: Callable) -> Callable:
    cpu, wide = (functools.partial(function, wide) for wide in (False, True))
    tiled = layout.in_tiles(cpu, chart.cells)
    return functools.partial(schedules.choose, chart.schedule, tiled, wide)


def _expectations(chart: Chart, plus: Semiring) -> Callable:
    def both(wide: bool, scores: Any, lengths: Array) -> tuple:
        totals, outside = chart.inside(plus, wide, scores, lengths)
        has_tree = (totals > LOG_ZERO / 2) & (lengths > 0)
        return _settle(totals, lengths), outside(has_tree.astype(totals.dtype))

    def slope(wide: bool, direction: Any, scores: Any, lengths: Array) -> Any:
        return jax.jvp(lambda x: both(wide, x, lengths)[1], [scores], [direction])[1]

    return schedules.with_hessian(
        _scheduled(chart, both),
        _scheduled(chart, slope),
        functools.partial(slope, True),
    )


def _settle(totals: Array, lengths: Array, empty: Array | int = 0) -> Array:
    return jnp.where(lengths > 0, layout.unless_forbidden(totals, totals), empty)


def _or_zero(scores: Array) -> Array:
    return jnp.where(scores < LOG_ZERO / 2, 0, scores)
