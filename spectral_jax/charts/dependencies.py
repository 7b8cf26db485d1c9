"""Projective dependency trees with valence and one root, in cubic time (Eisner 1996).

A *half* is a head with the descendants that it has so far on one side. An *open* half
is about to take another dependent and a *sealed* one has stopped. On the right:

    arc[h, d]  = score[h, d] * Σ_k open_right[h, k] * sealed_left[k + 1, d]
    half[h, j] = Σ_d arc[h, d] * sealed_right[d, j]
    open_right = half * go,   sealed_right = half * stop

Forbid anything by a score of `-inf`. Cells past a sentence's end are ignored.

>>> arcs = jnp.zeros((1, 3, 3)).at[0, 1, jnp.array([0, 2])].set(1.0)
>>> best(Scores(arcs, roots=jnp.zeros((1, 3))), jnp.array([3])).tolist()
[[1, -1, 1]]
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from spectral_jax.charts import layout, schedules
from spectral_jax.charts.cubic import Beam, Item, Parser, Rule
from spectral_jax.charts.layout import Grid
from spectral_jax.charts.operations import Batch, Chart
from spectral_jax.charts.semirings import LOG_ZERO, MAX, Semiring

LEFT, RIGHT = 0, 1

Lengths = Int[Array, " b"]
Mask = Bool[Array, "b n n"]
Heads = Int[Array, "b n"]


class Scores(NamedTuple):
    """Log weights of a tree's parts, or their marginals. `None` scores 0 throughout.

    Attributes:
      arcs: `[sentence, head, dependent]`.
      roots: Each word as the root.
      stop: `[sentence, head, side, 1 if it has a dependent there]`: taking no more.
      go: Likewise, for taking another.
      spans: `[sentence, start, width - 1]`. Here they score each sealed half of two
        or more words, since a cubic chart never sees both ends of a subtree; in
        `headed` they score phrases.
    """

    arcs: Float[Array, "b n n"]
    roots: Float[Array, "b n"]
    stop: Float[Array, "b n 2 2"] | None = None
    go: Float[Array, "b n 2 2"] | None = None
    spans: Float[Array, "b n n"] | None = None


Totals = Float[Array, " b"]
Counted = tuple[Totals, Scores]

_ARC_LEFT, _ARC_RIGHT, _SEALED_LEFT, _SEALED_RIGHT, _OPEN_LEFT, _OPEN_RIGHT = range(6)
_RULES = [
    Rule(_SEALED_RIGHT, _OPEN_LEFT, _ARC_LEFT, _ARC_LEFT),
    Rule(_OPEN_RIGHT, _SEALED_LEFT, _ARC_RIGHT, _ARC_RIGHT),
    Rule(_SEALED_LEFT, _ARC_LEFT, _SEALED_LEFT, _OPEN_LEFT, right_overlaps=1),
    Rule(_ARC_RIGHT, _SEALED_RIGHT, _SEALED_RIGHT, _OPEN_RIGHT, left_overlaps=1),
]
_RULES_WITHOUT_VALENCE = [
    Rule(_SEALED_RIGHT, _SEALED_LEFT, _ARC_LEFT, _ARC_RIGHT),
    *(rule._replace(last=rule.first) for rule in _RULES[2:]),
]
"""If open and sealed halves score alike, arcs of both directions share one sum."""

_jit = functools.partial(jax.jit, static_argnames="schedule")


@_jit
def log_partition(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Totals:
    """The log of the summed weights of all trees; `LOG_ZERO` if none is allowed."""
    return _batch(scores, lengths, mask, schedule).log_partition()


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
    """`log_partition` and `marginals` for the price of the second."""
    return _like(scores, *_batch(scores, lengths, mask, schedule).expectations())


@_jit
def best(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Heads:
    """The heads of the highest-scoring tree; -1 for the root and for padding.

    Ties go to the earliest split, so equal scores hang each word from the one before.
    """
    return _batch(scores, lengths, mask, schedule).decode(_search, 1)[1][:, 0]


@_jit
def best_parts(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Counted:
    """The best tree's score and how often it has each part: hard `expectations`."""
    return _like(scores, *_batch(scores, lengths, mask, schedule).expectations(MAX))


