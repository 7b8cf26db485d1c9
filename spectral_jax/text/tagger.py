"""Induced word classes as a bigram HMM, which tags a token by context and spelling."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from spectral_jax import batching, columns
from spectral_jax.columns import Strings, ragged
from spectral_jax.columns.ragged import Rows
from spectral_jax.corpus import tokens
from spectral_jax.text import spelling

FIXED = 9
"""The states that come before the classes: the sentence boundary, and punctuation."""

_KINDS = ".!?。．！？؟۔।॥", ",、，،", "([{（【", ")]}）】", "-‐/・"
_MARK, _QUOTE, _OTHER = 6, 7, 8
_PSEUDOCOUNT = 0.1
_BATCH_TOKENS = 1 << 14


class Tokens(NamedTuple):
    """Sentences end to end, with their punctuation."""

    spelled: Strings
    is_word: np.ndarray
    offsets: np.ndarray

    def words(self, counts: Mapping[str, int] | None = None) -> Strings:
        """The words, with a sentence's first in lower case if it is commoner so.

        `counts` are by default those of the words that are not first.
        """
        words = self.spelled.take(self.is_word).compact().rewrite(tokens.unescaped)
        first = np.diff(ragged.owners(self.offsets)[self.is_word], prepend=-1) > 0
        later = np.bincount(words.ids[~first], minlength=len(words.table))
        seen = counts or dict(zip(words.table, later.tolist()))

        def usual(word: str) -> str:
            return max(word, word.lower(), key=lambda each: seen.get(each, 0))

        openers = words.take(first).compact().rewrite(usual)
        return words.replaced(first, openers).compact()

    def symbols(self, numbers: np.ndarray) -> Rows:
        """Each token's fixed state or, for a word, `FIXED` plus its number."""
        found = np.zeros(len(self.is_word), np.int32)
        found[self.is_word] = FIXED + numbers
        found[~self.is_word] = (
            self.spelled.take(~self.is_word).compact().map(_kind, int)
        )
        return Rows(found, self.offsets)


@dataclasses.dataclass(frozen=True)
class Tagger:
    """The counts of one or more inductions, as a model file holds them.

    Attributes:
      words: The words that were seen, in their own case, the commonest first.
      counts: How often each was seen.
      classes: For each induction, each word's usual class, from 0.
      bigrams: For each induction, how often each state came before each other.
    """

    words: Sequence[str]
    counts: Sequence[int]
    classes: Sequence[Sequence[int]]
    bigrams: Sequence[Sequence[Sequence[int]]]

    @functools.cached_property
    def usual(self) -> dict[str, str]:
        """Each word's usual tag in the first induction."""
        return dict(zip(self.words, map(_name, self.classes[0])))

    def tag(self, text: Tokens) -> Iterator[Strings]:
        """For each induction, the likeliest class of each word."""
        counts = dict(zip(self.words, self.counts))
        words = text.words(counts).rewrite(
            lambda word: next(filter(counts.get, (word, word.lower())), word)
        )
        every = columns.intern([*self.words, *words.table])
        values, rows = spelling.features(every.table.tolist()), text.symbols(words.ids)
        chosen = every.ids[len(self.words) :]
        (seen,) = np.nonzero(chosen < len(self.words))
        for classes, bigrams in zip(map(np.array, self.classes), self.bigrams):
            k = len(bigrams) - FIXED
            # P(class | word), in which spelling weighs as much as one occurrence.
            scores = spelling.log_joint(values, classes, k, chosen).astype(float)
            shares = np.exp(scores - scores.max(1, keepdims=True))
            shares /= shares.sum(1, keepdims=True)
            shares[seen, classes[chosen[seen]]] += np.take(self.counts, chosen[seen])
            table = np.zeros((FIXED + len(chosen), FIXED + k))
            table[:FIXED, :FIXED], table[FIXED:, FIXED:] = np.eye(FIXED), shares
            found = likeliest_states(rows, table, np.exp(association(bigrams)))
            names = columns.objects(map(_name, range(k)))
            yield Strings(found[text.is_word] - FIXED, names)


def association(bigrams: ArrayLike | Sequence) -> np.ndarray:
    """The pointwise mutual information of neighbouring states."""
    counts = np.add(bigrams, _PSEUDOCOUNT)
    return np.log(counts * counts.sum() / np.outer(counts.sum(1), counts.sum(0)))


def likeliest_states(rows: Rows, table: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """Each token's state of highest posterior, by the forward-backward algorithm.

    A path weighs Π `table`[token, state] × Π `ratios`[state, next state]. It starts and
    ends in state 0, which must be the only one of token 0.
    """
    found, lengths = np.zeros(len(rows.values), np.int32), rows.lengths
    for batch in batching.batches(lengths, lambda n: _BATCH_TOKENS // n):
        own = lengths[batch.indices]
        n = int(own.max()) + 1
        weights = table[batch._replace(n=n, size=len(own)).pad(rows).T]
        posterior, message = np.empty_like(weights), ratios[:1]
        for i in range(n):
            posterior[i] = weights[i] * message
            message = posterior[i] @ ratios
            message /= message.sum(1, keepdims=True)
        message = np.ones(1)
        for i in reversed(range(n)):
            posterior[i] *= message
            message = (weights[i] * message) @ ratios.T
            message /= message.sum(1, keepdims=True)
        _, at = ragged.gather(rows.offsets, batch.indices)
        found[at] = posterior.argmax(2).T[np.arange(n) < own[:, None]]
    return found


def _name(number: int) -> str:
    return f"C{number}"


def _kind(token: str) -> int:
    symbol = tokens.symbol(token)
    for number, characters in enumerate(_KINDS, 1):
        if symbol in characters:
            return number
    if tokens.is_mark(symbol, ""):
        return _MARK
    return _QUOTE if tokens.is_quote(symbol) else _OTHER
