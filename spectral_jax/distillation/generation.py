"""Samples sentences, with their trees, from a mixture of grammars."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from jaxtyping import ArrayLike, Float

from spectral_jax import batching
from spectral_jax.charts.factored import Grammar
from spectral_jax.sentence import Phrase

Derivation = tuple[list[int], list[Phrase]]


def label(state: int) -> str:
    """A state's name in a tree."""
    return f"NT-{state}"


def expected_uses(grammar: Grammar) -> np.ndarray:
    """How often each state occurs in a sentence, over its first hundred levels."""
    level, offspring = np.asarray(grammar.root, float), np.sum(grammar.phrases, 1)
    total = np.zeros_like(level)
    for _ in range(100):
        total, level = total + level, offspring @ level
    return total


def sentences(
    grammars: Grammar, single: Float[ArrayLike, " v"], random: np.random.Generator
) -> Iterator[Derivation]:
    """Endless draws of terminals and phrases from an even mixture of stacked grammars.

    `single` is the probability of each terminal as a whole sentence.
    """
    children = np.concatenate([grammars.phrases, grammars.terminals], 1, dtype=float)
    sums = np.cumsum(np.moveaxis(children, 1, 3), 3)
    roots = np.cumsum(grammars.root, 1, float)

    def derivation() -> Derivation | None:
        i = random.integers(len(roots))
        return derive(
            draw(roots[i], random),
            lambda state: [draw(side[state], random) for side in sums[i]],
            roots.shape[1],
        )

    return with_single_words(derivation, single, random)


def with_single_words(
    derivation: Callable[[], Derivation | None],
    single: Float[ArrayLike, " v"],
    random: np.random.Generator,
) -> Iterator[Derivation]:
    """Endless draws: a terminal alone, as often as `single` says, or a derivation."""
    alone = np.cumsum(single)
    while True:
        if (chance := random.random()) < alone[-1]:
            yield [int(np.searchsorted(alone, chance, "right"))], []
        elif found := derivation():
            yield found


def draw(sums: np.ndarray, random: np.random.Generator) -> int:
    """An index, in proportion to the weights whose running sums are given."""
    return int(np.searchsorted(sums, random.random() * float(sums[-1]), "right"))


def derive(
    root: int, children: Callable[[int], Sequence[int]], k: int
) -> Derivation | None:
    """A draw of the terminals and phrases under a state; `None` if too many to parse.

    `children` draws a state's two: each is a state, or `k` plus a terminal.
    """
    words: list[int] = []
    phrases: list[Phrase] = []
    # A negative entry ~i marks the end of phrase i.
    agenda = [root]
    while agenda:
        symbol = agenda.pop()
        if symbol < 0:
            phrases[~symbol] = phrases[~symbol]._replace(end=len(words))
        elif symbol >= k:
            words.append(symbol - k)
        elif len(phrases) + 1 >= batching.MAX_TOKENS:
            return None
        else:
            left, right = children(symbol)
            agenda += [~len(phrases), right, left]
            phrases.append(Phrase(label(symbol), len(words), 0))
    return words, phrases
