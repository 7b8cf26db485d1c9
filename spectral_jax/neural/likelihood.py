"""The likelihood of sentences under a neural PCFG, and the posterior of their spans."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax.charts import dense, factored, schedules
from spectral_jax.neural import networks
from spectral_jax.neural.layers import Weights

Words = Int[ArrayLike, "b n"]
Lengths = Int[ArrayLike, " b"]
Scores = Float[ArrayLike, "b n n"]


def loss(
    weights: Weights,
    key: Array,
    words: Words,
    lengths: Lengths,
    scores: Scores | None = None,
    *,
    precision: str = "highest",
) -> Float[Array, ""]:
    """The mean over sentences of `-log_likelihood`, with `z` drawn by `key`.

    Rows of under two words have no tree and do not count, so they can pad a batch.

    >>> from spectral_jax.neural import Architecture, init
    >>> key, small = jax.random.key(0), Architecture(states=2, dimension=4)
    >>> words, lengths = jnp.array([[0, 3, 1], [2, 0, 0]]), jnp.array([3, 1])
    >>> bool(loss(init(key, small, 4), key, words, lengths) > 0)
    True
    """
    shape = *jnp.shape(lengths), networks.latent_size(weights)
    noise = jax.random.normal(key, shape) if shape[-1] else None
    totals = log_likelihood(weights, words, lengths, scores, noise, precision=precision)
    counted = jnp.greater(lengths, 1) | jnp.isnan(totals)
    return -totals.sum(where=counted) / jnp.maximum(counted.sum(), 1)


def log_likelihood(
    weights: Any,
    words: Words,
    lengths: Lengths,
    scores: Scores | None = None,
    noise: Float[ArrayLike, "b latent"] | None = None,
    *,
    precision: str = "highest",
) -> Float[Array, " b"]:
    """Each sentence's log-probability, or a compound PCFG's estimate of a lower bound.

    Args:
      weights: From `init`, or their `grammar` if that is the same for all sentences.
      words: Padded with anything. A word or length out of range gives NaN.
      lengths: A sentence of under two words gets `LOG_ZERO`.
      scores: A log weight for each `[start, width - 1]` span, for parse-focusing.
      noise: Standard normal draws: z = mean + deviation · noise. The bound is
        log p(words | z) - KL(q(z | words) ‖ p(z)). Without them, z is the mean.
      precision: Of matrix products: `highest`, or `default` to let a GPU or TPU round.
    """
    batch, z, divergence = _batch(words, lengths, scores), None, jnp.zeros((), int)
    with jax.default_matmul_precision(precision):
        if networks.latent_size(weights):
            z, log_variance = networks.encode(weights, *batch[:2])
            divergence = (z**2 + jnp.expm1(log_variance) - log_variance).sum(1) / 2
            z += 0 if noise is None else jnp.exp(log_variance / 2) * noise
        return _chart("log_partition", weights, z, batch, precision) - divergence


def posterior(
    weights: Any, words: Words, lengths: Lengths, *, precision: str = "highest"
) -> tuple[Float[Array, "b n n"], Int[Array, "b n n"]]:
    """Each span's probability and likeliest state, with `z` at its mean."""
    batch, z = _batch(words, lengths, None), None
    with jax.default_matmul_precision(precision):
        if networks.latent_size(weights):
            z, _ = networks.encode(weights, *batch[:2])
        found = _chart("posterior", weights, z, batch, precision)
    return found.marginals, found.states


def _batch(
    words: ArrayLike, lengths: ArrayLike, scores: ArrayLike | None
) -> tuple[Array, Array, Array]:
    words, lengths = jnp.asarray(words), jnp.asarray(lengths)
    n = words.shape[-1]
    schedules.check_shapes(lengths, words=(words, (n,)), scores=(scores, (n, n)))
    scores = jnp.zeros((len(words), n, n), jnp.float32) if scores is None else scores
    words = jnp.where(jnp.arange(n) < lengths[:, None], words, 0)
    return words, lengths, jnp.asarray(scores)


def _chart(name: str, weights: Any, z: Any, batch: tuple, precision: str) -> Any:
    """The result of that function of `charts.dense` or `charts.factored`."""

    def under(z: Array | None, words: Array, lengths: Array, scores: Array) -> Any:
        grammar = weights
        if isinstance(weights, dict):
            # Each token is its own terminal, which spares the rest of the vocabulary.
            grammar = networks.grammar(weights, z, words.ravel())
            known = (words >= 0) & (words < networks.vocabulary(weights))
            words = jnp.where(known, jnp.arange(words.size).reshape(words.shape), -1)
        chart = getattr(dense if isinstance(grammar, dense.Grammar) else factored, name)
        return chart(grammar, words, lengths, scores, precision=precision)

    if z is None:
        return under(z, *batch)
    found = jax.vmap(under)(z, *(each[:, None] for each in batch))
    return jax.tree.map(lambda each: each[:, 0], found)
