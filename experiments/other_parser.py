"""Lays another parser's brackets over the gold tokens, so that they can be scored.

Parsers such as Seginer's return lower-case words without punctuation, and may leave out
a sentence that has nothing else. Any other difference is an error.
"""

from collections.abc import Sequence

import spectral_jax as sj
from spectral_jax.corpus import brackets, punctuation, tokens


def restore(
    gold: Sequence[sj.Sentence], parsed: Sequence[sj.Sentence]
) -> list[sj.Sentence]:
    """Each gold sentence, with the other parser's tree in place of its own."""
    trees = list(filter(_has_words, parsed))
    remaining, restored = iter(trees), []
    for sentence in gold:
        other = next(remaining, None) if _has_words(sentence) else None
        restored.append(sentence.with_parse(_phrases(sentence, other) if other else ()))
    if len(trees) != (wanted := sum(map(_has_words, gold))):
        raise sj.InputError(
            f"the other parser has {len(trees):,} trees for {wanted:,} sentences"
        )
    return restored


def _has_words(sentence: sj.Sentence) -> bool:
    return not all(map(tokens.is_punctuation, sentence.words))


def _phrases(gold: sj.Sentence, other: sj.Sentence) -> tuple[sj.Phrase, ...]:
    words = [brackets.unescape(word.upper()) for word in other.words]
    positions: list[int] = []
    for i, word in enumerate(gold.words):
        wanted = words[len(positions) : len(positions) + 1]
        if wanted == [brackets.unescape(word.upper())]:
            positions.append(i)
        elif any(map(str.isalnum, word)) and not tokens.is_punctuation(word):
            raise sj.InputError(
                f"{other.place}: lacks {word!r}, which {gold.place} has"
            )
    if len(positions) < len(words):
        extra = other.words[len(positions)]
        raise sj.InputError(f"{other.place}: has {extra!r}, which {gold.place} lacks")
    return punctuation.restore_tree(other.tree or (), positions, len(gold.words))
