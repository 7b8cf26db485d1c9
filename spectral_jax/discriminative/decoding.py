"""From the network's scores to the trees with the most correct parts in expectation."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from spectral_jax.charts import dependencies, spanning_trees, spans
from spectral_jax.charts.semirings import LOG_ZERO
from spectral_jax.discriminative import network
from spectral_jax.discriminative.network import States, Weights


@functools.partial(jax.jit, static_argnames="crossing")
def predict(
    weights: Weights,
    batch: Mapping[str, Any],
    lengths: Int[Array, " b"],
    cost: Any,
    wrapped: Any,
    crossing: bool,
) -> dict[str, Array]:
    """Spans' `probabilities`, and the arrays of an `Example` that gold trees taught.

    The tree has the largest sum of its phrases' probabilities, less `cost` for each, so
    it need not be binary. Unless it is to be `wrapped`, it has a top phrase.
    """
    states = network.states(weights, batch)
    b, n, _ = states.shape
    start, width = np.nonzero(np.add.outer(range(n), range(n)) < n)
    vectors = network.span_vectors(weights, states, start[None], (start + width)[None])
    logits = network.linear(weights, "phrase", vectors)[..., 0]
    probabilities = jnp.zeros((b, n, n)).at[:, start, width].set(jax.nn.sigmoid(logits))
    found, row = {"probabilities": probabilities}, jnp.arange(b)
    if "labels" in weights:
        gains = jax.nn.relu(probabilities - cost)
        gains = gains.at[row, 0, lengths - 1].add(jnp.where(wrapped, 0, 1))
        found["phrases"] = spans.best(gains, lengths) & (gains > 0)
        found["labels"] = _labels(weights, states, found["phrases"])
    heads = jnp.broadcast_to(jnp.arange(n), (b, n))
    if "biaffine" in weights:
        chosen = _heads(network.arc_logits(weights, states), lengths, crossing)
        found["heads"] = heads = jnp.where(chosen < 0, heads, chosen)
    classes = network.token_logits(weights, states, heads)
    return found | {name: logits.argmax(2) for name, logits in classes.items()}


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
