"""CCM with features, for long sentences (Golland, DeNero and Uszkoreit 2012)."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, ArrayLike, Float

from spectral_jax import settings, training
from spectral_jax.columns import Columns
from spectral_jax.em import ccm, description, loglinear, yields
from spectral_jax.models import Model, em_adapter, preparation
from spectral_jax.models.em_adapter import Corpus, Parser
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.training import em

_SHORT = (10, 20)
"""The lengths that `short-first` trains on, before it trains on all."""
_SPLIT_STEPS, _SHORT_STEPS = 100, 20
_MEMORY = 24
"""About how many copies of the weights L-BFGS holds for each start."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """The log-linear CCM's settings."""

    init: str = setting(
        "short-first",
        "Where training starts. `short-first` fits the split start on sentences of up "
        "to 10 words, and trains on those and then on those of up to 20.",
        choices=("short-first", "split", "uniform", "random"),
    )
    min_count: int = setting(
        2, "A yield seen this often gets a feature of its own.", at_least=1
    )
    l2: float = setting(
        0.0, "Penalty on half the sum of squared weights.", at_least=0, at_most=1e9
    )
    punctuation: bool = settings.like(em_adapter.PUNCTUATION)
    iterations: int = settings.like(em.ITERATIONS)
    tolerance: float = settings.like(em.TOLERANCE)
    restarts: int = settings.like(em.RESTARTS)
    tags: str = preparation.tags_setting("fine")
    tag_map: str | None = preparation.tag_map_setting()
    symbols: bool = preparation.symbols_setting()
    max_length: int | None = preparation.max_length_setting(40)
    seed: int = settings.seed()
    decoder: str = settings.like(em_adapter.DECODER)
    random_heads: bool = settings.like(em_adapter.RANDOM_HEADS)

    def __post_init__(self) -> None:
        settings.check(self)


class Params(NamedTuple):
    """The weights, the yields that they range over, and each step's objective."""

    weights: loglinear.Weights
    support: loglinear.Support
    trie: yields.Trie
    curve: Float[ArrayLike, " iterations"]


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """The model whose weights L-BFGS finds by raising the marginal likelihood."""
    from spectral_jax.training import lbfgs  # Parsing need not import Optax.

    model, corpus = em_adapter.prepare(config, sentences, run, "spans")
    trie = yields.collect(corpus.rows, config.min_count)
    frequent, t = np.size(trie.last), len(corpus.tags) + 1
    em_adapter.check_size(config, max(2 * frequent, 4 * t**2), _MEMORY)
    batches, words = list(_batches(corpus, trie, config)), len(corpus.rows.values)
    split_counts = functools.partial(
        ccm.split_counts, yields=frequent + (t + 1) ** 2, tags=t
    )
    lumped = np.asarray(split_counts(batches).yields)[frequent:].sum(1).round()
    support = loglinear.support(trie, lumped.reshape(t + 1, t + 1))

    def objective(e_step: Callable, weights: loglinear.Weights) -> tuple:
        log_likelihood, counts = e_step(loglinear.tables(weights, support))
        penalty, slope = loglinear.penalised(weights, support, counts, config.l2, words)
        return (float(log_likelihood) - float(penalty)) / words, slope

    def marginal(batches: Sequence[ccm.Batch]) -> lbfgs.Objective:
        e_step = functools.partial(em.expectations, ccm.e_step, batches=batches)
        return functools.partial(objective, e_step)

    def of_counts(counts: ccm.Params) -> lbfgs.Objective:
        return functools.partial(
            objective, lambda at: (ccm.log_joint(at, counts), counts)
        )

    def climb(objective: lbfgs.Objective, weights: Any, steps: int, task: str) -> Any:
        step = functools.partial(lbfgs.ascend, objective)
        starts, quiet = [lbfgs.begin(objective, weights)], Run(run.on_step)
        return training.train(
            step, starts, iterations=steps, tolerance=1e-9, run=quiet, task=task
        ).state.weights

    def init(start: str, key: Any) -> lbfgs.Ascent:
        weights = loglinear.init(support, key)
        limits = _SHORT if start == "short-first" else ()
        stages = {n: [b for b in batches if np.shape(b.tags)[1] <= n] for n in limits}
        if start in ("short-first", "split"):
            counts = split_counts(next(filter(None, stages.values()), batches))
            task = "Fitting the split start"
            weights = climb(of_counts(counts), weights, _SPLIT_STEPS, task)
        for n, some in stages.items():
            if 0 < len(some) < len(batches):
                task = f"L-BFGS up to {n} words"
                weights = climb(marginal(some), weights, _SHORT_STEPS, task)
        return lbfgs.begin(marginal(batches), weights)

    step = functools.partial(lbfgs.ascend, marginal(batches))
    state, curve, _ = em.train(config, init, step, run, "L-BFGS")
    return dataclasses.replace(
        model, params=Params(state.weights, support, trie, curve)
    )


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """The sentences with binary trees."""
    return em_adapter.parse(model, Parser(_scores), sentences, run)


def marginals(model: Model, sentences: Sequence[Sentence], run: Run) -> list:
    """Each sentence's span posteriors."""
    return em_adapter.marginals(model, Parser(_scores), sentences, run)


def describe(model: Model) -> list[Table]:
    """The likeliest constituents and their contexts, and the training curve."""
    (weights, support, trie, curve), tags = model.params, model.vocabularies["tags"]
    tables = loglinear.tables(weights, support)
    return [*description.of_ccm(tables, trie, tags), em.curve_table(curve)]


def _batches(corpus: Corpus, trie: yields.Trie, config: Config) -> Iterator[ccm.Batch]:
    for batch in em_adapter.ccm_batches(corpus, trie, config.punctuation):
        yield loglinear.lump(batch, np.size(trie.last), len(corpus.tags) + 1)


def _scores(model: Model, corpus: Corpus) -> Iterator[Array]:
    tables = loglinear.tables(model.params.weights, model.params.support)
    for batch in _batches(corpus, model.params.trie, model.config):
        yield ccm.scores(tables, batch)[1]
