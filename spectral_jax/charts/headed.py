"""Binary bracketings in which every phrase has a head word, in quartic time.

A phrase grows from its head by taking one sealed dependent phrase at a time. For a
head h inside the span [i, j), and for a head g outside it that might take the span:

    item[i, j, h] = span[i, j] * Σ_k item[i, k, h] * item[k, j, h]
    item[i, j, g] = go[g] * Σ_h item[i, j, h] * stop[h] * arc[g, h]

Of the two parts of a phrase one holds the head and the other does not, so one rule
covers both sides. The root is a head like any other, which stands after the last word.

`order` says in which order a head may take its dependents: `free` (so that a
dependency tree counts once for each of its bracketings), `right-first`, `left-first`,
or `both` of these two at even odds. With any but `free` and no span scores, the total
is that of `dependencies`. `head_choice` divides each sealed phrase by its width.

>>> scores = Scores(arcs=jnp.zeros((1, 3, 3)), roots=jnp.zeros((1, 3)))
>>> totals = [log_partition(scores, jnp.array([3]), order=o) for o in ("free", "both")]
>>> [round(float(jnp.exp(total[0]))) for total in totals]
[8, 7]
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from spectral_jax.charts import dependencies, headed_passes
from spectral_jax.charts.dependencies import LEFT, RIGHT, Counted, Lengths, Mask, Scores
from spectral_jax.charts.operations import Batch, Chart
from spectral_jax.charts.semirings import MAX
from spectral_jax.errors import InputError

_FIRST_SIDES = {
    "free": (None,),
    "right-first": (RIGHT,),
    "left-first": (LEFT,),
    "both": (RIGHT, LEFT),
}
ORDERS = tuple(_FIRST_SIDES)

_jit = functools.partial(jax.jit, static_argnames=("order", "schedule", "head_choice"))


class Tree(NamedTuple):
    """A bracketing, `[sentence, start, width - 1]`, and heads that agree with it."""

    spans: Bool[Array, "b n n"]
    heads: Int[Array, "b n"]


@_jit
def log_partition(
    scores: Scores,
    lengths: Lengths,
    mask: Mask | None = None,
    order: str = "free",
    schedule: str = "auto",
    head_choice: bool = False,
) -> Float[Array, " b"]:
    """The log of the summed weights of all trees; `LOG_ZERO` if none is allowed."""
    return _batch(scores, lengths, mask, order, schedule, head_choice).log_partition()


@_jit
def marginals(
    scores: Scores,
    lengths: Lengths,
    mask: Mask | None = None,
    order: str = "free",
    schedule: str = "auto",
    head_choice: bool = False,
) -> Scores:
    """How often each part occurs, in expectation. Spans are always included."""
    return _batch(scores, lengths, mask, order, schedule, head_choice).expectations()[1]


@_jit
def expectations(
    scores: Scores,
    lengths: Lengths,
    mask: Mask | None = None,
    order: str = "free",
    schedule: str = "auto",
    head_choice: bool = False,
) -> Counted:
    """`log_partition` and `marginals` for the price of the second."""
    return _batch(scores, lengths, mask, order, schedule, head_choice).expectations()


@_jit
def best_parts(
    scores: Scores,
    lengths: Lengths,
    mask: Mask | None = None,
    order: str = "free",
    schedule: str = "auto",
    head_choice: bool = False,
) -> Counted:
    """The best tree's score and how often it has each part: hard `expectations`."""
    return _batch(scores, lengths, mask, order, schedule, head_choice).expectations(MAX)


@_jit
def best(
    scores: Scores,
    lengths: Lengths,
    mask: Mask | None = None,
    order: str = "free",
    schedule: str = "auto",
    head_choice: bool = False,
) -> Tree:
    """The highest-scoring tree. Ties go to the earliest head and split."""
    return _tree(best_parts(scores, lengths, mask, order, schedule, head_choice)[1])


@_jit
def minimum_risk(
    scores: Scores,
    lengths: Lengths,
    mask: Mask | None = None,
    order: str = "free",
    schedule: str = "auto",
    head_choice: bool = False,
) -> Tree:
    """The allowed tree with the most correct spans plus heads in expectation."""
    batch = _batch(scores, lengths, mask, order, schedule, head_choice)
    expected = batch.expectations()[1]._replace(stop=None, go=None)
    gains = dependencies.gains(batch.scores, expected)
    batch = _batch(gains, lengths, None, order, schedule, odds=1.0)
    return _tree(batch.expectations(MAX)[1])


def _tree(parts: Scores) -> Tree:
    return Tree(jnp.asarray(parts.spans) > 0, dependencies.heads_of(parts))


def _batch(
    scores: Scores,
    lengths: Array,
    mask: Array | None,
    order: str,
    schedule: str,
    head_choice: bool = False,
    odds: float = 0.5,
) -> Batch:
    if order not in ORDERS:
        raise InputError(f"order must be one of {', '.join(ORDERS)}, got {order!r}")
    inside = functools.partial(
        headed_passes.inside, _FIRST_SIDES[order], odds, head_choice
    )
    chart = Chart(inside, scores.roots.shape[-1] ** 3, schedule)
    return dependencies.check(chart, scores, lengths, mask, "spans")
