"""Numbering the tag sequences that spans cover, as the nodes of a trie."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Int

from spectral_jax import batching
from spectral_jax.columns.ragged import Rows

UNSEEN, EMPTY = 0, 1


class Trie(NamedTuple):
    """Yield number y is yield `prefix[y]` followed by the tag `last[y]`.

    The pairs are in sorted order, and -1 for the yields `UNSEEN` and `EMPTY`.
    """

    prefix: Int[ArrayLike, " yields"]
    last: Int[ArrayLike, " yields"]


def collect(rows: Sequence[Sequence[int]], min_count: int = 1) -> Trie:
    """The yields that occur often enough, shortest first."""
    own = Rows.of(rows)
    tags, ends = own.values, np.repeat(own.offsets[1:], own.lengths)
    keys = [np.full(2, -1)]
    starts, nodes = np.arange(len(tags)), np.full(len(tags), EMPTY)
    while len(starts):
        width = len(keys)
        found, which, counts = np.unique(
            _key(nodes, tags[starts + width - 1]),
            return_inverse=True,
            return_counts=True,
        )
        kept = counts >= min_count
        numbers = sum(map(len, keys)) + np.cumsum(kept) - 1
        grows = kept[which] & (starts + width < ends[starts])
        starts, nodes = starts[grows], numbers[which[grows]]
        keys.append(found[kept])
    every = np.concatenate(keys)
    return Trie((every >> 32).astype(np.int32), every.astype(np.int32))


def number(
    trie: Trie, rows: Sequence[Sequence[int]], batches: Sequence[batching.Batch]
) -> list[np.ndarray]:
    """For each batch, the number of each span's yield as `[b, start, width - 1]`."""
    keys = _key(np.asarray(trie.prefix), np.asarray(trie.last))
    arrays, rows = [], Rows.of(rows)
    for batch in batches:
        tags, lengths = batch.pad(rows), batch.take(rows.lengths)
        numbers = np.full((batch.size, batch.n, batch.n), UNSEEN, np.int32)
        row, start = np.nonzero(np.arange(batch.n) < lengths[:, None])
        nodes = np.full(len(row), EMPTY)
        for extent in range(batch.n):
            wanted = _key(nodes, tags[row, start + extent])
            nodes = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            seen = keys[nodes] == wanted
            numbers[row[seen], start[seen], extent] = nodes[seen]
            grows = seen & (start + extent + 1 < lengths[row])
            row, start, nodes = row[grows], start[grows], nodes[grows]
            if not len(row):
                break
        arrays.append(numbers)
    return arrays


def spell(trie: Trie, node: int) -> list[int]:
    """The tags of a yield."""
    prefix, last = map(np.asarray, trie)
    tags: list[int] = []
    while node > EMPTY:
        tags.insert(0, int(last[node]))
        node = int(prefix[node])
    return tags


def _key(prefix: np.ndarray, last: np.ndarray) -> np.ndarray:
    return prefix.astype(np.int64) << 32 | last
