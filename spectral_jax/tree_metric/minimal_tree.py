"""The shortest projective tree under a given top bracket, found exactly, in two ways.

Both decoders take a batch of symmetric distance matrices and return boolean charts
indexed `[sentence, start, width - 1]`. `top` is the first split, and 0 stands for 1.
`penalties`, indexed like the charts, are added to the length of any tree that has the
span. Of equally short trees, the one whose splits come first is returned. A sentence
gets no span at all if its length or `top` is out of range, or if its shortest tree's
length is not finite, as when a distance is NaN.

Δ(X, Y) is the mean distance between two sets of words, and comes from prefix sums.
Inside, the batch is the last axis, so that every look-up moves a whole row.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from spectral_jax.charts import schedules
from spectral_jax.charts.schedules import Schedule

Chart = tuple[Array, Array]
"""The least cost of each cell, and the width of the left child that gives it."""


@jax.jit(static_argnames="schedule")
def quartic(
    distances: Float[ArrayLike, "b n n"],
    lengths: Int[ArrayLike, " b"],
    top: Int[ArrayLike, " b"],
    penalties: Float[ArrayLike, "b n n"],
    *,
    schedule: Schedule = "auto",
) -> Bool[Array, "b n n"]:
    """Minimises equation 6 of Parikh et al., with equations 3 and 4 averaged: O(n⁴).

    An edge's length depends on the node's children A and B, its sibling G and the rest
    of the sentence, H. So `chart[width, start, far]` is the least length of a subtree
    and the edge above it, when its sibling reaches to the gap `far`.
    """
    d, lengths, top, penalty, valid = _inputs(distances, lengths, top, penalties)
    (b, n, _), prefix = d.shape, _prefix_sums(d)
    far, per = np.arange(n + 1)[:, None], _reciprocals(d)
    diagonal = prefix[far[:, 0], far[:, 0]]

    def cell(least: Callable, costs: Array, width: Array, start: Array) -> Chart:
        end, before = start + width, far < start
        sibling = jnp.maximum(jnp.maximum(start - far, far - end), 1).astype(d.dtype)
        per_rest = 1 / jnp.maximum(lengths - width - sibling, 1)
        sign = jnp.where(before, -1, 1)
        toward = sign * (1 / sibling - per_rest)

        def near(value: Callable) -> Array:
            """`value` at the gap between the span and its sibling."""
            return jnp.where(before, value(start), value(end))

        def up_to(first: Array, last: Array, *gap: ArrayLike) -> Array:
            """The total distance from a run to the words before a gap, or each gap."""
            return _at(prefix, last, *gap) - _at(prefix, first, *gap)

        def outward(mean: Callable) -> Array:
            """Δ(X, G) + Δ(X, H), given X's mean of `up_to`."""
            outside = mean(n) - mean(end) + mean(start)
            return (mean() - near(mean)) * toward + outside * per_rest

        def cost(left: Array) -> Array:
            """Equation 4 but for Δ(G, H), and the cells of both children."""
            split, right = start + left, width - left
            a, b = partial(up_to, start, split), partial(up_to, split, end)
            per_a, per_b = _at(per, left), _at(per, right)
            between = (a(end) - a(split)) * per_a * per_b
            below = _at(costs, left, start, end) + _at(costs, right, split, start)
            both = outward(lambda *gap: a(*gap) * per_a + b(*gap) * per_b)
            return both / 4 + (below - between / 2)

        def from_outside(*gap: Array) -> Array:
            return _at(prefix, n, *gap) - up_to(start, end, *gap)

        best, left = least(cost, width, outward(partial(up_to, start, end)) / 2)
        within = diagonal + near(lambda gap: _at(diagonal, gap) - 2 * _at(prefix, gap))
        across = (sign * (from_outside() - near(from_outside)) - within) / sibling
        return best + _at(penalty, width - 1, start) - across * per_rest / 2, left

    def by_spans(chart: Chart) -> Chart:
        def extend(end: Array, chart: Chart) -> Chart:
            def widen(width: Array, chart: Chart) -> Chart:
                new = cell(_split_by_split, chart[0], width, end - width)
                return _store(chart, new, width, end - width)

            # Spans that cross the top bracket are most of the chart, and of no use.
            widest = jnp.where(end <= top, end, (end <= lengths) * (end - top)).max()
            return lax.fori_loop(1, widest + 1, widen, chart)

        return lax.fori_loop(1, lengths.max() + 1, extend, chart)

    def by_widths(chart: Chart) -> Chart:
        def widen(width: Array, chart: Chart) -> Chart:
            cells = jax.vmap(partial(cell, _all_splits, chart[0], width))
            return _store(chart, cells(jnp.arange(n)), width)

        return lax.fori_loop(1, lengths.max(), widen, chart)

    empty = _empty((n + 1, n, n + 1, b), d)
    costs, lefts = schedules.choose(schedule, by_spans, by_widths, empty)
    total, first, second = _join(d, costs, top, lengths)

    def choose(start: Array, end: Array, far: Array) -> Array:
        is_top = jnp.maximum(end, far) - jnp.minimum(start, far) == lengths
        split = start + _each(lefts, end - start, start, far)
        return jnp.where(is_top, jnp.where(start == 0, first, second), split)

    return _descend(choose, top, lengths * (valid & jnp.isfinite(total)), n)


