"""What the kernels of `factored` and `dense` share: their loops and their scales."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from spectral_jax.charts._cpu.blocks import Window
from spectral_jax.charts.semirings import LOG_ZERO, is_possible


class Block(NamedTuple):
    """`size` spans of one extent, from `start` on, in every sentence of a batch.

    Spans that pass the last word have a scale of `LOG_ZERO`, and so vectors of 0.
    """

    n: int
    size: int
    extent: Any
    start: Any

    def cells(self, *shape: int) -> Window:
        """Where the spans lie in an array of `[cell, *shape]`."""
        first = cell(self.n, self.extent, self.start)
        return Window((first, *[0] * len(shape)), (self.size, *shape))

    def parts(self, split: Any) -> tuple["Block", "Block"]:
        """The left children of extent `split`, and their right siblings."""
        right = self.extent - 1 - split, self.start + split + 1
        return self._replace(extent=split), Block(self.n, self.size, *right)


def cell(n: int, extent: Any, start: Any) -> Any:
    """A span's place in a triangle that is ordered by extent and then by start."""
    return (extent * (2 * n + 1 - extent) >> 1) + start


def by_width(cells: Array, n: int) -> Array:
    """`[cell, b]` as `[b, start, width - 1]`."""
    start, extent = np.ogrid[:n, :n]
    index = np.where(start + extent < n, cell(n, extent, start), len(cells))
    return jnp.moveaxis(cells.at[index].get(mode="fill", fill_value=0), 2, 0)


def block_size(n: int, lengths: Array, rows: int) -> int:
    """How many spans of each sentence give a matrix product this many rows."""
    return min(n, -(-rows // max(len(lengths), 1)))


def each_block(
    step: Callable, state: Any, n: int, size: int, lengths: Array, reverse: bool = False
) -> Any:
    """The state after `step(block, state)` for all phrases, narrow ones first."""
    longest = _longest(lengths)

    def advance(loop: tuple) -> tuple:
        extent, start, state = loop
        state = step(Block(n, size, extent, start), state)
        is_last = start + size + extent >= longest
        extent = lax.select(is_last, extent - 1 if reverse else extent + 1, extent)
        return extent, lax.select(is_last, 0 * start, start + size), state

    first = longest - 1 if reverse else jnp.ones_like(longest)
    return lax.while_loop(
        lambda loop: loop[0] > 0 if reverse else loop[0] < longest,
        advance,
        (first, jnp.zeros_like(longest), state),
    )[2]


@jax.custom_batching.custom_vmap
def _longest(lengths: Array) -> Array:
    return lengths.max(initial=0)


# With a bound of its own for each lane, `vmap` would copy the chart at every step.
_longest.def_vmap(lambda size, mapped, lengths: (_longest(lengths), False))


class Scales(NamedTuple):
    """The spans' log scales, filed so that all splits of a block are two rectangles.

    Attributes:
      by_start: `[extent, start]`.
      by_end: `[n - 1 - extent, last word]`, followed by n rows of `LOG_ZERO`.
      divisors: `[extent, start]`: the log of what a span's sum was divided by.
    """

    by_start: Float[Array, "n columns b"]
    by_end: Float[Array, "rows columns b"]
    divisors: Float[Array, "n columns b"]

    @classmethod
    def of(cls, scores: Array, size: int) -> "Scales":
        """The scales before any phrase is filled: the spans' own scores."""
        n, margin = scores.shape[1], (0, size - 1)
        own = jnp.pad(scores.T, [(0, 0), margin, (0, 0)], constant_values=LOG_ZERO)
        by_end = jnp.where(np.arange(2 * n)[:, None, None] == n - 1, own[0], LOG_ZERO)
        return cls(own, by_end, jnp.zeros_like(own))

    def splits(self, block: Block) -> Float[Array, "n size b"]:
        """The summed log scales of the two parts, at each split of each span."""
        n, _, extent, start = block
        left = self._window(block, 0, start, n).read(self.by_start)
        return left + self._window(block, n - extent, start + extent, n).read(
            self.by_end
        )

    def store(self, block: Block, divisors: Array) -> "Scales":
        """The scales once a block's sums have been divided by `exp(divisors)`."""
        n, _, extent, start = block
        own = self._window(block, extent, start)
        scales = jnp.maximum(own.read(self.by_start) + divisors, LOG_ZERO)
        by_start = own.write(self.by_start, scales)
        mirrored = self._window(block, n - 1 - extent, start + extent)
        return Scales(
            by_start,
            mirrored.write(self.by_end, own.read(by_start)),
            own.write(self.divisors, divisors[None]),
        )

    def factors(self, block: Block) -> Float[Array, "n size b"]:
        """What each split's product was multiplied by, in a finished span's vector."""
        splits = self.splits(block)
        divisors = self._window(block, block.extent, block.start).read(self.divisors)
        return jnp.where(is_possible(splits), jnp.exp(splits - divisors), 0)

    def of_sentences(self, lengths: Array) -> Float[Array, " b"]:
        """The log scale of each whole sentence."""
        return self.by_start[jnp.maximum(lengths - 1, 0), 0, np.arange(len(lengths))]

    def _window(self, block: Block, row: Any, column: Any, rows: int = 1) -> Window:
        return Window((row, column, 0), (rows, block.size, self.by_start.shape[2]))
