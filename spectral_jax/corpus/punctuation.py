"""Setting punctuation aside, and putting it back into a parse."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Phrases
from spectral_jax.corpus.tokens import is_punctuation
from spectral_jax.sentence import Phrase, Span, Tree, in_bracket_order

__all__ = ["is_punctuation"]

_ESCAPED_BRACKET = re.compile(r"[-*][LR][RSC]B[-*]", re.IGNORECASE)
_MARK = re.compile(r"[,;:.!?…()\[\]{}–—―、。，；：．！？（）【】،؛؟।]|--")
_CLOSED_BY = {"„": "“”", "»": "«"} | dict(
    zip('([{（【《「『“‘«"', ')]}）】》」』”’»"', strict=True)
)
_CLAUSE_BREAK = re.compile(r"[,;:、，；：،؛](-.)?")


class Words(NamedTuple):
    """Which tokens of some sentences are words.

    Attributes:
      offsets: Sentence `i` has the words `offsets[i]:offsets[i + 1]`.
      positions: Where each word stands among its sentence's tokens.
      tokens: Sentence `i` has the tokens `tokens[i]:tokens[i + 1]`.
    """

    offsets: np.ndarray
    positions: np.ndarray
    tokens: np.ndarray

    @classmethod
    def where(cls, mask: np.ndarray, tokens: np.ndarray) -> "Words":
        """The tokens under a mask, of sentences with the offsets `tokens`."""
        positions = columns.positions(tokens)[mask].astype(np.int32)
        return cls(columns.offsets_of(mask)[tokens], positions, tokens)

    @property
    def lengths(self) -> np.ndarray:
        """The number of words in each sentence."""
        return np.diff(self.offsets)

    @property
    def indices(self) -> np.ndarray:
        """Where each word stands among the tokens of all the sentences."""
        return self.positions + np.repeat(self.tokens[:-1], self.lengths)

    def among(self, phrases: Phrases) -> Phrases:
        """Phrases over tokens as spans, perhaps empty, over the words alone."""
        owner, before = columns.owners(phrases.offsets), self._before()
        token, word = self.tokens[owner], self.offsets[owner]
        start, end = (before[token + at] - word for at in (phrases.start, phrases.end))
        return phrases._replace(start=start, end=end)

    def restore_trees(self, phrases: Phrases) -> Phrases:
        """Turns phrases over words, in any order, into trees over all the tokens.

        Each mark goes as high as it can: the first and last go to the top phrase,
        which is the last given that has every word, or else `X`. `ROOT` wraps it.
        """
        owner, tokens = columns.owners(phrases.offsets), np.diff(self.tokens)
        whole = phrases.end - phrases.start == self.lengths[owner]
        inner, filled = np.flatnonzero(~whole), np.flatnonzero(tokens)
        root, unnamed = len(owner), len(owner) + 1
        top = np.full(len(tokens), unnamed)
        top[owner[whole]] = np.flatnonzero(whole)
        source = np.concatenate([np.full(len(tokens), root), top[filled], inner])
        first = self.offsets[owner[inner]]
        owner = np.concatenate([np.arange(len(tokens)), filled, owner[inner]])
        start, end = np.zeros(len(owner), np.int32), tokens[owner].astype(np.int32)
        within = slice(len(owner) - len(inner), None)
        start[within] = self.positions[first + phrases.start[inner]]
        end[within] = self.positions[first + phrases.end[inner] - 1] + 1
        room = tokens.max(initial=0) + 1
        order = np.argsort((owner * room + start) * room - end, kind="stable")
        label = columns.join([phrases.label, columns.intern(["ROOT", "X"])])
        suffix = columns.join([phrases.suffix, columns.constant("", 2)])
        return Phrases(
            columns.offsets_of(np.bincount(owner, minlength=len(tokens))),
            label.take(source[order]),
            start[order],
            end[order],
            suffix.take(source[order]),
        )

    def restore_heads(self, heads: np.ndarray) -> np.ndarray:
        """Turns each word's head among the words into each token's among the tokens.

        A mark joins the word before it, or the first word, or else the first mark.
        """
        owner, positions = columns.owners(self.tokens), np.append(self.positions, 0)
        host = np.maximum(self._before()[:-1] - 1, self.offsets[owner])
        wordless = -1 * (columns.positions(self.tokens) == 0)
        restored = np.where(self.lengths[owner], positions[host], wordless)
        first = np.repeat(self.offsets[:-1], self.lengths)
        restored[self.indices] = np.where(heads < 0, -1, positions[first + heads])
        return restored.astype(np.int32)

    def _before(self) -> np.ndarray:
        """For each token of all the sentences, and their end, the words before it."""
        mask = np.zeros(self.tokens[-1], bool)
        mask[self.indices] = True
        return columns.offsets_of(mask)


def is_hyphen(word: str, tag: str | None) -> bool:
    """Whether punctuation joins two words. A tag set with a tag for dashes tells."""
    ambiguous = tag in (None, "PUNCT") and word in ("-", "‐", "/")
    return ambiguous or tag == "HYPH" or word == "・"


def is_mark(word: str, tag: str | None) -> bool:
    """Whether punctuation separates phrases, as hyphens and quotes do not."""
    return not is_hyphen(word, tag) and bool(
        word == "-" or _MARK.search(word) or _ESCAPED_BRACKET.match(word)
    )


def enclosures(marks: Iterable[tuple[int, str]]) -> list[Span]:
    """The spans between paired brackets or quotes, given each token and its gap."""
    unclosed: list[tuple[str, int]] = []
    spans = []
    for gap, word in marks:
        if escaped := _ESCAPED_BRACKET.match(word):
            word = "(" if escaped[0][1] in "Ll" else ")"
        character = {"``": "“", "''": "”"}.get(word, word[0])
        if unclosed and character in unclosed[-1][0]:
            spans.append((unclosed.pop()[1], gap))
        elif character in _CLOSED_BY:
            unclosed.append((_CLOSED_BY[character], gap))
    return [(start, end) for start, end in spans if end - start > 1]


def is_clause_break(word: str) -> bool:
    """Whether a token is a comma, semicolon or colon."""
    return bool(_CLAUSE_BREAK.fullmatch(word))


def restore_tree(phrases: Iterable[Phrase], positions: Sequence[int], n: int) -> Tree:
    """Turns phrases over the words at `positions` into a tree over all `n` tokens.

    Each mark goes as high as it can, which for the first and last is the top phrase.
    """
    top, inner = Phrase("X", 0, n), []
    for phrase in phrases:
        if phrase.end - phrase.start == len(positions):
            top = phrase._replace(start=0, end=n)
        else:
            start, end = positions[phrase.start], positions[phrase.end - 1] + 1
            inner.append(Phrase(phrase.label, start, end, phrase.suffix))
    root = Phrase("ROOT", 0, n)
    return in_bracket_order([root, top, *inner]) if n else (root,)


def restore_heads(
    heads: Sequence[int], positions: Sequence[int], n: int
) -> tuple[int, ...]:
    """Heads for all `n` tokens: a mark joins the word before it, or the first word."""
    if not positions:
        return (-1, *[0] * (n - 1))[:n]
    known = {
        i: positions[head] if head >= 0 else -1 for i, head in zip(positions, heads)
    }
    restored, previous = [], positions[0]
    for i in range(n):
        restored.append(known.get(i, previous))
        previous = i if i in known else previous
    return tuple(restored)
