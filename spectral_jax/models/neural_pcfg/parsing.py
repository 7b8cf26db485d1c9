"""Trees, span marginals, sentence probabilities and samples from a neural PCFG."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from spectral_jax import batching
from spectral_jax.batching import Batch
from spectral_jax.charts import spans
from spectral_jax.columns import Columns
from spectral_jax.columns.ragged import Rows
from spectral_jax.errors import InputError
from spectral_jax.grammars import prefixes, rules, sampling
from spectral_jax.models import Model, inference, labelling
from spectral_jax.neural import lexicon, likelihood, memory, networks
from spectral_jax.neural.layers import Weights
from spectral_jax.progress import Run
from spectral_jax.sentence import Phrase, Sentence

_BATCH_CELLS = 1 << 20
"""The chart entries of a batch that suit a CPU's cache."""
_BUCKETS = batching.single_pass(100, 400)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """The sentences, each with the tree that has the most expected correct spans."""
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
    _, rows = inference.read(model, sentences, run)
    totals = log_likelihoods(model.config, model.params.networks, rows, run)
    return inference.with_single_words(totals, rows, model.params.single)


def surprisal(
    model: Model, sentences: Sequence[Sentence], run: Run
) -> list[np.ndarray]:
    """Each sentence's surprisals, at its words and its end."""
    if model.config.compound:
        raise InputError(
            "a compound PCFG has no exact surprisal; fit one without --compound"
        )
    _, rows = inference.read(model, sentences, run)
    longest = next(n for n in prefixes.BUCKETS if n >= rows.lengths.max(initial=0))
    batch_size(model.config, len(model.params.single), longest)  # Within the memory?
    return prefixes.surprisal([_tables(model)], rows)


def sample(model: Model, count: int, seed: int = 0) -> Iterator[Sentence]:
    """Random sentences with their trees; a compound PCFG draws `z` for each."""
    config, random = model.config, np.random.default_rng(seed)
    weights = jax.device_put(model.params.networks)

    def sampler(z: np.ndarray | None = None) -> sampling.Sampler:
        return sampling.of_tables(chart_grammar(weights, config.precision, z), random)

    def compound() -> Any:
        return sampler(random.standard_normal(config.latent, np.float32))()

    longer = compound if config.compound else sampler()
    every = sampling.with_single_words(longer, model.params.single, random)
    names = lexicon.names(model.vocabularies["tags"])
    for row, _, phrases in sampling.draws(every, count):
        tree = Phrase("ROOT", 0, len(row)), *phrases
        yield Sentence(tuple(names[i] for i in row), tree=tree)


def as_pcfg(model: Model) -> tuple[rules.PCFG, str]:
    """The rules, and for a compound PCFG a line on which they are."""
    pcfg = rules.of_tables(_tables(model), lexicon.names(model.vocabularies["tags"]))
    return pcfg, "The rules are those at z = 0, the mean." * model.config.compound


def _tables(model: Model) -> rules.Tables:
    found, single = chart_grammar(model.params.networks, "highest"), model.params.single
    root = np.asarray(found.root) * (1 - single.sum())
    return rules.Tables(found._replace(root=root), single)


def decode(
    config: Any, weights: Weights, rows: Rows, run: Run
) -> Iterator[tuple[Batch, tuple]]:
    """Each batch with its charts of phrases, marginals and states."""
    return _results(_decode, config, weights, rows, run)


def log_likelihoods(config: Any, weights: Weights, rows: Rows, run: Run) -> np.ndarray:
    """Each row's log-likelihood, or 0 if it has under two words."""
    return batching.by_row(_results(_score, config, weights, rows, run), len(rows))


def _results(
    function: Callable, config: Any, weights: Weights, rows: Rows, run: Run
) -> Iterator[tuple[Batch, Any]]:
    """Each batch, with `function` of the grammar, or of a compound PCFG's weights."""
    lengths, precision = rows.lengths, config.precision
    size = functools.partial(batch_size, config, networks.vocabulary(weights))
    batches = batching.batches(lengths, functools.cache(size), _BUCKETS, shortest=2)
    batches.reverse()  # The slowest go first, so that the cores finish together.
    source = (
        jax.device_put(weights)
        if config.compound
        else chart_grammar(weights, precision)
    )

    def on_batch(batch: Batch) -> Any:
        return function(source, batch.pad(rows), batch.take(lengths), precision)

    return inference.results(on_batch, batches, batches, run)


def batch_size(config: Any, vocabulary: int, n: int) -> int:
    """How many sentences of up to `n` words are parsed at once, within the memory."""
    form = config.architecture
    # An accelerator needs many sentences to keep busy, however large the grammar.
    categories = 64 if batching.on_accelerator() else form.categories
    size = batching.fitting(_BATCH_CELLS // categories, 2, at_most=16)(n)
    while size:
        needed = memory.gigabytes(form, vocabulary, size, n, training=False)
        if needed <= config.gigabytes:
            return size
        size //= 2
    raise InputError(
        f"a sentence of up to {n} words needs {needed:,.1f} GB with this model, past "
        f"--gigabytes={config.gigabytes:g}; raise that, or split the longest"
    )


@jax.jit(static_argnames="precision")
def chart_grammar(weights: Weights, precision: str, z: Any = None) -> networks.Grammar:
    """The grammar over all words."""
    with jax.default_matmul_precision(precision):
        return networks.grammar(weights, z)


@jax.jit(static_argnames="precision")
def _decode(source: Any, words: Array, lengths: Array, precision: str) -> tuple:
    marginals, states = likelihood.posterior(
        source, words, lengths, precision=precision
    )
    return spans.best(marginals, lengths), marginals.at[:, :, 0].set(1), states


@jax.jit(static_argnames="precision")
def _score(source: Any, words: Array, lengths: Array, precision: str) -> Array:
    noise = None
    if size := networks.latent_size(source):
        # A sentence's words seed its draw, so that no other sentence affects its score.
        seeds = (words * (np.arange(words.shape[1], dtype=np.int32) + 31) ** 3).sum(1)
        keys = jax.vmap(jax.random.key)(seeds.astype(np.uint32))
        noise = jax.vmap(lambda key: jax.random.normal(key, (size,)))(keys)
    return likelihood.log_likelihood(
        source, words, lengths, None, noise, precision=precision
    )
