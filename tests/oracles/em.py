"""CCM and DMV as their papers define them: one tree and one event at a time."""

import collections
import functools
import math

import numpy as np

from tests.oracles import trees

GO, STOP = 0, 1
CONSTITUENT, DISTITUENT = 0, 1


def dmv_events(tags, parts):
    """The table entries that a tree's parts use."""
    events = []
    for name, word, *rest in parts:
        if name == "roots":
            events.append(("root", tags[word]))
        elif name == "arcs":
            events.append(("attach", tags[word], int(rest[0] > word), tags[rest[0]]))
        elif name != "spans":
            events.append(("valence", tags[word], *rest, GO if name == "go" else STOP))
    return events


def ccm_events(tags, parts, number, edge):
    """Every span's yield and context; `number` maps a tuple of tags to its row."""
    inside = {(at[0], at[0] + at[1] + 1) for name, *at in parts if name == "spans"}
    framed, events = [edge, *tags, edge], []
    for end in range(len(tags) + 1):
        for start in range(end + 1):
            kind = CONSTITUENT if (start, end) in inside else DISTITUENT
            events.append(("yields", number[tuple(tags[start:end])], kind))
            events.append(("contexts", framed[start], framed[end + 1], kind))
    return events


def e_step(log_tables, analyses):
    """Log-likelihood and counts, given each sentence's (log weight, events) pairs."""
    log_likelihood, counts = 0.0, collections.defaultdict(float)
    for each in analyses:
        total, more = trees.expect(each, log_tables)
        log_likelihood += total
        for name, table in more.items():
            counts[name] += table
    return log_likelihood, counts


def ccm_analyses(tags, number, edge):
    every = trees.span_trees(len(tags))
    return [
        (-math.log(len(every)), ccm_events(tags, parts, number, edge))
        for _, parts in every
    ]


def dmv_analyses(tags):
    return [(0, dmv_events(tags, p)) for _, p in trees.dependency_trees(len(tags))]


def head_choices(parts, n):
    """The log probability that each word is drawn from its subtree as the head."""
    above = {at[1]: at[0] for name, *at in parts if name == "arcs"}
    heads = [above.get(word, -1) for word in range(n)]
    return -sum(math.log(len(trees.subtree(heads, word))) for word in range(n))


def paskin_step(sentences, probability):
    """A round of EM on P(word | head word, side), under a uniform prior on graphs."""
    counts = collections.Counter()
    for words in sentences:
        graphs = [
            [
                (None if h < 0 else (words[h], int(d > h)), words[d])
                for d, h in enumerate(heads)
            ]
            for heads in trees.projective(len(words))
        ]
        weights = [math.prod(map(probability, arcs)) for arcs in graphs]
        for arcs, weight in zip(graphs, weights):
            for arc in arcs:
                counts[arc] += weight / sum(weights)
    return {
        arc: count / sum(c for (given, _), c in counts.items() if given == arc[0])
        for arc, count in counts.items()
    }


def product_analyses(tags, number, edge, head_choice=False):
    uniform = -math.log(len(trees.span_trees(len(tags))))
    return [
        (
            uniform + head_choice * head_choices(parts, len(tags)),
            dmv_events(tags, parts) + ccm_events(tags, parts, number, edge),
        )
        for _, parts in trees.headed_trees(len(tags), "free")
    ]


@functools.cache
def split_chance(span, start, end):
    """The chance that cutting [start, end) at random, again and again, gives `span`."""
    if span == (start, end):
        return 1.0
    if span[0] < start or span[1] > end:
        return 0.0
    cuts = range(start + 1, end)
    return np.mean(
        [split_chance(span, start, k) + split_chance(span, k, end) for k in cuts]
    )


def sample_dmv(root, attach, valence, random):
    """One sentence's tags, by the generative story."""

    def subtree(tag):
        sides = [], []
        for side, words in enumerate(sides):
            while random.random() < valence[tag, side, min(len(words), 1), GO]:
                words.append(subtree(random.choice(len(root), p=attach[tag, side])))
        return [t for each in (*reversed(sides[0]), [tag], *sides[1]) for t in each]

    return subtree(random.choice(len(root), p=root))
