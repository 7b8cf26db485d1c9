"""The brackets that a user knows, such as named entities, as checked columns."""

import itertools
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Phrases, ragged
from spectral_jax.corpus import files, tagsets, tokens
from spectral_jax.corpus.brackets import NO_TAG
from spectral_jax.errors import InputError
from spectral_jax.sentence import Phrase, Sentence

NAMELESS = ""
"""The label of a bracket that was given as a pair, and so keeps the model's label."""


def checked(known: Iterable[Any], sentences: Columns) -> Phrases:
    """Each sentence's brackets, from a `Sentence`, `Phrase`s or (start, end) pairs.

    Raises `InputError` unless they lie within their sentence, and nest.
    """
    given = known if isinstance(known, Columns) else list(known)
    if len(given) != len(sentences):
        raise InputError(
            f"known brackets for {len(given):,} sentences, not {len(sentences):,}; "
            "give each sentence its own, even if none"
        )
    if isinstance(given, Columns):
        _check_words(given, sentences)
        brackets = given.phrases
    else:
        whole = np.flatnonzero([isinstance(each, Sentence) for each in given])
        _check_words(columns.of([given[i] for i in whole]), sentences.take(whole))
        brackets = columns.phrases_of(list(map(_phrases, given, sentences.places)))
    _check_nesting(brackets, sentences)
    return brackets


def read(path: str, sentences: Columns, encoding: str) -> Columns:
    """A file of known brackets, read so that it begins with these sentences' words.

    `(PER Ada)` is a phrase, unless every word has such a bracket and they are tags.
    """
    readings = files.readings(path, encoding)
    chosen = first = next(readings)
    for known in itertools.chain([first], readings):
        if len(_other_words(known, sentences)):
            continue
        if known.phrases.label.map(NO_TAG.__eq__, bool).any():
            break  # It takes the placeholders of untagged words for phrases.
        chosen, tags = known, known[: len(sentences)].tags.tolist()
        if any(tags) and (
            tags == sentences.tags.tolist() or tagsets.recognise(known).name
        ):
            break
    return chosen


def _phrases(given: Any, place: str) -> list[Phrase]:
    if isinstance(given, Sentence):
        return list(given.tree or ())
    try:
        return list(map(_phrase, given))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{place}: give known brackets as (start, end) pairs of whole numbers"
        ) from error


def _phrase(given: Any) -> Phrase:
    if not isinstance(given, Phrase):
        start, end = given
        given = Phrase(NAMELESS, start, end)
    for position in given.start, given.end:
        np.int32(operator.index(position))  # Raises unless a column can hold it.
    return given


def _other_words(known: Columns, sentences: Columns) -> np.ndarray:
    """The indices, up to the end of the shorter, at which two texts' words differ."""
    known, sentences = known[: len(sentences)], sentences[: len(known)]
    differs = known.lengths != sentences.lengths
    if not differs.any():
        both = columns.join([known.words, sentences.words]).rewrite(tokens.unescaped)
        differs = ragged.totals(np.not_equal(*np.split(both.ids, 2)), known.offsets)
    return np.flatnonzero(differs)


def _check_words(known: Columns, sentences: Columns) -> None:
    for i in _other_words(known, sentences):
        raise InputError(f"{known.places[i]}: not the words of {sentences.places[i]}")


def _check_nesting(brackets: Phrases, sentences: Columns) -> None:
    owner, start, end = brackets.owners, brackets.start, brackets.end
    lengths, first = sentences.lengths[owner], sentences.offsets[owner]

    def name(i: np.integer) -> str:
        place = sentences.places[owner[i]]
        return f"{place}: the known bracket from {start[i]} to {end[i]}"

    within = (start >= 0) & (start < end) & (end <= lengths)
    wrapper_of_nothing = (lengths == 0) & (start == 0) & (end == 0)
    for i in np.flatnonzero(~within & ~wrapper_of_nothing):
        raise InputError(f"{name(i)} is empty or past the {lengths[i]} tokens")
    _, closes = ragged.innermost(first + start, first + end, sentences.offsets[-1])
    for i in np.flatnonzero(closes[first + start] < first + end):
        crosses = (start < start[i]) & (start[i] < end) & (end < end[i])
        j = np.argmax(crosses & (owner == owner[i]))
        raise InputError(
            f"{name(i)} crosses that from {start[j]} to {end[j]}; leave one out"
        )
