"""Samples sentences, with their trees, from a mixture of grammars."""

from collections.abc import Iterator

import numpy as np

from spectral_jax import batching
from spectral_jax.charts.factored_grammar import Grammar
from spectral_jax.sentence import Phrase
from spectral_jax.shapes import ArrayLike, Float


def label(state: int) -> str:
    """A state's name in a tree."""
    return f"NT-{state}"


def sentences(
    grammars: Grammar, single: Float[ArrayLike, " v"], random: np.random.Generator
) -> Iterator[tuple[list[int], list[Phrase]]]:
    """Endless draws of terminals and phrases from an even mixture of stacked grammars.

    `single` is the probability of each terminal as a whole sentence.
    """
    children = np.concatenate([grammars.phrases, grammars.terminals], 1, dtype=float)
    sums = np.cumsum(np.moveaxis(children, 1, 3), 3)
    sums /= sums[..., -1:]
    roots, alone = np.asarray(grammars.root, float), np.cumsum(single)
    while True:
        if (chance := random.random()) < alone[-1]:
            yield [int(np.searchsorted(alone, chance, "right"))], []
            continue
        i = random.integers(len(roots))
        root = int(random.choice(roots.shape[1], p=roots[i] / roots[i].sum()))
        if derivation := _derive(sums[i], root, random):
            yield derivation


def _derive(
    sums: np.ndarray, root: int, random: np.random.Generator
) -> tuple[list[int], list[Phrase]] | None:
    """Draws terminals and phrases under a state; `None` if too many to parse."""
    k = sums.shape[1]  # `sums[side, parent]` covers states, then terminals.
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
            left, right = (
                int(np.searchsorted(side[symbol], random.random(), "right"))
                for side in sums
            )
            agenda += [~len(phrases), right, left]
            phrases.append(Phrase(label(symbol), len(words), 0))
    return words, phrases
