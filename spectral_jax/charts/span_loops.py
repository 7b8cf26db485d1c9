"""What `factored` and `dense` share: their input, and their loops over spans."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from spectral_jax.charts import layout, schedules
from spectral_jax.charts.semirings import LOG_ZERO

State = TypeVar("State")
_TINY = 1e-30

einsum = functools.partial(jnp.einsum, precision="highest")


def lay_out(
    rules: Sequence[Array],
    table: Float[Array, "v weights"],
    terminals: ArrayLike,
    lengths: ArrayLike,
    scores: ArrayLike,
) -> tuple[
    Float[Array, "n b weights"],
    Float[Array, "gaps gaps b"],
    Int[Array, " b"],
    Bool[Array, " b"],
]:
    """Each word's row, log φ by (start, end), lengths in range, and which are valid.

    Padding gets rows of 1 and spans of `LOG_ZERO`. `rules` are only checked.
    """
    terminals, lengths = jnp.transpose(terminals), jnp.asarray(lengths)
    n = len(terminals)
    schedules.check_shapes(
        lengths, terminals=(terminals.T, (n,)), scores=(scores, (n, n))
    )
    words = table.at[terminals].get(mode="fill", wrap_negative_indices=False)
    words = jnp.where((jnp.arange(n)[:, None] < lengths)[..., None], words, 1)
    scores = jnp.asarray(scores, table.dtype)
    scores = jnp.where(layout.in_sentence(n, lengths), scores, LOG_ZERO)

    def proper(weights: Array, axes: tuple[int, ...] | None = None) -> Array:
        return ((weights >= 0) & (weights < jnp.inf)).all(axes)

    valid = proper(words, (0, 2)) & schedules.is_valid(lengths, n, scores)
    for each in rules:
        valid &= proper(each)
    start, end = jnp.ogrid[: n + 1, : n + 1]
    by_start = jnp.moveaxis(jnp.where(scores > LOG_ZERO, scores, LOG_ZERO), 0, 2)
    log_phi = by_start.at[start, end - start - 1].get(mode="clip")
    return words, log_phi, lengths.clip(0, n), valid


class Loops(NamedTuple):
    """The two schedules: span by span and split by split, or a whole width at once.

    A step is given `together` spans of one width. Those that overrun the chart read
    finite values, and what they write is dropped.
    """

    wide: bool
    n: int
    longest: Any
    together: int

    @classmethod
    def of(cls, wide: bool, n: int, lengths: Array, together: int) -> "Loops":
        """The loops for a batch. A CPU's stop at its longest sentence."""
        return cls(wide, n, n, n) if wide else cls(wide, n, _longest(lengths), together)

    def each_phrase(
        self, step: Callable[..., State], state: State, widest_first: bool = False
    ) -> State:
        """Applies `step(start, end, state)` to the spans of two or more words."""

        def row(index: Array, state: State) -> State:
            width = self.longest - index if widest_first else index + 2
            return self.each_start(step, width, state)

        return lax.fori_loop(0, self.longest - 1, row, state)

    def each_start(self, step: Callable[..., State], width: Any, state: State) -> State:
        """Applies `step(start, end, state)` to the spans of one width."""
        offsets = jnp.arange(self.together) if self.wide or self.together > 1 else 0

        def one(index: Any, state: State) -> State:
            start = index * self.together + offsets
            return step(start, start + width, state)

        if self.wide:
            return jax.checkpoint(one)(0, state)
        return lax.fori_loop(0, (self.longest - width) // self.together + 1, one, state)

    def map(self, function: Callable, start: Array, end: Array, chart: Any) -> Any:
        """Applies a function of one span to the spans of a step."""
        if self.wide:
            return jax.vmap(function, (0, 0, None))(start, end, chart)
        if self.together > 1:
            return lax.map(lambda span: function(*span, chart), (start, end))
        return function(start, end, chart)

    def sum(self, term: Callable, weights: Array, first: Any, stop: Any) -> Array:
        """Σ term(gap) · weights[gap] over a range of gaps; `weights` is `[gaps, b]`."""
        if self.wide:
            gaps = jnp.arange(self.n + 1)
            weights = jnp.where(((first <= gaps) & (gaps < stop))[:, None], weights, 0)
            return (jax.vmap(term)(gaps) * weights[..., None]).sum(0)

        def add(gap: Array, total: Array) -> Array:
            return total + term(gap) * weights[gap][:, None]

        return lax.fori_loop(first, stop, add, jnp.zeros_like(term(jnp.array(0))))


@jax.custom_batching.custom_vmap
def _longest(lengths: Array) -> Array:
    return lengths.max(initial=0)


# With a bound of its own for each lane, `vmap` would copy the chart at every step.
_longest.def_vmap(lambda size, mapped, lengths: (_longest(lengths), False))


def peak(vectors: Array) -> Array:
    """What to divide each vector by, to scale it to a maximum of 1."""
    return jnp.maximum(lax.stop_gradient(vectors).max(-1), _TINY)


def cell(start: Any, end: Any) -> Any:
    """Spans lie in a triangle, ordered by their end and then by their start."""
    return (end * (end - 1) >> 1) + start


def by_width(cells: Array, n: int) -> Array:
    """`[cell, b]` as `[b, start, width - 1]`."""
    start, width = jnp.ogrid[:n, 1 : n + 1]
    spans = cells.at[cell(start, start + width)].get(mode="fill", fill_value=0)
    return jnp.moveaxis(spans, 2, 0)
