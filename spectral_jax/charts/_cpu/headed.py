"""The inside and outside passes of `headed`, a few spans and heads at a time.

Charts are `[extent, order, head, position * lanes]`. The n words and the root stand in
a circle, and a head is given by how far round it lies, so that the heads inside a span
are one block and all those outside it are another. Left parts count from the span's
start and right parts from its end; the heads of both then line up at any split.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from spectral_jax.charts._cpu import blocks
from spectral_jax.charts._cpu.blocks import Grid, Splits, Window
from spectral_jax.charts.head_scores import LEFT, RIGHT, Scores
from spectral_jax.charts.semirings import LOG_ZERO, Plus

_HEADS = 4
"""The fewest heads in a block."""


class _Weights(NamedTuple):
    """Scores by `start * lanes`; a word is given by its offset from `start`.

    Attributes:
      arcs: `[dependent, 1, head]`.
      spans: `[extent, 1, 1]`.
      valence: `[case, 1, head]`: sealing a phrase that goes on past its head, or ends
        with it; and taking a span that the head directly follows, or does not.
    """

    arcs: Array
    spans: Array
    valence: Array


class _Rules(NamedTuple):
    """The side that comes first in each order, an order's odds, and block sizes."""

    first_sides: tuple[int | None, ...]
    odds: float
    head_choice: bool
    plus: Plus
    grid: Grid
    heads: int
    circle: int

    def lay_out(self, scores: Scores) -> _Weights:
        """The scores, arranged round the circle."""
        grid, n = self.grid, self.grid.n
        dependent, offset, start = np.ogrid[: grid.rows, : self.circle, : grid.columns]
        offset, start = offset[0], start[0]
        head = np.minimum((start + offset) % self.circle, n)
        arcs = jnp.concatenate([scores.arcs, scores.roots[:, None]], axis=1)
        arcs = blocks.lanes_last(arcs)[np.minimum(start + dependent, n - 1), head]
        spans = blocks.lanes_last(jnp.asarray(scores.spans))
        stop, go = (
            jnp.zeros((2, 2, n + 1, grid.lanes), arcs.dtype)
            if table is None
            else jnp.pad(table, [(0, 0), (0, 1), (0, 0), (0, 0)]).T
            for table in (scores.stop, scores.go)
        )
        stop_left = stop[np.minimum(offset, 1), LEFT, head]
        side = np.where(head < start, RIGHT, LEFT)
        valence = [
            stop_left + stop[1, RIGHT, head],
            stop_left + stop[0, RIGHT, head],
            go[0, LEFT, head],
            go[np.where(offset < self.circle - 1, 1, 0), side, head],
        ]
        spans = jnp.pad(spans, [(0, 0), (0, grid.columns - n), (0, 0)])[:, None]
        return _Weights._make(
            each.reshape(len(each), 1, each.shape[1], -1)
            for each in (arcs, spans, jnp.stack(valence))
        )

    def blank(self, like: Array, value: float) -> tuple[Array, Array]:
        """A chart of left parts and one of right parts."""
        shape = self.grid.rows, len(self.first_sides), self.circle, like.shape[3]
        spare = *shape[:2], self.circle + self.heads, shape[3]
        return jnp.full(shape, value, like.dtype), jnp.full(spare, value, like.dtype)


