"""Sentences as the arrays that the network reads, learns from and predicts."""

import collections
import json
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from spectral_jax import batching
from spectral_jax.sentence import WRAPPERS, Phrase, Sentence, Span, in_bracket_order

Vocabularies = Mapping[str, tuple[str, ...]]

Example = dict[str, np.ndarray]
"""A sentence's arrays, with an entry for each token. Only the first two are required.

features: Numbers at `[token, kind]`.
vectors: The encoder's, at `[token, dimension]`; of no dimensions without one.
phrases: The probability that each span is a phrase, at `[start, width - 1]`.
labels: The number of each phrase's chain of labels, likewise.
heads: Each token's head. The root is its own.
tags, universal, edges: The numbers of each token's tags and relation; -1 if unknown.
"""

COLUMNS = ("tags", "universal", "edges")
"""The fields of a `Sentence` that are learned as one class for each token."""

_MOST_SUBSTITUTIONS = 4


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


def annotation(sentence: Sentence, names: Vocabularies) -> Example:
    """A sentence's phrases, heads and classes as numbers, as far as it has them."""
    n, found = len(sentence.words), {}
    if sentence.tree is not None:
        chains = _chains(sentence).items()
        found = charts({span: names["labels"].index(x) for span, x in chains}, n)
    elif not names["labels"] and sentence.heads:
        found["phrases"] = charts(subtrees(sentence.heads), n)["phrases"]
    if sentence.heads:
        found["heads"] = pointers(sentence.heads)
    for name in COLUMNS:
        if column := getattr(sentence, name):
            known = names[name]
            found[name] = np.array(
                [known.index(x) if x in known else -1 for x in column]
            )
    return found


def phrases(example: Example, names: Vocabularies) -> tuple[Phrase, ...]:
    """An example's labelled phrases, in bracket order."""
    return in_bracket_order(
        Phrase(label, *span)
        for span, chain in _spans(example).items()
        for label in json.loads(names["labels"][chain])
    )


def charts(spans: Mapping[Span, int], n: int) -> Example:
    """The `phrases` and `labels` of a sentence, from each phrase's label."""
    labels = np.full((n, n), -1, np.int32)
    for (start, end), label in spans.items():
        labels[start, end - start - 1] = label
    return {"phrases": labels >= 0, "labels": labels}


def pointers(heads: Sequence[int]) -> np.ndarray:
    """A sentence's heads, with the root as its own."""
    return np.where(np.less(heads, 0), range(len(heads)), heads)


def subtrees(heads: Sequence[int]) -> dict[Span, int]:
    """The span and index of each head whose descendants leave no gap.

    >>> subtrees([1, 2, -1, 4, 2]), subtrees([2, 3, -1, 2])
    ({(0, 2): 1, (0, 5): 2, (3, 5): 4}, {(0, 4): 2})
    """
    under: list[list[int]] = [[] for _ in heads]
    for token in range(len(heads)):
        ancestor = token
        while ancestor >= 0:
            under[ancestor].append(token)
            ancestor = heads[ancestor]
    return {
        (own[0], own[-1] + 1): head
        for head, own in enumerate(under)
        if own[-1] + 1 - own[0] == len(own) > 1
    }


def crosses(heads: Sequence[int]) -> bool:
    """Whether a dependency tree is non-projective: some subtree has a gap."""
    return len(subtrees(heads)) < len(set(heads) - {-1})


def recombined(gold: list[Example], random: np.random.Generator) -> Iterator[Example]:
    """Endless gold trees, with a few phrases replaced by others of the same label.

    This is the substructure substitution of Shi et al. (2021). Tokens keep the vectors
    that they had in their own sentences. A tree with heads is never changed.
    """
    donors = collections.defaultdict(list)
    for each in gold:
        for span, label in _inner(each):
            donors[label, *each].append((each, span))
    while True:
        example = gold[random.integers(len(gold))]
        for _ in range(random.integers(_MOST_SUBSTITUTIONS + 1)):
            if inner := _inner(example):
                span, label = inner[random.integers(len(inner))]
                alike = donors[label, *example]
                donor = alike[random.integers(len(alike))]
                example = _substituted(example, span, *donor)
        yield example


def _substituted(host: Example, old: Span, donor: Example, new: Span) -> Example:
    """The host, with the donor's phrase `new` in place of its own phrase `old`."""
    (start, end), (first, last) = old, new
    shift, growth = start - first, (last - first) - (end - start)
    spans = {
        (i + growth * (i >= end), j + growth * (j >= end)): label
        for (i, j), label in _spans(host).items()
        if i < start or j > end
    } | {
        (i + shift, j + shift): label
        for (i, j), label in _spans(donor).items()
        if first <= i and j <= last
    }
    columns = {
        name: np.concatenate([own[:start], donor[name][first:last], own[end:]])
        for name, own in host.items()
        if name not in ("phrases", "labels")
    }
    return host | columns | charts(spans, len(columns["features"]))


def _inner(example: Example) -> list[tuple[Span, int]]:
    """The phrases that may be replaced, and their labels: all but the top one."""
    if "heads" in example:
        return []
    whole = 0, len(example["features"])
    return [each for each in _spans(example).items() if each[0] != whole]


def _spans(example: Example) -> dict[Span, int]:
    """Each phrase's span and label."""
    cells = np.argwhere(example["phrases"]).tolist()
    return {(i, i + w + 1): int(example["labels"][i, w]) for i, w in cells}


def _chains(sentence: Sentence) -> dict[Span, str]:
    """Each span's labels, outermost first, as a JSON list. A wrapper is left out."""
    tree, chains = sentence.tree or (), collections.defaultdict(list)
    for phrase in tree[1:] if tree and tree[0].label in WRAPPERS else tree:
        chains[phrase.start, phrase.end].append(phrase.label)
    return {span: json.dumps(labels) for span, labels in chains.items()}
