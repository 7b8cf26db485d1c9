"""How a chart lies in memory and is traversed, so that recurrences need not know.

A chart has one row per *extent*, the width of a span less one. Within a row, cells are
ordered by position and then by sentence (*lane*). Left parts are filed by their start.
Right parts are filed by their last word, widest first. The parts of many spans at
many splits are then two rectangles, and a recurrence is arithmetic on long vectors.

The schedules differ only in the size of those rectangles: small ones in nested loops
for a CPU, and the whole chart at once for an accelerator.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array, Bool, Int

from spectral_jax.charts.semirings import LOG_ZERO, Monoid, Semiring, Term

State = TypeVar("State")

SPLITS = 4
"""Splits in a CPU's block, which XLA fuses into one pass over memory."""

_ITERATION_CELLS = 3200
"""Sets a CPU's block: more spans in it save iterations, but overrun the sentence."""

_CACHED_CELLS = 280_000
"""About a megabyte of items; the outside pass needs a few times as much."""


class Window(NamedTuple):
    """A block of a chart, of a fixed shape and at a place that may be traced."""

    corner: tuple[Any, ...]
    shape: tuple[int, ...]

    def read(self, chart: Array) -> Array:
        """The cells in this window."""
        return lax.dynamic_slice(chart, *self, allow_negative_indices=False)

    def write(self, chart: Array, cells: Array) -> Array:
        """The chart with `cells` in this window."""
        return lax.dynamic_update_slice(
            chart, cells, self.corner, allow_negative_indices=False
        )

    def add(self, chart: Array, cells: Array) -> Array:
        """The chart with `cells` added to those in this window."""
        return self.write(chart, self.read(chart) + cells)

    def rows(self, first: Any, count: int) -> "Window":
        """`count` rows like this one, from `first` rows further on."""
        row, *rest = self.corner
        return Window((row + first, *rest), (count, *self.shape[1:]))


