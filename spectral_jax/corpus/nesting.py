"""From bracketed text to nodes and atoms, whatever their labels mean.

The text is cut into brackets and atoms. A running sum gives each bracket its depth, and
among the brackets of one depth, each opening one is followed by its partner.
"""

import re
from typing import NamedTuple

import numpy as np

from spectral_jax.corpus import blocks
from spectral_jax.corpus.blocks import Block, Fault

OPEN, CLOSE = b"()"
ESCAPE_ADVICE = "write a bracket in a word as -LRB- or -RRB-"

_IN_WORD = b"\xff"
"""Stands for a bracket that is part of a word; UTF-8 has no such byte."""
_BARE = re.compile(rb"B- (?:(?<=\(-LRB- )\(|(?<=\(-RRB- )\))(?=\))")
_MARKUP = rb"<(?!(?i:unk|num)\b)"
"""Where markup begins; `<unk>` and `<num>` stand for words."""
_BETWEEN_TREES = re.compile(
    rb"(?:\s|\xc2\xa0|/\*(?s:.*?)\*/|/~\*(?s:.*?)\*~/"
    rb"|(?:%b[^<>\n]*>[ \t]*)++(?=[(\n]))*+" % _MARKUP
)
_COMMENT_LINE = re.compile(
    rb"(?:#(?!\d+:\S)|//|%b(?!.*\([^()\n]*\()|\*x\*).*" % _MARKUP
)
"""Sinica's `#1:1.[4257] NP(...)` is no comment, nor is markup that holds a tree."""
_INDENTED_TREE = re.compile(rb"^.*(?:\n[ \t].*)*", re.MULTILINE)
_NEW_TREE = re.compile(rb"\( ?\(|\((?:ROOT|TOP|VROOT)\b")


class Lexemes(NamedTuple):
    """Brackets and atoms as byte ranges, each with its step in depth: 1, -1 or 0."""

    step: np.ndarray
    start: np.ndarray
    end: np.ndarray

    def take(self, index: np.ndarray | slice) -> "Lexemes":
        """Some of the tokens."""
        return Lexemes(*(field[index] for field in self))


def whole_trees(block: Block, labelled: bool) -> tuple[Lexemes, int]:
    """The tokens of the trees that end in a block, and the bytes up to the next one."""
    data = block.data
    size = data.rfind(b"\n") + 1
    if len(data) - size > blocks.LARGE:  # A whole treebank may be one line.
        size = max(size, data.rfind(b")") + 1)
    tokens, used = _without_comments(block, _tokens(masked(data[:size])), size)
    tokens = _without_spaces(block, tokens, labelled)
    tokens = tokens if labelled else _with_lone_words_bracketed(block, tokens)
    depth = np.cumsum(tokens.step, dtype=np.int32)
    outside = np.flatnonzero(depth <= 0)
    for i in outside[(depth[outside] < 0) | (tokens.step[outside] == 0)]:
        start, end = tokens.start[i], tokens.end[i]
        raise Fault(block.line_of(start), *_stray(data, start, end))
    begun = np.append(0, outside + 1)
    too_early = _new_trees(block, tokens, depth) if labelled else []
    if too_early or (block.last and begun[-1] < len(depth)):
        first = begun[np.searchsorted(outside, [*too_early, len(depth)][0])]
        raise Fault(
            block.line_of(tokens.start[first]),
            "the tree that begins here lacks a closing bracket; add it, or "
            + ESCAPE_ADVICE,
        )
    used = int(tokens.start[begun[-1]]) if begun[-1] < len(depth) else used
    return tokens.take(slice(begun[-1])), used


def partners(depth: np.ndarray) -> np.ndarray:
    """The index of each opening bracket's partner, given the depth of every bracket."""
    small = depth.astype(np.min_scalar_type(depth.max(initial=0)))  # Sorts by radix.
    order = np.argsort(small, kind="stable")
    closing = np.empty(len(depth), np.intp)
    closing[order[::2]] = order[1::2]
    return closing


def masked(data: bytes) -> bytes:
    """The text with a stand-in for each bracket that is a word, as in `(-LRB- ()`."""
    data = _BARE.sub(b"B- " + _IN_WORD, data)
    if b"\\" not in data:
        return data
    data = re.sub(rb"\\\(|\\\)(?=[^\s()])", rb"\\" + _IN_WORD, data)

    def closing(tree: re.Match[bytes]) -> bytes:
        # `(SYM \))` may end a phrase with a backslash, so the balance decides.
        for ending in b"", b")":
            text = tree[0].replace(b"\\)" + ending, b"\\" + _IN_WORD + ending)
            if text.count(b"(") == text.count(b")"):
                return text
        return tree[0]

    return _INDENTED_TREE.sub(closing, data) if b"\\)" in data else data


