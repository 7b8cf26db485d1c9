"""Trees under a grammar's own rules and labels, and the likeliest of them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from spectral_jax import batching
from spectral_jax.grammars.rules import NONE, PCFG
from spectral_jax.sentence import Phrase


class Derivation(NamedTuple):
    """Terminals, the symbol that emitted each or "", and the phrases, outer first."""

    words: list[int]
    tags: list[str]
    phrases: list[Phrase]


def best(pcfg: PCFG, words: Sequence[int]) -> Derivation | None:
    """The likeliest derivation, by Viterbi's algorithm; `None` if there is none."""
    s, n = len(pcfg.symbols), len(words)
    # The chart's columns are the symbols, this sentence's terminals and `NONE`. That
    # yields the empty span, so that rules with one child need no case of their own.
    columns = np.union1d(np.arange(s), np.add(words, s))
    usable = np.flatnonzero(np.isin(pcfg.rules.left, columns))
    parent, left, right, probability = (each[usable] for each in pcfg.rules)
    left, weight = np.searchsorted(columns, left), np.log(probability)
    chart = np.full((n + 1, n + 1, len(columns) + 1), -np.inf)  # [width, start, column]
    chart[0, :, NONE] = 0
    chart[1, np.arange(n), np.searchsorted(columns, np.add(words, s))] = 0

    def scores(rules: np.ndarray, start: Any, width: int, split: Any) -> np.ndarray:
        first = chart[split, start][:, left[rules]]
        return (
            weight[rules] + first + chart[width - split, start + split][:, right[rules]]
        )

    unary, binary = np.flatnonzero(right == NONE), np.flatnonzero(right != NONE)
    for width in range(1, n + 1):
        start, cells = np.arange(n - width + 1), chart[width, : n - width + 1]
        highest = np.full((len(start), len(binary)), -np.inf)
        for split in range(1, width):
            highest = np.maximum(highest, scores(binary, start, width, split))
        np.maximum.at(cells.T, parent[binary], highest.T)
        while (
            (up := scores(unary, start, width, width)) > cells[:, parent[unary]]
        ).any():
            np.maximum.at(cells.T, parent[unary], up.T)

    def choose(symbol: int, span: tuple[int, int]) -> tuple:
        (start, width), own = span, np.flatnonzero(parent == symbol)
        found = scores(own, start, width, np.arange(1, width + 1))
        split, rule = divmod(int(found.argmax()), len(own))
        return (
            usable[own[rule]],
            (start, split + 1),
            (start + split + 1, width - split - 1),
        )

    return by_rules(pcfg, choose, (0, n)) if chart[n, 0, 0] > -np.inf else None


def by_rules(pcfg: PCFG, choose: Callable, top: Any) -> Derivation | None:
    """The derivation in which `choose` gives each rule, and its children's spans."""

    def expand(node: tuple) -> tuple[str, Any]:
        (rule, *spans), label = choose(*node), pcfg.symbols[node[0]]
        children = int(pcfg.rules.left[rule]), int(pcfg.rules.right[rule])
        if children[0] >= len(pcfg.symbols):
            return label, children[0] - len(pcfg.symbols)
        return label, [each for each in zip(children, spans) if each[0] != NONE]

    return derive(expand, (0, top))


def derive(expand: Callable[[Any], tuple[str, Any]], top: Any) -> Derivation | None:
    """The derivation under the node `top`; `None` if it is too long to parse.

    `expand` gives a node's label, if it has one, and its terminal or list of children.
    """
    words, tags, phrases = found = Derivation([], [], [])
    agenda, size = [(top, False)], 1
    while agenda and size <= batching.MAX_TOKENS:
        node, closes = agenda.pop()
        if closes:  # The phrase of this number ends here.
            phrases[node] = phrases[node]._replace(end=len(words))
            continue
        label, below = expand(node)
        if not isinstance(below, list):
            words.append(below)
            tags.append(label)
            continue
        if label:
            agenda.append((len(phrases), True))
            phrases.append(Phrase(label, len(words), 0))
        agenda += [(child, False) for child in reversed(below)]
        size += len(below) - 1
    return None if agenda else found
