"""Parsing with a table of distances."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from spectral_jax import batching, columns
from spectral_jax.batching import Batch
from spectral_jax.columns import Columns
from spectral_jax.columns.ragged import Rows
from spectral_jax.corpus import top_bracket
from spectral_jax.errors import InputError
from spectral_jax.models import Model, inference, preparation
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.text import priors
from spectral_jax.text.texts import Texts
from spectral_jax.tree_metric import distances, minimal_tree

QUARTIC_LIMIT = 64
"""Longer sentences get the cubic decoder."""

_BUCKETS = QUARTIC_LIMIT // 2, QUARTIC_LIMIT, 200, batching.MAX_TOKENS


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """The sentences, each with the shortest tree under its top bracket."""
    given = columns.of(sentences)
    texts, rows = inference.read(model, given, run)
    if model.config.top_bracket == "oracle":
        top = top_bracket.oracle_splits(given, texts.kept, texts.top)
        texts = dataclasses.replace(texts, top=top)
    return inference.parses(given, texts.kept, _decoded(model, texts, rows, run))


def best_spans(model: Model, texts: Texts, rows: Rows, run: Run) -> list[np.ndarray]:
    """Each text's tree as a boolean `[start, width - 1]` chart; `rows` are its tags."""
    return batching.unpadded(_decoded(model, texts, Rows.of(rows), run), texts.lengths)


def word_distances(model: Model, sentence: Sentence) -> tuple[list[str], np.ndarray]:
    """A sentence's words without punctuation, and the distances between them."""
    texts = preparation.of(model).texts([sentence])
    tags = texts.encode(model.vocabularies["tags"]).values
    (matrix,) = np.asarray(distances.between_words(model.params.distances, tags[None]))
    return [sentence.words[i] for i in texts.positions[0]], matrix


def _decoded(
    model: Model, texts: Texts, rows: Rows, run: Run
) -> Iterator[tuple[Batch, np.ndarray]]:
    """Batches of the texts, each with its trees as boolean charts."""
    config, lengths = model.config, texts.lengths
    table = np.asarray(model.params.distances, np.float32) / config.m
    if not np.isfinite(table).all() or table.shape[1] <= rows.values.max(initial=0):
        raise InputError("the model lacks some distances, or has NaN; fit it again")
    if config.decoder == "quartic":
        run.note(
            f"Sentences over {QUARTIC_LIMIT} words, given to the cubic decoder",
            int((lengths > QUARTIC_LIMIT).sum()),
        )
    top = np.clip(texts.top, 0, np.maximum(lengths - 1, 0))

    def decode(batch: Batch) -> Array:
        penalties = np.zeros((batch.size, batch.n, batch.n), np.float32)
        if config.punctuation:
            cues = priors.cues(texts, batch)
            kinds = (
                priors.broken(cues),
                priors.unopened(cues),
                priors.crosses_enclosure(cues)
                | priors.starts_at_clitic(cues)
                | priors.cuts_compound(cues),
                priors.ends_at_boundary(cues),
            )
            penalties += sum(map(np.multiply, np.asarray(model.params.costs), kinds))
        arrays = batch.pad(rows), batch.take(lengths), batch.take(top), penalties
        cubic = config.decoder == "cubic" or batch.n > QUARTIC_LIMIT
        return _best_trees(table, *arrays, cubic=cubic)

    # A batch fills the spans that any of its sentences needs, so their tops should be
    # as alike as their lengths.
    order, size = np.argsort(top, kind="stable"), batching.fitting(1 << 21, 3, 32)
    roughly = (lengths + -lengths % 4)[order]
    batches = [
        batch._replace(indices=order[batch.indices])
        for batch in batching.batches(roughly, size, _BUCKETS)
    ]
    # One batch of each shape goes first, so that they compile side by side.
    leaders = {batch.n: i for i, batch in enumerate(batches)}.values()
    batches = [batches[i] for i in dict.fromkeys([*leaders, *range(len(batches))])]
    return inference.results(decode, batches, batches, run)


@functools.partial(jax.jit, static_argnames="cubic")
def _best_trees(
    table: Float[ArrayLike, "gaps t t"],
    tags: Int[ArrayLike, "b n"],
    lengths: Int[ArrayLike, " b"],
    top: Int[ArrayLike, " b"],
    penalties: Float[ArrayLike, "b n n"],
    cubic: bool,
) -> Bool[Array, "b n n"]:
    decoder = minimal_tree.cubic if cubic else minimal_tree.quartic
    return decoder(distances.between_words(table, tags), lengths, top, penalties)
