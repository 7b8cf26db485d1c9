"""Making parses respect brackets that are known, such as named entities.

The model's phrases are compared with the brackets as spans of *words*, without
punctuation. Those that cross a bracket go, new ones fill the holes, and all of them
then grow over any punctuation of the brackets that they contain. Positions here count
from the start of the first sentence, so every step handles all sentences at once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spectral_jax import batching, columns
from spectral_jax.charts import spans
from spectral_jax.columns import Columns, Phrases, ragged
from spectral_jax.columns.ragged import Rows
from spectral_jax.models import inference, known_brackets
from spectral_jax.progress import Run
from spectral_jax.sentence import WRAPPERS

Marginals = Callable[[Columns], list[np.ndarray]]

_LONGEST_MARGINALS = 100
"""In longer sentences, the new phrases branch to the right."""
_CHILDREN = (8, 40, batching.MAX_TOKENS)
"""The numbers of children that phrases are padded to, when they are made binary."""


class _Spans(NamedTuple):
    """Phrases of the sentence `owner`, as tokens and as words, and with their names."""

    owner: np.ndarray
    start: np.ndarray
    end: np.ndarray
    first: np.ndarray
    last: np.ndarray
    name: np.ndarray

    def take(self, index: np.ndarray) -> "_Spans":
        return _Spans(*(field[index] for field in self))

    @property
    def key(self) -> np.ndarray:
        return (self.start << 32) + self.end


def impose(
    parsed: Columns,
    known: Phrases,
    is_word: np.ndarray,
    marginals: Marginals | None,
    binary: np.ndarray,
) -> Columns:
    """The parses with the known brackets, and without the phrases that cross them.

    Args:
      parsed: The model's parses.
      known: Each sentence's brackets, which nest.
      is_word: Which tokens the model took for words.
      marginals: Gives the span marginals of some sentences, if the model has any.
      binary: The sentences whose trees are to be binary once they have a bracket.
    """
    own = parsed.phrases
    label = columns.join([own.label, known.label, columns.constant("X", 1)])
    suffix = columns.join([own.suffix, known.suffix, columns.constant("", 1)])
    plain = len(label.ids) - 1
    phrases = _spans(own, parsed, is_word, 0)
    brackets = _spans(known, parsed, is_word, len(own.start))
    is_wrapper = label.map(WRAPPERS.__contains__, bool)

    def is_whole(some: _Spans) -> np.ndarray:
        return some.end - some.start == parsed.lengths[some.owner]

    brackets = brackets.take(~(is_whole(brackets) & is_wrapper[brackets.name]))
    opens, closes = ragged.innermost(*brackets[3:5], len(is_word))
    fits = (opens[phrases.last] <= phrases.first) & (
        phrases.last <= closes[phrases.first]
    )
    top = phrases.take(is_whole(phrases))
    inner = phrases.take(~is_whole(phrases) & fits & (phrases.first < phrases.last))

    present = ragged.concatenate([top, inner, brackets])
    chosen = binary[present.owner] & np.isin(present.owner, brackets.owner)
    owner, first, last = _binarising(present.take(chosen), parsed, is_word, marginals)
    new = _Spans(owner, first, last, first, last, np.full(len(owner), plain))
    phrases = ragged.concatenate(
        [top, _placed(ragged.concatenate([inner, new]), brackets, is_word)]
    )

    # A labelled bracket replaces the model's phrase, which in turn replaces a pair.
    nameless = label.map(known_brackets.NAMELESS.__eq__, bool)[brackets.name]
    named, pairs = brackets.take(~nameless), brackets.take(nameless)
    stays = is_whole(phrases) & is_wrapper[phrases.name]
    found = ragged.concatenate(
        [phrases.take(stays | ~np.isin(phrases.key, named.key)), named]
    )
    pairs = pairs.take(np.unique(pairs.key, return_index=True)[1])
    pairs = pairs._replace(name=np.full_like(pairs.name, plain))
    found = ragged.concatenate([found, pairs.take(~np.isin(pairs.key, found.key))])

    start, end = (each - parsed.offsets[found.owner] for each in found[1:3])
    names = label.take(found.name), suffix.take(found.name)
    tree = columns.phrases_from(len(parsed), found.owner, start, end, *names)
    return parsed.with_parse(tree)


def _spans(
    phrases: Phrases, sentences: Columns, is_word: np.ndarray, first_name: int
) -> _Spans:
    owner, words_before = phrases.owners, ragged.offsets_of(is_word)
    start, end = (sentences.offsets[owner] + at for at in (phrases.start, phrases.end))
    name = first_name + np.arange(len(owner))
    return _Spans(owner, start, end, words_before[start], words_before[end], name)


def _placed(phrases: _Spans, brackets: _Spans, is_word: np.ndarray) -> _Spans:
    """The phrases over their words' tokens, and those of the brackets within them."""
    token = np.flatnonzero(is_word)
    start, end = token[phrases.first], token[phrases.last - 1] + 1
    brackets = brackets.take(brackets.first < brackets.last)

    def within(edge: str) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of a phrase and a bracket inside it that share this edge."""
        order = np.argsort(getattr(brackets, edge))
        edges = getattr(brackets, edge)[order]
        low, high = (
            edges.searchsorted(getattr(phrases, edge), side)
            for side in ("left", "right")
        )
        i, at = ragged.ranges(low, high - low)
        inside = (brackets.last - brackets.first)[order[at]] <= (
            phrases.last - phrases.first
        )[i]
        return i[inside], order[at][inside]

    i, j = within("first")
    np.minimum.at(start, i, brackets.start[j])
    i, j = within("last")
    np.maximum.at(end, i, brackets.end[j])
    return phrases._replace(start=start, end=end)


def _binarising(
    present: _Spans, parsed: Columns, is_word: np.ndarray, marginals: Marginals | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sentence, first word and end of the spans that make these trees binary.

    The children of each phrase with three or more get the tree of highest marginals.
    """
    bounds = _bounds_of_children(present, len(is_word))
    token, children = np.flatnonzero(is_word), bounds.lengths - 1
    owner = ragged.owners(parsed.offsets)[token[bounds.values[bounds.offsets[:-1]]]]
    probability = _looked_up(marginals, parsed, owner)

    def decode(batch: batching.Batch) -> Any:
        edges, count = batch.pad(bounds, extra=1), batch.take(children)
        size = np.add.outer(range(batch.n), range(1, batch.n + 1))
        row, i, width = cells = np.nonzero(size <= count[:, None, None])
        first, last = edges[row, i], edges[row, i + width + 1]
        scores = np.zeros((batch.size, batch.n, batch.n), np.float32)
        scores[cells] = probability(
            owner[batch.indices[row]], token[first], token[last - 1] + 1
        )
        best = np.asarray(spans.best(scores, count.clip(1)))[cells]
        new = best & (width > 0) & (width + 1 < count[row])
        return np.stack([owner[batch.indices[row]], first, last])[:, new]

    batches = batching.batches(children, batching.fitting(1 << 16, 2, 1024), _CHILDREN)
    found = [each for _, each in inference.results(decode, batches, batches, Run())]
    owner, first, last = np.concatenate([np.zeros((3, 0), int), *found], axis=1)
    return owner, first, last


