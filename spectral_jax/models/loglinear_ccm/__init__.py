"""CCM with features, for long sentences (Golland, DeNero and Uszkoreit 2012)."""

import dataclasses
from typing import NamedTuple

import lazy_loader
import numpy as np
from jaxtyping import ArrayLike, Float

from spectral_jax import settings
from spectral_jax.em import parameters, yields
from spectral_jax.models import Model, ccm, preparation
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.training.em import ITERATIONS, RESTARTS, TOLERANCE, curve_table

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"method": ["fit", "marginals", "parse"]}
)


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
    punctuation: bool = settings.like(ccm.PUNCTUATION)
    iterations: int = settings.like(ITERATIONS)
    tolerance: float = settings.like(TOLERANCE)
    restarts: int = settings.like(RESTARTS)
    tags: str = preparation.tags_setting("fine")
    tag_map: str | None = preparation.tag_map_setting()
    max_length: int | None = preparation.max_length_setting(40)
    seed: int = settings.seed()
    decoder: str = settings.like(ccm.DECODER)
    random_heads: bool = settings.like(ccm.RANDOM_HEADS)

    def __post_init__(self) -> None:
        settings.check(self)


class Params(NamedTuple):
    """The weights, the yields that they range over, and each step's objective."""

    weights: parameters.Weights
    support: parameters.Support
    trie: yields.Trie
    curve: Float[ArrayLike, " iterations"]


def describe(model: Model) -> list[Table]:
    """The likeliest constituents and their contexts, and the training curve."""
    params, tags = model.params, model.vocabularies["tags"]
    logits = parameters.logits(params.weights, params.support)
    tables = parameters.Ccm(
        *(x - np.logaddexp.reduce(np.reshape(x, (-1, 2)), dtype=float) for x in logits)
    )
    return [
        *ccm.tables(tables, params.trie, tags),
        curve_table(params.curve),
    ]
