"""CoNLL-U and its forerunner CoNLL-X: ten columns, one word a line."""

import re
import sys
from collections.abc import Iterator

from spectral_jax.corpus import lines as text_lines
from spectral_jax.corpus.lines import Lines
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence

_ID, _FORM, _LEMMA, _UPOS, _XPOS, _FEATS, _HEAD, _DEPREL, _DEPS, _MISC = range(10)
_NOT_A_WORD = re.compile(r"#|\d+[-.]\d+\t")
"""Comments, multiword tokens and empty nodes."""
_NO_WORDS = "# text ="


def read(lines: Lines) -> Iterator[Sentence]:
    """Yields sentences; heads are `None` unless every word has one."""
    block: list[tuple[str, str]] = []
    complete = False
    for place, line in lines:
        if line.strip():
            block.append((place, line.strip(" \t")))
            complete |= not line.startswith("#") or line.strip() == _NO_WORDS
        elif complete:
            yield _sentence(block)
            block, complete = [], False
    if complete:
        yield _sentence(block)


def write(sentence: Sentence) -> str:
    """A CoNLL-U block that keeps whatever the sentence was read with.

    New heads make the old relations meaningless: they become `root` and `dep`. A parse
    without heads has none, and must not pass the file's own off as its result.
    """
    lines = list(sentence.conll or ())
    places = [i for i, line in enumerate(lines) if not _NOT_A_WORD.match(line)]
    if not lines or len(places) != len(sentence.words):
        places = list(range(len(sentence.words)))
        lines = ["\t".join([str(i + 1), *"_" * 9]) for i in places] or [_NO_WORDS]
    for word, i in enumerate(places):
        lines[i] = "\t".join(_updated(lines[i].split("\t"), sentence, word))
    return "\n".join(lines) + "\n\n"


def _updated(row: list[str], sentence: Sentence, word: int) -> list[str]:
    row[_FORM] = text_lines.in_one_field(sentence.words[word])
    for column, values, other in (
        (_XPOS, sentence.tags, row[_UPOS]),
        (_UPOS, sentence.universal, row[_XPOS]),
    ):
        # A tag that was only standing in for the other column stays where it was.
        stand_in = other if row[column] == "_" else None
        if values and values[word] != stand_in:
            row[column] = values[word]
    if sentence.features:
        row[_FEATS] = sentence.features[word]
    if sentence.heads is not None:
        row[_HEAD] = str(sentence.heads[word] + 1)
        relation = "dep" if sentence.heads[word] >= 0 else "root"
        row[_DEPREL] = sentence.edges[word] if sentence.edges else relation
    elif sentence.edges is None:
        row[_HEAD] = row[_DEPREL] = "_"
    if sentence.edges is None:
        row[_DEPS] = "_"
    return row


def _sentence(block: list[tuple[str, str]]) -> Sentence:
    places, rows = [], []
    for place, line in block:
        if not _NOT_A_WORD.match(line):
            places.append(place)
            rows.append(_row(place, line, len(places)))

    def column(index: int, fallback: int | None = None) -> tuple[str, ...]:
        return tuple(
            sys.intern(row[fallback] if fallback and row[index] == "_" else row[index])
            for row in rows
        )

    tags, heads = column(_XPOS, _UPOS), column(_HEAD)
    for place, head in zip(places, heads):
        if head != "_" and not (head.isdecimal() and int(head) <= len(rows)):
            raise InputError(f"{place}: head {head!r} is not a word of this sentence")
    has_universal = any(row[_UPOS] != "_" for row in rows)
    return Sentence(
        column(_FORM),
        tags=tags if set(tags) != {"_"} else None,
        universal=column(_UPOS, _XPOS) if has_universal else None,
        features=column(_FEATS),
        heads=None if "_" in heads else tuple(int(head) - 1 for head in heads),
        edges=column(_DEPREL),
        conll=tuple(line for _, line in block),
        place=(places or [block[0][0]])[0],
    )


def _row(place: str, line: str, number: int) -> list[str]:
    row = line.split("\t")
    if len(row) != 10 or not all(row):
        found = sum(map(bool, row))
        raise InputError(
            f"{place}: expected 10 columns separated by tabs, found {found}; "
            "write _ in an empty one"
        )
    if row[_ID] != str(number):
        raise InputError(
            f"{place}: expected word {number}, found {row[_ID]!r}; "
            "sentences need a blank line between them"
        )
    return row
