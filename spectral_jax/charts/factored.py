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
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax.charts import layout, schedules
from spectral_jax.charts.factored_grammar import Grammar
from spectral_jax.charts.schedules import Schedule
from spectral_jax.charts.semirings import LOG_ZERO

State = TypeVar("State")
_TINY = 1e-30
_ROWS = 32
_einsum = functools.partial(jnp.einsum, precision="highest")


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
    spans = _by_width(by_state.sum(2), n), _by_width(by_state.argmax(2), n)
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
    """`own`, `left` and `right` are indexed by `_cell`, the scales by (start, end)."""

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
    terminals, lengths = jnp.transpose(terminals), jnp.asarray(lengths)
    (n, b), k = terminals.shape, len(root)
    schedules.check_shapes(
        lengths, terminals=(terminals.T, (n,)), scores=(scores, (n, n))
    )
    present = (jnp.arange(n)[:, None] < lengths)[..., None]
    words = table.at[terminals].get(mode="fill", wrap_negative_indices=False)
    words = jnp.where(present, words.reshape(n, b, 2 * k), 1)
    scores = jnp.asarray(scores, dtype)
    scores = jnp.where(layout.in_sentence(n, lengths), scores, LOG_ZERO)

    def proper(weights: Array, axes: tuple[int, ...] | None = None) -> Array:
        return ((weights >= 0) & (weights < jnp.inf)).all(axes)

    valid = proper(root) & proper(phrases) & proper(words, (0, 2))
    valid &= schedules.is_valid(lengths, n, scores)
    start, end = jnp.ogrid[: n + 1, : n + 1]
    by_start = jnp.moveaxis(jnp.where(scores > LOG_ZERO, scores, LOG_ZERO), 0, 2)
    log_phi = by_start.at[start, end - start - 1].get(mode="clip")
    weights = _Weights(root, phrases.reshape(k, 2 * k), words, log_phi)
    return weights, lengths.clip(0, n), valid


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _total(schedule: str, weights: _Weights, lengths: Array) -> Array:
    return _passes(schedule, weights, lengths, summed=True).total


