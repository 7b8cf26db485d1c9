"""The constituent-context model (Klein and Manning 2002)."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import lazy_loader
import numpy as np
from jaxtyping import ArrayLike, Float

from spectral_jax import settings
from spectral_jax.em import parameters, yields
from spectral_jax.em.parameters import CONSTITUENT, DISTITUENT, SMOOTHING
from spectral_jax.models import Model, preparation
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.training.em import ITERATIONS, RESTARTS, TOLERANCE, curve_table

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"method": ["fit", "marginals", "parse"]}
)

OTHER_TAG = "(other)"
PUNCTUATION = setting(
    False,
    "Penalise phrases that run over a comma or the like, or across the split "
    "between subject and verb, in training and in parsing.",
)
DECODER = setting(
    "minimum-risk",
    "The likeliest tree, or the one with the most correct parts in expectation.",
    choices=("best", "minimum-risk"),
    decoding=True,
)
RANDOM_HEADS = setting(
    False,
    "Give dependencies too, with either half of each phrase as its head at random.",
    decoding=True,
)
CONSTITUENT_SMOOTHING, DISTITUENT_SMOOTHING = (
    setting(
        count,
        f"Added to each yield's and context's count as a {name}.",
        at_least=1e-9,
        at_most=1e9,
    )
    for name, count in zip(("constituent", "distituent"), SMOOTHING)
)
_SHOWN = 15


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """CCM's settings; the defaults are those of Klein and Manning."""

    init: str = setting(
        "split", "Where EM starts.", choices=("split", "uniform", "random")
    )
    constituent_smoothing: float = settings.like(CONSTITUENT_SMOOTHING)
    distituent_smoothing: float = settings.like(DISTITUENT_SMOOTHING)
    punctuation: bool = settings.like(PUNCTUATION)
    iterations: int = settings.like(ITERATIONS)
    tolerance: float = settings.like(TOLERANCE)
    restarts: int = settings.like(RESTARTS)
    tags: str = preparation.tags_setting("fine")
    tag_map: str | None = preparation.tag_map_setting()
    max_length: int | None = preparation.max_length_setting(10)
    seed: int = settings.seed()
    decoder: str = settings.like(DECODER, "best")
    random_heads: bool = settings.like(RANDOM_HEADS)

    def __post_init__(self) -> None:
        settings.check(self)


class Params(NamedTuple):
    """The tables, the yields that they number, and the objective at each iteration."""

    ccm: parameters.Ccm
    trie: yields.Trie
    curve: Float[ArrayLike, " iterations"]


def describe(model: Model) -> list[Table]:
    """The likeliest constituents and their contexts, and the training curve."""
    params, tags = model.params, model.vocabularies["tags"]
    return [*tables(params.ccm, params.trie, tags), curve_table(params.curve)]


def tables(
    params: parameters.Ccm, trie: yields.Trie, tags: Sequence[str]
) -> list[Table]:
    """The likeliest yields of two or more tags, and contexts, of constituents."""
    names = [*tags, OTHER_TAG, "◇"]
    of_yields, of_contexts = map(np.asarray, params)
    phrases = np.flatnonzero(np.asarray(trie.prefix) > yields.EMPTY)

    def name_yield(i: int) -> str:
        return " ".join(names[tag] for tag in yields.spell(trie, int(phrases[i])))

    def name_context(i: int) -> str:
        return " _ ".join(names[tag] for tag in divmod(i, len(names)))

    return [
        _likeliest("Yield", of_yields[phrases], name_yield),
        _likeliest("Context", of_contexts.reshape(-1, 2), name_context)._replace(
            caption="◇ is the sentence's edge."
        ),
    ]


def _likeliest(kind: str, table: np.ndarray, name: Callable[[int], str]) -> Table:
    order = np.argsort(-table[:, CONSTITUENT], kind="stable")[:_SHOWN].tolist()
    return Table(
        f"Likeliest {kind.lower()}s of a constituent",
        [kind, "P(· | constituent)", "P(· | distituent)"],
        [
            [
                name(i),
                *(f"{p:.2g}" for p in np.exp(table[i, [CONSTITUENT, DISTITUENT]])),
            ]
            for i in order
        ],
    )
