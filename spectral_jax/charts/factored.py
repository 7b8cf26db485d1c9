"""Inside-outside for a PCFG whose two children are drawn independently.

That is, p(A → B C) = p(B | A, left) · p(C | A, right), and the table `phrases` holds
both factors. With `k` states and no k³ rule tensor, a span costs one elementwise
product for each split and one matrix product. φ = exp(scores) weighs each span:

    inside[i, j] = φ(i, j) · Σ_s left[i, s] ⊙ right[s, j]
    (left, right)[i, j] = inside[i, j] · phrases

A grammar of low rank has the same recurrence, with its ranks as the states (Yang, Liu
and Tu 2022). A CPU visits only spans within the longest sentence, so batch similar
lengths.

>>> grammar = Grammar(jnp.ones(1), jnp.full((1, 2, 1), 0.5), jnp.full((1, 2, 1), 0.5))
>>> batch = jnp.zeros((1, 3), int), jnp.array([3]), jnp.zeros((1, 3, 3))
>>> round(float(jnp.exp(log_partition(grammar, *batch))[0]), 3)  # 2 trees of 4 draws
0.125
>>> gradient = jax.grad(lambda g: log_partition(g, *batch).sum())(grammar)
>>> round(float((gradient.terminals * grammar.terminals).sum()), 3)  # expected words
3.0
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax.charts import grammars, schedules, widths
from spectral_jax.charts._cpu import factored as kernel
from spectral_jax.charts._cpu.factored import Passes
from spectral_jax.charts.grammars import Sentences


class Chart(NamedTuple):
    """A span's vectors, each to be multiplied by `exp(log_scale)`.

    Attributes:
      vector: The inside probability of each state.
      left: For each parent state, the probability that its left child yields the span.
      right: Likewise for its right child.
    """

    vector: Float[Array, "*spans k"]
    left: Float[Array, "*spans k"]
    right: Float[Array, "*spans k"]
    log_scale: Float[Array, "*spans"]


def leaves(words: Float[Array, "n 2 k"], scores: Float[Array, "n n"]) -> Chart:
    """The chart to start from: the words as children, and each span's log φ."""
    left, right = widths.of_words(words[:, 0]), widths.of_words(words[:, 1])
    return Chart(jnp.zeros_like(left), left, right, widths.by_end(scores))


def inside(
    phrases: Float[Array, "k 2 k"], chart: Chart, precision: str = "highest"
) -> Chart:
    """The inside chart of one sentence, by `[start, end]`, filled from its `leaves`."""

    def rule(phrases: Array, i: Array, j: Array, first: Chart, second: Chart) -> Chart:
        shares, top = grammars.shares(first.log_scale + second.log_scale)
        vector = (shares[:, None] * first.left * second.right).sum(0)
        vector, log_peak = grammars.rescale(vector)
        left, right = jnp.einsum("c,csp->sp", vector, phrases, precision=precision)
        return Chart(vector, left, right, top + log_peak)

    # Each `log_scale` starts as its span's log φ, and `fill` adds the rule's result.
    return widths.fill(rule, chart, phrases)


class Grammar(NamedTuple):
    """Probabilities, or expected counts.

    `phrases[child, side, parent]` and `terminals[child, side, parent]` together sum to
    1 over the child, though the chart takes any weights. Side 0 is the left.
    """

    root: Float[ArrayLike, " k"]
    phrases: Float[ArrayLike, "k 2 k"]
    terminals: Float[ArrayLike, "v 2 k"]


class Posterior(NamedTuple):
    """The E-step's results for a batch; spans are `[start, width - 1]`.

    Attributes:
      log_partition: The log of the summed weights of all trees.
      marginals: The probability of each span of two or more words.
      states: Each such span's likeliest state.
      counts: The expected uses of each rule, summed over the batch.
    """

    log_partition: Float[Array, " b"]
    marginals: Float[Array, "b n n"]
    states: Int[Array, "b n n"]
    counts: Grammar


