"""Puts predictions on the gold tokens, allowing for other parsers' preprocessing."""

import dataclasses
import functools
import re
from collections.abc import Iterable

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Strings, ragged
from spectral_jax.corpus import brackets, tagsets, tokens
from spectral_jax.corpus.punctuation import Words
from spectral_jax.errors import InputError
from spectral_jax.progress import Run
from spectral_jax.sentence import Phrase, Sentence

_SAME, _CASE, _NUMBER, _DIFFERENT = range(4)
_NUMERALS = [re.compile(each) for each in (r"\d", r"\d+", r"\d+([,.]\d*)*")]
_PLACEHOLDERS = ("n", "0", "#", "<num>")
_NO_WORDS = Sentence((), tree=(Phrase("ROOT", 0, 0),), heads=())


def align(
    gold: Iterable[Sentence],
    predicted: Iterable[Sentence],
    run: Run,
    optional: np.ndarray | None = None,
    exact: bool = False,
) -> Columns:
    """The predicted analyses over the gold words; a different word is an `InputError`.

    A predicted token may differ in case or have its number folded, and a gold token
    under the mask `optional`, by default punctuation, may be missing. It is put back
    as high in the tree as it goes. `run` is told how often each was forgiven. If
    `exact`, tokens must be spelled alike.
    """
    gold, predicted = columns.of(gold), columns.of(predicted)
    check_ranges(gold)
    if predicted is gold:
        return gold
    check_ranges(predicted)
    if optional is None:
        optional = ~tagsets.recognise(gold).word_mask(gold)
    if len(gold) != len(predicted):
        predicted = _with_wordless(gold, predicted, optional, run)
    too_short = predicted.lengths < ragged.totals(~optional, gold.offsets)
    if (
        too_short.any() and not exact
    ):  # A parser of plain words drops marks by their spelling.
        spelled = gold.words.map(tokens.is_punctuation, bool)
        optional = optional | spelled & np.repeat(too_short, gold.lengths)
    both, size = columns.join([gold.words, predicted.words]), gold.offsets[-1]
    gold = dataclasses.replace(gold, words=both.take(slice(size)))
    predicted = dataclasses.replace(predicted, words=both.take(slice(size, None)))
    present = _present(gold, predicted, optional)
    fits = ragged.totals(present, gold.offsets) == predicted.lengths
    end = predicted.offsets[np.argmin(np.append(fits, False))]
    own = gold.words.take(present).take(slice(end))
    differences = _differences(own, predicted.words.take(slice(end)))
    refused = _CASE if exact else _DIFFERENT
    end = np.append(np.flatnonzero(differences >= refused), end)[0]
    wrong = ~fits | (predicted.offsets[1:] > end)
    for i in np.flatnonzero(wrong).tolist():
        may_lack = optional[gold.offsets[i] : gold.offsets[i + 1]]
        raise _first_difference(gold[i], predicted[i], may_lack, refused)
    for message, forgiven in {
        "Predicted tokens that differ from gold only in case": differences == _CASE,
        "Predicted tokens whose numbers are rewritten": differences == _NUMBER,
        "Punctuation tokens that the prediction lacks": ~present,
    }.items():
        run.note(message, int(forgiven.sum()))
    if present.all():
        return dataclasses.replace(predicted, words=gold.words)
    return _restored(gold, predicted, present)


def unpaired(gold: Columns, predicted: Columns) -> InputError:
    """The error for different numbers of sentences."""
    extra = max(gold, predicted, key=len).places[min(len(gold), len(predicted))]
    return InputError(
        f"{extra}: this sentence has no counterpart; there are {len(gold)} "
        f"gold and {len(predicted)} predicted sentences"
    )


def check_ranges(sentences: Columns) -> None:
    """Raises `InputError` for a phrase or head outside its sentence."""
    (offsets, _, start, end, _), lengths = sentences.phrases, sentences.lengths
    outside = (start < 0) | (start > end) | (end > np.repeat(lengths, np.diff(offsets)))
    faults = {"phrase": ragged.totals(outside, offsets) > 0}
    if (given := sentences.has["heads"]).any():
        outside = (sentences.heads < -1) | (sentences.heads >= lengths.repeat(lengths))
        faults["head"] = given & (ragged.totals(outside, sentences.offsets) > 0)
    for kind, faulty in faults.items():
        for place in sentences.places[faulty]:
            raise InputError(f"{place}: a {kind} lies outside the sentence")


def _with_wordless(
    gold: Columns, predicted: Columns, optional: np.ndarray, run: Run
) -> Columns:
    """The predictions, with an empty one for each gold sentence that has no words."""
    worded = ragged.totals(~optional, gold.offsets) > 0
    if (
        worded.sum() != len(predicted)
        or predicted.offsets[-1] >= gold.lengths[worded].sum()
    ):
        n = min(len(gold), len(predicted))
        align(gold[:n], predicted[:n], Run(), optional[: gold.offsets[n]])
        raise unpaired(gold, predicted)
    left_out = len(gold) - len(predicted)
    run.note("Sentences of punctuation alone that the prediction lacks", left_out)
    source = np.where(worded, np.cumsum(worded) - 1, len(predicted))
    return (predicted + columns.of([_NO_WORDS])).take(source)


