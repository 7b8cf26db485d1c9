"""A treebank as one table of binary nodes, so that estimators are array operations."""

import dataclasses
import re

import numpy as np

from spectral_jax import batching, columns
from spectral_jax.columns import Columns, Strings, ragged
from spectral_jax.latent_pcfg.binarisation import Constituents, Nodes, Symbol

_INDICES = re.compile(r"[-=]\d+")


@dataclasses.dataclass(frozen=True)
class Treebank:
    """Every node of every tree. Tokens count through the corpus; node i is token i.

    Attributes:
      symbols: The grammar's symbols.
      words: The word types.
      tags: The tag types.
      rules: The binary rules, as rows of three symbols: parent, left and right.
      word: Each token's index in `words`.
      tag: Each token's index in `tags`.
      symbol: Each node's index in `symbols`.
      rule: Each node's index in `rules`, or -1 for a preterminal.
      left: Each node's left child, or -1 for a preterminal.
      right: Its right child, or -1.
      parent: Its parent, or -1 for a root.
      root: The root of its tree.
      start: Its first token.
      end: The token after its last.
      head: Its head token.
      function: A number that stands for its function tags, such as `-SBJ`.
      weight: How many times its tree counts.
    """

    symbols: tuple[Symbol, ...]
    words: tuple[str, ...]
    tags: tuple[str, ...]
    rules: np.ndarray
    word: np.ndarray
    tag: np.ndarray
    symbol: np.ndarray
    rule: np.ndarray
    left: np.ndarray
    right: np.ndarray
    parent: np.ndarray
    root: np.ndarray
    start: np.ndarray
    end: np.ndarray
    head: np.ndarray
    function: np.ndarray
    weight: np.ndarray

    @property
    def leaves(self) -> np.ndarray:
        """Each token's preterminal node."""
        return np.flatnonzero(self.rule < 0)

    @property
    def roots(self) -> np.ndarray:
        """Each tree's root node."""
        return np.flatnonzero(self.parent < 0)

    def counts(self, column: np.ndarray, size: int) -> np.ndarray:
        """The weighted count of each value of a column of nodes, leaving out -1."""
        return np.bincount(column + 1, self.weight, size + 1)[1:]


def build(
    sentences: Columns, trees: Constituents, nodes: Nodes, weights: np.ndarray
) -> Treebank:
    """The table of the nodes of some binarised sentences."""
    symbol, start, end, head, left, right, constituent = nodes
    binary, shape = np.flatnonzero(left >= 0), (len(trees.symbols),) * 3
    parent, rule = np.full((2, len(symbol)), -1, np.int32)
    parent[left[binary]] = parent[right[binary]] = binary
    uses = symbol[binary], symbol[left[binary]], symbol[right[binary]]
    keys = np.ravel_multi_index(uses, shape)
    rules, rule[binary] = np.unique(keys, return_inverse=True)
    tree, roots = ragged.owners(sentences.offsets)[start], np.flatnonzero(parent < 0)

    words, word = _numbered(sentences.words)
    tags, tag = _numbered(sentences.tags)
    suffix = trees.suffix.compact()
    function = _numbered(columns.intern(_INDICES.sub("", s) for s in suffix.table))[1]
    return Treebank(
        symbols=trees.symbols,
        words=words,
        tags=tags,
        rules=np.stack(np.unravel_index(rules, shape), axis=1),
        word=word,
        tag=tag,
        symbol=symbol,
        rule=rule,
        left=left,
        right=right,
        parent=parent,
        root=roots[np.argsort(tree[roots])][tree],
        start=start,
        end=end,
        head=head,
        function=function[suffix.ids[constituent]],
        weight=weights[tree],
    )


def _numbered(strings: Strings) -> tuple[tuple[str, ...], np.ndarray]:
    vocabulary = batching.vocabulary(strings)
    index = {string: i for i, string in enumerate(vocabulary)}
    return vocabulary, strings.map(lambda string: index.get(string, -1), int)
