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
Marginals always include the spans'.

>>> scores = Scores(arcs=jnp.zeros((1, 3, 3)), roots=jnp.zeros((1, 3)))
>>> totals = [log_partition(scores, jnp.array([3]), order=o) for o in ("free", "both")]
>>> [round(float(jnp.exp(total[0]))) for total in totals]
[8, 7]
"""

import functools
import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from spectral_jax.charts import (
    dependencies,
    distributions,
    head_scores,
    widths,
)
from spectral_jax.charts._cpu import headed as kernel
from spectral_jax.charts.dependencies import Lengths, Mask
from spectral_jax.charts.distributions import Distribution, Recurrence
from spectral_jax.charts.head_scores import LEFT, RIGHT, Scores
from spectral_jax.charts.semirings import LOG_ZERO, Plus, log_sum
from spectral_jax.errors import InputError

_FIRST_SIDES = {
    "free": (None,),
    "right-first": (RIGHT,),
    "left-first": (LEFT,),
    "both": (RIGHT, LEFT),
}
ORDERS = tuple(_FIRST_SIDES)


class Chart(NamedTuple):
    """A span's items, `[order, head]`, as a phrase's left part and as its right."""

    as_left: Array
    as_right: Array


def total(
    scores: Scores,
    length: Int[Array, ""],
    plus: Plus = log_sum,
    first_sides: tuple = (None,),
    odds: float = 0.5,
    head_choice: bool = False,
) -> Float[Array, ""]:
    """One sentence's log partition; its scores have no sentence axis.

    `first_sides` has the side that each order begins with; if there are two, each has
    these `odds`. Forbidden parts must score `LOG_ZERO`.
    """
    n, first_side = len(scores.roots), np.array(first_sides)[:, None]
    head = np.arange(n + 1)  # The last is the root, whose valence is masked below.

    def rule(parts: list, i: Array, j: Array, left: Chart, right: Chart) -> Chart:
        arcs, roots, stop, go, spans = parts
        has_left, has_right = (i < head).astype(int), (head < j - 1).astype(int)
        is_inner = (i <= head) & (head < j)

        # A phrase around a head: at some split, one part has it and the other is taken.
        joined = jnp.where(j == i + 1, 0, plus(left.as_left + right.as_right))
        phrase = joined + spans[i, j - i - 1]

        # The head stops. Orders differ only if it has dependents on both sides.
        either = plus(phrase) + math.log(odds) if len(first_sides) > 1 else phrase[0]
        sealed = jnp.where(has_left & has_right, either, phrase[0])
        sealed += stop[head, LEFT, has_left] + stop[head, RIGHT, has_right]
        sealed -= jnp.log((j - i).astype(sealed.dtype)) if head_choice else 0
        sealed = jnp.where(is_inner, sealed, LOG_ZERO)[:n]

        # An outer head takes the phrase, as its first on that side if the two touch.
        side = jnp.where(head < i, RIGHT, LEFT)
        has_other = ((head != i - 1) & (head != j)).astype(int)
        taken = plus(jnp.vstack([arcs, roots]) + sealed, axis=1)
        taken += jnp.where(head < n, go[head, side, has_other], 0)

        # A head with dependents on its second side takes no more on its first.
        as_left = jnp.where((first_side == RIGHT) & has_left, LOG_ZERO, phrase)
        as_right = jnp.where((first_side == LEFT) & has_right, LOG_ZERO, phrase)
        return Chart._make(jnp.where(is_inner, x, taken) for x in (as_left, as_right))

    parts = head_scores.with_zeros(scores)
    words = jnp.zeros((n, len(first_sides), n + 1), scores.arcs.dtype)
    blank = widths.of_word_scores(words)
    chart = widths.fill(rule, Chart(blank, blank), parts, narrowest=1)
    return chart.as_left[0, length, 0, n]  # The root has taken the whole sentence.


class Tree(NamedTuple):
    """A bracketing, `[sentence, start, width - 1]`, and heads that agree with it."""

    spans: Bool[Array, "b n n"]
    heads: Int[Array, "b n"]


def _distribution(
    scores: Scores,
    lengths: Lengths,
    mask: Mask | None = None,
    order: str = "free",
    schedule: str = "auto",
    head_choice: bool = False,
) -> Distribution:
    if order not in ORDERS:
        raise InputError(f"order must be one of {', '.join(ORDERS)}, got {order!r}")
    forms = Recurrence(total, kernel.passes, scores.roots.shape[-1] ** 3, schedule)
    forms = _with(forms, first_sides=_FIRST_SIDES[order], head_choice=head_choice)
    if scores.spans is None:
        scores = scores._replace(spans=jnp.zeros_like(scores.arcs))
    return head_scores.distribution(forms, scores, lengths, mask)


_batched = distributions.batched(_distribution, "order", "schedule", "head_choice")
log_partition = _batched(Distribution.log_partition)
marginals = _batched(Distribution.marginals)
expectations = _batched(Distribution.expectations)
best_parts = _batched(Distribution.best_parts)


@_batched
def best(trees: Distribution) -> Tree:
    """The highest-scoring tree. Ties go to the earliest head and split."""
    _, parts = trees.best_parts()
    return Tree(parts.spans > 0, dependencies.heads_of(parts))


@_batched
def minimum_risk(trees: Distribution) -> Tree:
    """The allowed tree with the most correct spans plus heads in expectation."""
    expected = trees.marginals()._replace(stop=None, go=None)
    gains = head_scores.gains(trees.scores, expected)
    plain_sum = _with(trees.recurrence, odds=1.0, head_choice=False)
    _, parts = trees._replace(recurrence=plain_sum, scores=gains).best_parts()
    return Tree(parts.spans > 0, dependencies.heads_of(parts))


def _with(forms: Recurrence, **options: Any) -> Recurrence:
    """The recurrence with some further arguments of `total`, in both its forms."""
    plain, on_cpu = (functools.partial(each, **options) for each in forms[:2])
    return forms._replace(total=plain, kernel=on_cpu)
