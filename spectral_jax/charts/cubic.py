"""The inside, outside and decoding passes that `spans` and `dependencies` share.

Both have rules of one form. An item is its own weight times the sum of its rule:

    item[i, j] = weight[i, j] * Σ_k left[i, k] * right[k, j]

Rules are rows of a table, so one compiled loop serves them all.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from spectral_jax.charts.layout import Grid, Splits, Window
from spectral_jax.charts.semirings import LOG_ZERO, MAX, SUM, Semiring


class Rule(NamedTuple):
    """The kinds of a rule's two parts, and the one or two kinds that its sum feeds.

    A part that `overlaps` also covers the nearest word of the other part. The left part
    of kind 0 may not, since kind 0 also marks a tree's spare steps.
    """

    left: Any
    right: Any
    first: Any
    last: Any
    left_overlaps: Any = 0
    right_overlaps: Any = 0


class Item(NamedTuple):
    """Cells of a chart, as arrays whose first axis is the sentence."""

    kind: Any
    extent: Any
    start: Any


class Parser(NamedTuple):
    """The rules in the order that they apply, and the items that each goal joins."""

    grid: Grid
    rules: Sequence[Rule]
    goal_items: Sequence[Item]

    def inside(self, plus: Semiring, lay_out: Callable, scores: Any) -> tuple:
        """Each sentence's total, and the outside pass.

        `lay_out(scores)` gives each kind's weights, `[extent, start, sentence]`,
        and the scores of the ways to finish a tree, `[sentence, goal]`.
        """
        weights, goals = lay_out(scores)
        charts = self.fill(plus, weights)
        goals = self.goals(charts[0], goals)
        totals, back = jax.vjp(lambda goals: plus.reduce(goals, 1), goals)

        def outside(marginals: Array) -> Any:
            (seeds,) = back(marginals)
            counts = self._outside(plus, charts, seeds), seeds
            return jax.vjp(lay_out, scores)[1](counts)[0]

        return totals, outside

    def fill(self, plus: Semiring, weights: list) -> tuple[Array, Array, Array]:
        """The items by start, the right parts by end, and each rule's sums."""

        def widen(rule: Rule, cells: _Cells, charts: tuple) -> tuple:
            items, rights, totals = charts
            rights = cells.newest_right.write(rights, cells.its_item.read(items))
            total = cells.splits.join(plus, items, rights)
            items = cells.own(rule.first).add(items, total)
            if len(self.rules) > 1:
                again = jnp.where(rule.first == rule.last, 0, total)
                items = cells.own(rule.last).add(items, again)
            return items, rights, cells.total.write(totals, total)

        grid, rules = self.grid, len(self.rules)
        shape = len(weights) * grid.n + grid.splits, grid.columns, grid.lanes
        items = jnp.zeros(shape, weights[0].dtype)
        for kind, cells in enumerate(weights):  # Far faster than `stack` and `pad`.
            items = lax.dynamic_update_slice(items, cells, (kind * grid.n, 0, 0))
        items = lax.collapse(items, 1, 3)
        rights = jnp.full((rules * grid.rows, items.shape[1]), LOG_ZERO, items.dtype)
        totals = jnp.zeros_like(items[: rules * grid.n])
        return self._sweep(widen, (items, rights, totals))

    def _outside(self, plus: Semiring, charts: tuple, seeds: Array) -> list[Array]:
        """Each item's marginal, shaped like the weights, given each goal's."""
        (items, rights, totals), grid = charts, self.grid

        def narrow(rule: Rule, cells: _Cells, sums: tuple) -> tuple:
            marginal = cells.own(rule.first).read(sums[0])
            if len(self.rules) > 1:
                again = cells.own(rule.last).read(sums[0])
                marginal += jnp.where(rule.first == rule.last, 0, again)
            total = cells.total.read(totals)
            own, right = cells.splits.divide(plus, marginal, total, charts[:2], sums)
            return cells.its_item.add(own, cells.newest_right.read(right)), right

        own = jnp.zeros_like(items).ravel()
        for item in self.goal_items:
            own = own.at[self._index(item)].add(seeds, mode="promise_in_bounds")
        sums = own.reshape(items.shape), jnp.zeros_like(rights)
        own = self._sweep(narrow, sums, reverse=True)[0]
        own, n = own.reshape(len(own), -1, grid.lanes), grid.n
        return [own[row : row + n, :n] for row in range(0, len(own) - grid.splits, n)]

    def goals(self, items: Array, scores: Array) -> Array:
        """`[sentence, goal]`: each goal's own score, plus those of its items."""
        return sum(
            (_take(items, self._index(item)) for item in self.goal_items), scores
        )

    def descend(self, weights: list, goals: Array, beam: "Beam") -> tuple[Array, Item]:
        """Follows splits down from a goal, one item per step, in a beam of trees.

        Returns `[sentence, tree]` scores, and the `[sentence, tree, step]` items of
        two or more words; spare steps have the extent 0. Items are numbered in the
        order their brackets open, so a child's step follows from its sibling's size.
        """
        grid, items = self.grid, self.fill(beam.plus, weights)[0]
        goals, kinds = self.goals(items, goals), range(len(weights))
        made_by = [next(r for r in self.rules if k in (r.first, r.last)) for k in kinds]
        per_word = 1 + any(rule.left_overlaps for rule in self.rules)
        steps = jnp.arange(max(1, per_word * (grid.n - 1)))

        def push(tree: Array, step: Any, item: Item, overlaps: Any = 0) -> tuple:
            """The tree with an item at this step, and the step after its last one."""
            here = (steps == step[..., None]) & (item.extent > 0)[..., None]
            code = (item.kind << 28) + (item.extent << 14) + item.start
            after = step + per_word * item.extent - overlaps
            return jnp.where(here, code[..., None], tree), after

        def unpack(code: Array) -> Item:
            return Item(code >> 28, code >> 14 & 16383, code & 16383)

        def parts(item: Item, k: Any) -> tuple[Rule, Item, Item]:
            rule = _look_up(made_by, item.kind)
            rest = item.extent - 1 - k + rule.right_overlaps
            right = Item(rule.right, rest, item.start + item.extent - rest)
            return rule, Item(rule.left, k + rule.left_overlaps, item.start), right

        def split(step: Any, state: tuple) -> tuple:
            losses, tree = state
            item = unpack(lax.dynamic_slice_in_dim(tree, step, 1, 2))
            k = jnp.arange(grid.n)
            _, left, right = parts(item, 0)
            row = items.shape[1]
            scores = _take(items, self._index(left) + k * row)
            scores += _take(items, self._index(right) + k * (grid.lanes - row))
            spare = jnp.where(k, -jnp.inf, LOG_ZERO)  # A spare step has one choice.
            scores = jnp.where(k < item.extent, scores, spare)
            losses, tree, k = beam.extend(step + 1, losses, tree, scores)
            item = unpack(lax.dynamic_index_in_dim(tree, step, 2, keepdims=False))
            rule, left, right = parts(item, k)
            tree, after = push(tree, step + 1 + 0 * k, left, rule.left_overlaps)
            return losses, push(tree, after, right)[0]

        tree = jnp.zeros((grid.lanes, beam.k, len(steps)), int)
        losses, tree, goal = beam.extend(0, beam.start(goals), tree, goals[:, None])
        step = 0 * goal
        for item in self.goal_items:
            fields = jnp.stack([jnp.broadcast_to(each, goals.shape) for each in item])
            chosen = jnp.take_along_axis(fields, goal[None], 2, mode="clip")
            tree, step = push(tree, step, Item(*chosen))
        losses, tree = grid.sweep(split, (losses, tree), per_word * (grid.longest - 1))
        return goals.max(1, keepdims=True) + losses, unpack(tree)

    def _index(self, item: Item) -> Array:
        grid = self.grid
        row = item.kind * grid.n + jnp.maximum(item.extent, 0)
        span = row * grid.columns + item.start
        return span * grid.lanes + lax.broadcasted_iota(int, span.shape, 0)

    def _sweep(self, step: Callable, state: tuple, reverse: bool = False) -> tuple:
        """Applies `step` to each rule and block of spans, by extent."""
        grid, count = self.grid, len(self.rules)

        def row(i: Any, state: tuple) -> tuple:
            extent, number = lax.div(i, count) + 1, lax.rem(i, count)
            rule = _look_up(self.rules, number)

            def block(start: Any, state: tuple) -> tuple:
                return step(rule, _Cells(grid, rule, number, extent, start), state)

            return grid.spans(block, state, extent)

        return grid.sweep(row, state, count * (grid.longest - 1), reverse)