@_jit
def minimum_risk(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Heads:
    """The allowed tree with the most correct heads in expectation."""
    arcs, roots, *_ = marginals(scores, lengths, mask, schedule)
    return best(gains(scores, Scores(arcs, roots)), lengths, mask, schedule)


@functools.partial(jax.jit, static_argnames=("k", "schedule"))
def k_best(
    scores: Scores,
    lengths: Lengths,
    k: int,
    mask: Mask | None = None,
    schedule: str = "auto",
) -> tuple[Float[Array, "b k"], Int[Array, "b k n"]]:
    """The scores of the `k` best trees, best first, and their heads."""
    return _batch(scores, lengths, mask, schedule).decode(_search, k)


@_jit
def sample(
    key: Array,
    scores: Scores,
    lengths: Lengths,
    mask: Mask | None = None,
    schedule: str = "auto",
) -> Heads:
    """A tree for each sentence, drawn in proportion to its weight."""
    return _batch(scores, lengths, mask, schedule).decode(_search, 1, key)[1][:, 0]


@_jit
def entropy(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Totals:
    """The entropy of the distribution over trees, in nats."""
    return _batch(scores, lengths, mask, schedule).entropy()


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
    parts = [name for name, *both in zip(Scores._fields, p, q) if jax.tree.leaves(both)]
    first, second = (_batch(x, lengths, mask, schedule, *parts) for x in (p, q))
    return first.kl(second)


def heads_of(parts: Scores) -> Heads:
    """The heads of the one tree whose arcs are marked with 1."""
    heads = (parts.arcs * jnp.arange(1, parts.roots.shape[1] + 1)[:, None]).sum(1) - 1
    return jnp.nan_to_num(heads, nan=schedules.INVALID).astype(int)


def gains(scores: Scores, expected: Scores) -> Scores:
    """Scores worth `expected` that forbid what `scores` forbids."""
    return Scores._make(
        None if old is None else layout.unless_forbidden(old, 0 if new is None else new)
        for old, new in zip(scores, expected)
    )


def check(
    chart: Chart, scores: Scores, lengths: Array, mask: Array | None, *needed: str
) -> Batch:
    """The batch for a chart, with zeros for any `needed` parts that are missing."""
    n = max((*scores.roots.shape[1:], 1))
    shapes = (n, n), (n,), (n, 2, 2), (n, 2, 2), (n, n)
    parts = dict(zip(Scores._fields, zip(scores, shapes)))
    schedules.check_shapes(lengths, **parts, mask=(mask, (n, n)))
    scores = Scores._make(
        jnp.zeros((len(lengths), *shape), jnp.float32)
        if part is None and (name in needed or (name == "spans" and mask is not None))
        else part
        for name, (part, shape) in parts.items()
    )

    def allowed(lengths: Array) -> Scores:
        word = jnp.arange(n) < lengths[:, None]
        arcs = word[:, :, None] & word[:, None, :] & ~jnp.eye(n, dtype=bool)
        spans = layout.in_sentence(n, lengths) & (True if mask is None else mask)
        return Scores(arcs, word, word[..., None, None], word[..., None, None], spans)

    return Batch.of(chart, scores, lengths, n, allowed)


def _batch(
    scores: Scores, lengths: Array, mask: Array | None, schedule: str, *needed: str
) -> Batch:
    chart = Chart(_inside, 2 * scores.roots.shape[-1] ** 2, schedule)
    return check(chart, scores, lengths, mask, *needed)


def _like(scores: Scores, totals: Array, counts: Scores) -> tuple:
    return totals, counts._replace(spans=None) if scores.spans is None else counts


def _parser(wide: bool, scores: Scores, lengths: Array) -> Parser:
    """A tree is finished by its root's two sealed halves."""
    grid = Grid.of(scores.roots.shape[1], lengths, wide)
    root = jnp.broadcast_to(jnp.arange(grid.n), scores.roots.shape)
    left = Item(_SEALED_LEFT, root, 0)
    right = Item(_SEALED_RIGHT, lengths[:, None] - 1 - root, root)
    rules = _RULES if jax.tree.leaves(scores[2:]) else _RULES_WITHOUT_VALENCE
    return Parser(grid, rules, [left, right])


def _lay_out(scores: Scores) -> tuple[list, Array]:
    n = scores.roots.shape[1]
    extent, start = np.ogrid[:n, :n]
    end, is_phrase = np.minimum(start + extent, n - 1), extent[..., None] > 0
    arcs = layout.lanes_last(scores.arcs)
    zero = jnp.zeros_like(arcs)

    def valence(table: Array | None) -> list[Array]:
        if table is None:
            return [zero, zero]
        none, some = table.T
        left = jnp.where(is_phrase, some[LEFT][end], none[LEFT])
        return [left, jnp.where(is_phrase, some[RIGHT], none[RIGHT])]

    halves = valence(scores.stop)
    if scores.spans is not None:
        spans = jnp.where(is_phrase, layout.lanes_last(scores.spans), 0)
        halves = [each + spans for each in halves]
    if jax.tree.leaves(scores[2:]):
        halves += valence(scores.go)
    return [arcs[start, end], arcs[end, start], *halves], scores.roots


def _inside(plus: Semiring, wide: bool, scores: Scores, lengths: Array) -> tuple:
    return _parser(wide, scores, lengths).inside(plus, _lay_out, scores)


def _search(k: int, wide: bool, scores: Scores, lengths: Array, uniforms: Any) -> tuple:
    parser, (batch, n) = _parser(wide, scores, lengths), scores.roots.shape
    totals, (kind, extent, start) = parser.descend(*_lay_out(scores), Beam(k, uniforms))
    is_arc = (kind <= _ARC_RIGHT) & (extent > 0) & (totals > LOG_ZERO / 2)[..., None]
    head = jnp.where(kind == _ARC_LEFT, start + extent, start)
    dependent = jnp.where(is_arc, 2 * start + extent - head, n)
    sentence, tree, _ = jnp.ogrid[:batch, :k, :1]
    heads = jnp.full((batch, k, n), -1).at[sentence, tree, dependent]
    return totals, heads.set(head, mode="drop")
