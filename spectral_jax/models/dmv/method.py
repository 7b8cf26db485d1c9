"""Fitting DMV by EM, and turning a chart's scores into heads and brackets."""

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
from spectral_jax.em import decoding, dmv
from spectral_jax.errors import InputError
from spectral_jax.models import Model, inference, preparation
from spectral_jax.models import dmv as declaration
from spectral_jax.models.ccm import method as ccm_method
from spectral_jax.models.dmv import Config, Params
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.text import arc_priors, priors
from spectral_jax.text.texts import Texts
from spectral_jax.training import em

Scorer = Callable[[Model, Texts, Rows, list[Batch]], Callable[[int], Scores]]
"""Gives a function from the number of a batch to the scores of its parts."""

_CUBIC_SIZE = batching.fitting(cells=30_000, power=2, at_most=256)
_QUARTIC_SIZE = batching.fitting(cells=260_000, power=3, at_most=128)


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """Runs EM, in cubic time unless `punctuation` has to score whole phrases."""
    prepared, texts = preparation.prepare(config, sentences, run)
    tags, rows = ccm_method.number_tags(texts, 1 + config.restarts)
    groups = group(rows, config.punctuation, batching.BUCKETS)
    batches = [arrays(config, texts, rows, each) for each in groups]
    # Always both orders, since `order` is for decoding alone.
    chart = decoding.chart("both" if config.punctuation else None, config.em == "hard")
    params, curve, _ = train(config, rows, batches, len(tags) + 1, chart, run)
    return Model(config, {"tags": tags}, Params(params, curve), prepared)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """Gives each sentence its heads, and a binary tree."""
    order = model.config.order
    return decode(model, _scorer, order, model.config.punctuation, sentences, run)


def marginals(model: Model, sentences: Sequence[Sentence], run: Run) -> list:
    """Each sentence's span posteriors, with dependents taken in the model's order."""
    return posteriors(model, _scorer, model.config.order, sentences, run)


def group(rows: Rows, quartic: bool, buckets: Sequence[int]) -> list[Batch]:
    """Batches whose charts fit a CPU's cache, the slowest first."""

    def size(n: int) -> int:
        headed = quartic and n <= declaration.QUARTIC_LIMIT
        return (_QUARTIC_SIZE if headed else _CUBIC_SIZE)(n)

    return batching.batches(rows.lengths, size, buckets)[::-1]


def arrays(config: Any, texts: Texts, rows: Rows, batch: Batch) -> dmv.Batch:
    """What DMV sees of a group of sentences, with the priors asked for."""
    own = config.leaves, config.rules, config.distance_penalty
    spans = priors.log_prior(priors.cues(texts, batch)) if config.punctuation else None
    arcs, roots = arc_priors.log_weights(texts, batch, *own)
    prior = Scores(*jax.device_put((arcs, roots, None, None, spans)))
    return jax.device_put(dmv.Batch(batch.pad(rows), batch.take(rows.lengths), prior))


def train(
    config: Config,
    rows: Rows,
    batches: Sequence[dmv.Batch],
    tags: int,
    chart: dmv.Chart,
    run: Run,
) -> training.Result:
    """Runs EM on prepared batches, with any chart."""
    bound = functools.partial(functools.partial, smoothing=float(config.smoothing))

    def init(start: str, key: Any) -> dmv.Params:
        params = bound(dmv.init)(start, batches, tags, key=key)
        return params if config.valence else dmv.m_step(params, valence=False)

    e_step = functools.partial(dmv.e_step, chart=chart)
    m_step = bound(dmv.m_step, valence=config.valence)
    step = em.step(e_step, m_step, bound(dmv.log_prior), batches, len(rows.values))
    return em.train(config, init, step, run)


def decode(
    model: Model,
    scorer: Scorer,
    order: str,
    quartic: bool,
    sentences: Sequence[Sentence],
    run: Run,
    head_choice: bool = False,
) -> Columns:
    """The sentences with heads and trees.

    Without the headed chart, the heads come first and the brackets follow from them.
    """
    config, limit = model.config, declaration.QUARTIC_LIMIT
    texts, rows = inference.read(model, sentences, run)
    groups = group(rows, quartic, batching.single_pass(limit))
    scores, hard = scorer(model, texts, rows, groups), config.decoder == "best"
    if quartic:
        long = int(np.sum(rows.lengths > limit))
        run.note(f"Sentences over {limit} words, parsed without phrase scores", long)

    def parse_batch(i: int) -> inference.Decoded:
        batch, lengths = groups[i], groups[i].take(rows.lengths)
        own = order if quartic and batch.n <= limit else None
        spans, heads = decoding.heads(scores(i), lengths, own, hard, head_choice)
        if spans is None:
            sides = "right-first" if order == "free" else order
            seeds = ccm_method.seeds(config.seed, texts, batch)
            spans = decoding.projections(np.asarray(heads), lengths, sides, seeds)
        return inference.Decoded(spans, heads)

    found = inference.results(parse_batch, groups, range(len(groups)), run)
    return inference.parses(sentences, texts.kept, found, heads=True)


def posteriors(
    model: Model,
    scorer: Scorer,
    order: str,
    sentences: Sequence[Sentence],
    run: Run,
    head_choice: bool = False,
) -> list[np.ndarray]:
    """Each sentence's span marginals in the headed chart."""
    limit = declaration.QUARTIC_LIMIT
    texts, rows = inference.read(model, sentences, run)
    for i in np.flatnonzero(rows.lengths > limit).tolist():
        raise InputError(
            f"{sentences[i].place}: {rows.lengths[i]} words, past the limit of {limit} "
            f"for the span marginals of {model.name}; split the sentence"
        )
    groups = group(rows, True, batching.single_pass(limit))
    scores = scorer(model, texts, rows, groups)
    chart = decoding.chart(order, head_choice=head_choice)

    def of_batch(i: int) -> Any:
        parts = scores(i)
        if parts.spans is None:
            parts = parts._replace(spans=jax.numpy.zeros_like(parts.arcs))
        return chart(parts, groups[i].take(rows.lengths))[1].spans

    found = inference.results(of_batch, groups, range(len(groups)), run)
    return inference.over_tokens(texts.kept, found)


def _scorer(
    model: Model, texts: Texts, rows: Rows, groups: list[Batch]
) -> Callable[[int], Scores]:
    params = jax.device_put(model.params.dmv)
    return lambda i: dmv.scores(params, arrays(model.config, texts, rows, groups[i]))
