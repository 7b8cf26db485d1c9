"""The brackets of a corpus as arrays: which of them match, and which cross."""

from typing import NamedTuple

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Phrases, Strings, ragged
from spectral_jax.corpus.punctuation import Words


class Spans(NamedTuple):
    """Labelled spans; `start` and `end` count the scored words of their `sentence`."""

    sentence: np.ndarray
    start: np.ndarray
    end: np.ndarray
    label: Strings

    @property
    def width(self) -> np.ndarray:
        """The number of words in each span."""
        return self.end - self.start

    def take(self, index: np.ndarray) -> "Spans":
        """The spans at some indices, or under a mask."""
        at = np.flatnonzero(index) if index.dtype == bool else index
        sentence, start, end = (column[at] for column in self[:3])
        return Spans(sentence, start, end, self.label.take(at))

    def unlabelled(self) -> "Spans":
        """The same spans, all with the label ""."""
        return self._replace(label=columns.constant("", len(self.start)))

    def totals(self, sentences: int, weights: np.ndarray | None = None) -> np.ndarray:
        """For each sentence, the number of its spans or the sum of their weights."""
        return np.bincount(self.sentence, weights, sentences)


def of(phrases: Phrases, words: Words, inner: bool = False) -> Spans:
    """The phrases that have some `words`; if `inner`, more than one but not all."""
    offsets, label, start, end, _ = words.among(phrases)
    start, end = start.astype(np.int32), end.astype(np.int32)
    kept = end - start > inner
    if inner:
        kept &= end - start < np.repeat(words.lengths, np.diff(offsets))
    return Spans(ragged.owners(offsets), start, end, label).take(kept)


def concatenate(*parts: Spans) -> Spans:
    """The spans of all the parts, in order."""
    *numbers, labels = zip(*parts)
    sentence, start, end = map(np.concatenate, numbers)
    return Spans(sentence, start, end, columns.join(labels))


def distinct(spans: Spans, labelled: bool) -> Spans:
    """One of each span, or of each labelled span, in bracket order."""
    (keys,) = _keys(spans, labelled=labelled)
    order = np.argsort(keys, kind="stable")
    return spans.take(order[np.diff(keys[order], prepend=-1) > 0])


def among(wanted: Spans, found: Spans) -> np.ndarray:
    """Which `wanted` spans are `found`, labels aside; `found` must be `distinct`."""
    own, other = _keys(wanted, found, labelled=False)
    return np.append(other, -1)[np.searchsorted(other, own)] == own


def matches(wanted: Spans, found: Spans, labelled: bool = True) -> np.ndarray:
    """Which `wanted` spans are also `found`, where each copy matches only once."""
    own, other = _keys(wanted, found, labelled=labelled)
    order = np.argsort(own, kind="stable")
    own, other = own[order], np.append(np.sort(other, kind="stable"), -1)
    place = np.arange(len(own))
    copy = place - np.maximum.accumulate(place * (np.diff(own, prepend=-1) > 0))
    partner = np.minimum(np.searchsorted(other[:-1], own) + copy, len(other) - 1)
    matched = np.empty(len(own), bool)
    matched[order] = other[partner] == own
    return matched


def crossing(wanted: Spans, found: Spans, offsets: np.ndarray) -> np.ndarray:
    """Which `found` spans cross a `wanted` one, in sentences with these offsets."""
    first, start = (offsets[each.sentence] + each.start for each in (wanted, found))
    opens, closes = ragged.innermost(first, first + wanted.width, offsets[-1])
    end = start + found.width
    return (closes[start] < end) | (opens[end] > start)


def _keys(*parts: Spans, labelled: bool) -> list[np.ndarray]:
    """An integer for each span, ascending in bracket order and equal for copies."""
    room = np.int64(max(each.end.max(initial=0) for each in parts) + 1)
    keys = [(s.sentence * room + s.start + 1) * room - s.end for s in parts]
    if not labelled:
        return keys
    ids, table = columns.join([each.label for each in parts])
    labels = np.split(ids, np.cumsum(list(map(len, keys))))
    return [key * len(table) + label for key, label in zip(keys, labels)]
