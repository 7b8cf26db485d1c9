"""TIGER-XML, read a sentence at a time.

A document type declaration is refused, so no entity is ever defined, fetched or
expanded but for XML's own five and numbered characters.
"""

import itertools
import sys
from collections.abc import Iterator
from xml.parsers import expat

from spectral_jax.corpus import crossing
from spectral_jax.corpus import lines as text_lines
from spectral_jax.corpus.lines import Lines
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence

_PARENT = {"t": "terminals", "nt": "nonterminals", "edge": "nt"}


def read(lines: Lines) -> Iterator[Sentence]:
    """Yields trees without crossing branches, lemmas, morphology or secondary edges."""
    builder, parser = _Builder(), expat.ParserCreate()
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.StartDoctypeDeclHandler = builder.refuse_doctype
    try:
        for builder.place, line in itertools.dropwhile(_is_blank, lines):
            parser.Parse(line + "\n")
            yield from builder.finished
            builder.finished.clear()
        if builder.place:
            parser.Parse("", True)
            yield from builder.finished
    except expat.ExpatError as error:
        reason = expat.ErrorString(error.code)
        raise InputError(f"{builder.place}: not whole, valid XML: {reason}") from error


def _is_blank(numbered: tuple[str, str]) -> bool:
    return not numbered[1].strip()


class _Builder:
    """Collects the nodes and edges of each `<s>` as the parser meets them."""

    def __init__(self) -> None:
        self.place = ""
        self.finished: list[Sentence] = []
        self._unclosed: list[tuple[str, dict[str, str]]] = []
        self._begin_sentence()

    def refuse_doctype(self, *_: object) -> None:
        raise InputError(
            f"{self.place}: a DOCTYPE can define entities, so it is not read; remove "
            "it, and write any entities as characters"
        )

    def start(self, name: str, attributes: dict[str, str]) -> None:
        parent, above = self._unclosed[-1] if self._unclosed else ("", {})
        self._unclosed.append((name, attributes))
        if not parent and name not in ("corpus", "subcorpus", "body", "s"):
            raise InputError(
                f"{self.place}: TIGER-XML begins with <corpus>, not <{name}>"
            )
        if name == "subcorpus" and "external" in attributes:
            raise InputError(
                f"{self.place}: other files are not followed; name "
                f"{attributes['external']!r} itself as an input"
            )
        if name == "s":
            self._begin_sentence()
        elif _PARENT.get(name) == parent:
            try:
                self._add(name, attributes, above)
            except KeyError as error:
                raise InputError(f"{self.place}: <{name}> has no {error}") from error

    def end(self, name: str) -> None:
        self._unclosed.pop()
        if name != "s":
            return
        if not self._words:
            raise InputError(
                f"{self._start}: no <terminals> in this <s>; not TIGER-XML"
            )
        if unknown := self._edges.keys() - self._labels.keys():
            raise InputError(f"{self._start}: this sentence has no node {min(unknown)}")
        nodes = {
            key: crossing.Node(label, *self._edges.get(key, ()))
            for key, label in self._labels.items()
        }
        leaves = [nodes.pop(key) for key in self._words]
        words = list(self._words.values())
        self.finished.append(crossing.resolve(words, leaves, nodes, self._start))

    def _begin_sentence(self) -> None:
        self._start = self.place
        self._words: dict[str, str] = {}
        self._labels: dict[str, str] = {}
        self._edges: dict[str, tuple[str, str]] = {}

    def _add(self, name: str, given: dict[str, str], above: dict[str, str]) -> None:
        given = {key: value for key, value in given.items() if value}
        key = given["idref" if name == "edge" else "id"]
        if key in (self._edges if name == "edge" else self._labels):
            raise InputError(f"{self.place}: a second <{name}> for {key}; keep one")
        if name == "edge":
            self._edges[key] = (
                sys.intern(given.get("label", crossing.NO_EDGE)),
                above["id"],
            )
        elif name == "nt":
            self._labels[key] = sys.intern(given["cat"])
        else:
            self._words[key] = sys.intern(text_lines.in_one_field(given["word"]))
            self._labels[key] = sys.intern(given.get("pos", ""))
