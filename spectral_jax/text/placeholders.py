"""Finds the tokens, such as `<unk>` and `N`, that replace rare words and numbers.

A placeholder is as common as a function word, but it stands for many open-class words.
"""

import re

import numpy as np

from spectral_jax.columns import ragged
from spectral_jax.text.constants import CONSTANTS
from spectral_jax.text.texts import Texts

_SPELLING = re.compile(r"<\w+>|[\W_]*(unk|oov)([\W_].*)?|[\W_]*(n|num)[\W_]*|0[0.,]*")


def find(texts: Texts) -> np.ndarray:
    """Whether each word of the texts is a placeholder.

    The usual ones are known by their spelling. Any other gives itself away by being
    very common and often following itself, which a function word seldom does. Only
    the commonest such word is taken, since speakers do repeat words.
    """
    words = texts.words.ids
    counts = np.bincount(words)
    repeated = (np.diff(words, prepend=-1) == 0) & (ragged.positions(texts.offsets) > 0)
    repeats, share = np.bincount(words, repeated), counts / len(words)
    suspects = (share > CONSTANTS.placeholder_share) & (
        repeats > CONSTANTS.placeholder_repeats * share * counts
    )
    by_behaviour = suspects[words] & (words == np.argmax(counts * suspects))
    return by_behaviour | texts.words.map(_SPELLING.fullmatch, bool)
