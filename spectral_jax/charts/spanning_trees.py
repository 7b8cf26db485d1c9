"""Dependency trees with one root whose arcs may cross: directed spanning trees.

By the matrix-tree theorem their weights sum to a determinant (Koo et al. 2007). A
library's determinant subtracts, and loses every digit once a few words strongly prefer
each other as heads. Here Gaussian elimination only adds (Grassmann et al. 1985). To
remove the word k, each path through it becomes an arc:

    pivot = Σ_h arc[h, k],    arc[h, d] += arc[h, k] * arc[k, d] / pivot

The root is one more head h, but no part of a pivot, which leaves it one dependent. The
sum is the product of the pivots and the last word's weight as the root.

Scores have `arcs` and `roots` alone. A mask is `[sentence, head, dependent]`.

>>> arcs = jnp.zeros((1, 4, 4)).at[0, jnp.array([0, 0, 1]), jnp.arange(1, 4)].set(1.0)
>>> best(Scores(arcs, roots=jnp.zeros((1, 4))), jnp.array([4])).tolist()
[[-1, 0, 0, 1]]
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array, Bool, Float, Int

from spectral_jax import batching
from spectral_jax.charts import schedules
from spectral_jax.charts.dependencies import Scores
from spectral_jax.charts.semirings import LOG_ZERO
from spectral_jax.errors import InputError

Lengths = Int[Array, " b"]
Mask = Bool[Array, "b n n"]
Totals = Float[Array, " b"]


@jax.jit
def log_partition(scores: Scores, lengths: Lengths, mask: Mask | None = None) -> Totals:
    """The log of the summed weights of all trees; `LOG_ZERO` if none is allowed."""
    return _log_partition(_masked(scores, lengths, mask), lengths)


@jax.jit
def marginals(scores: Scores, lengths: Lengths, mask: Mask | None = None) -> Scores:
    """The probability of each arc and root: the log partition's gradient."""
    return _expectations(_masked(scores, lengths, mask), lengths)[1]


@jax.jit
def entropy(scores: Scores, lengths: Lengths, mask: Mask | None = None) -> Totals:
    """The entropy of the distribution over trees, in nats: log Z - E[score]."""
    arcs, roots, *_ = _padded(_masked(scores, lengths, mask), lengths)
    # A word has one head, so its scores may shift; small ones lose fewer digits.
    top = lax.stop_gradient(jnp.maximum(arcs.max(1), roots))
    top = jnp.where(top > LOG_ZERO, top, 0)
    scores = Scores(arcs - top[:, None], roots - top)
    totals, found = _expectations(scores, lengths)
    finite = jax.tree.map(lambda x: jnp.where(x > LOG_ZERO / 2, x, 0), scores)
    return schedules.guard(totals > LOG_ZERO, totals - _dot(found, finite))


@jax.jit
def best(
    scores: Scores, lengths: Lengths, mask: Mask | None = None
) -> Int[Array, "b n"]:
    """The heads of the highest-scoring tree; -1 for the root and for padding."""
    scores = lax.stop_gradient(_masked(scores, lengths, mask))
    return _each(_chu_liu_edmonds, scores, lengths)


def _total(arcs: Array, roots: Array, length: Array) -> Array:
    """One sentence's log partition, by the elimination above in log space."""
    word = jnp.arange(len(roots))

    @jax.checkpoint
    def remove(state: tuple, step: Array) -> tuple:
        arcs, roots = state
        # A word that has no possible head must stay to the end, as the root.
        k = arcs.max(0).argmax()
        pivot = jax.nn.logsumexp(arcs[:, k])
        has_head = pivot > LOG_ZERO / 2
        onward = arcs[k] - jnp.where(has_head, pivot, 0)
        gone = has_head & (word == k)
        dropped = gone | gone[:, None] | (word == word[:, None])
        state = (
            jnp.where(
                dropped, LOG_ZERO, jnp.logaddexp(arcs, arcs[:, k, None] + onward)
            ),
            jnp.where(gone, LOG_ZERO, jnp.logaddexp(roots, roots[k] + onward)),
        )
        return state, jnp.where(step < length, pivot, 0)

    (_, roots), pivots = lax.scan(remove, (arcs, roots), word + 1)
    total = jnp.where(length > 0, pivots.sum() + jax.nn.logsumexp(roots), 0)
    return jnp.where(total < LOG_ZERO / 2, LOG_ZERO, total)


