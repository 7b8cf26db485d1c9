"""Whether a language puts its heads first or last, judged without any trees."""

import numpy as np

from spectral_jax.text import placeholders
from spectral_jax.text.constants import CONSTANTS
from spectral_jax.text.texts import Texts


def is_head_final(texts: Texts) -> bool:
    """Whether phrases and sentences end more predictably than they begin.

    Function words are few and they head their phrases. So they open the stretches
    between marks in English or Chinese, and close them in Japanese. Where they are
    suffixes, as in Uyghur, the last word of a sentence has one of a few endings.
    """
    replaced = placeholders.find(texts)
    endings = texts.words.rewrite(lambda word: word[-CONSTANTS.ending_letters :])

    def margin(ids: np.ndarray, bounds: np.ndarray) -> float:
        # Every placeholder is a word of its own, like the rare word that it replaces.
        items = np.where(replaced, -1 - np.arange(len(ids)), ids)
        return _entropy(items[bounds[:-1]]) - _entropy(items[bounds[1:] - 1])

    by_words = margin(texts.words.ids, texts.boundaries)
    by_endings = margin(endings.ids, np.unique(texts.offsets))
    return by_words + CONSTANTS.ending_weight * by_endings > 0


def _entropy(items: np.ndarray) -> float:
    # Sorted, so that equal distributions tie exactly.
    shares = np.sort(np.unique(items, return_counts=True)[1]) / len(items)
    return float(-(shares * np.log(shares)).sum())