_jit = functools.partial(jax.jit, static_argnames=("schedule", "precision"))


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

    def plain(weights: _Weights, lengths: Array) -> Array:
        chart = jax.vmap(leaves)(weights.words, weights.scores)
        total = functools.partial(_total, precision, weights.phrases, weights.root)
        return jax.vmap(total)(chart, lengths)[0]

    on_cpu = schedules.with_slope(
        lambda *args: kernel.passes(*args).total,
        _passes("cpu", precision),
        kernel.slope,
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
    """The spans' marginals and the rules' expected counts: the E-step.

    Sentences of under two words, such as padding, add no counts.
    """
    weights, batch = _check(grammar, terminals, lengths, scores, precision)
    found = _passes(schedule, precision)(weights, batch.lengths)
    # A rule's expected count is its weight times the gradient in that weight.
    # The cells are in order of width, so the words come first.
    by_word = found.sides[: weights.words.shape[1]].swapaxes(0, 1)
    by_word = by_word.reshape(weights.words.shape) * weights.words
    by_rule = jnp.einsum("xbk,xbs->ks", found.vectors, found.sides, precision=precision)
    counts = Grammar(
        found.root.sum(0) * weights.root,
        by_rule.reshape(weights.phrases.shape) * weights.phrases,
        jnp.zeros_like(grammar.terminals, by_word.dtype).at[terminals].add(by_word),
    )
    counts = schedules.guard(batch.valid.all(), counts)
    return Posterior._make([*batch.results(*found[:3]), counts])


class _Weights(NamedTuple):
    """All that a batch's log partitions are differentiated by."""

    root: Float[Array, " k"]
    phrases: Float[Array, "k 2 k"]
    words: Float[Array, "b n 2 k"]
    scores: Float[Array, "b n n"]


@functools.partial(jax.jit, static_argnames="schedule")
def inside_chart(
    grammar: Grammar,
    terminals: Int[ArrayLike, "b n"],
    lengths: Int[ArrayLike, " b"],
    *,
    schedule: str = "auto",
) -> grammars.Scaled:
    """The inside probabilities of phrases, by `[sentence, start, width - 1]`.

    Each word's weights count as scaled to a maximum of 1, by `grammars.rescale`.
    """
    scores = jnp.zeros((*jnp.shape(terminals), jnp.shape(terminals)[-1]))
    weights, batch = _check(grammar, terminals, lengths, scores, "highest")

    def plain(weights: _Weights, _: Array) -> grammars.Scaled:
        chart = jax.vmap(leaves)(weights.words, weights.scores)
        vector, *_sides, scale = jax.vmap(inside, (None, 0))(weights.phrases, chart)
        return grammars.Scaled(*map(jax.vmap(widths.by_width), (vector, scale)))

    on_cpu = functools.partial(kernel.passes, both_passes=False)
    return schedules.choose(schedule, on_cpu, plain, weights, batch.lengths)


def _check(
    grammar: Grammar,
    terminals: ArrayLike,
    lengths: ArrayLike,
    scores: ArrayLike,
    precision: str,
) -> tuple[_Weights, Sentences]:
    dtype = jnp.result_type(jnp.float32, *grammar)
    root, phrases, table = (jnp.asarray(each, dtype) for each in grammar)
    k = len(root)
    table = table.reshape(len(table), 2 * k)
    batch = grammars.check(
        (root, phrases), table, terminals, lengths, scores, precision
    )
    words = batch.words.reshape(*batch.words.shape[:2], 2, k)
    return _Weights(root, phrases.reshape(k, 2, k), words, batch.scores), batch


def _total(
    precision: str, phrases: Array, root: Array, chart: Chart, length: Array
) -> tuple[Array, Array]:
    """One sentence's log partition, and its spans' inside vectors."""
    vector, *_, log_scale = inside(phrases, chart, precision)
    return grammars.total(root, vector[0, length], log_scale[0, length]), vector


def _passes(schedule: str, precision: str) -> Callable:
    """The function from weights and lengths to `Passes`, under a schedule."""

    def one(weights: _Weights, length: Array) -> Passes:
        """The outside pass is the gradient of the total in the chart's cells."""
        both = jax.value_and_grad(_total, argnums=(2, 3), has_aux=True)
        chart = leaves(weights.words, weights.scores)
        (total, vectors), (d_root, outside) = both(
            precision, weights.phrases, weights.root, chart, length
        )
        # A state is used as the whole sentence, or as either child of a parent.
        sides = jnp.concatenate([outside.left, outside.right], 2)
        phrases = weights.phrases.reshape(len(d_root), -1)
        as_child = jnp.matmul(sides, phrases.T, precision=precision)
        by_state = vectors * (outside.vector + as_child)
        marginals = widths.by_width(by_state.sum(2))
        states = widths.by_width(by_state.argmax(2))
        # The spans as a flat list, by width and then by start.
        extent, last = np.triu_indices(len(weights.words))
        cells = last - extent, last + 1
        return Passes(total, marginals, states, d_root, vectors[cells], sides[cells])

    in_axes = _Weights(root=None, phrases=None, words=0, scores=0), 0  # type: ignore[arg-type]
    out_axes = Passes(0, 0, 0, root=0, vectors=1, sides=1)  # type: ignore[arg-type]
    plain = jax.vmap(one, in_axes, out_axes)
    on_cpu = schedules.with_derivatives(kernel.passes, plain)
    return functools.partial(schedules.choose, schedule, on_cpu, plain)
