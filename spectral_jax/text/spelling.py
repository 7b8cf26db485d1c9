"""What a word's spelling says of its class: naive Bayes over types (Clark 2003)."""

from collections.abc import Callable, Sequence

import numpy as np

from spectral_jax import columns
from spectral_jax.text.constants import CONSTANTS

_PSEUDOTYPES = 10


def _shape(word: str) -> str:
    return "a" if word.isalpha() else "0" if any(map(str.isdigit, word)) else "."


_FEATURES: Sequence[tuple[Callable, float]] = (
    (_shape, CONSTANTS.shape_weight),
    (lambda word: word[:1].isupper(), CONSTANTS.shape_weight),
    (lambda word: "-" in word, CONSTANTS.shape_weight),
    *((lambda w, i=i: w[-i:].lower(), CONSTANTS.suffix_weight) for i in (1, 2, 3)),
    *((lambda w, i=i: w[:i].lower(), CONSTANTS.prefix_weight) for i in (1, 2)),
    (lambda word: min(len(word), 6), CONSTANTS.length_weight),
)


def features(words: Sequence[str]) -> np.ndarray:
    """A `[feature, word]` array that numbers the values of each feature."""
    return np.stack([columns.intern(map(each, words)).ids for each, _ in _FEATURES])


def log_joint(
    values: np.ndarray, classes: np.ndarray, k: int, chosen: np.ndarray
) -> np.ndarray:
    """log P(class, spelling) of the `chosen` words, up to a constant for each.

    The counts come from the first words, which have `classes`, each leaving itself out.
    """
    (known,) = np.nonzero(chosen < len(classes))
    own, sizes = classes[chosen[known]], np.bincount(classes, minlength=k)
    scores = np.tile(np.log(sizes + 0.5, dtype=np.float32), (len(chosen), 1))
    without_itself = np.log(sizes[own] - 0.5)
    for row, (_, weight) in zip(values, _FEATURES):
        cells = row[: len(classes)] * k + classes
        seen = np.bincount(cells, minlength=(row.max() + 1) * k).reshape(-1, k)
        chance = (seen.sum(1, keepdims=True) + 1) / (len(classes) + 1)
        counts, totals = seen + _PSEUDOTYPES * chance, sizes + _PSEUDOTYPES
        scores += (weight * np.log(counts / totals, dtype=np.float32))[row[chosen]]
        others = counts[row[chosen[known]], own] - 1
        without_itself += weight * np.log(others / (totals[own] - 1))
    scores[known, own] = without_itself
    return scores
