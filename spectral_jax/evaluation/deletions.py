"""What EVALB deletes from two trees before it compares them."""

import re
from typing import NamedTuple

from spectral_jax.corpus import brackets
from spectral_jax.errors import InputError
from spectral_jax.evaluation import prm
from spectral_jax.sentence import Phrase, Sentence

_SUFFIX = re.compile(r"[-=].*", re.DOTALL)
_QUOTES = frozenset("'\"/")


class Filtered(NamedTuple):
    """What is left of a sentence after the deletions."""

    words: list[str]
    tags: list[str]
    phrases: list[Phrase]


def apply(
    truth: Sentence, guess: Sentence, parameters: prm.Parameters, own_tags: bool
) -> tuple[Filtered, Filtered]:
    """Filters both trees by the gold tags, or each by its `own_tags`."""
    left, right = (
        {
            i
            for i, tag in enumerate(brackets.tags_of(each))
            if tag not in parameters.delete_label
        }
        for each in (truth, guess if own_tags else truth)
    )
    if len(left) != len(right):
        # A quote that only one side takes for punctuation stays in both.
        quotes = (
            (left ^ right) & _quotes(truth, parameters) & _quotes(guess, parameters)
        )
        left, right = left | quotes, right | quotes
    return _keep(truth, left, parameters), _keep(guess, right, parameters)


def _quotes(sentence: Sentence, parameters: prm.Parameters) -> set[int]:
    return {
        i
        for i, (word, tag) in enumerate(zip(sentence.words, brackets.tags_of(sentence)))
        if word in _QUOTES and tag in parameters.quote_label
    }


def _keep(sentence: Sentence, tokens: set[int], parameters: prm.Parameters) -> Filtered:
    if sentence.tree is None and sentence.words:
        raise InputError(f"{sentence.place}: no tree to score; give bracketed files")
    kept, deleted = sorted(tokens), parameters.delete_label
    phrases = []
    for phrase in sentence.tree or ():
        label = _SUFFIX.sub("", phrase.label)
        start, end = phrase.among(kept)
        if start < end and not any(
            prm.equal(label, each, parameters.eq_label) for each in deleted
        ):
            phrases.append(Phrase(label, start, end))
    tags = brackets.tags_of(sentence)
    return Filtered([sentence.words[i] for i in kept], [tags[i] for i in kept], phrases)


def same_words(first: list[str], second: list[str], parameters: prm.Parameters) -> bool:
    """Whether two sentences agree, up to the parameters' equivalent words."""
    return len(first) == len(second) and all(
        prm.equal(brackets.escape(a), brackets.escape(b), parameters.eq_word)
        for a, b in zip(first, second)
        if a != b
    )