class Grid(NamedTuple):
    """A batch of up to `n` words, and the blocks in which a schedule visits its spans.

    Attributes:
      longest: The length past which work is skipped.
      starts: How many spans of each sentence a block has.
      splits: How many of their splits it has.
    """

    n: int
    lanes: int
    longest: Any
    starts: int
    splits: int
    wide: bool

    @classmethod
    def of(cls, n: int, lengths: Array, wide: bool, depth: int = 1) -> "Grid":
        """The grid for charts that have `depth` cells for each span of a sentence."""
        if wide:
            return cls(n, len(lengths), n, n, n, wide)
        balanced = max(1, math.isqrt(_ITERATION_CELLS // depth // len(lengths)))
        starts = min(n, balanced, max(16, n // 4))
        return cls(n, len(lengths), lengths.max(), starts, SPLITS, wide)

    @property
    def rows(self) -> int:
        """A chart's rows, with a margin: XLA would shift a window that overran."""
        return self.n + self.splits

    @property
    def columns(self) -> int:
        """A chart's positions, likewise."""
        return self.n + self.starts - 1

    def sweep(
        self, step: Callable, state: State, count: Any, reverse: bool = False
    ) -> State:
        """`state = step(i, state)` for each i below `count`: the one outer loop."""

        def body(i: Any, state: State) -> State:
            return step(count - 1 - i if reverse else i, state)

        if self.wide:
            body = jax.checkpoint(body, prevent_cse=False)
        return lax.fori_loop(0, count, body, state)

    def blocks(
        self, step: Callable, state: State, stop: Any, size: int, first: Any = 0
    ) -> State:
        """`state = step(i, state)` for i in `range(first, stop, size)`, on a CPU."""
        if self.wide:
            return step(0, state)
        return lax.while_loop(
            lambda loop: loop[0] < stop,
            lambda loop: (loop[0] + size, step(*loop)),
            (first, state),
        )[1]

    def spans(self, step: Callable, state: State, extent: Any) -> State:
        """`state = step(start, state)` for each block of the spans of an extent."""
        return self.blocks(step, state, self.longest - extent, self.starts)


class Splits(NamedTuple):
    """The `count` ways to cut some spans in two, and the rows of the first way's parts.

    A block may run past the last split, so one part must be `LOG_ZERO` there.
    """

    grid: Grid
    count: Any
    left: Window
    right: Window

    def join(self, plus: Semiring, left: Array, right: Array) -> Array:
        """Adds left[i, k] * right[k, j] over the splits k of each span [i, j)."""
        return plus.add(functools.partial(self._fold, (left, right)))

    def divide(
        self,
        plus: Semiring,
        marginals: Array,
        totals: Array,
        charts: tuple,
        sums: tuple,
    ) -> tuple:
        """Reverses `join`: adds each split's share of `marginals` to both parts."""
        shares = plus.shares(functools.partial(self._fold, charts), totals)

        def step(first: Any, sums: tuple) -> tuple:
            left, right, terms = self._block(first, self.grid.splits, *charts)
            share = marginals * shares(*terms)
            to_left = share if left.shape == right.shape else add_rows(share)
            return left.add(sums[0], to_left), right.add(sums[1], share)

        return self.grid.blocks(step, sums, self.count, self.grid.splits)

    def _block(self, first: Any, size: int, lefts: Array, rights: Array) -> tuple:
        left, right = self.left.rows(first, size), self.right.rows(first, size)
        scores = left.read(lefts) + right.read(rights)
        k = lax.broadcasted_iota(scores.dtype, scores.shape, 0) + first
        return left, right, (scores, k)

    def _fold(self, charts: tuple, monoid: Monoid, term: Term) -> Array:
        grid = self.grid
        if grid.wide:
            terms = term(*self._block(0, grid.splits, *charts)[2])
            return monoid.reduce(terms, 0, keepdims=True)

        def step(first: Any, total: Array) -> Array:
            for k in range(grid.splits):  # XLA fuses rows, but not slices of a block.
                terms = term(*self._block(first + k, 1, *charts)[2])
                total = monoid.merge(total, terms)
            return total

        neutral = jnp.full(self.right.shape, monoid.neutral, charts[0].dtype)
        return grid.blocks(step, neutral, self.count, grid.splits)


def add_rows(cells: Array) -> Array:
    """`cells.sum(-2, keepdims=True)`, as a product, which XLA vectorises on a CPU."""
    ones = jnp.ones((*cells.shape[:-2], 1, cells.shape[-2]), cells.dtype)
    return jnp.matmul(ones, cells, precision="highest")


def lanes_last(array: Array) -> Array:
    """`array.T`, kept out of XLA's fused loops, where it is several times slower."""
    row_major = Layout(tuple(range(array.ndim)))
    return with_layout_constraint(with_layout_constraint(array, row_major).T, row_major)


def in_sentence(n: int, lengths: Int[Array, " b"]) -> Bool[Array, "b n n"]:
    """Which cells of a span array are spans of their sentence."""
    return jnp.add.outer(jnp.arange(n), jnp.arange(n)) < lengths[:, None, None]


def unless_forbidden(scores: Array, values: Array | int) -> Array:
    """`values`, with `LOG_ZERO` wherever `scores` forbids something."""
    return jnp.where(scores < LOG_ZERO / 2, LOG_ZERO, values)


def in_tiles(function: Callable, cells: int) -> Callable:
    """`function`, for a few sentences of `cells` cells at a time.

    Their charts then stay in a CPU's cache, which halves the time of a large batch. An
    axis of `vmap` joins the batch, so that all its sentences share the loops' bounds.
    """

    @jax.custom_batching.custom_vmap
    def tiled(*arrays: Any) -> Any:
        batch = len(jax.tree.leaves(arrays)[0])
        tiles = math.ceil(batch / 2 ** int(math.log2(max(4, _CACHED_CELLS / cells))))
        if tiles == 1:
            return function(*arrays)
        size = math.ceil(batch / tiles)

        def cut(array: Array) -> Array:
            spare = [(0, tiles * size - batch)] + [(0, 0)] * (array.ndim - 1)
            return jnp.pad(array, spare).reshape(tiles, size, *array.shape[1:])

        results = lax.map(lambda tile: function(*tile), jax.tree.map(cut, arrays))
        return jax.tree.map(lambda x: lax.collapse(x, 0, 2)[:batch], results)

    @tiled.def_vmap
    def joined(size: int, mapped: list, *arrays: Any) -> tuple:
        def join(is_mapped: bool, array: Array) -> Array:
            return lax.collapse(
                array if is_mapped else lax.broadcast(array, [size]), 0, 2
            )

        results = tiled(*jax.tree.map(join, tuple(mapped), arrays))
        results = jax.tree.map(lambda x: x.reshape(size, -1, *x.shape[1:]), results)
        return results, jax.tree.map(lambda _: True, results)

    return tiled
