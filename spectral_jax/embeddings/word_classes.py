"""Word classes in place of tags: Brown clusters of words and of rare-word groups."""

import collections
import itertools
from collections.abc import Sequence

from spectral_jax.progress import Run
from spectral_jax.text.classes import ANY, groups

CLASSES = 48
_MIN_COUNT = 3
_MIN_GROUP = 15


def induce(rows: Sequence[Sequence[str]], run: Run) -> dict[str, str]:
    """Clusters lower-case tokens. Punctuation is good evidence, so leave it in."""
    from spectral_jax.embeddings import brown

    counts = collections.Counter(itertools.chain.from_iterable(rows))
    sizes: collections.Counter[str] = collections.Counter()
    for word, count in counts.items():
        sizes.update(dict.fromkeys(groups(word) if count < _MIN_COUNT else (), count))
    key = {
        word: word
        if count >= _MIN_COUNT
        else next((group for group in groups(word) if sizes[group] >= _MIN_GROUP), ANY)
        for word, count in counts.items()
    }
    found = brown.cluster(
        [[key[word] for word in row] for row in rows], CLASSES, run=run
    )
    classes = {word: f"C{number}" for word, number in zip(found.words, found.classes())}
    return {ANY: classes[found.words[-1]]} | classes
