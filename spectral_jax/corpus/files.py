"""Finds files, chooses each one's format, and reads or writes sentences."""

import functools
import glob
import itertools
import os
import pathlib
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from spectral_jax import batching, columns, sentence
from spectral_jax.columns import Columns
from spectral_jax.corpus import blocks as block_reader
from spectral_jax.corpus import (
    brackets,
    conll,
    conllu,
    guards,
    limits,
    lines,
    negra,
    plain,
    prose,
    tiger,
    trees,
)
from spectral_jax.corpus.blocks import WrongFormat
from spectral_jax.corpus.lines import File, Path
from spectral_jax.disk import atomic
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence

Paths = Path | Sequence[Path]

READERS: dict[str, block_reader.Format] = {
    "brackets": trees.read,
    "corpussearch": functools.partial(trees.read, corpus_search=True),
    "unlabelled": functools.partial(trees.read, labelled=False),
    "conllu": conll.read,
    "conll": conll.read,
    "export": negra.read,
    "tiger": tiger.read,
    "text": plain.read_text,
    "tagged": plain.read_tagged,
    "prose": prose.read,
}
WRITERS: dict[str, Callable[[Columns], str]] = {
    "brackets": brackets.write,
    "conllu": conllu.write,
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
    ".conllup": "conll",
    ".cupt": "conll",
    ".export": "export",
    ".xml": "tiger",
    ".txt": "text",
}

_WRITTEN_AT_A_TIME = 2048
_NOT_CORPUS = re.compile(
    r"(README|LICEN[SC]E).*|(?i:(readme|licen[sc]e)(\..*)?|.*(~|\.bak))"
)


def read(
    paths: Paths | File, format: str | None = None, encoding: str = "utf-8"
) -> list[Sentence]:
    """The sentences in files, folders, patterns or open files; `-` is standard input.

    A file's format follows from its name unless `format` is given.

    >>> import io
    >>> read(io.StringIO("(S (NNS owls) (VBP hunt))"), "brackets")[0].words
    ('owls', 'hunt')
    """
    return list(stream(paths, format, encoding))


def stream(
    paths: Paths | File, format: str | None = None, encoding: str = "utf-8"
) -> Iterator[Sentence]:
    """Yields the sentences of `read`, one at a time."""
    for block in blocks(paths, format, encoding):
        yield from block


def read_columns(
    paths: Paths | File, format: str | None = None, encoding: str = "utf-8"
) -> Columns:
    """The sentences of `read`, as columns."""
    return columns.concatenate(blocks(paths, format, encoding, large=True))


def readings(path: Path, encoding: str = "utf-8") -> Iterator[Columns]:
    """Each way in which a file of trees can be read, for a caller who knows its words.

    Brackets are read as a treebank's, then as labelled phrases over untagged words,
    where `(PER Ada)` is a phrase, and then as unlabelled. They are assumed unless the
    file's name announces another kind of tree. If no reading works, the first one's
    refusal is raised, without advice to give `--format`.
    """
    names = expand(path)
    texts = [list(lines.chunks(name, encoding)) for name in names]
    formats = [
        named_format(name) if names_trees(name) else "brackets" for name in names
    ]
    ways = [[READERS[format] for format in formats]]
    if set(formats) == {"brackets"}:
        others = functools.partial(trees.read, tagged=False), READERS["unlabelled"]
        ways += [[reader] * len(names) for reader in others]
    refusals = []
    for readers in ways:
        try:
            yield columns.concatenate(
                block
                for name, text, reader in zip(names, texts, readers)
                for block in block_reader.read(text, lines.name_of(name), reader)
            )
        except InputError as error:
            refusals.append(error.args[0])
    if len(refusals) == len(ways):
        raise InputError(refusals[0])


