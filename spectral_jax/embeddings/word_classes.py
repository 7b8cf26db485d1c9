"""Word classes in place of tags: Brown clusters of words and of rare-word groups."""

import collections

import numpy as np

from spectral_jax.columns import Strings
from spectral_jax.embeddings.contexts import Corpus
from spectral_jax.progress import Run
from spectral_jax.text.classes import ANY, groups

CLASSES = 48
_MIN_COUNT = 3
_MIN_GROUP = 15


def induce(words: Strings, offsets: np.ndarray, run: Run) -> dict[str, str]:
    """Clusters folded tokens. Punctuation is good evidence, so leave it in."""
    from spectral_jax.embeddings import brown

    words = words.compact()
    counts = dict(zip(words.table, np.bincount(words.ids).tolist()))
    rare = {w: list(groups(w)) for w, count in counts.items() if count < _MIN_COUNT}
    sizes: dict[str, int] = collections.defaultdict(int)
    for word, own in rare.items():
        for group in set(own):
            sizes[group] += counts[word]

    def key(word: str) -> str:
        if word not in rare:
            return word
        return next((group for group in rare[word] if sizes[group] >= _MIN_GROUP), ANY)

    keys = words.rewrite(key)
    found = brown.cluster(Corpus(keys, offsets), CLASSES, run=run)
    classes = {word: f"C{number}" for word, number in zip(found.words, found.classes())}
    return {ANY: classes[found.words[-1]]} | classes