class Beam(NamedTuple):
    """Keeps the `k` best partial trees, or draws one with `[sentence, step]` uniforms.

    A partial tree is ranked by its best completion, which the chart gives exactly, so
    the beam loses none of the `k` best trees.
    """

    k: int = 1
    uniforms: Array | None = None

    @property
    def plus(self) -> Semiring:
        """The semiring of the chart that guides the beam."""
        return MAX if self.uniforms is None else SUM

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
        losses, kept = lax.top_k(losses.reshape(len(losses), -1), self.k)
        tree, choice = jnp.divmod(kept.astype(int), scores.shape[2])
        sentence = jnp.arange(len(losses))[:, None]
        return losses, jax.tree.map(lambda x: x[sentence, tree], trees), choice


class _Cells:
    """Where a rule reads and writes, for one block of spans."""

    def __init__(self, grid: Grid, rule: Rule, number: Any, extent: Any, start: Any):
        def at(row: Any, position: Any = start) -> Window:
            return Window((row, position * grid.lanes), (1, grid.starts * grid.lanes))

        self.own = lambda kind: at(kind * grid.n + extent)
        self.total = self.own(number)
        self.newest_right = at(number * grid.rows + grid.n - extent, start + extent)
        lag = 1 - rule.right_overlaps
        self.its_item = at(rule.right * grid.n + extent - lag, start + lag)
        left = at(rule.left * grid.n + rule.left_overlaps)
        self.splits = Splits(grid, extent, left, self.newest_right)


def _take(chart: Array, index: Array) -> Array:
    return chart.ravel().at[index].get(mode="clip", wrap_negative_indices=False)


def _look_up(rules: Sequence[Rule], number: Array) -> Rule:
    """`rules[number]`, from columns packed in integers, three bits to a row."""
    columns = 8 ** np.arange(len(rules)) @ np.array(rules)
    return Rule._make(each and each >> 3 * number & 7 for each in columns.tolist())
