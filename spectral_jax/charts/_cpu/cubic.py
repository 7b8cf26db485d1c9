"""The inside and outside passes that the kernels of `spans` and `dependencies` share.

Both have rules of one form. An item is its own weight times the sum of its rule:

    item[i, j] = weight[i, j] * Σ_k left[i, k] * right[k, j]

A loop goes through the rules, so that XLA compiles the sum once and not for each.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from spectral_jax.charts import backtracking
from spectral_jax.charts._cpu import blocks
from spectral_jax.charts._cpu.blocks import Grid, Splits, Window
from spectral_jax.charts.backtracking import Item
from spectral_jax.charts.semirings import LOG_ZERO, Plus


class Rule(NamedTuple):
    """The kinds of a rule's two parts, and the one or two kinds that its sum feeds.

    A part that `overlaps` also covers the nearest word of the other part.
    """

    left: Any
    right: Any
    first: Any
    last: Any
    left_overlaps: Any = 0
    right_overlaps: Any = 0


class Parser(NamedTuple):
    """The rules in the order that they apply, and the items that each goal joins.

    Attributes:
      lay_out: Maps the scores to each kind's weights, `[extent, start, sentence]`, and
        to those of the ways to finish a tree, `[sentence, goal]`.
    """

    grid: Grid
    rules: Sequence[Rule]
    goal_items: Sequence[Item]
    lay_out: Callable

    def chart(self, scores: Any, plus: Plus) -> Array:
        """The inside chart, `[kind, extent, start, sentence]`."""
        return self._by_kind(self._fill(plus, self.lay_out(scores)[0])[0])

    def passes(self, scores: Any, plus: Plus) -> tuple:
        """Each sentence's total, and the outside pass from the totals' marginals."""

        def finish(chart: Array, goals: Array) -> Array:
            items = (backtracking.look_up(chart, item) for item in self.goal_items)
            return plus(sum(items, goals), 1)

        (weights, goals), to_scores = jax.vjp(self.lay_out, scores)
        charts = self._fill(plus, weights)
        totals, to_goals = jax.vjp(finish, self._by_kind(charts[0]), goals)

        def outside(marginals: Array) -> Any:
            seeds, of_goals = to_goals(marginals)
            return to_scores((self._outside(plus, charts, seeds), of_goals))[0]

        return totals, outside

    def _by_kind(self, items: Array) -> Array:
        return items.reshape(-1, self.grid.rows, self.grid.columns, self.grid.lanes)

    def _fill(self, plus: Plus, weights: list) -> tuple[Array, Array, Array]:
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
        shape = len(weights) * grid.rows, grid.columns, grid.lanes
        items = jnp.zeros(shape, weights[0].dtype)
        for kind, cells in enumerate(weights):  # Far faster than `stack` and `pad`.
            items = lax.dynamic_update_slice(items, cells, (kind * grid.rows, 0, 0))
        items = lax.collapse(items, 1, 3)
        rights = jnp.full((rules * grid.rows, items.shape[1]), LOG_ZERO, items.dtype)
        totals = jnp.zeros_like(rights)
        return self._sweep(widen, (items, rights, totals))

    def _outside(self, plus: Plus, charts: tuple, seeds: Array) -> list[Array]:
        """Each item's marginal, shaped like the weights, given the goals' items'."""
        (items, rights, totals), grid = charts, self.grid

        def narrow(rule: Rule, cells: _Cells, sums: tuple) -> tuple:
            marginal = cells.own(rule.first).read(sums[0])
            if len(self.rules) > 1:
                again = cells.own(rule.last).read(sums[0])
                marginal += jnp.where(rule.first == rule.last, 0, again)
            total = cells.total.read(totals)
            own, right = cells.splits.divide(plus, marginal, total, charts[:2], sums)
            return cells.its_item.add(own, cells.newest_right.read(right)), right

        sums = seeds.reshape(items.shape), jnp.zeros_like(rights)
        own = self._by_kind(self._sweep(narrow, sums, reverse=True)[0])
        return [each[: grid.n, : grid.n] for each in own]

    def _sweep(self, step: Callable, state: tuple, reverse: bool = False) -> tuple:
        """The state after `step` for each rule and block of spans, by extent."""
        grid, count = self.grid, len(self.rules)

        def row(i: Any, state: tuple) -> tuple:
            extent, number = lax.div(i, count) + 1, lax.rem(i, count)
            rule = _look_up(self.rules, number)

            def block(start: Any, state: tuple) -> tuple:
                return step(rule, _Cells(grid, rule, number, extent, start), state)

            return grid.spans(block, state, extent)

        rows = count * (grid.longest - 1)
        if reverse:
            return blocks.loop(row, state, -1, -1, rows - 1)
        return blocks.loop(row, state, rows)


class _Cells:
    """Where a rule reads and writes, for one block of spans."""

    def __init__(self, grid: Grid, rule: Rule, number: Any, extent: Any, start: Any):
        def at(row: Any, position: Any = start) -> Window:
            return Window((row, position * grid.lanes), (1, grid.starts * grid.lanes))

        self.own = lambda kind: at(kind * grid.rows + extent)
        self.total = self.own(number)
        self.newest_right = at(number * grid.rows + grid.n - extent, start + extent)
        lag = 1 - rule.right_overlaps
        self.its_item = at(rule.right * grid.rows + extent - lag, start + lag)
        left = at(rule.left * grid.rows + rule.left_overlaps)
        self.splits = Splits(extent, left, self.newest_right)


def _look_up(rules: Sequence[Rule], number: Array) -> Rule:
    """`rules[number]`, for a traced number."""
    return Rule._make(
        column[0] if len(set(column)) == 1 else lax.select_n(number, *column)
        for column in zip(*rules)
    )
