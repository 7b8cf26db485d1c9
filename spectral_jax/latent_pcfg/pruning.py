"""The coarse pass: the plain PCFG picks the hyperedges that are worth latent states."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from spectral_jax.charts import forests, pcfg
from spectral_jax.columns import ragged
from spectral_jax.errors import InputError
from spectral_jax.latent_pcfg.grammar import Skeleton

CELLS = 16_400
"""The columns of a chart. A power of two would put all its rows in one cache set."""

MOST_SENTENCES, _MOST_TOKENS = 128, 1536
_ITEMS_PER_WORD = 150
"""Four times the usual number. It bounds the work on a sentence with no clear parse."""


class Spans(NamedTuple):
    """Labelled spans of several sentences, each with a value such as its marginal."""

    sentence: Int[np.ndarray, " i"]
    start: Int[np.ndarray, " i"]
    end: Int[np.ndarray, " i"]
    symbol: Int[np.ndarray, " i"]
    value: Float[np.ndarray, " i"]

    def take(self, chosen: np.ndarray) -> "Spans":
        """Some of the spans."""
        return Spans(*(column[chosen] for column in self))


class Pruned(NamedTuple):
    """Items with their posteriors under the PCFG, and the hyperedges between them."""

    items: Spans
    hyperedges: forests.Hyperedges


def batches(lengths: Int[np.ndarray, " sentences"]) -> Iterator[np.ndarray]:
    """The indices of each batch of sentences that fits a chart, the longest first."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        n = int(lengths[order[0]])
        fitting = (CELLS - 2 * pcfg.TILE) // (n * (n + 1) // 2)
        size = max(1, min(fitting, _MOST_TOKENS // n, MOST_SENTENCES))
        yield order[:size]
        order = order[size:]


def on_cpu(arrays: Any) -> Any:
    """The arrays on the host's CPU, where the sparse charts that take them then run."""
    return jax.device_put(arrays, jax.local_devices(backend="cpu")[0])


class Pruner:
    """The PCFG of one binarisation, indexed for the chart and for joining items."""

    def __init__(self, skeleton: Skeleton, root: Float[np.ndarray, " s"]) -> None:
        real = np.flatnonzero(skeleton.probability > 0)
        real = real[np.lexsort(skeleton.rules[real, :0:-1].T)]
        rules, probability, self._tensor = (column[real] for column in skeleton)
        # Spare symbols round the grammar's size, so that small ones compile once.
        self._root = np.pad(root, (0, -len(root) % 32)).astype(np.float32)
        size, (parent, left, right) = len(self._root), rules.T
        phrasal = np.isin(np.arange(size), parent)
        groups = pcfg.group(pcfg.Rules(parent, left, right, probability), ~phrasal)
        self._groups, self._rows = on_cpu(groups), groups[:2]
        self._column, self._log_weight = np.cumsum(phrasal) - 1, np.log(probability)
        self._parent = self._column[parent]
        # The pairs of children count from 1; each has a run of rules.
        keys, first = np.unique(left * np.int64(size) + right, return_index=True)
        self._pair = np.zeros(size**2, np.min_scalar_type(len(keys)))
        self._pair[keys] = np.arange(len(keys)) + 1
        self._rules = np.concatenate([[0], first, [len(parent)]])
        self._likeliest = np.append(
            np.float32(-np.inf), np.maximum.reduceat(self._log_weight, first)
        )

    def prune(
        self,
        words: Float[np.ndarray, "tokens s"],
        lengths: Int[np.ndarray, " b"],
        threshold: float,
    ) -> Pruned:
        """The rule applications whose posterior is above `threshold`.

        Args:
          words: Each token's probability under each symbol, sentence after sentence.
          lengths: The lengths of the sentences of one of the `batches`.
          threshold: The posterior that a hyperedge needs.
        """
        layout = pcfg.Layout(int(lengths.max()), len(lengths))
        sentence, start = ragged.ranges(0 * lengths, lengths)
        leaves = np.zeros((len(self._root), 2 * pcfg.TILE + _MOST_TOKENS), np.float32)
        leaves[: words.shape[1], layout.cell(1, start, sentence)] = words.T
        whole = np.zeros(forests.capacity(layout.size(), CELLS), bool)
        whole[layout.cell(lengths, 0, np.arange(layout.b))] = True
        charts = pcfg.inside_outside(self._groups, self._root, leaves, whole, layout)
        items, log_inside = _items(charts, self._rows, layout, lengths, threshold)
        del charts
        return Pruned(items, self._join(items, log_inside, layout, math.log(threshold)))

    def _join(
        self, items: Spans, inside: np.ndarray, layout: pcfg.Layout, least: float
    ) -> forests.Hyperedges:
        """The ways to build an item from two whose log posterior is above `least`."""
        (sentence, start, end, symbol, posterior), gaps = items, layout.n + 1
        outside = np.append(np.log(posterior) - inside, np.float32(-np.inf))
        gap, phrases = sentence * gaps, np.flatnonzero(end - start > 1)
        row = (gap + start) * gaps  # A span's key is its start's row plus its end.
        keys, own = np.unique((row + end)[phrases], return_inverse=True)
        best = np.full(layout.b * gaps**2, -np.inf, np.float32)
        np.maximum.at(best, keys[own], outside[phrases])

        # Most adjacent items fall short even with the best rule and the best parent.
        offsets = ragged.offsets_of(np.bincount(gap + start, None, layout.b * gaps))
        count = np.diff(offsets)[gap + end]
        left, right = ragged.ranges(offsets[gap + end], count)
        pair = self._pair[(symbol * len(self._root))[left] + symbol[right]]
        span, below = row[left] + end[right], inside[left] + inside[right]
        kept = np.flatnonzero(best[span] + self._likeliest.take(pair) + below > least)
        pair, span = pair[kept], span[kept]

        index = np.full((len(keys), self._column[-1] + 1), -1, np.int32)
        index[own, self._column[symbol[phrases]]] = phrases
        first = np.zeros(len(best), int)
        first[keys] = np.arange(len(keys)) * index.shape[1]
        use, rule = ragged.ranges(self._rules[pair], np.diff(self._rules)[pair])
        parent = index.take(first[span][use] + self._parent[rule])
        total = outside[parent] + self._log_weight[rule] + below[kept][use]
        found = np.flatnonzero(total > least)
        use, rule = kept[use[found]], rule[found]
        return forests.Hyperedges(
            parent[found],
            left[use],
            right[use],
            self._tensor[rule],
            self._log_weight[rule],
        )


def _items(
    charts: tuple,
    rows: tuple,
    layout: pcfg.Layout,
    lengths: np.ndarray,
    threshold: float,
) -> tuple[Spans, np.ndarray]:
    """The likely items by sentence and start, and their log inside probabilities."""
    found = []
    for chart, symbols in zip(charts, rows):
        inside, log_scale, posterior = map(np.asarray, chart)
        if np.isnan(posterior[0, 0]):
            raise InputError("the model's probabilities are not numbers; fit it again")
        at = np.flatnonzero(posterior > threshold)
        row, cell = np.divmod(at, len(log_scale))
        log_inside = np.log(inside.take(at)) + log_scale[cell]
        found.append((symbols[row], cell, posterior.take(at), log_inside))
    symbol, cell, value, log_inside = map(np.concatenate, zip(*found[::-1]))
    width, start, sentence = layout.spans(cell)
    items = Spans(sentence, start, start + width, symbol, value)
    # Values are below 2, so one sort orders by sentence and then by value.
    order = np.argsort(2.0 * sentence - value)
    rank = np.arange(len(order)) - np.searchsorted(sentence[order], sentence[order])
    kept = order[rank < _ITEMS_PER_WORD * lengths[sentence[order]]]
    kept = kept[np.argsort((sentence * layout.n + start)[kept], kind="stable")]
    return items.take(kept), log_inside[kept]
