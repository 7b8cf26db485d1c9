"""Inside-outside for a PCFG with a weight for every rule A → B C.

There are `k` states, which have two children, and `t` preterminals, which emit words:

    pair[i, j] = Σ_s inside[i, s] ⊗ inside[s, j]
    inside[i, j] = φ(i, j) · rules · pair[i, j]

Only a word has preterminals, so each word is first folded into the rules that could
hold it. A span then costs two matrix products, neither of which depends on `t`. Vectors
are scaled to a maximum of 1, beside the log of their scale, as in `factored`.

>>> grammar = Grammar(jnp.ones(1), jnp.full((1, 2, 2), 0.25), jnp.ones((1, 1)))
>>> batch = jnp.zeros((1, 3), int), jnp.array([3]), jnp.zeros((1, 3, 3))
>>> round(float(jnp.exp(log_partition(grammar, *batch))[0]), 3)  # 2 trees of 2 rules
0.125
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
from spectral_jax.errors import InputError

_ROWS = 16
"""The spans, of all sentences together, that a step of the CPU schedule takes."""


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
    """The spans' marginals and states, in memory that grows with `k` and not `k²`."""
    weights, lengths, valid = _lay_out(grammar, terminals, lengths, scores)
    found, n = _passes(schedule, weights, lengths), len(weights.first)
    by_state = found.inside * found.outside
    spans = (
        span_loops.by_width(by_state.sum(2), n),
        span_loops.by_width(by_state.argmax(2), n),
    )
    return Posterior(*schedules.guard(valid, (found.total, *spans)))


class _Weights(NamedTuple):
    """What the passes read. The parent is each array's last axis.

    Attributes:
      rules: Those whose children are both states.
      first: Each word as the left child, beside a state.
      last: Each word as the right child.
      both: Each word and the next as the two children.
      offset: The log of all that a sentence's emissions were divided by.
    """

    root: Float[Array, " k"]
    rules: Float[Array, "pairs k"]
    first: Float[Array, "n b k k"]
    last: Float[Array, "n b k k"]
    both: Float[Array, "n b k"]
    log_phi: Float[Array, "gaps gaps b"]
    offset: Float[Array, " b"]


class _Chart(NamedTuple):
    """A vector for each phrase, twice: at `[start, :, end]` and at `[end, :, start]`.

    All the left children of a span are then one matrix, and so are its right ones.
    """

    by_start: Float[Array, "gaps b gaps k"]
    by_end: Float[Array, "gaps b gaps k"]

    def add(self, i: Array, j: Array, vectors: Array) -> "_Chart":
        return _Chart(
            self.by_start.at[i, :, j].add(vectors, mode="drop"),
            self.by_end.at[j, :, i].add(vectors, mode="drop"),
        )


class _Children(NamedTuple):
    """What a span's vector is linear in, for fixed weights.

    Attributes:
      pair: The sum over splits of the outer product of two phrases.
      after: The phrase that follows the first word.
      before: The phrase that precedes the last.
      both: The scale of the two words, if there are no more.
    """

    pair: Float[Array, "spans b pairs"]
    after: Float[Array, "spans b k"]
    before: Float[Array, "spans b k"]
    both: Float[Array, "spans b"]


class _Passes(NamedTuple):
    """Each log partition, and by `cell` the spans' vectors and its derivative by them.

    A span's `inside` is its `_parents` times its `gain`. Its `_Children` are large,
    and are kept only for a derivative by the grammar.
    """

    total: Float[Array, " b"]
    root: Float[Array, "b k"]
    inside: Float[Array, "cells b k"]
    outside: Float[Array, "cells b k"]
    children: Any
    gain: Float[Array, "cells b"]


def _lay_out(
    grammar: Grammar, terminals: ArrayLike, lengths: ArrayLike, scores: ArrayLike
) -> tuple[_Weights, Array, Array]:
    """The weights without padding, lengths in range, and which sentences are valid."""
    dtype = jnp.result_type(jnp.float32, *grammar)
    root, rules, table = (jnp.asarray(each, dtype) for each in grammar)
    k, m = len(root), len(root) + table.shape[-1]
    if rules.shape != (k, m, m):
        raise InputError(f"rules must have shape {(k, m, m)}, got {rules.shape}")
    words, log_phi, lengths, valid = span_loops.lay_out(
        (root, rules), table, terminals, lengths, scores
    )
    largest = span_loops.peak(words)
    words /= largest[..., None]
    as_left = einsum("nbt,tya->nbya", words, rules[:, k:].transpose(1, 2, 0))
    weights = _Weights(
        root,
        rules[:, :k, :k].reshape(k, k * k).T,
        as_left[:, :, :k],
        einsum("nbt,txa->nbxa", words, rules[:, :k, k:].T),
        einsum("nby,nbya->nba", jnp.roll(words, -1, 0), as_left[:, :, k:]),
        log_phi,
        jnp.log(largest).sum(0),
    )
    return weights, lengths, valid


def _parents(weights: _Weights, i: Array, j: Array, children: _Children) -> Array:
    """The recurrence, for the spans [i, j). It is linear in either of its factors."""
    return (
        einsum("sbp,pa->sba", children.pair, weights.rules)
        + einsum("sby,sbya->sba", children.after, weights.first[i])
        + einsum("sbx,sbxa->sba", children.before, weights.last[j - 1])
        + weights.both[i] * children.both[..., None]
    )


