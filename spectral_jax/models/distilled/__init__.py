"""The distilled parser: small grammars that start from the vote of weaker parsers."""

import dataclasses
from typing import NamedTuple

import lazy_loader
import numpy as np
from jaxtyping import ArrayLike, Bool, Float, Int

from spectral_jax import settings
from spectral_jax.charts.factored import Grammar
from spectral_jax.distillation import description, terminals
from spectral_jax.errors import InputError
from spectral_jax.models import Model, labelling, preparation
from spectral_jax.models.teachers import TEACHERS, WEIGHTS
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.text.roles import Roles

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "fitting": ["fit"],
        "parsing": ["log_probabilities", "marginals", "parse", "score"],
        "sampling": ["sample"],
    },
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """Distilled parser settings; the defaults serve every language tried."""

    states: int = setting(64, "Phrase categories.", at_least=1, at_most=1024)
    students: int = setting(6, "Grammars, which vote.", at_least=1, at_most=64)
    views: int = setting(
        8,
        "The most sets of tags that the students take in turn: the text's own, if any, "
        "and then different inductions of word classes.",
        at_least=1,
        at_most=16,
    )
    epochs: int = setting(12, "Rounds of 5,000 sentences.", at_least=1)
    lexicon: int = setting(
        768, "The most words to tell apart from their tags.", at_least=0, at_most=50_000
    )
    teachers: tuple[str, ...] = settings.like(
        TEACHERS, ("rule", "edges", "spectral", "dmv-ccm")
    )
    weights: tuple[float, ...] = settings.like(WEIGHTS)
    direction: str = setting(
        "auto",
        "Where the language puts its heads; by default, the text decides.",
        choices=("auto", "head-initial", "head-final"),
    )
    prior: bool = setting(True, "Give the students the span prior.")
    syntax: bool = setting(
        True, "Look for finite verbs and chunks, and favour clauses."
    )
    tags: str = preparation.tags_setting("fine")
    tag_map: str | None = preparation.tag_map_setting()
    max_length: int = setting(
        30, "Learn from sentences of at most this many words.", at_least=2, at_most=100
    )
    seed: int = settings.seed()
    labels: bool = settings.like(labelling.LABELS)
    confidence: bool = settings.like(labelling.CONFIDENCE)

    def __post_init__(self) -> None:
        settings.check(self)
        if self.weights and len(self.weights) != len(self.teachers):
            raise InputError(f"give one weight for each of {','.join(self.teachers)}")


class Views(NamedTuple):
    """For each view of the text, the tag and the roles of each terminal."""

    tags: Int[ArrayLike, "views v"]
    roles: Roles


class Params(NamedTuple):
    """What the fit learned.

    Attributes:
      grammars: One for each student, stacked. For a head-final language they generate
        from right to left. They take the views in turn.
      single: The probability of each terminal as a whole sentence.
      terminals: What the terminals of the first view stand for.
      edges: The `Roles.edges` of its tags, in a file without `views`.
      head_final: The language's direction.
      weights: The weight that each teacher had.
      clitic_penalty: That of the prior; files from before it existed have none.
      views: Empty in files from before there were several; use `views_of`.
    """

    grammars: Grammar
    single: Float[ArrayLike, " v"]
    terminals: terminals.Terminals
    edges: Float[ArrayLike, "t 2"]
    head_final: Bool[ArrayLike, ""]
    weights: Float[ArrayLike, " teachers"]
    clitic_penalty: Float[ArrayLike, ""] = np.float32(0)
    views: Views = Views(np.zeros(0), Roles.of_edges(np.zeros((0, 2))))


def views_of(params: Params) -> Views:
    """A model's views. An earlier file has one, with no verbs or chunks."""
    if np.size(params.views.tags):
        return params.views
    tags = np.asarray(params.terminals.tags)[None]
    return Views(tags, Roles.of_edges(np.asarray(params.edges)[tags]))


def first_view(params: Params) -> Grammar:
    """The stacked grammars whose terminals are `params.terminals`."""
    views = np.shape(views_of(params).tags)[0]
    return Grammar(*(np.asarray(stacked)[::views] for stacked in params.grammars))


def key(name: str, view: int) -> str:
    """The name of a view's vocabulary of `tags` or `words`."""
    return f"{name} {view}" if view else name


def describe(model: Model) -> list[Table]:
    """The teachers' weights, and the typical phrases of the categories in `labels`."""
    params, head_final = model.params, bool(model.params.head_final)
    first = Grammar(*(stacked[0] for stacked in params.grammars))
    names = terminals.names(model.vocabularies, params.terminals)
    return [
        description.teachers(model.config.teachers, params.weights, head_final),
        *description.verbs(model.vocabularies["tags"], views_of(params).roles.take(0)),
        description.categories(first, names, head_final),
    ]


def require(model: Model) -> Params:
    """A distilled model's parameters; another model is an error."""
    if model.name != "distilled":
        raise InputError(f"this needs a distilled model's grammar, not {model.name}")
    return model.params
