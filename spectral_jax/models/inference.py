"""Applying a fitted model: sentences to numbers, and batches back to sentences."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from spectral_jax import columns, parallel
from spectral_jax.batching import Batch
from spectral_jax.columns import Columns, Phrases, ragged
from spectral_jax.columns.ragged import Rows
from spectral_jax.corpus.punctuation import Words
from spectral_jax.models import Model, preparation
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.text import classes
from spectral_jax.text.texts import Texts


class Decoded(NamedTuple):
    """The parses of a batch, over words. Charts are `[row, start, width - 1]`.

    Attributes:
      spans: Which spans are phrases.
      heads: Each word's head, at `[row, word]`.
      labels: The number of each span's label.
      suffixes: The number of what follows each span's label.
    """

    spans: Any = None
    heads: Any = None
    labels: Any = None
    suffixes: Any = None


def read(model: Model, sentences: Sequence[Sentence], run: Run) -> tuple[Texts, Rows]:
    """The texts to parse and their tags' numbers; counts what the model never saw."""
    texts = preparation.of(model).texts(sentences)
    return texts, numbered(model, texts, run)


def numbered(model: Model, texts: Texts, run: Run) -> Rows:
    """The numbers of the texts' tags; counts what the model never saw."""
    prepared, tags = preparation.of(model), model.vocabularies["tags"]
    rows = texts.encode(tags)
    unknown = int((rows.values == len(tags)).sum())
    if prepared.symbols:
        unseen = (rows.values == len(tags)) | texts.tags.map(classes.ANY.__eq__, bool)
        run.note("Symbols that the model lacks", int(unseen.sum()))
        return rows
    run.note("Words with a tag that the model lacks", unknown)
    if prepared.tags == "induced":
        known = texts.words.map(
            set(map(str.lower, prepared.lexicon)).__contains__, bool
        )
        run.note("Rare or unseen words, classed by their spelling", int((~known).sum()))
    return rows


def results(
    function: Callable[[Any], Any],
    batches: Sequence[Batch],
    arrays: Iterable[Any],
    run: Run,
) -> Iterator[tuple[Batch, Any]]:
    """Each batch, with what `function` makes of its arrays, computed on all cores."""
    found = parallel.imap(function, arrays)
    for done, (batch, result) in enumerate(zip(batches, found), 1):
        run.step("Decoding", done, len(batches))
        yield batch, jax.device_get(result)


def with_single_words(
    totals: np.ndarray, rows: Rows, single: np.ndarray
) -> list[tuple[float, int]]:
    """Each row's log-probability and length, from `totals` given two or more words.

    `single` is the probability of each terminal as a whole sentence.
    """
    totals = totals + np.log1p(-single.sum()) * (rows.lengths > 1)
    totals[rows.lengths == 1] = np.log(single[rows.take(rows.lengths == 1).values])
    return list(zip(totals.tolist(), rows.lengths.tolist()))


def parses(
    sentences: Sequence[Sentence],
    words: Words,
    decoded: Iterable[tuple[Batch, Any]],
    *,
    mirrored: bool = False,
    heads: bool = False,
    labels: Sequence[str] = ("X",),
    suffixes: Sequence[str] = ("",),
) -> Columns:
    """The sentences, punctuation and all, with the parses of their words.

    Args:
      sentences: What was parsed. A sentence that is in no batch comes back flat.
      words: Which of their tokens the batches hold.
      decoded: Batches, each with its `Decoded` or just its chart of phrases.
      mirrored: Whether the batches hold the words from right to left.
      heads: Whether the parses have heads.
      labels: What the numbers of `Decoded.labels` stand for.
      suffixes: Likewise for `Decoded.suffixes`.
    """
    lengths, found = words.lengths, [np.zeros((5, 0), np.int64)]
    chosen = np.full(words.offsets[-1], -1)
    for batch, result in decoded:
        result = result if isinstance(result, Decoded) else Decoded(result)
        if result.spans is not None:
            wide = np.asarray(result.spans) & (np.arange(batch.n) > 0)
            cells, spans = _cells(wide, batch, lengths, mirrored)
            names = (
                np.zeros_like(cells[0]) if chart is None else np.asarray(chart)[cells]
                for chart in (result.labels, result.suffixes)
            )
            found.append(np.stack([*spans, *names]))
        if heads:
            offsets, at = ragged.gather(words.offsets, batch.indices)
            owner, place = ragged.owners(offsets), ragged.positions(offsets)
            last = np.diff(offsets)[owner] - 1
            head = np.asarray(result.heads)[owner, last - place if mirrored else place]
            chosen[at] = np.where(mirrored & (head >= 0), last - head, head)
    owner, start, end, label, suffix = np.concatenate(found, axis=1)
    named = columns.intern(labels).take(label), columns.intern(suffixes).take(suffix)
    phrases = columns.phrases_from(len(lengths), owner, start, end, *named)
    given = columns.of(sentences)
    restored = words.restore_heads(chosen, given.words) if heads else None
    return given.with_parse(words.restore_trees(phrases), restored)


