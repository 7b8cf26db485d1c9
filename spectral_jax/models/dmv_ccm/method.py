"""Fitting the product of DMV and CCM by EM, and parsing with it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from spectral_jax import batching, training
from spectral_jax.batching import Batch
from spectral_jax.charts.dependencies import Scores
from spectral_jax.columns import Columns
from spectral_jax.columns.ragged import Rows
from spectral_jax.em import decoding, dmv, dmv_ccm, yields
from spectral_jax.models import Model, inference, preparation
from spectral_jax.models import dmv as dmv_model
from spectral_jax.models.ccm import method as ccm_method
from spectral_jax.models.dmv import method as dmv_method
from spectral_jax.models.dmv_ccm import Config, Params
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.text.texts import Texts
from spectral_jax.training import em


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """Runs EM over bracketings with heads."""
    prepared, texts = preparation.prepare(config, sentences, run)
    tags, rows = ccm_method.number_tags(texts, 1 + config.restarts)
    trie = ccm_method.collect_yields(rows, 1 + config.restarts)
    groups = dmv_method.group(rows, True, batching.BUCKETS)
    of_dmv = [dmv_method.arrays(config, texts, rows, each) for each in groups]
    batches = _paired(of_dmv, rows, trie, groups)
    params, curve, _ = _train(config, rows, batches, trie, len(tags) + 1, run)
    return Model(
        config, {"tags": tags}, Params(params.dmv, params.ccm, trie, curve), prepared
    )


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """Gives each sentence its heads, and a binary tree."""
    head_choice = model.config.head_choice
    return dmv_method.decode(model, _scorer, "free", True, sentences, run, head_choice)


def marginals(model: Model, sentences: Sequence[Sentence], run: Run) -> list:
    """Each sentence's span posteriors."""
    head_choice = model.config.head_choice
    return dmv_method.posteriors(model, _scorer, "free", sentences, run, head_choice)


def span_marginals(
    texts: Texts,
    log_prior: Callable[[Batch], Any],
    *,
    with_ccm: bool = True,
    iterations: int = 10,
    run: Run | None = None,
) -> list[np.ndarray]:
    """Trains on the texts, and gives each one's `[start, width - 1]` span marginals.

    Args:
      texts: Prepared texts, each of at most `dmv.QUARTIC_LIMIT` words.
      log_prior: The log weights of the spans of a batch of these texts.
      with_ccm: If not, DMV alone, but still with its dependents in any order.
      iterations: Rounds of EM.
      run: Hears of progress; its checkpoint is left to the caller.
    """
    (tags, rows), run = (
        ccm_method.number_tags(texts, 1),
        Run(run.on_step if run else None),
    )
    config, chart = Config(iterations=iterations), decoding.chart("free")
    groups = dmv_method.group(rows, True, batching.BUCKETS)
    batches: list[Any] = [dmv_method.arrays(config, texts, rows, g) for g in groups]
    for i, (batch, group) in enumerate(zip(batches, groups)):
        prior = batch.prior._replace(spans=jax.device_put(log_prior(group)))
        batches[i] = batch._replace(prior=prior)
    if with_ccm:
        trie = yields.collect(rows)
        batches = _paired(batches, rows, trie, groups)
        params = _train(config, rows, batches, trie, len(tags) + 1, run).state
    else:
        alone = dmv_model.Config(iterations=iterations)
        params = dmv_method.train(alone, rows, batches, len(tags) + 1, chart, run).state

    def of_batch(batch: Any) -> Any:
        if with_ccm:
            return chart(dmv_ccm.scores(params, batch)[1], batch.dmv.lengths)[1].spans
        return chart(dmv.scores(params, batch), batch.lengths)[1].spans

    found, lengths = [np.zeros((0, 0))] * len(rows), rows.lengths
    for group, charts in inference.results(of_batch, groups, batches, run):
        for i, padded in zip(group.indices, charts):
            found[i] = padded[: lengths[i], : lengths[i]]
    return found


def _paired(
    of_dmv: Sequence[dmv.Batch], rows: Rows, trie: yields.Trie, groups: list[Batch]
) -> list[dmv_ccm.Batch]:
    of_ccm = jax.device_put(ccm_method.arrays(rows, trie, groups))
    return list(map(dmv_ccm.Batch, of_dmv, of_ccm))


def _scorer(
    model: Model, texts: Texts, rows: Rows, groups: list[Batch]
) -> Callable[[int], Scores]:
    params = jax.device_put(dmv_ccm.Params(model.params.dmv, model.params.ccm))
    of_dmv = [dmv_method.arrays(model.config, texts, rows, each) for each in groups]
    batches = _paired(of_dmv, rows, model.params.trie, groups)
    return lambda i: dmv_ccm.scores(params, batches[i])[1]


def _train(
    config: Config,
    rows: Rows,
    batches: Sequence[dmv_ccm.Batch],
    trie: yields.Trie,
    tags: int,
    run: Run,
) -> training.Result:
    smoothing = dmv_ccm.Smoothing(
        config.smoothing, (config.constituent_smoothing, config.distituent_smoothing)
    )
    bound = functools.partial(functools.partial, smoothing=smoothing)
    m_step, log_prior = bound(dmv_ccm.m_step), bound(dmv_ccm.log_prior)
    e_step = functools.partial(dmv_ccm.e_step, head_choice=config.head_choice)
    step = em.step(e_step, m_step, log_prior, batches, len(rows.values))
    init = bound(dmv_ccm.init, batches=batches, yields=np.size(trie.last), tags=tags)
    return em.train(config, init, step, run)
