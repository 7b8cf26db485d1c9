"""Finds files, chooses each one's format, and reads or writes sentences."""

import functools
import glob
import os
import pathlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from spectral_jax import atomic, columns, sentence
from spectral_jax.columns import Columns
from spectral_jax.corpus import brackets, conll, lines, negra, plain, prose, tiger
from spectral_jax.corpus.lines import Lines
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence

Path = str | os.PathLike
Paths = Path | Sequence[Path]

READERS: dict[str, Callable[[Lines], Iterator[Sentence]]] = {
    "brackets": brackets.read,
    "corpussearch": functools.partial(brackets.read, corpus_search=True),
    "unlabelled": brackets.read_unlabelled,
    "conllu": conll.read,
    "conll": conll.read,
    "export": negra.read,
    "tiger": tiger.read,
    "text": plain.read_text,
    "tagged": plain.read_tagged,
    "prose": prose.read,
}
WRITERS: dict[str, Callable[[Sentence], str]] = {
    "brackets": brackets.write,
    "conllu": conll.write,
    "text": plain.write_text,
    "tagged": plain.write_tagged,
}
EXTENSIONS = {
    ".ptb": "brackets",
    ".mrg": "brackets",
    ".fid": "brackets",
    ".tree": "brackets",
    ".gld": "brackets",
    ".tst": "brackets",
    ".psd": "corpussearch",
    ".conllu": "conllu",
    ".conll": "conll",
    ".export": "export",
    ".xml": "tiger",
    ".txt": "text",
}

_GUARDS = {"text": plain.unless_annotated, "brackets": brackets.unless_unlabelled}
"""A name is only a hint, so these stop at content that would be silently misread."""
_NOT_CORPUS = re.compile(
    r"(README|LICEN[SC]E).*|(?i:(readme|licen[sc]e)(\..*)?|.*(~|\.bak))"
)


def read(
    paths: Paths, format: str | None = None, encoding: str = "utf-8"
) -> list[Sentence]:
    """Reads files, folders or glob patterns; `-` is standard input.

    A file's format follows from its name unless `format` is given.
    """
    return list(stream(paths, format, encoding))


def read_columns(
    paths: Paths, format: str | None = None, encoding: str = "utf-8"
) -> Columns:
    """`read`, as columns."""
    return columns.of(stream(paths, format, encoding))


def stream(
    paths: Paths, format: str | None = None, encoding: str = "utf-8"
) -> Iterator[Sentence]:
    """`read`, a sentence at a time."""
    if format and format not in READERS:
        raise InputError(f"no format {format!r}; choose from {', '.join(READERS)}")
    sources = [(name, format or format_of(name)) for name in expand(paths, format)]
    for name, chosen in sources:
        content: Lines = lines.read(name, encoding)
        if not format and chosen in _GUARDS:
            content = _GUARDS[chosen](content)
        yield from READERS[chosen](content)


def write(sentences: Iterable[Sentence], path: Path, format: str | None = None) -> None:
    """Writes sentences in the format that `path` names, or in `format`."""
    format = format or written_format(path)
    if format not in WRITERS:
        raise InputError(f"cannot write {format}; choose from {', '.join(WRITERS)}")
    with lines.writing(path) as sink:
        for each in sentence.only(sentences):
            sink.write(WRITERS[format](each).encode())


def check_output(out: Path, inputs: Iterable[str]) -> None:
    """Fails before any work if `out` cannot be written, or would replace an input."""
    atomic.check_writable(out)
    if os.path.realpath(out) in map(os.path.realpath, inputs):
        raise InputError(f"--out={out} is an input file; choose another name")


def extension(path: Path) -> str:
    """A name's ending in lower case, without any `.gz` after it."""
    return os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]


def named_format(path: Path) -> str:
    """The format that a name's ending stands for, or "" if it stands for none."""
    return EXTENSIONS.get(extension(path), "")


def format_of(path: Path) -> str:
    """The format that a file's name announces; standard input is plain text."""
    if format := "text" if path == "-" else named_format(path):
        return format
    raise InputError(
        f"{path}: cannot tell the format from this name; give "
        f"--format={'|'.join(READERS)}"
    )


def written_format(path: Path) -> str:
    """The format in which a file of this name is written."""
    if (format := named_format(path)) in WRITERS:
        return format
    raise InputError(
        f"{path}: cannot tell what to write from this name; end it in .ptb, .conllu or "
        f".txt, or give --output_format={'|'.join(WRITERS)}"
    )


def names_trees(path: Path) -> bool:
    """Whether a path is a folder, or a name that announces an annotated format."""
    return os.path.isdir(path) or named_format(path) not in ("", "text")


def expand(paths: Paths, format: str | None = None) -> list[str]:
    """The files meant by some paths, those of a folder or pattern in name order."""
    names: list[str] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        name = os.fspath(path)
        literal = name == "-" or os.path.exists(name)
        matches = [name] if literal else sorted(glob.glob(name, recursive=True))
        found: list[str] = []
        for match in matches:
            is_folder = match != "-" and os.path.isdir(match)
            found += (
                _corpus_files(pathlib.Path(match), format) if is_folder else [match]
            )
        if not found:
            what = "no corpus files in it" if matches else "no such file"
            raise InputError(f"{name}: {what}")
        # `**` matches both a folder and the files in it.
        names += dict.fromkeys(found if literal else map(os.path.normpath, found))
    return names


def _corpus_files(folder: pathlib.Path, format: str | None) -> list[str]:
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not _NOT_CORPUS.fullmatch(path.name)
        and (format or named_format(path))
    ]
    kinds = sorted({extension(path) for path in files} & set(EXTENSIONS))
    if len(kinds) > 1:
        raise InputError(
            f"{folder}: holds {' and '.join(kinds)} files, which may be the same text "
            f"twice; choose with a pattern such as '{folder}/*{kinds[0]}*'"
        )
    names = list(map(str, files))
    if twice := {f"{name}.gz" for name in names}.intersection(names):
        raise InputError(
            f"{min(twice)}: also here unzipped; remove one, or name the files"
        )
    return names
