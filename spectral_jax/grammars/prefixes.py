"""Surprisal from exact prefix probabilities (Jelinek and Lafferty 1991; Stolcke 1995).

Let `predicted[j]` hold, for each symbol, the probability of the first j words together
with that symbol's starting at the next. With the inside chart, one pass finds it:

    right[j][C] = Σ_i Σ_{A → B C} predicted[i][A] · P(A → B C) · inside[i, j][B]
    predicted[j] = right[j] · (I + L + L² + …)

where L[A, B] is the probability that A's left child is B. The words up to and including
the next have the probability Σ_T predicted[j][T] · P(T → word).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from spectral_jax import batching, parallel
from spectral_jax.charts import dense, factored, grammars
from spectral_jax.charts.semirings import LOG_ZERO
from spectral_jax.columns.ragged import Rows
from spectral_jax.grammars.rules import Tables

BUCKETS = 40, 100, 300, batching.MAX_TOKENS

_NEWTON_STEPS, _DOUBLINGS = 30, 20


class Predictor(NamedTuple):
    """A grammar over `k` states and then its preterminals, `m` symbols in all.

    Attributes:
      rules: `[k, m, m]`, or for a factored grammar its two sides, each `[k, m]`.
      emissions: `[terminal, preterminal]`.
      corners: `[k, m]`: L + L² + …, for a symbol anywhere down a state's left edge.
    """

    rules: Any
    emissions: Any
    corners: Any


def surprisal(mixture: Sequence[Tables], rows: Rows) -> list[np.ndarray]:
    """Each sentence's surprisals in nats, at its words and its end.

    The grammars are equally likely. From a word that cannot come next, all are `inf`.
    """
    parts = jax.device_put([(each, _predictor(each.grammar)) for each in mixture])
    size = batching.fitting((1 << 21) // len(mixture[0].grammar.root), 2, at_most=16)
    batches = batching.batches(rows.lengths, size, BUCKETS)

    def of_batch(batch: batching.Batch) -> np.ndarray:
        arrays = batch.pad(rows), batch.take(rows.lengths)
        logs = np.array([_log_prefixes(*part, *arrays) for part in parts], float)
        logs = np.logaddexp.reduce(logs) - np.log(len(parts))
        # Rounding may leave a certain word's prefix a little above the one before.
        logs = np.minimum.accumulate(np.pad(logs, [(0, 0), (1, 0)]), 1)
        return np.where(logs[:, :-1] > -np.inf, logs[:, :-1], 0) - logs[:, 1:]

    found = zip(batches, parallel.imap(of_batch, batches))
    return batching.unpadded(found, rows.lengths + 1)


def _predictor(grammar: Any) -> Predictor:
    """A grammar's `Predictor`, in which only finite trees count.

    What follows a prefix must end, so L weighs each rule by the total probability of
    its right child's finite trees. The totals are the least solution of
    z[A] = Σ P(A → B C) z[B] z[C], which Newton's method finds from 0.
    """
    root, rules, emissions = (np.asarray(each, float) for each in grammar)
    k, emissions = len(root), emissions.reshape(len(emissions), -1)
    if is_factored := isinstance(grammar, factored.Grammar):
        # Each side of each state gets a preterminal of its own, for its words.
        rules = np.concatenate([rules, np.eye(2 * k).reshape(2 * k, 2, k)])
        rules = rules.transpose(1, 2, 0)

    def children(totals: np.ndarray) -> Any:
        """Each state's left and right children, weighted by their siblings."""
        if is_factored:
            return rules * (rules @ totals)[::-1, :, None]
        return rules @ totals, totals @ rules

    totals = np.concatenate([np.zeros(k), emissions.sum(0)])
    for _ in range(_NEWTON_STEPS):
        left, right = children(totals)
        if (gap := left @ totals - totals[:k]).max() < 1e-15:
            break
        step = np.linalg.solve(np.eye(k) - (left + right)[:, :k], gap)
        totals[:k] = np.clip(totals[:k] + step, totals[:k], 1)  # Against rounding.
    # Unlike an inverse, doubling leaves exactly 0 where a symbol is no left corner.
    corners, power = left, left[:, :k]
    for _ in range(_DOUBLINGS):
        corners, power = corners + power @ corners, power @ power
        if power.max() < 1e-100:
            break
    return Predictor(tuple(rules) if is_factored else rules, emissions, corners)


@jax.jit
def _log_prefixes(
    tables: Tables, own: Predictor, words: Array, lengths: Array
) -> Array:
    """The log-probability of each prefix, and after the last, of the whole sentence."""
    (grammar, single), (k, m), n = tables, own.corners.shape, words.shape[1]
    chart = factored if isinstance(own.rules, tuple) else dense
    inside = chart.inside_chart(grammar, words, lengths)
    longest, starts = lengths.max(), jnp.arange(n)

    def one(words: Array, length: Array, vectors: Array, scales: Array) -> Array:
        emitted, log_peaks = grammars.rescale(own.emissions[words])  # As in the chart.

        def advance(j: Array, state: tuple) -> tuple:
            right, predicted, scale, logs = state
            now = right + right[:k] @ own.corners
            word, predicted = emitted[j], predicted.at[j].set(now[:k])
            logs = logs.at[j].set(scale[j] + jnp.log(now[k:] @ word))
            # The left children that end with this word: phrases, or the word itself.
            ending = jnp.select(
                [starts < j, starts == j], [scales[starts, j - starts], 0], LOG_ZERO
            )
            shares, top = grammars.shares(scale + ending)
            phrases = (shares * predicted.T) @ vectors[starts, j - starts]
            pairs = jnp.hstack([phrases, shares[j] * jnp.outer(now[:k], word)])
            if chart is factored:
                right = (pairs * own.rules[0]).sum(1) @ own.rules[1]
            else:
                right = jnp.tensordot(pairs, own.rules)
            right, log_peak = grammars.rescale(right)
            return right, predicted, scale.at[j + 1].set(top + log_peak), logs

        root = jnp.pad(grammar.root, (0, m - k))
        state = root, jnp.zeros((n, k)), jnp.zeros(n), jnp.zeros(n + 1)
        offsets = jnp.pad(log_peaks, (0, 1)).cumsum()
        logs = jax.lax.fori_loop(0, longest, advance, state)[-1] + offsets
        alone = jnp.log(single[words[0]])
        whole = scales[0, length - 1] + jnp.log(grammar.root @ vectors[0, length - 1])
        logs = logs.at[0].set(jnp.logaddexp(logs[0], alone))
        return logs.at[length].set(
            jnp.where(length == 1, alone, whole + offsets[length - 1])
        )

    with jax.default_matmul_precision("highest"):
        return jax.vmap(one)(words, lengths, *inside)
