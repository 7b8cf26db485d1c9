"""The one place where files are opened, and their bytes are decoded."""

import codecs
import contextlib
import gzip
import io
import itertools
import os
import re
import sys
import zlib
from collections.abc import Iterator
from typing import IO, Any

from spectral_jax.disk import atomic
from spectral_jax.errors import InputError

Path = str | os.PathLike
File = Any
"""A `Path`, `-` for a standard stream, or a file that is open for text or bytes."""

SPACE = " \t\n\r\f\v"
"""Only ASCII white space separates tokens: a no-break space is part of a word."""

_TOKEN = re.compile(f"[^{SPACE}]+")
_UNBROKEN = dict.fromkeys(map(ord, SPACE), "\u00a0")
_IN_ONE_FIELD = str.maketrans("\t\n\r", "   ")
_MARKS = re.compile("^\ufeff+", re.MULTILINE)
_CHUNK = 1 << 18


def split(line: str) -> list[str]:
    """The tokens of a line."""
    return _TOKEN.findall(line)


def in_one_field(word: str) -> str:
    """A word with spaces for its tabs and line ends, which would split it in a file."""
    return word.translate(_IN_ONE_FIELD)


def unbroken(word: str) -> str:
    """A word as one token: any white space inside it becomes a no-break space."""
    return word if word.isalnum() else word.translate(_UNBROKEN)


@contextlib.contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    """Opens a plain or gzipped file, or standard input for `-`."""
    name = os.fspath(path)
    if name == "-":
        yield sys.stdin.buffer
        return
    opener: Any = gzip.open if name.lower().endswith(".gz") else open
    try:
        with opener(name, "rb") as file:
            yield file
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{name}: not a whole gzip file ({error})") from error
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from error


@contextlib.contextmanager
def writing(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """A file that replaces `path` once whole; gzipped, with no date, for a `.gz`."""
    with atomic.writing(path) as file:
        if not os.fspath(path).lower().endswith(".gz"):
            yield file
            return
        with gzip.GzipFile("", "wb", fileobj=file, mtime=0) as zipped:
            yield zipped


def name_of(file: File) -> str:
    """What messages call a file."""
    if isinstance(file, Path):
        return "<stdin>" if file == "-" else os.fspath(file)
    name = getattr(file, "name", None)
    return name if isinstance(name, str) and name else "<stream>"


def read(path: Path, encoding: str | None = None) -> Iterator[tuple[str, str]]:
    """Yields each line's place, `file:line`, and the line without its ending."""
    name, numbers, rest = name_of(path), itertools.count(1), b""
    for chunk in chunks(path, encoding):
        *whole, rest = (rest + chunk).split(b"\n")
        yield from ((f"{name}:{next(numbers)}", line.decode()) for line in whole)
    if rest:
        yield f"{name}:{next(numbers)}", rest.decode()


def chunks(file: File, encoding: str | None, large: bool = False) -> Iterator[bytes]:
    """Yields a file's text as it arrives: UTF-8 with `\\n`, and no byte-order marks.

    `encoding` is `None` for a file that no flag governs, and which must be UTF-8.
    """
    name, line = name_of(file), 1
    remedy = f"not {encoding} text; give its --encoding, such as cp1252 or utf-16"
    remedy = remedy if encoding else "not UTF-8 text; save it as that"
    try:
        for text in _decoded(file, encoding or "utf-8", _CHUNK * (4 if large else 1)):
            text = _MARKS.sub("", text) if "\ufeff" in text else text
            try:
                data = text.encode()
            except UnicodeEncodeError as error:  # At a byte that was not decoded.
                data = text[: error.start].encode() + b"\0"
            data, bad, _ = data.partition(b"\0")
            line += data.count(b"\n")
            yield data
            if bad:
                raise InputError(f"{name}:{line}: {remedy}")
    except UnicodeError as error:
        raise InputError(f"{name}: {remedy}") from error


def _decoded(source: File, encoding: str, size: int) -> Iterator[str]:
    try:
        "".encode(encoding)
    except LookupError as error:
        raise InputError(f"unknown encoding {encoding!r}") from error
    decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    opener: Any = open_binary if isinstance(source, Path) else contextlib.nullcontext
    with opener(source) as file:
        # A pipe gives what it has, so that an answer need not wait for more input.
        read = file.read if file.seekable() else getattr(file, "read1", file.readline)
        while chunk := read(size):
            text = chunk if isinstance(chunk, str) else decoder.decode(chunk)
            yield newlines.decode(text)
    yield newlines.decode(decoder.decode(b"", final=True), final=True)
