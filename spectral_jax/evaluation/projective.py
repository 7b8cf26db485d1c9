"""What chance, and the best possible parser, score with one root and no crossing."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float


class RandomTrees:
    """Exact arc probabilities in uniformly drawn projective trees of any length.

    With `T(n)` trees over `n` words, there are `T(w)` ways to fill an arc of length
    `w`. Merging the arc into its head leaves a tree over `n - w` words, and if that
    head has `k` dependents on the arc's side, the merged word had 0 to `k` of them:

        P_n(h -> h + w) = T(w) T(n - w) / T(n) * (1 + E_{n - w}[k of h]).
    """

    def __init__(self, longest: int) -> None:
        sizes = range(longest + 1)
        self._log_halves = np.array([_log_comb(3 * k, k, 2 * k + 1) for k in sizes])
        self._log_trees = np.array(
            [_log_comb(3 * n - 2, n - 1, n) if n else 0.0 for n in sizes]
        )
        self._ways = np.zeros((longest + 1, longest))  # 1 + E_n[k of h], at [n, h]
        for n in sizes[1:]:
            shares = self._share(n, np.arange(1, n))
            self._ways[n, :n] = 1 + shares[::-1] @ self._ways[1:n, :n]

    def matches(self, heads: Sequence[int]) -> tuple[float, float]:
        """The expected number of directed, and of undirected, matches with `heads`."""
        n, gold = len(heads), np.array(heads)
        roots, words = np.flatnonzero(gold < 0), np.flatnonzero(gold >= 0)
        log_rooted = self._log_halves[roots] + self._log_halves[n - 1 - roots]
        directed = np.exp(log_rooted - self._log_trees[n]).sum()
        directed += self._arcs(n, gold[words], words).sum()
        reversed_ = self._arcs(n, words, gold[words]).sum()
        return float(directed), float(directed + reversed_)

    def _arcs(self, n: int, head: np.ndarray, word: np.ndarray) -> np.ndarray:
        length, mirrored = abs(word - head), np.where(word > head, head, n - 1 - head)
        return self._share(n, length) * self._ways[n - length, mirrored]

    def _share(self, n: int, length: np.ndarray) -> np.ndarray:
        log_trees = self._log_trees
        return np.exp(log_trees[length] + log_trees[n - length] - log_trees[n])


def best_matches(heads: Sequence[int]) -> tuple[int, int]:
    """The most directed, and the most undirected, matches of any projective tree."""
    n = len(heads)
    if _is_projective(heads):
        return n, n
    arcs = np.equal.outer(range(n), heads).astype(float)
    roots = np.less(heads, 0).astype(float)
    return int(_best_total(arcs, roots)), int(_best_total(arcs + arcs.T, roots))


def _is_projective(heads: Sequence[int]) -> bool:
    spans = sorted((min(arc), -max(arc)) for arc in enumerate(heads))
    ends: list[int] = []
    for start, negative_end in spans:
        while ends and ends[-1] <= start:
            ends.pop()
        if ends and ends[-1] < -negative_end:
            return False
        ends.append(-negative_end)
    return heads.count(-1) == 1


def _best_total(
    arcs: Float[np.ndarray, "n n"], roots: Float[np.ndarray, " n"]
) -> float:
    """Eisner's algorithm; `arcs` and both charts are indexed by head, then far end."""
    n = len(roots)
    complete, incomplete = np.zeros((2, n, n))
    for width in range(1, n):
        first = np.arange(n - width)[:, None]
        last, cut = first + width, first + np.arange(width)
        between = (complete[first, cut] + complete[last, cut + 1]).max(1, keepdims=True)
        for head, end, word in (first, last, cut + 1), (last, first, cut):
            incomplete[head, end] = between + arcs[head, end]
            joined = incomplete[head, word] + complete[word, end]
            complete[head, end] = joined.max(1, keepdims=True)
    return float((roots + complete[:, 0] + complete[:, -1]).max())


def _log_comb(n: int, k: int, divisor: int) -> float:
    return math.log(math.comb(n, k) // divisor)
