"""The elimination of `spanning_trees` on plain weights, with no logarithms."""

import itertools

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from spectral_jax.charts._cpu import blocks
from spectral_jax.charts.dependencies import Scores

_LIMIT = 30.0
"""With scores within ± this, the kernel's weights stay in the range of float32."""
_BLOCK = 4
"""Terms that the kernel adds in one pass over memory."""


def passes(scores: Scores, lengths: Array, outside: bool) -> tuple:
    """The log partitions and, if `outside`, the marginals; NaN past `_LIMIT`.

    Tables are `[head, dependent, sentence]`, with the root at 0 and the words from 1.
    """
    n = scores.roots.shape[1]
    spare = -(n + 1) % _BLOCK
    at = jnp.arange(n + 1 + spare)[:, None]
    arcs = blocks.lanes_last(scores.arcs).swapaxes(0, 1)
    table = jnp.pad(arcs, [(1, spare), (1, spare), (0, 0)])
    table, head = table.at[0, 1 : n + 1].set(scores.roots.T), at[:, None]
    real = (head <= lengths) & (at <= lengths) & (at > 0) & (at != head)
    weights = jnp.exp(table - _LIMIT * (head == 0))  # A root's weight only grows.
    weights = jnp.where(real, jnp.where(abs(table) <= _LIMIT, weights, jnp.nan), 0)

    def remove(rest: Array, k: Array) -> tuple:
        column, row = (jnp.where(at[: len(x)] < k, x, 0) for x in (rest[:, k], rest[k]))
        pivot = jnp.where(k > 1, column[1:].sum(0), column[0]) + (k > lengths)
        row /= pivot
        whole = (jnp.pad(x, [(0, len(at) - len(x)), (0, 0)]) for x in (column, row))
        return rest + rest[:, k, None] * row, (k, pivot, *whole)

    def restore(slopes: Array, step: tuple) -> tuple:
        """Adds the derivatives by the row and the column that `remove` took."""
        k, pivot, column, row = step

        def add(block: Array, sums: tuple) -> tuple:
            for m in ((block * _BLOCK + i).astype("uint32") for i in range(_BLOCK)):
                sums = sums[0] + slopes[:, m] * row[m], sums[1] + column[m] * slopes[m]
            return sums

        by_column, by_row = lax.fori_loop(0, -(-k // _BLOCK), add, (0 * row, 0 * row))
        by_column += ((at > 0) | (k == 1)) * (1 - (by_row * row).sum(0)) / pivot
        slopes = slopes.at[k].set(by_row / pivot)
        return slopes.at[:, k].set(jnp.where(at < k, by_column, 0)), None

    # The last word goes first, and the table is cut down twice on the way.
    rest, stages = weights, list[tuple]()
    for last, first in itertools.pairwise([n, 3 * n // 4, n // 2, 0]):
        words, rest = jnp.arange(first, last) + 1, rest[: last + 1, : last + 1]
        removed: tuple = lax.scan(remove, rest, words, reverse=True)
        rest, stages = removed[0], [removed[1], *stages]
    steps: tuple = tuple(map(jnp.concatenate, zip(*stages)))
    totals = jnp.log(steps[1]).sum(0) + _LIMIT * (lengths > 0)
    if not outside:
        return (totals,)
    slopes, _ = lax.scan(restore, jnp.zeros_like(weights), steps)
    found = jnp.maximum(slopes * weights, 0)[: n + 1, 1 : n + 1]
    return totals, Scores(blocks.lanes_last(found[1:].swapaxes(0, 1)), found[0].T)
