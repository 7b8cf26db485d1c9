"""The inside and outside passes of `factored`, one split of a few spans at a time."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from spectral_jax.charts import grammars
from spectral_jax.charts._cpu import span_loops
from spectral_jax.charts._cpu.blocks import Window
from spectral_jax.charts._cpu.span_loops import Block, Scales

_ROWS = 32
"""Spans in a step: reading a matrix costs more than multiplying fewer rows by it."""


class Passes(NamedTuple):
    """Each log partition, the spans' posteriors, and the gradient in the grammar.

    Attributes:
      root: The gradient in the root's weights.
      vectors: Each span's scaled inside vector, by `span_loops.cell`.
      sides: The gradient in each span's `left` and `right`, end to end. The words come
        first. The gradient in `phrases` is the sum of `vectors ⊗ sides`, which would
        be too large to keep for each sentence.
    """

    total: Float[Array, " b"]
    marginals: Float[Array, "b n n"]
    states: Int[Array, "b n n"]
    root: Float[Array, "b k"]
    vectors: Float[Array, "cells b k"]
    sides: Float[Array, "cells b sides"]


def passes(weights: Any, lengths: Array, both_passes: bool = True) -> Any:
    """The `Passes` for the weights of `factored`, or else just the inside chart."""
    (b, n, _), k = weights.scores.shape, len(weights.root)
    size, cells = span_loops.block_size(n, lengths, _ROWS), n * (n + 1) // 2
    phrases = weights.phrases.reshape(k, 2 * k)

    def children(block: Block, split: Array) -> tuple[Window, Window]:
        left, right = (each.cells(b, k) for each in block.parts(split))
        return left, right._replace(corner=(right.corner[0], 0, k))

    def at(shares: Array, split: Array) -> Array:
        return Window((split, 0, 0), (1, size, b)).read(shares)[0, ..., None]

    def widen(block: Block, chart: tuple) -> tuple:
        vectors, sides, scales = chart
        shares, top = grammars.shares(scales.splits(block))

        def add(split: Array, total: Array) -> Array:
            left, right = children(block, split)
            return total + at(shares, split) * left.read(sides) * right.read(sides)

        blank = jnp.zeros((size, b, k), phrases.dtype)
        own, log_peak = grammars.rescale(lax.fori_loop(0, block.extent, add, blank))
        return (
            block.cells(b, k).write(vectors, own),
            block.cells(b, 2 * k).write(sides, own @ phrases),
            scales.store(block, top + log_peak),
        )

    words = weights.words.reshape(b, n, 2 * k).swapaxes(0, 1)
    sides = jnp.pad(words, [(0, cells - n + size - 1), (0, 0), (0, 0)])
    chart = jnp.zeros_like(sides[..., :k]), sides, Scales.of(weights.scores, size)
    vectors, sides, scales = span_loops.each_block(widen, chart, n, size, lengths)
    if not both_passes:
        by_width = span_loops.by_width(vectors, n)
        return grammars.Scaled(by_width, scales.by_start[:, :n].T)
    whole = span_loops.cell(n, jnp.maximum(lengths - 1, 0), 0)
    totals, (root, seeds) = jax.vmap(
        jax.value_and_grad(grammars.total, (0, 1)), (None, 0, 0)
    )(weights.root, vectors[whole, np.arange(b)], scales.of_sentences(lengths))

    def narrow(block: Block, state: tuple) -> tuple:
        outside, by_sides = state
        here = block.cells(b, k)
        is_whole = here.corner[0] + np.arange(size)[:, None] == whole
        from_parents = block.cells(b, 2 * k).read(by_sides) @ phrases.T
        own = jnp.where(is_whole[..., None], seeds, from_parents)
        factors = scales.factors(block)

        def push(split: Array, by_sides: Array) -> Array:
            (left, right), share = children(block, split), at(factors, split) * own
            by_sides = left.add(by_sides, share * right.read(sides))
            return right.add(by_sides, share * left.read(sides))

        return here.write(outside, own), lax.fori_loop(0, block.extent, push, by_sides)

    state = jnp.zeros_like(vectors), jnp.zeros_like(sides)
    outside, by_sides = span_loops.each_block(
        narrow, state, n, size, lengths, reverse=True
    )
    by_state = vectors * outside
    return Passes(
        totals,
        span_loops.by_width(by_state.sum(2), n),
        span_loops.by_width(by_state.argmax(2), n),
        root,
        vectors[:cells],
        by_sides[:cells],
    )


def slope(found: Passes, change: Any) -> Float[Array, " b"]:
    """How much each log partition moves with a small change of the weights."""
    (b, n, _), k = change.scores.shape, len(change.root)
    moved = found.vectors @ change.phrases.reshape(k, 2 * k)
    words = change.words.reshape(b, n, 2 * k).swapaxes(0, 1)
    return (
        (found.root * change.root).sum(1)
        + (found.sides * moved).sum((0, 2))
        + (found.sides[:n] * words).sum((0, 2))
        + (found.marginals * change.scores).sum((1, 2))
    )
