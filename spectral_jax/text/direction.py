"""Whether a language puts its heads first or last, judged without any trees."""

import numpy as np

from spectral_jax.text import placeholders
from spectral_jax.text.texts import Texts


def is_head_final(texts: Texts) -> bool:
    """Whether the words before marks are more predictable than the words after them.

    Function words are few and they head their phrases. So they open the stretches
    between marks in English or Chinese, and close them in Japanese. Every placeholder
    counts as a word of its own, like the rare word that it replaces.
    """
    bounds, ids = texts.boundaries, texts.words.ids
    words = np.where(placeholders.find(texts), -1 - np.arange(len(ids)), ids)
    return _entropy(words[bounds[1:] - 1]) < _entropy(words[bounds[:-1]])


def _entropy(items: np.ndarray) -> float:
    # Sorted, so that equal distributions tie exactly.
    shares = np.sort(np.unique(items, return_counts=True)[1]) / len(items)
    return float(-(shares * np.log(shares)).sum())
