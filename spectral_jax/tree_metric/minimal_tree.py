"""The shortest projective tree under a given top bracket, found exactly, in two ways.

Both decoders take a batch of symmetric distance matrices and return boolean charts
indexed `[sentence, start, width - 1]`. `penalties`, indexed alike, are added to the
length of any tree that has the span. Of equally short trees, the one whose splits come
first is returned.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from spectral_jax.tree_metric import blocks
from spectral_jax.tree_metric.blocks import Blocks, Gap

_CHUNK = 64
"""Chart cells that the quartic decoder fills in one step."""


@jax.jit
def quartic(
    distances: Float[Array, "b n n"],
    lengths: Int[Array, " b"],
    top: Int[Array, " b"],
    penalties: Float[Array, "b n n"],
) -> Bool[Array, "b n n"]:
    """Minimises equation 6 of Parikh et al., with equations 3 and 4 averaged: O(n⁴).

    An edge's length depends on the node's two children, its sibling and the rest of the
    sentence. So `chart[width, start, far]` is the least length of a subtree and the
    edge above it, when its sibling reaches to the gap `far`.
    """
    b, n, _ = distances.shape
    sums, longest = blocks.of(distances, lengths), lengths.max()
    by_width = jnp.transpose(penalties, (2, 1, 0))
    # Every (start, far) with `far` counted as if the span were one word wide, ordered
    # so that the cells that fit into a sentence come first, whatever the span's width.
    cells = sorted(((i, j) for i in range(n) for j in range(n) if i != j), key=max)
    table = jnp.asarray(np.array([*cells, *[(n, n)] * _CHUNK], np.int32))

    def widen(width: Array, chart: Array) -> Array:
        def fill(chunk: Array, chart: Array) -> Array:
            start, far = jax.lax.dynamic_slice_in_dim(table, chunk * _CHUNK, _CHUNK).T
            end, far = start + width, jnp.where(far < start, far, far + width)
            cost = _subtree_cost(sums, chart, start, end, far)
            least = _least(lambda left: cost(start + left), width, (_CHUNK, b))
            leaf = _toward(sums, start, end, far)
            least = jnp.where(width == 1, (leaf(end) - leaf(start)) / 2, least)
            least += blocks.look_up(by_width, width - 1, start) - _across(
                sums, start, end, far
            )
            return chart.at[width, start, far].set(least, mode="drop")

        spare = longest - width
        return jax.lax.fori_loop(0, -(-spare * (spare + 1) // _CHUNK), fill, chart)

    chart = jax.lax.fori_loop(1, longest - 1, widen, jnp.zeros((n, n, n + 1, b)))

    def trace(sums: Blocks, chart: Array, top: Array) -> Array:
        length, (left, right) = sums.lengths[0], _splits_of_root(sums, chart, top)

        def choose(start: Array, end: Array, far: Array) -> Array:
            best = _best_split(
                _subtree_cost(sums, chart, start, end, far), start, end, n
            )
            is_top = jnp.maximum(end, far) - jnp.minimum(start, far) == length
            return jnp.where(is_top, jnp.where(start == 0, left, right), best)

        return _descend(choose, top, length, n)

    return _each_sentence(trace, sums, chart, top)


def _toward(sums: Blocks, start: Gap, end: Gap, far: Gap) -> Callable[[Gap], Array]:
    """Δ(word, G) + Δ(word, H) for sibling G and rest H, summed up to a given gap."""
    sibling, parent = _sibling_and_parent(start, end, far)
    to_sibling, to_rest = blocks.per(sibling), sums.per_rest(parent)
    return lambda gap: (
        sums.up_to(gap, sibling) * to_sibling + sums.up_to_rest(gap, parent) * to_rest
    )


def _across(sums: Blocks, start: Gap, end: Gap, far: Gap) -> Array:
    """Δ(G, H) / 2, which equations 3 and 4 both subtract."""
    return sums.mean_to_rest(*_sibling_and_parent(start, end, far)) / 2


def _sibling_and_parent(
    start: Gap, end: Gap, far: Gap
) -> tuple[blocks.Run, blocks.Run]:
    before = jnp.less(far, start)
    sibling = jnp.where(before, far, end), jnp.where(before, start, far)
    return sibling, (jnp.minimum(start, far), jnp.maximum(end, far))


def _subtree_cost(
    sums: Blocks, chart: Array, start: Gap, end: Gap, far: Gap
) -> Callable[[Gap], Array]:
    """A subtree's length with the edge above it, but for `_across`, by its split."""
    toward = _toward(sums, start, end, far)
    at_start, at_end = toward(start), toward(end)

    def cost(split: Gap) -> Array:
        a, b, at_split = (start, split), (split, end), toward(split)
        outward = (at_split - at_start) * blocks.per(a)
        outward += (at_end - at_split) * blocks.per(b)
        return outward / 4 + _below(sums, chart, start, split, end)

    return cost


def _below(sums: Blocks, chart: Array, start: Gap, split: Gap, end: Gap) -> Array:
    """Both children's cells, and the term -Δ(A, B) / 2 of the edge above them."""
    left = blocks.look_up(chart, jnp.subtract(split, start), start, end)
    right = blocks.look_up(chart, jnp.subtract(end, split), split, start)
    return left + right - sums.mean((start, split), (split, end)) / 2


