"""How the log-space kernels lay a chart out in memory, and visit it in small blocks.

A chart has one row per *extent*, the width of a span less one. Within a row, cells are
ordered by position and then by sentence (*lane*). Left parts are filed by their start.
Right parts are filed by their last word, widest first. The parts of many spans at
many splits are then two rectangles, and a recurrence is arithmetic on long vectors.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array

from spectral_jax.charts import semirings
from spectral_jax.charts.semirings import LOG_ZERO, Plus

State = TypeVar("State")

SPLITS = 4
"""Splits in a block, which XLA fuses into one pass over memory."""

_ITERATION_CELLS = 3200
"""Sets a block's size: more spans in it save iterations, but overrun the sentence."""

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
    """A batch of up to `n` words, and the blocks in which its spans are visited.

    Attributes:
      longest: The length past which work is skipped.
      starts: How many spans of each sentence a block has.
    """

    n: int
    lanes: int
    longest: Any
    starts: int

    @classmethod
    def of(cls, n: int, lengths: Array, depth: int = 1) -> "Grid":
        """The grid for charts that have `depth` cells for each span of a sentence."""
        balanced = max(1, math.isqrt(_ITERATION_CELLS // depth // len(lengths)))
        return cls(n, len(lengths), lengths.max(), min(n, balanced, max(16, n // 4)))

    @property
    def rows(self) -> int:
        """A chart's rows, with a margin: XLA would shift a window that overran."""
        return self.n + SPLITS

    @property
    def columns(self) -> int:
        """A chart's positions, likewise."""
        return self.n + self.starts - 1

    def spans(self, step: Callable, state: State, extent: Any) -> State:
        """The state after `step(start, state)` for each block of an extent's spans."""
        return loop(step, state, self.longest - extent, self.starts)


def loop(step: Callable, state: State, stop: Any, by: int = 1, first: Any = 0) -> State:
    """The state after `step(i, state)` for each i in `range(first, stop, by)`."""
    return lax.while_loop(
        lambda each: each[0] < stop if by > 0 else each[0] > stop,
        lambda each: (each[0] + by, step(*each)),
        (first, state),
    )[1]


class Splits(NamedTuple):
    """The `count` ways to cut some spans in two, and the rows of the first way's parts.

    A block may run past the last split, so one part must be `LOG_ZERO` there.
    """

    count: Any
    left: Window
    right: Window

    def join(self, plus: Plus, *charts: Array) -> Array:
        """The total of left[i, k] * right[k, j] over the splits k of each span."""
        top = self._fold(charts, lambda top, scores, _: _larger(top, scores), LOG_ZERO)
        if plus is semirings.best:
            return top
        mass = self._fold(charts, lambda mass, x, _: mass + jnp.exp(x - top), 0.0)
        return top + jnp.log(jnp.maximum(mass, 0.5))  # under 1 only if all is forbidden

    def divide(
        self, plus: Plus, marginals: Array, totals: Array, charts: tuple, sums: tuple
    ) -> tuple:
        """`sums`, with each split's share of `marginals` added to both of its parts."""

        def earlier(first: Array, scores: Array, k: Array) -> Array:
            return jnp.where((scores == totals) & (k < first), k, first)

        if plus is semirings.best:
            winner = self._fold(charts, earlier, -LOG_ZERO)

        def step(first: Any, sums: tuple) -> tuple:
            left, right, scores, k = self._block(first, SPLITS, *charts)
            share = marginals * (
                k == winner if plus is semirings.best else jnp.exp(scores - totals)
            )
            to_left = share if left.shape == right.shape else add_rows(share)
            return left.add(sums[0], to_left), right.add(sums[1], share)

        return loop(step, sums, self.count, SPLITS)

    def _block(self, first: Any, size: int, lefts: Array, rights: Array) -> tuple:
        """The two windows of `size` splits, and those splits' scores and numbers."""
        left, right = self.left.rows(first, size), self.right.rows(first, size)
        scores = left.read(lefts) + right.read(rights)
        k = lax.broadcasted_iota(scores.dtype, scores.shape, 0) + first
        return left, right, scores, k

    def _fold(self, charts: tuple, merge: Callable, start: float) -> Array:
        """The result of `total = merge(total, scores, k)` over the splits k."""

        def step(first: Any, total: Array) -> Array:
            for k in range(SPLITS):  # XLA fuses rows, but not slices of a block.
                total = merge(total, *self._block(first + k, 1, *charts)[2:])
            return total

        total = jnp.full(self.right.shape, start, charts[0].dtype)
        return loop(step, total, self.count, SPLITS)


def _larger(a: Array, b: Array) -> Array:
    """The maximum in one instruction; `jnp.maximum` takes several, to pass NaN on."""
    return lax.select(a > b, a, b)


def add_rows(cells: Array) -> Array:
    """`cells.sum(-2, keepdims=True)`, as a product, which XLA vectorises on a CPU."""
    ones = jnp.ones((*cells.shape[:-2], 1, cells.shape[-2]), cells.dtype)
    return jnp.matmul(ones, cells, precision="highest")


def lanes_last(array: Array) -> Array:
    """`array.T`, kept out of XLA's fused loops, where it is several times slower."""
    row_major = Layout(tuple(range(array.ndim)))
    return with_layout_constraint(with_layout_constraint(array, row_major).T, row_major)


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
        tiles = max(1, tiles)  # An empty batch runs as one blank sentence.
        size = max(1, math.ceil(batch / tiles))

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
        batch = jax.tree.leaves(arrays)[0].shape[int(jax.tree.leaves(mapped)[0])]
        results = jax.tree.map(lambda x: x.reshape(size, batch, *x.shape[1:]), results)
        return results, jax.tree.map(lambda _: True, results)

    return tiled
