"""The moments and the decoders' charts, computed as a CPU does it fastest.

Each function stands in for the plain one of its name, and is tested against it.

The charts loop over spans and splits, where the plain forms take them all at once and
mask most. The batch is their last axis, so that every look-up moves a whole row.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike

from spectral_jax.tree_metric.moments import FlatCorpus, Moments

Chart = tuple[Array, Array]


def by_bucket(
    tokens: FlatCorpus,
    vectors: np.ndarray,
    buckets: np.ndarray,
    *,
    size: int,
    max_gap: int,
) -> Moments:
    """`moments.by_bucket` in NumPy, whose sort is many times faster than XLA's.

    Pairs with the same bucket and left word add up their right vectors first.
    """
    import scipy.sparse  # Parsing need not wait for it.

    words, tags, following = map(np.asarray, tokens)
    (v, p), t = vectors.shape, len(buckets)
    sums = np.zeros((size, max_gap + 1, p, p), vectors.dtype)
    counts = np.zeros((size, max_gap + 1), np.int32)
    first = np.flatnonzero((buckets < size).any(1).take(tags))
    first = first.take(words.take(first).argsort(stable=True))
    for gap in range(min(max_gap, following.max()) + 1):
        first = first.compress(following.take(first) >= gap)
        bucket = buckets.take(tags.take(first) * np.int32(t) + tags[gap:].take(first))
        order = bucket.argsort(stable=True)
        bounds = bucket.take(order).searchsorted(np.arange(size + 1))
        pairs = first.take(order[: bounds[-1]])
        left, right = words.take(pairs), words[gap:].take(pairs)
        is_new = np.ones(len(pairs) + 1, bool)
        is_new[1:-1], is_new[bounds] = left[1:] != left[:-1], True
        rows = np.flatnonzero(is_new)
        ones, shape = np.ones(len(pairs), vectors.dtype), (len(rows) - 1, v)
        rights = scipy.sparse.csr_array((ones, right, rows), shape) @ vectors
        lefts, ends = vectors.take(left[rows[:-1]], 0), rows.searchsorted(bounds)
        for i, own in enumerate(map(slice, ends, ends[1:])):
            np.matmul(lefts[own].T, rights[own], out=sums[i, gap])
        counts[:, gap] = np.diff(bounds)
    return Moments(sums, counts)


def quartic_chart(
    top: Array, prefix: Array, lengths: Array, penalties: Array, _widest: Array
) -> Chart:
    """`minimal_tree.quartic_chart` for a batch, one span and one split at a time."""
    n, _, b = penalties.shape
    far, per = np.arange(n + 1)[:, None], _reciprocals(prefix)
    diagonal = prefix[far[:, 0], far[:, 0]]

    def cell(costs: Array, width: Array, start: Array) -> Chart:
        end, before = start + width, far < start
        sibling = jnp.maximum(jnp.maximum(start - far, far - end), 1).astype(per.dtype)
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

        best, left = _least(cost, width, outward(partial(up_to, start, end)) / 2)
        within = diagonal + near(lambda gap: _at(diagonal, gap) - 2 * _at(prefix, gap))
        across = (sign * (from_outside() - near(from_outside)) - within) / sibling
        return best + _at(penalties, start, width - 1) - across * per_rest / 2, left

    def extend(end: Array, chart: Chart) -> Chart:
        def widen(width: Array, chart: Chart) -> Chart:
            return _store(chart, cell(chart[0], width, end - width), width, end - width)

        # Spans that cross the top bracket are most of the chart, and of no use.
        widest = jnp.where(end <= top, end, (end <= lengths) * (end - top)).max()
        return lax.fori_loop(1, widest + 1, widen, chart)

    empty = _empty((n + 1, n, n + 1, b), prefix)
    return lax.fori_loop(1, lengths.max() + 1, extend, empty)


def cubic_chart(
    prefix: Array, lengths: Array, penalties: Array, widest: Array
) -> Chart:
    """`minimal_tree.cubic_chart` for a batch, one width and one split at a time."""
    (n, _, b), per = penalties.shape, _reciprocals(prefix)
    # By [width, start], with spare starts so that a row can be read at an offset.
    widths, i = jnp.indices((n + 1, 2 * n), sparse=True)
    i, j = jnp.minimum(i, n), jnp.minimum(i + widths, n)
    within = prefix[i, i] + prefix[j, j] - 2 * prefix[i, j]
    to_rest = prefix[-1][j] - prefix[-1][i] - within

    def widen(width: Array, chart: Chart) -> Chart:
        per_rest = 1 / jnp.maximum(lengths - width, 1).astype(per.dtype)

        def cost(left: Array) -> Array:
            def children(table: Array) -> tuple[Array, Array]:
                second = lax.dynamic_slice_in_dim(_at(table, width - left), left, n)
                return _at(table, left)[:n], second

            per_a, per_b = _at(per, left), _at(per, width - left)
            between = (_at(within, width)[:n] - sum(children(within))) / 2
            a, b = children(to_rest)
            outward = ((a - between) * per_a + (b - between) * per_b) * per_rest
            return sum(children(chart[0])) + (between * per_a * per_b + outward) / 2

        best, left = _least(cost, width, jnp.zeros((n, b), per.dtype))
        own = _at(to_rest, width)[:n] * _at(per, width) * per_rest
        return _store(chart, (best + penalties[:, width - 1] - own, left), width)

    return lax.fori_loop(2, widest + 1, widen, _empty(within.shape, prefix))


def _least(cost: Callable, width: Array, leaf: Array) -> Chart:
    """The least `cost(left)` and its `left`; a single word costs `leaf`."""

    def attempt(left: Array, best: Chart) -> Chart:
        new = cost(left)
        return jnp.minimum(new, best[0]), jnp.where(new < best[0], left, best[1])

    first = jnp.where(width == 1, leaf, jnp.inf), jnp.ones(leaf.shape, int)
    return lax.fori_loop(1, width, attempt, first)


def _reciprocals(prefix: Array) -> Array:
    """One over each width. In a loop, a look-up costs less than a division."""
    return jnp.asarray(1 / np.maximum(np.arange(len(prefix)), 1), prefix.dtype)


@jax.jit(inline=True)  # Traced once for each shape, not for each of its many uses.
def _at(table: Array, *indices: ArrayLike) -> Array:
    """`table[indices]` for scalars; one out of range is for a cell that none reads."""
    k, rest = len(indices), table.shape[len(indices) :]
    starts = *indices, *[0] * len(rest)
    found = lax.dynamic_slice(
        table, starts, (1,) * k + rest, allow_negative_indices=False
    )
    return found.reshape(rest)


def _empty(shape: tuple[int, ...], like: Array) -> Chart:
    return jnp.zeros(shape, like.dtype), jnp.zeros(shape, np.min_scalar_type(shape[0]))


def _store(chart: Chart, cells: Chart, *indices: Array) -> Chart:
    """The chart with `cells` at `indices`."""

    def put(table: Array, new: Array) -> Array:
        new = lax.expand_dims(new.astype(table.dtype), range(len(indices)))
        starts: list[ArrayLike] = [*indices, *[0] * (table.ndim - len(indices))]
        return lax.dynamic_update_slice(
            table, new, starts, allow_negative_indices=False
        )

    return jax.tree.map(put, chart, cells)