def _present(gold: Columns, predicted: Columns, optional: np.ndarray) -> np.ndarray:
    """Which gold tokens the prediction has, if its words are right.

    All sentences decide on their first optional token together, then on their second,
    and so on. A token is there if the prediction has it next and has a token to spare.
    """
    present = np.ones(len(optional), bool)
    candidates = np.flatnonzero(optional)
    bounds = np.searchsorted(candidates, gold.offsets)
    first, last = bounds[:-1].copy(), bounds[1:]
    missing = gold.lengths - predicted.lengths
    shift = predicted.offsets[:-1] - gold.offsets[:-1]
    active = np.arange(len(gold))
    while len(active := active[(missing[active] > 0) & (first < last)[active]]):
        token = candidates[first[active]]
        there = missing[active] < last[active] - first[active]
        there &= token + shift[active] < predicted.offsets[active + 1]
        guess = predicted.words.take((token + shift[active])[there])
        there[there] = _differences(gold.words.take(token[there]), guess) < _DIFFERENT
        present[token] = there
        missing[active] -= ~there
        shift[active] -= ~there
        first[active] += 1
    return present


def _differences(gold: Strings, predicted: Strings) -> np.ndarray:
    """The `_difference` of each pair of words, in two columns that share a table."""
    unsure, size = np.flatnonzero(gold.ids != predicted.ids), np.int64(len(gold.table))
    keys = gold.ids[unsure] * size + predicted.ids[unsure]
    pairs, which = np.unique(keys, return_inverse=True)
    judged = map(_difference, gold.table[pairs // size], predicted.table[pairs % size])
    differences = np.full(len(gold.ids), _SAME, np.int8)
    differences[unsure] = np.fromiter(judged, np.int8)[which]
    return differences


def _difference(gold: str, predicted: str) -> int:
    """How two words differ: not at all, in case, in a number's form, or otherwise."""
    gold, predicted = _spelled(gold), _spelled(predicted)
    if gold == predicted:
        return _SAME
    gold, predicted = gold.casefold(), predicted.casefold()
    if gold == predicted:
        return _CASE
    return _NUMBER if predicted in _with_numbers_folded(gold) else _DIFFERENT


def _spelled(word: str) -> str:
    return tokens.unescaped(brackets.unescape(word)).replace("-spc-", " ")


@functools.lru_cache(maxsize=4096)
def _with_numbers_folded(word: str) -> frozenset[str]:
    """The ways to write a number: with placeholders, without commas, or both."""
    if not _NUMERALS[0].search(word):
        return frozenset()
    forms = {word} | {
        numeral.sub(placeholder, form)
        for form in (word, word.replace(",", ""))
        for numeral in _NUMERALS
        for placeholder in _PLACEHOLDERS
    }
    return frozenset(forms | {form.replace(",", "") for form in forms})


def _first_difference(
    gold: Sentence, predicted: Sentence, optional: np.ndarray, refused: int
) -> InputError:
    at, found = 0, [*predicted.words, None]
    for word, may_lack in zip([*gold.words, None], [*optional, False]):
        if word and (guess := found[at]) and _difference(word, guess) < refused:
            at += 1
        elif not may_lack:
            break
    wanted, given = (
        "the sentence's end" if each is None else repr(brackets.unescape(each))
        for each in (word, found[at])
    )
    return InputError(
        f"{predicted.place}: token {at + 1} is {given}, but {gold.place} has "
        f"{wanted}; parse the gold file itself to keep its tokens"
    )


def _restored(gold: Columns, predicted: Columns, present: np.ndarray) -> Columns:
    """The prediction with the tokens that it lacks, which keep their gold tags."""
    words, phrases = Words.where(present, gold.offsets), predicted.phrases
    owner, positions = phrases.owners, np.pad(words.positions, (0, 1))
    whole = phrases.end - phrases.start == predicted.lengths[owner]
    first = words.offsets[owner]
    start = np.where(whole, 0, positions[first + phrases.start])
    end = np.where(whole, gold.lengths[owner], positions[first + phrases.end - 1] + 1)
    end = np.where(whole | (phrases.start < phrases.end), end, start)
    source = np.arange(len(present))
    source[present] = len(present) + np.arange(len(words.positions))
    known = gold.tags.rewrite(lambda tag: tag or brackets.NO_TAG)
    return dataclasses.replace(
        gold,
        tags=columns.join([known, predicted.tags]).take(source),
        edges=columns.join([gold.edges, predicted.edges]).take(source),
        heads=words.restore_heads(predicted.heads),
        phrases=phrases._replace(start=start, end=end),
        has={
            **gold.has,
            **{name: predicted.has[name] for name in ("tags", "heads", "tree")},
            "edges": predicted.has["edges"] & gold.has["edges"],
        },
        conll=predicted.conll,
        places=predicted.places,
    )
