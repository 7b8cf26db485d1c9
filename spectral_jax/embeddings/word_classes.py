"""Word classes in place of tags: Brown clusters of words and of rare-word groups."""

import numpy as np

from spectral_jax.columns import Strings
from spectral_jax.embeddings.contexts import Corpus
from spectral_jax.progress import Run
from spectral_jax.text.classes import ANY, pooled

CLASSES = 48
_MIN_COUNT = 3


def induce(words: Strings, offsets: np.ndarray, run: Run) -> dict[str, str]:
    """Clusters folded tokens. Punctuation is good evidence, so leave it in."""
    from spectral_jax.embeddings import brown

    words = words.compact()
    counts = dict(zip(words.table, np.bincount(words.ids).tolist()))
    rare = pooled({w: count for w, count in counts.items() if count < _MIN_COUNT})
    keys = words.rewrite(lambda word: rare.get(word, word))
    found = brown.cluster(Corpus(keys, offsets), CLASSES, run=run)
    classes = {word: f"C{number}" for word, number in zip(found.words, found.classes())}
    return {ANY: classes[found.words[-1]]} | classes
