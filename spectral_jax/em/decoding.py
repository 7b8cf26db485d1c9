"""From the scores of a batch to brackets and heads.

The charts are compiled apart from any model, so each serves all models and corpora.
"""

import functools
import random
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np

from spectral_jax.charts import dependencies, headed, spans
from spectral_jax.charts.dependencies import Scores
from spectral_jax.sentence import Span

_heads_of = jax.jit(dependencies.heads_of)


def chart(order: str | None, hard: bool = False, head_choice: bool = False) -> Callable:
    """The function from scores and lengths to totals and counts of parts.

    With an `order` it is the quartic chart's, and otherwise the cubic one's. If `hard`,
    it counts the best tree alone.
    """
    if not order:
        return dependencies.best_parts if hard else dependencies.expectations
    counts = headed.best_parts if hard else headed.expectations
    return functools.partial(counts, order=order, head_choice=head_choice)


def span_marginals(
    scores: Any, lengths: Any, order: str | None = None, head_choice: bool = False
) -> Any:
    """Each span's posterior, from span scores or, with an `order`, from `Scores`."""
    if not order:
        return spans.expectations(scores, lengths)[1]
    if scores.spans is None:  # The same program then serves with and without a prior.
        scores = scores._replace(spans=jax.numpy.zeros_like(scores.arcs))
    return chart(order, head_choice=head_choice)(scores, lengths)[1].spans


def brackets(scores: Any, lengths: Any, hard: bool) -> Any:
    """The best bracketing, or else the one with the most correct spans on average."""
    return spans.best(scores if hard else span_marginals(scores, lengths), lengths)


def heads(
    scores: Scores,
    lengths: Any,
    order: str | None,
    hard: bool,
    head_choice: bool = False,
) -> tuple:
    """The bracketing, which is `None` without an `order`, and the heads."""
    scores = scores if order else scores._replace(spans=None)
    _, found = chart(order, hard, head_choice)(scores, lengths)
    if hard:
        return found.spans > 0.5 if order else None, _heads_of(found)
    best = dependencies.best(Scores(found.arcs, found.roots), lengths)
    return spans.best(found.spans, lengths) if order else None, best


def random_heads(
    trees: np.ndarray, lengths: np.ndarray, seeds: Iterable[str]
) -> np.ndarray:
    """Heads for the bracketings that have a seed; a coin picks each phrase's head half.

    >>> tree = np.array([[[1, 0, 1], [1, 1, 0], [1, 0, 0]]], bool)  # [a [b c]]
    >>> random_heads(tree, np.array([3]), ["seed"]).tolist() in (
    ...     [[-1, 0, 1]], [[-1, 2, 0]], [[1, -1, 1]], [[2, 2, -1]])
    True
    """
    found = np.full(trees.shape[:2], -1)
    for own, tree, length, seed in zip(found, trees, lengths, seeds):
        coin, head, end = random.Random(seed), [*range(length)], [*range(1, length + 1)]
        # Narrowest first: `head` and `end` are those of the last phrase at each start.
        for extent, start in np.argwhere(tree[:length, 1:length].T).tolist():
            halves = [head[start], head[end[start]]]
            coin.shuffle(halves)
            own[halves[1]] = head[start] = halves[0]
            end[start] = start + extent + 2
    return found


def projections(
    heads: Any, lengths: np.ndarray, order: str, seeds: Iterable[str]
) -> np.ndarray:
    """`phrases_of` each row that has a seed, as a `[row, start, width - 1]` chart."""
    found = np.zeros((*heads.shape, heads.shape[1]), bool)
    for own, row, length, seed in zip(found, heads.tolist(), lengths, seeds):
        start, end = np.reshape(phrases_of(row[:length], order, seed), (-1, 2)).T
        own[start.astype(int), (end - start - 1).astype(int)] = True
    return found


def phrases_of(heads: Sequence[int], order: str, seed: str = "") -> list[Span]:
    """The phrases that grow as each head takes its dependents, nearest first.

    Under the order `both`, each head tosses a coin for the side to begin with. `free`
    allows any order, and gets `right-first`.

    >>> phrases_of([1, -1, 1], "right-first")
    [(1, 3), (0, 3)]
    """
    dependents: list[list[int]] = [[] for _ in range(len(heads) + 1)]
    for word, head in enumerate(heads):
        dependents[head].append(word)
    top_down = list(dependents[-1])
    for word in top_down:
        top_down += dependents[word]

    coin, phrases = random.Random(seed), []
    reach = [(word, word + 1) for word in range(len(heads))]
    for head in reversed(top_down):
        left = [word for word in reversed(dependents[head]) if word < head]
        right = [word for word in dependents[head] if word > head]
        right_first = coin.random() < 0.5 if order == "both" else order != "left-first"
        for word in right + left if right_first else left + right:
            starts, ends = zip(reach[head], reach[word])
            reach[head] = min(starts), max(ends)
            phrases.append(reach[head])
    return phrases
