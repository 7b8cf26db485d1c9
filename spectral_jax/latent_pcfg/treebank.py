"""A treebank as one table of binary nodes, so that estimators are array operations."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
import scipy.sparse

from spectral_jax import batching
from spectral_jax.corpus import brackets
from spectral_jax.latent_pcfg.binarisation import HeadChild, Symbol, binarise
from spectral_jax.sentence import Sentence

_INDICES = re.compile(r"[-=]\d+")


@dataclasses.dataclass(frozen=True)
class Treebank:
    """Every node of every tree. Tokens are numbered through the whole corpus.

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
    sentences: Sequence[Sentence],
    binarisation: str,
    head_child: HeadChild,
    weights: np.ndarray,
) -> Treebank:
    """Binarises sentences, which must all have words, and numbers what they hold."""
    # Nodes become numbers at once: a million live tuples would keep the collector busy.
    names: dict[Symbol, int] = {}
    suffixes: dict[str, int] = {}
    numbers: list[int] = []
    for sentence in sentences:
        for name, *places, suffix in binarise(sentence, binarisation, head_child):
            numbers += names.setdefault(name, len(names)), *places
            numbers.append(suffixes.setdefault(suffix, len(suffixes)))
    named, start, end, head, left, right, suffixed = np.reshape(numbers, (-1, 7)).T
    lengths = np.array([len(sentence.words) for sentence in sentences])
    sizes = 2 * lengths - 1
    first_node = np.repeat(np.cumsum(sizes) - sizes, sizes)
    first_token = np.repeat(np.cumsum(lengths) - lengths, sizes)
    binary = np.flatnonzero(left >= 0)
    children = np.where(left >= 0, np.array([left, right]) + first_node, -1)
    parent = np.full(len(named), -1)
    parent[children[:, binary]] = binary

    symbols = tuple(sorted(names, key=lambda s: (s.tag is not None, s.encode())))
    symbol = np.argsort([names[each] for each in symbols])[named]
    shape = (len(symbols),) * 3
    uses = np.ravel_multi_index((symbol[binary], *symbol[children[:, binary]]), shape)
    rule = np.full(len(named), -1)
    rules, rule[binary] = np.unique(uses, return_inverse=True)

    words, word = _numbered([sentence.words for sentence in sentences])
    tags, tag = _numbered(list(map(brackets.tags_of, sentences)))
    functions = _numbered([[_INDICES.sub("", suffix) for suffix in suffixes]])[1]
    return Treebank(
        symbols=symbols,
        words=words,
        tags=tags,
        rules=np.stack(np.unravel_index(rules, shape), axis=1),
        word=word,
        tag=tag,
        symbol=symbol,
        rule=rule,
        left=children[0],
        right=children[1],
        parent=parent,
        root=np.repeat(np.cumsum(sizes) - 1, sizes),
        start=first_token + start,
        end=first_token + end,
        head=first_token + head,
        function=functions[suffixed],
        weight=np.repeat(weights, sizes),
    )


def members(group: np.ndarray, groups: int) -> list[np.ndarray]:
    """The indices at which `group` is 0, those at which it is 1, and so on."""
    order = np.argsort(group, kind="stable")
    return np.split(order, np.searchsorted(group[order], np.arange(groups + 1)))[1:-1]


def sums(group: np.ndarray, values: np.ndarray, groups: int) -> np.ndarray:
    """Row `g` is the sum of the rows of `values` whose `group` is `g`."""
    rows = np.arange(len(group))
    ones = np.ones(len(group), values.dtype)
    return (
        scipy.sparse.coo_array((ones, (group, rows)), (groups, len(group))).tocsr()
        @ values
    )


def _numbered(rows: Sequence[Sequence[str]]) -> tuple[tuple[str, ...], np.ndarray]:
    vocabulary = batching.vocabulary(rows)
    return vocabulary, np.concatenate(batching.encode(vocabulary, rows))
