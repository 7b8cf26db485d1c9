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
import operator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from spectral_jax.charts import layout
from spectral_jax.charts.layout import Grid, Row, Window
from spectral_jax.charts.semirings import MAX, SUM, Semiring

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


Counted = tuple[Float[Array, " b"], Scores]


@jax.jit
def log_partition(
    scores: Scores, lengths: Lengths, mask: Mask | None = None
) -> Float[Array, " b"]:
    """The log of the summed weights of all trees; `LOG_ZERO` if none is allowed."""
    return _total(SUM, scores, lengths, mask)


@jax.jit
def marginals(scores: Scores, lengths: Lengths, mask: Mask | None = None) -> Scores:
    """How often each part occurs, in expectation: the log partition's gradient."""
    return expectations(scores, lengths, mask)[1]


@jax.jit
def expectations(scores: Scores, lengths: Lengths, mask: Mask | None = None) -> Counted:
    """`log_partition` and `marginals` for the price of the second."""
    return _count(SUM, scores, lengths, mask)


@jax.jit
def best(scores: Scores, lengths: Lengths, mask: Mask | None = None) -> Heads:
    """The heads of the highest-scoring tree; -1 for the root and for padding.

    Ties go to the earliest split, so equal scores hang each word from the one before.
    """
    return heads_of(best_parts(scores, lengths, mask)[1])


@jax.jit
def best_parts(scores: Scores, lengths: Lengths, mask: Mask | None = None) -> Counted:
    """The best tree's score and how often it has each part: hard `expectations`."""
    return _count(MAX, scores, lengths, mask)


@jax.jit
def minimum_risk(scores: Scores, lengths: Lengths, mask: Mask | None = None) -> Heads:
    """The allowed tree with the most correct heads in expectation."""
    expected = marginals(scores, lengths, mask)
    return best(gains(scores, Scores(expected.arcs, expected.roots)), lengths, mask)


def heads_of(parts: Scores) -> Heads:
    """The heads of the one tree whose arcs are marked with 1."""
    return jnp.einsum("bhd,h->bd", parts.arcs.astype(int), _places(parts) + 1) - 1


def gains(scores: Scores, expected: Scores) -> Scores:
    """Scores worth `expected` that forbid what `scores` forbids."""
    return Scores._make(
        None if old is None else layout.unless_forbidden(old, 0 if new is None else new)
        for old, new in zip(scores, expected)
    )


def complete(scores: Scores, lengths: Lengths, mask: Mask | None) -> list[Array]:
    """All five arrays, with `LOG_ZERO` for padding and for what is forbidden."""
    batch, n = scores.roots.shape
    word = _places(scores) < lengths[:, None]
    allowed = (
        word[:, :, None] & word[:, None, :],
        word,
        word[:, :, None, None],
        word[:, :, None, None],
        layout.in_sentence(n, lengths) & (True if mask is None else mask),
    )
    shapes = (n, n), (n,), (n, 2, 2), (n, 2, 2), (n, n)
    return [
        layout.permit(where, jnp.zeros((batch, *shape)) if part is None else part)
        for part, where, shape in zip(scores, allowed, shapes)
    ]


def _places(scores: Scores) -> Array:
    return jnp.arange(scores.roots.shape[1])


class _Items(NamedTuple):
    """A chart for each kind of item. An arc is filed under the span that it covers
    less its dependent, which gives all four recurrences the shape of `Splits.join`."""

    arc_left: Array
    arc_right: Array
    open_left: Array
    open_right: Array
    sealed_left: Array
    sealed_right: Array


def _count(plus: Semiring, scores: Scores, lengths: Array, mask: Array | None) -> tuple:
    cells = 2 * scores.roots.shape[1] ** 2
    total = functools.partial(_total, plus)
    return layout.with_gradient(total, cells, scores, lengths, mask)


def _total(plus: Semiring, scores: Scores, lengths: Array, mask: Array | None) -> Array:
    batch, n = scores.roots.shape
    arcs, roots, stop, go, spans = complete(scores, lengths, mask)
    extent, start = np.ogrid[:n, :n]
    end = np.minimum(start + extent, n - 1)
    arcs, stop, go = layout.lanes_last(arcs), stop.T, go.T

    def valence(table: Array, side: int) -> Array:
        none, some = table[:, side]
        later = some[None] if side == RIGHT else some[end]
        return jnp.where(extent[..., None] > 0, later, none)

    halves: Array | int = 0
    if scores.spans is not None or mask is not None:
        halves = jnp.where(extent[..., None] > 0, layout.lanes_last(spans), 0)
    weights = _Items(
        arc_left=arcs[np.maximum(start - 1, 0), end],
        arc_right=arcs[np.minimum(end + 1, n - 1), start],
        open_left=valence(go, LEFT),
        open_right=valence(go, RIGHT),
        sealed_left=valence(stop, LEFT) + halves,
        sealed_right=valence(stop, RIGHT) + halves,
    )
    charts = _Items._make(each.reshape(n, -1) for each in weights)
    # If open and sealed halves score alike, arcs of both directions share one sum.
    plain = all(each is None for each in (scores.stop, scores.go, scores.spans, mask))
    left, right = _root_halves(plus, Grid(n, batch), plain, charts, lengths)
    return layout.settle(plus.reduce(left + roots + right, 1), lengths)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1, 2))
