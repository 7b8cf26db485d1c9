"""The attachment scores of a random projective tree, and of the best one.

A projective tree has one root and no crossing arcs. The heads of all sentences lie end
to end, and `offsets` says where each one begins.
"""

import math

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import ragged
from spectral_jax.evaluation import spans
from spectral_jax.evaluation.spans import Spans

_CELLS = 1 << 18
"""Sentences share a chart of about this size, which a processor's cache holds."""


def random_matches(heads: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each sentence's expected directed and undirected matches with a uniform tree.

    With `T(n)` trees over `n` words, there are `T(w)` ways to fill an arc of length
    `w`. Merging the arc into its head leaves a tree over `n - w` words, and if that
    head has `k` dependents on the arc's side, the merged word had 0 to `k` of them:

        P_n(h -> h + w) = T(w) T(n - w) / T(n) * (1 + E_{n - w}[k of h]).
    """
    owner, word = ragged.owners(offsets), ragged.positions(offsets)
    n, root = np.diff(offsets)[owner], heads < 0
    sizes = range(1, n.max(initial=1) + 1)
    log_trees = np.array([0, *(_log_comb(3 * k - 2, k - 1, k) for k in sizes)])
    log_sides = np.array([0, *(_log_comb(3 * k, k, 2 * k + 1) for k in sizes)])

    def share(n: int | np.ndarray, w: np.ndarray) -> np.ndarray:
        return np.exp(log_trees[w] + log_trees[n - w] - log_trees[n])

    ways = np.zeros((len(sizes) + 1, len(sizes)))  # 1 + E_n[k of h], at [n, h]
    for k in sizes:
        ways[k, :k] = 1 + share(k, np.arange(1, k))[::-1] @ ways[1:k, :k]

    def of_arc(head: np.ndarray, word: np.ndarray) -> np.ndarray:
        w, mirrored = abs(word - head), np.where(word > head, head, n - 1 - head)
        return share(n, w) * ways[n - w, mirrored]

    head = np.where(root, word, heads)
    of_root = np.exp(log_sides[word] + log_sides[n - 1 - word] - log_trees[n])
    directed = np.where(root, of_root, of_arc(head, word))
    chances = directed, directed + ~root * of_arc(word, head)
    return np.array([np.bincount(owner, p, len(offsets) - 1) for p in chances])


def best_matches(heads: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each sentence's directed and undirected matches with the best tree."""
    lengths = np.diff(offsets)
    best = np.stack([lengths, lengths])
    rest = np.flatnonzero(~_is_projective(heads, offsets) & (lengths > 0))
    rest = rest[np.argsort(lengths[rest], kind="stable")]
    charts = np.cumsum(lengths[rest] ** 2) // _CELLS
    cuts = np.flatnonzero(np.diff(charts)) + 1
    for chosen in np.split(rest, cuts) if rest.size else ():
        own, at = ragged.gather(offsets, chosen)
        best[:, chosen] = _eisner(heads[at], own)
    return best


def _is_projective(heads: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Whether each sentence has one root and no crossing arcs."""
    # The root's arc comes from a position before the first word.
    word, head = ragged.positions(offsets) + 1, heads + 1
    ends = np.minimum(word, head), np.maximum(word, head)
    arcs = Spans(ragged.owners(offsets), *ends, columns.constant("", len(heads)))
    crossings = ragged.totals(spans.crossing(arcs, arcs, offsets), offsets)
    return (crossings == 0) & (ragged.totals(heads < 0, offsets) == 1)


def _eisner(heads: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """`best_matches` by Eisner's algorithm, for sentences of ascending length.

    All share one chart, indexed `[width, directed or not, position]`, where the
    position is a span's first word or its last. Spans across two sentences go unused.
    """
    n, lengths, word = len(heads), np.diff(offsets), ragged.positions(offsets)
    distance = np.where(heads < 0, 0, heads - word)
    charts = np.zeros((6, lengths[-1], 2, n), np.int16)
    right_by_first, right_by_last, left_by_first, left_by_last = charts[:4]
    to_right, to_left = charts[4:]
    for w in range(1, lengths[-1]):
        begin = offsets[np.searchsorted(lengths, w, side="right")]
        i, j = slice(begin, n - w), slice(begin + w, n)
        between = (right_by_first[:w, :, i] + left_by_last[w - 1 :: -1, :, j]).max(0)
        rightward, leftward = distance[j] == -w, distance[i] == w
        to_right[w, :, i] = between + np.array([rightward, rightward | leftward])
        to_left[w, :, j] = between + np.array([leftward, rightward | leftward])
        right = to_right[1 : w + 1, :, i] + right_by_last[w - 1 :: -1, :, j]
        left = left_by_first[:w, :, i] + to_left[w:0:-1, :, j]
        right_by_first[w, :, i] = right_by_last[w, :, j] = right.max(0)
        left_by_first[w, :, i] = left_by_last[w, :, j] = left.max(0)
    at, after = np.arange(n), np.repeat(lengths, lengths) - 1 - word
    rooted = left_by_last[word, :, at] + right_by_first[after, :, at]
    return np.maximum.reduceat(rooted.T + (heads < 0), offsets[:-1], axis=1)


def _log_comb(n: int, k: int, divisor: int) -> float:
    return math.log(math.comb(n, k) // divisor)
