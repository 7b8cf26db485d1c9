"""Reads TIGER-XML.

A document type declaration is refused, so no entity is ever defined, fetched or
expanded but for XML's own five and numbered characters.
"""

import itertools
import re
from typing import Any, NamedTuple
from xml.parsers import expat

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Strings
from spectral_jax.corpus import blocks, crossing, lines
from spectral_jax.corpus.blocks import Block, Fault

_END = re.compile(rb"</s\s*>")


class _Elements(NamedTuple):
    """The elements of a block as they begin, after those that were open before it."""

    name: Strings
    attributes: np.ndarray
    offset: np.ndarray
    depth: np.ndarray
    """One entry longer than the others, for the end of the block."""

    def named(self, *names: str) -> np.ndarray:
        return self.name.map(names.__contains__, bool)


def read(block: Block) -> tuple[Columns, int]:
    """Trees without crossing branches, lemmas, morphology or secondary edges."""
    if not block.data.strip() and not block.memory.get("open"):
        return columns.of([]), len(block.data)
    elements = _elements(block)
    depth, line = elements.depth, block.line_of(elements.offset)
    blocks.refuse(
        (depth[:-1] == 0) & ~elements.named("corpus", "subcorpus", "body", "s"),
        line,
        lambda i: f"TIGER-XML begins with <corpus>, not <{elements.name.tolist()[i]}>",
    )
    for i in np.flatnonzero(elements.named("subcorpus")):
        if other := elements.attributes[i].get("external"):
            raise Fault(
                line[i],
                f"other files are not followed; name {other!r} itself as an input",
            )
    is_s = np.append(elements.named("s"), False)
    begun = _latest(is_s)
    inside = is_s[_latest(is_s | (depth <= depth[begun]))]
    blocks.refuse(
        elements.named("t") & ~inside[:-1], line, "this <t> is outside any <s>"
    )
    nested = is_s[1:] & inside[:-1] & (depth[1:] > depth[begun[:-1]])
    blocks.refuse(nested, line[1:], "this <s> is inside another; close that one first")
    size = begun[-1] if inside[-1] else len(line)
    starts = np.flatnonzero(is_s[:size])
    if not len(starts):
        return columns.of([]), 0
    sentence = np.where(inside[:size], np.cumsum(is_s[:size]) - 1, -1)
    sentences = _sentences(block, elements, line, starts, sentence)
    # The next block goes on after the last </s>, within the elements around that.
    around = [
        np.flatnonzero(depth[: starts[-1]] == d)[-1] for d in range(depth[starts[-1]])
    ]
    block.memory["open"] = "".join(
        f"<{name}>" for name in elements.name.take(around).tolist()
    )
    last = elements.offset[np.flatnonzero(sentence >= 0)[-1]]
    end = _END.search(block.data, last)
    assert end
    return sentences, end.end()


def _elements(block: Block) -> _Elements:
    parser = expat.ParserCreate("utf-8")
    found: list[Any] = []
    ended: list[str] = []
    data = block.memory.get("open", "").encode() + block.data
    data = data.lstrip()
    shift = len(block.data) - len(data)

    def start(name: str, attributes: dict[str, str]) -> None:
        found.extend((name, attributes, parser.CurrentByteIndex, len(ended)))

    def refuse_doctype(*_: object) -> None:
        raise Fault(
            block.line_of(parser.CurrentByteIndex + shift),
            "a DOCTYPE can define entities, so it is not read; remove it, and write "
            "any entities as characters",
        )

    parser.StartElementHandler, parser.EndElementHandler = start, ended.append
    parser.StartDoctypeDeclHandler = refuse_doctype
    try:
        parser.Parse(data, block.last)
    except expat.ExpatError as error:
        at = min(parser.ErrorByteIndex + shift, len(block.data) - 1)
        reason = expat.ErrorString(error.code)
        raise Fault(block.line_of(at), f"not whole, valid XML: {reason}") from error
    parser.StartElementHandler = parser.StartDoctypeDeclHandler = None  # Ends a cycle.
    closed = np.array([*found[3::4], len(ended)])
    return _Elements(
        columns.intern(found[::4]),
        columns.objects(found[1::4]),
        np.array(found[2::4], np.int64) + shift,
        np.arange(len(closed)) - closed,
    )


def _sentences(
    block: Block,
    elements: _Elements,
    line: np.ndarray,
    starts: np.ndarray,
    sentence: np.ndarray,
) -> Columns:
    def having(*names: str) -> np.ndarray:
        return np.flatnonzero(elements.named(*names)[: len(sentence)] & (sentence >= 0))

    def values(at: np.ndarray, key: str, default: str | None = None) -> Strings:
        keys, blanks = itertools.repeat(key), itertools.repeat("")
        found = columns.intern(map(dict.get, elements.attributes[at], keys, blanks))
        if default is not None:
            return found.rewrite(lambda value: value or default)
        blocks.refuse(
            ~found.map(bool, bool),
            line[at],
            lambda i: f"<{elements.name.tolist()[at[i]]}> has no {key!r}",
        )
        return found

    def once(at: np.ndarray, keys: Strings) -> tuple[np.ndarray, Strings]:
        def second(i: int) -> str:
            name = elements.name.tolist()[at[i]]
            return f"a second <{name}> for {keys.tolist()[i]}; keep one"

        blocks.refuse(crossing.repeated(sentence[at], keys), line[at], second)
        return sentence[at], keys

    terminals, phrases, edges = having("t"), having("nt"), having("edge")
    for at in terminals, having("terminals"):
        lacking = np.bincount(sentence[at], minlength=len(starts)) == 0
        blocks.refuse(
            lacking, line[starts], "no <terminals> in this <s>; not TIGER-XML"
        )
    nodes = np.append(terminals, phrases)
    words = values(terminals, "word").rewrite(lines.in_one_field)
    label = columns.join([values(terminals, "pos", ""), values(phrases, "cat")])
    named = once(nodes, values(nodes, "id"))
    # An edge belongs to the <nt> that holds it.
    is_nt, depth = elements.named("nt"), elements.depth[:-1]
    above = _latest(is_nt | (depth <= depth[_latest(is_nt)]))[edges]
    held = is_nt[above] & (above >= 0)
    edges, above = edges[held], above[held]
    child = crossing.find(line[starts], named, once(edges, values(edges, "idref")))
    parent, edge = np.full(len(nodes), -1), np.full(len(nodes), len(edges))
    parent[child] = len(terminals) + np.searchsorted(phrases, above)
    edge[child] = np.arange(len(edges))
    edge_labels = values(edges, "label", crossing.NO_EDGE)
    edge_labels = columns.join([edge_labels, columns.constant(crossing.NO_EDGE, 1)])
    is_word = np.arange(len(nodes)) < len(terminals)
    graph = crossing.Graph(
        line[starts], *named, label, edge_labels.take(edge), parent, is_word
    )
    return crossing.resolve(block, graph, words)


def _latest(mask: np.ndarray) -> np.ndarray:
    """For each entry, the last one up to it that is true, or -1."""
    return np.maximum.accumulate(np.where(mask, np.arange(len(mask)), -1))
