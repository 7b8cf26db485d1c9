"""Word classes in place of tags: clusters of words and of rare-word groups."""

import numpy as np

from spectral_jax.columns import Strings
from spectral_jax.embeddings.contexts import Corpus
from spectral_jax.progress import Run
from spectral_jax.text.classes import ANY, pooled

CLASSES = 48
WORDS = 1000
"""Tables over pairs of words grow with the square of this."""
_MIN_COUNT = 3


def brown(
    words: Strings, offsets: np.ndarray, run: Run, k: int = CLASSES
) -> dict[str, str]:
    """Each token's Brown cluster. Punctuation is good evidence, so leave it in."""
    from spectral_jax.embeddings.brown import cluster

    found = cluster(Corpus(_pooled(words), offsets), k, run=run)
    classes = {word: f"C{number}" for word, number in zip(found.words, found.classes())}
    return {ANY: classes[found.words[-1]]} | classes


def distributional(words: Strings, offsets: np.ndarray) -> dict[str, str]:
    """Each token's class, by the distribution of the words that stand next to it."""
    from spectral_jax.embeddings.distributional import cluster

    found = cluster(Corpus(_pooled(words), offsets), CLASSES)
    classes = {word: f"C{number}" for word, number in found.items()}
    return {ANY: classes[next(reversed(classes))]} | classes


def lexical(words: Strings, offsets: np.ndarray) -> dict[str, str]:
    """A class of its own for each of the commonest words and groups of rare words."""
    commonest = Corpus(_pooled(words), offsets).vocabulary()[:WORDS]
    names = {key: f"({key[1:]})" if key[0] == ANY else key for key in commonest}
    return names | {ANY: "(rare)"}


def _pooled(words: Strings) -> Strings:
    """The words, with its group in place of each rare one."""
    words = words.compact()
    counts = dict(zip(words.table, np.bincount(words.ids).tolist()))
    rare = pooled({w: count for w, count in counts.items() if count < _MIN_COUNT})
    return words.rewrite(lambda word: rare.get(word, word))
