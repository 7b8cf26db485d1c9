"""From marginals to trees, after Goodman (1996): the most spans right, on average."""

import collections
from collections.abc import Sequence

import numpy as np
import scipy.sparse

from spectral_jax.latent_pcfg import treebank
from spectral_jax.latent_pcfg.binarisation import Symbol
from spectral_jax.latent_pcfg.pruning import Pruned, Spans

Chosen = list[tuple[int, int, int]]
"""The symbol, start and end of each span of a tree."""


def keys(spans: Spans, symbols: int = 0) -> np.ndarray:
    """A number for each span, in order of sentence; with `symbols`, for each item."""
    span = (spans.sentence.astype(np.int64) << 20) + (spans.start << 10) + spans.end
    return span * symbols + spans.symbol if symbols else span


def brackets(
    items: Spans, symbols: Sequence[Symbol], lengths: np.ndarray, cost: float
) -> list[Chosen]:
    """The trees that maximise the sum, over brackets, of marginal minus `cost`.

    A bracket's marginal pools every symbol that has it: `S|VP` and `VP` both vote for
    `VP`. Like Goodman's labelled recall algorithm, this may join brackets by a rule
    that the treebank lacks.
    """
    holds = _labels(symbols)
    items = items.take(np.flatnonzero(np.diff(holds.indptr)[items.symbol]))
    span = np.unique(keys(items), return_inverse=True)[1]
    item, label = holds[items.symbol].nonzero()
    bracket = np.unique(span[item] * holds.shape[1] + label, return_inverse=True)[1]
    marginal = np.minimum(np.bincount(bracket, items.value[item]), 1)
    gain = np.bincount(item, marginal[bracket] - cost, len(span))
    # The whole sentence needs a label, however unlikely.
    width = items.end - items.start
    wanted = np.flatnonzero(
        (gain > 0) | ((width == lengths[items.sentence]) & (width > 1))
    )
    best = wanted[_best_of_each(span[wanted], gain[wanted])]
    candidates = items._replace(value=np.maximum(gain, 1e-6)).take(best)
    return [
        _nested(candidates.take(own), int(n))
        for own, n in zip(treebank.members(candidates.sentence, len(lengths)), lengths)
    ]


def derivations(forest: Pruned, lengths: np.ndarray) -> list[Chosen]:
    """The trees of a forest with the largest sum of marginals, as in the paper.

    A sentence of which the forest holds no whole tree gets no spans.
    """
    items, edges = forest
    width = items.end - items.start
    best, back = np.where(width == 1, items.value, -np.inf), np.full(len(width), -1)
    for level in treebank.members(width[edges.parent], int(lengths.max()) + 1):
        total = best[edges.left[level]] + best[edges.right[level]]
        winners = _best_of_each(edges.parent[level], total)
        parent = edges.parent[level[winners]]
        best[parent] = items.value[parent] + total[winners]
        back[parent] = level[winners]
    top = np.flatnonzero((width == lengths[items.sentence]) & (best > -np.inf))
    nodes = top[_best_of_each(items.sentence[top], best[top])]
    trees: list[Chosen] = [[] for _ in lengths]
    while len(nodes):
        for sentence, start, end, symbol in zip(
            *(c.tolist() for c in items.take(nodes)[:4])
        ):
            trees[sentence].append((symbol, start, end))
        used = back[nodes][back[nodes] >= 0]
        nodes = np.append(edges.left[used], edges.right[used])
    return trees


def tags(items: Spans, tag_of: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    """Each token's likeliest tag, or -1 if it has none."""
    words = items.take(np.flatnonzero(items.end - items.start == 1))
    votes = np.zeros((lengths.sum(), tag_of.max() + 2))
    token = (np.cumsum(lengths) - lengths)[words.sentence] + words.start
    np.add.at(votes, (token, tag_of[words.symbol] + 1), words.value)
    return np.split(votes.argmax(axis=1) - 1, np.cumsum(lengths)[:-1])


def _labels(symbols: Sequence[Symbol]) -> scipy.sparse.csr_array:
    """Which brackets each symbol has. The second `NP` of `NP|NP` is one of its own."""
    index: dict[tuple[str, int], int] = {}
    columns = []
    for symbol in symbols:
        seen: collections.Counter[str] = collections.Counter()
        for label in symbol.labels:
            seen[label] += 1
            columns.append(index.setdefault((label, seen[label]), len(index)))
    rows = np.cumsum([0, *(len(symbol.labels) for symbol in symbols)])
    shape = len(symbols), len(index) + 1
    return scipy.sparse.csr_array(
        (np.ones(len(columns)), np.array(columns, int), rows), shape
    )


def _best_of_each(group: np.ndarray, value: np.ndarray) -> np.ndarray:
    """The index of each group's highest value; ties go to the first."""
    order = np.lexsort((-value, group))
    return order[np.diff(group[order], prepend=-1) > 0]


def _nested(candidates: Spans, n: int) -> Chosen:
    """The heaviest set of spans that do not cross: CKY, on the candidates alone."""
    ending: list[list[tuple[int, float, Chosen]]] = [[] for _ in range(n + 1)]

    def within(start: int, end: int) -> tuple[float, Chosen]:
        best: dict[int, tuple[float, Chosen]] = {start: (0.0, [])}
        for stop in range(start + 1, end + 1):
            best[stop] = best[stop - 1]
            for first, value, spans in ending[stop]:
                if first >= start and best[first][0] + value > best[stop][0]:
                    best[stop] = best[first][0] + value, best[first][1] + spans
        return best[end]

    rows = zip(*(column.tolist() for column in candidates[1:]))
    for start, end, symbol, gain in sorted(rows, key=lambda row: row[1] - row[0]):
        value, spans = within(start, end)
        ending[end].append((start, value + gain, [(symbol, start, end), *spans]))
    return within(0, n)[1]