def _chu_liu_edmonds(arcs: Array, roots: Array, length: Array) -> Array:
    """One sentence's best heads.

    Each group of words takes its best arc from outside, and groups that then form a
    cycle merge. The root comes last, so there is only one (Gabow and Tarjan 1984).
    `trees[r]` holds the best heads within the group of `r`, if `r` is its top.
    """
    n = len(roots)
    word = jnp.arange(n)

    def merge(state: tuple) -> tuple:
        group, paid, trees, _ = state
        together = group == group[:, None]
        outside = jnp.where(together, LOG_ZERO, arcs)
        head, gain = outside.argmax(0), outside.max(0) - paid
        entry = jnp.where(together, gain[:, None], -jnp.inf).argmax(0)
        has_head = gain[entry] > LOG_ZERO / 2
        ancestor, lowest = jnp.where(has_head, group[head[entry]], group), group
        for _ in range(n.bit_length()):  # n steps up from any group end on a cycle.
            ancestor, lowest = ancestor[ancestor], jnp.minimum(lowest, lowest[ancestor])
        on_cycle = jnp.zeros(n, bool).at[ancestor].set(True)
        merged = jnp.where(on_cycle[group], lowest, group)
        entered = jnp.where(word == entry, head, trees[entry, word])
        # An arc into a group is worth what it gains over the arc that it displaces.
        paid += jnp.where(has_head, gain[entry], 0)
        return (
            merged,
            paid,
            jnp.where(together, trees, entered),
            (merged != group).any(),
        )

    start = word, jnp.zeros_like(roots), jnp.full((n, n), -1), True
    group, paid, trees, _ = lax.while_loop(lambda state: state[-1], merge, start)
    has_head = ((group != group[:, None]) & (arcs > LOG_ZERO / 2)).any(0)
    on_top = (word < length) & ~((group == group[:, None]) & has_head).any(1)
    root = jnp.where(on_top, roots - paid, -jnp.inf).argmax()
    has_tree = (roots[root] > LOG_ZERO / 2) & (on_top == (group == group[root])).all()
    return jnp.where(has_tree & (word < length), trees[root], -1)


def _masked(scores: Scores, lengths: Array, mask: Array | None) -> Scores:
    """The scores as floats, without the arcs that the mask forbids; checks shapes."""
    arcs, roots, *others = scores
    if any(each is not None for each in others):
        raise InputError("spanning trees score arcs and roots, not stop, go or spans")
    n = max((*roots.shape[1:], 1))
    shapes = {"arcs": (arcs, (n, n)), "roots": (roots, (n,)), "mask": (mask, (n, n))}
    schedules.check_shapes(lengths, **shapes)
    dtype = jnp.result_type(jnp.float32, arcs, roots)
    arcs = arcs if mask is None else jnp.where(mask, arcs.astype(dtype), LOG_ZERO)
    return Scores(arcs.astype(dtype), roots.astype(dtype))


def _padded(scores: Scores, lengths: Array) -> Scores:
    """The scores with `LOG_ZERO` for padding, for loops and for `-inf`."""
    n = scores.roots.shape[1]
    word = jnp.arange(n) < lengths[:, None]
    real = Scores(word[:, None] & word[..., None] & ~jnp.eye(n, dtype=bool), word)
    return jax.tree.map(
        lambda x, real: jnp.where(real, jnp.maximum(x, LOG_ZERO), LOG_ZERO),
        scores,
        real,
    )


def _each(function: Callable, scores: Scores, lengths: Array) -> Any:
    """`function(arcs, roots, length)` for each sentence, with NaN for a bad one."""
    arcs, roots, *_ = _padded(scores, lengths)
    valid = schedules.is_valid(lengths, roots.shape[1], arcs, roots)
    return schedules.guard(valid, jax.vmap(function)(arcs, roots, lengths))


