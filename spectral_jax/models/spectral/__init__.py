"""Spectral unsupervised parsing with additive tree metrics (Parikh et al. 2014)."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float

from spectral_jax import columns, settings
from spectral_jax.embeddings import sources
from spectral_jax.embeddings.encoder import files as encoder_files
from spectral_jax.errors import InputError
from spectral_jax.models import Model, preparation
from spectral_jax.models.spectral import fitting, parsing
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.text.texts import Preparation, Texts

parse = parsing.parse
best_spans, word_distances = parsing.best_spans, parsing.word_distances

_ENGLISH_COSTS = np.array([10, 0, 0, -0.05], np.float32)
"""`Params.costs` where they were not chosen from the text."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """Spectral parser settings; the defaults are those of Parikh et al. (2014)."""

    m: int = setting(
        7, "Latent dimension: singular values kept.", at_least=1, shared=True
    )
    gamma: float = setting(
        0.4, "Kernel bandwidth; larger pools more gaps.", above=0, shared=True
    )
    embeddings: str = settings.like(sources.EMBEDDINGS)
    encoder: str | None = setting(
        None,
        "A pretrained BERT, RoBERTa or XLM-R, as a Hugging Face name or a folder. Its "
        "vectors for words in context take the place of --embeddings.",
        files=encoder_files,
    )
    dimension: int = settings.like(sources.DIMENSION, 50)
    extra_text: str | None = settings.like(sources.EXTRA_TEXT)
    back_off: float = setting(
        1.0, "Strength of the corrections for sparse data; 0 for none.", at_least=0
    )
    max_gap: int = setting(
        40, "Words further apart count as this far apart.", at_least=1, at_most=200
    )
    tags: str = preparation.tags_setting("universal")
    tag_map: str | None = preparation.tag_map_setting()
    symbols: bool = preparation.symbols_setting()
    max_length: int | None = preparation.max_length_setting(None)
    seed: int = settings.seed()
    decoder: str = setting(
        "quartic",
        "The paper's tree length, or the least-squares one, which is faster.",
        choices=("quartic", "cubic"),
        decoding=True,
    )
    top_bracket: str = setting(
        "rule",
        "The first split: by the paper's rule, or from the input's gold trees.",
        choices=("rule", "oracle"),
        decoding=True,
    )
    punctuation: bool = setting(
        False,
        "Keep spans within punctuation, as strongly as the text allows.",
        decoding=True,
    )

    def __post_init__(self) -> None:
        settings.check(self)
        if self.embeddings in sources.CCA and self.m > self.dimension:
            raise InputError(
                f"m must be at most dimension, {self.dimension}; got {self.m}"
            )


class Params(NamedTuple):
    """What the fit learned.

    Attributes:
      distances: At `[gap - 1, left tag, right tag]`; the last tag is any other.
      costs: What `--punctuation` adds to a tree's length for each span that runs over
        a mark and does not end at one; does not start at one; cuts an enclosure, a
        clitic or a hyphenated word; or ends at a mark. `upgrade` fills it in for
        the files of 0.2.0.
    """

    distances: Float[ArrayLike, "gaps t t"]
    costs: Float[ArrayLike, " 4"] | None = None


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """The model, estimated in one pass; there is nothing to iterate or to seed."""
    return next(fit_many([config], sentences, run))


def fit_many(
    configs: Sequence[Config], sentences: Sequence[Sentence], run: Run
) -> Iterator[Model]:
    """A model for each config; they may differ only in `m`, `gamma` and decoding."""
    config, given = configs[0], columns.of(sentences)
    if config.encoder:
        settings.refuse(config, "embeddings", "extra_text", because="with --encoder")
    sources.check(config, run)
    prepared, texts = preparation.prepare(config, given, run)
    costs = fitting.punctuation_costs(prepared, given, texts)
    if not config.encoder:
        return fit_texts(configs, prepared, texts, run, costs)
    embedded = fitting.contextual_vectors(config, given, texts, run)
    return fit_texts(configs, prepared, texts, run, costs, embedded)


def fit_texts(
    configs: Sequence[Config],
    prepared: Preparation,
    texts: Texts,
    run: Run,
    costs: np.ndarray = _ENGLISH_COSTS,
    embedded: fitting.Embedded | None = None,
) -> Iterator[Model]:
    """`fit_many` for texts that are already prepared, and perhaps `embedded`."""
    tags = fitting.commonest_tags(texts)
    embedded = embedded or fitting.static_vectors(configs[0], prepared, texts, run)
    for config, table in zip(configs, fitting.tables(configs, texts, embedded, run)):
        yield Model(config, {"tags": tags}, Params(table, costs), prepared)


def upgrade(model: Model) -> Model:
    """A stored model in today's form: those of 0.2.0 had fixed punctuation costs."""
    if model.params.costs is not None:
        return model
    params = Params(model.params.distances, _ENGLISH_COSTS)
    return dataclasses.replace(model, params=params)


def describe(model: Model) -> list[Table]:
    """The distances between the commonest tags, at the smallest gaps."""
    tags = model.vocabularies["tags"][:12]
    return [
        Table(
            f"Distance at gap {gap}, from the row's tag to the column's",
            ["", *tags],
            [
                [tag, *(f"{d:.1f}" for d in row[: len(tags)])]
                for tag, row in zip(tags, rows)
            ],
        )
        for gap, rows in enumerate(model.params.distances[:2], 1)
    ]
