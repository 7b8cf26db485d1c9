"""Random derivations, from a list of rules or from a chart's tables."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from spectral_jax import batching
from spectral_jax.charts import dense
from spectral_jax.errors import InputError
from spectral_jax.grammars import derivations, rules
from spectral_jax.grammars.derivations import Derivation
from spectral_jax.sentence import Phrase

Sampler = Callable[[], Derivation | None]
"""Draws a derivation, or gives `None` for one that is too long to parse."""

_MOST_DRAWS = 1000

# Running sums are taken only of the distributions that are drawn from.
_sums = functools.partial(np.cumsum, axis=0, dtype=float)


def of_rules(pcfg: rules.PCFG, random: np.random.Generator) -> Sampler:
    """The sampler of a grammar's own rules and labels."""
    own = [np.flatnonzero(pcfg.rules.parent == i) for i in range(len(pcfg.symbols))]
    sums = [_sums(pcfg.rules.probability[each]) for each in own]

    def choose(symbol: int, _: None) -> tuple:
        return own[symbol][_draw(sums[symbol], random)], None, None

    return lambda: derivations.by_rules(pcfg, choose, None)


def of_tables(grammar: Any, random: np.random.Generator) -> Sampler:
    """The sampler of a `dense` or a `factored` grammar, for two or more words."""
    root, binary, words = map(np.asarray, grammar)
    k = len(root)
    pairs = functools.cache(lambda state: _sums(binary[state].ravel()))
    emitted = functools.cache(lambda symbol: _sums(words[:, symbol - k]))
    sides = functools.cache(lambda a: _sums(np.vstack([binary[..., a], words[..., a]])))

    def expand(node: int) -> tuple[str, Any]:
        """A node is a state, or `k` plus a terminal."""
        if node >= k:
            return "", node - k
        if not isinstance(grammar, dense.Grammar):
            return rules.label(node), [_draw(side, random) for side in sides(node).T]
        pair = divmod(_draw(pairs(node), random), binary.shape[2])
        children = [i if i < k else k + _draw(emitted(i), random) for i in pair]
        return rules.label(node), children

    return lambda: derivations.derive(expand, _draw(_sums(root), random))


def with_single_words(
    sampler: Sampler, single: np.ndarray, random: np.random.Generator
) -> Sampler:
    """A sampler that gives each terminal alone as often as `single` says."""
    alone = np.cumsum(single)

    def draw() -> Derivation | None:
        word = int(np.searchsorted(alone, random.random(), "right"))
        if word == len(alone):
            return sampler()
        return Derivation([word], [""], [Phrase("X", 0, 1)])

    return draw


def draws(sampler: Sampler, count: int) -> Iterator[Derivation]:
    """So many derivations, among those that are short enough to parse."""
    for _ in range(count):
        tries = (sampler() for _ in range(_MOST_DRAWS))
        if not (found := next(filter(None, tries), None)):
            raise InputError(
                f"{_MOST_DRAWS:,} sentences in a row passed {batching.MAX_TOKENS} "
                "words; make the grammar's recursive rules less likely"
            )
        yield found


def _draw(sums: np.ndarray, random: np.random.Generator) -> int:
    """An index, in proportion to the weights whose running sums are given."""
    return int(np.searchsorted(sums, random.random() * sums[-1], "right"))