def _root_halves(
    plus: Semiring, grid: Grid, plain: bool, weights: _Items, lengths: Array
) -> tuple[Array, Array]:
    """For each word, its sealed halves that reach the two ends of the sentence."""
    return _inside(plus, grid, plain, weights, lengths)[0]


def _root_cells(grid: Grid, lengths: Array) -> tuple[tuple, tuple]:
    root, sentence = jnp.arange(grid.n), jnp.arange(grid.lanes)[:, None]
    rest = lengths[:, None] - 1 - root
    extent = jnp.where(rest < 0, grid.n, rest)  # Row n is blank.
    return (root, sentence), (extent, root * grid.lanes + sentence)


def _arc_cells(row: Row) -> tuple[Window, Window]:
    return row.at(row.extent - 1, 1), row.at(row.extent - 1, 0)


def _inside(
    plus: Semiring, grid: Grid, plain: bool, weights: _Items, lengths: Array
) -> tuple[tuple[Array, Array], tuple]:
    def store(items: _Items, window: Window, **totals: Array) -> _Items:
        for name, total in totals.items():
            cells = total + window.read(getattr(weights, name))
            items = items._replace(**{name: window.write(getattr(items, name), cells)})
        return items

    def store_halves(items: _Items, row: Row, left: Array, right: Array) -> _Items:
        items = store(items, row.cells, open_left=left, sealed_left=left)
        return store(items, row.cells, open_right=right, sealed_right=right)

    def widen(row: Row, state: tuple[_Items, list]) -> tuple[_Items, list]:
        items, totals = state
        join = functools.partial(row.splits.join, plus)
        arc_left = join(items.sealed_right, items.open_left)
        arc_right = arc_left if plain else join(items.open_right, items.sealed_left)
        leftward, rightward = _arc_cells(row)
        items = store(items, leftward, arc_left=arc_left)
        items = store(items, rightward, arc_right=arc_right)
        left = join(items.sealed_left, items.arc_left)
        right = join(items.arc_right, items.sealed_right)
        # Each side reads the other's sealed chart. Unless both have finished before
        # either is stored, XLA copies those charts at every width.
        left, right = left + 0 * arc_right, right + 0 * arc_left
        totals = list(map(row.cells.write, totals, (arc_left, arc_right, left, right)))
        return store_halves(items, row, left, right), totals

    one = jnp.zeros(())
    words = store_halves(_Items(*[grid.full()] * 6), grid.words, one, one)
    items, totals = grid.upward(widen, (words, [grid.trim(grid.full())] * 4))
    left, right = _root_cells(grid, lengths)
    halves = items.sealed_left[left], items.sealed_right[right]
    return halves, (items, totals, lengths)


def _outside(
    plus: Semiring, grid: Grid, plain: bool, saved: tuple, seeds: tuple[Array, Array]
) -> tuple[_Items, None]:
    items, totals, lengths = saved

    def narrow(row: Row, sums: _Items) -> _Items:
        def divide(sums: _Items, marginal: Array, total: Array, *parts: str) -> _Items:
            charts, before = map(operator.attrgetter(*parts), (items, sums))
            after = row.splits.divide(plus, marginal, total, charts, before)
            return sums._replace(**dict(zip(parts, after)))

        arc_left, arc_right, left, right = map(row.cells.read, totals)
        marginal = row.cells.read(sums.open_left) + row.cells.read(sums.sealed_left)
        sums = divide(sums, marginal, left, "sealed_left", "arc_left")
        marginal = row.cells.read(sums.open_right) + row.cells.read(sums.sealed_right)
        sums = divide(sums, marginal, right, "arc_right", "sealed_right")
        leftward, rightward = _arc_cells(row)
        to_left, to_right = leftward.read(sums.arc_left), rightward.read(sums.arc_right)
        if plain:
            return divide(
                sums, to_left + to_right, arc_left, "sealed_right", "open_left"
            )
        sums = divide(sums, to_left, arc_left, "sealed_right", "open_left")
        return divide(sums, to_right, arc_right, "open_right", "sealed_left")

    left, right = _root_cells(grid, lengths)
    zero = grid.full(0.0)
    sums = _Items(*[zero] * 6)._replace(
        sealed_left=zero.at[left].set(seeds[0]),
        sealed_right=zero.at[right].set(seeds[1]),
    )
    return _Items._make(map(grid.trim, grid.downward(narrow, sums))), None


_root_halves.defvjp(_inside, _outside)
