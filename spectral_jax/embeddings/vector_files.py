"""GloVe and word2vec files, text or binary, read in one pass for the words needed."""

import codecs
import contextlib
import functools
import io
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import IO

import numpy as np

from spectral_jax.corpus import files, lines
from spectral_jax.errors import InputError
from spectral_jax.progress import Run

_CHUNK = 1 << 20
"""Bytes read at a time, and the most that one entry may take."""
_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)[ \t\r]*\n")
_NUMBER = re.compile(rb"-?\d*\.?\d+(e[-+]?\d+)?")

_RENAME = "a binary word2vec file needs a name that ends in .bin, and no other file may"
_File = io.BufferedIOBase | IO[bytes]
_Entry = tuple[bytes, Callable[[], np.ndarray | None]]
"""A word, and a function that parses its vector, for most are never needed."""


def read(
    path: str | os.PathLike, words: Iterable[str], run: Run | None = None
) -> dict[str, np.ndarray]:
    """The vectors of those of `words` that the file has.

    A word in lower case that the file lacks takes the first entry that differs from it
    only by case. The file is binary if its name ends in `.bin`, and otherwise text in
    `run.encoding`; it may be gzipped.
    """
    wanted, run = {lines.unbroken(word): word for word in words}, run or Run()
    exact: dict[str, np.ndarray] = {}
    folded: dict[str, np.ndarray] = {}
    done = undecoded = 0
    with (
        lines.open_binary(path) as file,
        io.TextIOWrapper(file, run.encoding, "replace", "\n") as text,
    ):
        total, entries = _entries(file, text, os.fspath(path))
        for done, (spelling, parse) in enumerate(entries, 1):
            entry = spelling.decode(errors="replace")
            undecoded += "\ufffd" in entry
            found, key = (exact, entry) if entry in wanted else (folded, entry.lower())
            if key in wanted and key not in found and (vector := parse()) is not None:
                if not np.isfinite(vector).all():
                    raise InputError(f"{path}: the vector of {entry!r} is not finite")
                found[key] = vector
            if done % 50_000 == 0:
                run.step("Reading vectors", done, total)
    if total not in (None, done):
        raise InputError(
            f"{path}: its first line announces {total:,} vectors, but it has {done:,}; "
            f"fetch the file again, or correct that line ({_RENAME})"
        )
    run.step("Reading vectors", done, done)
    run.note(f"Entries of {path} whose word is not {run.encoding}", undecoded)
    return {wanted[key]: vector for key, vector in (folded | exact).items()}


def write(
    vectors: Mapping[str, np.ndarray], path: str | os.PathLike, encoding: str = "utf-8"
) -> None:
    """Writes a word2vec file: binary if its name ends in `.bin`, and otherwise text."""
    binary = _is_binary(path)
    encode = codecs.getincrementalencoder("utf-8" if binary else encoding)().encode
    with lines.writing(path) as sink:
        sink.write(encode(f"{len(vectors)} {len(next(iter(vectors.values())))}\n"))
        for word, vector in vectors.items():
            sink.write(encode(f"{lines.unbroken(word)} "))
            if binary:
                sink.write(vector.astype("<f4").tobytes() + b"\n")
            else:
                sink.write(encode(" ".join(f"{x:.9g}" for x in vector.tolist()) + "\n"))


def _is_binary(path: str | os.PathLike) -> bool:
    return files.extension(path) == ".bin"


def _entries(
    file: _File, text: io.TextIOWrapper, name: str
) -> tuple[int | None, Iterator[_Entry]]:
    """How many entries the header announces, if there is one, and the entries."""
    if _is_binary(name):
        if header := _HEADER.match(file.readline(_CHUNK)):
            return int(header[1]), _binary(file, name, int(header[2]))
        raise InputError(f"{name}: no word2vec header on its first line; {_RENAME}")
    rest = iter(lambda: text.readline(_CHUNK).removeprefix("\ufeff").encode(), b"")
    filled = ((i, line) for i, line in enumerate(rest, 1) if not line.isspace())
    first = list(itertools.islice(filled, 1))
    if first and (header := _HEADER.match(first[0][1])):
        return int(header[1]), _text(filled, name, int(header[2]))
    return None, _text(itertools.chain(first, filled), name, None)


def _text(
    numbered: Iterator[tuple[int, bytes]], name: str, size: int | None
) -> Iterator[_Entry]:
    for number, line in numbered:
        if size is None:
            size = len(line.split()) - 1
            _numbers(line, size, name, number)
        yield (
            line.split(None, 1)[0],
            functools.partial(_numbers, line, size, name, number),
        )


def _numbers(line: bytes, size: int, name: str, number: int) -> np.ndarray | None:
    _, *fields = line.split()
    if len(fields) > size and not _NUMBER.fullmatch(fields[0]):
        return None  # GloVe has a few entries of several words, such as `. . .`
    if fields and len(fields) == size:
        with contextlib.suppress(ValueError), np.errstate(over="ignore"):
            return np.array(fields, np.float32)
    raise InputError(
        f"{name}:{number}: expected a word and then as many numbers as the other lines "
        f"have, with spaces between, as in an unzipped GloVe or word2vec file; "
        f"{_RENAME}"
    )


def _binary(file: _File, name: str, size: int) -> Iterator[_Entry]:
    buffer, start = b"", 0
    while True:
        space = buffer.find(b" ", start)
        end = space + 1 + 4 * size
        if space >= 0 and end <= len(buffer):
            word = buffer[start:space].lstrip(b"\n")
            yield word, functools.partial(np.frombuffer, buffer[space + 1 : end], "<f4")
            start = end
        elif len(buffer) - start < _CHUNK and (more := file.read(_CHUNK)):
            buffer, start = buffer[start:] + more, 0
        elif buffer[start:].strip():
            raise InputError(
                f"{name}: not a whole word2vec file; fetch it again ({_RENAME})"
            )
        else:
            return