class _Step:
    """The windows and recurrences of a block of spans, which both passes share."""

    def __init__(self, rules: _Rules, extent: Any, start: Any):
        grid, self.rules, self.extent = rules.grid, rules, extent
        self.cell, self.cells = start * grid.lanes, grid.starts * grid.lanes
        self.end_cell = self.cell + extent * grid.lanes
        self.shape = 1, len(rules.first_sides), rules.circle, self.cells
        self.left = Window((extent, 0, 0, self.cell), self.shape)
        self.right = Window((grid.n - 1 - extent, 0, 0, self.end_cell), self.shape)
        self.span = Window((extent, 0, 0, self.cell), (1, 1, 1, self.cells))
        self.valence = Window((0, 0, 0, self.cell), (4, 1, *self.shape[2:]))
        self.offset = jnp.arange(rules.circle)[:, None]
        self.is_inner = self.offset <= extent
        self.case = jnp.clip(self.offset - extent + 1, 0, 3)

    def inner_heads(self, step: Callable, state: Any) -> Any:
        """The state after `step` on the splits, for each block of inner heads."""
        rules, extent = self.rules, self.extent

        def block(head: Any, state: Any) -> Any:
            shape = *self.shape[:2], rules.heads, self.cells
            left = Window((0, 0, head, self.cell), shape)
            from_end = rules.circle - 1 - extent + head
            right = Window((rules.grid.n - extent, 0, from_end, self.end_cell), shape)
            splits = Splits(extent, left, right)
            return step(splits, Window((0, 0, head, 0), shape), state)

        return blocks.loop(block, state, extent + 1, rules.heads)

    def outer_heads(self, step: Callable, state: Any) -> Any:
        """Likewise for outer heads, which may take a span by any of its words."""
        rules, words = self.rules, self.extent + 1

        def block(head: Any, state: Any) -> Any:
            shape = 1, 1, rules.heads, self.cells
            sealed = Window((0, 0, 0, 0), (1, 1, 1, self.cells))
            arcs = Window((0, 0, head, self.cell), shape)
            splits = Splits(words, sealed, arcs)
            return step(splits, Window((0, 0, head, 0), shape), state)

        first = words - words % rules.heads
        return blocks.loop(block, state, rules.circle, rules.heads, first)

    def own_valence(self, table: Array) -> Array:
        """`stop` for the inner heads and `go` for the outer ones."""
        rows = self.valence.read(table)
        return rows[self.case[:, 0], 0, self.offset[:, 0]][None, None]

    def phrases(self, joined: Array, span: Array, stop: Array) -> tuple[Array, ...]:
        """The phrases as left parts, as right parts, and sealed."""
        rules, phrases = self.rules, joined + span
        has_left, has_right = self.offset > 0, self.offset < self.extent

        def as_part(side: int, has_other: Array) -> Array:
            # A head with dependents on its second side is done with its first.
            is_first = (np.array(rules.first_sides) == side)[:, None, None]
            return jnp.where(is_first & has_other, LOG_ZERO, phrases)

        sealed = phrases[0, 0]
        if len(rules.first_sides) > 1:
            either = rules.plus(phrases[0], 0) + math.log(rules.odds)
            sealed = jnp.where(has_left & has_right, either, sealed)
        if rules.head_choice:
            sealed -= jnp.log1p(jnp.asarray(self.extent, sealed.dtype))
        sealed = jnp.where(self.is_inner, sealed + stop[0, 0], LOG_ZERO)[:, None, None]
        return as_part(RIGHT, has_left), as_part(LEFT, has_right), sealed

    def turn(self, row: Array, by: Any) -> Array:
        """The row with its heads counted from `by` places further round the circle."""
        heads = jax.lax.rem(self.offset[:, 0] + by, self.rules.circle)
        return jnp.take(row, heads, 2, mode="clip")


