"""The shortest projective tree under a given top bracket, found exactly, in two ways.

Both decoders take a batch of symmetric distance matrices and return boolean charts
indexed `[sentence, start, width - 1]`. `top` is the first split, and 0 stands for 1.
`penalties`, indexed like the charts, are added to the length of any tree that has the
span. Of equally short trees, the one whose splits come first is returned. A sentence
gets no span at all if its length or `top` is out of range, or if its shortest tree's
length is not finite, as when a distance is NaN.

`quartic_chart` and `cubic_chart` are the recurrences, for one sentence. Accelerators
run them as they stand, and a CPU runs their equivalents in `_cpu`. Δ(X, Y) is the mean
distance between two sets of words. It comes from `prefix[i, j]`, the total distance
from the first `i` words to the first `j`. Spans past `widest` words are not needed.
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
from spectral_jax.tree_metric import _cpu

Span = tuple[Array | np.ndarray, Array | np.ndarray]
"""A start and an end, which broadcast."""
Chart = tuple[Array, Array]
"""The least cost of each cell, and the width of the left child that gives it."""
_for_each_sentence = partial(jax.vmap, in_axes=(-1, 0, 0, 0), axis_name="batch")


@jax.jit(static_argnames="schedule")
def quartic(
    distances: Float[ArrayLike, "b n n"],
    lengths: Int[ArrayLike, " b"],
    top: Int[ArrayLike, " b"],
    penalties: Float[ArrayLike, "b n n"],
    *,
    schedule: Schedule = "auto",
) -> Bool[Array, "b n n"]:
    """The trees that minimise equation 6 of Parikh et al., in O(n⁴)."""
    d, lengths, top, inputs = _inputs(distances, lengths, top, penalties)
    plain = jax.vmap(quartic_chart, (-1, 0, -1, None), -1)
    chart = schedules.choose(schedule, partial(_cpu.quartic_chart, top), plain, *inputs)
    return _quartic_tree(chart, d, lengths, top)


@jax.jit(static_argnames="schedule")
def cubic(
    distances: Float[ArrayLike, "b n n"],
    lengths: Int[ArrayLike, " b"],
    top: Int[ArrayLike, " b"],
    penalties: Float[ArrayLike, "b n n"],
    *,
    schedule: Schedule = "auto",
) -> Bool[Array, "b n n"]:
    """The shortest trees when edges are fitted by ordinary least squares, in O(n³)."""
    d, lengths, top, inputs = _inputs(distances, lengths, top, penalties)
    plain = jax.vmap(cubic_chart, (-1, 0, -1, None), -1)
    chart = schedules.choose(schedule, _cpu.cubic_chart, plain, *inputs)
    return _cubic_tree(chart, d, lengths, top)


def quartic_chart(
    prefix: Array, length: Array, penalties: Array, widest: Array
) -> Chart:
    """The least length of each subtree and the edge above it, at `[width, start, far]`.

    That edge's length is equation 4, averaged over the words of the node's children A
    and B, its sibling G and the rest of the sentence, H. So a cell also needs the far
    end of the sibling. A word stands in for both its children, which gives equation 3.
    """
    n = len(penalties)
    start, far, left = jnp.ogrid[:n, : n + 1, 1 : n + 1]
    between, outside = partial(_between, prefix), partial(_outside, prefix, length)

    def widen(width: Array, chart: Chart) -> Chart:
        costs, lefts = chart
        split, end = start + left, start + width
        a, b = _children(start, split, end)
        g = jnp.minimum(far, end), jnp.maximum(far, start)
        parent = jnp.minimum(far, start), jnp.maximum(far, end)
        across = between(a, g) + outside(a, parent) + between(b, g) + outside(b, parent)
        edge = (across - 2 * between(a, b) - 2 * outside(g, parent)) / 4
        below = costs[left, start, end] + costs[width - left, split, start]
        totals = jnp.where(left < jnp.maximum(width, 2), edge + below, jnp.inf)
        return (
            costs.at[width].set(totals.min(-1) + penalties[:, width - 1, None]),
            lefts.at[width].set(totals.argmin(-1) + 1),
        )

    empty = jnp.zeros((n + 1, n, n + 1), prefix.dtype)
    return lax.fori_loop(1, widest + 1, widen, (empty, empty.astype(int)))


def cubic_chart(prefix: Array, length: Array, penalties: Array, widest: Array) -> Chart:
    """The least cost of each subtree, at `[width, start]`.

    A tree's least-squares length is a sum over its nodes S = A·B, so this is plain CKY.
    Each adds (Δ(A, B) + Δ(A, H) + Δ(B, H)) / 2 - Δ(S, H), where H is all outside S.
    """
    n = len(penalties)
    start, left = jnp.ogrid[:n, 1 : n + 1]
    between, outside = partial(_between, prefix), partial(_outside, prefix, length)

    def widen(width: Array, chart: Chart) -> Chart:
        costs, lefts = chart
        split, end = start + left, start + width
        a, b, s = (start, split), (split, end), (start, end)
        node = (between(a, b) + outside(a, s) + outside(b, s)) / 2 - outside(s, s)
        below = costs[left, start] + costs[width - left, split]
        totals = jnp.where(left < width, node + below, jnp.inf)
        return (
            costs.at[width].set(totals.min(-1) + penalties[:, width - 1]),
            lefts.at[width].set(totals.argmin(-1) + 1),
        )

    empty = jnp.zeros((n + 1, n), prefix.dtype)
    return lax.fori_loop(2, widest + 1, widen, (empty, empty.astype(int)))


def _children(start: Array, split: Array, end: Array) -> tuple[Span, Span]:
    """The two halves of a span, or a single word twice."""
    return (start, split), (jnp.where(end - start == 1, start, split), end)


def _total(prefix: Array, x: Span, y: Span) -> Array:
    """The sum of the distances from the words of `x` to those of `y`."""
    (i, j), (k, m) = x, y
    return (prefix[j, m] - prefix[i, m]) - (prefix[j, k] - prefix[i, k])


def _between(prefix: Array, x: Span, y: Span) -> Array:
    """Δ(X, Y) for two spans."""
    return _total(prefix, x, y) / ((x[1] - x[0]) * (y[1] - y[0]))


def _outside(prefix: Array, length: Array, x: Span, y: Span) -> Array:
    """Δ(X, H), where H is the words outside the span `y`."""
    total = prefix[x[1], -1] - prefix[x[0], -1] - _total(prefix, x, y)
    return total / ((x[1] - x[0]) * (length - (y[1] - y[0])))


@_for_each_sentence
def _quartic_tree(chart: Chart, d: Array, length: Array, top: Array) -> Array:
    """The spans of the best tree in a `quartic_chart`.

    The two top constituents share one edge, so their splits are chosen together.
    """
    (costs, lefts), n = chart, len(d)
    word, left = np.arange(n), np.arange(1, n + 1)

    def mean_over(span: Span) -> Float[Array, "splits n"]:
        start, end = (x[..., None] for x in span)
        inside = (start <= word) & (word < end)
        return jnp.divide(inside, jnp.maximum(end - start, 1).astype(d.dtype))

    def side(start: Array, end: Array) -> tuple[Array, Array]:
        """For each split: weights over both children's words, and its own terms."""
        split, width = start + left, end - start
        a, b = map(mean_over, _children(start, split, end))
        below = costs[left, start, end] + costs[width - left, split, start]
        between = (jnp.matmul(a, d, precision="highest") * b).sum(-1)
        cost = jnp.where(width > 1, below - between / 2, 0)
        return a + b, jnp.where(left < jnp.maximum(width, 2), cost, jnp.inf)

    is_second = np.array([False, True])
    weights, own = jax.vmap(side)(is_second * top, jnp.where(is_second, length, top))
    across = jnp.einsum("ki,ij,lj->kl", weights[0], d, weights[1], precision="highest")
    totals = own[0, :, None] + own[1] + across / 4
    best = totals.argmin() // np.array([n, 1]) % n

    def left_width(start: Array, end: Array, far: Array) -> Array:
        is_top = jnp.maximum(end, far) - jnp.minimum(start, far) == length
        at_top = 1 + jnp.where(start == 0, best[0], best[1])
        return jnp.where(is_top, at_top, lefts[end - start, start, far])

    return _spans(left_width, length * jnp.isfinite(totals.min()), top, n)


