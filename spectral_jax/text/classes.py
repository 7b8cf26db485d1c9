"""Looks up induced word classes, for unseen words too.

Rare words share a class with a group that has their ending, or that holds a digit. A
table of classes has a key for each group, which begins with a space, as no word does.
"""

import collections
from collections.abc import Iterator, Mapping

ANY = " "
_MIN_GROUP = 15


def look_up(classes: Mapping[str, str], word: str) -> str:
    """A word's class, or that of the narrowest group that it belongs to."""
    if word in classes:
        return classes[word]
    return classes[next((group for group in groups(word) if group in classes), ANY)]


def pooled(counts: Mapping[str, int]) -> dict[str, str]:
    """For each of some rare words, its narrowest group that has enough tokens."""
    own = {word: list(groups(word)) for word in counts}
    sizes: dict[str, int] = collections.defaultdict(int)
    for word, count in counts.items():
        for group in set(own[word]):
            sizes[group] += count
    return {
        word: next((group for group in each if sizes[group] >= _MIN_GROUP), ANY)
        for word, each in own.items()
    }


def groups(word: str) -> Iterator[str]:
    """The groups that a word belongs to, narrowest first."""
    if any(character.isdigit() for character in word):
        yield " 0"
    for size in (3, 2, 1):
        yield " -" + word[-size:]
