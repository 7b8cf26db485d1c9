"""Binary bracketings, scored by the sum of their spans' scores (CKY).

    inside[i, j] = score[i, j] * Σ_k inside[i, k] * inside[k, j]

`scores[s, i, w]` belongs to the words [i, i + w + 1) of sentence s. One-word spans
and the whole sentence are part of every tree. Add a log prior to the scores; forbid
a span by `mask` or by a score of `-inf`. Cells past a sentence's end are ignored.

>>> scores = jnp.zeros((1, 4, 4)).at[0, 0, 1].set(1.0)  # favours words 0 and 1
>>> jnp.argwhere(best(scores, jnp.array([3]))[0, :, 1]).tolist()
[[0]]
>>> round(float(marginals(scores, jnp.array([3]))[0, 0, 1]), 3)  # e / (e + 1)
0.731
"""

import functools

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from spectral_jax.charts import layout
from spectral_jax.charts.layout import Grid, Row
from spectral_jax.charts.semirings import LOG_ZERO, MAX, SUM, Semiring

Scores = Float[Array, "b n n"]
Lengths = Int[Array, " b"]
Spans = Bool[Array, "b n n"]


@jax.jit
def log_partition(
    scores: Scores, lengths: Lengths, mask: Spans | None = None
) -> Float[Array, " b"]:
    """The log of the summed weights of all trees; `LOG_ZERO` if none is allowed."""
    return _log_partition(scores, lengths, mask)


@jax.jit
def marginals(scores: Scores, lengths: Lengths, mask: Spans | None = None) -> Scores:
    """Each span's probability of being in the tree: the log partition's gradient."""
    return expectations(scores, lengths, mask)[1]


@jax.jit
def expectations(
    scores: Scores, lengths: Lengths, mask: Spans | None = None
) -> tuple[Float[Array, " b"], Scores]:
    """`log_partition` and `marginals` for the price of the second."""
    return layout.with_gradient(_log_partition, _cells(scores), scores, lengths, mask)


@jax.jit
def best(scores: Scores, lengths: Lengths, mask: Spans | None = None) -> Spans:
    """The spans of the highest-scoring tree, or none if no tree is allowed.

    Ties go to the earliest split, so equal scores give the right-branching tree.
    """
    return layout.in_tiles(_best, _cells(scores), scores, lengths, mask)


@jax.jit
def minimum_risk(scores: Scores, lengths: Lengths, mask: Spans | None = None) -> Spans:
    """The allowed tree with the most correct spans in expectation."""
    expected = marginals(scores, lengths, mask)
    return best(layout.unless_forbidden(scores, expected), lengths, mask)


def _cells(scores: Array) -> int:
    return 2 * scores.shape[1] ** 2


def _lay_out(scores: Array, lengths: Array, mask: Array | None) -> tuple[Grid, Array]:
    batch, n, _ = scores.shape
    allowed = layout.in_sentence(n, lengths) & (True if mask is None else mask)
    return Grid(n, batch), layout.to_chart(layout.permit(allowed, scores))


def _log_partition(scores: Array, lengths: Array, mask: Array | None) -> Array:
    total = _whole(SUM, *_lay_out(scores, lengths, mask), lengths)
    return layout.settle(total, lengths)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _whole(plus: Semiring, grid: Grid, scores: Array, lengths: Array) -> Array:
    return _inside(plus, grid, scores, lengths)[0]


def _inside(
    plus: Semiring, grid: Grid, scores: Array, lengths: Array
) -> tuple[Array, tuple]:
    def widen(row: Row, charts: tuple[Array, Array]) -> tuple[Array, Array]:
        inside, totals = charts
        total = row.splits.join(plus, inside, inside)
        inside = row.cells.write(inside, total + row.cells.read(scores))
        return inside, row.cells.write(totals, total)

    words = grid.words.cells.write(grid.full(), grid.words.cells.read(scores))
    inside, totals = grid.upward(widen, (words, jnp.zeros_like(scores)))
    return inside[lengths - 1, jnp.arange(grid.lanes)], (inside, totals, lengths)


def _outside(
    plus: Semiring, grid: Grid, saved: tuple, weights: Array
) -> tuple[Array, None]:
    inside, totals, lengths = saved

    def narrow(row: Row, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        as_left, as_right = sums
        marginal = row.cells.read(as_left) + row.cells.read(as_right)
        return row.splits.divide(
            plus, marginal, row.cells.read(totals), (inside, inside), sums
        )

    whole = grid.full(0.0).at[lengths - 1, jnp.arange(grid.lanes)].set(weights)
    as_left, as_right = grid.downward(narrow, (whole, grid.full(0.0)))
    return grid.trim(as_left + as_right), None


_whole.defvjp(_inside, _outside)


def _best(scores: Array, lengths: Array, mask: Array | None) -> Array:
    grid, chart = _lay_out(lax.stop_gradient(scores), lengths, mask)
    total, (inside, _, _) = _inside(MAX, grid, chart, lengths)
    tree = _backtrack(inside.reshape(grid.n + 1, -1, grid.lanes), lengths, grid.n)
    return tree & (total > LOG_ZERO / 2)[:, None, None]


def _backtrack(inside: Array, lengths: Array, n: int) -> Array:
    """Follows the best splits down from the whole sentence, one phrase per step.

    Phrases are numbered in the order their brackets open. The left child of phrase p
    is then p + 1, and the right child comes after the left one's `split` phrases.
    """
    sentence, number = jnp.arange(len(lengths)), jnp.arange(n)[:, None]

    def descend(p: Array, phrases: tuple[Array, Array]) -> tuple[Array, Array]:
        starts, extents = phrases
        start, extent, k = starts[p], extents[p], number
        cell = lambda *place: inside.at[*place, sentence].get(mode="clip")  # noqa: E731
        halves = cell(k, start) + cell(extent - 1 - k, start + k + 1)
        split = jnp.where(k < extent, halves, -jnp.inf).argmax(0)
        left = (number == p + 1) & (split > 0)
        right = (number == p + 1 + split) & (split < extent - 1)
        return (
            jnp.select([left, right], [start, start + split + 1], starts),
            jnp.select([left, right], [split, extent - 1 - split], extents),
        )

    extents = jnp.where(number == 0, jnp.maximum(lengths - 1, 0), 0).astype(int)
    starts, extents = lax.fori_loop(0, n - 2, descend, (0 * extents, extents))
    words = (number < lengths[:, None, None]) & (number.T == 0)
    return words.at[sentence, starts, extents].set(lengths > 0)
