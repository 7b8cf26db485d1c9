"""Neural PCFGs from plain words: dense, low-rank or independent rules, or compound."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float, Int

from spectral_jax import settings
from spectral_jax.errors import InputError
from spectral_jax.grammars import summary
from spectral_jax.grammars.rules import label
from spectral_jax.models import Model, labelling, preparation
from spectral_jax.models.neural_pcfg.parsing import (
    as_pcfg,
    log_probabilities,
    marginals,
    parse,
    sample,
    surprisal,
)
from spectral_jax.models.teachers import TEACHERS, WEIGHTS
from spectral_jax.neural import Architecture, lexicon
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table

__all__ = [
    "Config",
    "Params",
    "as_pcfg",
    "describe",
    "fit",
    "log_probabilities",
    "marginals",
    "parse",
    "sample",
    "surprisal",
]

_FORM = {field.name: field for field in dataclasses.fields(Architecture)}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """Neural PCFG settings; the defaults suit a laptop, and are below the papers'."""

    rules: str = settings.like(_FORM["rules"])
    compound: bool = settings.like(_FORM["compound"])
    states: int | None = setting(
        None, "Phrase categories: 60; 30 if dense; 15 if also compound.", at_least=1
    )
    preterminals: int | None = setting(
        None, "Word categories: 120; 60 if dense; 30 if also compound.", at_least=1
    )
    rank: int = settings.like(_FORM["rank"])
    dimension: int = settings.like(_FORM["dimension"])
    latent: int = settings.like(_FORM["latent"])
    encoder: int = settings.like(_FORM["encoder"])
    vocabulary: int = setting(3000, "The most words to tell apart.", at_least=0)
    min_count: int = setting(2, "Rarer words count as unknown.", at_least=1)
    endings: bool = setting(True, "Tell unknown words apart by their endings.")
    symbols: bool = preparation.symbols_setting()
    max_length: int = setting(
        40, "Learn from sentences of at most this many words.", at_least=2, at_most=200
    )
    curriculum: int | None = setting(
        None, "Start from this many words, and add one in each epoch.", at_least=2
    )
    epochs: int = setting(12, "The most epochs.", at_least=1)
    epoch_words: int = setting(
        100_000, "An epoch stops short of the whole text at this many.", at_least=1
    )
    patience: int = setting(
        3, "Stop after so many epochs without a lower held-out perplexity.", at_least=1
    )
    restarts: int = setting(
        0,
        "Further random starts; that of the lowest held-out perplexity is kept.",
        at_least=0,
        at_most=100,
    )
    held_out: float = setting(
        0.05,
        "The share of the sentences, up to 2,000, that chooses the epoch.",
        above=0,
        at_most=0.5,
    )
    batch_size: int = setting(16, "Sentences in each step.", at_least=1)
    learning_rate: float = setting(0.002, "Adam's.", above=0)
    precision: str = setting(
        "highest",
        "Of matrix products on a GPU or TPU: full float32, or the device's faster one.",
        choices=("highest", "default"),
    )
    teachers: tuple[str, ...] = settings.like(TEACHERS)
    weights: tuple[float, ...] = settings.like(WEIGHTS)
    focus: float = setting(
        4.0, "The log weight of a span that all teachers have.", above=0, at_most=50
    )
    seed: int = settings.seed()
    gigabytes: float = setting(
        8.0, "Refuse sizes that are estimated to need more.", above=0, decoding=True
    )
    labels: bool = settings.like(labelling.LABELS)
    confidence: bool = settings.like(labelling.CONFIDENCE)

    def __post_init__(self) -> None:
        settings.check(self)
        # Dense rules cost the cube of these sizes, for each sentence if compound.
        divisor = (4 if self.compound else 2) if self.rules == "dense" else 1
        for name in "states", "preterminals":
            if getattr(self, name) is None:
                object.__setattr__(self, name, getattr(Architecture, name) // divisor)
        if self.weights and len(self.weights) != len(self.teachers):
            raise InputError("give one of --weights for each of --teachers")

    @property
    def architecture(self) -> Architecture:
        """The settings that `neural.init` takes."""
        return Architecture(**{name: getattr(self, name) for name in _FORM})


class Params(NamedTuple):
    """What the fit learned, and what `describe` shows of it.

    Attributes:
      networks: The weights of `neural.init`, over the vocabulary `tags` and padding.
      single: The probability of each terminal as a whole sentence.
      curve: The held-out log-probability per word and sentence end, after each epoch.
      shares: The weight that each teacher had.
      uses: Each category's phrases per sentence. The vocabulary `phrases` has examples.
      emitted: Each preterminal's likeliest terminals.
    """

    networks: dict[str, Any]
    single: Float[ArrayLike, " v"]
    curve: Float[ArrayLike, " epochs"]
    shares: Float[ArrayLike, " teachers"]
    uses: Float[ArrayLike, " k"]
    emitted: Int[ArrayLike, "t top"]


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """The model learned from the sentences' words."""
    from spectral_jax.models.neural_pcfg import fitting  # Parsing needs no Optax.

    return fitting.fit(config, sentences, run)


def describe(model: Model) -> list[Table]:
    """The held-out perplexities, the categories' phrases and words, and the rules."""
    params, names = model.params, lexicon.names(model.vocabularies["tags"])
    kept, phrases = np.argmax(params.curve), model.vocabularies["phrases"]
    curve = [
        [str(i + 1), f"{perplexity:.1f}", "kept" * int(i == kept)]
        for i, perplexity in enumerate(np.exp(-params.curve))
    ]
    teachers = [[n, f"{w:.2f}"] for n, w in zip(model.config.teachers, params.shares)]
    categories = [
        [label(i), f"{params.uses[i]:.2f}", phrases[i]]
        for i in np.argsort(-params.uses, kind="stable").tolist()
        if phrases[i]
    ]
    words = [
        [f"T-{i}", " ".join(names[each] for each in row)]
        for i, row in enumerate(params.emitted)
    ]
    tables = [
        Table("Training curve", ["epoch", "held-out perplexity", ""], curve),
        Table("Teachers", ["teacher", "weight"], teachers),
        Table(
            "Categories",
            ["label", "per sentence", "commonest phrases"],
            categories,
            "From the parses of some short training sentences.",
        ),
        Table("Preterminals", ["label", "likeliest words"], words),
        summary.table(*as_pcfg(model)),
    ]
    return [each for each in tables if each.rows]
