"""Inside-outside (Lari and Young 1990): EM for the probabilities of a PCFG's rules."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from spectral_jax import batching, devices, training
from spectral_jax.charts import dense
from spectral_jax.columns.ragged import Rows
from spectral_jax.grammars import rules
from spectral_jax.grammars.rules import PCFG, Layout, Rules, Tables
from spectral_jax.progress import Run

_SMOOTHING = 1e-6
"""Counts added to each symbol, shared as at first, so that an unused one stays so."""
_SHORT, _LONGER, _FINALISTS = 10, 14, 4
_BATCH, _STEP_SIZE = 16, 0.3
_SPREAD = 2.0
"""The standard deviation of a random start's log weights."""


def batches(lengths: np.ndarray, states: int) -> list[batching.Batch]:
    """Batches in few shapes, for a chart that holds `states`² numbers in each span."""
    size = batching.fitting((1 << 21) // states**2, 2, at_most=16)
    return batching.batches(lengths, size, (40, 100, 200, batching.MAX_TOKENS))


@jax.jit
def log_probabilities(tables: Tables, words: Any, lengths: Any) -> Array:
    """Each sentence's log-probability; `LOG_ZERO` or -inf if it has no derivation."""
    scores = jnp.zeros((*words.shape, words.shape[1]))
    longer = dense.log_partition(tables.grammar, words, lengths, scores)
    alone = jnp.log(jnp.where(lengths == 1, tables.single[words[:, 0]], 1))
    return jnp.where(lengths > 1, longer, alone)


@jax.jit(static_argnames="layout")
def e_step(given: Rules, layout: Layout, words: Any, lengths: Any, times: Any) -> tuple:
    """The log-likelihood of sentences that occur so many `times`, and rules' counts.

    A rule's expected count is the derivative of the first in its log-probability.
    """

    def total(probability: Array) -> Array:
        tables = rules.to_tables(given._replace(probability=probability), layout)
        return (times * log_probabilities(tables, words, lengths)).sum()

    value, gradient = jax.value_and_grad(total)(given.probability)
    return value, gradient * given.probability


@jax.jit(static_argnames="layout")
def m_step(first: Rules, layout: Layout, counts: Any) -> Rules:
    """The rules, each with its share of its parent's counts."""
    counts += _SMOOTHING * first.probability
    totals = jax.ops.segment_sum(counts, first.parent, layout.symbols)
    return first._replace(probability=counts / totals[first.parent])


def train(
    pcfg: PCFG, counts: np.ndarray, rows: Rows, run: Run, **limits: Any
) -> tuple[PCFG, np.ndarray]:
    """The grammar that EM reaches from some counts, and its log-likelihood curve."""
    layout, (number, distinct) = rules.layout(pcfg), rows.distinct()
    own, times = Rows.of(distinct), np.bincount(number)
    arrays = [
        (batch.pad(own), batch.take(own.lengths), batch.take(times))
        for batch in batches(own.lengths, len(layout.states))
    ]

    def step(counts: np.ndarray) -> tuple[float, np.ndarray]:
        now = m_step(pcfg.rules, layout, counts)
        total, counts = devices.total(lambda x: e_step(now, layout, *x), arrays)
        return total / len(rows.values), counts

    counts, curve, _ = training.train(step, [counts], run=run, task="EM", **limits)
    return pcfg.normalised(counts + _SMOOTHING * pcfg.rules.probability), curve


def complete(states: int, preterminals: int, terminals: tuple[str, ...]) -> PCFG:
    """The grammar that has every rule, with a symbol's rules equally likely."""
    m, v = states + preterminals, batching.rounded_up(len(terminals) + 1) - 1
    ones = np.ones(states), np.ones((states, m, m)), np.ones((v, preterminals))
    pcfg = rules.of_tables(Tables(dense.Grammar(*ones), np.ones(v)), ("",) * v)
    # Rules of probability 0 pad the vocabulary, so that similar texts compile once.
    real = pcfg.rules.left < len(pcfg.symbols) + len(terminals)
    shares = real / pcfg.sums(real)[pcfg.rules.parent]
    return PCFG(pcfg.symbols, terminals, pcfg.rules._replace(probability=shares))


def best_start(
    pcfg: PCFG, rows: Rows, starts: int, steps: int, seed: int, run: Run
) -> np.ndarray:
    """The counts of the likeliest of some random starts, after stepwise EM.

    All take `steps` on short sentences, which are cheap. If many are longer, the best
    few go on to those.
    """
    random, layout = np.random.default_rng(seed), rules.layout(pcfg)

    def ranked(counts: list, longest: int, steps: int) -> list:
        drawn = random.choice(np.flatnonzero(rows.lengths <= longest), steps * _BATCH)
        batch = batching.Batch(drawn, longest, len(drawn))
        words = batch.pad(rows).reshape(steps, _BATCH, longest)
        lengths = batch.take(rows.lengths).reshape(steps, _BATCH)
        # An accelerator takes many starts at once, and each core of a CPU two.
        size = min(len(counts), 128 if batching.on_accelerator() else 2)
        found: list[tuple] = []

        def group(first: int) -> tuple:
            own = np.stack((counts[first:] + counts)[:size])
            return _stepwise(pcfg.rules, layout, own, words, lengths)

        for result in devices.imap(group, range(0, len(counts), size)):
            found += list(zip(*jax.device_get(result)))[: len(counts) - len(found)]
            run.step(f"Starts, up to {longest} words", len(found), len(counts))
        return [each for _, each in sorted(found, key=lambda each: -each[0])]

    even = pcfg.rules.probability
    counts = [even * random.lognormal(0, _SPREAD, len(even)) for _ in range(starts)]
    short = max(_SHORT, int(np.quantile(rows.lengths, 0.2)))
    counts = ranked(counts, short, steps)
    if np.mean(rows.lengths > short) > 0.1:
        counts = ranked(counts[:_FINALISTS], short + _LONGER, 1 + steps // 2)
    return counts[0].astype(float)


@jax.jit(static_argnames="layout")
def _stepwise(
    first: Rules, layout: Layout, starts: Any, words: Any, lengths: Any
) -> Any:
    """Each start's log-likelihood in its last steps, and its counts after them.

    Stepwise EM (Liang and Klein 2009) moves the counts toward those of each small
    batch. Its noise escapes many local optima, and is damped in the last quarter.
    """
    is_late = np.arange(len(words))[::-1] < len(words) / 4

    def step(counts: Array, batch: tuple) -> tuple[Array, Array]:
        *sentences, size = batch
        total, fresh = e_step(m_step(first, layout, counts), layout, *sentences, 1)
        return counts + size * (fresh - counts), total

    def one(counts: Array) -> tuple:
        sizes = jnp.where(is_late, _STEP_SIZE / 4, _STEP_SIZE)
        counts = m_step(first, layout, counts).probability
        counts, logs = jax.lax.scan(step, counts, (words, lengths, sizes))
        return logs.sum(where=is_late), counts

    return jax.vmap(one)(starts)
