"""The dependency model with valence (Klein and Manning 2004)."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import lazy_loader
import numpy as np
from jaxtyping import ArrayLike, Float

from spectral_jax import settings
from spectral_jax.em import parameters
from spectral_jax.em.parameters import GO
from spectral_jax.errors import InputError
from spectral_jax.models import Model, ccm, preparation
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.text import arc_priors
from spectral_jax.training.em import ITERATIONS, RESTARTS, TOLERANCE, curve_table

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"method": ["fit", "marginals", "parse"]}
)

HEADS = True
QUARTIC_LIMIT = 100
"""The most words for the headed chart. Longer sentences get the cubic one."""
STARTS = ("harmonic", "uniform", "random")
SMOOTHING = setting(0.1, "Added to each of DMV's counts.", at_least=0, at_most=1e9)
_TAGS = preparation.tags_setting("fine").metadata
_SHOWN = 15


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """DMV's settings; the defaults are those of Klein and Manning, lightly smoothed."""

    init: str = setting("harmonic", "Where EM starts.", choices=STARTS)
    em: str = setting(
        "soft", "Count all trees, or only the best one.", choices=("soft", "hard")
    )
    valence: bool = setting(
        True, "Learn when to stop; without it, the model of Carroll and Charniak."
    )
    smoothing: float = settings.like(SMOOTHING)
    punctuation: bool = settings.like(ccm.PUNCTUATION)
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
    max_length: int | None = preparation.max_length_setting(10)
    seed: int = settings.seed()
    decoder: str = settings.like(ccm.DECODER)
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
            check_length(self.max_length, "dmv with punctuation")


class Params(NamedTuple):
    """The tables, whose last tag is any other, and the objective at each iteration."""

    dmv: parameters.Dmv
    curve: Float[ArrayLike, " iterations"]


def describe(model: Model) -> list[Table]:
    """The likeliest roots and attachments, and the training curve."""
    params, tags = model.params, model.vocabularies["tags"]
    return [*tables(params.dmv, tags), curve_table(params.curve)]


def tables(params: parameters.Dmv, tags: Sequence[str]) -> list[Table]:
    """The likeliest roots, and what the commonest tags take on each side."""
    root, attach, valence = map(np.asarray, params)
    names = [*tags, ccm.OTHER_TAG]

    def likeliest(distribution: np.ndarray, count: int) -> list[list[str]]:
        order = np.argsort(-distribution, kind="stable")[:count]
        return [[names[tag], f"{distribution[tag]:.2f}"] for tag in order]

    attachments = [
        [
            name,
            side_name,
            *(f"{p:.2f}" for p in valence[head, side, :, GO]),
            ", ".join(map(" ".join, likeliest(attach[head, side], 3))),
        ]
        for head, name in enumerate(tags[:_SHOWN])
        for side, side_name in enumerate(("left", "right"))
    ]
    return [
        Table("Likeliest roots", ["Tag", "Probability"], likeliest(root, 5)),
        Table(
            "Likeliest attachments of the commonest tags",
            ["Head", "Side", "P(takes one)", "P(takes more)", "Dependents"],
            attachments,
        ),
    ]


def check_length(max_length: int | None, what: str) -> None:
    """Refuses to train the headed chart on sentences that would take it hours."""
    if max_length is None or max_length > QUARTIC_LIMIT:
        raise InputError(
            f"max_length must be at most {QUARTIC_LIMIT} for {what}, got {max_length}"
        )
