"""The coarse pass: the plain PCFG picks the hyperedges that are worth latent states."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from spectral_jax import columns
from spectral_jax.charts import forests, pcfg
from spectral_jax.errors import InputError
from spectral_jax.latent_pcfg import ragged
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
    """The sentences that fill one chart after another, the longest first."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        n = int(lengths[order[0]])
        fitting = (CELLS - 2 * pcfg.TILE) // (n * (n + 1) // 2)
        size = max(1, min(fitting, _MOST_TOKENS // n, MOST_SENTENCES))
        yield order[:size]
        order = order[size:]


class Pruner:
    """The PCFG of one binarisation, indexed for the chart and for joining items."""

    def __init__(self, skeleton: Skeleton, root: Float[np.ndarray, " s"]) -> None:
        real = np.flatnonzero(skeleton.probability > 0)
        real = real[np.lexsort(skeleton.rules[real, :0:-1].T)]
        rules, probability, self._tensor = (column[real] for column in skeleton)
        # Spare symbols round the chart's height, so that small grammars compile once.
        self._root = np.pad(root, (0, -len(root) % 32)).astype(np.float32)
        size, (parent, left, right) = len(self._root), rules.T
        self._phrasal = np.isin(np.arange(size), parent)
        self._groups = jax.device_put(
            pcfg.group(pcfg.Rules(parent, left, right, probability), ~self._phrasal)
        )
        self._parent, self._log_weight = parent, np.log(probability)
        # The pairs of children count from 1; each has a run of rules.
        keys, first = np.unique(left * np.int64(size) + right, return_index=True)
        self._pair = np.zeros(size**2, np.min_scalar_type(len(keys)))
        self._pair[keys] = np.arange(len(keys)) + 1
        self._rules = np.concatenate([[0], first, [len(parent)]])
        self._parents = np.zeros(len(keys) + 1, np.uint64)
        self._parents[1:] = np.bitwise_or.reduceat(_bit(parent), first)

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
        leaves = np.zeros((len(self._root), pcfg.TILE + _MOST_TOKENS), np.float32)
        leaves[: words.shape[1], layout.cell(1, start, sentence)] = words.T
        whole = np.zeros(forests.capacity(layout.size(), CELLS), bool)
        whole[layout.cell(lengths, 0, np.arange(layout.b))] = True
        chart = pcfg.inside_outside(self._groups, self._root, leaves, whole, layout)
        items, log_inside = _items(chart, layout, lengths, threshold)
        del chart
        parent, left, right, rule = self._join(items, layout)
        log_weight = self._log_weight[rule]
        share = log_weight + log_inside[left] + log_inside[right] - log_inside[parent]
        likely = np.flatnonzero(items.value[parent] * np.exp(share) > threshold)
        found = parent, left, right, self._tensor[rule], log_weight
        return Pruned(items, forests.Hyperedges(*(each[likely] for each in found)))

    def _join(self, items: Spans, layout: pcfg.Layout) -> tuple[np.ndarray, ...]:
        """The parent, children and rule of every way to build an item from two."""
        sentence, start, end, symbol, _ = items
        gaps, phrases = layout.n + 1, np.flatnonzero(end - start > 1)
        # A span's number is its start's `row` plus its end.
        gap = sentence * gaps
        row = (gap + start) * gaps
        held = np.zeros(layout.b * gaps**2, np.uint64)
        np.bitwise_or.at(held, (row + end)[phrases], _bit(symbol[phrases]))

        count = np.bincount(gap + start, minlength=layout.b * gaps)
        left, right = ragged.ranges(
            columns.offsets_of(count)[gap + end], count[gap + end]
        )
        pair = self._pair.take(
            (symbol * len(self._root)).take(left) + symbol.take(right)
        )
        span = row.take(left) + end.take(right)
        # Most pairs have no parent among the span's items, which the bits show at once.
        likely = np.flatnonzero(self._parents.take(pair) & held.take(span) != 0)
        pair = pair[likely]
        use, rule = ragged.ranges(self._rules[pair], np.diff(self._rules)[pair])

        place, column = np.cumsum(held != 0) - 1, np.cumsum(self._phrasal) - 1
        index = np.full((place[-1] + 1, column[-1] + 1), -1, np.int32)
        index[place[(row + end)[phrases]], column[symbol[phrases]]] = phrases
        first = place[span[likely]] * index.shape[1]
        parent = index.take(first[use] + column[self._parent][rule])
        found = np.flatnonzero(parent >= 0)
        use = likely[use[found]]
        return parent[found], left[use], right[use], rule[found]


def _items(
    chart: pcfg.Chart, layout: pcfg.Layout, lengths: np.ndarray, threshold: float
) -> tuple[Spans, np.ndarray]:
    """The likely items by sentence and start, and their log inside probabilities."""
    inside, log_scale, posterior = map(np.asarray, chart)
    if np.isnan(log_scale[0]):
        raise InputError("the model's probabilities are not numbers; fit it again")
    symbol, cell = np.divmod(np.flatnonzero(posterior > threshold), len(log_scale))
    width, start, sentence = layout.spans(cell)
    items = Spans(sentence, start, start + width, symbol, posterior[symbol, cell])
    order = np.lexsort((-items.value, sentence))
    rank = np.arange(len(order)) - np.searchsorted(sentence[order], sentence[order])
    kept = order[rank < _ITEMS_PER_WORD * lengths[sentence[order]]]
    kept = kept[np.argsort((sentence * layout.n + start)[kept], kind="stable")]
    return items.take(kept), (np.log(inside[symbol, cell]) + log_scale[cell])[kept]


def _bit(symbol: np.ndarray) -> np.ndarray:
    """A set of symbols is a word of such bits. Sharing a bit only filters less."""
    return np.uint64(1) << (symbol % 64).astype(np.uint64)
