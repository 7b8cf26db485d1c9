"""Projective dependency trees with valence and one root, in cubic time (Eisner 1996).

A *half* is a head with the descendants that it has so far on one side. An *open* half
is about to take another dependent and a *sealed* one has stopped. On the right, for
the span [i, j) with the head i:

    arc[i, j]  = arcs[i → j - 1] * Σ_k open_right[i, k] * sealed_left[k, j]
    half[i, j] = Σ_d arc[i, d + 1] * sealed_right[d, j],   or 1 for a single word
    open_right = half * go,   sealed_right = half * stop * spans
    total      = Σ_r roots[r] * sealed_left[0, r + 1] * sealed_right[r, n]

Scores are logs, so in the code a product is `+` and a sum is `plus`. Forbid anything,
such as an arc, by a score of `-inf`. `mask` is not over arcs: like `spans`, it is
`[start, width - 1]`, and applies to sealed halves. Cells past a sentence's end are
ignored. `schedule` is as in `charts.spans`.

A tree is each word's head, with -1 for the root and for padding. Equal scores hang each
word from the one before.

>>> arcs = jnp.zeros((1, 3, 3)).at[0, 1, jnp.array([0, 2])].set(1.0)
>>> best(Scores(arcs, roots=jnp.zeros((1, 3))), jnp.array([3])).tolist()
[[1, -1, 1]]
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from spectral_jax.charts import (
    backtracking,
    distributions,
    head_scores,
    schedules,
    semirings,
    widths,
)
from spectral_jax.charts._cpu import dependencies as kernel
from spectral_jax.charts.backtracking import Beam, Item
from spectral_jax.charts.distributions import Distribution, Recurrence
from spectral_jax.charts.head_scores import (
    ARC_LEFT,
    ARC_RIGHT,
    LEFT,
    OPEN_LEFT,
    OPEN_RIGHT,
    RIGHT,
    SEALED_LEFT,
    SEALED_RIGHT,
    Scores,
)
from spectral_jax.charts.semirings import Plus, log_sum

_NONE, _SOME = 0, 1
"""How many dependents a head has so far on a side: the last axis of `stop` and `go`."""


class Chart(NamedTuple):
    """A span's six items. A left one is headed by its last word, a right by its first.

    An arc links the two ends of its span, and holds all that lies between them.
    """

    arc_left: Array
    arc_right: Array
    sealed_left: Array
    sealed_right: Array
    open_left: Array
    open_right: Array


def inside(scores: Scores, plus: Plus = log_sum) -> Chart:
    """The chart of one sentence, by `[start, end]`; its scores have no sentence axis.

    Forbidden parts must score `LOG_ZERO`; the functions below see to that.
    """

    def rule(parts: list, i: Array, j: Array, first: Chart, second: Chart) -> Chart:
        # first.x[k] is an item over [i, k), and second.x[k] is one over [k, j).
        arcs, _, stop, go, spans = parts
        arc_left = arcs[j - 1, i] + plus(first.sealed_right + second.open_left)
        arc_right = arcs[i, j - 1] + plus(first.open_right + second.sealed_left)
        # A half ends in an arc, which may be the one just found, and in its dependent's
        # sealed half. Both cover the dependent, hence the shift by one.
        any_arc_left = second.arc_left.at[i].set(arc_left)
        any_arc_right = first.arc_right.at[j].set(arc_right)
        half_left = plus(first.sealed_left[1:] + any_arc_left[:-1])
        half_right = plus(any_arc_right[1:] + second.sealed_right[:-1])
        return Chart(
            arc_left,
            arc_right,
            sealed_left=half_left + stop[j - 1, LEFT, _SOME] + spans[i, j - i - 1],
            sealed_right=half_right + stop[i, RIGHT, _SOME] + spans[i, j - i - 1],
            open_left=half_left + go[j - 1, LEFT, _SOME],
            open_right=half_right + go[i, RIGHT, _SOME],
        )

    # One word is a half without dependents, and is never an arc.
    _, roots, stop, go, _ = parts = head_scores.with_zeros(scores)
    no_arc = jnp.full_like(roots, semirings.LOG_ZERO)
    words = Chart(
        arc_left=no_arc,
        arc_right=no_arc,
        sealed_left=stop[:, LEFT, _NONE],
        sealed_right=stop[:, RIGHT, _NONE],
        open_left=go[:, LEFT, _NONE],
        open_right=go[:, RIGHT, _NONE],
    )
    return widths.fill(rule, jax.tree.map(widths.of_word_scores, words), parts)


def total(
    scores: Scores, length: Int[Array, ""], plus: Plus = log_sum
) -> Float[Array, ""]:
    """One sentence's log partition: the sum over roots of their two sealed halves."""
    chart = inside(scores, plus)
    return plus(
        scores.roots + chart.sealed_left[0, 1:] + chart.sealed_right[:-1, length]
    )


Lengths = Int[Array, " b"]
Mask = Bool[Array, "b n n"]
Heads = Int[Array, "b n"]
Totals = Float[Array, " b"]
Counted = tuple[Totals, Scores]

_jit = functools.partial(jax.jit, static_argnames="schedule")


