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

from spectral_jax.corpus import lines
from spectral_jax.errors import InputError
from spectral_jax.progress import Run

_CHUNK = 1 << 20
"""Bytes read at a time, and the most that one entry may take."""
_HEADER = re.compile(rb"\s*(\d+)[ \t]+(\d+)[ \t\r]*\n")
_BINARY = re.compile(rb"\A\S+ [^\n]*[\x80-\xff]|[\0-\x08\x0e-\x1f]")
_NUMBER = re.compile(rb"-?\d*\.?\d+(e[-+]?\d+)?")

_File = io.BufferedIOBase | IO[bytes]
_Entry = tuple[bytes, Callable[[], np.ndarray | None]]
"""A word, and a function that parses its vector, for most are never needed."""


def read(
    path: str | os.PathLike, words: Iterable[str], run: Run | None = None
) -> dict[str, np.ndarray]:
    """The vectors of those of `words` that the file has.

    A word in lower case that the file lacks takes the first entry that differs from it
    only by case. The file's content tells its format; it may be gzipped.
    """
    wanted, run = {lines.unbroken(word): word for word in words}, run or Run()
    exact: dict[str, np.ndarray] = {}
    folded: dict[str, np.ndarray] = {}
    done = undecoded = 0
    with lines.open_binary(path) as file:
        total, entries = _entries(file, os.fspath(path))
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
            "fetch the file again, or correct that line"
        )
    run.step("Reading vectors", done, done)
    run.note(f"Entries of {path} whose word is not UTF-8", undecoded)
    return {wanted[key]: vector for key, vector in (folded | exact).items()}


def write(vectors: Mapping[str, np.ndarray], path: str | os.PathLike) -> None:
    """Writes a word2vec file: binary if its name ends in `.bin`, and otherwise text."""
    binary = os.fspath(path).lower().removesuffix(".gz").endswith(".bin")
    with lines.writing(path) as sink:
        sink.write(f"{len(vectors)} {len(next(iter(vectors.values())))}\n".encode())
        for word, vector in vectors.items():
            if binary:
                numbers = vector.astype("<f4").tobytes()
            else:
                numbers = " ".join(f"{x:.9g}" for x in vector.tolist()).encode()
            sink.write(lines.unbroken(word).encode() + b" " + numbers + b"\n")


def _entries(file: _File, name: str) -> tuple[int | None, Iterator[_Entry]]:
    """How many entries the header announces, if there is one, and the entries."""
    start = file.read(_CHUNK).removeprefix(codecs.BOM_UTF8)
    header = _HEADER.match(start)
    if header and _BINARY.search(start[header.end() :][:4096]):
        return int(header[1]), _binary(
            start[header.end() :], file, name, int(header[2])
        )
    rest = iter(lambda: file.readline(_CHUNK), b"")
    numbered = enumerate(itertools.chain(io.BytesIO(start + next(rest, b"")), rest), 1)
    filled = ((number, line) for number, line in numbered if not line.isspace())
    if header:
        next(filled)
        return int(header[1]), _text(filled, name, int(header[2]))
    return None, _text(filled, name, None)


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
        "have, with spaces between, as in an unzipped GloVe or word2vec file in UTF-8"
    )


def _binary(buffer: bytes, file: _File, name: str, size: int) -> Iterator[_Entry]:
    start = 0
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
            raise InputError(f"{name}: not a whole word2vec file; fetch it again")
        else:
            return
