"""The product of DMV and CCM (Klein and Manning 2004)."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from spectral_jax import batching, settings
from spectral_jax.batching import Batch
from spectral_jax.charts.dependencies import Scores
from spectral_jax.columns import Columns
from spectral_jax.em import ccm, decoding, description, dmv, dmv_ccm, yields
from spectral_jax.models import Model, em_adapter, preparation
from spectral_jax.models.em_adapter import Corpus, Parser, Steps
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.text import arc_priors
from spectral_jax.text.texts import Texts
from spectral_jax.training import em

HEADS = True


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """The product's settings; the defaults are each factor's own."""

    init: str = setting(
        "harmonic",
        "Where EM starts; `harmonic` gives CCM its split start.",
        choices=dmv.STARTS,
    )
    head_choice: bool = setting(
        False,
        "Weigh each word's whole phrase by one over its width, for the choice of its "
        "head. Klein and Manning found this harmful.",
    )
    smoothing: float = settings.like(em_adapter.DMV_SMOOTHING)
    constituent_smoothing: float = settings.like(em_adapter.CONSTITUENT_SMOOTHING)
    distituent_smoothing: float = settings.like(em_adapter.DISTITUENT_SMOOTHING)
    punctuation: bool = settings.like(em_adapter.PUNCTUATION)
    leaves: str = settings.like(arc_priors.LEAVES)
    rules: float = settings.like(arc_priors.RULES)
    distance_penalty: float = settings.like(arc_priors.DISTANCE_PENALTY)
    iterations: int = settings.like(em.ITERATIONS)
    tolerance: float = settings.like(em.TOLERANCE)
    restarts: int = settings.like(em.RESTARTS)
    tags: str = preparation.tags_setting("fine")
    tag_map: str | None = preparation.tag_map_setting()
    symbols: bool = preparation.symbols_setting()
    max_length: int | None = preparation.max_length_setting(10)
    seed: int = settings.seed()
    decoder: str = settings.like(em_adapter.DECODER)

    def __post_init__(self) -> None:
        settings.check(self)
        em_adapter.check_length(self.max_length, "dmv-ccm")


class Params(NamedTuple):
    """Both factors' tables, CCM's yields, and the objective at each iteration."""

    dmv: dmv.Params
    ccm: ccm.Params
    trie: yields.Trie
    curve: Float[ArrayLike, " iterations"]


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """The model that EM learns, over bracketings with heads."""
    model, corpus = em_adapter.prepare(config, sentences, run, "quartic")
    trie = yields.collect(corpus.rows)
    em_adapter.check_size(config, 2 * np.size(trie.last))
    batches, steps = list(_batches(corpus, trie, config)), _steps(config, trie)
    params, curve, _ = em_adapter.train(config, steps, corpus, batches, run)
    params = Params(params.dmv, params.ccm, trie, curve)
    return dataclasses.replace(model, params=params)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """The sentences with heads and binary trees."""
    parser = Parser(_scores, "quartic", "free", model.config.head_choice)
    return em_adapter.parse(model, parser, sentences, run)


def marginals(model: Model, sentences: Sequence[Sentence], run: Run) -> list:
    """Each sentence's span posteriors."""
    parser = Parser(_scores, "quartic", "free", model.config.head_choice)
    return em_adapter.marginals(model, parser, sentences, run)


def describe(model: Model) -> list[Table]:
    """What each factor has learned, and the training curve."""
    params, tags = model.params, model.vocabularies["tags"]
    return [
        *description.of_ccm(params.ccm, params.trie, tags),
        *description.of_dmv(params.dmv, tags),
        em.curve_table(params.curve),
    ]


def span_marginals(
    texts: Texts,
    log_prior: Callable[[Batch], Any],
    *,
    with_ccm: bool = True,
    iterations: int = 10,
    run: Run | None = None,
) -> list[np.ndarray]:
    """Each text's `[start, width - 1]` span marginals, after training on the texts.

    Args:
      texts: Prepared texts, each of at most `em_adapter.QUARTIC_LIMIT` words.
      log_prior: The log weights of the spans of a batch of these texts.
      with_ccm: If not, DMV alone, but still with its dependents in any order.
      iterations: Rounds of EM.
      run: Hears of progress; its checkpoint is left to the caller.
    """
    config, run = Config(iterations=iterations), Run(run.on_step if run else None)
    corpus = em_adapter.training_corpus(texts, "quartic")
    batches: list[Any] = list(em_adapter.dmv_batches(corpus, config, log_prior))
    e_step = functools.partial(dmv.e_step, chart=decoding.chart("free"))
    steps = Steps(dmv.init, e_step, dmv.m_step, dmv.log_prior, config.smoothing)
    if with_ccm:
        trie = yields.collect(corpus.rows)
        of_ccm = em_adapter.ccm_batches(corpus, trie)
        batches, steps = list(map(dmv_ccm.Batch, batches, of_ccm)), _steps(config, trie)
    params = em_adapter.train(config, steps, corpus, batches, run).state

    def posteriors(_: Batch, lengths: np.ndarray, batch: Any) -> Array:
        own = (
            dmv_ccm.scores(params, batch)[1] if with_ccm else dmv.scores(params, batch)
        )
        return decoding.span_marginals(own, lengths, "free")

    found = em_adapter.apply(posteriors, corpus, batches, run)
    return batching.unpadded(found, texts.lengths)


def _steps(config: Config, trie: yields.Trie) -> Steps:
    of_ccm = config.constituent_smoothing, config.distituent_smoothing
    return Steps(
        functools.partial(dmv_ccm.init, yields=np.size(trie.last)),
        functools.partial(dmv_ccm.e_step, head_choice=config.head_choice),
        dmv_ccm.m_step,
        dmv_ccm.log_prior,
        dmv_ccm.Smoothing(config.smoothing, of_ccm),
    )


def _batches(corpus: Corpus, trie: yields.Trie, config: Config) -> Iterator[Any]:
    """Both factors' arrays for each group. DMV's carry the priors."""
    of_dmv = em_adapter.dmv_batches(corpus, config)
    return map(dmv_ccm.Batch, of_dmv, em_adapter.ccm_batches(corpus, trie))


def _scores(model: Model, corpus: Corpus) -> Iterator[Scores]:
    params = jax.device_put(dmv_ccm.Params(model.params.dmv, model.params.ccm))
    for batch in _batches(corpus, model.params.trie, model.config):
        yield dmv_ccm.scores(params, batch)[1]
