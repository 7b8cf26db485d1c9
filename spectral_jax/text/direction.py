"""Whether a language puts its heads first or last, judged without any trees."""

import collections
import itertools
import math
from collections.abc import Iterable, Sequence

from spectral_jax.sentence import Phrase
from spectral_jax.text.texts import Text


def is_head_final(texts: Sequence[Text]) -> bool:
    """Whether the words before marks are more predictable than the words after them.

    Function words are few and they head their phrases. So they open the stretches
    between marks in English or Chinese, and close them in Japanese.
    """
    stretches = [
        (text.words[start], text.words[end - 1])
        for text in texts
        for start, end in itertools.pairwise(sorted({0, *text.marks, len(text.words)}))
    ]
    first, last = zip(*stretches)
    return _entropy(last) < _entropy(first)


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


def _entropy(items: Iterable[str]) -> float:
    counts = collections.Counter(items)
    total = counts.total()
    return -math.fsum(
        count / total * math.log(count / total) for count in counts.values()
    )