@_for_each_sentence
def _cubic_tree(chart: Chart, d: Array, length: Array, top: Array) -> Array:
    """The spans of the best tree in a `cubic_chart`."""
    (costs, lefts), n = chart, len(d)
    finite = jnp.isfinite(costs[top, 0] + costs[length - top, top] + d.sum())
    return _spans(
        lambda start, end, _: lefts[end - start, start], length * finite, top, n
    )


def _spans(left_width: Callable, length: Array, top: Array, n: int) -> Array:
    """A tree as a boolean chart, from the `left_width(start, end, far)` of its nodes.

    Each gap between two words descends from the root to the one span that it splits.
    """
    gap = np.arange(n)

    def descend(_: Array, node: Array) -> Array:
        start, end, far = node
        split = start + left_width(start, end, far)
        split = jnp.where(end - start == length, top, split)
        left, right = jnp.stack([start, split, end]), jnp.stack([split, end, start])
        return jnp.where(gap < split, left, jnp.where(gap > split, right, node))

    root = jnp.full((3, n), length * np.array([[0], [1], [0]]))
    start, end, _ = lax.fori_loop(2, lax.pmax(length, "batch"), descend, root)
    start = jnp.where((gap > 0) & (gap < length), start, n)
    words = (gap[:, None] < length) & (gap == 0)
    return words.at[start, end - start - 1].set(True, mode="drop")


def _inputs(
    distances: ArrayLike, lengths: ArrayLike, top: ArrayLike, penalties: ArrayLike
) -> tuple[Array, Array, Array, tuple]:
    """Centred distances, lengths, tops, and the charts' arguments with the batch last.

    An invalid sentence gets length 0.
    Adding `c[j] + c[k]` to each distance adds the same to every tree's length, so each
    word's mean is taken out first. Otherwise the prefix sums would cancel badly.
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
    pairs = real[:, :, None] & real[:, None, :] & ~np.eye(n, dtype=bool)
    d = jnp.where(pairs, distances, 0).astype(jnp.result_type(distances, jnp.float32))
    means = d.sum(2) / last[:, None]
    offsets = means - means.sum(1, keepdims=True) / (2 * last[:, None] + 2)
    d = jnp.where(pairs, d - offsets[:, :, None] - offsets[:, None, :], 0)
    before = np.tri(n + 1, n, -1, d.dtype)
    prefix = jnp.einsum("ik,bkl,jl->ijb", before, d, before, precision="highest")
    penalties = jnp.moveaxis(jnp.asarray(penalties, d.dtype), 0, -1)
    top, widest = jnp.maximum(top, 1), jnp.maximum(top, lengths - top).max()
    return d, lengths, top, (prefix, lengths, penalties, widest)
