"""Fitting CCM by EM, and parsing with its tables."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from spectral_jax import batching
from spectral_jax.batching import Batch
from spectral_jax.columns import Columns
from spectral_jax.columns.ragged import Rows
from spectral_jax.em import ccm, decoding, yields
from spectral_jax.errors import InputError
from spectral_jax.models import Model, inference, preparation
from spectral_jax.models.ccm import Config, Params
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.text import priors
from spectral_jax.text.texts import Texts
from spectral_jax.training import em

MOST_TAGS = 2000
"""Tables over pairs of tags grow with the square of this."""
MOST_CELLS = 400_000_000
"""The most numbers in the parameters of all starts together."""

_SIZE = batching.fitting(cells=110_000, power=2, at_most=1024)


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """Runs EM."""
    prepared, texts = preparation.prepare(config, sentences, run)
    tags, rows = number_tags(texts, 1 + config.restarts)
    trie = collect_yields(rows, 1 + config.restarts)
    _, batches = lay_out(config, texts, rows, trie, batching.BUCKETS)
    smoothing = config.constituent_smoothing, config.distituent_smoothing
    bound = functools.partial(functools.partial, smoothing=smoothing)
    step = em.step(
        ccm.e_step, bound(ccm.m_step), bound(ccm.log_prior), batches, len(rows.values)
    )
    init = bound(
        ccm.init, batches=batches, yields=np.size(trie.last), tags=len(tags) + 1
    )
    params, curve, _ = em.train(config, init, step, run)
    return Model(config, {"tags": tags}, Params(params, trie, curve), prepared)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """Gives each sentence a binary tree; equal trees yield to the right-branching."""
    return brackets(model, _scorer(model), sentences, run)


def marginals(model: Model, sentences: Sequence[Sentence], run: Run) -> list:
    """Each sentence's span posteriors."""
    return posteriors(model, _scorer(model), sentences, run)


def brackets(
    model: Model, scorer: Callable, sentences: Sequence[Sentence], run: Run
) -> Columns:
    """The sentences with the trees that `scorer`, a bound `ccm.scores`, gives them."""
    risk = model.config.decoder == "minimum-risk"
    decode = functools.partial(decoding.brackets, minimum_risk=risk)
    texts, rows = inference.read(model, sentences, run)
    found = _applied(decode, model, scorer, texts, rows, run)

    def with_heads(batch: Batch, trees: np.ndarray) -> tuple[Batch, inference.Decoded]:
        own = batch.take(rows.lengths), seeds(model.config.seed, texts, batch)
        return batch, inference.Decoded(trees, decoding.random_heads(trees, *own))

    if heads := model.config.random_heads:
        found = itertools.starmap(with_heads, found)
    return inference.parses(sentences, texts.kept, found, heads=heads)


def seeds(seed: int, texts: Texts, batch: Batch) -> list[str]:
    """A seed for each text of a batch, which does not depend on the other texts."""
    words = Rows(texts.words.ids, texts.offsets).take(batch.indices)
    return [f"{seed} {texts.words.table[each].tolist()}" for each in words]


def posteriors(
    model: Model, scorer: Callable, sentences: Sequence[Sentence], run: Run
) -> list[np.ndarray]:
    """The span marginals that `scorer` gives each sentence."""
    texts, rows = inference.read(model, sentences, run)
    found = _applied(
        lambda *a: decoding.span_chart(*a)[1], model, scorer, texts, rows, run
    )
    return inference.over_tokens(texts.kept, found)


def number_tags(texts: Texts, copies: int) -> tuple[tuple[str, ...], Rows]:
    """The tags of the training texts, and each text as their numbers."""
    tags = batching.vocabulary(texts.tags)
    if len(tags) > MOST_TAGS:
        raise InputError(
            f"{len(tags):,} different tags, past the limit of {MOST_TAGS:,}; "
            "use --tags=universal or --tags=induced"
        )
    _check_starts(2 * len(tags) ** 2, copies)
    return tags, texts.encode(tags)


def collect_yields(rows: Rows, copies: int, min_count: int = 1) -> yields.Trie:
    """The yields of the training texts."""
    trie = yields.collect(rows, min_count)
    _check_starts(2 * np.size(trie.last), copies)
    return trie


def lay_out(
    config: Any, texts: Texts, rows: Rows, trie: yields.Trie, buckets: Sequence[int]
) -> tuple[list[Batch], list[ccm.Batch]]:
    """Groups the texts by length, and makes each group's arrays."""
    groups = batching.batches(rows.lengths, _SIZE, buckets)
    batches = arrays(rows, trie, groups)
    if config.punctuation:
        batches = [
            batch._replace(prior=priors.log_prior(priors.cues(texts, group)))
            for batch, group in zip(batches, groups)
        ]
    return groups, jax.device_put(batches)


def arrays(rows: Rows, trie: yields.Trie, groups: Sequence[Batch]) -> list[ccm.Batch]:
    """What CCM sees of each group of sentences."""
    return [
        ccm.Batch(group.pad(rows), group.take(rows.lengths), numbers)
        for group, numbers in zip(groups, yields.number(trie, rows, groups))
    ]


def _check_starts(parameters: int, copies: int) -> None:
    if copies > 1 and parameters * copies > MOST_CELLS:
        raise InputError(
            f"training would hold {copies:,} × {parameters:,} parameters, past the "
            f"limit of {MOST_CELLS:,}; lower --restarts, or use fewer tags"
        )


def _scorer(model: Model) -> Callable[[ccm.Batch], tuple]:
    return functools.partial(ccm.scores, jax.device_put(model.params.ccm))


def _applied(
    decode: Any, model: Model, scorer: Callable, texts: Texts, rows: Rows, run: Run
) -> Iterator[tuple[Batch, Any]]:
    trie, buckets = model.params.trie, batching.single_pass(100)
    groups, batches = lay_out(model.config, texts, rows, trie, buckets)

    def apply(batch: ccm.Batch) -> Any:
        return decode(scorer(batch)[1], batch.lengths)

    return inference.results(apply, groups, batches, run)
