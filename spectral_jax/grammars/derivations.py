"""Trees under a grammar's own rules and labels: the likeliest, or random ones."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from spectral_jax import batching
from spectral_jax.errors import InputError
from spectral_jax.grammars.rules import NONE, PCFG
from spectral_jax.sentence import Phrase

_MOST_DRAWS = 1000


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

    return _derive(pcfg, choose, (0, n)) if chart[n, 0, 0] > -np.inf else None


def sample(pcfg: PCFG, random: np.random.Generator) -> Iterator[Derivation]:
    """Endless random derivations, except those that are too long to parse."""
    own = [np.flatnonzero(pcfg.rules.parent == i) for i in range(len(pcfg.symbols))]
    sums = [np.cumsum(pcfg.rules.probability[rules]) for rules in own]

    def choose(symbol: int, _: None) -> tuple:
        drawn = np.searchsorted(sums[symbol], random.random() * sums[symbol][-1])
        return own[symbol][drawn], None, None

    while found := next(
        filter(None, (_derive(pcfg, choose, None) for _ in range(_MOST_DRAWS))), None
    ):
        yield found
    raise InputError(
        f"{_MOST_DRAWS:,} sentences in a row passed {batching.MAX_TOKENS} words; make "
        "the grammar's recursive rules less likely"
    )


def _derive(pcfg: PCFG, choose: Callable, top: Any) -> Derivation | None:
    """The derivation in which `choose` gives each rule, and its children's spans."""
    (words, tags, phrases), s = (found := Derivation([], [], [])), len(pcfg.symbols)
    agenda, size = [(0, top)], 1
    while agenda and size <= batching.MAX_TOKENS:
        symbol, span = agenda.pop()
        if symbol == NONE:  # The phrase of this number ends here.
            phrases[span] = phrases[span]._replace(end=len(words))
            continue
        rule, *spans = choose(symbol, span)
        left, right = int(pcfg.rules.left[rule]), int(pcfg.rules.right[rule])
        if left >= s:
            words.append(left - s)
            tags.append(pcfg.symbols[symbol])
            continue
        if pcfg.symbols[symbol]:
            agenda.append((NONE, len(phrases)))
            phrases.append(Phrase(pcfg.symbols[symbol], len(words), 0))
        agenda += [x for x in [(right, spans[1]), (left, spans[0])] if x[0] != NONE]
        size += right != NONE
    return None if agenda else found
