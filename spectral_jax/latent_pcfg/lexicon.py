"""How preterminals emit words, including rare and unseen ones.

Everything known about a word is smoothed along one chain: from the word in lower case,
to the rare words that share its signature, to rare words at large.
"""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from spectral_jax import batching
from spectral_jax.columns import ragged
from spectral_jax.corpus import tokens as spelling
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


class Classes(NamedTuple):
    """Each token's class at every level; an unseen word has the last class."""

    rare: Int[np.ndarray, " tokens"]
    signature: Int[np.ndarray, " tokens"]
    folded: Int[np.ndarray, " tokens"]
    word: Int[np.ndarray, " tokens"]

    def take(self, chosen: np.ndarray | slice) -> "Classes":
        """Some of the tokens."""
        return Classes(*(level[chosen] for level in self))


def signature(word: str) -> str:
    """A word's shape and ending. Scripts without case end in one character, not two.

    >>> signature("Quokkas"), signature("3-D"), signature("同學")
    ('C as', 'A9- ', ' 學')
    """
    shape = "C" * word[:1].isupper() + "A" * word.isupper()
    if not word.isalpha():
        shape += "9" * any(map(str.isdigit, word)) + "-" * ("-" in word)
        shape += "." * (not any(map(str.isalpha, word)))
    ending = word[-2:].lower() if word.lower() != word.upper() else word[-1:]
    return f"{shape} {ending if ending.isalpha() else ''}"


def classify(vocabulary: tuple[str, ...], words: Iterable[str]) -> Classes:
    """The classes of some words. Brackets and quotes are found in any spelling."""
    words = list(map(spelling.unescaped, words))
    found = spelling.numbers(vocabulary, words)
    words = [vocabulary[i] if i < len(vocabulary) else w for i, w in zip(found, words)]
    levels = [
        np.array([index.get(key, len(index)) for key in map(spell, words)], int)
        for spell, (index, _) in _levels(vocabulary).items()
    ]
    return Classes(np.zeros(len(words), int), levels[0], levels[1], found.astype(int))


def classes(vocabulary: tuple[str, ...]) -> Classes:
    """The classes of the vocabulary's own words."""
    (_, signatures), (_, folded) = _levels(vocabulary).values()
    return Classes(0 * folded, signatures, folded, np.arange(len(vocabulary)))


@functools.lru_cache(maxsize=2)
def _levels(vocabulary: tuple[str, ...]) -> dict[Callable, tuple[dict, np.ndarray]]:
    """For each way to spell a word: the numbers of the spellings, and each word's."""
    levels: dict[Callable, tuple[dict, np.ndarray]] = {}
    for spell in signature, str.lower:
        keys = list(map(spell, vocabulary))
        index = {key: i for i, key in enumerate(batching.vocabulary([keys]))}
        levels[spell] = index, np.fromiter(map(index.get, keys), int)
    return levels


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
        rare = np.bincount(rules.word, rules.count)[rules.word] <= RARE
        self._counted = [rules.count * rare] * 2 + [rules.count] * 2
        # At each level, the pairs of a class and a symbol, and each entry's pair.
        self._pairs = [
            np.unique(level * symbols + rules.symbol, return_inverse=True)
            for level in classes(vocabulary).take(rules.word)
        ]
        self._counts = [
            np.bincount(pair, count)
            for (_, pair), count in zip(self._pairs, self._counted)
        ]

    def probabilities(
        self, tokens: Classes, tag_of: Int[np.ndarray, " s"]
    ) -> Float[np.ndarray, "tokens s"]:
        """p(word | symbol), by Bayes's rule from p(tag | word) p(symbol | tag, word).

        `tag_of` gives each symbol's tag, or -1. An unseen word counts as seen once.
        """
        overall = np.bincount(self._rules.symbol, self._rules.count, self._symbols)
        by_tag = np.bincount(tag_of[self._rules.symbol], self._rules.count)
        counts, tagged = [], []
        for (keys, _), count, own in zip(self._pairs, self._counts, tokens):
            first, last = keys.searchsorted(np.array([own, own + 1]) * len(overall))
            token, pair = ragged.ranges(first, last - first)
            symbol = keys[pair] % len(overall)
            counts.append(np.zeros((len(own), len(overall))))
            tagged.append(np.zeros((len(own), len(by_tag))))
            counts[-1][token, symbol] = count[pair]
            np.add.at(tagged[-1], (token, tag_of[symbol]), count[pair])
        totals = [each.sum(axis=1, keepdims=True) for each in tagged]

        chain = overall / by_tag[tag_of]
        for level, prior in enumerate(_CHAIN_PRIORS):
            chain = self._mix(counts[level], tagged[level][:, tag_of], chain, prior)
        tag = by_tag / overall.sum()
        for level in 0, 1:
            tag = self._mix(tagged[level], totals[level], tag, _TAG_PRIORS[level])
        # Case says much about the tag, so `Bush` owes only half its prior to `bush`.
        tag = (tag + self._mix(tagged[2], totals[2], tag, _TAG_PRIORS[1])) / 2
        tag = self._mix(tagged[3], totals[3], tag, _TAG_PRIORS[2])
        joint = chain * tag[:, tag_of] * np.where(totals[3] > 0, totals[3], 1)
        return joint / np.where(overall > 0, overall, 1)

    def vectors(
        self, means: Float[np.ndarray, "entries m"], neutral: Float[np.ndarray, " m"]
    ) -> Callable[[Classes, np.ndarray], np.ndarray]:
        """The function from tokens, and a preterminal for each, to latent vectors.

        Args:
          means: Each entry's own, unsmoothed vector.
          neutral: The vector of a word that says nothing about the state.
        """
        counted = np.column_stack([np.ones(len(means)), means])
        sums = [
            ragged.sums(pair, counted, len(keys), count)
            for (keys, pair), count, _ in zip(self._pairs, self._counted, _STATE_PRIORS)
        ]

        def look_up(tokens: Classes, symbol: np.ndarray) -> np.ndarray:
            vector = neutral
            for level, prior in enumerate(_STATE_PRIORS):
                keys, asked = (
                    self._pairs[level][0],
                    tokens[level] * self._symbols + symbol,
                )
                pair = keys[:-1].searchsorted(asked)
                found = sums[level][pair] * (keys[pair] == asked)[:, None]
                vector = self._mix(found[:, 1:], found[:, :1], vector, prior)
            return self._mix(vector, np.ones(1), neutral, _STATE_SHRINKAGE)

        return look_up

    def _mix(
        self, found: np.ndarray, total: np.ndarray, prior: np.ndarray, weight: float
    ) -> np.ndarray:
        weight = max(weight * self._smoothing, 1e-12)
        return (found + weight * prior) / (total + weight)
