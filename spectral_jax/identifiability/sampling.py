"""Samplers of sentences of one length, as rows of word numbers.

Each takes the sentences' root states or words. The tree samplers expand all pending
nodes of all sentences at once; `start` counts positions through all the sentences.
"""

import numpy as np
from jaxtyping import Float, Int

from spectral_jax.identifiability import topologies

Roots = Int[np.ndarray, " count"]
Sentences = Int[np.ndarray, "count length"]


def chain(
    rng: np.random.Generator, roots: Roots, length: int, *tables: np.ndarray
) -> Sentences:
    """Sentences of a hidden Markov model, from its transitions and emissions."""
    (transitions, emissions), states = tables, [roots]
    while len(states) < length:
        states.append(_choose(rng, transitions, states[-1]))
    return np.stack([_choose(rng, emissions, each) for each in states], axis=1)


def constituency(
    rng: np.random.Generator, roots: Roots, length: int, *tables: np.ndarray
) -> Sentences:
    """Sentences of uniform binary trees, from their rules and emissions."""
    (rules, emissions), splits = tables, topologies.splits(length).T
    m, words = len(rules), np.empty(len(roots) * length, int)
    nodes = np.stack(np.broadcast_arrays(np.arange(len(roots)) * length, length, roots))
    while nodes.size:
        start, _, state = nodes[:, nodes[1] == 1]
        words[start] = _choose(rng, emissions, state)
        start, width, state = nodes[:, nodes[1] > 1]
        split = _choose(rng, splits, width)
        left, right = divmod(_choose(rng, rules.reshape(-1, m), state), m)
        nodes = np.hstack([[start, split, left], [start + split, width - split, right]])
    return words.reshape(-1, length)


def dependency(
    rng: np.random.Generator, roots: Roots, length: int, attachments: np.ndarray
) -> Sentences:
    """Sentences of uniform projective trees, from `attachments[side, child, head]`."""
    heads, first_trees = topologies.heads(length).T, topologies.first_trees(length).T
    v, words = attachments.shape[1], np.empty(len(roots) * length, int)
    start, width, head = np.arange(len(roots)) * length, 0 * roots + length, roots
    # A forest is a start, a width, and its head's column of both sides' attachments.
    forests = np.zeros((3, 0), int)
    while len(start):
        before = _choose(rng, heads, width)
        words[start + before] = head
        right = [start + before + 1, width - before - 1, v + head]
        forests = np.hstack([forests, [start, before, head], right])
        start, whole, column = forests[:, forests[1] > 0]
        width = _choose(rng, first_trees, whole)
        head = _choose(rng, np.hstack(list(attachments)), column)
        forests = np.stack([start + width, whole - width, column])
    return words.reshape(-1, length)


def _choose(
    rng: np.random.Generator,
    table: Float[np.ndarray, "outcomes conditions"],
    given: Int[np.ndarray, " count"],
) -> Int[np.ndarray, " count"]:
    """A draw from each given column of the table."""
    # Column c's cumulative sums fill (c, c + 1], so one search serves all columns.
    outcomes, conditions = table.shape
    sums = table.cumsum(0)
    bounds = (sums / np.where(sums[-1], sums[-1], 1) + np.arange(conditions)).T.ravel()
    return np.searchsorted(bounds, given + rng.random(len(given)), "right") % outcomes
