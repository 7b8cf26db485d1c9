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
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from spectral_jax.charts import schedules
from spectral_jax.charts._cpu import blocks
from spectral_jax.charts._cpu import spanning_trees as kernel
from spectral_jax.charts.dependencies import Heads, Lengths, Mask, Scores, Totals
from spectral_jax.charts.semirings import LOG_ZERO, is_possible
from spectral_jax.errors import InputError

_jit = functools.partial(jax.jit, static_argnames="schedule")


@_jit
def log_partition(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Totals:
    """The log of the summed weights of all trees; `LOG_ZERO` if none is allowed."""
    return schedules.with_slope(
        lambda scores, lengths: _passes(scores, lengths, schedule, outside=False)[0],
        lambda scores, lengths: _passes(scores, lengths, schedule, outside=True),
    )(_masked(scores, lengths, mask), lengths)


@_jit
def marginals(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Scores:
    """The probability of each arc and root: the log partition's gradient."""
    return _passes(_masked(scores, lengths, mask), lengths, schedule, outside=True)[1]


@_jit
def entropy(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Totals:
    """The entropy of the distribution over trees, in nats: log Z - E[score]."""
    arcs, roots, *_ = _padded(_masked(scores, lengths, mask), lengths)
    # A word has one head, so its scores may shift; small ones lose fewer digits.
    top = lax.stop_gradient(jnp.maximum(arcs.max(1), roots))
    top = jnp.where(top > LOG_ZERO, top, 0)
    scores = Scores(arcs - top[:, None], roots - top)
    totals, found = _passes(scores, lengths, schedule, outside=True)
    finite = jax.tree.map(lambda x: jnp.where(is_possible(x), x, 0), scores)
    return schedules.guard(is_possible(totals), totals - schedules.dot(found, finite))


@jax.jit
def best(scores: Scores, lengths: Lengths, mask: Mask | None = None) -> Heads:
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
        has_head = is_possible(pivot)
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
        has_head = is_possible(gain[entry])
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
    has_head = ((group != group[:, None]) & is_possible(arcs)).any(0)
    on_top = (word < length) & ~((group == group[:, None]) & has_head).any(1)
    root = jnp.where(on_top, roots - paid, -jnp.inf).argmax()
    has_tree = is_possible(roots[root]) & (on_top == (group == group[root])).all()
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


def _plain(scores: Scores, lengths: Array, outside: bool = True) -> tuple:
    """The log partitions and, if `outside`, the marginals."""
    if not outside:
        return (_each(_total, scores, lengths),)
    totals, found = _each(jax.value_and_grad(_total, (0, 1)), scores, lengths)
    return totals, Scores(*(jnp.where(x < 0, 0, x) for x in found))


def _passes(scores: Scores, lengths: Array, schedule: str, outside: bool) -> tuple:
    """`_plain`, which a CPU runs only on the tiles that its kernel cannot take."""
    n, plain = scores.roots.shape[1], functools.partial(_plain, outside=outside)

    def tile(scores: Scores, lengths: Array) -> tuple:
        found = kernel.passes(scores, lengths, outside)
        failed = jnp.isnan(found[0]).any() | ~schedules.is_valid(lengths, n).all()
        return lax.cond(failed, lambda: plain(scores, lengths), lambda: found)

    on_cpu = schedules.with_derivatives(blocks.in_tiles(tile, 4 * n * n), plain)
    return schedules.choose(schedule, on_cpu, plain, scores, lengths)
