"""Whether a language puts its heads first or last, judged without any trees."""

from collections.abc import Iterable, Sequence

import numpy as np

from spectral_jax.sentence import Phrase
from spectral_jax.text import texts as text_columns
from spectral_jax.text.texts import Text


def is_head_final(texts: Sequence[Text]) -> bool:
    """Whether the words before marks are more predictable than the words after them.

    Function words are few and they head their phrases. So they open the stretches
    between marks in English or Chinese, and close them in Japanese.
    """
    texts = text_columns.of(texts)
    marks = texts.offsets[texts.marks.owners] + texts.marks.values
    bounds, words = np.union1d(texts.offsets, marks), texts.words.ids
    return _entropy(words[bounds[1:] - 1]) < _entropy(words[bounds[:-1]])


def mirrored(text: Text) -> Text:
    """The text from right to left, which makes a head-final language head-initial.

    The top-bracket rule assumes a verb before its object, so its split is dropped.
    """
    n = len(text.words)
    return Text(
        text.words[::-1],
        text.tags[::-1],
        text.universal[::-1],
        text.positions[::-1],
        sorted(n - gap for gap in text.marks),
        None,
        sorted(n - gap for gap in text.hyphens),
        [(n - end, n - start) for start, end in text.enclosed],
    )


def mirrored_phrases(phrases: Iterable[Phrase], n: int) -> list[Phrase]:
    """The phrases of a mirrored text of `n` words, in the text itself."""
    return [each._replace(start=n - each.end, end=n - each.start) for each in phrases]


def _entropy(items: np.ndarray) -> float:
    # Sorted, so that equal distributions tie exactly.
    shares = np.sort(np.unique(items, return_counts=True)[1]) / len(items)
    return float(-(shares * np.log(shares)).sum())
