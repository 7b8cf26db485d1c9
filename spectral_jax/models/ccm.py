"""The constituent-context model (Klein and Manning 2002)."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from spectral_jax import settings
from spectral_jax.columns import Columns
from spectral_jax.em import ccm, description, yields
from spectral_jax.models import Model, em_adapter, preparation
from spectral_jax.models.em_adapter import Corpus, Parser, Steps
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.training import em


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """CCM's settings; the defaults are those of Klein and Manning."""

    init: str = setting(
        "split", "Where EM starts.", choices=("split", "uniform", "random")
    )
    constituent_smoothing: float = settings.like(em_adapter.CONSTITUENT_SMOOTHING)
    distituent_smoothing: float = settings.like(em_adapter.DISTITUENT_SMOOTHING)
    punctuation: bool = settings.like(em_adapter.PUNCTUATION)
    iterations: int = settings.like(em.ITERATIONS)
    tolerance: float = settings.like(em.TOLERANCE)
    restarts: int = settings.like(em.RESTARTS)
    tags: str = preparation.tags_setting("fine")
    tag_map: str | None = preparation.tag_map_setting()
    symbols: bool = preparation.symbols_setting()
    max_length: int | None = preparation.max_length_setting(10)
    seed: int = settings.seed()
    decoder: str = settings.like(em_adapter.DECODER, "best")
    random_heads: bool = settings.like(em_adapter.RANDOM_HEADS)

    def __post_init__(self) -> None:
        settings.check(self)


class Params(NamedTuple):
    """The tables, the yields that they number, and the objective at each iteration."""

    ccm: ccm.Params
    trie: yields.Trie
    curve: Float[ArrayLike, " iterations"]


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """The model that EM learns from the sentences' tags."""
    model, corpus = em_adapter.prepare(config, sentences, run, "spans")
    trie = yields.collect(corpus.rows)
    em_adapter.check_size(config, 2 * np.size(trie.last))
    batches = list(em_adapter.ccm_batches(corpus, trie, config.punctuation))
    init = functools.partial(ccm.init, yields=np.size(trie.last))
    smoothing = config.constituent_smoothing, config.distituent_smoothing
    steps = Steps(init, ccm.e_step, ccm.m_step, ccm.log_prior, smoothing)
    params, curve, _ = em_adapter.train(config, steps, corpus, batches, run)
    return dataclasses.replace(model, params=Params(params, trie, curve))


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """The sentences with binary trees; of equal trees, the right-branching one."""
    return em_adapter.parse(model, Parser(_scores), sentences, run)


def marginals(model: Model, sentences: Sequence[Sentence], run: Run) -> list:
    """Each sentence's span posteriors."""
    return em_adapter.marginals(model, Parser(_scores), sentences, run)


def describe(model: Model) -> list[Table]:
    """The likeliest constituents and their contexts, and the training curve."""
    (params, trie, curve), tags = model.params, model.vocabularies["tags"]
    return [*description.of_ccm(params, trie, tags), em.curve_table(curve)]


def _scores(model: Model, corpus: Corpus) -> Iterator[Array]:
    params, trie = jax.device_put(model.params.ccm), model.params.trie
    for batch in em_adapter.ccm_batches(corpus, trie, model.config.punctuation):
        yield ccm.scores(params, batch)[1]
