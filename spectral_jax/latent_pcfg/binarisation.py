"""Turns treebank trees into binary ones, and back.

A phrase grows from one child, a sibling at a time, and each unfinished part of an `X`
is labelled `@X`. From the left, `X -> A B C` becomes `X -> @X C` and `@X -> A B`. A
unary chain becomes one symbol, such as `S|VP`, which is a preterminal if it ends in a
tag: `NP|PRP`. All binarisations of a treebank have the same symbols, in other rules.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Phrases, Strings, ragged
from spectral_jax.columns.ragged import Rows
from spectral_jax.errors import InputError
from spectral_jax.sentence import WRAPPERS

BINARISATIONS = ("head", "left", "right", "head-left")
"""Where a phrase grows from. `head` adds right siblings first, `head-left` last."""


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
        """The symbol that `encode` spelled so."""
        labels, tag, part_of = json.loads(text)
        return Symbol(tuple(labels), tag, part_of)


class Constituents(NamedTuple):
    """Trees without unary chains. The tokens of all sentences come first, then phrases.

    Attributes:
      symbols: The grammar's symbols, phrasal ones first.
      symbol: Each constituent's index in `symbols`.
      start: Its first token.
      end: The token after its last.
      suffix: The function tags and indices that the treebank gave it.
      part: For each phrase, the symbol of its parts.
      children: The children of one phrase after another.
      offsets: Where each phrase's children begin.
      production: Each phrase's index in `productions`.
      productions: The label of a phrase, and then those of its children.
    """

    symbols: tuple[Symbol, ...]
    symbol: np.ndarray
    start: np.ndarray
    end: np.ndarray
    suffix: Strings
    part: np.ndarray
    children: np.ndarray
    offsets: np.ndarray
    production: np.ndarray
    productions: list[tuple[str, ...]]


class Nodes(NamedTuple):
    """The nodes of binary trees, as `Treebank` describes them; first the tokens."""

    symbol: np.ndarray
    start: np.ndarray
    end: np.ndarray
    head: np.ndarray
    left: np.ndarray
    right: np.ndarray
    constituent: np.ndarray


def wrapped(phrases: Phrases) -> np.ndarray:
    """Which phrases are outermost and only wrap their tree, as `ROOT` does."""
    first = ragged.positions(phrases.offsets) == 0
    return first & phrases.label.map(WRAPPERS.__contains__, bool)


def collapse(sentences: Columns) -> Constituents:
    """The trees with one symbol for each unary chain. They need words and tags."""
    label, start, end, suffix = _brackets(sentences)
    new = np.diff(start, prepend=-1) | np.diff(end, prepend=-1)
    chains = np.append(np.flatnonzero(new), len(new))
    chain, rows = Rows(2 * label.ids + (end - start == 1), chains).distinct()
    names = []
    for row in rows:
        labels = tuple(label.table[np.array(row) // 2])
        names.append(Symbol(labels[:-1], labels[-1]) if row[0] % 2 else Symbol(labels))
    top, bottom = chains[:-1], chains[1:] - 1
    start, end = start[top], end[top]

    # Listed by depth, the children of each phrase follow those of the one before it.
    depth = np.arange(len(top)) - np.sort(end).searchsorted(start, "right")
    order, trees = np.argsort(depth, kind="stable"), len(sentences)
    place = depth[order] * len(top) + order
    parent = place.searchsorted(place[trees:] - len(top)) - 1
    _refuse(sentences, start[order[trees:]][end[order[trees:]] > end[order[parent]]])
    wide = end - start > 1
    phrases, sizes = (
        order[wide[order]],
        np.bincount(parent, None, len(top))[wide[order]],
    )
    children, offsets = order[trees:], ragged.offsets_of(sizes)

    head_label = label.ids[bottom[phrases]]
    listed = np.insert(label.ids[top[children]], offsets[:-1], head_label)
    production, rows = Rows(listed, offsets + np.arange(len(offsets))).distinct()
    parts = [Symbol(part_of=name) for name in label.table]
    used = {*names, *(parts[i] for i in np.unique(head_label[sizes > 2]))}
    symbols = tuple(sorted(used, key=lambda s: (s.tag is not None, s.encode())))
    index = {symbol: i for i, symbol in enumerate(symbols)}
    every = np.append(np.flatnonzero(~wide), phrases)
    return Constituents(
        symbols,
        np.array([index[name] for name in names])[chain[every]],
        start[every],
        end[every],
        suffix.take(top[every]),
        np.array([index.get(name, -1) for name in parts])[head_label],
        np.argsort(every)[children],
        offsets,
        production,
        [tuple(label.table[row]) for row in rows],
    )


def binarise(trees: Constituents, head_child: np.ndarray, binarisation: str) -> Nodes:
    """The binary nodes of the trees; `head_child` is a position for each phrase.

    A part that lacks the head takes the head word of its nearest child.
    """
    sizes, begin, children = np.diff(trees.offsets), trees.offsets[:-1], trees.children
    tokens = np.arange(len(trees.symbol) - len(sizes))
    head = np.append(tokens, children[begin + head_child])
    while (head >= len(tokens)).any():
        head = head[head]

    # Step `t` of a phrase makes a node of its children from `first` to `last`.
    phrase, t = ragged.ranges(np.zeros_like(sizes), sizes - 1)
    seed = {"left": 0 * sizes, "right": sizes - 1}.get(binarisation, head_child)[phrase]
    size, begin = sizes[phrase], begin[phrase]
    if binarisation == "head-left":
        first, adds_left = np.maximum(seed - t - 1, 0), t < seed
    else:
        first, adds_left = np.minimum(seed, size - t - 2), seed + t + 1 >= size
    last, node = first + t + 1, len(tokens) + np.arange(len(t))
    child = np.append(tokens, node[t == size - 2])[children]
    left = np.where(adds_left | (t == 0), child[begin + first], node - 1)
    right = np.where(adds_left & (t > 0), node - 1, child[begin + last])
    whole = len(tokens) + phrase
    fields = (
        (
            trees.symbol,
            np.where(t == size - 2, trees.symbol[whole], trees.part[phrase]),
        ),
        (tokens, trees.start[children[begin + first]]),
        (tokens + 1, trees.end[children[begin + last]]),
        (tokens, head[children[begin + np.clip(head_child[phrase], first, last)]]),
        (0 * tokens - 1, left),
        (0 * tokens - 1, right),
        (tokens, whole),
    )
    return Nodes(*(np.append(a[: len(tokens)], b).astype(np.int32) for a, b in fields))


def debinarise(
    spans: Sequence[np.ndarray],
    symbols: Sequence[Symbol],
    lengths: np.ndarray,
    outermost: str | None,
) -> Phrases:
    """The trees of some spans, inside the wrapper `outermost` unless they have one.

    `spans` holds the sentence, start, end and symbol of each.
    """
    names = columns.intern([outermost or "", *(x for s in symbols for x in s.labels)])
    chains = 1 + ragged.offsets_of([len(each.labels) for each in symbols])
    span, at = ragged.ranges(chains[spans[3]], np.diff(chains)[spans[3]])
    sentence, start, end = (column[span] for column in spans[:3])
    top = (end - start == lengths[sentence]) & (at == chains[spans[3]][span])
    top &= (outermost is None) | names.map(WRAPPERS.__contains__, bool)[at]
    bare = np.setdiff1d(np.arange(len(lengths)), sentence[top])
    added = bare, 0 * bare, lengths[bare], 0 * bare
    sentence, start, end, at = map(np.append, added, (sentence, start, end, at))
    return columns.phrases_from(len(lengths), sentence, start, end, names.take(at))


def _brackets(sentences: Columns) -> tuple[Strings, np.ndarray, np.ndarray, Strings]:
    """The phrases and tags in bracket order. Each tree has one root, and no wrapper."""
    phrases, lengths, offsets = sentences.phrases, sentences.lengths, sentences.offsets
    owner = phrases.owners
    start, end, length = phrases.start, phrases.end, lengths[owner]
    _refuse(sentences, offsets[owner[(start < 0) | (end <= start) | (end > length)]])
    whole = end - start == length
    roots = np.bincount(owner[whole], minlength=len(lengths)) + (lengths == 1)
    kept = ~(whole & wrapped(phrases) & (roots[owner] > 1))
    bare, tokens = np.flatnonzero(roots == 0), np.arange(offsets[-1])
    start = np.concatenate([(start + offsets[owner])[kept], offsets[bare], tokens])
    end = np.concatenate([(end + offsets[owner])[kept], offsets[bare + 1], tokens + 1])
    blank, blanks = (columns.constant("", n) for n in (len(bare), len(tokens)))
    label = columns.join([phrases.label.take(kept), blank, sentences.tags])
    suffix = columns.join([phrases.suffix.take(kept), blank, blanks])
    order = np.argsort(start * (len(tokens) + 1) - end, kind="stable")
    return label.take(order), start[order], end[order], suffix.take(order)


def _refuse(sentences: Columns, tokens: np.ndarray) -> None:
    if len(tokens):
        place = sentences.places[sentences.offsets.searchsorted(tokens[0], "right") - 1]
        raise InputError(f"{place}: phrases cross or leave the sentence; mend the tree")