def _bounds_of_children(present: _Spans, size: int) -> Rows:
    """For each phrase of three or more children, the gaps around and between them."""
    opens, closes = ragged.innermost(present.first, present.last, size)
    gaps = np.flatnonzero(opens >= 0)
    _, parent, splits = np.unique(
        (np.int64(opens[gaps]) << 32) + closes[gaps],
        return_inverse=True,
        return_counts=True,
    )
    every = np.concatenate([opens[gaps], gaps, closes[gaps]])
    parent, gap = np.divmod(np.unique((np.tile(parent, 3) << 32) + every), 1 << 32)
    return Rows.grouped(gap, parent, len(splits)).take(np.flatnonzero(splits > 1))


def _looked_up(
    marginals: Marginals | None, parsed: Columns, wanted: np.ndarray
) -> Callable[..., np.ndarray]:
    """A function of sentence, start and end: the span's marginal, or 0 if unknown."""
    has = np.isin(np.arange(len(parsed)), wanted) & (marginals is not None)
    has &= parsed.lengths <= _LONGEST_MARGINALS
    charts = marginals(parsed.take(has)) if marginals and has.any() else []
    flat = np.concatenate([*map(np.ravel, charts), [0]], dtype=np.float32)
    offsets = ragged.offsets_of(has * parsed.lengths**2)

    def look_up(owner: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        row = (start - parsed.offsets[owner]) * parsed.lengths[owner]
        return flat[np.where(has[owner], offsets[owner] + row + end - start - 1, -1)]

    return look_up