def _splits_of_root(sums: Blocks, chart: Array, top: Array) -> tuple[Array, Array]:
    """The two top constituents share one edge, so their splits are chosen together.

    Equation 3 is equation 4 for a leaf that stands in for both of its own children.
    """
    n, length = sums.n, sums.lengths[0]

    def side(start: Gap, split: Array, end: Array) -> tuple[list[blocks.Run], Array]:
        leaf = end - start == 1
        children: list[blocks.Run] = [
            (start, jnp.where(leaf, end, split)),
            (jnp.where(leaf, start, split), end),
        ]
        inside = _inside(_below(sums, chart, start, split, end), start, split, end)
        return children, jnp.where(leaf, 0, inside)

    left, left_cost = side(0, jnp.arange(n)[:, None], top)
    right, right_cost = side(top, jnp.arange(n)[None, :], length)
    edge = sum(sums.mean(x, y)[..., 0] for x in left for y in right) / 4
    best = jnp.argmin(left_cost + right_cost + edge)
    return best // n, best % n


@jax.jit
def cubic(
    distances: Float[Array, "b n n"],
    lengths: Int[Array, " b"],
    top: Int[Array, " b"],
    penalties: Float[Array, "b n n"],
) -> Bool[Array, "b n n"]:
    """Minimises the tree's length with edges fitted by ordinary least squares: O(n³).

    That length is a sum over the nodes S = A·B, so plain CKY finds it. Each adds
    (Δ(A, B) + Δ(A, rest S) + Δ(B, rest S)) / 2 - Δ(S, rest S).
    """
    b, n, _ = distances.shape
    sums, start = blocks.of(distances, lengths), jnp.arange(n)
    by_width = jnp.transpose(penalties, (2, 1, 0))

    def widen(width: Array, chart: Array) -> Array:
        span = start, start + width
        cost = _node_cost(sums, chart, *span)
        least = _least(lambda left: cost(start + left), width, (n, b))
        least += by_width[width - 1] - sums.mean_to_rest(span, span)
        return chart.at[width].set(least)

    chart = jax.lax.fori_loop(2, lengths.max(), widen, jnp.zeros((n, n, b)))

    def trace(sums: Blocks, chart: Array, top: Array) -> Array:
        def choose(start: Array, end: Array, _: Array) -> Array:
            return _best_split(_node_cost(sums, chart, start, end), start, end, n)

        return _descend(choose, top, sums.lengths[0], n)

    return _each_sentence(trace, sums, chart, top)


def _node_cost(
    sums: Blocks, chart: Array, start: Gap, end: Gap
) -> Callable[[Gap], Array]:
    def cost(split: Gap) -> Array:
        a, b, span = (start, split), (split, end), (start, end)
        node = sums.mean(a, b) + sums.mean_to_rest(a, span) + sums.mean_to_rest(b, span)
        left = blocks.look_up(chart, jnp.subtract(split, start), start)
        return left + blocks.look_up(chart, jnp.subtract(end, split), split) + node / 2

    return cost


def _least(
    cost: Callable[[Array], Array], width: Array, shape: tuple[int, int]
) -> Array:
    """The least cost over the widths of the left child, with none masked or wasted."""
    return jax.lax.fori_loop(
        1,
        width,
        lambda left, least: jnp.minimum(least, cost(left)),
        jnp.full(shape, jnp.inf),
    )


def _inside(cost: Array, start: Gap, split: Array, end: Gap) -> Array:
    """One sentence's costs by split, infinite where the split is not in the span."""
    return jnp.where((split > start) & (split < end), cost[..., 0], jnp.inf)


def _best_split(
    cost: Callable[[Gap], Array], start: Array, end: Array, n: int
) -> Array:
    split = jnp.arange(n)
    return jnp.argmin(_inside(cost(split), start, split, end))


def _each_sentence(trace: Callable, sums: Blocks, chart: Array, top: Array) -> Array:
    """Runs `trace` on each sentence as a batch of one."""

    def one(prefix: Array, length: Array, chart: Array, top: Array) -> Array:
        top = jnp.clip(top, 1, jnp.maximum(length - 1, 1))
        return trace(Blocks(prefix[..., None], length[None]), chart[..., None], top)

    return jax.vmap(one, (-1, 0, -1, 0))(sums.prefix, sums.lengths, chart, top)


def _descend(choose: Callable, top: Array, length: Array, n: int) -> Bool[Array, "n n"]:
    """Splits spans from the top down; a queue holds each one's (start, end, far)."""

    def push(queue: Array, tail: Array, start: Gap, split: Array, end: Array) -> tuple:
        for node in jnp.array([[start, split, end], [split, end, start]]):
            queue = queue.at[tail].set(node)
            tail += node[1] - node[0] > 1
        return queue, tail

    def split_next(head: Array, state: tuple) -> tuple:
        queue, tail = state
        start, end, far = queue[head]
        grown, longer = push(queue, tail, start, choose(start, end, far), end)
        return grown, jnp.where(head < tail, longer, tail)

    state = push(jnp.zeros((n + 1, 3), top.dtype), jnp.array(0), 0, top, length)
    queue, tail = jax.lax.fori_loop(0, n - 2, split_next, state)
    start, end, _ = queue.T
    start = jnp.where(jnp.arange(n + 1) < tail, start, n)
    spans = jnp.zeros((n, n), bool).at[:, 0].set(jnp.arange(n) < length)
    return (
        spans.at[0, length - 1]
        .set(True)
        .at[start, end - start - 1]
        .set(True, mode="drop")
    )