def _dot(a: Scores, b: Scores) -> Array:
    return (a.arcs * b.arcs).sum((1, 2)) + (a.roots * b.roots).sum(1)


def _plain(scores: Scores, lengths: Array, outside: bool = True) -> tuple:
    """The log partitions and, if `outside`, the marginals."""
    if not outside:
        return (_each(_total, scores, lengths),)
    totals, found = _each(jax.value_and_grad(_total, (0, 1)), scores, lengths)
    return totals, Scores(*(jnp.where(x < 0, 0, x) for x in found))


@jax.custom_jvp
def _log_partition(scores: Scores, lengths: Array) -> Array:
    return _fastest(scores, lengths, outside=False)[0]


@jax.custom_jvp
def _expectations(scores: Scores, lengths: Array) -> tuple:
    return _fastest(scores, lengths, outside=True)


@_log_partition.defjvp
def _(primals: tuple, tangents: tuple) -> tuple:
    totals, found = _expectations(*primals)
    return totals, _dot(found, tangents[0])


_expectations.defjvp(functools.partial(jax.jvp, _plain))

_LIMIT = 30.0
"""With scores within ± this, the kernel's weights stay in the range of float32."""
_BLOCK = 4
"""Terms that the kernel adds in one pass over memory."""


def _fastest(scores: Scores, lengths: Array, outside: bool) -> tuple:
    """`_plain`, or on a CPU the kernel for each tile of sentences that it can take."""
    batch, n = scores.roots.shape
    if batching.on_accelerator() or not batch:
        return _plain(scores, lengths, outside)
    tiles = -(-batch // max(8, 2 ** (16 - (n * n).bit_length())))  # To fit the cache.
    size = -(-batch // tiles)

    def cut(array: Array) -> Array:
        spare = [(0, tiles * size - batch)] + [(0, 0)] * (array.ndim - 1)
        return jnp.pad(array, spare).reshape(tiles, size, *array.shape[1:])

    def run(tile: tuple) -> tuple:
        found = _kernel(*tile, outside)
        failed = jnp.isnan(found[0]).any() | ~schedules.is_valid(tile[1], n).all()
        return lax.cond(failed, lambda: _plain(*tile, outside), lambda: found)

    found = lax.map(run, jax.tree.map(cut, (scores, lengths)))
    return jax.tree.map(lambda x: lax.collapse(x, 0, 2)[:batch], found)


def _kernel(scores: Scores, lengths: Array, outside: bool) -> tuple:
    """`_plain` without logarithms; NaN where a score is past `_LIMIT`.

    Tables are `[head, dependent, sentence]`, with the root at 0 and the words from 1.
    """
    n = scores.roots.shape[1]
    spare = -(n + 1) % _BLOCK
    at = jnp.arange(n + 1 + spare)[:, None]
    table = jnp.pad(_moved(scores.arcs, 0, 2), [(1, spare), (1, spare), (0, 0)])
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
    rest, stages = weights, []
    for last, first in itertools.pairwise([n, 3 * n // 4, n // 2, 0]):
        words, rest = jnp.arange(first, last) + 1, rest[: last + 1, : last + 1]
        rest, steps = lax.scan(remove, rest, words, reverse=True)
        stages.insert(0, steps)
    steps = tuple(map(jnp.concatenate, zip(*stages)))
    totals = jnp.log(steps[1]).sum(0) + _LIMIT * (lengths > 0)
    if not outside:
        return (totals,)
    slopes, _ = lax.scan(restore, jnp.zeros_like(weights), steps)
    found = jnp.maximum(slopes * weights, 0)[: n + 1, 1 : n + 1]
    return totals, Scores(_moved(found[1:], 2, 0), found[0].T)


def _moved(array: Array, source: int, destination: int) -> Array:
    """`moveaxis`, kept out of XLA's fused loops, where it is several times slower."""
    array = with_layout_constraint(array, row_major := Layout((0, 1, 2)))
    return with_layout_constraint(jnp.moveaxis(array, source, destination), row_major)
