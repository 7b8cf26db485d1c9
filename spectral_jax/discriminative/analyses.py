"""Trees as the arrays of numbers that the network learns from and predicts."""

import collections
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from spectral_jax import batching
from spectral_jax.sentence import WRAPPERS, Phrase, Sentence, Span, in_bracket_order

Vocabularies = Mapping[str, tuple[str, ...]]

COLUMNS = ("tags", "universal", "edges")
"""The fields of a `Sentence` that are learned as one class for each token."""


class Analysis(NamedTuple):
    """What is known or predicted of a sentence; `None` for what is not.

    Attributes:
      phrases: The probability that each span is a phrase, at `[start, width - 1]`.
      labels: The number of each phrase's chain of labels, likewise.
      heads: Each token's head. The root's is -1.
      tags, universal, edges: The numbers of each token's tags and relation.
    """

    phrases: Any = None
    labels: Any = None
    heads: Any = None
    tags: Any = None
    universal: Any = None
    edges: Any = None


def vocabularies(gold: Sequence[Sentence]) -> dict[str, tuple[str, ...]]:
    """The `labels`, `tags`, `universal` tags and `edges` of some trees.

    A label is a unary chain, as a JSON list such as `["S", "VP"]`. `wrapper` has the
    label that usually wraps a tree, and `root` the root's usual relation, if any.
    """
    arcs = [arc for each in gold for arc in zip(each.heads or (), each.edges or ())]
    outermost = batching.vocabulary([each.tree[0].label] for each in gold if each.tree)
    return {
        "labels": batching.vocabulary(_chains(each).values() for each in gold),
        "tags": batching.vocabulary(each.tags or () for each in gold),
        "universal": batching.vocabulary(each.universal or () for each in gold),
        "edges": batching.vocabulary([edge] for head, edge in arcs if head >= 0),
        "root": batching.vocabulary([edge] for head, edge in arcs if head < 0)[:1],
        "wrapper": tuple(WRAPPERS.intersection(outermost[:1])),
    }


def of_gold(sentence: Sentence, names: Vocabularies) -> Analysis:
    """A sentence's annotation as numbers. A root's relation is -1, for unknown."""
    n, found = len(sentence.words), {}
    if sentence.tree is not None:
        chains = _chains(sentence)
        found["phrases"] = chart_of(list(chains), n)
        found["labels"] = np.zeros((n, n), np.int32)
        for (start, end), chain in chains.items():
            found["labels"][start, end - start - 1] = names["labels"].index(chain)
    elif not names["labels"] and sentence.heads:
        found["phrases"] = chart_of(subtrees(sentence.heads), n)
    if sentence.heads is not None:
        found["heads"] = np.array(sentence.heads)
    for name in COLUMNS:
        if column := getattr(sentence, name):
            known = names[name]
            numbers = (known.index(each) if each in known else -1 for each in column)
            found[name] = np.fromiter(numbers, np.int32)
    return Analysis(**found)


def phrases(analysis: Analysis, names: Vocabularies) -> tuple[Phrase, ...]:
    """The phrases of a prediction, in bracket order; `X`s if it has no labels."""
    found = []
    for start, width in np.argwhere(analysis.phrases).tolist():
        chain = ["X"]
        if analysis.labels is not None:
            chain = json.loads(names["labels"][analysis.labels[start, width]])
        found += [Phrase(label, start, start + width + 1) for label in chain]
    return in_bracket_order(found)


def chart_of(spans: Sequence[Span], n: int) -> np.ndarray:
    """A `[start, width - 1]` chart that is true at the spans."""
    chart = np.zeros((n, n), bool)
    for start, end in spans:
        chart[start, end - start - 1] = True
    return chart


def subtrees(heads: Sequence[int]) -> list[Span]:
    """The span of each head with its descendants, if it has some and they leave no gap.

    >>> subtrees([1, 2, -1, 4, 2]), subtrees([2, 3, -1, 2])
    ([(0, 2), (0, 5), (3, 5)], [(0, 4)])
    """
    spans = ((min(own), max(own) + 1, len(own)) for own in _descendants(heads))
    return [(start, end) for start, end, size in spans if end - start == size > 1]


def crosses(heads: Sequence[int]) -> bool:
    """Whether a dependency tree is non-projective: some subtree has a gap."""
    return any(max(own) - min(own) >= len(own) for own in _descendants(heads))


def _descendants(heads: Sequence[int]) -> list[list[int]]:
    """For each token, itself and all the tokens under it."""
    found: list[list[int]] = [[] for _ in heads]
    for token in range(len(heads)):
        ancestor = token
        while ancestor >= 0:
            found[ancestor].append(token)
            ancestor = heads[ancestor]
    return found


def _wrapper(sentence: Sentence) -> list[str]:
    """The label of an outermost bracket that only wraps the tree, if there is one."""
    return [top.label for top in (sentence.tree or ())[:1] if top.label in WRAPPERS]


def _chains(sentence: Sentence) -> dict[Span, str]:
    """Each span's labels, outermost first, as a JSON list. The wrapper is left out."""
    chains = collections.defaultdict(list)
    for phrase in (sentence.tree or ())[len(_wrapper(sentence)) :]:
        chains[phrase.start, phrase.end].append(phrase.label)
    return {span: json.dumps(labels) for span, labels in chains.items()}
