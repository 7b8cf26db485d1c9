"""Turns treebank trees into binary ones, and back.

A phrase grows from one child, a sibling at a time, and each unfinished part of an `X`
is labelled `@X`. From the left, `X -> A B C` becomes `X -> @X C` and `@X -> A B`. A
unary chain becomes one symbol, such as `S|VP`, which is a preterminal if it ends in a
tag: `NP|PRP`. All binarisations of a treebank have the same symbols, in other rules.
"""

import json
from collections.abc import Callable, Iterable
from typing import NamedTuple

from spectral_jax.corpus import brackets
from spectral_jax.sentence import WRAPPERS, Phrase, Sentence, Tree, in_bracket_order

BINARISATIONS = ("head", "left", "right", "head-left")
"""Where a phrase grows from. `head` adds right siblings first, `head-left` last."""

HeadChild = Callable[[str, tuple[str, ...]], int]
"""Given the labels of a phrase and of its children, says which child is the head."""


class Symbol(NamedTuple):
    """A chain of `labels`, outermost first, perhaps with a `tag`; or a part, `@X`."""

    labels: tuple[str, ...] = ()
    tag: str | None = None
    part_of: str | None = None

    def __str__(self) -> str:
        if self.part_of is not None:
            return f"@{self.part_of}"
        return "|".join(self.labels if self.tag is None else (*self.labels, self.tag))

    def encode(self) -> str:
        """A spelling for model files, which no `|` or `@` in a label can confuse."""
        return json.dumps(self, ensure_ascii=False)

    @staticmethod
    def decode(text: str) -> "Symbol":
        """Undoes `encode`."""
        labels, tag, part_of = json.loads(text)
        return Symbol(tuple(labels), tag, part_of)


class Node(NamedTuple):
    """A node of a binary tree, which is a list with children before their parent.

    Attributes:
      symbol: Its label.
      start: Its first word.
      end: The word after its last.
      head: Its head word. A part that lacks the head takes that of its nearest child.
      left: The index of its left child, or -1 for a preterminal.
      right: The index of its right child.
      suffix: The function tags and indices that the treebank gave it.
    """

    symbol: Symbol
    start: int
    end: int
    head: int
    left: int = -1
    right: int = -1
    suffix: str = ""


def wrapper(tree: Tree) -> str | None:
    """The label of an outermost bracket that only wraps the tree, such as `ROOT`."""
    return tree[0].label if tree and tree[0].label in WRAPPERS else None


def binarise(
    sentence: Sentence, binarisation: str, head_child: HeadChild
) -> list[Node]:
    """The binary form of a tree, without its wrapper if that has just one child."""
    n, tree = len(sentence.words), sentence.tree or ()
    chains: dict[tuple[int, int], list[Phrase]] = {(0, n): []}
    for phrase in tree:
        chains.setdefault((phrase.start, phrase.end), []).append(phrase)
    if wrapper(tree) is not None and (n == 1 or len(chains[0, n]) > 1):
        del chains[0, n][:1]
    nodes = []
    for i, tag in enumerate(brackets.tags_of(sentence)):
        chain = chains.pop((i, i + 1), None)
        symbol = Symbol(tuple(phrase.label for phrase in chain) if chain else (), tag)
        nodes.append(
            Node(symbol, i, i + 1, i, -1, -1, chain[0].suffix if chain else "")
        )
    widest = list(range(n))  # The widest node so far that starts at each word.
    for start, end in sorted(chains, key=lambda span: span[1] - span[0]):
        children = [widest[start]]
        while (next_word := nodes[children[-1]].end) < end:
            children.append(widest[next_word])
        chain = chains[start, end] or [Phrase("", start, end)]
        _grow(nodes, chain, children, binarisation, head_child)
        widest[start] = len(nodes) - 1
    return nodes


def _grow(
    nodes: list[Node],
    chain: list[Phrase],
    children: list[int],
    binarisation: str,
    head_child: HeadChild,
) -> None:
    """Appends the parts of a phrase to `nodes`, and then the phrase."""
    labels = tuple(phrase.label for phrase in chain)
    below = [nodes[child].symbol for child in children]
    head = head_child(
        labels[-1], tuple(s.labels[0] if s.labels else s.tag or "" for s in below)
    )
    seed = {"left": 0, "right": len(children) - 1}.get(binarisation, head)
    after, before = range(seed + 1, len(children)), range(seed - 1, -1, -1)
    order = [*before, *after] if binarisation == "head-left" else [*after, *before]
    part, first, last = children[seed], seed, seed
    for i in order:
        left, right = (part, children[i]) if i > seed else (children[i], part)
        first, last = min(first, i), max(last, i)
        symbol = Symbol(labels) if i == order[-1] else Symbol((), None, labels[-1])
        word = nodes[children[min(max(head, first), last)]].head
        part = len(nodes)
        start, end = nodes[left].start, nodes[right].end
        nodes.append(Node(symbol, start, end, word, left, right, chain[0].suffix))


def debinarise(
    spans: Iterable[tuple[Symbol, int, int]], n: int, outermost: str | None
) -> Tree:
    """The tree of some spans, inside the wrapper `outermost` unless it has its own."""
    tree = in_bracket_order(
        Phrase(label, start, end)
        for symbol, start, end in spans
        for label in symbol.labels
    )
    rooted = bool(tree) and (tree[0].start, tree[0].end) == (0, n)
    if rooted and (outermost is None or wrapper(tree) is not None):
        return tree
    return (Phrase(outermost or "", 0, n), *tree)
