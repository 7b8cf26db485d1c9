"""Setting punctuation aside, and putting it back into a parse."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Phrases, Strings, ragged
from spectral_jax.corpus import mark_heads
from spectral_jax.sentence import Phrase, Tree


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
        positions = ragged.positions(tokens)[mask].astype(np.int32)
        return cls(ragged.offsets_of(mask)[tokens], positions, tokens)

    @classmethod
    def of_one(cls, positions: Sequence[int], n: int) -> "Words":
        """The tokens at some positions in a single sentence of `n`."""
        offsets = np.array([0, len(positions)])
        return cls(offsets, np.array(positions, np.int32), np.array([0, n]))

    @property
    def lengths(self) -> np.ndarray:
        """The number of words in each sentence."""
        return np.diff(self.offsets)

    @property
    def indices(self) -> np.ndarray:
        """Where each word stands among the tokens of all the sentences."""
        return self.positions + np.repeat(self.tokens[:-1], self.lengths)

    def take(self, indices: np.ndarray) -> "Words":
        """The words of the sentences at `indices`."""
        offsets, at = ragged.gather(self.offsets, np.asarray(indices))
        tokens = self.tokens[1:][indices] - self.tokens[:-1][indices]
        return Words(offsets, self.positions[at], ragged.offsets_of(tokens))

    def among(self, phrases: Phrases) -> Phrases:
        """Phrases over tokens as spans, perhaps empty, over the words alone."""
        owner, before = phrases.owners, self._before()
        token, word = self.tokens[owner], self.offsets[owner]
        start, end = (before[token + at] - word for at in (phrases.start, phrases.end))
        return phrases._replace(start=start, end=end)

    def restore_spans(
        self, owner: np.ndarray, start: np.ndarray, end: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Spans of words, in the sentences `owner`, as spans of tokens.

        Only a span of all the words takes in the punctuation at its ends.
        """
        first, whole = self.offsets[owner], end - start == self.lengths[owner]
        start, end = self.positions[first + start], self.positions[first + end - 1] + 1
        return start * ~whole, np.where(whole, np.diff(self.tokens)[owner], end)

    def restore_trees(self, phrases: Phrases) -> Phrases:
        """Trees over all the tokens, from phrases over the words in any order.

        Each mark goes as high as it can: the first and last go to the top phrase,
        which is the last given that has every word, or else `X`. `ROOT` wraps it.
        """
        owner, tokens = phrases.owners, np.diff(self.tokens)
        whole = phrases.end - phrases.start == self.lengths[owner]
        inner, filled = np.flatnonzero(~whole), np.flatnonzero(tokens)
        root, unnamed = len(owner), len(owner) + 1
        top = np.full(len(tokens), unnamed)
        top[owner[whole]] = np.flatnonzero(whole)
        source = np.concatenate([np.full(len(tokens), root), top[filled], inner])
        spans = self.restore_spans(
            owner[inner], phrases.start[inner], phrases.end[inner]
        )
        outer = np.concatenate([np.arange(len(tokens)), filled])
        owner = np.concatenate([outer, owner[inner]])
        start, end = np.append(0 * outer, spans[0]), np.append(tokens[outer], spans[1])
        label = columns.join([phrases.label, columns.intern(["ROOT", "X"])])
        suffix = columns.join([phrases.suffix, columns.constant("", 2)])
        names = label.take(source), suffix.take(source)
        return columns.phrases_from(len(tokens), owner, start, end, *names)

    def restore_heads(
        self, heads: np.ndarray, spelling: Strings | None = None
    ) -> np.ndarray:
        """Each token's head among the tokens, from each word's among the words.

        Marks attach as UD's guidelines say; the tokens' `spelling` shows which are
        brackets and quotes. In a sentence without words, the first mark is the root.
        """
        owner, at = ragged.owners(self.tokens), self.indices
        restored = np.where(ragged.positions(self.tokens) == 0, -1, 0)
        first = np.repeat(self.offsets[:-1], self.lengths)
        restored[at] = np.where(heads < 0, -1, self.positions[first + heads])
        before = self._before()
        marks = np.flatnonzero((np.diff(before) == 0) & (self.lengths[owner] > 0))
        if len(marks):
            parent = np.where(heads < 0, np.arange(len(heads)), first + heads)
            spelling = spelling or columns.constant("", len(owner))
            sentence = self.offsets[owner[marks] + [[0], [1]]]
            hosts = mark_heads.of(parent, before[marks], sentence, spelling.take(marks))
            restored[marks] = self.positions[hosts]
        return restored.astype(np.int32)

    def _before(self) -> np.ndarray:
        """For each token of all the sentences, and their end, the words before it."""
        mask = np.zeros(self.tokens[-1], bool)
        mask[self.indices] = True
        return ragged.offsets_of(mask)


def restore_tree(phrases: Iterable[Phrase], positions: Sequence[int], n: int) -> Tree:
    """The tree over `n` tokens, from phrases over the words at `positions`."""
    own = columns.phrases_of([list(phrases)])
    return next(Words.of_one(positions, n).restore_trees(own).trees())
