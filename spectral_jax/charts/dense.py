"""Inside-outside for a PCFG with a weight for every rule A → B C.

There are `k` states, which have two children, and `t` preterminals, which emit words:

    pair[i, j] = Σ_s inside[i, s] ⊗ inside[s, j]
    inside[i, j] = φ(i, j) · rules · pair[i, j]

Only a word has preterminals, so each word is first folded into the rules that could
hold it. A span then costs two matrix products, neither of which depends on `t`.

>>> grammar = Grammar(jnp.ones(1), jnp.full((1, 2, 2), 0.25), jnp.ones((1, 1)))
>>> batch = jnp.zeros((1, 3), int), jnp.array([3]), jnp.zeros((1, 3, 3))
>>> round(float(jnp.exp(log_partition(grammar, *batch))[0]), 3)  # 2 trees of 2 rules
0.125
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax.charts import grammars, schedules, widths
from spectral_jax.charts._cpu import dense as kernel
from spectral_jax.charts.grammars import Scaled, Sentences
from spectral_jax.errors import InputError


class Weights(NamedTuple):
    """A grammar with a sentence's words folded into its rules, or a batch's.

    Attributes:
      rules: `[parent, left, right]`, for two children that are phrases.
      first: `[word, right, parent]`, with the word as the left child.
      last: `[word, left, parent]`, with the word as the right child.
      both: `[word, parent]`, with the word and the next as the two children.
      scores: log φ, by `[start, width - 1]`.
    """

    root: Float[Array, "... k"]
    rules: Float[Array, "... k k k"]
    first: Float[Array, "*b n k k"]
    last: Float[Array, "*b n k k"]
    both: Float[Array, "*b n k"]
    scores: Float[Array, "*b n n"]


def inside(weights: Weights, chart: Scaled, precision: str = "highest") -> Scaled:
    """The inside chart of one sentence, by `[start, end]`.

    `chart` starts with each span's log φ as its scale, and with vectors of 0, which
    the words keep: they have no states.
    """
    einsum = functools.partial(jnp.einsum, precision=precision)

    def rule(
        weights: Weights, i: Array, j: Array, left: Scaled, right: Scaled
    ) -> Scaled:
        shares, top = grammars.shares(left.log_scale + right.log_scale)
        pair = einsum("sb,sc->bc", shares[:, None] * left.vector, right.vector)
        vector = (
            einsum("abc,bc->a", weights.rules, pair)
            + einsum("ca,c->a", weights.first[i], shares[i + 1] * right.vector[i + 1])
            + einsum("ba,b->a", weights.last[j - 1], shares[j - 1] * left.vector[j - 1])
            + jnp.where(j == i + 2, shares[i + 1] * weights.both[i], 0)
        )
        vector, log_peak = grammars.rescale(vector)
        return Scaled(vector, top + log_peak)

    return widths.fill(rule, chart, weights)


class Grammar(NamedTuple):
    """Probabilities, though the chart takes any weights that are not negative.

    Attributes:
      root: Of each state at the top.
      rules: Of `[parent, left, right]`. A child is a state or, from `k`, a preterminal.
      emissions: Of `[terminal, preterminal]`, summing to 1 over the terminals.
    """

    root: Float[ArrayLike, " k"]
    rules: Float[ArrayLike, "k m m"]
    emissions: Float[ArrayLike, "v t"]


class Posterior(NamedTuple):
    """The results for a batch; spans are `[start, width - 1]`.

    Attributes:
      log_partition: The log of the summed weights of all trees.
      marginals: The probability of each span of two or more words.
      states: Each such span's likeliest state.
    """

    log_partition: Float[Array, " b"]
    marginals: Float[Array, "b n n"]
    states: Int[Array, "b n n"]


_jit = functools.partial(jax.jit, static_argnames=("schedule", "precision"))
_BY_SENTENCE: Any = Weights._make([None, None, 0, 0, 0, 0]), 0


@_jit
def log_partition(
    grammar: Grammar,
    terminals: Int[ArrayLike, "b n"],
    lengths: Int[ArrayLike, " b"],
    scores: Float[ArrayLike, "b n n"],
    *,
    schedule: str = "auto",
    precision: str = "highest",
) -> Float[Array, " b"]:
    """For each sentence, log Σ_trees p(tree) · Π_phrases exp(score).

    It is differentiable to any order, in the grammar and in the scores. A sentence
    with no tree, such as one of under two words, gets `LOG_ZERO` and no gradient. One
    with a length or terminal out of range, a NaN or a negative weight gets NaN. With
    `precision="default"`, an accelerator may round the factors of matrix products.
    """
    weights, batch = _check(grammar, terminals, lengths, scores, precision)
    plain = jax.vmap(lambda *args: _total(precision, *args)[0], _BY_SENTENCE)
    on_cpu = schedules.with_slope(
        lambda *args: kernel.passes(*args)[0], _passes("cpu", precision)
    )
    totals = schedules.choose(schedule, on_cpu, plain, weights, batch.lengths)
    return batch.results(totals)[0]


@_jit
def posterior(
    grammar: Grammar,
    terminals: Int[ArrayLike, "b n"],
    lengths: Int[ArrayLike, " b"],
    scores: Float[ArrayLike, "b n n"],
    *,
    schedule: str = "auto",
    precision: str = "highest",
) -> Posterior:
    """The spans' marginals and states, in memory that grows with `k` and not `k²`."""
    weights, batch = _check(grammar, terminals, lengths, scores, precision)
    totals, gradient, states = _passes(schedule, precision)(weights, batch.lengths)
    return Posterior(*batch.results(totals, gradient.scores.at[..., 0].set(0), states))


