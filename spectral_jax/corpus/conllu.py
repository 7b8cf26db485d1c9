"""Writes CoNLL-U that UD's validator accepts, if the tags and relations are UD's."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Strings
from spectral_jax.corpus import conll, lines, tokens
from spectral_jax.corpus.conll import (
    DEPREL,
    DEPS,
    FEATS,
    FORM,
    HEAD,
    ID,
    MISC,
    UPOS,
    XPOS,
)
from spectral_jax.errors import InputError

_UNIVERSAL = re.compile(
    "ADJ|ADP|ADV|AUX|CCONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SCONJ|SYM|VERB|X"
)
_COMMENTS = re.compile(r"(?:#.*\n)*+")
_NOT_A_WORD = re.compile(r"\n(?:#|\d++[-.]).*")
_EMPTY_NODE = re.compile(r"^\d+\..*\n", re.MULTILINE)
_MULTIWORD = re.compile(r"^(\d+)-(\d+)\t([^\t]+).*\t(.*)", re.MULTILINE)
_ID, _TEXT = (
    re.compile(rf"^#\s*{key}\s*=", re.MULTILINE) for key in ("sent_id", "text")
)


def write(given: Columns, first: int = 1) -> str:
    """Blocks that keep whatever each sentence was read with, numbered from `first`.

    A new parse makes the old relations and the enhanced graph meaningless, so they go.
    The format has no empty block, so a comment counts the sentences without words.
    """
    numbers = np.flatnonzero(given.lengths)
    if not len(numbers):
        return f"{conll.NO_WORDS}\n\n" * len(given)
    sentences = given.take(numbers)
    table, comments, others = _as_read(sentences)
    _update(table, sentences)
    offsets = sentences.offsets.tolist()
    forms, notes = table[FORM].tolist(), table[MISC].tolist()
    after = (np.diff(numbers, append=len(given)) - 1).tolist()
    for i, number in enumerate(numbers.tolist()):
        header, start, end = comments[i], offsets[i], offsets[i + 1]
        if not _ID.search(header):
            header += f"# sent_id = {first + number}\n"
        if not _TEXT.search(header):
            text = _text(forms[start:end], notes[start:end], others.get(i, {}))
            header += f"# text = {text}\n"
        if number and not i:
            header += f"# wordless_before = {number}\n"
        comments[i] = header + (f"# wordless_after = {after[i]}\n" if after[i] else "")
    endings = np.full(len(sentences), "\n", object)
    for i, before in others.items():
        for word, text in before.items():
            text = text if sentences.has["edges"][i] else _EMPTY_NODE.sub("", text)
            if offsets[i] + word < offsets[i + 1]:
                table[ID, offsets[i] + word] = text + table[ID, offsets[i] + word]
            else:
                endings[i] += text
    table[ID, offsets[:-1]] = columns.objects(comments) + table[ID, offsets[:-1]]
    table[MISC, sentences.offsets[1:] - 1] += endings
    return "\n".join([*map("\t".join, zip(*table.tolist())), ""])


def write_all(parts: Iterable[Columns]) -> Iterator[str]:
    """`write` for the parts of one file; one without words waits for the next."""
    first, waiting = 1, []
    for part in parts:
        waiting.append(part)
        if part.lengths.any():
            sentences = columns.concatenate(waiting)
            yield write(sentences, first)
            first, waiting = first + len(sentences), []
    if first == 1:
        yield from map(write, waiting)


def _as_read(
    sentences: Columns,
) -> tuple[np.ndarray, list[str], dict[int, dict[int, str]]]:
    """The words' ten columns, each sentence's comments, and its other lines by word."""
    comments, others, rows = [""] * len(sentences), {}, []
    kept, lengths = np.zeros(len(sentences), bool), sentences.lengths.tolist()
    for i, text in enumerate(sentences.conll):
        if not text or not (header := _COMMENTS.match(text)):
            continue
        body = "\n" + text[header.end() :]
        words, found = _NOT_A_WORD.subn("", body)
        if (words.count("\n"), words.count("\t")) == (lengths[i], 9 * lengths[i]):
            kept[i], comments[i] = True, header[0]
            rows.append(words)
            if found:
                others[i] = _other_lines(body)
    table = np.full((10, sentences.offsets[-1]), "_", object)
    fields = "".join(rows).replace("\n", "\t").split("\t")[1:]
    table[:, np.repeat(kept, lengths)] = columns.objects(fields).reshape(-1, 10).T
    # CoNLL-X ends with a projective head and relation, which CoNLL-U has no place for.
    table[DEPS:, np.fromiter(map(str.isdecimal, table[DEPS]), bool)] = "_"
    table[ID] = _numerals(columns.positions(sentences.offsets) + 1)
    return table, comments, others


def _other_lines(body: str) -> dict[int, str]:
    before: dict[int, str] = {}
    for count, line in enumerate(_NOT_A_WORD.finditer(body)):
        word = body.count("\n", 0, line.start()) - count
        before[word] = before.get(word, "") + line[0][1:] + "\n"
    return before


def _update(table: np.ndarray, sentences: Columns) -> None:
    """Puts the sentences' own words, tags and analysis in the table."""
    has = {name: np.repeat(m, sentences.lengths) for name, m in sentences.has.items()}
    table[FORM] = _fields(sentences.words)
    for column, name, other in (XPOS, "tags", UPOS), (UPOS, "universal", XPOS):
        values = _fields(getattr(sentences, name))
        # A tag that was only standing in for the other column stays where it was.
        stand_in = (table[column] == "_") & (table[other] == values)
        np.copyto(table[column], values, where=has[name] & ~stand_in)
    foreign = columns.totals(
        ~sentences.tags.map(_UNIVERSAL.fullmatch, bool), sentences.offsets
    )
    universal = np.repeat(foreign == 0, sentences.lengths) & (table[UPOS] == "_")
    np.copyto(table[UPOS], table[XPOS], where=universal)
    np.copyto(table[FEATS], _fields(sentences.features), where=has["features"])

    heads = np.where(has["heads"], sentences.heads, -1)
    wrong = (heads < -1) | (heads >= np.repeat(sentences.lengths, sentences.lengths))
    if wrong.any():
        place = sentences.places[columns.owners(sentences.offsets)[wrong.argmax()]]
        raise InputError(f"{place}: the head {heads[wrong][0]} is not one of the words")
    new = np.flatnonzero(~has["edges"])
    upos = table[UPOS, new]
    mark = upos == "PUNCT"
    if (untagged := new[upos == "_"]).size:
        mark[upos == "_"] = sentences.words.take(untagged).map(
            tokens.is_punctuation, bool
        )
    relation = np.where(heads[new] < 0, 2, mark) + 1
    table[HEAD, new] = table[DEPS, new] = "_"
    table[DEPREL, new] = columns.objects(["_", "dep", "punct", "root"])[
        relation * has["heads"][new]
    ]
    np.copyto(table[HEAD], _numerals(heads + 1), where=has["heads"])
    np.copyto(
        table[DEPREL], _fields(sentences.edges), where=has["heads"] & has["edges"]
    )


def _text(forms: list[str], notes: list[str], others: dict[int, str]) -> str:
    """The words as they were written: multiword tokens whole, spaced as `MISC` says."""
    for word, text in reversed(others.items()):
        if token := _MULTIWORD.search(text):
            last = word + int(token[2]) - int(token[1]) + 1
            forms[word:last], notes[word:last] = [token[3]], [token[4]]
    if "SpaceAfter=No" not in "".join(notes):
        return " ".join(forms)
    gaps = ("" if "SpaceAfter=No" in note else " " for note in notes)
    return "".join(map(str.__add__, forms, gaps)).rstrip(" ")


def _fields(strings: Strings) -> np.ndarray:
    return strings.map(lambda each: lines.in_one_field(each) or "_", object)


def _numerals(numbers: np.ndarray) -> np.ndarray:
    return columns.objects(map(str, range(numbers.max() + 1)))[numbers]
