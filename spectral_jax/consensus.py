"""One analysis from several: the tree whose parts have the most votes."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from spectral_jax import batching
from spectral_jax.charts import dependencies, spans
from spectral_jax.corpus import punctuation, tagsets
from spectral_jax.models import preparation
from spectral_jax.sentence import Sentence

_CASTING_VOTE = 1e-3
"""The first analysis counts this much more, which settles ties."""
_BUCKETS = (20, 48, 120, batching.MAX_TOKENS)


def of(parses: Sequence[Sequence[Sentence]], tag_set: tagsets.TagSet) -> list[Sentence]:
    """Merges each model's list of parses; there are heads if every model gave some."""
    voters = list(zip(*parses))
    positions = [tag_set.word_positions(each[0]) for each in voters]
    lengths, merged = list(map(len, positions)), list(parses[0])
    with_heads = all(each.heads is not None for parse in parses for each in parse)
    for batch in batching.batches(lengths, batching.fitting(1 << 16, 2), _BUCKETS, 0):
        votes = np.zeros((batch.size, batch.n, batch.n), np.float32)
        arcs = np.zeros((batch.size, batch.n + 1, batch.n), np.float32)
        for row, i in enumerate(batch.indices):
            for rank, parse in enumerate(voters[i]):
                weight = 1 + _CASTING_VOTE * (rank == 0)
                for start, end in _spans(parse, positions[i]):
                    votes[row, start, end - start - 1] += weight
                for head, word in _arcs(parse, positions[i]):
                    arcs[row, head, word] += weight
        sizes = jnp.asarray(batch.take(lengths))
        trees, heads = np.asarray(spans.best(jnp.asarray(votes), sizes)), None
        if with_heads:
            scores = dependencies.Scores(
                jnp.array(arcs[:, :-1]), jnp.array(arcs[:, -1])
            )
            heads = np.asarray(dependencies.best(scores, sizes))
        for row, i in enumerate(batch.indices):
            n, phrases = len(merged[i].words), preparation.phrases_of(trees[row])
            merged[i] = merged[i].with_parse(
                punctuation.restore_tree(phrases, positions[i], n),
                None
                if heads is None
                else punctuation.restore_heads(heads[row].tolist(), positions[i], n),
            )
    return merged


def _spans(parse: Sentence, positions: Sequence[int]) -> set[tuple[int, int]]:
    bounds = (phrase.among(positions) for phrase in parse.tree or ())
    return {(start, end) for start, end in bounds if end > start}


def _arcs(parse: Sentence, positions: Sequence[int]) -> list[tuple[int, int]]:
    """(head, dependent) pairs among the words; the root's head is -1."""
    number = {position: i for i, position in enumerate(positions)} | {-1: -1}
    return [
        (number[head], number[word])
        for word, head in enumerate(parse.heads or ())
        if word in number and head in number
    ]
