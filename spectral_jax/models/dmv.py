"""The dependency model with valence (Klein and Manning 2004)."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
from jaxtyping import ArrayLike, Float

from spectral_jax import settings
from spectral_jax.charts.dependencies import Scores
from spectral_jax.columns import Columns
from spectral_jax.em import decoding, description, dmv
from spectral_jax.models import Model, em_adapter, preparation
from spectral_jax.models.em_adapter import Corpus, Parser, Steps
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.text import arc_priors
from spectral_jax.training.em import ITERATIONS, RESTARTS, TOLERANCE, curve_table

HEADS = True
_TAGS = preparation.tags_setting("fine").metadata


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """DMV's settings; the defaults are those of Klein and Manning, lightly smoothed."""

    init: str = setting("harmonic", "Where EM starts.", choices=dmv.STARTS)
    em: str = setting(
        "soft", "Count all trees, or only the best one.", choices=("soft", "hard")
    )
    valence: bool = setting(
        True, "Learn when to stop; without it, the model of Carroll and Charniak."
    )
    smoothing: float = settings.like(em_adapter.DMV_SMOOTHING)
    punctuation: bool = settings.like(em_adapter.PUNCTUATION)
    leaves: str = settings.like(arc_priors.LEAVES)
    rules: float = settings.like(arc_priors.RULES)
    distance_penalty: float = settings.like(arc_priors.DISTANCE_PENALTY)
    iterations: int = settings.like(ITERATIONS)
    tolerance: float = settings.like(TOLERANCE, 1e-5)
    restarts: int = settings.like(RESTARTS)
    tags: str = setting(
        "fine",
        _TAGS["description"] + " With `words`, the commonest words are their own tags; "
        "that and --novalence give Paskin's model.",
        choices=(*_TAGS["choices"], "words"),
    )
    tag_map: str | None = preparation.tag_map_setting()
    symbols: bool = preparation.symbols_setting()
    max_length: int | None = preparation.max_length_setting(10)
    seed: int = settings.seed()
    decoder: str = settings.like(em_adapter.DECODER)
    order: str = setting(
        "both",
        "The side on which a head takes its dependents first, which decides the "
        "brackets; `both` gives each side even odds.",
        choices=("both", "right-first", "left-first"),
        decoding=True,
    )

    def __post_init__(self) -> None:
        settings.check(self)
        if self.punctuation:
            em_adapter.check_length(self.max_length, "dmv with punctuation")


class Params(NamedTuple):
    """The tables, whose last tag is any other, and the objective at each iteration."""

    dmv: dmv.Params
    curve: Float[ArrayLike, " iterations"]


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """The model that EM learns from the sentences' tags."""
    model, corpus = em_adapter.prepare(config, sentences, run, _parser(config).chart)
    batches = list(em_adapter.dmv_batches(corpus, config))
    # Always both orders, since `order` is for decoding alone.
    chart = decoding.chart("both" if config.punctuation else None, config.em == "hard")
    steps = Steps(
        functools.partial(dmv.init, valence=config.valence),
        functools.partial(dmv.e_step, chart=chart),
        functools.partial(dmv.m_step, valence=config.valence),
        dmv.log_prior,
        float(config.smoothing),
    )
    params, curve, _ = em_adapter.train(config, steps, corpus, batches, run)
    return dataclasses.replace(model, params=Params(params, curve))


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """The sentences with heads and binary trees."""
    return em_adapter.parse(model, _parser(model.config), sentences, run)


def marginals(model: Model, sentences: Sequence[Sentence], run: Run) -> list:
    """Each sentence's span posteriors, with dependents taken in the model's order."""
    return em_adapter.marginals(model, _parser(model.config), sentences, run)


def describe(model: Model) -> list[Table]:
    """The likeliest roots and attachments, and the training curve."""
    (params, curve), tags = model.params, model.vocabularies["tags"]
    return [*description.of_dmv(params, tags), curve_table(curve)]


def _parser(config: Config) -> Parser:
    # Only the quartic chart can score whole phrases.
    return Parser(_scores, "quartic" if config.punctuation else "cubic", config.order)


def _scores(model: Model, corpus: Corpus) -> Iterator[Scores]:
    params = jax.device_put(model.params.dmv)
    for batch in em_adapter.dmv_batches(corpus, model.config):
        yield dmv.scores(params, batch)
