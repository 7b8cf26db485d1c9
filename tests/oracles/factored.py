"""A PCFG-I summed over every tree and every assignment of states."""

import itertools

import numpy as np

from tests.oracles import topologies, tree_metric


def derivations(grammar, words, scores):
    """Yields (weight, {span: state}, rules), a rule being (table, index)."""
    root, phrases, terminals = (np.asarray(each, float) for each in grammar)
    tables = {"root": root, "phrases": phrases, "terminals": terminals}
    for tree in topologies.binary_trees(0, len(words)):
        nodes = _inner_nodes(tree)
        for states in itertools.product(range(len(root)), repeat=len(nodes)):
            state = dict(zip(nodes, states))
            rules = [("root", state[tree])] + [
                ("terminals", (words[child], side, state[node]))
                if isinstance(child, int)
                else ("phrases", (state[child], side, state[node]))
                for node in nodes
                for side, child in enumerate(node)
            ]
            spans = {
                (leaves[0], len(leaves) - 1): state[node]
                for node in nodes
                for leaves in [tree_metric.leaves(node)]
            }
            weight = np.prod([tables[name][index] for name, index in rules])
            yield weight * np.exp(sum(scores[span] for span in spans)), spans, rules


def _inner_nodes(tree):
    if isinstance(tree, int):
        return []
    return [tree, *_inner_nodes(tree[0]), *_inner_nodes(tree[1])]
