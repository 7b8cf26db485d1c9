"""Binary bracketings, scored by the sum of their spans' scores (CKY).

    inside[i, j] = score[i, j] * Σ_k inside[i, k] * inside[k, j]

Scores are logs, so in the code a product is `+` and a sum is `plus`. The chart is by
start and end. The input is by start and width: `scores[s, i, w]` belongs to the words
[i, i + w + 1) of sentence s. One-word spans and the whole sentence are part of every
tree. Add a log prior to the scores; forbid a span by `mask` or by a score of `-inf`.
Cells past a sentence's end are ignored. `schedule` chooses between `inside` below and
a CPU kernel with the same results, by default as suits the device.

With a fourth axis of labels, a tree gives each of its spans one label, and marginals
and trees have that axis too. Equal scores give the right-branching tree, and a sentence
with no tree allowed gets no spans.

>>> scores = jnp.zeros((1, 4, 4)).at[0, 0, 1].set(1.0)  # favours words 0 and 1
>>> jnp.argwhere(best(scores, jnp.array([3]))[0, :, 1]).tolist()
[[0]]
>>> round(float(marginals(scores, jnp.array([3]))[0, 0, 1]), 3)  # e / (e + 1)
0.731
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from spectral_jax.charts import (
    backtracking,
    distributions,
    schedules,
    semirings,
    widths,
)
from spectral_jax.charts._cpu import spans as kernel
from spectral_jax.charts.backtracking import Beam, Item
from spectral_jax.charts.distributions import Distribution, Recurrence
from spectral_jax.charts.semirings import Plus, log_sum


def inside(
    scores: Float[Array, "n n *labels"], plus: Plus = log_sum
) -> Float[Array, "n+1 n+1"]:
    """The chart of one sentence: at `[i, j]`, the total of all trees over [i, j).

    Forbidden spans must score `LOG_ZERO`; the functions below see to that.
    """

    def rule(_: None, i: Array, j: Array, left: Array, right: Array) -> Array:
        # left[k] is the span [i, k), and right[k] is the span [k, j).
        return plus(left + right)

    if scores.ndim == 3:
        scores = plus(scores, axis=2)
    # Each cell starts as its span's own score, and `fill` adds the rule's result.
    return widths.fill(rule, widths.by_end(scores))


def total(
    scores: Float[Array, "n n *labels"], length: Int[Array, ""], plus: Plus = log_sum
) -> Float[Array, ""]:
    """One sentence's log partition, whose gradient is its spans' marginals.

    With `plus=semirings.best`, the best tree's score, whose gradient is that tree.
    """
    return inside(scores, plus)[0, length]


Scores = Float[Array, "b n n *labels"]
Lengths = Int[Array, " b"]
Mask = Bool[Array, "b n n"]
Spans = Bool[Array, "b n n *labels"]
Totals = Float[Array, " b"]

_jit = functools.partial(jax.jit, static_argnames="schedule")


def _distribution(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Distribution:
    n, labels = max((*scores.shape[1:3], 1)), scores.shape[3:4]
    schedules.check_shapes(
        lengths, scores=(scores, (n, n, *labels)), mask=(mask, (n, n))
    )

    def allowed(lengths: Array) -> Array:
        spans = widths.in_sentence(n, lengths) & (True if mask is None else mask)
        return spans[..., None] if labels else spans

    decoding = (kernel.chart, _plain_chart), _read_trees
    recurrence = Recurrence(total, kernel.passes, 2 * n**2, schedule, *decoding)
    return Distribution.of(recurrence, scores, lengths, n, allowed)


_batched = distributions.batched(_distribution, "schedule")
log_partition = _batched(Distribution.log_partition)
marginals = _batched(Distribution.marginals)
expectations = _batched(Distribution.expectations)
best = _batched(Distribution.best)
entropy = _batched(Distribution.entropy)


@_jit
def minimum_risk(
    scores: Scores, lengths: Lengths, mask: Mask | None = None, schedule: str = "auto"
) -> Spans:
    """The allowed tree with the most correct spans in expectation."""
    expected = marginals(scores, lengths, mask, schedule)
    return best(semirings.unless_forbidden(scores, expected), lengths, mask, schedule)


@functools.partial(jax.jit, static_argnames=("k", "schedule"))
def k_best(
    scores: Scores,
    lengths: Lengths,
    k: int,
    mask: Mask | None = None,
    schedule: str = "auto",
) -> tuple[Float[Array, "b k"], Bool[Array, "b k n n *labels"]]:
    """The scores of the `k` best trees, best first, and the trees."""
    return _distribution(scores, lengths, mask, schedule).decode(k)


@_jit
def sample(
    key: Array,
    scores: Scores,
    lengths: Lengths,
    mask: Mask | None = None,
    schedule: str = "auto",
) -> Spans:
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
    schedules.check_shapes(lengths, q=(q, p.shape[1:]))
    return _distribution(p, lengths, mask, schedule).kl(
        _distribution(q, lengths, mask, schedule)
    )


def _plain_chart(scores: Array, lengths: Array, plus: Plus) -> Array:
    return jax.vmap(lambda each: widths.by_width(inside(each, plus)))(scores).T[None]


def _parts(item: Item, split: Array | int) -> tuple[Item, Item]:
    """The two children of a span, if the first has `split + 1` words."""
    first = item._replace(extent=split)
    second = item._replace(extent=item.extent - split - 1, start=item.start + split + 1)
    return first, second


def _read_trees(chart: Array, scores: Array, lengths: Array, beam: Beam) -> tuple:
    """The scores of the beam's trees, and their spans."""
    batch, n = scores.shape[:2]
    whole = Item(kind=0, extent=lengths[:, None] - 1, start=0)
    totals, phrases = backtracking.descend(
        chart,
        goals=jnp.zeros((batch, 1), chart.dtype),
        goal_items=[whole],
        parts=_parts,
        size=lambda span: span.extent,  # A span of w words takes w - 1 splits.
        n=n,
        beam=beam,
    )
    # A spare step gets the start n, and is dropped below.
    spans = [jnp.where(phrases.extent > 0, phrases.start, n), phrases.extent]
    if scores.ndim > 3:
        totals, spans = _label(beam, scores, lengths, totals, spans)
    has_tree = semirings.is_possible(totals)[..., None]
    trees = jnp.zeros((batch, beam.k, *scores.shape[1:]), bool)
    if scores.ndim == 3:
        is_word = jnp.arange(n) < lengths[:, None, None]
        trees = trees.at[..., 0].set(has_tree & is_word)
    found = has_tree & (spans[0] < lengths[:, None, None])
    sentence, tree, _ = jnp.ogrid[:batch, : beam.k, :1]
    return totals, trees.at[sentence, tree, *spans].set(found, mode="drop")


