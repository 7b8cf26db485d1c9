"""Every tree of a short sentence, written out, with the parts that it uses."""

import collections
import functools
import itertools
import math

import numpy as np
import scipy.special

LEFT, RIGHT = 0, 1


@functools.cache
def bracketings(start, end):
    """Each binary tree as a tuple of its spans, words included."""
    if end - start == 1:
        return [((start, end),)]
    return [
        ((start, end), *left, *right)
        for split in range(start + 1, end)
        for left in bracketings(start, split)
        for right in bracketings(split, end)
    ]


def subtree(heads, word):
    below = [word]
    for each in below:
        below += [d for d, h in enumerate(heads) if h == each]
    return sorted(below)


@functools.cache
def projective(n):
    """Each tuple of heads with one root, no cycle and no gap in any subtree."""
    trees = []
    for heads in itertools.product(range(-1, n), repeat=n):
        if heads.count(-1) == 1 and len(subtree(heads, heads.index(-1))) == n:
            subtrees = [subtree(heads, word) for word in range(n)]
            if all(words[-1] - words[0] + 1 == len(words) for words in subtrees):
                trees.append(heads)
    return trees


def dependents(heads, head, side):
    """Nearest first."""
    places = range(head + 1, len(heads)) if side == RIGHT else range(head - 1, -1, -1)
    return [d for d in places if heads[d] == head]


def decisions(heads):
    """What a head-outward model does to build the tree, as (table, *index)."""
    parts = [("roots", heads.index(-1))]
    for head, side in itertools.product(range(len(heads)), (LEFT, RIGHT)):
        taken = dependents(heads, head, side)
        for count, dependent in enumerate(taken):
            parts += [("go", head, side, min(count, 1)), ("arcs", head, dependent)]
        parts.append(("stop", head, side, min(len(taken), 1)))
    return parts


def span_trees(n):
    """Pairs of a constant log weight and a list of parts, like those below."""
    return [
        (0, [("spans", start, end - start - 1) for start, end in tree])
        for tree in bracketings(0, n)
    ]


def labelled_trees(n, labels):
    return [
        (0, [(*span, label) for span, label in zip(tree, chosen)])
        for _, tree in span_trees(n)
        for chosen in itertools.product(range(labels), repeat=len(tree))
    ]


def dependency_trees(n):
    trees = []
    for heads in projective(n):
        parts = decisions(heads)
        for head in range(n):
            words = subtree(heads, head)
            halves = (words[0], head - words[0]), (head, words[-1] - head)
            parts += [("spans", *half) for half in halves if half[1]]
        trees.append((0, parts))
    return trees


def headed_trees(n, order):
    trees = []
    for heads in projective(n):
        choices = [_growths(heads, head, order) for head in range(n)]
        weight = -sum(math.log(len(each)) for each in choices) if order == "both" else 0
        for chosen in itertools.product(*choices):
            trees.append((weight, [*decisions(heads), *itertools.chain(*chosen)]))
    return trees


def _growths(heads, head, order):
    """The head's phrases, for each sequence of sides in which it may grow."""
    left, right = (
        [side] * len(dependents(heads, head, side)) for side in (LEFT, RIGHT)
    )
    sequences = {
        "free": itertools.permutations(left + right),
        "right-first": [right + left],
        "left-first": [left + right],
        "both": [right + left, left + right],
    }[order]
    growths = []
    for sides in set(map(tuple, sequences)):
        waiting = {side: dependents(heads, head, side) for side in (LEFT, RIGHT)}
        words, spans = [head], [("spans", head, 0)]
        for side in sides:
            words += subtree(heads, waiting[side].pop(0))
            spans.append(("spans", min(words), len(words) - 1))
        growths.append(spans)
    return growths


def scores_of(trees, tables):
    """Each tree's log weight; a missing table scores 0."""
    return np.array(
        [
            constant
            + sum(float(tables[name][*at]) for name, *at in parts if name in tables)
            for constant, parts in trees
        ]
    )


def counts_of(trees, weights, tables):
    """The weighted count of each part, in arrays shaped like `tables`."""
    counts = collections.Counter()
    for (_, parts), weight in zip(trees, weights):
        for part in parts:
            counts[part] += weight
    arrays = {name: np.zeros(table.shape) for name, table in tables.items()}
    for (name, *at), count in counts.items():
        if name in arrays:
            arrays[name][*at] = count
    return arrays


def expect(trees, tables):
    """The log partition function, and each part's expected count."""
    scores = scores_of(trees, tables)
    weights = scipy.special.softmax(scores)
    return scipy.special.logsumexp(scores), counts_of(trees, weights, tables)


def winner(trees, tables):
    """The part counts of the best tree."""
    best = scores_of(trees, tables).argmax()
    return counts_of([trees[best]], [1], tables)


def heads_in(counts, n):
    return [
        -1 if counts["roots"][d] else counts["arcs"][:, d].argmax() for d in range(n)
    ]
