"""Inside-outside for a PCFG whose two children are drawn independently (PCFG-I).

With `k` states and no k³ rule tensor, a span costs one elementwise product for each
split and one matrix product:

    inside[i, j] = φ(i, j) · Σ_s left[i, s] ⊙ right[s, j]
    (left, right)[i, j] = inside[i, j] · phrases

A grammar of low rank has the same recurrence, with its ranks as the states (Yang, Liu
and Tu 2022). Each span's vectors are scaled to a maximum of 1, beside the log of their
scale. A CPU visits only spans within the longest sentence, so batch similar lengths.

>>> grammar = Grammar(jnp.ones(1), jnp.full((1, 2, 1), 0.5), jnp.full((1, 2, 1), 0.5))
>>> batch = jnp.zeros((1, 3), int), jnp.array([3]), jnp.zeros((1, 3, 3))
>>> round(float(jnp.exp(log_partition(grammar, *batch))[0]), 3)  # 2 trees of 4 draws
0.125
>>> gradient = jax.grad(lambda g: log_partition(g, *batch).sum())(grammar)
>>> round(float((gradient.terminals * grammar.terminals).sum()), 3)  # expected words
3.0
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax.charts import schedules, span_loops
from spectral_jax.charts.schedules import Schedule
from spectral_jax.charts.semirings import LOG_ZERO
from spectral_jax.charts.span_loops import Loops, cell, einsum

_ROWS = 32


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


@functools.partial(jax.jit, static_argnames="schedule")
def log_partition(
    grammar: Grammar,
    terminals: Int[ArrayLike, "b n"],
    lengths: Int[ArrayLike, " b"],
    scores: Float[ArrayLike, "b n n"],
    *,
    schedule: Schedule = "auto",
) -> Float[Array, " b"]:
    """The log-probability of each sentence, times `exp(scores)` for each phrase it has.

    It is differentiable to any order, in the grammar and in the scores. A sentence
    with no tree, such as one of under two words, gets `LOG_ZERO` and no gradient. One
    with a length or terminal out of range, a NaN or a negative weight gets NaN.
    """
    weights, lengths, valid = _lay_out(grammar, terminals, lengths, scores)
    return schedules.guard(valid, _total(schedule, weights, lengths))


@functools.partial(jax.jit, static_argnames="schedule")
def posterior(
    grammar: Grammar,
    terminals: Int[ArrayLike, "b n"],
    lengths: Int[ArrayLike, " b"],
    scores: Float[ArrayLike, "b n n"],
    *,
    schedule: Schedule = "auto",
) -> Posterior:
    """The E-step. Sentences of under two words, such as padding, add no counts."""
    weights, lengths, valid = _lay_out(grammar, terminals, lengths, scores)
    found, n = _passes(schedule, weights, lengths, summed=True), len(weights.words)
    uses = jnp.zeros_like(grammar.terminals, weights.words.dtype)
    word_counts = (found.words * weights.words).reshape(n, -1, *uses.shape[1:])
    counts = Grammar(
        found.root.sum(0) * weights.root,
        (found.phrases * weights.phrases).reshape(jnp.shape(grammar.phrases)),
        uses.at[jnp.transpose(terminals)].add(word_counts),
    )
    by_state = found.inside * found.outside
    spans = (span_loops.by_width(f(2), n) for f in (by_state.sum, by_state.argmax))
    total, marginals, states = schedules.guard(valid, (found.total, *spans))
    counts = jax.tree.map(lambda each: jnp.where(valid.all(), each, jnp.nan), counts)
    return Posterior(total, marginals, states, counts)


class _Weights(NamedTuple):
    """What the passes read. The two sides lie end to end, in an axis of 2k."""

    root: Float[Array, " k"]
    phrases: Float[Array, "k sides"]
    words: Float[Array, "n b sides"]
    log_phi: Float[Array, "gaps gaps b"]


class _Inside(NamedTuple):
    """`own`, `left` and `right` are indexed by `cell`, the scales by (start, end)."""

    own: Float[Array, "cells b k"]
    left: Float[Array, "cells b k"]
    right: Float[Array, "cells b k"]
    scale: Float[Array, "gaps gaps b"]


class _Passes(NamedTuple):
    """Each log partition, the scaled inside vectors, and the derivatives of the first.

    `outside` is the derivative by `inside`, and the rest are by the weights of those
    names. That by `phrases` is `summed` over the batch, or else left as the factor that
    multiplies `inside`: each span's derivative by its `left` and `right`.
    """

    total: Float[Array, " b"]
    inside: Float[Array, "cells b k"]
    outside: Float[Array, "cells b k"]
    root: Float[Array, "b k"]
    phrases: Float[Array, "k sides"] | Float[Array, "cells b sides"]
    words: Float[Array, "n b sides"]


def _lay_out(
    grammar: Grammar, terminals: ArrayLike, lengths: ArrayLike, scores: ArrayLike
) -> tuple[_Weights, Array, Array]:
    """The weights without padding, lengths in range, and which sentences are valid."""
    dtype = jnp.result_type(jnp.float32, *grammar)
    root, phrases, table = (jnp.asarray(each, dtype) for each in grammar)
    k = len(root)
    words, log_phi, lengths, valid = span_loops.lay_out(
        (root, phrases), table.reshape(len(table), 2 * k), terminals, lengths, scores
    )
    return _Weights(root, phrases.reshape(k, 2 * k), words, log_phi), lengths, valid


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _total(schedule: str, weights: _Weights, lengths: Array) -> Array:
    return _passes(schedule, weights, lengths, summed=True).total


@_total.defjvp
def _total_jvp(schedule: str, primals: tuple, tangents: tuple) -> tuple:
    """The outside pass is the gradient, so JAX need not reverse the inside pass."""
    found, change = _passes(schedule, primals[0], primals[1], summed=False), tangents[0]
    sides = einsum("cbk,ks->cbs", found.inside, change.phrases)
    start, end = jnp.triu_indices(len(change.log_phi), 1)
    marginals = (found.inside * found.outside).sum(2)[cell(start, end)]
    return found.total, (
        einsum("bk,k->b", found.root, change.root)
        + (found.phrases * sides).sum((0, 2))
        + (found.words * change.words).sum((0, 2))
        + (marginals * change.log_phi[start, end]).sum(0)
    )


def _passes(schedule: str, weights: _Weights, lengths: Array, summed: bool) -> _Passes:
    """Higher derivatives take the wide schedule, whose loops JAX can reverse."""
    cpu, wide = (functools.partial(_inside_outside, w, summed) for w in (False, True))
    fast = functools.partial(schedules.choose, schedule, cpu, wide)
    return schedules.with_derivatives(fast, wide)(weights, lengths)


def _inside_outside(
    wide: bool, summed: bool, weights: _Weights, lengths: Array
) -> _Passes:
    n, k = len(weights.words), len(weights.root)
    # Reading a large matrix costs more than multiplying a few rows by it.
    together = min(n, -(-_ROWS // len(lengths))) if k > 2 * _ROWS else 1
    loops = Loops.of(wide, n, lengths, together)
    peak = span_loops.peak(weights.words)
    inside = _inside(loops, weights, peak, lengths)
    row = jnp.arange(len(lengths))
    whole, scale = inside.own[cell(0, lengths), row], inside.scale[0, lengths, row]
    mass = einsum("bk,k->b", whole, weights.root)
    derived = (mass > 0) & (scale > LOG_ZERO / 2)
    mass = jnp.where(derived, mass, 1)
    share = (derived / mass)[:, None]
    outside, phrases, words = _outside(
        loops, weights, inside, share * weights.root, lengths, summed
    )
    total = jnp.where(derived, scale + jnp.log(mass), LOG_ZERO)
    words /= peak[..., None]
    return _Passes(total, inside.own, outside, share * whole, phrases, words)


def _inside(loops: Loops, weights: _Weights, peak: Array, lengths: Array) -> _Inside:
    (n, b), k = peak.shape, len(weights.root)

    def join(i: Array, j: Array, chart: _Inside) -> tuple[Array, Array]:
        scales = chart.scale[i, :] + chart.scale[:, j]
        top = lax.stop_gradient(scales.max(0))
        total = loops.sum(
            lambda split: chart.left[cell(i, split)] * chart.right[cell(split, j)],
            jnp.where(scales > LOG_ZERO / 2, jnp.exp(scales - top), 0),
            i + 1,
            jnp.where(j <= loops.longest, j, 0),
        )
        peak = span_loops.peak(total)
        scale = top + jnp.log(peak) + weights.log_phi[i, j]
        return total / peak[:, None], jnp.maximum(scale, LOG_ZERO)

    def store(i: Array, j: Array, chart: _Inside, sides: Array, scale: Array) -> Any:
        return chart._replace(
            left=chart.left.at[cell(i, j)].set(sides[..., :k]),
            right=chart.right.at[cell(i, j)].set(sides[..., k:]),
            scale=chart.scale.at[i, j].set(scale),
        )

    def widen(i: Array, j: Array, chart: _Inside) -> _Inside:
        own, scale = loops.map(join, i, j, chart)
        chart = chart._replace(own=chart.own.at[cell(i, j)].set(own))
        return store(i, j, chart, einsum("...k,ks->...s", own, weights.phrases), scale)

    blank, start = jnp.zeros((cell(0, n + 1), b, k), peak.dtype), jnp.arange(n)
    chart = store(
        start,
        start + 1,
        _Inside(blank, blank, blank, jnp.full_like(weights.log_phi, LOG_ZERO)),
        weights.words / peak[..., None],
        jnp.where(start[:, None] < lengths, jnp.log(peak), LOG_ZERO),
    )
    return loops.each_phrase(widen, chart)


def _outside(
    loops: Loops,
    weights: _Weights,
    inside: _Inside,
    at_root: Array,
    lengths: Array,
    summed: bool,
) -> tuple[Array, Array, Array]:
    scale = inside.scale
    # What a span's unscaled sum over splits is multiplied by to give its scaled vector.
    gain = jnp.where(scale > LOG_ZERO / 2, weights.log_phi - scale, LOG_ZERO)

    def as_child(i: Array, j: Array, outside: Array) -> Array:
        as_left = loops.sum(
            lambda end: outside[cell(i, end)] * inside.right[cell(j, end)],
            jnp.exp(scale[i, j] + scale[j, :] + gain[i, :]),
            j + 1,
            loops.longest + 1,
        )
        as_right = loops.sum(
            lambda start: outside[cell(start, j)] * inside.left[cell(start, i)],
            jnp.exp(scale[:, i] + scale[i, j] + gain[:, j]),
            0,
            jnp.where(j <= loops.longest, i, 0),
        )
        return jnp.concatenate([as_left, as_right], 1)

    def narrow(i: Array, j: Array, state: tuple) -> tuple:
        (outside, uses), at = state, cell(i, j)
        sides = loops.map(as_child, i, j, outside)
        is_root = (i[..., None] == 0) & (j[..., None] == lengths)
        below = einsum("...s,ks->...k", sides, weights.phrases)
        outside = outside.at[at].set(jnp.where(is_root[..., None], at_root, below))
        if summed:
            return outside, uses + einsum("...k,...s->ks", inside.own[at], sides)
        return outside, uses.at[at].set(sides)

    blank = jnp.zeros_like(inside.own)
    uses = jnp.zeros_like(weights.phrases) if summed else jnp.tile(blank, 2)
    outside, uses = loops.each_phrase(narrow, (blank, uses), widest_first=True)
    words = loops.each_start(
        lambda i, j, words: words.at[i].set(loops.map(as_child, i, j, outside)),
        1,
        jnp.zeros_like(weights.words),
    )
    return outside, uses, words
