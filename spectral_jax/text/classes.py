"""Looking up induced word classes, for unseen words too.

Rare words share a class with a group that has their ending, or that holds a digit. A
table of classes has a key for each group, which begins with a space, as no word does.
"""

from collections.abc import Iterator, Mapping

ANY = " "


def look_up(classes: Mapping[str, str], word: str) -> str:
    """A word's class, or that of the narrowest group that it belongs to."""
    if word in classes:
        return classes[word]
    return classes[next((group for group in groups(word) if group in classes), ANY)]


def groups(word: str) -> Iterator[str]:
    """The groups that a word belongs to, narrowest first."""
    if any(character.isdigit() for character in word):
        yield " 0"
    for size in (3, 2, 1):
        yield " -" + word[-size:]
