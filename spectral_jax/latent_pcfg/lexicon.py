"""How preterminals emit words, including rare and unseen ones.

Everything known about a word is smoothed along one chain: from the word in lower case,
to the rare words that share its signature, to rare words at large.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse
from jaxtyping import Float, Int

from spectral_jax import batching
from spectral_jax.latent_pcfg import treebank

RARE = 5
"""Words seen at most this often stand in for the words that were never seen."""

# The weight, in tokens, of each level's prior: rare words, signature, word.
_TAG_PRIORS = (1.0, 1.0, 0.3)
_CHAIN_PRIORS = (1.0, 10.0, 3.0)
_STATE_PRIORS = (20.0, 20.0, 10.0)
_STATE_SHRINKAGE = 0.18


class Entries(NamedTuple):
    """The lexical rules `symbol -> word` of a treebank, and their counts."""

    word: Int[np.ndarray, " entries"]
    symbol: Int[np.ndarray, " entries"]
    count: Float[np.ndarray, " entries"]  # type: ignore[assignment]


class Tokens(NamedTuple):
    """Each token's class at every level; an unseen word has the last class."""

    rare: Int[np.ndarray, " tokens"]
    signature: Int[np.ndarray, " tokens"]
    folded: Int[np.ndarray, " tokens"]
    word: Int[np.ndarray, " tokens"]

    def take(self, chosen: np.ndarray | slice) -> "Tokens":
        """Some of the tokens."""
        return Tokens(*(level[chosen] for level in self))


def signature(word: str) -> str:
    """A word's shape and ending. Scripts without case end in one character, not two.

    >>> signature("Quokkas"), signature("3-D"), signature("同學")
    ('C as', 'A9- ', ' 學')
    """
    marks = {
        "C": word[:1].isupper(),
        "A": word.isupper(),
        "9": any(map(str.isdigit, word)),
        "-": "-" in word,
        ".": not any(map(str.isalpha, word)),
    }
    ending = word[-2:].lower() if word.lower() != word.upper() else word[-1:]
    shape = "".join(mark for mark, present in marks.items() if present)
    return f"{shape} {ending if ending.isalpha() else ''}"


def classify(vocabulary: tuple[str, ...], words: Sequence[str]) -> Tokens:
    """Looks some words up at every level."""
    levels = [
        np.array([index.get(key, len(index)) for key in map(spell, words)], int)
        for index, spell in zip(_indices(vocabulary), (signature, str.lower, str))
    ]
    return Tokens(np.zeros(len(words), int), *levels)


@functools.lru_cache(maxsize=2)
def classes(vocabulary: tuple[str, ...]) -> Tokens:
    """The classes of the vocabulary's own words."""
    return classify(vocabulary, vocabulary)


@functools.lru_cache(maxsize=2)
def _indices(vocabulary: tuple[str, ...]) -> list[dict[str, int]]:
    signatures = batching.vocabulary([map(signature, vocabulary)])
    folded = batching.vocabulary([map(str.lower, vocabulary)])
    return [
        {key: i for i, key in enumerate(keys)}
        for keys in (signatures, folded, vocabulary)
    ]


def entries(bank: treebank.Treebank) -> tuple[Entries, Int[np.ndarray, " tokens"]]:
    """The treebank's lexical rules, and which of them each token uses."""
    shape = len(bank.words), len(bank.symbols)
    keys = np.ravel_multi_index((bank.word, bank.symbol[bank.leaves]), shape)
    rules, used = np.unique(keys, return_inverse=True)
    counts = np.bincount(used, bank.weight[bank.leaves])
    word, symbol = np.unravel_index(rules, shape)
    return Entries(word, symbol, counts), used


class Lexicon:
    """Smoothed estimates from a treebank's `Entries`.

    Args:
      vocabulary: The words that the entries refer to.
      rules: The entries.
      symbols: How many symbols there are.
      smoothing: Multiplies the weight of every prior.
    """

    def __init__(
        self,
        vocabulary: tuple[str, ...],
        rules: Entries,
        symbols: int,
        smoothing: float,
    ) -> None:
        self._rules, self._symbols, self._smoothing = rules, symbols, smoothing
        self._classes = classes(vocabulary).take(rules.word)
        rare = np.bincount(rules.word, rules.count)[rules.word] <= RARE
        self._counted = [rules.count * rare] * 2 + [rules.count] * 2
        shape = len(vocabulary) + 1, symbols
        self._counts = [
            scipy.sparse.csr_array((counts, (level, rules.symbol)), shape)
            for level, counts in zip(self._classes, self._counted)
        ]

    def probabilities(
        self, tokens: Tokens, tag_of: Int[np.ndarray, " s"]
    ) -> Float[np.ndarray, "tokens s"]:
        """p(word | symbol), by Bayes's rule from p(tag | word) p(symbol | tag, word).

        `tag_of` gives each symbol's tag, or -1. An unseen word counts as seen once.
        """
        under = (tag_of[:, None] == np.arange(tag_of.max() + 1)).astype(float)
        overall = np.bincount(self._rules.symbol, self._rules.count, self._symbols)
        counts = [each[level].toarray() for each, level in zip(self._counts, tokens)]
        tagged = [each @ under for each in counts]
        totals = [each.sum(axis=1, keepdims=True) for each in tagged]

        chain = overall / (overall @ under)[tag_of]
        for level, prior in enumerate(_CHAIN_PRIORS):
            chain = self._mix(counts[level], tagged[level][:, tag_of], chain, prior)
        tag = overall @ under / overall.sum()
        for level in 0, 1:
            tag = self._mix(tagged[level], totals[level], tag, _TAG_PRIORS[level])
        # Case says much about the tag, so `Bush` owes only half its prior to `bush`.
        tag = (tag + self._mix(tagged[2], totals[2], tag, _TAG_PRIORS[1])) / 2
        tag = self._mix(tagged[3], totals[3], tag, _TAG_PRIORS[2])
        joint = chain * tag[:, tag_of] * np.where(totals[3] > 0, totals[3], 1)
        return joint / np.where(overall > 0, overall, 1)

    def vectors(
        self,
        tokens: Tokens,
        symbol: Int[np.ndarray, " tokens"],
        means: Float[np.ndarray, "entries m"],
        neutral: Float[np.ndarray, " m"],
    ) -> Float[np.ndarray, "tokens m"]:
        """The latent vector of each token under its symbol.

        Args:
          tokens: The words.
          symbol: A preterminal for each.
          means: Each entry's own, unsmoothed vector.
          neutral: The vector of a word that says nothing about the state.
        """
        counted = np.column_stack([np.ones(len(means)), means])
        vector = neutral
        for level, prior in enumerate(_STATE_PRIORS):
            known = self._classes[level] * self._symbols + self._rules.symbol
            asked = tokens[level] * self._symbols + symbol
            keys, group = np.unique(np.append(known, asked), return_inverse=True)
            weighted = counted * self._counted[level][:, None]
            by_key = treebank.sums(group[: len(known)], weighted, len(keys))
            found = by_key[group[len(known) :]]
            vector = self._mix(found[:, 1:], found[:, :1], vector, prior)
        return self._mix(vector, np.ones(1), neutral, _STATE_SHRINKAGE)

    def _mix(
        self, found: np.ndarray, total: np.ndarray, prior: np.ndarray, weight: float
    ) -> np.ndarray:
        weight = max(weight * self._smoothing, 1e-12)
        return (found + weight * prior) / (total + weight)