def _join(
    d: Float[Array, "b n n"], costs: Array, top: Array, lengths: Array
) -> tuple[Array, Array, Array]:
    """The shortest tree's length, and the splits of its two top constituents.

    They share one edge, so their splits are chosen together. Equation 3 is equation 4
    for a leaf that stands in for both of its own children.
    """
    n = d.shape[1]
    start, end = jnp.stack([0 * top, top])[:, None], jnp.stack([top, lengths])[:, None]
    split, leaf = np.arange(n)[:, None], end - start <= 1

    def mean_over(start: Array, end: Array) -> Float[Array, "b 2 n n"]:
        start, end = (jnp.moveaxis(x, -1, 0)[..., None] for x in (start, end))
        inside = (start <= split.T) & (end > split.T)
        return inside / jnp.maximum(end - start, 1).astype(d.dtype)

    a = mean_over(start, jnp.where(leaf, end, split))
    b = mean_over(jnp.where(leaf, start, split), end)
    product = partial(jnp.einsum, precision="highest")
    between = (product("bski,bij->bskj", a, d) * b).sum(-1)
    below = _each(costs, split - start, start, end)
    below += _each(costs, end - split, split, start)
    below = jnp.where((start < split) & (split < end), below, jnp.inf)
    sides = jnp.moveaxis(jnp.where(leaf, 0, below), -1, 0)
    sides -= jnp.moveaxis(~leaf, -1, 0) * between / 2
    edge = product("bki,bij,blj->bkl", (a + b)[:, 0], d, (a + b)[:, 1]) / 4
    totals = (sides[:, 0, :, None] + sides[:, 1, None] + edge).reshape(-1, n * n)
    return totals.min(1), *jnp.divmod(totals.argmin(1), n)


@jax.jit(static_argnames="schedule")
def cubic(
    distances: Float[ArrayLike, "b n n"],
    lengths: Int[ArrayLike, " b"],
    top: Int[ArrayLike, " b"],
    penalties: Float[ArrayLike, "b n n"],
    *,
    schedule: Schedule = "auto",
) -> Bool[Array, "b n n"]:
    """Minimises the tree's length with edges fitted by ordinary least squares: O(n³).

    That length is a sum over the nodes S = A·B, so plain CKY finds it. Each adds
    (Δ(A, B) + Δ(A, rest S) + Δ(B, rest S)) / 2 - Δ(S, rest S).
    """
    d, lengths, top, penalty, valid = _inputs(distances, lengths, top, penalties)
    (b, n, _), prefix, per = d.shape, _prefix_sums(d), _reciprocals(d)
    # By [width, start], with spare starts so that a row can be read at an offset.
    widths, i = jnp.indices((n + 1, 2 * n), sparse=True)
    i, j = jnp.minimum(i, n), jnp.minimum(i + widths, n)
    within = prefix[i, i] + prefix[j, j] - 2 * prefix[i, j]
    to_rest = prefix[-1][j] - prefix[-1][i] - within

    def widen(least: Callable, width: Array, chart: Chart) -> Chart:
        per_rest = 1 / jnp.maximum(lengths - width, 1).astype(d.dtype)

        def cost(left: Array) -> Array:
            def children(table: Array) -> tuple[Array, Array]:
                second = lax.dynamic_slice_in_dim(_at(table, width - left), left, n)
                return _at(table, left)[:n], second

            per_a, per_b = _at(per, left), _at(per, width - left)
            between = (_at(within, width)[:n] - sum(children(within))) / 2
            a, b = children(to_rest)
            outward = ((a - between) * per_a + (b - between) * per_b) * per_rest
            return sum(children(chart[0])) + (between * per_a * per_b + outward) / 2

        best, left = least(cost, width, jnp.zeros((n, b), d.dtype))
        own = _at(to_rest, width)[:n] * _at(per, width) * per_rest
        return _store(chart, (best + _at(penalty, width - 1) - own, left), width)

    def inside(least: Callable) -> Callable[[Chart], Chart]:
        widest = jnp.maximum(top, lengths - top).max()
        body = partial(widen, least)
        return lambda chart: lax.fori_loop(2, widest + 1, body, chart)

    costs, lefts = schedules.choose(
        schedule, inside(_split_by_split), inside(_all_splits), _empty(within.shape, d)
    )
    total = _each(costs, top, 0) + _each(costs, lengths - top, top) + prefix[-1, -1]
    return _descend(
        lambda start, end, _: start + _each(lefts, end - start, start),
        top,
        lengths * (valid & jnp.isfinite(total)),
        n,
    )


