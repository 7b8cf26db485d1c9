"""Pairs gold with predicted sentences, and makes sure that their tokens agree."""

import collections
import itertools
from collections.abc import Sequence

from spectral_jax.corpus import brackets
from spectral_jax.errors import InputError
from spectral_jax.sentence import Phrase, Sentence


def check(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> None:
    """Raises `InputError` at the first word or sentence that differs."""
    for truth, guess in zip(gold, predicted):
        if truth.words == guess.words:
            continue
        for number, pair in enumerate(
            itertools.zip_longest(truth.words, guess.words), 1
        ):
            wanted, found = (
                "the sentence's end" if word is None else repr(brackets.unescape(word))
                for word in pair
            )
            if wanted != found:
                raise InputError(
                    f"{guess.place}: token {number} is {found}, but {truth.place} has "
                    f"{wanted}; parse the gold file itself to keep its tokens"
                )
    if len(gold) != len(predicted):
        extra = max(gold, predicted, key=len)[min(len(gold), len(predicted))]
        raise InputError(
            f"{extra.place}: this sentence has no counterpart; there are {len(gold)} "
            f"gold and {len(predicted)} predicted sentences"
        )


def line_by_line(
    gold: Sequence[Sentence], predicted: Sequence[Sentence]
) -> Sequence[Sentence]:
    """EVALB pairs lines: a blank one is a failed parse, and one may hold fragments."""
    numbers = [str(line) for line in range(1, len(gold) + 1)]
    by_line = collections.defaultdict(list)
    for guess in predicted:
        by_line[_line(guess)].append(guess)
    if (
        [_line(truth) for truth in gold] == numbers
        and by_line.keys() <= set(numbers)
        and str(len(gold)) in by_line
    ):
        return [_joined(by_line[line]) for line in numbers]
    if len(gold) != len(predicted):
        check(gold, predicted)
    return predicted


def _line(sentence: Sentence) -> str:
    return sentence.place.rpartition(":")[2]


def _joined(fragments: list[Sentence]) -> Sentence:
    if len(fragments) == 1:
        return fragments[0]
    words: tuple[str, ...] = ()
    phrases = []
    for fragment in fragments:
        # The reader gives a lone leaf an unlabelled bracket that the file never had.
        phrases += [
            Phrase(label, start + len(words), end + len(words))
            for label, start, end, _ in fragment.tree or ()
            if label or end > 1
        ]
        words += fragment.words
    tags = tuple(tag for fragment in fragments for tag in brackets.tags_of(fragment))
    place = fragments[0].place if fragments else ""
    return Sentence(words, tags, tree=tuple(phrases), place=place)
