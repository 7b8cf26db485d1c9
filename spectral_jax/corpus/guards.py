"""Refuses a file whose first lines do not fit the format that its name announces."""

import collections
import itertools
import re
from collections.abc import Iterable, Iterator

from spectral_jax.corpus import blocks, labels, lines, nesting, tagsets

_BYTES_CHECKED = 1 << 15
_LINES_CHECKED = 200

_SIGNS = {
    "conllu": r"\d+(-\d+)?(\t[^\t]+){9}$|# global\.columns = ",
    "brackets": r"\(\s*+[A-Z-]*+\s*+\([A-Z_][^\s()]*+( .*\)| \(|\s*$)|\([A-Z]++\s*$",
    "export": r"#(BOS \S|BOT [A-Z]|FORMAT [34])",
    "tiger": r"<corpus[ >]|<t .*\bword=",
}
_CONLL_COMMENT = re.compile(r"# (sent_id|text|newdoc id|\w+\.\w+) = |# new(doc|par)$")
_TAGGED = re.compile(r".+(/[^/]+|_[^_a-z]+)")
_TAG = re.compile(r"[A-Z][A-Z\d$+-]+")

_LABEL = re.compile(r"\(\s*+([^\s()]++)")
_WORD_AS_LABEL = re.compile(r"\(\s*+[a-z\x80-\U0010ffff]")
_WRAPPER = re.compile(r"\A\s*+\((?=\s*+\(\s*+[^\s()]++\s*+(\(|$))")
_LABEL_MISSING = re.compile(r"\(\s*+\(|\)\s*+[^\s()<]")
_CHAIN = re.compile(
    r"^(?:\(\s*+)?((?:\(\s*+[^\s()]++\s++)+)[^\s()]++\s*\)[\s)]*?$", re.M
)
_SIBLINGS = re.compile(r"\)(?:[ \t]*+|\s*\n[ \t]++)\(")


def checked(chunks: Iterable[bytes], name: str, format: str) -> Iterator[bytes]:
    """Yields the chunks, unless its first lines do not look like `format`."""
    check = {"text": _annotation, "brackets": _words_as_labels}.get(format)
    chunks, head = iter(chunks), b""
    for chunk in chunks:
        head += chunk[:_BYTES_CHECKED]
        first = head.decode(errors="ignore").split("\n")[:_LINES_CHECKED]
        if check and (found := check(first)):
            line, kind, advice = found
            raise blocks.WrongFormat(
                f"{name}:{line + 1}: this looks like {kind}", advice
            )
        yield chunk
        if len(head) >= _BYTES_CHECKED or len(first) == _LINES_CHECKED:
            break
    yield from chunks


def _annotation(first: list[str]) -> tuple[int, str, str] | None:
    """The line where plain text seems to hold trees or tags, its kind, and advice."""
    otherwise = "or --format=text if these are the words"
    rows = {i: tokens for i, line in enumerate(first) if (tokens := lines.split(line))}
    signs = (
        (i, format)
        for i in rows
        for format, sign in _SIGNS.items()
        if re.match(sign, first[i].lstrip()[:2000])
    )
    comments = ((i, "conllu") for i in rows if _CONLL_COMMENT.match(first[i]))
    for i, format in itertools.chain(signs, comments, _tagged_lines(rows)):
        return i, "annotated text", f"give --format={format}, {otherwise}"
    if (start := _columns(rows, first)) is not None:
        remedy = "save it as word/TAG for --format=tagged, or as CoNLL-U's ten columns"
        return start, "columns, a word on each line", f"{remedy}, {otherwise}"
    return None


def _tagged_lines(rows: dict[int, list[str]]) -> Iterator[tuple[int, str]]:
    """Yields the first tagged line, if the file opens with or has many `word/TAG`s."""
    sizes = {
        i: len(row) for i, row in rows.items() if all(map(_TAGGED.fullmatch, row[:100]))
    }
    leading = sum(map(sizes.__getitem__, itertools.takewhile(sizes.__contains__, rows)))
    most = sum(sizes.values()) > max(3, sum(map(len, rows.values())) / 2)
    if leading >= 3 or most or sum(size >= 3 for size in sizes.values()) >= 2:
        yield min(sizes), "tagged"


def _columns(rows: dict[int, list[str]], first: list[str]) -> int | None:
    """The first of many lines with equally many fields, parted by tabs or with tags."""
    width = collections.Counter(map(len, rows.values())).most_common(1)
    table = {i: row for i, row in rows.items() if len(row) == width[0][0] > 1}
    if len(table) < max(2, 0.7 * len(rows)):
        return None
    tabs = all(first[i].strip().count("\t") >= len(row) - 1 for i, row in table.items())
    fields = list(zip(*table.values()))
    tags = (tabs or len(fields) <= 5) and any(map(_are_tags, fields[1:]))
    tags &= not all(map(_are_tags, fields))
    return min(table) if tabs + tags + (len(table) >= 4) >= 2 else None


def _are_tags(column: tuple[str, ...]) -> bool:
    tags = list(filter(_TAG.fullmatch, column))
    return len(set(tags)) > 1 and len(tags) > len(column) / 2


def _words_as_labels(first: list[str]) -> tuple[int, str, str] | None:
    """The line where words would be taken for labels, its kind, and advice."""
    advice = (
        "brackets and words alone",
        "give --format=unlabelled, or --format=brackets if it has labels",
    )
    text = nesting.masked("\n".join(first).encode()).decode(errors="replace")
    for i, line in enumerate(text.split("\n")):
        tree = _WRAPPER.sub("", line) if line.lstrip().startswith("(") else ""
        if _WORD_AS_LABEL.search(tree) and _LABEL_MISSING.search(tree):
            return i, *advice
    # A right-branching tree, `(the (barn owl))`, has the shape of one tagged word.
    for chain in _CHAIN.finditer(text):
        names = chain[1].replace("(", " ").split()
        alone = not _is_phrase(names[0]) and not _SIBLINGS.search(text)
        if sum(map(_is_word, names)) >= (1 if alone else 4):
            return text.count("\n", 0, chain.start()), *advice
    # Any tree may have that shape. Unlike words, a treebank's labels are few.
    names = _LABEL.findall(text)
    words = [n for n in names if _is_word(n) and not tagsets.is_known(n.upper())]
    varied = len(set(words)) > min(len(words) / 2, 100)
    if varied and len(words) > max(2, len(names) * 2 / 3):
        return text.count("\n", 0, text.index("(")), *advice
    return None


def _is_word(name: str) -> bool:
    capitals = name.isascii() and name.isupper()
    return name.isalpha() and not capitals and not _is_phrase(name)


def _is_phrase(name: str) -> bool:
    return bool(labels.roles(name.upper()) & labels.PHRASE)
