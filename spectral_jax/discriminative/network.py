"""A BiLSTM over tokens, and the scorers of spans, arcs and tags that read its states.

A span is scored from the states at its ends, as in Stern et al. (2017), and an arc by a
biaffine product, as in Dozat and Manning (2017).

A row of the input may hold several sentences, with a blank between them. The LSTM
starts afresh after each blank, so a sentence's scores do not depend on its row.
"""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

Weights = dict[str, Any]
"""Matrices by name. The bias of the matrix `span` is `span bias`."""

States = Float[Array, "b n d"]
Positions = Int[Array | np.ndarray, "#b k"]

OUTPUTS = ("phrase", "labels", "tags", "universal", "edges", "distance", "widths")
"""The last layers, which start at zero."""

_STEPS = np.array([1, 2, 3, 4, 5, 6, 8, 11, 15, 21, 31])
"""Widths and distances from one of these up to the next share their weights."""


class Dropout(NamedTuple):
    """The shares of features, of vectors' entries and of states' entries to drop."""

    features: Any
    vectors: Any
    states: Any


def initial(
    seed: int,
    width: int,
    layers: int,
    features: int,
    vector_size: int,
    classes: Mapping[str, int],
    heads: bool,
) -> Weights:
    """Random weights, for so many `features` and, if `heads`, for arcs too.

    `width` is the size of embeddings, hidden layers and each direction's state in the
    `layers` of the BiLSTM, of which there may be none.
    `classes` has the number of values of `labels`, `tags`, `universal` and `edges`;
    one without any gets no classifier.
    """
    d, steps, random = width, len(_STEPS) + 1, np.random.default_rng(seed)
    hidden = {"vectors": (vector_size, d), "span": (4 * d, 2 * d), "word": (2 * d, d)}
    hidden |= {"arc": (2 * d, 2 * d), "relation": (2 * d, 2 * d)}
    for side, layer in itertools.product(("forward", "backward"), range(layers)):
        hidden[f"{side} {layer}"] = (2 * d if layer else d, 4 * d)
        hidden[f"{side} {layer} state"] = (d, 4 * d)
    weights = {
        name: random.normal(0, max(shape[0], 1) ** -0.5, shape)
        for name, shape in hidden.items()
    }
    outputs = {"phrase": 1, "biaffine": d * heads, "distance": 2 * steps, **classes}
    weights |= {name: np.zeros((d, size)) for name, size in outputs.items() if size}
    for name in [each for each in weights if not each.endswith("state")]:
        weights[f"{name} bias"] = np.zeros(weights[name].shape[1])
    weights["features"] = random.normal(0, 0.1, (features, d))
    weights["widths"] = np.zeros((steps, d))
    return {name: each.astype(np.float32) for name, each in weights.items()}


def states(
    weights: Weights,
    batch: Mapping[str, Any],
    key: Array | None = None,
    dropout: Dropout | None = None,
) -> States:
    """Each token's forward and backward states, from its features and vector.

    A blank has the features 0, and gets the states 0. In training, a `key` draws the
    `dropout`. All tokens of a row lose the same entries of their vectors and states
    (Gal and Ghahramani 2016).
    """
    features, draws = jnp.asarray(batch["features"]), itertools.count()
    b, n, f = features.shape

    def dropped(x: Array, kind: str, shape: tuple[int, ...]) -> Array:
        if key is None:
            return x
        kept = 1 - getattr(dropout, kind)
        mask = jax.random.bernoulli(jax.random.fold_in(key, next(draws)), kept, shape)
        return x * mask / kept

    x = dropped(weights["features"][features], "features", (b, n, f, 1)).sum(2)
    vectors = jnp.asarray(batch["vectors"], x.dtype)
    vectors = dropped(vectors, "vectors", (b, 1, vectors.shape[2]))
    x += linear(weights, "vectors", vectors)
    is_token = features[..., :1] > 0
    if "forward 0" not in weights:  # The encoder has read the context already.
        x = jax.nn.relu(jnp.concatenate([x, -x], axis=2)) * is_token
    for layer in itertools.count():
        x = dropped(x, "states", (b, 1, x.shape[2]))
        if f"forward {layer}" not in weights:
            break
        forward = _lstm(weights, f"forward {layer}", x, is_token, reverse=False)
        backward = _lstm(weights, f"backward {layer}", x, is_token, reverse=True)
        x = jnp.concatenate([forward, backward], axis=2)
    return x


def span_vectors(
    weights: Weights, states: States, first: Positions, last: Positions
) -> Float[Array, "b k h"]:
    """The hidden layer for each span of the tokens from `first` to `last`, inclusive.

    It is ReLU(LayerNorm(left gap + right gap + width)), where a gap is a projection of
    the states on both its sides.
    """
    padded = jnp.pad(states, ((0, 0), (1, 1), (0, 0)))
    gaps = jnp.concatenate([padded[:, :-1], padded[:, 1:]], axis=2)
    left, right = jnp.split(linear(weights, "span", gaps), 2, axis=2)
    widths = weights["widths"][np.digitize(np.arange(states.shape[1]), _STEPS)]
    row = jnp.arange(len(states))[:, None]
    total = left[row, first] + right[row, last + 1] + widths[last - first]
    return jax.nn.relu(jax.nn.standardize(total))


def arc_logits(weights: Weights, states: States) -> Float[Array, "b n n"]:
    """Each head's logit, at `[row, dependent, head]`. The root is its own head."""
    dependent, head = jnp.split(jax.nn.relu(linear(weights, "arc", states)), 2, axis=2)
    logits = linear(weights, "biaffine", dependent) @ head.mT / head.shape[2] ** 0.5
    position = np.arange(states.shape[1])
    offset = position - position[:, None]
    step = 2 * np.digitize(abs(offset), _STEPS) + (offset > 0)
    return logits + linear(weights, "distance", dependent)[:, position[:, None], step]


def token_logits(
    weights: Weights, states: States, heads: Int[Array, "b n"]
) -> dict[str, Array]:
    """The logits of each token's `tags`, `universal` tag and relation to its head."""
    word = jax.nn.relu(linear(weights, "word", states))
    dependent, head = jnp.split(linear(weights, "relation", states), 2, axis=2)
    arc = jax.nn.relu(dependent + head[jnp.arange(len(states))[:, None], heads])
    hidden = {"tags": word, "universal": word, "edges": arc}
    return {k: linear(weights, k, x) for k, x in hidden.items() if k in weights}


def linear(weights: Weights, name: str, x: Array) -> Array:
    """`x` times the named matrix, plus its bias."""
    return x @ weights[name] + weights[f"{name} bias"]


def _lstm(
    weights: Weights, name: str, x: Array, is_token: Array, reverse: bool
) -> Array:
    """One direction's state after each token."""

    def step(carry: tuple, token: tuple) -> tuple:
        (state, cell), (given, is_token) = carry, token
        gates = given + state @ weights[f"{name} state"]
        write, forget, read, new = jnp.split(gates, 4, axis=1)
        cell = jax.nn.sigmoid(forget) * cell + jax.nn.sigmoid(write) * jnp.tanh(new)
        state = jax.nn.sigmoid(read) * jnp.tanh(cell) * is_token
        return (state, cell * is_token), state

    given = linear(weights, name, x.swapaxes(0, 1))
    zeros = jnp.zeros((len(x), given.shape[2] // 4), x.dtype)
    tokens = given, is_token.swapaxes(0, 1)
    return jax.lax.scan(step, (zeros, zeros), tokens, reverse=reverse)[1].swapaxes(0, 1)