@functools.partial(jax.jit, static_argnames="schedule")
def inside_chart(
    grammar: Grammar,
    terminals: Int[ArrayLike, "b n"],
    lengths: Int[ArrayLike, " b"],
    *,
    schedule: str = "auto",
) -> Scaled:
    """The inside probabilities of phrases, by `[sentence, start, width - 1]`.

    Each word's weights count as scaled to a maximum of 1, by `grammars.rescale`.
    """
    scores = jnp.zeros((*jnp.shape(terminals), jnp.shape(terminals)[-1]))
    weights, batch = _check(grammar, terminals, lengths, scores, "highest")

    def one(weights: Weights, length: Array) -> Scaled:
        return jax.tree.map(widths.by_width, _total("highest", weights, length)[1])

    plain = jax.vmap(one, _BY_SENTENCE)
    on_cpu = functools.partial(kernel.passes, both_passes=False)
    return schedules.choose(schedule, on_cpu, plain, weights, batch.lengths)


def _check(
    grammar: Grammar,
    terminals: ArrayLike,
    lengths: ArrayLike,
    scores: ArrayLike,
    precision: str,
) -> tuple[Weights, Sentences]:
    dtype = jnp.result_type(jnp.float32, *grammar)
    root, rules, table = (jnp.asarray(each, dtype) for each in grammar)
    k, m = len(root), len(root) + table.shape[-1]
    if rules.shape != (k, m, m):
        raise InputError(f"rules must have shape {(k, m, m)}, got {rules.shape}")
    batch = grammars.check((root, rules), table, terminals, lengths, scores, precision)
    einsum, words = functools.partial(jnp.einsum, precision=precision), batch.words
    as_left = einsum("bnt,tya->bnya", words, rules[:, k:].transpose(1, 2, 0))
    last = einsum("bnt,txa->bnxa", words, rules[:, :k, k:].T)
    both = einsum("bny,bnya->bna", jnp.roll(words, -1, 1), as_left[:, :, k:])
    first = as_left[:, :, :k]
    return Weights(root, rules[:, :k, :k], first, last, both, batch.scores), batch


def _total(
    precision: str, weights: Weights, length: Array, nudge: Array | int = 0
) -> tuple[Array, Scaled]:
    """One sentence's log partition and inside chart; `nudge` adds to the cells."""
    vectors = widths.of_words(jnp.zeros_like(weights.both)) + nudge
    chart = inside(weights, Scaled(vectors, widths.by_end(weights.scores)), precision)
    return grammars.total(weights.root, *(x[0, length] for x in chart)), chart


def _passes(schedule: str, precision: str) -> Callable:
    """The function from weights and lengths to totals, gradients and best states."""

    def one(weights: Weights, length: Array) -> tuple:
        """The outside pass is the gradient of the total in the chart's cells."""
        blank = widths.of_words(jnp.zeros_like(weights.both))
        both = jax.value_and_grad(functools.partial(_total, precision), (0, 2), True)
        (total, (vectors, _)), (gradient, outside) = both(weights, length, blank)
        return total, gradient, widths.by_width((vectors * outside).argmax(2))

    plain = jax.vmap(one, _BY_SENTENCE)
    on_cpu = schedules.with_derivatives(kernel.passes, plain)
    return functools.partial(schedules.choose, schedule, on_cpu, plain)
