"""What the spectral estimator sees of a node: its subtree, and the rest of the tree.

A feature function takes a `Treebank` and returns templates. A template is an array with
one value for each node, of any type that NumPy sorts, and each distinct value becomes
an indicator feature. The estimator is consistent if inside templates read only what
lies under a node, and outside templates only what does not.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from spectral_jax.latent_pcfg import lexicon
from spectral_jax.latent_pcfg.treebank import Treebank

FeatureFunction = Callable[[Treebank], Sequence[np.ndarray]]

_COMMON = 100
"""Words seen more often than this are, in the main, function words."""


class View(NamedTuple):
    """The paper's φ and ψ."""

    inside: FeatureFunction
    outside: FeatureFunction


def at(values: np.ndarray, index: np.ndarray) -> np.ndarray:
    """`values[index]`, or -1 where the index is -1: a root's parent, a word's child."""
    return np.where(index >= 0, values[index], -1)


def both(*templates: np.ndarray) -> np.ndarray:
    """The conjunction of integer templates, as a 64-bit hash."""
    key = np.zeros(len(templates[0]), np.int64)
    for template in templates:
        key = key * 1_000_000_007 + template + 1
    return key


def production(bank: Treebank) -> np.ndarray:
    """Each node's rule, binary or lexical; a rare word counts as its signature."""
    rare = np.bincount(bank.word)[bank.word] <= lexicon.RARE
    word = np.where(rare, -1 - _classes(bank).signature, bank.word)
    return np.where(bank.rule < 0, both(bank.symbol + 1, word[bank.start]), bank.rule)


def rule_above(bank: Treebank) -> np.ndarray:
    """The parent's rule, and which of its children the node is."""
    return both(at(bank.rule, bank.parent), at(bank.start, bank.parent) == bank.start)


def structure_inside(bank: Treebank) -> list[np.ndarray]:
    """The top two levels of rules, the head's tag and the width; a word's spelling."""
    rule, classes = production(bank), _classes(bank)
    return [
        rule,
        at(bank.symbol, bank.left),
        at(bank.symbol, bank.right),
        both(bank.rule, at(rule, bank.left)),
        both(bank.rule, at(rule, bank.right)),
        bank.tag[bank.head],
        bank.end - bank.start,
        _if_word(bank, classes.signature),
        _if_word(bank, classes.folded),
    ]


def structure_outside(bank: Treebank) -> list[np.ndarray]:
    """Three levels of rules above, the governor's tag and the neighbours' tags."""
    above, grandparent = rule_above(bank), at(bank.parent, bank.parent)
    return [
        above,
        both(above, at(above, bank.parent)),
        both(above, at(above, bank.parent), at(above, grandparent)),
        at(bank.symbol, bank.parent),
        both(at(bank.symbol, bank.parent), at(bank.symbol, grandparent)),
        *(at(bank.tag, token) for token in (_governor(bank), *_neighbours(bank))),
    ]


def function_inside(bank: Treebank) -> list[np.ndarray]:
    """The node's function tags, its children's heads, and the word that joins them."""
    head_tag, first_word = bank.tag[bank.head], _common_word(bank)[bank.start]
    return [
        production(bank),
        bank.function,
        both(bank.rule, at(head_tag, bank.left), at(head_tag, bank.right)),
        both(bank.rule, at(first_word, bank.right)),
        _if_word(bank, _classes(bank).folded),
    ]


def function_outside(bank: Treebank) -> list[np.ndarray]:
    """The roles of the node and its parent, and the rule above the finished phrase."""
    above = rule_above(bank)
    part = np.array([symbol.part_of is not None for symbol in bank.symbols])
    phrase = _climb(bank, np.arange(len(above)), lambda node: part[bank.symbol[node]])
    return [
        above,
        above[phrase],
        bank.function,
        both(at(bank.symbol, bank.parent), at(bank.function, bank.parent)),
        both(above, at(bank.tag[bank.head], _sibling(bank))),
    ]


def boundary_inside(bank: Treebank) -> list[np.ndarray]:
    """The first and the last token, and roughly how far apart they are."""
    ends, word = (bank.start, bank.end - 1), _common_word(bank)
    return [
        production(bank),
        np.log2(bank.end - bank.start).astype(int),
        _if_word(bank, _classes(bank).folded),
        *(bank.tag[token] for token in ends),
        *(np.where(bank.rule < 0, -1, word[token]) for token in ends),
    ]


def boundary_outside(bank: Treebank) -> list[np.ndarray]:
    """The tokens just before and just after the node."""
    columns = bank.tag, _common_word(bank)
    around = [at(column, token) for column in columns for token in _neighbours(bank)]
    return [rule_above(bank), *around]


def lexical_inside(bank: Treebank) -> list[np.ndarray]:
    """The head word."""
    classes = _classes(bank)
    head = classes.folded[bank.head], bank.tag[bank.head]
    return [production(bank), *head, _if_word(bank, classes.signature)]


def lexical_outside(bank: Treebank) -> list[np.ndarray]:
    """The governor, and the sibling's head word."""
    word, on_left = _classes(bank).folded, at(bank.start, bank.parent) == bank.start
    sibling = both(on_left, at(word[bank.head], _sibling(bank)))
    return [rule_above(bank), at(word, _governor(bank)), sibling]


VIEWS = (
    View(structure_inside, structure_outside),
    View(function_inside, function_outside),
    View(boundary_inside, boundary_outside),
    View(lexical_inside, lexical_outside),
)
"""The first is the best alone. The others make other mistakes, which helps a mean."""


def _classes(bank: Treebank) -> lexicon.Classes:
    return lexicon.classes(bank.words).take(bank.word)


def _common_word(bank: Treebank) -> np.ndarray:
    """Each token's word if that is common, or else its tag."""
    common = np.bincount(bank.word)[bank.word] > _COMMON
    return np.where(common, len(bank.tags) + _classes(bank).folded, bank.tag)


def _if_word(bank: Treebank, values: np.ndarray) -> np.ndarray:
    return np.where(bank.rule < 0, values[bank.start], -1)


def _sibling(bank: Treebank) -> np.ndarray:
    left, right = at(bank.left, bank.parent), at(bank.right, bank.parent)
    return np.where(left == np.arange(len(left)), right, left)


def _neighbours(bank: Treebank) -> tuple[np.ndarray, np.ndarray]:
    return (
        np.where(bank.start > bank.start[bank.root], bank.start - 1, -1),
        np.where(bank.end < bank.end[bank.root], bank.end, -1),
    )


def _governor(bank: Treebank) -> np.ndarray:
    """The head token of the nearest ancestor that has another head."""
    ancestor = _climb(bank, bank.parent, lambda node: at(bank.head, node) == bank.head)
    return at(bank.head, ancestor)


def _climb(bank: Treebank, nodes: np.ndarray, further: Callable) -> np.ndarray:
    while (climbing := further(nodes)).any():
        nodes = np.where(climbing, bank.parent[nodes], nodes)
    return nodes
