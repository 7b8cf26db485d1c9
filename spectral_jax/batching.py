"""Vocabularies and length buckets: ragged strings become a few fixed array shapes."""

import bisect
import collections
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from spectral_jax.errors import InputError

MAX_TOKENS = 600
"""The longest sentence, punctuation included, that any model fits or parses."""

BUCKETS = (10, 20, 30, 40, 60, 100, 200, 400, MAX_TOKENS)
"""The lengths that sentences are padded to, where a batch is used many times."""


def single_pass(*limits: int) -> list[int]:
    """Fewer buckets, for one pass, in which compiling costs more than padding.

    `limits` are the lengths at which the caller changes its algorithm.
    """
    return sorted({20, 48, 200, MAX_TOKENS, *limits})


def vocabulary(rows: Iterable[Iterable[str]], min_count: int = 1) -> tuple[str, ...]:
    """The items seen often enough, commonest first, whatever the order of the rows."""
    counts = collections.Counter(itertools.chain.from_iterable(rows))
    kept = [item for item, count in counts.items() if count >= min_count]
    return tuple(sorted(kept, key=lambda item: (-counts[item], item)))


def encode(vocabulary: Sequence[str], rows: Iterable[Iterable[str]]) -> list[list[int]]:
    """Each item's index; an unknown item gets `len(vocabulary)`, which no item has."""
    index = {item: i for i, item in enumerate(vocabulary)}
    unknown = itertools.repeat(len(vocabulary))
    return [list(map(index.get, row, unknown)) for row in rows]


def flatten(rows: Iterable[Iterable[int]]) -> np.ndarray:
    """The rows end to end."""
    return np.fromiter(itertools.chain.from_iterable(rows), np.int32)


class Batch(NamedTuple):
    """The rows `indices` of a corpus, to be padded to `size` rows of `n` items."""

    indices: Sequence[int]
    n: int
    size: int

    def take(self, values: Any, fill: int = 0) -> np.ndarray:
        """One integer per row, such as its length; spare rows hold `fill`."""
        taken = np.full(self.size, fill, np.int32)
        taken[: len(self.indices)] = [values[i] for i in self.indices]
        return taken

    def pad(self, rows: Any, dtype: Any = np.int32, extra: int = 0) -> np.ndarray:
        """A `(size, n + extra)` array of this batch's rows, filled up with zeros."""
        padded = np.zeros((self.size, self.n + extra), dtype)
        for slot, i in enumerate(self.indices):
            padded[slot, : len(rows[i])] = rows[i]
        return padded


def batches(
    lengths: Sequence[int],
    size: Callable[[int], int],
    buckets: Sequence[int] = BUCKETS,
    shortest: int = 1,
) -> list[Batch]:
    """Groups rows by length, leaving out those shorter than `shortest`.

    A row's bucket `n` depends only on its own length, and a batch has `size(n)` rows,
    so each bucket compiles once and a long sentence never pads a short one.
    """
    members = collections.defaultdict(list)
    for i in sorted(range(len(lengths)), key=lengths.__getitem__):
        if lengths[i] > buckets[-1]:
            raise InputError(f"{lengths[i]} words are past the limit of {buckets[-1]}")
        if lengths[i] >= shortest:
            members[buckets[bisect.bisect_left(buckets, lengths[i])]].append(i)
    return [
        Batch(indices[first : first + size(n)], n, size(n))
        for n, indices in members.items()
        for first in range(0, len(indices), size(n))
    ]


def fitting(cells: int, power: int, at_most: int = 256) -> Callable[[int], int]:
    """A `size` rule: the largest power of two with `size * n**power <= cells`."""
    return lambda n: min(at_most, 1 << max(0, (cells // n**power).bit_length() - 1))