def blocks(
    paths: Paths | File,
    format: str | None = None,
    encoding: str = "utf-8",
    *,
    limited: bool = False,
    large: bool = False,
) -> Iterator[Columns]:
    """Yields the sentences of `read` in blocks, up to the first that is refused.

    If `limited`, one that no model takes is refused too, before it is read whole.
    `large` blocks are quicker to read, and take more memory.
    """
    if format and format not in READERS:
        raise InputError(f"no format {format!r}; choose from {', '.join(READERS)}")
    given = [paths] if isinstance(paths, Path) or hasattr(paths, "read") else paths
    sources = [
        (file, format or format_of(file))
        for each in given
        for file in ([each] if hasattr(each, "read") else expand(each, format))
    ]
    for file, chosen in sources:
        name, chunks = lines.name_of(file), lines.chunks(file, encoding, large)
        chunks = chunks if format else guards.checked(chunks, name, chosen)
        limit = batching.MAX_TOKENS if limited else None
        advice = limits.how_to_split(chosen)
        for block in block_reader.read(chunks, name, READERS[chosen], limit, advice):
            if limit and (overlong := block.lengths > limit).any():
                yield block[: overlong.argmax()]
                limits.checked(block, format=chosen)
            yield block


def write(sentences: Iterable[Sentence], path: File, format: str | None = None) -> None:
    """Writes sentences in the format that `path` names, or in `format`.

    `path` may be an open file, or `-` for standard output. If a sentence cannot be
    written, nothing is.
    """
    write_blocks(in_blocks(sentences), path, format)


def write_blocks(
    parts: Iterable[Columns], path: File, format: str | None = None
) -> None:
    """Writes sentences that come in blocks, as `write` does."""
    texts = formatted(parts, format or written_format(path))
    if isinstance(path, Path) and path != "-":
        with lines.writing(path) as file:
            file.writelines(map(str.encode, texts))
        return
    sink: Any = sys.stdout if path == "-" else path
    for text in list(texts):
        sink.write(text if hasattr(sink, "encoding") else text.encode())


def formatted(
    parts: Iterable[Columns], format: str, prompt: bool = False
) -> Iterator[str]:
    """The text of each block of one file; if `prompt`, none waits for the next."""
    if format not in WRITERS:
        raise InputError(f"cannot write {format}; choose from {', '.join(WRITERS)}")
    if format == "conllu":
        return conllu.write_all(parts, prompt)
    return map(WRITERS[format], parts)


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


def format_of(path: File) -> str:
    """The format that a file's name announces; a stream without one is plain text."""
    if format := _announced(path, "text"):
        return format
    raise WrongFormat(
        f"{lines.name_of(path)}: cannot tell the format from this name",
        f"give --format={'|'.join(READERS)}",
    )


def written_format(path: File) -> str:
    """The format in which a file of this name is written; for a stream, brackets."""
    if (format := _announced(path, "brackets")) in WRITERS:
        return format
    raise InputError(
        f"{lines.name_of(path)}: cannot tell what to write from this name; end it in "
        f".ptb, .conllu or .txt, or give --output_format={'|'.join(WRITERS)}"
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
        # `**` matches both a folder and the files in it, and links give more names.
        first: dict[str, str] = {}
        for each in found if literal else map(os.path.normpath, found):
            first.setdefault(os.path.realpath(each), each)
        names += first.values()
    return names


def _announced(file: File, nameless: str) -> str:
    name = lines.name_of(file)
    return nameless if re.fullmatch(r"<\w+>", name) else named_format(name)


def in_blocks(sentences: Any) -> Iterator[Columns]:
    """Any sentences in blocks of a size that is quick to write."""
    if isinstance(sentences, Columns):
        for start in range(0, len(sentences), _WRITTEN_AT_A_TIME):
            yield sentences[start : start + _WRITTEN_AT_A_TIME]
        return
    each = sentence.only(sentences)
    while block := list(itertools.islice(each, _WRITTEN_AT_A_TIME)):
        yield columns.of(block)


def _files_under(folder: pathlib.Path, seen: set[str]) -> Iterator[pathlib.Path]:
    """Yields files in name order, following links and entering no folder twice."""
    if (real := os.path.realpath(folder)) in seen:
        return
    seen.add(real)
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            yield from _files_under(path, seen)
        elif path.is_file():
            yield path


def _corpus_files(folder: pathlib.Path, format: str | None) -> list[str]:
    files = [
        path
        for path in _files_under(folder, set())
        if not _NOT_CORPUS.fullmatch(path.name) and (format or named_format(path))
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
