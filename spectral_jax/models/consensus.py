"""One analysis from several: the tree whose parts have the most votes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spectral_jax import batching, columns
from spectral_jax.charts import dependencies, spans
from spectral_jax.columns import Columns, ragged
from spectral_jax.columns.ragged import Rows
from spectral_jax.corpus import punctuation
from spectral_jax.errors import InputError
from spectral_jax.models import inference
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence

_CASTING_VOTE = 1e-3
"""The first analysis counts this much more, which settles ties."""
_NO_WORD = -2
"""In place of a head that is punctuation."""


def of(parses: Sequence[Sequence[Sentence]], is_word: np.ndarray) -> Columns:
    """Each sentence's tree with the most votes, and heads if every model gave some.

    `is_word` tells which of all the sentences' tokens are not punctuation.
    """
    first, *others = voters = list(map(columns.of, parses))
    if not all(np.array_equal(first.offsets, each.offsets) for each in others):
        raise InputError("the models' parses differ in their sentences or tokens")
    words = punctuation.Words.where(is_word, first.offsets)
    lengths, weights = words.lengths, np.ones(len(voters), np.float32)
    weights[0] += _CASTING_VOTE
    trees = [words.among(each.phrases) for each in voters]
    with_heads = all(each.has["heads"].all() for each in voters)
    heads = [_among(each.heads, words) for each in voters if with_heads]

    def decode(batch: batching.Batch) -> inference.Decoded:
        sizes = batch.take(lengths, 1)
        votes = sum(w * inference.tree_charts(t, batch) for w, t in zip(weights, trees))
        found = inference.Decoded(spans.best(votes, sizes))
        if not with_heads:
            return found
        head = np.append(np.arange(batch.n), -1)[:, None]
        arcs: Any = sum(
            w * (batch.pad(h)[:, None] == head) for w, h in zip(weights, heads)
        )
        scores = dependencies.Scores(arcs[:, :-1], arcs[:, -1])
        return found._replace(heads=dependencies.best(scores, sizes))

    size = batching.fitting(1 << 16, 2)
    batches = batching.batches(lengths, size, batching.single_pass())
    decoded = inference.results(decode, batches, batches, Run())
    return inference.parses(first, words, decoded, heads=with_heads)


def _among(heads: np.ndarray, words: punctuation.Words) -> Rows:
    """Each word's head among the words, from each token's among the tokens."""
    number = np.full(len(heads), _NO_WORD)
    number[words.indices] = ragged.positions(words.offsets)
    own = heads[words.indices]
    found = number[words.indices - words.positions + own]
    return Rows(np.where(own < 0, -1, found), words.offsets)
