"""The product of DMV and CCM (Klein and Manning 2004)."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, Float

from spectral_jax import batching, devices, settings, training
from spectral_jax.em import ccm, dmv, dmv_ccm, yields
from spectral_jax.models import Model, head_decoding, inference, iterative, preparation
from spectral_jax.models import ccm as ccm_model
from spectral_jax.models import dmv as dmv_model
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.text import arc_priors
from spectral_jax.text.texts import Text

HEADS = True
_chart = head_decoding.chart("free")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """The product's settings; the defaults are each factor's own."""

    init: str = setting(
        "harmonic",
        "Where EM starts; `harmonic` gives CCM its split start.",
        choices=dmv_ccm.STARTS,
    )
    smoothing: float = dmv_model.smoothing_setting()
    constituent_smoothing: float = ccm_model.smoothing_setting(ccm.CONSTITUENT)
    distituent_smoothing: float = ccm_model.smoothing_setting(ccm.DISTITUENT)
    punctuation: bool = iterative.punctuation_setting()
    leaves: str = settings.like(arc_priors.LEAVES)
    rules: float = settings.like(arc_priors.RULES)
    distance_penalty: float = settings.like(arc_priors.DISTANCE_PENALTY)
    iterations: int = iterative.iterations_setting(40)
    tolerance: float = iterative.tolerance_setting(1e-7)
    restarts: int = iterative.restarts_setting()
    tags: str = preparation.tags_setting("fine")
    tag_map: str | None = preparation.tag_map_setting()
    max_length: int | None = preparation.max_length_setting(10)
    seed: int = settings.seed()
    decoder: str = iterative.decoder_setting("minimum-risk")

    def __post_init__(self) -> None:
        settings.check(self)
        head_decoding.check_length(self.max_length, "dmv-ccm")


class Params(NamedTuple):
    """Both factors' tables, CCM's yields, and the objective at each iteration."""

    dmv: dmv.Params
    ccm: ccm.Params
    trie: yields.Trie
    curve: Float[ArrayLike, " iterations"]


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """Runs EM over bracketings with heads."""
    prepared, texts = preparation.prepare(config, sentences, run)
    tags, rows = iterative.number_tags(texts)
    trie, groups = yields.collect(rows), head_decoding.group(rows, quartic=True)
    batches = _pair(dmv_model.arrays(config, texts, rows, groups), rows, trie, groups)
    params, curve, _ = _train(config, texts, batches, trie, len(tags) + 1, run)
    stored = Params(params.dmv, params.ccm, trie, curve)
    return Model(config, {"tags": tags}, stored, prepared)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> list[Sentence]:
    """Gives each sentence its heads, and a binary tree."""
    config, stored = model.config, model.params
    params = jax.device_put(dmv_ccm.Params(stored.dmv, stored.ccm))
    texts, rows = inference.read(model, sentences, run)
    groups = head_decoding.group(rows, quartic=True, parsing=True)
    return head_decoding.parse(
        config,
        lambda batch: (dmv_ccm.scores(params, batch)[1], batch.dmv.lengths),
        "free",
        sentences,
        texts,
        groups,
        _pair(dmv_model.arrays(config, texts, rows, groups), rows, stored.trie, groups),
        run,
    )


def describe(model: Model) -> list[Table]:
    """What each factor has learned, and the training curve."""
    params, tags = model.params, model.vocabularies["tags"]
    return [
        *ccm_model.tables(params.ccm, params.trie, tags),
        *dmv_model.tables(params.dmv, tags),
        iterative.curve_table(params.curve),
    ]


def span_marginals(
    texts: Sequence[Text],
    log_prior: Callable[[batching.Batch], Float[ArrayLike, "b n n"]],
    *,
    with_ccm: bool = True,
    iterations: int = 10,
    run: Run | None = None,
) -> list[np.ndarray]:
    """Trains on the texts, and gives each one's `[start, width - 1]` span marginals.

    Args:
      texts: Prepared texts, each of at most `head_decoding.QUARTIC_LIMIT` words.
      log_prior: The log weights of the spans of a batch of these texts.
      with_ccm: If not, DMV alone, but still with its dependents in any order.
      iterations: Rounds of EM.
      run: Hears of progress; its checkpoint is left to the caller.
    """
    tags, rows = iterative.number_tags(texts)
    longest = max(2, *map(len, rows))
    config = Config(iterations=iterations, max_length=longest)
    groups = head_decoding.group(rows, quartic=True)
    run = Run(run.on_step if run else None)
    batches: list[Any] = dmv_model.arrays(config, texts, rows, groups)
    for i, (batch, group) in enumerate(zip(batches, groups)):
        prior = batch.prior._replace(spans=jax.device_put(log_prior(group)))
        batches[i] = batch._replace(prior=prior)
    if with_ccm:
        trie = yields.collect(rows)
        batches = _pair(batches, rows, trie, groups)
        params = _train(config, texts, batches, trie, len(tags) + 1, run).state
    else:
        alone = dmv_model.Config(iterations=iterations)
        params = dmv_model.train(
            alone, texts, batches, len(tags) + 1, _chart, run
        ).state

    def marginals(batch: Any) -> jax.Array:
        if with_ccm:
            return dmv_ccm.posterior(params, batch, _chart)[2]
        return _chart(dmv.scores(params, batch), batch.lengths)[1].spans

    return inference.trimmed(inference.decode(marginals, groups, batches, run), rows)


def _pair(
    of_dmv: Sequence[dmv.Batch],
    rows: Sequence[Sequence[int]],
    trie: yields.Trie,
    groups: Sequence[batching.Batch],
) -> list[dmv_ccm.Batch]:
    return list(map(dmv_ccm.Batch, of_dmv, ccm_model.arrays(rows, trie, groups)))


def _train(
    config: Config,
    texts: Sequence[Text],
    batches: Sequence[dmv_ccm.Batch],
    trie: yields.Trie,
    tags: int,
    run: Run,
) -> training.Result:
    smoothing = dmv_ccm.Smoothing(
        config.smoothing, (config.constituent_smoothing, config.distituent_smoothing)
    )

    def init(start: str, key: jax.Array) -> dmv_ccm.Params:
        return dmv_ccm.init(start, batches, np.size(trie.last), tags, smoothing, key)

    def step(params: dmv_ccm.Params) -> tuple[float, dmv_ccm.Params]:
        posterior = functools.partial(dmv_ccm.posterior, params, chart=_chart)
        of_ccm = ccm.zeros(params.ccm)

        def results() -> Iterator[tuple]:
            nonlocal of_ccm
            for batch, found in zip(batches, devices.imap(posterior, batches)):
                of_ccm = ccm_model.accumulate(of_ccm, batch.ccm, found[2])
                yield found[:2]

        log_weight, of_dmv = iterative.total(results())
        objective = float(log_weight) + float(dmv_ccm.log_prior(params, smoothing))
        return objective, dmv_ccm.m_step(dmv_ccm.Params(of_dmv, of_ccm), smoothing)

    return iterative.train(config, texts, init, step, run)