def over_tokens(
    words: Words, marginals: Iterable[tuple[Batch, Any]], *, mirrored: bool = False
) -> list[np.ndarray]:
    """Each sentence's `[start, width - 1]` chart over all its tokens.

    A span of words gets the cell that its phrase would have in the parse. A sentence
    that is in no batch is certain of its top phrase alone.
    """
    lengths, tokens = words.lengths, np.diff(words.tokens)
    offsets = ragged.offsets_of(tokens**2)
    flat = np.zeros(offsets[-1], np.float32)
    flat[(offsets[:-1] + tokens - 1)[tokens > 0]] = 1
    for batch, chart in marginals:
        everywhere = np.ones(np.shape(chart), bool)
        cells, (owner, start, end) = _cells(everywhere, batch, lengths, mirrored)
        start, end = words.restore_spans(owner, start, end)
        at = offsets[owner] + start * tokens[owner] + end - start - 1
        flat[at] = np.asarray(chart)[cells]
    return [
        flat[first : first + n * n].reshape(n, n)
        for first, n in zip(offsets.tolist(), tokens.tolist())
    ]


def over_words(charts: Sequence[np.ndarray], words: Words, batch: Batch) -> np.ndarray:
    """A batch's padded charts over words, from each sentence's over its tokens.

    Spans that differ only in punctuation add up, to at most 1.
    """
    own = words.take(np.asarray(batch.indices))
    tokens = np.diff(own.tokens)
    flat = np.concatenate([np.ravel(charts[i]) for i in batch.indices])
    offsets = ragged.offsets_of(tokens**2)
    owner = ragged.owners(offsets)
    start, width = np.divmod(ragged.positions(offsets), tokens[owner])
    end = np.where(start + width < tokens[owner], start + width + 1, start)
    nameless = columns.constant("", len(flat))
    return _charts(
        own.among(Phrases(offsets, nameless, start, end, nameless)), flat, batch
    )


def tree_charts(phrases: Phrases, batch: Batch) -> np.ndarray:
    """A batch's padded charts of which spans are phrases; empty ones are left out."""
    own = phrases.take(np.asarray(batch.indices))
    return _charts(own, np.ones(len(own.start)), batch) > 0


def _charts(spans: Phrases, weights: np.ndarray, batch: Batch) -> np.ndarray:
    shape, width = (batch.size, batch.n, batch.n), spans.end - spans.start
    cells = spans.owners, spans.start, width - 1
    at = np.ravel_multi_index([axis[width > 0] for axis in cells], shape)
    totals = np.bincount(at, weights[width > 0], np.prod(shape))
    return np.minimum(totals, 1).astype(np.float32).reshape(shape)


def _cells(
    mask: np.ndarray, batch: Batch, lengths: np.ndarray, mirrored: bool
) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
    """The true cells that are not padding, and their sentences, starts and ends."""
    real = mask[: len(batch.indices)]
    row, start, width = np.unravel_index(np.flatnonzero(real), real.shape)
    owner = np.asarray(batch.indices)[row]
    inside = start + width < lengths[owner]
    row, start, width, owner = (each[inside] for each in (row, start, width, owner))
    first = lengths[owner] - start - width - 1 if mirrored else start
    return (row, start, width), (owner, first, first + width + 1)
