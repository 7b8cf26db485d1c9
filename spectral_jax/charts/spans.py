"""Binary bracketings, scored by the sum of their spans' scores (CKY).

    inside[i, j] = score[i, j] * Σ_k inside[i, k] * inside[k, j]

`scores[s, i, w]` belongs to the words [i, i + w + 1) of sentence s. One-word spans
and the whole sentence are part of every tree. Add a log prior to the scores; forbid
a span by `mask` or by a score of `-inf`. Cells past a sentence's end are ignored.

With a fourth axis of labels, a tree gives each of its spans one label, and marginals
and trees have that axis too.

>>> scores = jnp.zeros((1, 4, 4)).at[0, 0, 1].set(1.0)  # favours words 0 and 1
>>> jnp.argwhere(best(scores, jnp.array([3]))[0, :, 1]).tolist()
[[0]]
>>> round(float(marginals(scores, jnp.array([3]))[0, 0, 1]), 3)  # e / (e + 1)
0.731
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from spectral_jax.charts import layout, schedules
from spectral_jax.charts.cubic import Beam, Item, Parser, Rule
from spectral_jax.charts.layout import Grid
from spectral_jax.charts.operations import Batch, Chart
from spectral_jax.charts.semirings import LOG_ZERO, Semiring

Scores = Float[Array, "b n n *labels"]
Lengths = Int[Array, " b"]
Mask = Bool[Array, "b n n"]
Spans = Bool[Array, "b n n *labels"]
Totals = Float[Array, " b"]

_RULES = [Rule(left=0, right=0, first=0, last=0)]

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
    """Each span's probability of being in the tree: the log partition's gradient."""
    return _batch(scores, lengths, mask, schedule).expectations()[1]


@_jit
def expectations(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> tuple[Totals, Scores]:
    """`log_partition` and `marginals` for the price of the second."""
    return _batch(scores, lengths, mask, schedule).expectations()


@_jit
def best(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Spans:
    """The spans of the highest-scoring tree, or none if no tree is allowed.

    Ties go to the earliest split, so equal scores give the right-branching tree.
    """
    return _batch(scores, lengths, mask, schedule).decode(_search, 1)[1][:, 0]


@_jit
def minimum_risk(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Spans:
    """The allowed tree with the most correct spans in expectation."""
    expected = marginals(scores, lengths, mask, schedule)
    return best(layout.unless_forbidden(scores, expected), lengths, mask, schedule)


@functools.partial(jax.jit, static_argnames=("k", "schedule"))
def k_best(
    scores: Scores,
    lengths: Lengths,
    k: int,
    mask: Mask | None = None,
    schedule: str = "auto",
) -> tuple[Float[Array, "b k"], Bool[Array, "b k n n *labels"]]:
    """The scores of the `k` best trees, best first, and the trees."""
    return _batch(scores, lengths, mask, schedule).decode(_search, k)


@_jit
def sample(
    key: Array,
    scores: Scores,
    lengths: Lengths,
    mask: Mask | None = None,
    schedule: str = "auto",
) -> Spans:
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
    schedules.check_shapes(lengths, q=(q, p.shape[1:]))
    return _batch(p, lengths, mask, schedule).kl(_batch(q, lengths, mask, schedule))


def _batch(scores: Array, lengths: Array, mask: Array | None, schedule: str) -> Batch:
    n, labels = max((*scores.shape[1:3], 1)), scores.shape[3:4]
    schedules.check_shapes(
        lengths, scores=(scores, (n, n, *labels)), mask=(mask, (n, n))
    )

    def allowed(lengths: Array) -> Array:
        spans = layout.in_sentence(n, lengths) & (True if mask is None else mask)
        return spans[..., None] if labels else spans

    return Batch.of(Chart(_inside, 2 * n**2, schedule), scores, lengths, n, allowed)


def _parser(wide: bool, scores: Array, lengths: Array) -> Parser:
    whole = Item(0, lengths[:, None] - 1, 0)
    return Parser(Grid.of(scores.shape[1], lengths, wide), _RULES, [whole])


def _lay_out(plus: Semiring, scores: Array) -> tuple[list, Array]:
    spans = plus.reduce(scores, 3) if scores.ndim > 3 else scores
    return [layout.lanes_last(spans)], jnp.zeros((len(spans), 1), spans.dtype)


def _inside(plus: Semiring, wide: bool, scores: Array, lengths: Array) -> tuple:
    lay_out = functools.partial(_lay_out, plus)
    return _parser(wide, scores, lengths).inside(plus, lay_out, scores)


def _search(k: int, wide: bool, scores: Array, lengths: Array, uniforms: Any) -> tuple:
    beam, parser = Beam(k, uniforms), _parser(wide, scores, lengths)
    totals, phrases = parser.descend(*_lay_out(beam.plus, scores), beam)
    batch, n = scores.shape[:2]
    word = jnp.broadcast_to(jnp.arange(n), (batch, k, n))
    start = jnp.concatenate([word, jnp.where(phrases.extent, phrases.start, n)], 2)
    spans = [start, jnp.concatenate([0 * word, phrases.extent], 2)]
    if scores.ndim > 3:
        totals, spans = _label(parser.grid, beam, scores, lengths, totals, spans)
    found = (totals > LOG_ZERO / 2)[..., None] & (spans[0] < lengths[:, None, None])
    sentence, tree, _ = jnp.ogrid[:batch, :k, :1]
    blank = jnp.zeros((batch, k, *scores.shape[1:]), bool)
    return totals, blank.at[sentence, tree, *spans].set(found, mode="drop")


def _label(
    grid: Grid, beam: Beam, scores: Array, lengths: Array, totals: Array, spans: list
) -> tuple[Array, list]:
    """Carries the beam on through a choice of label for each span of its trees."""
    sentence, label = jnp.arange(len(scores))[:, None], jnp.arange(scores.shape[3])

    def choose(i: Array, state: tuple) -> tuple:
        totals, (starts, extents, _) = state
        options = scores.at[sentence, starts[..., i], extents[..., i]].get(mode="clip")
        is_span = starts[..., i, None] < lengths[:, None, None]
        options = jnp.where(is_span, options, jnp.where(label, -jnp.inf, 0))
        totals, spans, chosen = beam.extend(grid.n + i, totals, state[1], options)
        return totals, [*spans[:2], spans[2].at[..., i].set(chosen)]

    return grid.sweep(choose, (totals, [*spans, 0 * spans[0]]), spans[0].shape[2])
