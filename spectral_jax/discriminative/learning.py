"""The loss, and the rounds in which the network learns.

It learns first from the teachers' trees for the text, then from the gold trees, and
last from those and its own parses of the text, which it must reproduce under dropout
(self-training). Each round takes the same number of steps, with a learning rate that
falls to zero (Loshchilov and Hutter 2017), so nothing need be held out to stop it.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from spectral_jax.charts.semirings import LOG_ZERO
from spectral_jax.discriminative import network, packing
from spectral_jax.discriminative.examples import Example
from spectral_jax.discriminative.network import Dropout, Weights
from spectral_jax.training import sgd

TREEBANK = 20_000
"""From so many gold tokens on, the network is larger and learns more slowly."""

_SIZES = (1000, 4000, 200_000)
_DROPOUT = Dropout((0.5, 0.5, 0.25), (0.3, 0.3, 0.15), (0.4, 0.3, 0.22))
"""Its rates at each of those numbers of gold tokens."""
_LOSS_WEIGHTS = {"labels": 2.0, "tags": 0.5, "universal": 0.5, "edges": 1.0}
_MOST_PHRASES = 96
"""Labels are learned for so many of a row's spans; it has hardly ever more phrases."""


class Round(NamedTuple):
    """What a round learns from, and how. Its `sources` share a batch's `rows`."""

    sources: tuple[str, ...]
    dropout: Dropout
    rate: float
    decay: float
    rows: int


def schedule(
    taught: bool, gold_tokens: int, text_tokens: int, encoder: bool
) -> list[Round]:
    """The rounds for so many tokens of gold trees and of other text."""
    large = gold_tokens >= TREEBANK
    # An encoder's vectors fit a few trees in many ways. Small weights and large batches
    # choose well among them.
    rate, decay = (0.005, 1.2) if encoder and not large else (0.008, 0.2)
    rows = 16 if encoder and gold_tokens and not large else 8
    # With an encoder, spelling and more rounds only teach the teachers' mistakes.
    dropout = Dropout(0.8, 0.3, 0.2) if encoder else Dropout(0.4, 0, 0.15)
    count = 1 if encoder else 2 if gold_tokens else 3
    rounds = [Round(("teachers",), dropout, rate, decay, rows)] * count * taught
    if not gold_tokens:
        return rounds
    count = round((1 + gold_tokens / 3000) ** 0.7)
    dropout = Dropout(
        *(np.interp(np.log(gold_tokens), np.log(_SIZES), rates) for rates in _DROPOUT)
    )
    for i in range(count):
        slowed = rate / 2 ** (1 + 3 * i // count) if large else rate
        rounds.append(Round(("gold",), dropout, slowed, decay, rows))
    noisy = Round(("gold", "own"), Dropout(0.5, 0.3, 0.4), slowed, decay, rows)
    return rounds + [noisy] * 3 * (text_tokens > gold_tokens)


def train(
    weights: Weights,
    plan: Round,
    examples: Sequence[Sequence[Example]],
    steps: int,
    random: np.random.Generator,
) -> tuple[float, Weights]:
    """A batch's log-likelihood and the weights, after a round on its sources."""
    sources = itertools.cycle([packing.rows(each, random) for each in examples])

    def batch() -> tuple[packing.Row, Dropout]:
        rows = [next(each) for each in itertools.islice(sources, plan.rows)]
        stacked = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
        return stacked, Dropout(*map(np.float32, plan.dropout))

    weights, curve = sgd.train(
        loss,
        _optimiser(steps, plan.rate, plan.decay),
        weights,
        lambda epoch: (batch() for _ in range(steps)),
        lambda weights: -loss(weights, None, *batch()),
        epochs=1,
        seed=int(random.integers(2**31)),
    )
    return curve[-1], weights


@jax.jit
def loss(
    weights: Weights, key: Any, batch: dict[str, Array], dropout: Dropout
) -> Array:
    """The cross-entropy of all that a batch holds, for each of its tokens.

    Each span is a phrase or not, and each token chooses a head, independently of the
    others. Only decoding makes trees of them.
    """
    states = network.states(weights, batch, key, dropout)
    spans = network.span_vectors(weights, states, batch["first"], batch["last"])
    logits = network.linear(weights, "phrase", spans)[..., 0]
    losses = optax.sigmoid_binary_cross_entropy(logits, batch["phrases"])
    total = jnp.sum(batch["weight"] * losses)
    if "labels" in weights:
        logits = network.linear(weights, "labels", spans[:, :_MOST_PHRASES])
        labels = jnp.where(batch["phrases"] > 0, batch["labels"], -1)[:, :_MOST_PHRASES]
        total += _LOSS_WEIGHTS["labels"] * _cross_entropy(logits, labels)
    if "biaffine" in weights:
        together = batch["sentence"][:, :, None] == batch["sentence"][:, None, :]
        logits = jnp.where(together, network.arc_logits(weights, states), LOG_ZERO)
        total += _cross_entropy(logits, batch["heads"])
    classes = network.token_logits(weights, states, batch["heads"].clip(0))
    for name, logits in classes.items():
        total += _LOSS_WEIGHTS[name] * _cross_entropy(logits, batch[name])
    return total / batch["sentence"].size


def _cross_entropy(logits: Array, classes: Array) -> Array:
    """The sum over the classes that are known, which are those from 0."""
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, classes.clip(0))
    return jnp.sum(losses, where=classes >= 0)


@functools.cache
def _optimiser(steps: int, rate: float, decay: float) -> optax.GradientTransformation:
    """AdamW with clipping and a short warm-up. Output layers learn twice as fast."""
    corners = np.array([-1, steps // 20, steps]), np.array([0, rate, 0])
    return optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.scale_by_adam(b2=0.98),
        optax.masked(
            optax.scale(2.0), lambda w: {k: k.startswith(network.OUTPUTS) for k in w}
        ),
        optax.add_decayed_weights(decay),
        optax.scale_by_learning_rate(lambda step: jnp.interp(step, *corners)),
    )
