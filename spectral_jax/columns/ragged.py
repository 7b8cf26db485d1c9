"""Rows of different lengths, laid end to end, and handled without a loop over them.

Row `i` holds the items `offsets[i]:offsets[i + 1]`. `Rows` pairs values with their
offsets; the functions serve columns that share one array of offsets.
"""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike


@dataclasses.dataclass(frozen=True, eq=False)
class Rows(Sequence[list]):
    """Rows of any lengths, end to end: row `i` is `values[offsets[i]:offsets[i + 1]]`.

    >>> rows = Rows.of([[1, 2], [], [3]])
    >>> list(rows.take([2, 0]).reversed())
    [[3], [2, 1]]
    """

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, rows: Iterable[Sequence], dtype: DTypeLike = np.int32) -> "Rows":
        """Any rows as `Rows`, at no cost if they already are."""
        if isinstance(rows, Rows):
            return rows
        every = list(rows)
        values = np.fromiter(itertools.chain.from_iterable(every), dtype)
        return cls(values, offsets_of(list(map(len, every))))

    @classmethod
    def grouped(cls, values: np.ndarray, owners: np.ndarray, count: int) -> "Rows":
        """`count` rows, given each value's row, in ascending order."""
        return cls(values, offsets_of(np.bincount(owners, minlength=count)))

    @property
    def lengths(self) -> np.ndarray:
        """The number of values in each row."""
        return np.diff(self.offsets)

    @property
    def owners(self) -> np.ndarray:
        """Each value's row."""
        return owners(self.offsets)

    def take(self, indices: ArrayLike) -> "Rows":
        """The rows at some indices, or under a mask."""
        offsets, at = gather(self.offsets, np.asarray(indices))
        return Rows(self.values[at], offsets)

    def reversed(self) -> "Rows":
        """Each row from right to left."""
        last = np.repeat(self.offsets[1:] - 1, self.lengths)
        return Rows(self.values[last - positions(self.offsets)], self.offsets)

    def keys(self) -> list[bytes]:
        """Each row's bytes, which are quicker to hash and to sort than a tuple."""
        bounds = (self.offsets * self.values[:1].nbytes).tolist()
        cuts = map(slice, bounds, bounds[1:])
        return list(map(self.values.tobytes().__getitem__, cuts))

    def distinct(self) -> tuple[np.ndarray, list[list]]:
        """A number for each row, and the row that each number stands for."""
        numbers: dict[bytes, int] = collections.defaultdict(itertools.count().__next__)
        ids = np.fromiter(map(numbers.__getitem__, self.keys()), int, len(self))
        return ids, list(self.take(np.unique(ids, return_index=True)[1]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return self.take(np.array(chosen, int))
        return self.values[self.offsets[chosen] : self.offsets[chosen + 1]].tolist()

    def __iter__(self) -> Iterator[list]:
        bounds = self.offsets.tolist()
        return map(self.values.tolist().__getitem__, map(slice, bounds, bounds[1:]))


def offsets_of(lengths: ArrayLike) -> np.ndarray:
    """Where rows of these lengths begin when laid end to end, and where all end."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def owners(offsets: np.ndarray) -> np.ndarray:
    """For each item of some rows, the number of its row."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def positions(offsets: np.ndarray) -> np.ndarray:
    """For each item of some rows, its place in its row."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def totals(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The sum of each row's integers or truth values."""
    return np.diff(offsets_of(values)[offsets])


def gather(offsets: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of some rows once laid end to end, and where their items are now."""
    starts = offsets[:-1][indices]
    lengths = offsets[1:][indices] - starts
    new = offsets_of(lengths)
    return new, np.repeat(starts - new[:-1], lengths) + np.arange(new[-1])


def split(items: Iterable[Any], offsets: np.ndarray) -> Iterator[tuple[Any, ...]]:
    """The rows of some items, as tuples."""
    bounds = offsets.tolist()
    return map(tuple(items).__getitem__, map(slice, bounds, bounds[1:]))


def members(group: np.ndarray, groups: int) -> list[np.ndarray]:
    """The indices at which `group` is 0, those at which it is 1, and so on."""
    order = np.argsort(group, kind="stable")
    return np.split(order, np.searchsorted(group[order], np.arange(groups + 1)))[1:-1]


def sums(
    group: np.ndarray, values: np.ndarray, groups: int, weight: Any = 1
) -> np.ndarray:
    """A matrix whose row `g` is the weighted sum of the `values` in `group` `g`."""
    return np.stack([np.bincount(group, x * weight, groups) for x in values.T], axis=1)


def ranges(first: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair `(i, j)` with `first[i] <= j < first[i] + count[i]`."""
    j = np.repeat(first - np.cumsum(count) + count, count)
    j += np.arange(len(j))
    return np.repeat(np.arange(len(count)), count), j


def innermost(
    start: np.ndarray, end: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each gap up to `size`, the latest start and earliest end of spans around it.

    A gap that lies strictly within no span gets -1 and `size + 1`. Two blocks of
    `2 ** level` gaps cover a span, and each block hands its value down to its halves:
    a sparse table, run backwards.
    """
    levels = np.frexp(np.maximum(end - start - 1, 0))[1] - 1
    opens, closes = (
        np.full(size + 1, 1, np.int32),
        np.full(size + 1, size + 1, np.int32),
    )
    for level in range(levels.max(initial=-1), -1, -1):
        block, own = 1 << level, np.flatnonzero(levels == level)
        for least, values in (opens, -start[own]), (closes, end[own]):
            least[block:] = np.minimum(least[block:], least[:-block])
            for at in start[own] + 1, end[own] - block:
                np.minimum.at(least, at, values.astype(np.int32))
    return -opens, closes


def concatenate(tables: Sequence[Any]) -> Any:
    """One named tuple of arrays, with those of all the `tables` end to end."""
    return type(tables[0])(*map(np.concatenate, zip(*tables)))
