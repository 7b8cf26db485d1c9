"""The one place where files are opened, and bytes become numbered lines of text."""

import contextlib
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any

from spectral_jax import atomic
from spectral_jax.errors import InputError

Lines = Iterable[tuple[str, str]]
"""Pairs of a place, `file:line`, and that line without its ending."""

SPACE = " \t\n\r\f\v"
"""Only ASCII white space separates tokens: a no-break space is part of a word."""

_TOKEN = re.compile(f"[^{SPACE}]+")
_UNBROKEN = dict.fromkeys(map(ord, SPACE), "\u00a0")
_IN_ONE_FIELD = str.maketrans("\t\n\r", "   ")
_UNDECODED = re.compile("[\0\udc80-\udcff]")


def split(line: str) -> list[str]:
    """The tokens of a line."""
    return _TOKEN.findall(line)


def in_one_field(word: str) -> str:
    """A word with spaces for its tabs and line ends, which would split it in a file."""
    return word.translate(_IN_ONE_FIELD)


def unbroken(word: str) -> str:
    """A word as one token: any white space inside it becomes a no-break space."""
    return word.translate(_UNBROKEN)


@contextlib.contextmanager
def open_binary(path: str | os.PathLike) -> Iterator[IO[bytes]]:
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
def writing(path: str | os.PathLike) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """`atomic.writing`; a name in `.gz` gets a gzip stream without name or time."""
    with atomic.writing(path) as file:
        if not os.fspath(path).lower().endswith(".gz"):
            yield file
            return
        with gzip.GzipFile("", "wb", fileobj=file, mtime=0) as zipped:
            yield zipped


def read(path: str | os.PathLike, encoding: str = "utf-8") -> Iterator[tuple[str, str]]:
    """Yields the `Lines` of a file, with any endings, without byte-order marks."""
    name = "<stdin>" if path == "-" else os.fspath(path)
    remedy = f"not {encoding} text; give its --encoding, such as latin-1 or utf-16"
    with open_binary(path) as file:
        try:
            text = io.TextIOWrapper(file, encoding, errors="surrogateescape")
        except LookupError as error:
            raise InputError(f"unknown encoding {encoding!r}") from error
        try:
            for number, line in enumerate(text, 1):
                if _UNDECODED.search(line):
                    raise InputError(f"{name}:{number}: {remedy}")
                yield f"{name}:{number}", line.rstrip("\n").lstrip("\ufeff")
        except UnicodeError as error:
            raise InputError(f"{name}: {remedy}") from error
        finally:
            text.detach()