def _distribution(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Distribution:
    cells, charts = scores.roots.shape[-1] ** 2, (kernel.chart, _plain_chart)
    recurrence = Recurrence(total, kernel.passes, cells, schedule, charts, _read_trees)
    return head_scores.distribution(recurrence, scores, lengths, mask)


_batched = distributions.batched(_distribution, "schedule")
log_partition = _batched(Distribution.log_partition)
best = _batched(Distribution.best)
entropy = _batched(Distribution.entropy)


@_jit
def marginals(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Scores:
    """How often each part occurs, in expectation: the log partition's gradient."""
    return expectations(scores, lengths, mask, schedule)[1]


@_jit
def expectations(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Counted:
    """`log_partition` and `marginals`, from one inside and one outside pass."""
    return _like(scores, *_distribution(scores, lengths, mask, schedule).expectations())


@_jit
def best_parts(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Counted:
    """The best tree's score and how often it has each part: hard `expectations`."""
    return _like(scores, *_distribution(scores, lengths, mask, schedule).best_parts())


@_jit
def minimum_risk(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Heads:
    """The allowed tree with the most correct heads in expectation."""
    arcs, roots, *_ = marginals(scores, lengths, mask, schedule)
    return best(head_scores.gains(scores, Scores(arcs, roots)), lengths, mask, schedule)


@functools.partial(jax.jit, static_argnames=("k", "schedule"))
def k_best(
    scores: Scores,
    lengths: Lengths,
    k: int,
    mask: Mask | None = None,
    schedule: str = "auto",
) -> tuple[Float[Array, "b k"], Int[Array, "b k n"]]:
    """The scores of the `k` best trees, best first, and their heads."""
    return _distribution(scores, lengths, mask, schedule).decode(k)


@_jit
def sample(
    key: Array,
    scores: Scores,
    lengths: Lengths,
    mask: Mask | None = None,
    schedule: str = "auto",
) -> Heads:
    """A tree for each sentence, drawn in proportion to its weight."""
    return _distribution(scores, lengths, mask, schedule).decode(key=key)[1][:, 0]


@_jit
def kl(
    p: Scores,
    q: Scores,
    lengths: Lengths,
    mask: Mask | None = None,
    schedule: str = "auto",
) -> Totals:
    """KL(p ‖ q) between two distributions over trees, in nats."""
    schedules.check_shapes(lengths, q=(q.roots, p.roots.shape[1:]))
    p, q = head_scores.with_parts_of(p, q), head_scores.with_parts_of(q, p)
    first, second = (_distribution(x, lengths, mask, schedule) for x in (p, q))
    return first.kl(second)


def heads_of(parts: Scores) -> Heads:
    """The heads of the one tree whose arcs are marked with 1."""
    heads = (parts.arcs * jnp.arange(1, parts.roots.shape[1] + 1)[:, None]).sum(1) - 1
    return jnp.nan_to_num(heads, nan=schedules.INVALID).astype(int)


def _like(scores: Scores, totals: Array, counts: Scores) -> tuple:
    """The totals and counts, without those of spans that only a mask brought in."""
    return totals, counts._replace(spans=None) if scores.spans is None else counts


def _plain_chart(scores: Scores, lengths: Array, plus: Plus) -> Array:
    def one(scores: Scores) -> Array:
        return widths.by_width(jnp.stack(inside(scores, plus), 2))

    return jax.vmap(one)(scores).T


_PARTS = {
    ARC_LEFT: (SEALED_RIGHT, OPEN_LEFT),
    ARC_RIGHT: (OPEN_RIGHT, SEALED_LEFT),
    SEALED_LEFT: (SEALED_LEFT, ARC_LEFT),
    SEALED_RIGHT: (ARC_RIGHT, SEALED_RIGHT),
    OPEN_LEFT: (SEALED_LEFT, ARC_LEFT),
    OPEN_RIGHT: (ARC_RIGHT, SEALED_RIGHT),
}
"""For each kind of item, the kinds of the two that `inside` joins into it."""


def _read_trees(chart: Array, scores: Scores, lengths: Array, beam: Beam) -> tuple:
    """The scores of the beam's trees, and their heads."""
    batch, n = scores.roots.shape
    kinds = np.array(list(_PARTS.values()))
    if len(chart) < len(_PARTS):  # Without valence, a CPU's chart has no open halves.
        kinds[kinds == OPEN_LEFT] = SEALED_LEFT
        kinds[kinds == OPEN_RIGHT] = SEALED_RIGHT

    def parts(item: Item, split: Array | int) -> tuple[Item, Item]:
        left, right = (jnp.take(each, item.kind, mode="clip") for each in kinds.T)
        # An arc shares its dependent with the half beside it.
        extent = item.extent - 1 - split + (right == ARC_LEFT)
        return (
            Item(left, split + (left == ARC_RIGHT), item.start),
            Item(right, extent, item.start + item.extent - extent),
        )

    def size(item: Item) -> Array | int:
        # Each dependent takes two splits: one of a half, and one of its arc.
        return 2 * item.extent - (item.kind <= ARC_RIGHT)

    goals = scores.roots, head_scores.halves_of_roots(n, lengths)
    totals, (kind, extent, start) = backtracking.descend(
        chart, *goals, parts, size, n, beam
    )
    is_arc = (
        (kind <= ARC_RIGHT) & (extent > 0) & semirings.is_possible(totals)[..., None]
    )
    head = jnp.where(kind == ARC_LEFT, start + extent, start)
    dependent = jnp.where(is_arc, 2 * start + extent - head, n)
    sentence, tree, _ = jnp.ogrid[:batch, : beam.k, :1]
    heads = jnp.full((batch, beam.k, n), -1).at[sentence, tree, dependent]
    return totals, heads.set(head, mode="drop")
