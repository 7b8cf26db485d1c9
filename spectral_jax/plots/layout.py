"""Where each node and each arc goes, for the terminal and for pictures alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from spectral_jax import tables
from spectral_jax.errors import InputError
from spectral_jax.sentence import WRAPPERS, Sentence, Span


class Node(NamedTuple):
    """A label at a column, `level` rows above the words, and the nodes under it."""

    label: str
    span: Span
    column: int
    level: int
    children: Sequence[Any] = ()


class Arc(NamedTuple):
    """An arc `level` steps away from the words. The root's has the head -1."""

    head: int
    word: int
    label: str
    level: int


def nodes(sentence: Sentence, least_room: int = 0) -> list[Node]:
    """A node for each word, tag and phrase, children first. Columns are characters."""
    if not sentence.words:
        raise InputError(f"{sentence.place}: no words to draw; change --sentence")
    if sentence.tree is None:
        raise InputError(
            f"{sentence.place}: no tree to draw here; --model parses it first"
        )
    tree = sentence.tree
    if not all(0 <= each.start < each.end <= len(sentence.words) for each in tree):
        raise InputError(f"{sentence.place}: a phrase is empty, or lies past the words")
    if len(tree) > 1 and tree[0].label in WRAPPERS:
        tree = tree[1:] if tree[0][1:3] == tree[1][1:3] else tree
    labels = [[word] for word in sentence.words]
    for stack, tag in zip(labels, sentence.tags or ()):
        stack.append(tag)
    room = [max(tables.width(tables.printable(x)) for x in stack) for stack in labels]
    room = [max(each, least_room) for each in room]
    for phrase in tree:
        needed = tables.width(tables.printable(phrase.label))
        room[phrase.start] = max(room[phrase.start], needed)

    placed, roots, left = [], {}, 0
    for i, stack in enumerate(labels):
        below: list[Node] = []
        for level, label in enumerate(stack):
            below = [Node(label, (i, i + 1), left + room[i] // 2, level, below)]
            placed += below
        roots[i], left = below[0], left + room[i] + 2
    for label, start, end, _ in reversed(tree):
        children = [roots.pop(i) for i in range(start, end) if i in roots]
        column = (children[0].column + children[-1].column) // 2
        level = 1 + max(child.level for child in children)
        roots[start] = Node(label, (start, end), column, level, children)
        placed.append(roots[start])
    return placed


def arcs(sentence: Sentence) -> list[Arc]:
    """The arcs, each above the shorter ones that it overlaps; the roots' are last."""
    n, heads = len(sentence.words), sentence.heads
    if not n or heads is None or not all(-1 <= head < n for head in heads):
        raise InputError(
            f"{sentence.place}: no dependencies to draw here; --model parses it first"
        )
    labels = [edge * (edge != "_") for edge in sentence.edges or [""] * n]
    placed, height = [], [0] * n  # Over each gap.
    for word in sorted(
        range(n), key=lambda i: n if heads[i] < 0 else abs(heads[i] - i)
    ):
        start, end = sorted((heads[word], word))
        level = 1 + max(height if start < 0 else height[start:end], default=0)
        if start >= 0:
            height[start:end] = [level] * (end - start)
        placed.append(Arc(heads[word], word, labels[word], level))
    return placed
