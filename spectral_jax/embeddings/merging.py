"""The mutual information that each merge of Brown clusters would lose.

With `f(x) = x log x`, the mutual information of adjacent classes is, up to constants,

    sum_st f(count[s, t]) - sum_s degree[s] log size[s],

where a class's size is its frequency and its degree counts the bigram ends it holds.
Merging `s` and `t` wins back `g(a, b) = f(a + b) - f(a) - f(b)` for each class that
they meet `a` and `b` times on the same side. `g` is zero unless both counts are
positive, so a word with `k` neighbouring classes changes only `k` rows of the table:
a step computes O(kC) terms where the usual update computes O(C^2), with equal results.
"""

import numpy as np
from jaxtyping import Float, Int

Counts = Int[np.ndarray, " slots"]


class Table:
    """Classes in numbered slots, and what merging any two of them would lose."""

    def __init__(self, slots: int, bigrams: int) -> None:
        """An empty table, for a corpus with this many bigrams."""
        self._f = np.arange(2 * bigrams + 1, dtype=float)
        self._f[1:] *= np.log(self._f[1:])
        # [0, s, t] counts t after s, and [1, s, t] counts t before s.
        self._counts = np.zeros((2, slots, slots), np.intp)
        self._size = np.ones(slots)
        self._degree = np.zeros(slots)
        self._barred = np.full(slots, np.inf)
        self._dilution = np.zeros((slots, slots))  # log((size s + size t) / size s)
        # The loss is `_own - _shared`: terms of the pair itself, and of its neighbours.
        self._own = np.full((slots, slots), np.inf)
        self._shared = np.zeros((slots, slots))
        self._loss = np.empty((slots, slots))

    def insert(
        self, slot: int, size: int, after: Counts, before: Counts, fixed: bool = False
    ) -> None:
        """Puts a class in a free slot, given how often each slot follows and precedes.

        A `fixed` class is a neighbour to the others but is never merged.
        """
        shared = np.zeros(len(after))
        for side, row in enumerate((after, before)):
            self._counts[side, slot] = self._counts[1 - side, :, slot] = row
        for side, row in enumerate((after, before)):
            met = row.nonzero()[0]
            times = row[met, None]
            self._shared[met[:, None], met] += self._g(times, times.T)
            shared += self._g(times, self._counts[1 - side, met]).sum(0)
        self._shared[slot] = self._shared[:, slot] = shared

        ends = after + before
        met = ends.nonzero()[0]
        diluted = ends[met, None] * self._dilution[met]
        diluted[:, met] += diluted[:, met].T
        _add_symmetric(self._own, met, diluted)
        self._degree += ends
        self._size[slot], self._degree[slot] = size, ends.sum()
        self._barred[slot] = np.inf if fixed else 0
        self._refresh(slot)

    def cheapest(self) -> tuple[int, int]:
        """The two slots whose merging loses least, the larger class first."""
        np.subtract(self._own, self._shared, out=self._loss)
        s, t = divmod(int(self._loss.argmin()), len(self._size))
        return (s, t) if self._size[s] >= self._size[t] else (t, s)

    def merge(self, kept: int, freed: int) -> None:
        """Moves one class into another, at a cost set by the neighbours of `freed`."""
        f, counts = self._f, self._counts
        # First as a neighbour of the other classes, which changes what they share ...
        for side in 0, 1:
            a, b = counts[side, kept], counts[side, freed]
            met, both = b.nonzero()[0], a + b
            alone = f[both] - f[a] - f[b]
            change = f[both[met, None] + both] - f[a[met, None] + a]
            change -= f[b[met, None] + b]
            change -= alone[met, None]
            change -= alone
            _add_symmetric(self._shared, met, change)
        counts[:, :, kept] += counts[:, :, freed]
        counts[:, :, freed] = 0
        # ... and then as a class with neighbours of its own.
        for side in 0, 1:
            a, b = counts[side, kept], counts[side, freed]
            met = b.nonzero()[0]
            others, old, new = counts[side, :, met], a[met], a[met] + b[met]
            change = f[new[:, None] + others] - f[old[:, None] + others]
            self._shared[kept] += change.sum(0) - (f[new] - f[old]).sum()
        self._shared[:, kept] = self._shared[kept]
        counts[:, kept] += counts[:, freed]
        counts[:, freed] = 0
        self._size[kept] += self._size[freed]
        self._degree[kept] += self._degree[freed]
        self._barred[freed] = self._own[freed] = self._own[:, freed] = np.inf
        self._refresh(kept)

    def _refresh(self, slot: int) -> None:
        """Recomputes the terms that only `slot` and its partner in a merge enter."""
        f, size = self._f, self._size
        log_joint = np.log(size + size[slot])
        mine = self._dilution[slot] = log_joint - np.log(size[slot])
        theirs = self._dilution[:, slot] = log_joint - np.log(size)
        own = self._degree[slot] * mine + self._degree * theirs + self._barred
        # The four counts within the pair become one, not the two rows and two columns
        # that `_shared` takes them for.
        st, ts = self._counts[:, slot]
        ss, tt = st[slot], self._counts[0].diagonal()
        from_s, from_t = ss + st, ts + tt
        within = from_s + from_t
        within[slot] = 0
        own += f[from_s] + f[from_t] + f[ss + ts] + f[st + tt] + self._barred[slot]
        own -= f[within] + f[ss] + f[st] + f[ts] + f[tt]
        own[slot] = np.inf
        self._own[slot] = self._own[:, slot] = own

    def _g(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self._f[a + b] - self._f[a] - self._f[b]


def _add_symmetric(
    matrix: Float[np.ndarray, "slots slots"],
    rows: Int[np.ndarray, " k"],
    change: Float[np.ndarray, "k slots"],
) -> None:
    change += matrix[rows]
    matrix[rows] = change
    matrix[:, rows] = change.T
