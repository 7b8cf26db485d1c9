"""From the network's scores to the trees with the most correct parts in expectation."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from spectral_jax.charts import dependencies, spanning_trees, spans
from spectral_jax.charts.semirings import LOG_ZERO
from spectral_jax.discriminative import network
from spectral_jax.discriminative.analyses import Analysis
from spectral_jax.discriminative.network import Inputs, States, Weights

Lengths = Int[Array, " b"]
Chart = Float[Array, "b n n"]


@functools.partial(jax.jit, static_argnames="crossing")
def like_gold(
    weights: Weights,
    inputs: Inputs,
    lengths: Lengths,
    cost: Any,
    wrapped: Any,
    crossing: bool,
) -> tuple[Analysis, Chart]:
    """A batch's analyses in the gold trees' scheme, and each span's probability.

    The tree has the largest sum of its phrases' probabilities, less `cost` for each, so
    it need not be binary. Unless it is to be `wrapped`, it has a top phrase.
    """
    states = network.states(weights, inputs)
    b, n, _ = states.shape
    start, width = np.nonzero(np.add.outer(range(n), range(n)) < n)
    logits = _phrase_logits(weights, states, start[None], (start + width)[None])
    probabilities = jnp.zeros((b, n, n)).at[:, start, width].set(jax.nn.sigmoid(logits))
    found, row = {}, jnp.arange(b)
    if "labels" in weights:
        gains = jax.nn.relu(probabilities - cost)
        gains = gains.at[row, 0, lengths - 1].add(jnp.where(wrapped, 0, 1))
        found["phrases"] = spans.best(gains, lengths) & (gains > 0)
        found["labels"] = _labels(weights, states, found["phrases"])
    heads = own = jnp.broadcast_to(jnp.arange(n), (b, n))
    if "biaffine" in weights:
        found["heads"] = _heads(network.arc_logits(weights, states), lengths, crossing)
        heads = jnp.where(found["heads"] < 0, own, found["heads"])
    for name, logits in network.token_logits(weights, states, heads).items():
        found[name] = logits.argmax(2)
    return Analysis(**found), probabilities


@jax.jit
def word_spans(weights: Weights, inputs: Inputs, words: Int[Array, "b n"]) -> Chart:
    """The logit of each span of words: the tokens at the positions `words`."""
    states = network.states(weights, inputs)
    b, n, _ = states.shape
    start, width = np.nonzero(np.add.outer(range(n), range(n)) < n)
    logits = _phrase_logits(weights, states, words[:, start], words[:, start + width])
    return jnp.zeros((b, n, n)).at[:, start, width].set(logits)


def _phrase_logits(weights: Weights, states: States, first: Any, last: Any) -> Array:
    vectors = network.span_vectors(weights, states, first, last)
    return network.linear(weights, "phrase", vectors)[..., 0]


def _labels(weights: Weights, states: States, phrases: Array) -> Array:
    """A chart with each phrase's likeliest label. A tree has under 2n phrases."""
    b, n, _ = phrases.shape
    start, width = jax.vmap(lambda own: jnp.nonzero(own, size=2 * n))(phrases)
    vectors = network.span_vectors(weights, states, start, start + width)
    best = network.linear(weights, "labels", vectors).argmax(2)
    chart = jnp.zeros_like(best, shape=phrases.shape)
    return chart.at[jnp.arange(b)[:, None], start, width].set(best)


def _heads(logits: Array, lengths: Any, crossing: bool) -> Array:
    """The tree with the largest sum of its arcs' probabilities."""
    in_sentence = jnp.arange(logits.shape[2]) < lengths[:, None, None]
    arcs = jax.nn.softmax(jnp.where(in_sentence, logits, LOG_ZERO))
    scores = dependencies.Scores(arcs.mT, jnp.diagonal(arcs, axis1=1, axis2=2))
    return (spanning_trees if crossing else dependencies).best(scores, lengths)
