"""From marginals to trees, after Goodman (1996): the most spans right, on average."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spectral_jax.columns import ragged
from spectral_jax.latent_pcfg.binarisation import Symbol
from spectral_jax.latent_pcfg.pruning import Pruned, Spans


def keys(spans: Spans, symbols: int = 0) -> np.ndarray:
    """A number for each span, in order of sentence; with `symbols`, for each item."""
    span = (spans.sentence.astype(np.int64) << 20) + (spans.start << 10) + spans.end
    return span * symbols + spans.symbol if symbols else span


def brackets(
    items: Spans, symbols: Sequence[Symbol], lengths: np.ndarray, cost: float
) -> Spans:
    """The trees that maximise the sum, over brackets, of marginal minus `cost`.

    A bracket's marginal pools every symbol that has it: `S|VP` and `VP` both vote for
    `VP`. Like Goodman's labelled recall algorithm, this may join brackets by a rule
    that the treebank lacks.
    """
    offsets, labels = _labels(symbols)
    items = items.take(np.flatnonzero(np.diff(offsets)[items.symbol]))
    span = np.unique(keys(items), return_inverse=True)[1]
    item, at = ragged.ranges(offsets[items.symbol], np.diff(offsets)[items.symbol])
    bracket = np.unique(span[item] * len(labels) + labels[at], return_inverse=True)[1]
    marginal = np.minimum(np.bincount(bracket, items.value[item]), 1)
    gain = np.bincount(item, marginal[bracket] - cost, len(span))
    # The whole sentence needs a label, however unlikely.
    width = items.end - items.start
    wanted = np.flatnonzero(
        (gain > 0) | ((width == lengths[items.sentence]) & (width > 1))
    )
    best = wanted[_best_of_each(span[wanted], gain[wanted])]
    candidates = items._replace(value=np.maximum(gain, 1e-6)).take(best)
    sentence, start, end = candidates[:3]
    start, end = (ragged.offsets_of(lengths)[sentence] + at for at in (start, end))
    opens, closes = ragged.innermost(start, end, lengths.sum())
    kept = (closes[start] >= end) & (opens[end] <= start)
    rivals = np.flatnonzero(~kept)
    for each in np.unique(sentence[rivals]):
        own = rivals[sentence[rivals] == each]
        kept[own[_nested(candidates.take(own))]] = True
    return candidates.take(kept)


def derivations(forest: Pruned, lengths: np.ndarray) -> Spans:
    """The trees of a forest with the largest sum of marginals, as in the paper.

    A sentence of which the forest holds no whole tree gets no spans.
    """
    items, hyperedges = forest
    width = items.end - items.start
    best, back = np.where(width == 1, items.value, -np.inf), np.full(len(width), -1)
    for level in ragged.members(width[hyperedges.parent], int(lengths.max()) + 1):
        total = best[hyperedges.left[level]] + best[hyperedges.right[level]]
        winners = _best_of_each(hyperedges.parent[level], total)
        parent = hyperedges.parent[level[winners]]
        best[parent] = items.value[parent] + total[winners]
        back[parent] = level[winners]
    top = np.flatnonzero((width == lengths[items.sentence]) & (best > -np.inf))
    nodes = top[_best_of_each(items.sentence[top], best[top])]
    chosen = [nodes]
    while len(nodes):
        used = back[nodes][back[nodes] >= 0]
        nodes = np.append(hyperedges.left[used], hyperedges.right[used])
        chosen.append(nodes)
    return items.take(np.concatenate(chosen))


def tags(items: Spans, tag_of: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Each token's likeliest tag, or -1 if it has none."""
    words = items.take(np.flatnonzero(items.end - items.start == 1))
    votes = np.zeros((lengths.sum(), tag_of.max() + 2))
    token = (np.cumsum(lengths) - lengths)[words.sentence] + words.start
    np.add.at(votes, (token, tag_of[words.symbol] + 1), words.value)
    return votes.argmax(axis=1) - 1


def _labels(symbols: Sequence[Symbol]) -> tuple[np.ndarray, np.ndarray]:
    """Each symbol's brackets, as offsets and numbers. `NP|NP` has two that differ."""
    index: dict[tuple[str, int], int] = {}
    numbers = [
        index.setdefault((label, symbol.labels[:i].count(label)), len(index))
        for symbol in symbols
        for i, label in enumerate(symbol.labels)
    ]
    return ragged.offsets_of([len(s.labels) for s in symbols]), np.array(numbers, int)


def _best_of_each(group: Any, value: np.ndarray) -> np.ndarray:
    """The index of each group's highest value; ties go to the first."""
    order = np.lexsort((-value, group))
    return order[np.diff(group[order], prepend=-1) > 0]


def _nested(candidates: Spans) -> list[int]:
    """The heaviest set of spans that do not cross: CKY, on the candidates alone."""
    ending: dict[int, list[tuple[int, float, list[int]]]] = {}

    def within(start: int, end: int) -> tuple[float, list[int]]:
        best: dict[int, tuple[float, list[int]]] = {start: (0.0, [])}
        for stop in range(start + 1, end + 1):
            best[stop] = best[stop - 1]
            for first, value, spans in ending.get(stop, ()):
                if first >= start and best[first][0] + value > best[stop][0]:
                    best[stop] = best[first][0] + value, best[first][1] + spans
        return best[end]

    _, starts, ends, _, gains = (column.tolist() for column in candidates)
    for i in np.argsort(candidates.end - candidates.start, kind="stable").tolist():
        value, spans = within(starts[i], ends[i])
        ending.setdefault(ends[i], []).append(
            (starts[i], value + gains[i], [i, *spans])
        )
    return within(min(starts), max(ends))[1]
