"""The distilled parser's settings, and what a fitted one holds."""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Bool, Float, Int

from spectral_jax import columns, settings
from spectral_jax.charts.factored import Grammar
from spectral_jax.columns import ragged
from spectral_jax.corpus import tokens
from spectral_jax.distillation import description, terminals
from spectral_jax.errors import InputError
from spectral_jax.grammars import rules, summary
from spectral_jax.models import Model, labelling, preparation
from spectral_jax.models.teachers import TEACHERS, WEIGHTS
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.text.roles import Roles

_CAVEAT = "The rules are the first student's, without the span prior."


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """Distilled parser settings; the defaults serve every language tried."""

    states: int = setting(64, "Phrase categories.", at_least=1, at_most=1024)
    students: int = setting(
        6, "Grammars, whose marginals are averaged.", at_least=1, at_most=64
    )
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
    symbols: bool = preparation.symbols_setting()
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


class StoredRoles(NamedTuple):
    """The fields of `Roles`, in order, under the names that model files use."""

    verb: ArrayLike
    linker: ArrayLike
    opener: ArrayLike
    closer: ArrayLike
    leaner: ArrayLike
    trailer: ArrayLike
    edges: ArrayLike


class Views(NamedTuple):
    """For each view of the text, the tag and the roles of each terminal."""

    tags: Int[ArrayLike, "views v"]
    roles: StoredRoles


class Params(NamedTuple):
    """What the fit learned.

    Attributes:
      grammars: One for each student, stacked. For a head-final language they generate
        from right to left. They take the views in turn.
      single: The probability of each terminal as a whole sentence.
      terminals: What the terminals of the first view stand for.
      head_final: The language's direction.
      weights: The weight that each teacher had.
      views: Each view's tags and roles.
      clitic_penalty: The prior's penalty for starting at a clitic.
      decodes_marks: Whether punctuation also adjusts the marginals in decoding.
      edges: Empty, once `upgrade` has read it.
    """

    grammars: Grammar
    single: Float[ArrayLike, " v"]
    terminals: terminals.Terminals
    head_final: Bool[ArrayLike, ""]
    weights: Float[ArrayLike, " teachers"]
    views: Views = Views(np.zeros(0), StoredRoles(*np.zeros((7, 0))))
    clitic_penalty: Float[ArrayLike, ""] = np.float32(0)
    decodes_marks: Bool[ArrayLike, ""] = np.True_
    edges: Float[ArrayLike, "t 2"] = np.zeros((0, 2), np.float32)


def upgrade(model: Model) -> Model:
    """A loaded model in today's form, which parses as it did when it was saved.

    Release 0.2.0 had one view, whose only roles were each tag's `edges`.
    """
    old = model.params
    if np.size(old.views.tags):
        return model
    tags = old.terminals.tags[None]
    views = Views(tags, StoredRoles(*Roles.of_edges(old.edges[tags])))
    params = old._replace(views=views, decodes_marks=np.False_, edges=old.edges[:0])
    return dataclasses.replace(model, params=params)


def key(name: str, view: int) -> str:
    """The name of a view's vocabulary of `tags` or `words`."""
    return f"{name} {view}" if view else name


def tables(model: Model, student: int) -> rules.Tables:
    """A student's grammar, turned to generate from left to right."""
    root, *sides = (stacked[student] for stacked in model.params.grammars)
    sides = [each[:, ::-1] if model.params.head_final else each for each in sides]
    single = model.params.single
    return rules.Tables(Grammar(root * (1 - single.sum()), *sides), single)


def as_pcfg(model: Model) -> tuple[rules.PCFG, str]:
    """The first student's rules over words alone, and a line that says so."""
    names, t = _names(model), len(model.vocabularies["tags"]) + 1
    if model.config.symbols:
        return _with_words(model, names), _CAVEAT
    # A grammar in a file has no tags to tell rare words, or marks from words.
    known = ("<unk>" if tokens.is_punctuation(word) else word for word in names[t:])
    return _with_words(
        model, [*["<unk>"] * t, *known]
    ), f"{_CAVEAT} Rare words are <unk>."


def describe(model: Model) -> list[Table]:
    """The teachers' weights, and the first student's typical phrases and rules."""
    params, head_final = model.params, bool(model.params.head_final)
    root, phrases, words = (stacked[0] for stacked in params.grammars)
    names = _names(model)
    first = Grammar(root, phrases, words[: len(names)])
    return [
        description.teacher_weights(model.config.teachers, params.weights, head_final),
        *description.verbs(model.vocabularies["tags"], params.views.roles.verb[0]),
        description.categories(first, names, head_final),
        summary.table(_with_words(model, names), _CAVEAT),
    ]


def _names(model: Model) -> list[str]:
    """Each terminal's word or symbol, or else its tag in angle brackets."""
    tags = model.vocabularies["tags"]
    rare = (
        [*tags, "<unk>"] if model.config.symbols else map("<{}>".format, [*tags, "?"])
    )
    return [*rare, *model.vocabularies["words"]]


def _with_words(model: Model, names: list[str]) -> rules.PCFG:
    """The first student's rules, in which the terminals of one name are one word."""
    (grammar, single), (ids, words) = tables(model, 0), columns.intern(names)
    emitted = np.column_stack([single, grammar.terminals.reshape(len(single), -1)])
    pooled = ragged.sums(ids, emitted[: len(ids)], len(words))
    grammar = grammar._replace(terminals=pooled[:, 1:].reshape(len(words), 2, -1))
    return rules.of_tables(rules.Tables(grammar, pooled[:, 0]), words.tolist())
