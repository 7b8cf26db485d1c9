"""Applying a fitted model: sentences to numbers, and batches back to sentences."""

from collections.abc import Callable, Mapping, Sequence, Sized
from typing import Any

import jax
import numpy as np

from spectral_jax import batching, parallel
from spectral_jax.models import Model, preparation
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.text.texts import Text

BUCKETS = (10, 40, 100, 200, batching.MAX_TOKENS)
"""Fewer than in training: for a single pass, compiling costs more than padding."""


def read(
    model: Model, sentences: Sequence[Sentence], run: Run
) -> tuple[list[Text], list[list[int]]]:
    """The texts to parse and their tags' numbers; counts what the model never saw."""
    prepared, tags = preparation.of(model), model.vocabularies["tags"]
    texts = prepared.texts(sentences)
    rows = batching.encode(tags, (text.tags for text in texts))
    unknown = sum(row.count(len(tags)) for row in rows)
    run.note("Words with a tag that the model lacks", unknown)
    if prepared.tags == "induced":
        run.note(
            "Rare or unseen words, classed by their spelling",
            sum(word not in prepared.classes for text in texts for word in text.words),
        )
    return texts, rows


def decode(
    function: Callable[[Any], Any],
    batches: Sequence[batching.Batch],
    arrays: Sequence[Any],
    run: Run,
) -> dict[int, Any]:
    """Applies `function` to each batch's arrays; returns each text's slice by index."""
    found: dict[int, Any] = {}
    results = parallel.imap(function, arrays)
    for done, (batch, result) in enumerate(zip(batches, results), 1):
        run.step("Decoding", done, len(batches))
        leaves, structure = jax.tree.flatten(jax.device_get(result))
        for i, own in zip(batch.indices, zip(*leaves)):
            found[i] = jax.tree.unflatten(structure, own)
    return found


def trimmed(
    charts: Mapping[int, np.ndarray], rows: Sequence[Sized]
) -> list[np.ndarray]:
    """Each text's span chart from `decode`, without padding; empty if it has none."""
    nothing = np.zeros((0, 0), bool)
    return [charts.get(i, nothing)[: len(r), : len(r)] for i, r in enumerate(rows)]
