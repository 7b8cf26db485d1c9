"""Reads CoNLL-U, CoNLL-U Plus and their forerunner CoNLL-X: one word a line."""

import dataclasses
import re
from collections.abc import Callable

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Strings, ragged
from spectral_jax.corpus import blocks
from spectral_jax.corpus.blocks import Block
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence

ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = range(10)
PLACEHOLDERS = re.compile(r"^# placeholders = (.*)", re.MULTILINE)
"""The comment that names the columns which were filled only to make a file valid."""
PLACEHOLDER_TAGS = frozenset({"X", "PUNCT"})

_NO_WORDS = b"# text ="
"""Alone in its block, a sentence without words."""
_MOST_WORDLESS = 100_000
"""How many sentences without words a file may count, beyond one for each byte."""
_NAMES = b"ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC".split()
_NOT_A_WORD = re.compile(r"\d{1,9}([-.])(\d{1,9})")
"""The ids of multiword tokens and empty nodes."""
_WORDLESS = re.compile(r"^# wordless_(before|after) = (\d{1,18})\n", re.MULTILINE)
_PLUS = re.compile(rb"# global\.columns *= *(.*)")


def read(block: Block) -> tuple[Columns, int]:
    """The sentences of a block; their heads are `None` unless every word has one."""
    whole = block.whole_lines()
    text = _ten_columns(_unpadded(whole))
    ends = text.newlines
    starts = np.append(0, ends + 1)[:-1]
    filled, comment = starts < ends, text.codes[starts] == ord("#")
    content = filled & ~comment
    for i in np.flatnonzero(comment & (ends - starts == len(_NO_WORDS))):
        content[i] = text.data.startswith(_NO_WORDS, starts[i])
    # A blank line ends a sentence, unless there have been only comments since the last.
    breaks = np.flatnonzero(np.append(~filled, block.last))
    breaks = breaks[np.diff(ragged.offsets_of(content)[breaks], prepend=0) > 0]
    if not len(breaks):
        return columns.of([]), 0
    bounds = np.append(0, breaks)
    rows = np.flatnonzero((filled & ~comment)[: breaks[-1]])
    rows, offsets, column = _fields(text, rows, bounds, starts)
    heads = column(HEAD)
    sizes = np.repeat(np.diff(offsets), np.diff(offsets))
    number = heads.map(_number, np.int32)
    missing = heads.map("_".__eq__, bool)
    blocks.refuse(
        ~missing & ((number < 0) | (number > sizes)),
        rows,
        lambda i: f"head {heads.table[heads.ids[i]]!r} is not a word of this sentence",
    )
    both = columns.join([column(UPOS), column(XPOS)])
    upos, xpos = np.split(both.ids, 2)
    has_upos, has_xpos = np.split(both.map("_".__ne__, bool), 2)
    nonblank = np.flatnonzero(filled)
    first = nonblank[np.searchsorted(nonblank, bounds[:-1])]
    spans = map(slice, starts[first].tolist(), ends[breaks - 1].tolist())
    kept = columns.objects(text.data[span].decode() for span in spans)
    with_blanks = breaks - first > np.diff(np.searchsorted(nonblank, bounds))
    for i in np.flatnonzero(with_blanks):
        kept[i] = re.sub("\n+", "\n", kept[i])
    first[np.diff(offsets) > 0] = rows[offsets[:-1][np.diff(offsets) > 0]]
    sentences = columns.make(
        offsets, column(FORM), block.places(first), features=column(FEATS), conll=kept
    )
    edges, has_edges = column(DEPREL), np.ones(len(kept), bool)
    if b"# placeholders = " in text.data:
        is_tag = both.map(PLACEHOLDER_TAGS.__contains__, bool)[: len(upos)]
        has_upos &= ~np.repeat(_invented(sentences, "UPOS", is_tag), sentences.lengths)
        is_head = (number <= 1) & edges.map(("root", "dep", "punct").__contains__, bool)
        has_edges = ~_invented(sentences, "HEAD", is_head)
    n_upos = ragged.totals(has_upos, offsets)
    n_tags = ragged.totals(has_upos | has_xpos, offsets)
    tags = Strings(np.where(has_xpos, xpos, upos), both.table).compact()
    universal = Strings(np.where(has_upos, upos, xpos), both.table).compact()
    sentences = (
        sentences.with_some("tags", tags, (n_tags > 0) | (sentences.lengths == 0))
        .with_some("universal", universal, n_upos > 0)
        .with_some(
            "heads", number - 1, has_edges & (ragged.totals(missing, offsets) == 0)
        )
        .with_some("edges", edges, has_edges)
    )
    if b"# wordless_" in text.data:
        sentences = _with_wordless(sentences, block.memory)
    return sentences, int(whole.newlines[min(breaks[-1], len(ends) - 1)]) + 1


