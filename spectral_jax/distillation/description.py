"""What `inspect` shows of a distilled parser."""

import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import ArrayLike, Bool, Float

from spectral_jax.charts.factored import Grammar
from spectral_jax.distillation import student
from spectral_jax.grammars import rules
from spectral_jax.tables import Table

Yield = tuple[int, ...]


def teacher_weights(
    names: Sequence[str], weights: Float[ArrayLike, " teachers"], head_final: bool
) -> Table:
    """A table of the teachers' weights, with the text's direction."""
    return Table(
        "Teachers",
        ["teacher", "weight"],
        [[name, f"{weight:.2f}"] for name, weight in zip(names, np.asarray(weights))],
        f"The text was read as head-{'final' if head_final else 'initial'}.",
    )


def verbs(tags: Sequence[str], is_verb: Bool[ArrayLike, " v"]) -> list[Table]:
    """A table of the tags that were taken for finite verbs, if any were."""
    rows = [[tag] for tag in itertools.compress(tags, np.asarray(is_verb))]
    return [Table("Finite verbs", ["tag"], rows)] if rows else []


def categories(grammar: Grammar, names: Sequence[str], head_final: bool) -> Table:
    """A table of each state's typical phrases, the commonest state first."""
    uses, yields = student.expected_uses(grammar), _likeliest_yields(grammar, 4)
    rows, order = [], -1 if head_final else 1
    for state in np.argsort(-uses).tolist():
        spelled = (" ".join(names[i] for i in each[::order]) for each in yields[state])
        rows.append([rules.label(state), f"{uses[state]:.2f}", " | ".join(spelled)])
    return Table(
        "Categories",
        ["label", "per sentence", "likeliest phrases"],
        rows,
        "A tag in angle brackets stands for its rare words.",
    )


def _likeliest_yields(grammar: Grammar, count: int) -> list[list[Yield]]:
    """The terminals of each state's `count` likeliest derivations of depth up to 4."""
    k = np.size(grammar.root)
    best: list[list[tuple[float, Yield]]] = [[] for _ in range(k)]
    words, phrases = _top(grammar.terminals, count), _top(grammar.phrases, 2 * count)

    def children(side: int, parent: int) -> list[tuple[float, Yield]]:
        options: list[tuple[float, Yield]] = [(p, (i,)) for p, i in words[side][parent]]
        options += [(p * q, y) for p, i in phrases[side][parent] for q, y in best[i]]
        return sorted(options, reverse=True)[:count]

    for _ in range(4):
        best = [
            sorted(
                ((p * q, x + y) for p, x in children(0, a) for q, y in right),
                reverse=True,
            )[:count]
            for a in range(k)
            for right in [children(1, a)]
        ]
    return [[terminals for _, terminals in each] for each in best]


def _top(table: ArrayLike, count: int) -> list[list[list[tuple[float, int]]]]:
    """For each side and parent, the probabilities and numbers of its top children."""
    rows = np.moveaxis(np.asarray(table), 0, 2)
    order = np.argsort(-rows)[..., :count]
    sides = zip(np.take_along_axis(rows, order, 2).tolist(), order.tolist())
    return [[list(zip(*parent)) for parent in zip(*side)] for side in sides]
