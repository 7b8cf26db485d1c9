"""Packing groups of uneven sizes into tiles, so that one compiled shape serves all."""

from collections.abc import Iterator, Sequence

import numpy as np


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