def _unpadded(block: Block) -> Block:
    edges = np.concatenate([[0], block.newlines[:-1] + 1, block.newlines - 1])
    outer = block.codes[edges] if block.data else block.codes
    if not (blocks.is_space(outer) & (outer != blocks.NEWLINE)).any():
        return block
    return block.holding(b"\n".join(map(bytes.strip, block.data.split(b"\n"))))


def _ten_columns(block: Block) -> Block:
    """The block as CoNLL-U, without any columns that CoNLL-U Plus adds."""
    if block.line == 1 and (header := _PLUS.match(block.data)):
        block.memory["columns"] = header[1].split()
    names = block.memory.get("columns", _NAMES)
    if names == _NAMES:
        return block
    if not {b"ID", b"FORM"} <= set(names):
        raise blocks.Fault(0, "CoNLL-U Plus is read only with the columns ID and FORM")
    rows = [b"" if _PLUS.match(row) else row for row in block.data.split(b"\n")]
    for i, row in enumerate(rows):
        if row and not row.startswith(b"#"):
            if len(fields := row.split(b"\t")) != len(names):
                raise blocks.Fault(i, _miscounted(len(names), row) + " (CoNLL-U Plus)")
            given = dict(zip(names, fields))
            rows[i] = b"\t".join(given.get(name, b"_") for name in _NAMES)
    return block.holding(b"\n".join(rows))


def _fields(
    block: Block, rows: np.ndarray, bounds: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Callable[[int], Strings]]:
    """Those of some lines that are words, their offsets, and a reader of columns."""
    starts, ends = starts[rows], block.newlines[rows]
    tabs = np.flatnonzero(block.codes == blocks.TAB)
    first = np.searchsorted(tabs, starts)

    def miscounted(i: int) -> str:
        return _miscounted(10, block.data[starts[i] : ends[i]])

    blocks.refuse(np.searchsorted(tabs, ends) - first != 9, rows, miscounted)
    cuts = np.vstack([starts - 1, tabs[first + np.arange(9)[:, None]], ends])
    blocks.refuse((np.diff(cuts, axis=0) == 1).any(axis=0), rows, miscounted)
    ids = block.strings(cuts[ID] + 1, cuts[ID + 1])
    is_word = ~ids.map(_NOT_A_WORD.fullmatch, bool)
    offsets = np.searchsorted(rows[is_word], bounds)
    expected = ragged.positions(offsets) + 1
    blocks.refuse(
        ids.map(_number, int)[is_word] != expected,
        rows[is_word],
        lambda i: (
            f"expected word {expected[i]}, found {ids.take(is_word).tolist()[i]!r}; "
            "sentences need a blank line between them"
        ),
    )
    blocks.refuse(
        ids.map(_last_word, int) > np.diff(offsets)[np.searchsorted(bounds[1:], rows)],
        rows,
        "this multiword token lacks lines for its words",
    )
    cuts = cuts[:, is_word]
    return rows[is_word], offsets, lambda i: block.strings(cuts[i] + 1, cuts[i + 1])


def _miscounted(expected: int, row: bytes) -> str:
    found = sum(map(bool, row.split(b"\t")))
    return (
        f"expected {expected} columns separated by tabs, found {found}; write _ in an "
        "empty one"
    )


def _number(field: str) -> int:
    return int(field) if field.isdecimal() and len(field) < 10 else -1


def _last_word(field: str) -> int:
    match = _NOT_A_WORD.fullmatch(field)
    return int(match[2]) if match and match[1] == "-" else 0


def _invented(sentences: Columns, name: str, fits: np.ndarray) -> np.ndarray:
    """Which sentences say that a column holds placeholders, and `fits` agrees.

    Another program may have filled the column in, and kept the comment.
    """
    said = [name in "".join(PLACEHOLDERS.findall(text)) for text in sentences.conll]
    return np.array(said) & (ragged.totals(~fits, sentences.offsets) == 0)


def _with_wordless(sentences: Columns, memory: dict[str, int]) -> Columns:
    """The sentences, and those without words, for which the writer leaves a comment."""
    blank = Sentence((), (), features=(), heads=(), edges=())
    order: list[int] = []
    places: list[str] = []
    for i, (text, place) in enumerate(zip(sentences.conll, sentences.places)):
        counts = dict(_WORDLESS.findall(text))
        before, after = (int(counts.get(side, 0)) for side in ("before", "after"))
        memory["wordless"] = memory.get("wordless", 0) + before + after - len(text)
        if memory["wordless"] > _MOST_WORDLESS:
            raise InputError(
                f"{place}: the comments count over {_MOST_WORDLESS:,} empty "
                "sentences; remove the `# wordless_` lines"
            )
        order += [-1] * before + [i] + [-1] * after
        places += [place] * (len(order) - len(places))
    kept = columns.objects(_WORDLESS.sub("", text) for text in sentences.conll)
    every = (sentences.replace(conll=kept) + columns.of([blank])).take(order)
    return dataclasses.replace(every, places=columns.objects(places))
