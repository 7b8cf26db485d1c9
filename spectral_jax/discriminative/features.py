"""What the network reads of each token: its spelling, and its induced word classes."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from spectral_jax import batching, columns
from spectral_jax.columns import Columns, Strings
from spectral_jax.corpus import tokens
from spectral_jax.text.texts import Preparation

_FEWEST = 4
"""Rarer values are left unknown."""
_MOST = 16_000


def _shape(word: str) -> str:
    """The kinds of a word's first characters, unrepeated: `Aa-0` for Covid-19."""
    kinds = (
        "A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c
        for c in word
    )
    return "".join(kind for kind, _ in itertools.groupby(kinds))[:4]


_SPELLING: dict[str, Callable[[str], str]] = {
    "shape": _shape,
    "word": str.lower,
    "length": lambda word: str(min(len(word), 6)),
    "first 1": lambda word: word[:1].lower(),
    "first 3": lambda word: word[:3].lower(),
    "last 1": lambda word: word[-1:].lower(),
    "last 2": lambda word: word[-2:].lower(),
    "last 3": lambda word: word[-3:].lower(),
}


def of(sentences: Columns, preparation: Preparation) -> list[Strings]:
    """For each kind of feature, every token's value, such as `last 2=ng`."""
    words = sentences.words.compact().rewrite(tokens.unescaped)
    found = {name: words.rewrite(function) for name, function in _SPELLING.items()}
    text = preparation.tokens(sentences)
    marks = columns.constant("punctuation", len(words.ids))
    assert preparation.tagger
    for i, classes in enumerate(preparation.tagger.tag(text)):
        found[f"class {i}"] = marks.replaced(text.is_word, classes)
    return [values.rewrite(f"{name}=".__add__) for name, values in found.items()]


def vocabulary(features: Sequence[Strings]) -> tuple[str, ...]:
    """The values that are common enough to learn."""
    return batching.vocabulary(columns.join(features), _FEWEST)[:_MOST]


def numbers(features: Sequence[Strings], vocabulary: Sequence[str]) -> np.ndarray:
    """A `[token, kind]` array. 0 is left for blanks, and 1 is any unknown value."""
    index = {value: i for i, value in enumerate(vocabulary, 2)}
    return np.stack([f.map(lambda x: index.get(x, 1), np.int32) for f in features], 1)
