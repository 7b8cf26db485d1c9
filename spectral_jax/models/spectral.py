"""Spectral unsupervised parsing with additive tree metrics (Parikh et al. 2014)."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax import batching, parallel, settings
from spectral_jax.corpus import top_bracket
from spectral_jax.embeddings import sources
from spectral_jax.errors import InputError
from spectral_jax.models import Model, inference, preparation
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.text import priors
from spectral_jax.text.texts import Preparation, Text
from spectral_jax.tree_metric import distances, minimal_tree, moments, spectra

QUARTIC_LIMIT = 64
"""Longer sentences get the cubic decoder."""

_BUCKETS = (20, 48, QUARTIC_LIMIT, 200, batching.MAX_TOKENS)
_BATCH_SIZE = dict(zip(_BUCKETS, (128, 32, 32, 1, 1)))
_MOST_TAGS = 256
_FEWEST_PAIRS = 10
"""A tag pair seen less often would get little but the pooled distance anyway."""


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
        False, "Penalise spans that run over a comma or the like.", decoding=True
    )

    def __post_init__(self) -> None:
        settings.check(self)
        if self.m > self.dimension:
            raise InputError(
                f"m must be at most dimension, {self.dimension}; got {self.m}"
            )


class Params(NamedTuple):
    """The distance at `[gap - 1, left tag, right tag]`; the last tag is any other."""

    distances: Float[ArrayLike, "gaps t t"]


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """Estimates the distances in one pass; there is nothing to iterate or to seed."""
    return next(fit_many([config], sentences, run))


def fit_many(
    configs: Sequence[Config], sentences: Sequence[Sentence], run: Run
) -> Iterator[Model]:
    """Fits settings that differ only in `m`, `gamma` and decoding, sharing work."""
    return fit_texts(configs, *preparation.prepare(configs[0], sentences, run), run)


def fit_texts(
    configs: Sequence[Config], prepared: Preparation, texts: Sequence[Text], run: Run
) -> Iterator[Model]:
    """Fits settings that differ only in `m`, `gamma` and decoding, sharing work."""
    shared, words = configs[0], [text.words for text in texts]
    embeddings = sources.embed(
        shared.embeddings, shared.dimension, words, run, shared.extra_text
    )
    if max(config.m for config in configs) > embeddings.vectors.shape[1]:
        run.note(f"m is cut to the embeddings' size, {embeddings.vectors.shape[1]}")
    tags = batching.vocabulary(text.tags for text in texts)[:_MOST_TAGS]
    tokens = moments.Tokens(
        batching.flatten(batching.encode(embeddings.words, words)),
        batching.flatten(batching.encode(tags, (text.tags for text in texts))),
        batching.flatten(reversed(range(len(row))) for row in words),
    )
    gammas = sorted({config.gamma for config in configs})
    estimates = spectra.estimate(
        tokens,
        embeddings.vectors,
        gammas,
        max_gap=shared.max_gap,
        min_count=_FEWEST_PAIRS if shared.back_off else 1,
        run=run,
    )
    for config in configs:
        estimate = estimates[gammas.index(config.gamma)]
        dense = np.count_nonzero(np.asarray(estimate.counts) >= distances.POOLED_PAIRS)
        run.note(
            "Distances backed off for sparse data (more text gives fewer), of "
            f"{len(tags) ** 2 * config.max_gap:,} by tag pair and gap",
            max(0, len(tags) ** 2 * config.max_gap - int(dense)),
        )
        table = np.asarray(distances.table(estimate, config.m, config.back_off))
        known = len(tags) + 1
        yield Model(config, {"tags": tags}, Params(table[:, :known, :known]), prepared)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> list[Sentence]:
    """Gives each sentence the shortest tree under its top bracket."""
    texts, rows = inference.read(model, sentences, run)
    if model.config.top_bracket == "oracle":
        texts = [
            text._replace(
                top=top_bracket.by_oracle(each, text.positions, text.top or 1)
            )
            for each, text in zip(sentences, texts)
        ]
    return [
        preparation.restore(sentence, text, preparation.phrases_of(chart))
        for sentence, text, chart in zip(
            sentences, texts, best_spans(model, texts, rows, run)
        )
    ]


def best_spans(
    model: Model, texts: Sequence[Text], rows: Sequence[Sequence[int]], run: Run
) -> list[np.ndarray]:
    """Each text's tree as a boolean `[start, width - 1]` chart; `rows` are its tags."""
    config, lengths = model.config, list(map(len, rows))
    if config.decoder == "quartic":
        run.note(
            f"Sentences over {QUARTIC_LIMIT} words, given to the cubic decoder",
            sum(length > QUARTIC_LIMIT for length in lengths),
        )
    table = jnp.asarray(model.params.distances / config.m)

    def decode(batch: batching.Batch) -> Array:
        cubic = config.decoder == "cubic" or batch.n > QUARTIC_LIMIT
        cues = priors.cues(texts, batch)
        return _decode(table, batch.pad(rows), cues, float(config.punctuation), cubic)

    batches = batching.batches(lengths, _BATCH_SIZE.__getitem__, _BUCKETS)[::-1]
    return inference.trimmed(inference.decode(decode, batches, batches, run), rows)


def word_distances(model: Model, sentence: Sentence) -> tuple[list[str], np.ndarray]:
    """A sentence's words without punctuation, and the distances between them."""
    (text,) = preparation.of(model).texts([sentence])
    tags = np.array(batching.encode(model.vocabularies["tags"], [text.tags]), np.int32)
    matrix = distances.between_words(model.params.distances, tags)[0]
    return [sentence.words[i] for i in text.positions], np.asarray(matrix)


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


def _best_tree(
    table: Float[Array, "gaps t t"],
    tags: Int[Array, "b n"],
    cues: priors.Cues,
    weight: Float[ArrayLike, ""],
    cubic: bool,
) -> Array:
    penalties = weight * (10 * priors.broken(cues) - 0.05 * priors.ends_at_edge(cues))
    decoder = minimal_tree.cubic if cubic else minimal_tree.quartic
    return decoder(
        distances.between_words(table, tags), cues.lengths, cues.top, penalties
    )


_decode = parallel.jit(_best_tree, static_argnames="cubic")
