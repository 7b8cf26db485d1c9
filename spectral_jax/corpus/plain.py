"""One sentence a line, as bare tokens or as `word/TAG` or `word_TAG`."""

import re
import string
import sys
from collections.abc import Iterator

from spectral_jax.corpus import lines as text_lines
from spectral_jax.corpus.lines import Lines
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence

_FIRST_LINES = {
    "brackets": re.compile(
        r"\(\s*+[A-Z-]*+\s*+\([A-Z_][^\s()]*+( .*\)| \(|\s*$)|\([A-Z]++\s*$"
    ),
    "conllu": re.compile(
        r"1(-\d+)?(\t[^\t]+){9}$|# (sent_id|text|newdoc id|\w+\.\w+) = "
    ),
}
_TAGGED = re.compile(r".+(/[^/]+|_[^_a-z]+)")
_ENOUGH_TAGS = 3


def read_text(lines: Lines) -> Iterator[Sentence]:
    """Yields a sentence for every line, blank ones too, to keep output aligned."""
    for place, line in lines:
        yield Sentence(tuple(map(sys.intern, text_lines.split(line))), place=place)


def read_tagged(lines: Lines) -> Iterator[Sentence]:
    """The tag follows a token's last separator, so `and/or/CC` is `and/or`."""
    separator = None
    for place, line in lines:
        tokens = text_lines.split(line)
        if tokens and not separator:
            separator = _separator(tokens)
        words, tags = [], []
        for token in tokens:
            word, _, tag = token.rpartition(separator or "/")
            if not word or not tag:
                raise InputError(f"{place}: {token!r} is not word{separator}TAG")
            words.append(sys.intern(word))
            tags.append(sys.intern(tag))
        yield Sentence(tuple(words), tuple(tags), place=place)


def unless_annotated(lines: Lines) -> Iterator[tuple[str, str]]:
    """Refuses to take trees or tags for words because of a name ending in `.txt`."""
    lines, tagged = iter(lines), 0
    for place, line in lines:
        start = line.lstrip()[:2000]
        formats = [name for name, first in _FIRST_LINES.items() if first.match(start)]
        tokens = text_lines.split(line)[:100]
        plain = not all(map(_TAGGED.fullmatch, tokens))
        tagged += len(tokens)
        if formats or (not plain and tagged >= _ENOUGH_TAGS):
            raise InputError(
                f"{place}: this looks annotated; give "
                f"--format={[*formats, 'tagged'][0]}, or --format=text if these are "
                "the words"
            )
        yield place, line
        if plain:
            break
    yield from lines


def write_text(sentence: Sentence) -> str:
    """The words alone. A space inside a word becomes a no-break space."""
    return " ".join(map(text_lines.unbroken, sentence.words)) + "\n"


def write_tagged(sentence: Sentence) -> str:
    """`word/TAG` tokens."""
    if sentence.tags is None and sentence.words:
        raise InputError(f"{sentence.place}: no tags to write; use the text format")
    if slashed := [tag for tag in sentence.tags or () if "/" in tag]:
        raise InputError(
            f"{sentence.place}: half of the tag {slashed[0]!r} would be read back as "
            "part of its word; use the conllu format"
        )
    tokens = map("/".join, zip(sentence.words, sentence.tags or ()))
    return " ".join(map(text_lines.unbroken, tokens)) + "\n"


def _separator(tokens: list[str]) -> str:
    """The one that more tokens hold or, if as many hold both, that stands later.

    A final number does not count as later: Sinica's `是/V_11` has the tag `V_11`.
    """
    return max(
        "/_",
        key=lambda mark: (
            sum(mark in token[1:-1] for token in tokens),
            sum(token.rstrip(string.digits)[:-1].rfind(mark) for token in tokens),
        ),
    )