@_total.defjvp
def _total_jvp(schedule: str, primals: tuple, tangents: tuple) -> tuple:
    """The outside pass is the gradient, so JAX need not reverse the inside pass."""
    found, change = _passes(schedule, primals[0], primals[1], summed=False), tangents[0]
    sides = _einsum("cbk,ks->cbs", found.inside, change.phrases)
    start, end = jnp.triu_indices(len(change.log_phi), 1)
    marginals = (found.inside * found.outside).sum(2)[_cell(start, end)]
    return found.total, (
        _einsum("bk,k->b", found.root, change.root)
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
    loops = (
        _Loops(wide, n, n, n) if wide else _Loops(wide, n, _longest(lengths), together)
    )
    peak = _peak(weights.words)
    inside = _inside(loops, weights, peak, lengths)
    row = jnp.arange(len(lengths))
    whole, scale = inside.own[_cell(0, lengths), row], inside.scale[0, lengths, row]
    mass = _einsum("bk,k->b", whole, weights.root)
    derived = (mass > 0) & (scale > LOG_ZERO / 2)
    mass = jnp.where(derived, mass, 1)
    share = (derived / mass)[:, None]
    outside, phrases, words = _outside(
        loops, weights, inside, share * weights.root, lengths, summed
    )
    total = jnp.where(derived, scale + jnp.log(mass), LOG_ZERO)
    words /= peak[..., None]
    return _Passes(total, inside.own, outside, share * whole, phrases, words)


def _inside(loops: "_Loops", weights: _Weights, peak: Array, lengths: Array) -> _Inside:
    (n, b), k = peak.shape, len(weights.root)

    def join(i: Array, j: Array, chart: _Inside) -> tuple[Array, Array]:
        scales = chart.scale[i, :] + chart.scale[:, j]
        top = lax.stop_gradient(scales.max(0))
        total = loops.sum(
            lambda split: chart.left[_cell(i, split)] * chart.right[_cell(split, j)],
            jnp.where(scales > LOG_ZERO / 2, jnp.exp(scales - top), 0),
            i + 1,
            jnp.where(j <= loops.longest, j, 0),
        )
        peak = _peak(total)
        scale = top + jnp.log(peak) + weights.log_phi[i, j]
        return total / peak[:, None], jnp.maximum(scale, LOG_ZERO)

    def store(i: Array, j: Array, chart: _Inside, sides: Array, scale: Array) -> Any:
        return chart._replace(
            left=chart.left.at[_cell(i, j)].set(sides[..., :k]),
            right=chart.right.at[_cell(i, j)].set(sides[..., k:]),
            scale=chart.scale.at[i, j].set(scale),
        )

    def widen(i: Array, j: Array, chart: _Inside) -> _Inside:
        own, scale = loops.map(join, i, j, chart)
        chart = chart._replace(own=chart.own.at[_cell(i, j)].set(own))
        return store(i, j, chart, _einsum("...k,ks->...s", own, weights.phrases), scale)

    blank, start = jnp.zeros((_cell(0, n + 1), b, k), peak.dtype), jnp.arange(n)
    chart = store(
        start,
        start + 1,
        _Inside(blank, blank, blank, jnp.full_like(weights.log_phi, LOG_ZERO)),
        weights.words / peak[..., None],
        jnp.where(start[:, None] < lengths, jnp.log(peak), LOG_ZERO),
    )
    return loops.each_phrase(widen, chart)


def _outside(
    loops: "_Loops",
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
            lambda end: outside[_cell(i, end)] * inside.right[_cell(j, end)],
            jnp.exp(scale[i, j] + scale[j, :] + gain[i, :]),
            j + 1,
            loops.longest + 1,
        )
        as_right = loops.sum(
            lambda start: outside[_cell(start, j)] * inside.left[_cell(start, i)],
            jnp.exp(scale[:, i] + scale[i, j] + gain[:, j]),
            0,
            jnp.where(j <= loops.longest, i, 0),
        )
        return jnp.concatenate([as_left, as_right], 1)

    def narrow(i: Array, j: Array, state: tuple) -> tuple:
        (outside, uses), cell = state, _cell(i, j)
        sides = loops.map(as_child, i, j, outside)
        is_root = (i[..., None] == 0) & (j[..., None] == lengths)
        below = _einsum("...s,ks->...k", sides, weights.phrases)
        outside = outside.at[cell].set(jnp.where(is_root[..., None], at_root, below))
        if summed:
            return outside, uses + _einsum("...k,...s->ks", inside.own[cell], sides)
        return outside, uses.at[cell].set(sides)

    blank = jnp.zeros_like(inside.own)
    uses = jnp.zeros_like(weights.phrases) if summed else jnp.tile(blank, 2)
    outside, uses = loops.each_phrase(narrow, (blank, uses), widest_first=True)
    words = loops.each_start(
        lambda i, j, words: words.at[i].set(loops.map(as_child, i, j, outside)),
        1,
        jnp.zeros_like(weights.words),
    )
    return outside, uses, words


class _Loops(NamedTuple):
    """The two schedules: span by span and split by split, or a whole width at once.

    A step is given `together` spans of one width. Those that overrun the chart read
    finite values, and what they write is dropped.
    """

    wide: bool
    n: int
    longest: Any
    together: int

    def each_phrase(
        self, step: Callable[..., State], state: State, widest_first: bool = False
    ) -> State:
        """Applies `step(start, end, state)` to the spans of two or more words."""

        def row(index: Array, state: State) -> State:
            width = self.longest - index if widest_first else index + 2
            return self.each_start(step, width, state)

        return lax.fori_loop(0, self.longest - 1, row, state)

    def each_start(self, step: Callable[..., State], width: Any, state: State) -> State:
        """Applies `step(start, end, state)` to the spans of one width."""
        offsets = jnp.arange(self.together) if self.wide or self.together > 1 else 0

        def one(index: Any, state: State) -> State:
            start = index * self.together + offsets
            return step(start, start + width, state)

        if self.wide:
            return jax.checkpoint(one)(0, state)
        return lax.fori_loop(0, (self.longest - width) // self.together + 1, one, state)

    def map(self, function: Callable, start: Array, end: Array, chart: Any) -> Any:
        """Applies a function of one span to the spans of a step."""
        if self.wide:
            return jax.vmap(function, (0, 0, None))(start, end, chart)
        if self.together > 1:
            return lax.map(lambda span: function(*span, chart), (start, end))
        return function(start, end, chart)

    def sum(self, term: Callable, weights: Array, first: Any, stop: Any) -> Array:
        """Σ term(gap) · weights[gap] over a range of gaps; `weights` is `[gaps, b]`."""
        if self.wide:
            gaps = jnp.arange(self.n + 1)
            weights = jnp.where(((first <= gaps) & (gaps < stop))[:, None], weights, 0)
            return (jax.vmap(term)(gaps) * weights[..., None]).sum(0)

        def add(gap: Array, total: Array) -> Array:
            return total + term(gap) * weights[gap][:, None]

        return lax.fori_loop(first, stop, add, jnp.zeros_like(term(jnp.array(0))))


@jax.custom_batching.custom_vmap
def _longest(lengths: Array) -> Array:
    return lengths.max(initial=0)


# With a bound of its own for each lane, `vmap` would copy the chart at every step.
_longest.def_vmap(lambda size, mapped, lengths: (_longest(lengths), False))


def _peak(vectors: Array) -> Array:
    return jnp.maximum(lax.stop_gradient(vectors).max(-1), _TINY)


def _cell(start: Any, end: Any) -> Any:
    """Spans lie in a triangle, ordered by their end and then by their start."""
    return (end * (end - 1) >> 1) + start


def _by_width(cells: Array, n: int) -> Array:
    start, width = jnp.ogrid[:n, 1 : n + 1]
    spans = cells.at[_cell(start, start + width)].get(mode="fill", fill_value=0)
    return jnp.moveaxis(spans, 2, 0)
