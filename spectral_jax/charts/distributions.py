"""What is asked of a distribution over trees, in `spans`, `dependencies` and `headed`.

Each gives its total for one sentence, and the rest follows: marginals are the gradient,
and entropy and KL are expectations under them.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from spectral_jax.charts import schedules, semirings
from spectral_jax.charts._cpu import blocks
from spectral_jax.charts.backtracking import Beam
from spectral_jax.charts.semirings import LOG_ZERO, Plus, is_possible, log_sum
from spectral_jax.errors import InputError


class Recurrence(NamedTuple):
    """A sum over trees in its two forms, and which of them to run.

    Attributes:
      total: The plain form, from one sentence's `(scores, length, plus)` to its total.
      kernel: The CPU's form, from a batch's to the totals and the outside pass, which
        maps the totals' marginals to the scores'.
      cells: The size of one sentence's chart.
      charts: For decoding, the CPU's and the plain function from `(scores, lengths,
        plus)` to a chart of `[kind, extent, start, sentence]`.
      read_trees: From `(chart, scores, lengths, beam)` to the scores and the trees.
    """

    total: Callable
    kernel: Callable
    cells: int
    schedule: str
    charts: tuple = ()
    read_trees: Any = None


class Distribution(NamedTuple):
    """A batch's checked scores, with `LOG_ZERO` for padding and what is forbidden."""

    recurrence: Recurrence
    scores: Any
    lengths: Array
    valid: Array

    @classmethod
    def of(
        cls,
        recurrence: Recurrence,
        scores: Any,
        lengths: Array,
        n: int,
        allowed: Callable,
    ) -> "Distribution":
        """The distribution over the parts that `allowed(lengths)` marks in `scores`."""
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
        return cls(recurrence, scores, safe, valid)

    def log_partition(self) -> Array:
        """The log of the summed weights of all trees; `LOG_ZERO` if there is none."""
        recurrence = self.recurrence

        def total(scores: Any, lengths: Array) -> Array:
            return _settle(recurrence.kernel(scores, lengths, log_sum)[0], lengths)

        on_cpu = schedules.with_slope(
            blocks.in_tiles(total, recurrence.cells),
            _cpu_expectations(recurrence, log_sum),
        )
        plain = jax.vmap(functools.partial(_total, recurrence, log_sum))
        return self._run(on_cpu, plain, self.scores, self.lengths)

    def marginals(self) -> Any:
        """How often each part occurs, in expectation: the log partition's gradient."""
        return self.expectations()[1]

    def expectations(self, plus: Plus = log_sum) -> tuple[Array, Any]:
        """`log_partition` and `marginals`, from one inside and one outside pass."""
        on_cpu = _cpu_expectations(self.recurrence, plus)
        plain = _plain_expectations(self.recurrence, plus)
        return self._run(on_cpu, plain, self.scores, self.lengths)

    def best_parts(self) -> tuple[Array, Any]:
        """The best tree's score and how often it has each part: hard `expectations`."""
        return self.expectations(semirings.best)

    def entropy(self) -> Array:
        """The entropy of the distribution over trees, in nats: log Z - E[score]."""
        total, marginals = self.expectations()
        expected = schedules.dot(marginals, jax.tree.map(_or_zero, self.scores))
        return schedules.guard(is_possible(total), total - expected)

    def kl(self, other: "Distribution") -> Array:
        """E[score - other score] - log Z + other log Z."""
        total, marginals = self.expectations()
        p, q = (jax.tree.map(_or_zero, each.scores) for each in (self, other))
        expected = schedules.dot(marginals, jax.tree.map(jnp.subtract, p, q))
        forbidden = jax.tree.map(lambda x: x < LOG_ZERO / 2, other.scores)
        infinite = jnp.where(schedules.dot(marginals, forbidden) > 0, jnp.inf, 0)
        divergence = expected - total + other.log_partition() + infinite
        return schedules.guard(is_possible(total), divergence)

    def best(self) -> Array:
        """The highest-scoring tree, by backtracking. Ties go to the earliest split."""
        return self.decode()[1][:, 0]

    def decode(self, k: int = 1, key: Array | None = None) -> tuple:
        """The scores and trees of the `k` best, or of one drawn with `key`."""
        if k < 1:
            raise InputError(f"k must be at least 1, got {k}")
        scores, uniforms = lax.stop_gradient(self.scores), None
        plus = semirings.best if key is None else log_sum
        if key is not None:
            like = jax.tree.leaves(scores)[0]
            shape = len(like), 3 * like.shape[1]  # No tree takes more choices.
            uniforms = jax.random.uniform(key, shape, like.dtype)

        def search(fill: Callable, scores: Any, lengths: Array, uniforms: Any) -> tuple:
            chart = fill(scores, lengths, plus)
            beam = Beam(k, uniforms)
            totals, trees = self.recurrence.read_trees(chart, scores, lengths, beam)
            empty = jnp.where(jnp.arange(k), LOG_ZERO, 0).astype(totals.dtype)
            return _settle(totals, lengths[:, None], empty), trees

        kernel, plain = (functools.partial(search, x) for x in self.recurrence.charts)
        on_cpu = blocks.in_tiles(kernel, self.recurrence.cells)
        return self._run(on_cpu, plain, scores, self.lengths, uniforms)

    def _run(self, on_cpu: Callable, plain: Callable, *args: Any) -> Any:
        results = schedules.choose(self.recurrence.schedule, on_cpu, plain, *args)
        return schedules.guard(self.valid, results)


def batched(
    distribution: Callable[..., Distribution], *static: str
) -> Callable[[Callable], Any]:
    """A decorator that makes a function of a `Distribution` one of a chart's arrays.

    The result is jitted, and takes the arguments of `distribution`.
    """

    def decorate(question: Callable) -> Callable:
        def ask(*args: Any, **keywords: Any) -> Any:
            return question(distribution(*args, **keywords))

        functools.update_wrapper(ask, question).__module__ = distribution.__module__
        ask.__qualname__ = question.__name__
        ask.__signature__ = inspect.signature(distribution).replace(  # type: ignore[attr-defined]
            return_annotation=inspect.signature(question).return_annotation
        )
        return jax.jit(ask, static_argnames=static)

    return decorate


def _total(recurrence: Recurrence, plus: Plus, scores: Any, length: Array) -> Array:
    return _settle(recurrence.total(scores, length, plus), length)


def _plain_expectations(recurrence: Recurrence, plus: Plus) -> Callable:
    return jax.vmap(jax.value_and_grad(functools.partial(_total, recurrence, plus)))


def _cpu_expectations(recurrence: Recurrence, plus: Plus) -> Callable:
    """The kernel's totals and marginals; the marginals get the plain derivatives."""

    def both(scores: Any, lengths: Array) -> tuple:
        totals, outside = recurrence.kernel(scores, lengths, plus)
        has_tree = is_possible(totals) & (lengths > 0)
        return _settle(totals, lengths), outside(has_tree.astype(totals.dtype))

    @jax.custom_jvp
    def expectations(scores: Any, lengths: Array) -> tuple:
        return blocks.in_tiles(both, recurrence.cells)(scores, lengths)

    @expectations.defjvp
    def _(primals: tuple, tangents: tuple) -> tuple:
        totals, marginals = expectations(*primals)
        plain = _plain_expectations(recurrence, plus)
        _, (_, moved) = jax.jvp(plain, primals, tangents)
        return (totals, marginals), (schedules.dot(marginals, tangents[0]), moved)

    return expectations


def _settle(totals: Array, lengths: Array, empty: Array | int = 0) -> Array:
    """The totals, with exactly `LOG_ZERO` for no tree and `empty` for no words."""
    return jnp.where(lengths > 0, semirings.unless_forbidden(totals, totals), empty)


def _or_zero(scores: Array) -> Array:
    return jnp.where(scores < LOG_ZERO / 2, 0, scores)
