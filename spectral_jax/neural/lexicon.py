"""The terminals: common words, and groups of the others by their spelling."""

import re
from collections.abc import Sequence

import numpy as np

from spectral_jax import batching
from spectral_jax.columns import Strings
from spectral_jax.text import classes

_NUMBER = re.compile(r"[.,]*\d[\d.,]*")


def collect(
    words: Strings, most: int, min_count: int, endings: bool
) -> tuple[str, ...]:
    """The terminals: the commonest words except numbers, then the spelling classes."""
    common = batching.vocabulary(words, min_count)
    kept = [word for word in common if not _NUMBER.fullmatch(word)][:most]
    words = words.compact()
    rare = dict(zip(words.table, np.bincount(words.ids).tolist()))
    for word in kept:
        del rare[word]
    groups = {classes.ANY, *classes.pooled(rare).values()}
    return (*kept, *sorted(g for g in groups if endings or not g.startswith(" -")))


def names(terminals: Sequence[str]) -> list[str]:
    """The terminals as they are shown.

    >>> names(["owl", " ", " -ing", " 0"])
    ['owl', '<unk>', '<unk-ing>', '<unk0>']
    """
    return [f"<unk{each[1:]}>" if each[:1] == " " else each for each in terminals]