def _label(
    beam: Beam, scores: Array, lengths: Array, totals: Array, phrases: list
) -> tuple[Array, list]:
    """The trees' scores, and the start, extent and label of their words and phrases.

    Labels are chosen once the brackets are, span by span. Padding has one dummy choice.
    """
    n = scores.shape[1]
    word = jnp.broadcast_to(jnp.arange(n), (*totals.shape, n))
    words = word, jnp.zeros_like(word)
    spans = [jnp.concatenate(each, 2) for each in zip(words, phrases)]
    sentence, label = jnp.arange(len(scores))[:, None], jnp.arange(scores.shape[3])

    def choose(i: Array, state: tuple) -> tuple:
        totals, spans = state
        start, extent = spans[0][..., i], spans[1][..., i]
        options = scores.at[sentence, start, extent].get(mode="clip")
        is_span = start[..., None] < lengths[:, None, None]
        options = jnp.where(is_span, options, jnp.where(label == 0, 0, -jnp.inf))
        totals, (*place, labels), chosen = beam.extend(n + i, totals, spans, options)
        return totals, [*place, labels.at[..., i].set(chosen)]

    state = totals, [*spans, jnp.zeros_like(spans[0])]
    return jax.lax.fori_loop(0, spans[0].shape[2], choose, state)
