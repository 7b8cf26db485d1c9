"""Fitting the log-linear CCM by L-BFGS, and parsing with its tables."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from spectral_jax import batching, training
from spectral_jax.columns import Columns
from spectral_jax.em import ccm, loglinear
from spectral_jax.models import Model, preparation
from spectral_jax.models.ccm import method as ccm_method
from spectral_jax.models.loglinear_ccm import Config, Params
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.training import em

_SHORT = (10, 20)
_SPLIT_STEPS, _SHORT_STEPS = 100, 20
_MEMORY = 24
"""About how many copies of the weights L-BFGS holds for each start."""


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """Climbs the marginal likelihood with L-BFGS."""
    from spectral_jax.training import lbfgs  # Parsing need not import Optax.

    prepared, texts = preparation.prepare(config, sentences, run)
    copies = _MEMORY * (1 + config.restarts)
    tags, rows = ccm_method.number_tags(texts, 2 * copies)
    trie = ccm_method.collect_yields(rows, copies, config.min_count)
    frequent, t, words = np.size(trie.last), len(tags) + 1, len(rows.values)
    _, batches = ccm_method.lay_out(config, texts, rows, trie, batching.BUCKETS)
    batches = [loglinear.lump(each, frequent, t) for each in batches]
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
    params = Params(state.weights, support, trie, curve)
    return Model(config, {"tags": tags}, params, prepared)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """Gives each sentence a binary tree."""
    return ccm_method.brackets(model, _scorer(model), sentences, run)


def marginals(model: Model, sentences: Sequence[Sentence], run: Run) -> list:
    """Each sentence's span posteriors."""
    return ccm_method.posteriors(model, _scorer(model), sentences, run)


def _scorer(model: Model) -> Callable[[ccm.Batch], tuple]:
    tables = loglinear.tables(model.params.weights, model.params.support)
    sizes = np.size(model.params.trie.last), len(model.vocabularies["tags"]) + 1
    return lambda batch: ccm.scores(tables, loglinear.lump(batch, *sizes))