def _children(
    i: Array, j: Array, shares: Array, left: Array, right: Array
) -> _Children:
    """Sums over splits. `left`, `right` and their `shares` are `[span, b, split]`."""
    span, left = jnp.arange(len(i)), left * shares[..., None]
    return _Children(
        einsum("sbgx,sbgy->sbxy", left, right).reshape(*left.shape[:2], -1),
        right[span, :, i + 1] * shares[span, :, i + 1, None],
        left[span, :, j - 1],
        shares[span, :, i + 1] * (j == i + 2)[:, None],
    )


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _total(schedule: str, weights: _Weights, lengths: Array) -> Array:
    return _passes(schedule, weights, lengths).total


@_total.defjvp
def _total_jvp(schedule: str, primals: tuple, tangents: tuple) -> tuple:
    """A change of the weights moves each span's vector, at the price of its outside."""
    found, change = _passes(schedule, primals[0], primals[1], keep=True), tangents[0]
    last, start = jnp.tril_indices(len(change.first))
    moved = _parents(change, start, last + 1, found.children) * found.gain[..., None]
    moved += found.inside * change.log_phi[start, last + 1, :, None]
    at_root = einsum("bk,k->b", found.root, change.root)
    return found.total, at_root + (found.outside * moved).sum((0, 2))


def _passes(
    schedule: str, weights: _Weights, lengths: Array, keep: bool = False
) -> _Passes:
    """Higher derivatives take the wide schedule, whose loops JAX can reverse."""
    cpu, wide = (functools.partial(_inside_outside, w, keep) for w in (False, True))
    fast = functools.partial(schedules.choose, schedule, cpu, wide)
    return schedules.with_derivatives(fast, wide)(weights, lengths)


def _inside_outside(
    wide: bool, keep: bool, weights: _Weights, lengths: Array
) -> _Passes:
    (n, b, k), dtype = weights.both.shape, weights.both.dtype
    loops = Loops.of(wide, n, lengths, min(n, max(2, _ROWS // max(b, 1))))
    blank = jnp.zeros((n + 1, b, n + 1, k), dtype)
    word, row = jnp.arange(n), jnp.arange(b)

    def splits(i: Array, j: Array, scale: Array) -> tuple[Array, Array]:
        """Each split's scale as a share of the largest, and the log of that."""
        scales = scale[i] + scale[:, :, j].T
        top = lax.stop_gradient(scales.max(2))
        shares = jnp.exp(scales - top[..., None])
        return jnp.where(scales > LOG_ZERO / 2, shares, 0), top

    def widen(i: Array, j: Array, state: tuple) -> tuple:
        chart, scale, kept = state
        shares, top = splits(i, j, scale)
        children = _children(i, j, shares, chart.by_start[i], chart.by_end[j])
        total = _parents(weights, i, j, children)
        gain = 1 / span_loops.peak(total)
        own = total * gain[..., None]
        log_scale = top - jnp.log(gain) + weights.log_phi[i, j]
        found, at = (own, children if keep else None, gain), cell(i, j)
        return (
            chart.add(i, j, own),
            scale.at[i, :, j].set(jnp.maximum(log_scale, LOG_ZERO)),
            jax.tree.map(lambda old, new: old.at[at].set(new), kept, found),
        )

    def cells(*shape: int) -> Array:
        return jnp.zeros((cell(0, n + 1), b, *shape), dtype)

    scale = jnp.full((n + 1, b, n + 1), LOG_ZERO, dtype).at[word, :, word + 1].set(0)
    children = _Children(cells(k * k), cells(k), cells(k), cells()) if keep else None
    kept = cells(k), children, cells()
    chart, scale, (inside, children, gain) = loops.each_phrase(
        widen, (_Chart(blank, blank), scale, kept)
    )
    whole, log_scale = chart.by_start[0, row, lengths], scale[0, row, lengths]
    mass = einsum("bk,k->b", whole, weights.root)
    derived = (mass > 0) & (log_scale > LOG_ZERO / 2)
    mass = jnp.where(derived, mass, 1)
    share = (derived / mass)[:, None]

    def narrow(i: Array, j: Array, state: tuple) -> tuple:
        (pushed, outside), (shares, _), at = state, splits(i, j, scale), cell(i, j)
        own = pushed.by_start[i, :, j] + pushed.by_end[j, :, i]
        own = jnp.where((j <= n)[:, None, None], own, 0)
        _, pull = jax.vjp(
            lambda *sides: _parents(weights, i, j, _children(i, j, shares, *sides)),
            chart.by_start[i],
            chart.by_end[j],
        )
        left, right = pull(own * gain[at, :, None])
        pushed = _Chart(pushed.by_start.at[i].add(left), pushed.by_end.at[j].add(right))
        return pushed, outside.at[at].set(own)

    pushed = _Chart(blank.at[0, row, lengths].set(share * weights.root), blank)
    _, outside = loops.each_phrase(narrow, (pushed, cells(k)), widest_first=True)
    total = jnp.where(derived, weights.offset + log_scale + jnp.log(mass), LOG_ZERO)
    return _Passes(total, share * whole, inside, outside, children, gain)
