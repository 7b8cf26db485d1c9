"""The inside and outside passes of `dense`, a few spans at a time.

Each phrase's vector is filed twice, as the scales are: at `[start, :, extent]` and at
`[last word, :, n - 1 - extent]`. All the left children of a span are then one matrix,
and so are its right ones.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from spectral_jax.charts import grammars
from spectral_jax.charts._cpu import span_loops
from spectral_jax.charts._cpu.blocks import Window
from spectral_jax.charts._cpu.span_loops import Block, Scales

_ROWS = 16
"""The spans, of all sentences together, that a step takes."""


def passes(weights: Any, lengths: Array, both_passes: bool = True) -> Any:
    """Each log partition, its gradient and the likeliest states, or else the chart."""
    (b, n, k), dtype = weights.both.shape, weights.both.dtype
    size = max(2, span_loops.block_size(n, lengths, _ROWS))
    rules, columns = weights.rules.reshape(k, k * k).T, n + size - 1

    def windows(block: Block) -> list[Window]:
        """Where the block's inputs lie, in the order that `parents` takes them."""
        start, last = block.start, block.start + block.extent
        return [
            Window((start, 0, 0, 0), (size, b, n, k)),
            Window((last, 0, n - block.extent, 0), (size, b, n, k)),
            Window((start, 0, 0, 0), (size, b, k, k)),
            Window((last, 0, 0, 0), (size, b, k, k)),
            Window((start, 0, 0), (size, b, k)),
        ]

    def own_windows(block: Block) -> tuple[Window, Window]:
        """Where the block's own vectors lie, by start and by end."""
        shape, (*_, extent, start) = (size, b, 1, k), block
        by_end = Window((start + extent, 0, n - 1 - extent, 0), shape)
        return Window((start, 0, extent, 0), shape), by_end

    def parents(block: Block, shares: Array, inputs: list) -> tuple[Array, Array]:
        """The recurrence, and its sum over the splits into two phrases."""
        left, right, first, last, both = inputs
        shares = shares.transpose(1, 2, 0)[..., None]
        left = left * shares
        pair = jnp.einsum("sbgx,sbgy->sbxy", left, right).reshape(size, b, k * k)
        before = lax.dynamic_index_in_dim(left, block.extent - 1, 2, keepdims=False)
        with_first = jnp.einsum("sby,sbya->sba", right[:, :, 0], first)
        with_first += jnp.where(block.extent == 1, both, 0)
        with_last = jnp.einsum("sbx,sbxa->sba", before, last)
        return pair @ rules + shares[:, :, 0] * with_first + with_last, pair

    def widen(block: Block, state: tuple) -> tuple:
        charts, scales, pairs = state
        shares, top = grammars.shares(scales.splits(block))
        inputs = list(map(Window.read, windows(block), [*charts, *words]))
        total, pair = parents(block, shares, inputs)
        own, log_peak = grammars.rescale(total)
        return (
            [w.write(x, own[:, :, None]) for w, x in zip(own_windows(block), charts)],
            scales.store(block, top + log_peak),
            block.cells(b, k * k).write(pairs, pair * jnp.exp(-log_peak)[..., None]),
        )

    words = [
        jnp.pad(each.swapaxes(0, 1), [(0, size - 1)] + [(0, 0)] * (each.ndim - 1))
        for each in (weights.first, weights.last, weights.both)
    ]
    blank = [jnp.zeros((columns, b, rows, k), dtype) for rows in (n, 2 * n)]
    pairs = jnp.zeros((n * (n + 1) // 2 + size - 1, b, k * k), dtype)
    state = blank, Scales.of(weights.scores, size), pairs
    charts, scales, pairs = span_loops.each_block(widen, state, n, size, lengths)
    if not both_passes:
        return grammars.Scaled(charts[0][:n].swapaxes(0, 1), scales.by_start[:, :n].T)
    whole = 0, np.arange(b), jnp.maximum(lengths - 1, 0)
    totals, (root, seeds) = jax.vmap(
        jax.value_and_grad(grammars.total, (0, 1)), (None, 0, 0)
    )(weights.root, charts[0][whole], scales.of_sentences(lengths))

    def narrow(block: Block, state: tuple) -> tuple:
        (sums, outside), (by_start, by_end) = state, own_windows(block)
        own = by_start.read(sums[0]) + by_end.read(sums[1])
        outside = by_start.write(outside, own)
        inputs = list(map(Window.read, windows(block), [*charts, *words]))
        factors = scales.factors(block)
        _, pull = jax.vjp(lambda x: parents(block, factors, x)[0], inputs)
        # Reading `own` back lets XLA update `sums` in place.
        moved = pull(by_start.read(outside)[:, :, 0])[0]
        return list(map(Window.add, windows(block), sums, moved)), outside

    sums = [blank[0].at[whole].set(seeds), blank[1], *map(jnp.zeros_like, words)]
    sums, outside = span_loops.each_block(
        narrow, (sums, blank[0]), n, size, lengths, reverse=True
    )
    by_state = (charts[0] * outside)[:n].swapaxes(0, 1)
    extent, last = np.triu_indices(n)
    outside, pairs = outside[last - extent, :, extent], pairs[: len(last)]
    by_rule = jnp.einsum("cba,cbp->bap", outside, pairs).reshape(b, k, k, k)
    by_word = (each[:n].swapaxes(0, 1) for each in sums[2:])
    gradient = weights._make([root, by_rule, *by_word, by_state.sum(3)])
    return totals, gradient, by_state.argmax(3)
