"""The text that vectors and clusters are learned from, as numbers."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral_jax import batching, columns
from spectral_jax.columns import Strings, ragged


class Corpus(NamedTuple):
    """Sentences end to end; sentence `i` has the words `offsets[i]:offsets[i + 1]`."""

    words: Strings
    offsets: np.ndarray

    def vocabulary(self, min_count: int = 1) -> tuple[str, ...]:
        """The words seen often enough, the commonest first."""
        return batching.vocabulary(self.words, min_count)

    def encode(self, vocabulary: Sequence[str]) -> np.ndarray:
        """Each token's index; any other word gets `len(vocabulary)`."""
        (numbers,) = batching.encode(vocabulary, [self.words.table])
        return np.array(numbers, np.int32)[self.words.ids]

    def separated(self, numbers: np.ndarray, boundary: int, times: int) -> np.ndarray:
        """A number for each token, with `boundary` between and around the sentences."""
        return np.insert(numbers, np.repeat(np.unique(self.offsets), times), boundary)

    def followed_by(self, other: "Corpus | None") -> "Corpus":
        """These sentences, and then those of `other`, if any."""
        if other is None:
            return self
        offsets = np.append(self.offsets, self.offsets[-1] + other.offsets[1:])
        return Corpus(columns.join([self.words, other.words]), offsets)


WordLists = Corpus | Sequence[Sequence[str]]


def of(rows: WordLists) -> Corpus:
    """Lists of words as a `Corpus`, at no cost if they already are one."""
    if isinstance(rows, Corpus):
        return rows
    words = columns.intern(itertools.chain.from_iterable(rows))
    return Corpus(words, ragged.offsets_of(list(map(len, rows))))
