"""Negra export, formats 3 and 4: a line for each word, then one for each phrase."""

import re

import numpy as np

from spectral_jax.columns import Columns, Strings, ragged
from spectral_jax.corpus import blocks, crossing
from spectral_jax.corpus.blocks import Block, Fault

_PHRASE = re.compile(r"#([5-9]\d\d|[1-9]\d{3,})")
_COMMENT = re.compile(rb"%%(?<![^ \t\n]%%).*")
_KEYWORDS = ("#BOS", "#EOS", "#BOT", "#EOT", "#FORMAT")


def read(block: Block) -> tuple[Columns, int]:
    """Trees without crossing branches, lemmas, morphology or secondary edges."""
    whole = block.whole_lines()
    text = whole.holding(_COMMENT.sub(b"", whole.data))
    starts, ends, offsets = _fields(text)
    filled = np.flatnonzero(np.diff(offsets))
    first, counts = offsets[filled], np.diff(offsets)[filled]
    names = text.strings(starts[first], ends[first])
    bounds, done = _sentences(names, filled, block.last)
    used = len(whole.data) if done == len(filled) else _start(whole, filled[done])
    row_offsets = ragged.offsets_of(bounds[:, 1] - bounds[:, 0] - 1)
    sentence = ragged.owners(row_offsets)
    rows = bounds[sentence, 0] + 1 + ragged.positions(row_offsets)
    names, lines = names.take(rows), filled[rows]
    first, counts = first[rows], counts[rows]
    # Format 4 adds a lemma to the five columns; secondary edges come in pairs.
    width = block.memory.setdefault("width", 6 - counts[0] % 2) if len(rows) else 5

    def column(from_parent: int) -> Strings:
        at = first + width - 1 - from_parent
        return text.strings(starts[at], ends[at])

    advice = (
        f"expected {width} columns ending in a parent's number, then any secondary "
        "edges; write -- in an empty one"
    )
    blocks.refuse((counts < width) | ((counts - width) % 2 == 1), lines, advice)
    above = column(0)
    blocks.refuse(~above.map(str.isdecimal, bool), lines, advice)
    above = above.rewrite(lambda number: "#" + number.lstrip("0"))
    is_phrase = names.map(_PHRASE.fullmatch, bool)
    inner = np.flatnonzero(is_phrase)
    late = ~is_phrase & np.roll(is_phrase, 1) & (np.diff(sentence, prepend=-1) == 0)
    late[inner] = crossing.repeated(sentence[inner], names.take(inner))
    blocks.refuse(late, lines, "expected a new phrase, such as #500, or #EOS")
    parent, below = np.full(len(rows), -1), above.map("#".__ne__, bool)
    begins = filled[bounds[:, 0]]
    phrases = sentence[inner], names.take(inner).compact()
    wanted = sentence[below], above.take(below)
    parent[below] = inner[crossing.find(begins, phrases, wanted)]
    graph = crossing.Graph(
        begins, sentence, names, column(3), column(1), parent, ~is_phrase
    )
    sentences = crossing.resolve(block, graph, names.take(~is_phrase).compact())
    blocks.refuse(
        ~np.isin(inner, parent),
        lines[inner],
        "this phrase has no child; add its words, or remove it",
    )
    return sentences, used


def _fields(block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The starts and ends of fields, and their offsets by line.

    Where tabs separate the columns, a word or lemma may hold a space.
    """
    starts, ends = block.tokens()
    offsets = np.append(0, np.searchsorted(starts, block.newlines))
    tabs = np.cumsum(
        (block.codes == blocks.TAB) | (block.codes == blocks.NEWLINE), dtype=np.int32
    )
    new = np.diff(tabs[starts], prepend=-1) > 0
    before, spaced = ragged.offsets_of(new), np.flatnonzero(~new)
    line = np.searchsorted(offsets, spaced, "right") - 1
    by_tabs = np.diff(before[offsets]) >= 5
    by_tabs[line[before[spaced] - before[offsets[line]] > 2]] = False
    head = starts[offsets[line]]
    keyword = (block.codes[head] == ord("#")) & (block.codes[head + 1] == ord("B"))
    joined = spaced[by_tabs[line] & ~keyword]
    offsets -= np.searchsorted(joined, offsets)
    return np.delete(starts, joined), np.delete(ends, joined - 1), offsets


def _sentences(names: Strings, lines: np.ndarray, last: bool) -> tuple[np.ndarray, int]:
    """The rows of each `#BOS` and its `#EOS`, and the first row that is left over."""
    at = np.flatnonzero(names.map(_KEYWORDS.__contains__, bool))
    bounds, done, closing = [], 0, None
    for row, name in zip(at.tolist(), names.take(at).tolist()):
        if name == closing:
            bounds += [done, row] * (name == "#EOS")
            done, closing = row + 1, None
        elif closing and name == "#BOS":
            raise Fault(lines[done], f"what begins here lacks its {closing}")
        elif closing:
            continue
        elif row > done or name[1] == "E":
            break
        elif name == "#FORMAT":
            done += 1
        else:
            closing = name.replace("B", "E")
    if closing and last:
        raise Fault(lines[done], f"what begins here lacks its {closing}")
    if not closing and done < len(lines):
        raise Fault(
            lines[done], "expected #BOS", "for other files, give their --format"
        )
    return np.array(bounds, int).reshape(-1, 2), done


def _start(block: Block, line: np.integer) -> int:
    return int(block.newlines[line - 1]) + 1 if line else 0
