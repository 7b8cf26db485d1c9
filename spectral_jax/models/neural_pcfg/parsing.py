"""Trees, span marginals and sentence probabilities from a neural PCFG."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from spectral_jax import batching
from spectral_jax.batching import Batch
from spectral_jax.charts import spans
from spectral_jax.columns import Columns
from spectral_jax.columns.ragged import Rows
from spectral_jax.errors import InputError
from spectral_jax.models import Model, inference, labelling
from spectral_jax.models.neural_pcfg import Config
from spectral_jax.neural import likelihood, memory, networks
from spectral_jax.neural.layers import Weights
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence

_BATCH_CELLS = 1 << 20
_BUCKETS = batching.single_pass(100, 400)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """Gives each sentence the tree with the most correct spans in expectation."""
    config, (texts, rows) = model.config, inference.read(model, sentences, run)
    found = decode(config, model.params.networks, rows, run)
    categories = config.architecture.categories
    return labelling.parses(config, sentences, texts.kept, found, categories)


def marginals(
    model: Model, sentences: Sequence[Sentence], run: Run
) -> list[np.ndarray]:
    """Each sentence's span probabilities."""
    texts, rows = inference.read(model, sentences, run)
    found = decode(model.config, model.params.networks, rows, run)
    return inference.over_tokens(texts.kept, ((b, each[1]) for b, each in found))


def log_probabilities(
    model: Model, sentences: Sequence[Sentence], run: Run
) -> list[tuple[float, int]]:
    """Each sentence's log-probability without punctuation, and its number of words.

    For a compound PCFG it is an estimate, from one draw of `z`, of a lower bound.
    """
    (_, rows), single = inference.read(model, sentences, run), model.params.single
    totals = log_likelihoods(model.config, model.params.networks, rows, run)
    totals[rows.lengths > 1] += np.log1p(-single.sum())
    alone = rows.lengths == 1
    totals[alone] = np.log(single[rows.take(alone).values])
    return list(zip(totals.tolist(), rows.lengths.tolist()))


def decode(
    config: Config, weights: Weights, rows: Rows, run: Run
) -> Iterator[tuple[Batch, tuple]]:
    """Each batch with its charts of phrases, marginals and states."""
    return _results(_decode, config, weights, rows, run)


def log_likelihoods(
    config: Config, weights: Weights, rows: Rows, run: Run
) -> np.ndarray:
    """That of each row of two or more words, and 0 for the others."""
    totals = np.zeros(len(rows))
    for batch, found in _results(_score, config, weights, rows, run):
        totals[batch.indices] = found[: len(batch.indices)]
    return totals


def _results(
    function: Callable, config: Config, weights: Weights, rows: Rows, run: Run
) -> Iterator[tuple[Batch, Any]]:
    """Applies a function of the grammar or, for a compound PCFG, of the weights."""
    form, lengths = config.architecture, rows.lengths
    at_most = min(config.batch_size, 16) if form.compound else 16
    size = batching.fitting(_BATCH_CELLS // form.categories, 2, at_most)
    batches = batching.batches(lengths, size, _BUCKETS, shortest=2)[::-1]
    v = networks.vocabulary(weights)
    if (
        batches
        and (needed := memory.to_parse(form, v, batches[0].size, batches[0].n))
        > config.gigabytes
    ):
        raise InputError(
            f"a sentence of {lengths.max()} words needs {needed:,.1f} GB with this "
            f"model, past --gigabytes={config.gigabytes:g}; raise that, or split it"
        )
    source = jax.device_put(weights) if form.compound else grammar(weights)

    def on_batch(batch: Batch) -> Any:
        return function(source, batch.pad(rows), batch.take(lengths))

    return inference.results(on_batch, batches, batches, run)


@jax.jit
def grammar(weights: Weights, z: ArrayLike | None = None) -> networks.Grammar:
    """The grammar over all words."""
    return networks.grammar(weights, None if z is None else jax.numpy.asarray(z))


@jax.jit
def _decode(source: Any, words: ArrayLike, lengths: ArrayLike) -> tuple[Array, ...]:
    if isinstance(source, dict):
        marginals, states = likelihood.posterior(source, words, lengths)
    else:
        marginals, states = likelihood.marginals(source, words, lengths, _blank(words))
    return spans.best(marginals, lengths), marginals.at[:, :, 0].set(1), states


@jax.jit
def _score(source: Any, words: Array, lengths: ArrayLike) -> Array:
    if not isinstance(source, dict):
        return likelihood.log_partition(source, words, lengths, _blank(words))
    # A sentence's words name its draw, so that no other sentence affects its score.
    names = (words * (np.arange(words.shape[1], dtype=np.int32) + 31) ** 3).sum(1)
    draw = functools.partial(networks.noise, source, shape=())
    noise = jax.vmap(lambda name: draw(jax.random.key(name.astype(jnp.uint32))))(names)
    return likelihood.log_likelihood(source, words, lengths, noise=noise)


def _blank(words: ArrayLike) -> Array:
    b, n = jnp.shape(words)
    return jnp.zeros((b, n, n), jnp.float32)