def passes(
    scores: Scores,
    lengths: Array,
    plus: Plus,
    first_sides: tuple,
    head_choice: bool,
    odds: float = 0.5,
) -> tuple[Array, Callable]:
    """The items in which the root has taken a whole sentence, and the outside pass."""
    n = scores.roots.shape[1]
    parts = min(4, math.ceil((n + 1) / _HEADS))
    heads = math.ceil(max(n + 1, n + -n % blocks.SPLITS) / parts)
    grid = Grid.of(n, lengths, depth=heads)
    rules = _Rules(first_sides, odds, head_choice, plus, grid, heads, heads * parts)
    weights = rules.lay_out(scores)

    def join(left: Array, right: Array) -> Callable:
        return lambda splits, heads, row: heads.write(
            row, splits.join(plus, left, right)
        )

    def widen(step: _Step, charts: tuple) -> tuple:
        left, right, totals = charts
        blank = jnp.zeros(step.shape, left.dtype)
        joined = step.inner_heads(join(left, right), blank)
        joined = jnp.where(step.is_inner & (step.extent > 0), joined, 0)
        valence = step.own_valence(weights.valence)
        *parts, sealed = step.phrases(joined, step.span.read(weights.spans), valence)
        attached = step.outer_heads(join(sealed, weights.arcs), blank[:, :1])
        parts = [jnp.where(step.is_inner, each, attached + valence) for each in parts]
        return (
            step.left.write(left, parts[0]),
            step.right.write(right, step.turn(parts[1], step.extent + 1)),
            step.left.write(totals, jnp.where(step.is_inner, joined, attached)),
        )

    left, right = rules.blank(weights.arcs, LOG_ZERO)
    charts = _sweep(rules, widen, (left, right, left[:n]))
    root = jnp.maximum(lengths - 1, 0), 0, n, jnp.arange(grid.lanes)

    def outside(marginals: Array) -> Scores:
        left, right = rules.blank(weights.arcs, 0.0)
        state = (
            (left.at[root].set(marginals), right),
            jax.tree.map(jnp.zeros_like, weights),
        )
        narrow = functools.partial(_narrow, weights, charts)
        counts = _sweep(rules, narrow, state, reverse=True)[1]
        return jax.vjp(rules.lay_out, scores)[1](counts)[0]

    return charts[0][root], outside


def _narrow(weights: _Weights, charts: tuple, step: _Step, state: tuple) -> tuple:
    (sums, counts), rules = state, step.rules
    totals = step.left.read(charts[2])

    def divide(marginals: Array, used: Array, *parts: Array) -> Callable:
        own = jnp.where(used, totals, -LOG_ZERO)  # A block's spare heads get nothing.
        return lambda splits, heads, sums: splits.divide(
            rules.plus, heads.read(marginals), heads.read(own), parts, sums
        )

    span, valence = step.span.read(weights.spans), step.own_valence(weights.valence)
    (*_, sealed), unphrase = jax.vjp(
        lambda joined, stop: step.phrases(joined, span, stop), totals, valence
    )

    def read(left: Array, right: Array) -> tuple:
        """The marginals of the phrases as parts, and of the spans as taken."""
        right = step.turn(step.right.read(right), rules.circle - 1 - step.extent)
        parts = step.left.read(left), right
        taken = jnp.where(step.is_inner, 0, sum((parts[0] + parts[1])[0]))[None, None]
        return *(jnp.where(step.is_inner, each, 0) for each in parts), taken

    *parts, taken = read(*sums)
    detach = divide(taken, ~step.is_inner, sealed, weights.arcs)
    as_sealed, arcs = step.outer_heads(detach, (jnp.zeros_like(sealed), counts.arcs))
    phrases, stop = unphrase((*parts, as_sealed))
    sums = step.inner_heads(divide(phrases, step.is_inner, *charts[:2]), sums)
    # This row of `sums` is as it was. Reading it anew lets `divide` work in place.
    taken = read(*sums)[2]
    span = blocks.add_rows(jnp.asarray(sum(phrases[0])))
    cases = (step.case == jnp.arange(4)[:, None, None, None]).astype(span.dtype)
    valence = cases * (stop + taken)
    return sums, _Weights(
        arcs,
        step.span.write(counts.spans, span[None, None]),
        step.valence.add(counts.valence, valence),
    )


def _sweep(rules: _Rules, step: Callable, state: Any, reverse: bool = False) -> Any:
    def row(extent: Any, state: Any) -> Any:
        def block(start: Any, state: Any) -> Any:
            return step(_Step(rules, extent, start), state)

        return rules.grid.spans(block, state, extent)

    if reverse:
        return blocks.loop(row, state, -1, -1, rules.grid.longest - 1)
    return blocks.loop(row, state, rules.grid.longest)
