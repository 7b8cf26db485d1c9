"""Treebanks drawn from a known latent-variable PCFG."""

import bisect
from collections.abc import Sequence

import numpy as np

from spectral_jax.charts import tensors
from spectral_jax.sentence import Phrase, Sentence


def sample(
    grammar: tensors.Grammar,
    symbols: Sequence[str],
    words: Sequence[str],
    trees: int,
    rng: np.random.Generator,
) -> list[Sentence]:
    """Random trees, without their states. The parameters must be probabilities."""
    rules, binary, lexical, root = (np.asarray(each) for each in grammar)
    m = root.shape[1]
    # One table for each symbol and state: every binary expansion, then every word.
    expansions = [
        ((rules[r, 1].item(), j), (rules[r, 2].item(), k))
        for r, j, k in np.ndindex(len(rules), m, m)
    ]
    cumulative = {
        (a, h): np.cumsum(
            np.append(
                binary[:, h] * (rules[:, 0] == a)[:, None, None], lexical[:, a, h]
            )
        ).tolist()
        for a, h in np.ndindex(root.shape)
    }

    def draw(node: tuple[int, int]) -> Sentence:
        tokens: list[str] = []
        tags: list[str] = []
        phrases: list[Phrase] = []
        agenda: list[tuple[int, int] | int] = [node]
        while agenda:
            if isinstance(task := agenda.pop(), int):
                phrases[task] = phrases[task]._replace(end=len(tokens))
                continue
            table = cumulative[task]
            choice = bisect.bisect(table, rng.random() * table[-1])
            if choice < len(expansions):
                agenda += [len(phrases), *reversed(expansions[choice])]
                phrases.append(Phrase(symbols[task[0]], len(tokens), 0))
            else:
                tokens.append(words[choice - len(expansions)])
                tags.append(symbols[task[0]])
        return Sentence(tuple(tokens), tuple(tags), tree=tuple(phrases))

    tops = rng.choice(root.size, trees, p=root.ravel() / root.sum())
    return [draw(divmod(top, m)) for top in tops.tolist()]
