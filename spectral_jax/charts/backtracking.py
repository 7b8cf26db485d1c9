"""Reading trees off a finished chart: the best, the `k` best, or a sample.

A tree is built from the top, by choosing a split for one item at each step. The chart
is `[kind, extent, start, sentence]`, where a span's *extent* is its width less one.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from spectral_jax.charts.semirings import LOG_ZERO


class Item(NamedTuple):
    """Cells of a chart, as arrays whose first axis is the sentence."""

    kind: Any
    extent: Any
    start: Any


class Beam(NamedTuple):
    """Keeps the `k` best partial trees, or draws one with `[sentence, step]` uniforms.

    A partial tree is ranked by its best completion, which the chart gives exactly, so
    the beam loses none of the `k` best trees. Its *loss* is how far that completion
    falls short of the best tree.
    """

    k: int = 1
    uniforms: Array | None = None

    def start(self, like: Array) -> Array:
        """The losses of a beam that holds one empty tree."""
        losses = jnp.where(jnp.arange(self.k), -jnp.inf, 0).astype(like.dtype)
        return jnp.broadcast_to(losses, (len(like), self.k))

    def extend(self, step: Any, losses: Array, trees: Any, scores: Array) -> tuple:
        """The surviving trees' losses against the best, those trees and their choices.

        `scores` is `[sentence, tree, choice]`.
        """
        if self.uniforms is not None:
            odds = jnp.exp(scores - scores.max(2, keepdims=True))
            ends = jnp.where(odds > 0, odds.cumsum(2), 0)
            scores = (
                ends > ends.max(2, keepdims=True) * self.uniforms[:, step, None, None]
            )
        if self.k == 1:
            return losses, trees, scores.argmax(2)
        losses = losses[..., None] + (scores - scores.max(2, keepdims=True))
        losses, kept = lax.top_k(lax.collapse(losses, 1), self.k)
        tree, choice = jnp.divmod(kept.astype(int), scores.shape[2])
        sentence = jnp.arange(len(losses))[:, None]
        return losses, jax.tree.map(lambda x: x[sentence, tree], trees), choice


def descend(
    chart: Float[Array, "kinds rows starts b"],
    goals: Float[Array, "b goals"],
    goal_items: Sequence[Item],
    parts: Callable[[Item, Any], tuple[Item, Item]],
    size: Callable[[Item], Any],
    n: int,
    beam: Beam,
) -> tuple[Float[Array, "b k"], Item]:
    """The trees' scores, and their `[sentence, tree, step]` items of two or more words.

    Items are listed in the order that their brackets open, and spare steps have the
    extent 0.

    Args:
      chart: Filled with `best` for the best trees, and with `log_sum` for a sample.
      goals: The scores of the ways to finish a tree, such as by each word as the root.
      goal_items: The items that each of those joins.
      parts: The two items that make up an item, at a split from 0 to its extent less 1.
      size: How many steps an item and all those below it take.
      n: The most words that a sentence may have.
      beam: Which trees to find.
    """
    (_, rows, starts, b), splits = chart.shape, jnp.arange(n)
    steps = jnp.arange(max(1, size(Item(len(chart) - 1, n - 1, 0))))

    def push(tree: Array, step: Any, items: Sequence[Item]) -> Array:
        """The tree with the items' cells from this step on, and room below each."""
        for item in items:
            here = (steps == step[..., None]) & (item.extent > 0)[..., None]
            tree = jnp.where(here, _cell(chart, item)[..., None], tree)
            step += size(item)
        return tree

    def item_in(cell: Array) -> Item:
        row, start = lax.div(cell, starts), lax.rem(cell, starts)
        return Item(lax.div(row, rows), lax.rem(row, rows), start)

    def split(step: Array, state: tuple) -> tuple:
        losses, tree = state
        item = item_in(lax.dynamic_slice_in_dim(tree, step, 1, 2))
        # With each split, the left part gains a word and the right part loses one.
        left, right = parts(item, 0)
        scores = look_up(chart, left, splits * starts)
        scores += look_up(chart, right, splits * (1 - starts))
        spare = jnp.where(splits, -jnp.inf, LOG_ZERO)  # A spare step has one choice.
        scores = jnp.where(splits < item.extent, scores, spare)
        losses, tree, chosen = beam.extend(step + 1, losses, tree, scores)
        item = item_in(lax.dynamic_index_in_dim(tree, step, 2, keepdims=False))
        return losses, push(tree, step + 1, parts(item, chosen))

    goals = sum((look_up(chart, item) for item in goal_items), goals)
    tree = jnp.zeros((b, beam.k, len(steps)), int)
    losses, tree, goal = beam.extend(0, beam.start(goals), tree, goals[:, None])

    def chosen(field: Any) -> Array:
        field = jnp.broadcast_to(field, goals.shape)
        return jnp.take_along_axis(field, goal, 1, mode="clip")

    tops = [Item._make(map(chosen, item)) for item in goal_items]
    longest = jnp.asarray(sum(map(size, tops))).max(initial=0)
    state = losses, push(tree, jnp.zeros((), int), tops)
    losses, tree = lax.fori_loop(0, longest, split, state)
    return goals.max(1, keepdims=True) + losses, item_in(tree)


def look_up(chart: Array, item: Item, further: Array | int = 0) -> Array:
    """The scores of the items, or of the cells that lie `further` on in the chart.

    An item outside the chart gets the score of some other.
    """
    cell, b = _cell(chart, item), chart.shape[3]
    index = cell * b + lax.broadcasted_iota(int, cell.shape, 0) + further * b
    return chart.ravel().at[index].get(mode="clip", wrap_negative_indices=False)


def _cell(chart: Array, item: Item) -> Array:
    _, rows, starts, _ = chart.shape
    return (item.kind * rows + item.extent) * starts + item.start