def _stray(data: bytes, start: np.integer, end: np.integer) -> tuple[str, str]:
    if data[start] != CLOSE:
        cause = f"{data[start:end].decode()[:60]!r} stands outside any tree"
        return cause, "if the file is not bracketed, give its --format"
    escaped = b"\\)" in data[data.rfind(b"\n(", 0, start) + 1 : end]
    why = ", or a backslash before one that may be an escape" * escaped
    return f"a closing bracket too many{why}; {ESCAPE_ADVICE}", ""


def _new_trees(block: Block, tokens: Lexemes, depth: np.ndarray) -> list[int]:
    """The wrappers that open a line while another tree is open."""
    at = np.searchsorted(tokens.start, block.newlines + 1)
    at = at[at < len(depth)]
    at = at[(depth[at] > 1) & (block.codes[tokens.start[at] - 1] == blocks.NEWLINE)]
    return [i for i in at.tolist() if _NEW_TREE.match(block.data, tokens.start[i])]


def _tokens(data: bytes) -> Lexemes:
    codes = np.frombuffer(b" %b " % data, np.uint8)
    bracket = codes | 1 == CLOSE
    atom = ~(bracket | blocks.is_space(codes))
    start = np.flatnonzero(bracket[1:] | (atom[1:] > atom[:-1]))
    end = np.flatnonzero(bracket[:-1] | (atom[:-1] > atom[1:]))
    first = codes[1:][start]
    step = (first == OPEN).view(np.int8) - (first == CLOSE).view(np.int8)
    return Lexemes(step, start, end)


def _without_comments(block: Block, tokens: Lexemes, size: int) -> tuple[Lexemes, int]:
    """The tokens outside comments and markup, and where an unended comment begins."""
    data, (step, start, _) = block.data, tokens
    after = np.flatnonzero((step == 0) & np.append(True, step[:-1] < 0)[: len(step)])
    after = after[np.isin(block.codes[start[after]], list(b"#/<*\xc2"))]
    if not len(after):
        return tokens, size
    depth, kept = np.append(0, np.cumsum(step)), np.ones(len(step), bool)
    level = resumed = 0
    for i in after.tolist():
        if i < resumed or depth[i] != level:
            continue
        end = _comments_end(data, int(start[i]), size)
        resumed = int(np.searchsorted(start, end))
        kept[i:resumed], level = False, depth[resumed]
        if data.startswith((b"/*", b"/~*"), end):
            if block.last:
                raise Fault(
                    block.line_of(end), "the comment that begins here never ends"
                )
            kept[i:], size = False, end
            break
    return tokens.take(kept), size


def _comments_end(data: bytes, at: int, size: int) -> int:
    while True:
        space = _BETWEEN_TREES.match(data, at, size)
        assert space
        at = space.end()
        line = _COMMENT_LINE.match(data, at, size)
        if not line or data[data.rfind(b"\n", 0, at) + 1 : at].strip():
            return at
        at = line.end()


def _with_lone_words_bracketed(block: Block, tokens: Lexemes) -> Lexemes:
    """The tokens, with brackets around each word alone on a line, in no tree."""
    new_line = np.diff(block.line_of(tokens.start), prepend=-1, append=-1) != 0
    outside = (tokens.step == 0) & (np.cumsum(tokens.step) == 0)
    lone = outside & new_line[:-1] & new_line[1:]
    repeats = 1 + 2 * lone
    tokens = tokens.take(np.repeat(np.arange(len(lone)), repeats))
    closing = np.cumsum(repeats)[lone] - 1
    tokens.step[closing - 2], tokens.step[closing] = 1, -1
    return tokens


def _without_spaces(block: Block, tokens: Lexemes, labelled: bool) -> Lexemes:
    """The tokens but no-break and other spaces, unless one is the word of a leaf."""
    step = np.concatenate([[-1, -1], tokens.step, [1]], dtype=np.int8)
    loose = tokens.step == 0
    if labelled:
        in_leaf = (step[:-3] > 0) & (step[1:-2] == 0) & (step[3:] < 0)
        loose &= (step[1:-2] <= 0) & ~in_leaf
    if not len(at := np.flatnonzero(loose)):
        return tokens
    at = at[block.strings(tokens.start[at], tokens.end[at]).map(str.isspace, bool)]
    return Lexemes(*(np.delete(field, at) for field in tokens)) if len(at) else tokens
