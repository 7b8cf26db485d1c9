"""Word classes from context and spelling, by moving words between them (Clark 2003)."""

import functools

import numpy as np
import scipy.sparse

from spectral_jax.corpus import tokens
from spectral_jax.embeddings import word_classes
from spectral_jax.embeddings.contexts import Corpus
from spectral_jax.progress import Run
from spectral_jax.text import classes, spelling, tagger
from spectral_jax.text.tagger import FIXED, Tagger, Tokens

_STARTS = (
    *(("brown", 48), ("commonest", 64), ("brown", 64), ("commonest", 48)),
    *(("commonest", 72), ("commonest", 56), ("brown", 56), ("commonest", 40)),
)
"""Inductions take these in turn, so that they make different mistakes."""
_OPEN = 8
"""Classes that the rarer words share, where the commonest start in one each."""
_ROUNDS = 25


def induce(text: Tokens, run: Run, count: int = 1, seed: int = 0) -> Tagger:
    """A tagger with `count` sets of word classes; the first ignores the seed."""
    corpus = Corpus(text.words(), text.offsets)
    words = corpus.vocabulary()
    numbers = corpus.encode(words)
    stream = corpus.separated(text.symbols(numbers).values, 0, 1)
    pairs, size = (stream[:-1], stream[1:]), FIXED + len(words)
    bigrams = scipy.sparse.csr_array((np.ones_like(pairs[0]), pairs), (size, size))
    values, lower = spelling.features(words), [word.lower() for word in words]

    @functools.cache
    def brown(k: int) -> list[int]:
        folded = text.spelled.rewrite(tokens.folded)
        table = word_classes.brown(folded, text.offsets, run, k)
        return [int(classes.look_up(table, word)[1:]) for word in lower]

    found = []
    for i in range(count):
        kind, k = _STARTS[i % len(_STARTS)]
        random = np.random.default_rng([seed, i] if i else 0)
        start = np.arange(len(words))
        start[k - _OPEN :] = random.integers(k - _OPEN, k, len(start[k - _OPEN :]))
        start = np.array(brown(k)) if kind == "brown" else start
        found.append(exchange(bigrams, values, start, random))
    return Tagger(
        list(words),
        np.bincount(numbers).tolist(),
        [own.tolist() for own in found],
        [_by_state(bigrams.tocoo(), own).astype(int).tolist() for own in found],
    )


def exchange(
    bigrams: scipy.sparse.csr_array,
    values: np.ndarray,
    start: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    """Each word's class, after rounds that move a random half to their best ones.

    A class is as good for a word as the likelihood of its spelling, plus the mutual
    information with the states on both sides of all its occurrences.
    """
    own, pairs, k = start.copy(), bigrams.tocoo(), int(start.max()) + 1
    after, before = (each.astype(np.float32) for each in (bigrams, bigrams.T.tocsr()))
    for _ in range(_ROUNDS):
        (chosen,) = np.nonzero(random.random(len(own)) < 0.5)
        pmi = tagger.association(_by_state(pairs, own, k)).astype(np.float32)
        scores = spelling.log_joint(values, own, k, chosen)
        scores += after[FIXED + chosen] @ pmi.T[_states(own), FIXED:]
        scores += before[FIXED + chosen] @ pmi[_states(own), FIXED:]
        own[chosen] = scores.argmax(1)
    return own


def _states(own: np.ndarray) -> np.ndarray:
    return np.append(np.arange(FIXED), FIXED + own)


def _by_state(pairs: scipy.sparse.coo_array, own: np.ndarray, k: int = 0) -> np.ndarray:
    states, s = _states(own), FIXED + max(k, own.max() + 1)
    cells = states[pairs.row] * s + states[pairs.col]
    return np.bincount(cells, pairs.data, s * s).reshape(s, s)
