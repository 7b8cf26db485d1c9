"""The product of DMV and CCM (Klein and Manning 2004)."""

import dataclasses
from typing import NamedTuple

import lazy_loader
from jaxtyping import ArrayLike, Float

from spectral_jax import settings
from spectral_jax.em import parameters, yields
from spectral_jax.models import Model, ccm, dmv, preparation
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.text import arc_priors
from spectral_jax.training.em import ITERATIONS, RESTARTS, TOLERANCE, curve_table

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"method": ["fit", "marginals", "parse", "span_marginals"]}
)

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
    smoothing: float = settings.like(dmv.SMOOTHING)
    constituent_smoothing: float = settings.like(ccm.CONSTITUENT_SMOOTHING)
    distituent_smoothing: float = settings.like(ccm.DISTITUENT_SMOOTHING)
    punctuation: bool = settings.like(ccm.PUNCTUATION)
    leaves: str = settings.like(arc_priors.LEAVES)
    rules: float = settings.like(arc_priors.RULES)
    distance_penalty: float = settings.like(arc_priors.DISTANCE_PENALTY)
    iterations: int = settings.like(ITERATIONS)
    tolerance: float = settings.like(TOLERANCE)
    restarts: int = settings.like(RESTARTS)
    tags: str = preparation.tags_setting("fine")
    tag_map: str | None = preparation.tag_map_setting()
    max_length: int | None = preparation.max_length_setting(10)
    seed: int = settings.seed()
    decoder: str = settings.like(ccm.DECODER)

    def __post_init__(self) -> None:
        settings.check(self)
        dmv.check_length(self.max_length, "dmv-ccm")


class Params(NamedTuple):
    """Both factors' tables, CCM's yields, and the objective at each iteration."""

    dmv: parameters.Dmv
    ccm: parameters.Ccm
    trie: yields.Trie
    curve: Float[ArrayLike, " iterations"]


def describe(model: Model) -> list[Table]:
    """What each factor has learned, and the training curve."""
    params, tags = model.params, model.vocabularies["tags"]
    return [
        *ccm.tables(params.ccm, params.trie, tags),
        *dmv.tables(params.dmv, tags),
        curve_table(params.curve),
    ]
