"""The student: a factored PCFG trained by stepwise EM (Liang and Klein 2009).

Its state is a running mean of expected counts, from which the grammar follows.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax import parallel
from spectral_jax.charts import factored
from spectral_jax.charts.factored import Grammar
from spectral_jax.distillation.terminals import Terminals

BATCHES_PER_UPDATE = 3
_START_COUNT = 4000.0
"""The random start weighs as much as this many words."""
_SMOOTHING = 1.0
_TAG_PSEUDOCOUNT = 10
"""A word seen this often gets half of its distribution from its tag."""


class Batch(NamedTuple):
    """Sentences with each span's log prior and, in a lesson, the teachers' vote."""

    terminals: Int[ArrayLike, "b n"]
    lengths: Int[ArrayLike, " b"]
    prior: Float[ArrayLike, "b n n"]
    vote: Float[ArrayLike, "b n n"] | None = None


def init(key: Array, terminals: Terminals, states: int) -> Grammar:
    """Log-normal random counts, in which the words of one tag behave alike."""
    counts, (first, second) = jnp.asarray(terminals.counts), jax.random.split(key)
    phrases = jax.random.lognormal(first, shape=(states, 2, states))
    words = jax.random.lognormal(second, shape=(len(counts), 2, states))[terminals.tags]
    words *= counts[:, None, None]
    share = _START_COUNT / (2 * states)
    return Grammar(
        jnp.full(states, share / 8),
        share * phrases / phrases.sum(0),
        share * words / words.sum(0),
    )


def e_step(
    grammar: Grammar, batch: Batch, beta: Float[ArrayLike, ""]
) -> tuple[Float[Array, ""], Grammar]:
    """The batch's objective and counts, with log φ = prior + β (vote - ½)."""
    scores = jnp.asarray(batch.prior)
    if batch.vote is not None:
        scores += beta * (jnp.asarray(batch.vote) - 0.5)
    found = factored.posterior(grammar, batch.terminals, batch.lengths, scores)
    derived = jnp.asarray(batch.lengths) > 1
    return jnp.sum(found.log_partition, where=derived), found.counts


def m_step(counts: Grammar, terminals: Terminals) -> Grammar:
    """Normalises counts. Words are smoothed toward their tag, and all toward chance."""
    root, phrases, words = map(jnp.asarray, counts)
    seen, states = jnp.asarray(terminals.counts)[:, None, None], len(root)

    def by_tag(values: Array) -> Array:
        return jax.ops.segment_sum(values, terminals.tags, len(seen))[terminals.tags]

    like_tag = by_tag(words) * seen / jnp.maximum(by_tag(seen), 1)
    trust = seen / (seen + _TAG_PSEUDOCOUNT)
    words = trust * words + (1 - trust) * like_tag
    words += _SMOOTHING / states * seen / seen.sum()
    phrases += _SMOOTHING / states**2
    root += 1e-3 * root.mean()
    total = words.sum(0) + phrases.sum(0)
    return Grammar(root / root.sum(), phrases / total, words / total)


def epoch(
    counts: Grammar,
    terminals: Terminals,
    batches: Sequence[Batch],
    beta: float,
    step_size: float,
) -> tuple[float, Grammar]:
    """Moves the counts toward those of every few batches; returns the objective too."""
    objectives: list[Array] = []
    remaining = iter(batches)
    counts, grammar = _update(counts, [counts] * BATCHES_PER_UPDATE, 0.0, terminals)
    while group := list(itertools.islice(remaining, BATCHES_PER_UPDATE)):
        found, fresh = zip(*(_e_step(grammar, batch, beta) for batch in group))
        counts, grammar = _update(counts, list(fresh), step_size, terminals)
        objectives += found
    return sum(map(float, objectives)), counts


@parallel.jit
def _update(
    counts: Grammar, fresh: Sequence[Grammar], step: ArrayLike, terminals: Terminals
) -> tuple[Grammar, Grammar]:
    counts = jax.tree.map(
        lambda old, *new: old + step * (sum(new) - old), counts, *fresh
    )
    return counts, m_step(counts, terminals)


_e_step = parallel.jit(e_step)
