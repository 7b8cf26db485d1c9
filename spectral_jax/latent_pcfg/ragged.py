"""Grouping and joining rows of integers, without a loop over the rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from spectral_jax import columns


def members(group: np.ndarray, groups: int) -> list[np.ndarray]:
    """The indices at which `group` is 0, those at which it is 1, and so on."""
    order = np.argsort(group, kind="stable")
    return np.split(order, np.searchsorted(group[order], np.arange(groups + 1)))[1:-1]


def sums(
    group: np.ndarray, values: np.ndarray, groups: int, weight: Any = 1
) -> np.ndarray:
    """Row `g` is the weighted sum of the rows of `values` whose `group` is `g`."""
    return np.stack([np.bincount(group, x * weight, groups) for x in values.T], axis=1)


def ranges(first: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair `(i, j)` with `first[i] <= j < first[i] + count[i]`."""
    j = np.repeat(first - np.cumsum(count) + count, count)
    j += np.arange(len(j))
    return np.repeat(np.arange(len(count)), count), j


def distinct(values: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    """A number for each row of integers, and the row that each number stands for."""
    data, bounds = values.astype(np.int32).tobytes(), (4 * offsets).tolist()
    rows: Any = map(data.__getitem__, map(slice, bounds, bounds[1:]))
    ids, table = columns.intern(rows)
    return ids, [np.frombuffer(row, np.int32) for row in table]


def tiles(sizes: np.ndarray, tile: int, total: int) -> tuple[np.ndarray, np.ndarray]:
    """Where groups begin in `total` tiles, and each tile's group. Tile 0 is spare."""
    count = -(-sizes // tile)
    group = np.repeat(np.arange(len(sizes), dtype=np.int32), count)
    return (1 + np.cumsum(count) - count) * tile, np.pad(
        group, (1, total - 1 - len(group))
    )


def runs(needs: np.ndarray, room: Sequence[int], most: int) -> Iterator[slice]:
    """Runs of at most `most` columns of `needs`, whose sums by row fit in `room`."""
    low = 0
    while low < needs.shape[1]:
        fits = room >= needs[:, low : low + most].cumsum(axis=1).T
        yield slice(low, low := low + int(fits.all(axis=1).sum()))


def rounded(size: int, unit: int) -> int:
    """`size` rounded up to two binary digits, so that like corpora compile alike."""
    return size + -size % max(unit, 1 << size.bit_length() >> 2)


def concatenate(tables: Sequence[Any]) -> Any:
    """Joins named tuples of columns."""
    return type(tables[0])(*map(np.concatenate, zip(*tables)))
