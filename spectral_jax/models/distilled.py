"""The distilled parser: small grammars that start from the vote of weaker parsers."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, Bool, Float

from spectral_jax import api, batching, settings
from spectral_jax.charts import factored
from spectral_jax.corpus import punctuation
from spectral_jax.distillation import (
    description,
    generation,
    jury,
    schooling,
    teachers,
    terminals,
)
from spectral_jax.distillation.reader import Reader
from spectral_jax.errors import InputError
from spectral_jax.models import Model, inference, preparation
from spectral_jax.progress import OnStep, Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.text import direction


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """Distilled parser settings; the defaults serve every language tried."""

    states: int = setting(64, "Phrase categories.", at_least=1, at_most=1024)
    students: int = setting(4, "Grammars, which vote.", at_least=1, at_most=64)
    epochs: int = setting(12, "Rounds of 5,000 sentences.", at_least=1)
    lexicon: int = setting(
        768, "The most words to tell apart from their tags.", at_least=0, at_most=50_000
    )
    teachers: tuple[str, ...] = setting(
        ("rule", "edges", "spectral", "dmv-ccm"),
        "The parsers whose vote starts the students off.",
        choices=tuple(teachers.TEACHERS),
    )
    weights: tuple[float, ...] = setting(
        (), "One for each teacher; by default, their agreement decides.", above=0
    )
    direction: str = setting(
        "auto",
        "Where the language puts its heads; by default, the text decides.",
        choices=("auto", "head-initial", "head-final"),
    )
    prior: bool = setting(True, "Give the students the span prior.")
    tags: str = preparation.tags_setting("fine")
    tag_map: str | None = preparation.tag_map_setting()
    max_length: int = setting(
        30, "Learn from sentences of at most this many words.", at_least=2, at_most=100
    )
    seed: int = settings.seed()
    labels: bool = setting(False, "Label phrases by category: NT-7.", decoding=True)
    confidence: bool = setting(
        False, "Add each phrase's probability to its label: X=0.93.", decoding=True
    )

    def __post_init__(self) -> None:
        settings.check(self)
        if self.weights and len(self.weights) != len(self.teachers):
            raise InputError(f"give one weight for each of {','.join(self.teachers)}")


class Params(NamedTuple):
    """What the fit learned.

    Attributes:
      grammars: One for each student, stacked. For a head-final language they generate
        from right to left.
      single: The probability of each terminal as a whole sentence.
      terminals: What the terminals stand for.
      edges: The prior's table of the tags that begin and end phrases.
      head_final: The language's direction.
      weights: The weight that each teacher had.
    """

    grammars: factored.Grammar
    single: Float[ArrayLike, " v"]
    terminals: terminals.Terminals
    edges: Float[ArrayLike, "t 2"]
    head_final: Bool[ArrayLike, ""]
    weights: Float[ArrayLike, " teachers"]


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """Consults the teachers and trains the students."""
    prepared, texts = preparation.prepare(config, sentences, run, shortest=1)
    if all(len(text.words) == 1 for text in texts):
        raise InputError("nothing to learn from: no sentence has 2 to max_length words")
    head_final = config.direction == "head-final"
    if config.direction == "auto" and direction.is_head_final(texts):
        run.note("The text looks head-final, and is read so (see --direction)")
        head_final = True
    texts = list(map(direction.mirrored, texts)) if head_final else texts
    grammars, reader, weights = schooling.train(
        config, prepared, texts, head_final, run
    )
    vocabularies, table = reader.vocabularies, reader.terminals
    alone = terminals.encode(
        vocabularies, table, (t for t in texts if len(t.words) == 1)
    )
    chance = np.divide(table.counts, np.sum(table.counts))
    single = np.bincount(batching.flatten(alone), minlength=len(chance)) + chance
    params = Params(
        grammars,
        single / (len(texts) + 1),
        table,
        reader.edges,
        reader.head_final,
        weights,
    )
    return Model(config, vocabularies, params, prepared)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> list[Sentence]:
    """Gives each sentence the tree whose spans the students believe in most."""
    config, (texts, _) = model.config, inference.read(model, sentences, run)
    trees = jury.phrases(
        model.params.grammars,
        _reader(model),
        texts,
        run,
        labels=config.labels,
        confidence=config.confidence,
    )
    return list(map(preparation.restore, sentences, texts, trees))


def score(
    model: Model, sentences: Sequence[Sentence], *, on_step: OnStep | None = None
) -> list[tuple[float, int]]:
    """Each sentence's log-probability, as the students' mean, and its number of words.

    The probability is that of the terminals, without punctuation and without the prior.
    """
    _require_grammar(model)
    params, run = model.params, Run(on_step)
    texts, _ = inference.read(model, list(api.checked(sentences)), run)
    found = jury.log_probabilities(params.grammars, _reader(model), texts, run)
    single = np.asarray(params.single)
    totals = {i: total + np.log1p(-single.sum()) for i, total in found.items()}
    short = [i for i in range(len(texts)) if i not in found]
    rows = terminals.encode(
        model.vocabularies, params.terminals, (texts[i] for i in short)
    )
    totals |= {i: np.log(single[row]).sum() for i, row in zip(short, rows)}
    return [(float(totals[i]), len(text.words)) for i, text in enumerate(texts)]


def sample(model: Model, count: int, seed: int = 0) -> Iterator[Sentence]:
    """Draws sentences with their trees, each from one of the students."""
    _require_grammar(model)
    params, random = model.params, np.random.default_rng(seed)
    drawn = generation.sentences(params.grammars, params.single, random)
    for row, phrases in itertools.islice(drawn, count):
        pairs = [
            terminals.spell(model.vocabularies, params.terminals, i, random)
            for i in row
        ]
        n = len(row)
        if params.head_final:
            pairs, phrases = pairs[::-1], direction.mirrored_phrases(phrases, n)
        words, tags = zip(*pairs)
        tree = punctuation.restore_tree(phrases, range(n), n)
        yield Sentence(words, tags, tree=tree)


def describe(model: Model) -> list[Table]:
    """The teachers' weights, and the typical phrases of the categories in `labels`."""
    params, head_final = model.params, bool(model.params.head_final)
    first = jax.tree.map(lambda stacked: stacked[0], params.grammars)
    names = terminals.names(model.vocabularies, params.terminals)
    return [
        description.teachers(model.config.teachers, params.weights, head_final),
        description.categories(first, names, head_final),
    ]


def _require_grammar(model: Model) -> None:
    if model.name != "distilled":
        raise InputError(f"this needs a distilled model's grammar, not {model.name}")


def _reader(model: Model) -> Reader:
    params = model.params
    return Reader(
        model.vocabularies,
        params.terminals,
        params.edges,
        params.head_final,
        model.config.prior,
    )
