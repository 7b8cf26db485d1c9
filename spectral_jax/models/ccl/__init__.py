"""Common cover links (Seginer 2007): a fast incremental parser of plain words."""

import dataclasses

import lazy_loader
import numpy as np

from spectral_jax import settings
from spectral_jax.cover_links.lexicon import LEFT, RIGHT, Arrays, Lexicon
from spectral_jax.models import Model, preparation
from spectral_jax.settings import setting
from spectral_jax.tables import Table

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"method": ["fit", "parse"]}
)

Params = Arrays

_WORDS_SHOWN, _LABELS_SHOWN = 20, 3


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """The defaults are those of Seginer's program."""

    marks: str = setting(
        "penn",
        "What counts as punctuation: Seginer's list of Penn Treebank tokens, or the "
        "marks of every script.",
        choices=("penn", "unicode"),
    )
    shuffle: bool = setting(
        False, "Learn from the sentences in a random order, and not as they are given."
    )
    max_length: int | None = preparation.max_length_setting(None)
    seed: int = settings.seed()

    def __post_init__(self) -> None:
        settings.check(self)


def describe(model: Model) -> list[Table]:
    """What the commonest words have learned about each of their sides."""
    words, params = model.vocabularies["words"], model.params
    lexicon, visits = Lexicon(params), params.counts[params.points[:-1:2], 0]
    commonest = np.argsort(-visits, kind="stable")[:_WORDS_SHOWN].tolist()

    def cells(word: int, side: int) -> list[str]:
        point = lexicon[word][side][0]
        shares = np.array([point.stops, point.beta, point.gamma]) / max(point.visits, 1)
        kinds = (
            [words[label >> 1] for label in point.leaders if label & 1 == kind]
            for kind in (side, 1 - side)
        )
        return [
            *(f"{share:.2f}" for share in shares),
            *(" ".join(labels[:_LABELS_SHOWN]) for labels in kinds),
        ]

    return [
        Table(
            f"The {name} side of the commonest words",
            ["Word", "Stop", "Out", "In", "Neighbours", "Similar words"],
            [[words[word], *cells(word, side)] for word in commonest],
            caption="Stop is the share of uses with no neighbour there. A positive "
            "Out favours links from the word, and a positive In links to it.",
        )
        for side, name in ((LEFT, "left"), (RIGHT, "right"))
    ]