def _inputs(
    distances: ArrayLike, lengths: ArrayLike, top: ArrayLike, penalties: ArrayLike
) -> tuple[Array, Array, Array, Array, Array]:
    """Centred distances, lengths, tops, penalties `[width - 1, start]`, and validity.

    Adding `c[j] + c[k]` to each distance adds the same to every tree's length, so each
    word's mean is taken out. Otherwise the prefix sums would cancel badly.
    """
    n = jnp.shape(distances)[-1]
    schedules.check_shapes(
        lengths,
        distances=(distances, (n, n)),
        top=(top, ()),
        penalties=(penalties, (n, n)),
    )
    lengths, top = jnp.asarray(lengths, int), jnp.asarray(top, int)
    last = jnp.maximum(lengths - 1, 1)
    valid = schedules.is_valid(lengths, n) & (top >= 0) & (top <= last)
    lengths, top = jnp.where(valid, lengths, 0), jnp.where(valid, top, 0)

    real = np.arange(n) < lengths[:, None]
    pairs = real[:, :, None] & real[:, None, :] & ~jnp.eye(n, dtype=bool)
    d = jnp.where(pairs, distances, 0).astype(jnp.result_type(distances, jnp.float32))
    means = d.sum(2) / last[:, None]
    offsets = means - means.sum(1, keepdims=True) / (2 * last[:, None] + 2)
    d = jnp.where(pairs, d - offsets[:, :, None] - offsets[:, None, :], 0)
    return d, lengths, jnp.maximum(top, 1), jnp.asarray(penalties, d.dtype).T, valid


def _prefix_sums(d: Float[Array, "b n n"]) -> Float[Array, "gaps gaps b"]:
    """`[i, j]` totals the distances from the first `i` words to the first `j`."""
    before = np.tri(d.shape[1] + 1, d.shape[1], -1, d.dtype)
    return jnp.einsum("ik,bkl,jl->ijb", before, d, before, precision="highest")


def _reciprocals(d: Float[Array, "b n n"]) -> Float[Array, " gaps"]:
    """One over each width. In a loop, a look-up costs less than a division."""
    return jnp.asarray(1 / np.maximum(np.arange(d.shape[1] + 1), 1), d.dtype)


@jax.jit(inline=True)  # Traced once for each shape, not for each of its many uses.
def _at(table: Array, *indices: ArrayLike) -> Array:
    """`table[indices]` for scalars; one out of range is for a cell that none reads."""
    k, rest = len(indices), table.shape[len(indices) :]
    starts = *indices, *[0] * len(rest)
    found = lax.dynamic_slice(
        table, starts, (1,) * k + rest, allow_negative_indices=False
    )
    return found.reshape(rest)


def _each(table: Array, *indices: ArrayLike) -> Array:
    """`table[indices]`, where each sentence has indices of its own."""
    cells = table.at[*indices, np.arange(table.shape[-1])]
    return cells.get(mode="clip", wrap_negative_indices=False)


def _empty(shape: tuple[int, ...], d: Array) -> Chart:
    return jnp.zeros(shape, d.dtype), jnp.zeros(shape, np.min_scalar_type(shape[0]))


def _store(chart: Chart, cells: Chart, *indices: Array) -> Chart:
    def put(table: Array, new: Array) -> Array:
        new = lax.expand_dims(new.astype(table.dtype), range(len(indices)))
        starts: list[ArrayLike] = [*indices, *[0] * (table.ndim - len(indices))]
        return lax.dynamic_update_slice(
            table, new, starts, allow_negative_indices=False
        )

    return jax.tree.map(put, chart, cells)


def _split_by_split(cost: Callable, width: Array, leaf: Array) -> Chart:
    """The least `cost(left)`, or `leaf` for one word, with no work masked or wasted."""

    def attempt(left: Array, best: Chart) -> Chart:
        new = cost(left)
        return jnp.minimum(new, best[0]), jnp.where(new < best[0], left, best[1])

    first = jnp.where(width == 1, leaf, jnp.inf), jnp.ones(leaf.shape, int)
    return lax.fori_loop(1, width, attempt, first)


def _all_splits(cost: Callable, width: Array, leaf: Array) -> Chart:
    """The same in one step."""
    lefts = jnp.arange(1, len(leaf) + 1)
    costs = jax.vmap(lambda left: jnp.where(left < width, cost(left), jnp.inf))(lefts)
    return jnp.where(width == 1, leaf, costs.min(0)), 1 + costs.argmin(0)


def _descend(
    choose: Callable, top: Array, lengths: Array, n: int
) -> Bool[Array, "b n n"]:
    """Follows the splits from the root, until each gap finds the span that it splits.

    `choose(start, end, far)` is the split of a span whose sibling reaches to `far`.
    """
    gap = np.arange(n)[:, None]

    def step(_: Array, node: Array) -> Array:
        start, end, far = node
        split = jnp.where(end - start == lengths, top, choose(start, end, far))
        left, right = jnp.stack([start, split, end]), jnp.stack([split, end, start])
        return jnp.where(gap < split, left, jnp.where(gap > split, right, node))

    root = jnp.zeros((3, n, len(top)), int).at[1].set(lengths)
    start, end, _ = lax.fori_loop(2, lengths.max(), step, root)
    start = jnp.where((gap > 0) & (gap < lengths), start, n)
    words = (gap < lengths).T[..., None] & (gap.T == 0)
    return words.at[np.arange(len(top)), start, end - start - 1].set(True, mode="drop")
