"""Reads TIGER-XML.

A document type declaration is refused, so no entity is ever defined, fetched or
expanded but for XML's own five and numbered characters.
"""

from xml.parsers import expat

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Strings
from spectral_jax.corpus import crossing, lines
from spectral_jax.corpus.blocks import Block, Fault

_OUTERMOST = ("corpus", "subcorpus", "body", "s")


def read(block: Block) -> tuple[Columns, int]:
    """Trees without crossing branches, lemmas, morphology or secondary edges."""
    # A block goes on after the last one's final </s>, within the elements around that.
    data = (block.memory.get("open", "").encode() + block.data).lstrip()
    if not data:
        return columns.of([]), len(block.data)
    shift, parser = len(block.data) - len(data), expat.ParserCreate("utf-8")
    open_elements: list[str] = []
    starts: list[int] = []
    ends: list[tuple[int, list[str]]] = []
    # Each element's sentence, place and attributes, and the number of the last <nt>.
    found: dict[str, list] = {"t": [], "nt": [], "edge": [], "terminals": []}
    phrases = found["nt"]

    def fault(message: str) -> Fault:
        at = min(parser.CurrentByteIndex + shift, len(block.data) - 1)
        return Fault(block.line_of(at), message)

    def start(name: str, attributes: dict[str, str]) -> None:
        at, inside = parser.CurrentByteIndex + shift, len(starts) > len(ends)
        if inside and name in found:
            if name != "edge" or open_elements[-1] == "nt":
                found[name] += len(ends), at, attributes, len(phrases) // 4 - 1
        elif not open_elements and name not in _OUTERMOST:
            raise fault(f"TIGER-XML begins with <corpus>, not <{name}>")
        elif name == "t":
            raise fault("this <t> is outside any <s>")
        elif name == "s" and inside:
            raise fault("this <s> is inside another; close that one first")
        elif name == "s":
            starts.append(at)
        elif name == "subcorpus" and (other := attributes.get("external")):
            raise fault(f"other files are not followed; name {other!r} as an input")
        open_elements.append(name)

    def end(name: str) -> None:
        open_elements.pop()
        if name == "s":
            if not found["t"][-4:-3] == found["terminals"][-4:-3] == [len(ends)]:
                why = "no <terminals> in this <s>; not TIGER-XML"
                raise Fault(block.line_of(starts[-1]), why)
            ends.append((parser.CurrentByteIndex + shift, open_elements.copy()))

    def refuse_doctype(*_: object) -> None:
        raise fault(
            "a DOCTYPE can define entities, so it is not read; remove it, and write "
            "any entities as characters"
        )

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.StartDoctypeDeclHandler = refuse_doctype
    try:
        parser.Parse(data, block.last)
    except expat.ExpatError as error:
        raise fault(f"not whole, valid XML: {expat.ErrorString(error.code)}") from error
    del parser  # It and its handlers refer to each other, and would stay in memory.
    if not ends:
        return columns.of([]), 0
    whole = {name: columns.objects(rows).reshape(-1, 4) for name, rows in found.items()}
    whole = {name: rows[rows[:, 0] < len(ends)] for name, rows in whole.items()}
    sentences = _sentences(block, block.line_of(starts[: len(ends)]), whole)
    block.memory["open"] = "".join(f"<{name}>" for name in ends[-1][1])
    return sentences, block.data.index(b">", ends[-1][0]) + 1


def _sentences(
    block: Block, begins: np.ndarray, found: dict[str, np.ndarray]
) -> Columns:
    """The sentences that begin on some lines, from the rows of their elements."""

    def values(name: str, key: str, default: str | None = None) -> Strings:
        _, at, attributes, _ = found[name].T
        strings = columns.intern([each.get(key) or default for each in attributes])
        for i in np.flatnonzero(strings.map(lambda value: value is None, bool)):
            raise Fault(block.line_of(at[i]), f"<{name}> has no {key!r}")
        return strings

    def distinct(key: str, *names: str) -> tuple[np.ndarray, Strings]:
        sentence, at = np.vstack([found[name][:, :2] for name in names]).T.astype(int)
        keys = columns.join([values(name, key) for name in names])
        for i in np.flatnonzero(crossing.repeated(sentence, keys)):
            name = names[0] if i < len(found[names[0]]) else names[1]
            why = f"a second <{name}> for {keys.tolist()[i]}; keep one"
            raise Fault(block.line_of(at[i]), why)
        return sentence, keys

    words = values("t", "word").rewrite(lines.in_one_field)
    label = columns.join([values("t", "pos", ""), values("nt", "cat")])
    nodes = distinct("id", "t", "nt")
    child = crossing.find(begins, nodes, distinct("idref", "edge"))
    parent = np.full(len(label.ids), -1)
    parent[child] = len(words.ids) + found["edge"][:, 3]
    edge = np.full(len(parent), len(child))
    edge[child] = np.arange(len(child))
    edges = (
        values("edge", "label", crossing.NO_EDGE),
        columns.constant(crossing.NO_EDGE, 1),
    )
    is_word = np.arange(len(parent)) < len(words.ids)
    graph = crossing.Graph(
        begins, *nodes, label, columns.join(edges).take(edge), parent, is_word
    )
    return crossing.resolve(block, graph, words)
