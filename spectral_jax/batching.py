"""Vocabularies and length buckets: ragged strings become a few fixed array shapes."""

import itertools
import pathlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spectral_jax import columns
from spectral_jax.columns import Strings, ragged
from spectral_jax.columns.ragged import Rows
from spectral_jax.errors import InputError

MAX_TOKENS = 600
"""The longest sentence, punctuation included, that any model fits or parses."""

BUCKETS = (10, 20, 30, 40, 60, 100, 200, 400, MAX_TOKENS)
"""The lengths that sentences are padded to, where a batch is used many times."""

_MOST_MAPS = 45_000


def single_pass(*limits: int) -> list[int]:
    """Fewer buckets, for one pass, in which compiling costs more than padding.

    `limits` are the lengths at which the caller changes its algorithm.
    """
    return sorted({20, 48, 200, MAX_TOKENS, *limits})


def vocabulary(
    rows: Strings | Iterable[Iterable[str]], min_count: int = 1
) -> tuple[str, ...]:
    """The items seen often enough, commonest first, and equally common ones sorted."""
    if not isinstance(rows, Strings):
        rows = columns.intern(itertools.chain.from_iterable(rows))
    counts = np.bincount(rows.ids, minlength=len(rows.table))
    kept = np.flatnonzero(counts >= max(1, min_count)).tolist()
    kept.sort(key=rows.table.tolist().__getitem__)
    return tuple(rows.table[kept][np.argsort(-counts[kept], kind="stable")])


def encode(vocabulary: Sequence[str], rows: Iterable[Iterable[str]]) -> list[list[int]]:
    """Each item's index; an unknown item gets `len(vocabulary)`, which no item has."""
    index = {item: i for i, item in enumerate(vocabulary)}
    unknown = itertools.repeat(len(vocabulary))
    return [list(map(index.get, row, unknown)) for row in rows]


class Batch(NamedTuple):
    """The rows `indices` of a corpus, to be padded to `size` rows of `n` items."""

    indices: Any
    n: int
    size: int

    def take(self, values: Any, fill: int = 0) -> np.ndarray:
        """One integer per row, such as its length; spare rows hold `fill`."""
        taken = np.full(self.size, fill, np.int32)
        taken[: len(self.indices)] = self._own(values)
        return taken

    def pad(self, rows: Any, dtype: Any = np.int32, extra: int = 0) -> np.ndarray:
        """A `(size, n + extra)` array of this batch's rows, filled up with zeros."""
        own = Rows.of(self._own(rows), dtype)
        padded = np.zeros((self.size, self.n + extra), dtype)
        padded[own.owners, ragged.positions(own.offsets)] = own.values
        return padded

    def _own(self, items: Any) -> Any:
        if isinstance(items, Rows):
            return items.take(self.indices)
        if isinstance(items, np.ndarray):
            return items[self.indices]
        return list(map(items.__getitem__, self.indices))


def batches(
    lengths: ArrayLike,
    size: Callable[[int], int],
    buckets: Sequence[int] = BUCKETS,
    shortest: int = 1,
) -> list[Batch]:
    """Groups rows by length, leaving out those shorter than `shortest`.

    A row's bucket `n` depends only on its own length, and a batch has `size(n)` rows,
    so each bucket compiles once and a long sentence never pads a short one.
    """
    order = np.argsort(lengths, kind="stable")
    ascending = np.asarray(lengths)[order]
    for length in ascending[ascending > buckets[-1]]:
        raise InputError(f"{length} words are past the limit of {buckets[-1]}")
    ends = np.searchsorted(ascending, np.maximum([0, *np.add(buckets, 1)], shortest))
    return [
        Batch(order[first : min(first + size(n), end)], n, size(n))
        for n, start, end in zip(buckets, ends.tolist(), ends[1:].tolist())
        if start < end
        for first in range(start, end, size(n))
    ]


def by_row(results: Iterable[tuple[Batch, Any]], count: int) -> np.ndarray:
    """One number for each of `count` rows, from each batch's; 0 for a row in none."""
    found = np.zeros(count)
    for batch, values in results:
        found[batch.indices] = values[: len(batch.indices)]
    return found


def unpadded(results: Iterable[tuple[Batch, Any]], lengths: np.ndarray) -> list:
    """Each row's own corner of its batch's array; a row in no batch gets zeros."""
    found, sizes = {}, lengths.tolist()
    for batch, arrays in results:
        for i, array in zip(batch.indices.tolist(), np.asarray(arrays)):
            found[i] = array[(slice(sizes[i]),) * array.ndim].copy()
    return [found[i] if i in found else np.zeros(n) for i, n in enumerate(sizes)]


def on_accelerator() -> bool:
    """Whether JAX's default device is a GPU or TPU, and not a CPU."""
    import jax  # Reading and scoring use this module too, and start without JAX.

    device = jax.default_device.value or jax.default_backend()
    return getattr(device, "platform", device) != "cpu"


def make_room_for_shapes() -> None:
    """Drops JAX's compiled programs if the process could not hold many more.

    A new model brings new shapes, and each shape a program with memory maps of its own.
    Linux allows 65,530 maps, and XLA crashes when they run out.
    """
    maps = pathlib.Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > _MOST_MAPS:
        import jax

        jax.clear_caches()


def fitting(cells: int, power: int, at_most: int = 256) -> Callable[[int], int]:
    """A `size` rule: the largest power of two with `size * n**power <= cells`.

    `cells` and `at_most` are what suits a CPU's cache. An accelerator, which idles on
    small batches, gets 16 times as much.
    """

    def size(n: int) -> int:
        scale = 16 if on_accelerator() else 1
        most = max(1, scale * cells // n**power)
        return min(scale * at_most, 1 << (most.bit_length() - 1))

    return size


def rounded_up(size: int, unit: int = 256, digits: int = 4) -> int:
    """`size` raised to a multiple of `unit` with few significant binary `digits`.

    Arrays of similar corpora then have one shape, and share their compiled code.

    >>> rounded_up(3), rounded_up(13_045), rounded_up(13_045, digits=2)
    (256, 13312, 16384)
    """
    step = max(unit, 1 << size.bit_length() >> digits)
    return size + -size % step
