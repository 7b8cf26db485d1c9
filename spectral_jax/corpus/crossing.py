"""From the graphs of Negra and TIGER, whose branches may cross, to ordinary trees.

From the bottom up, a discontinuous phrase keeps the continuous block of children that
holds its head, and hands the others to its parent. Punctuation interrupts no phrase: it
ends up in the lowest one that spans it. The words keep their order.
"""

from typing import NamedTuple

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Strings, ragged
from spectral_jax.corpus import blocks, head_rules, tokens
from spectral_jax.corpus.blocks import Block
from spectral_jax.sentence import WRAPPERS

NO_EDGE = "--"

_HEAD, _ADPOSITION, _KERNEL, _OTHER, _RAISED = range(5)
"""A child's claim to head its phrase, the best first."""
_CLAIMS = dict.fromkeys(head_rules.HEAD_EDGES, _HEAD) | {
    "AC": _ADPOSITION,
    "NK": _KERNEL,
}


class Graph(NamedTuple):
    """The nodes of some sentences, words and phrases alike.

    Attributes:
      lines: The line of the block on which each sentence begins.
      sentence: Each node's sentence.
      name: What the file calls each node; a word may have no name.
      label: Each node's tag or phrase label.
      edge: The label of the edge above each node.
      parent: The node above each, or -1.
      is_word: Which nodes are words.
    """

    lines: np.ndarray
    sentence: np.ndarray
    name: Strings
    label: Strings
    edge: Strings
    parent: np.ndarray
    is_word: np.ndarray


def find(
    lines: np.ndarray,
    nodes: tuple[np.ndarray, Strings],
    wanted: tuple[np.ndarray, Strings],
) -> np.ndarray:
    """The index among `nodes` of each wanted pair of a sentence and a name."""
    sentence = np.append(nodes[0], wanted[0]).astype(np.int64)
    names = columns.join([nodes[1], wanted[1]])
    keys = sentence * len(names.table) + names.ids
    have, want = np.split(keys, [len(nodes[0])])
    order = np.append(np.argsort(have, kind="stable"), -1)
    found = order[np.searchsorted(have[order[:-1]], want)]
    blocks.refuse(
        np.append(have, -1)[found] != want,
        lines[wanted[0]],
        lambda i: f"this sentence has no node {wanted[1].tolist()[i]}",
    )
    return found


def repeated(sentence: np.ndarray, names: Strings) -> np.ndarray:
    """Which names have come before in their sentence."""
    keys = sentence.astype(np.int64) * len(names.table) + names.ids
    again = np.ones(len(keys), bool)
    again[np.unique(keys, return_index=True)[1]] = False
    return again


def resolve(block: Block, graph: Graph, words: Strings) -> Columns:
    """The sentences under `VROOT`; a phrase's edge label is its suffix: `NP-SB`."""
    n, leaves = len(graph.lines), np.flatnonzero(graph.is_word)
    offsets = ragged.offsets_of(np.bincount(graph.sentence[leaves], minlength=n))
    tags, edges = graph.label.take(leaves).compact(), graph.edge.take(leaves)
    # Punctuation is told by its STTS tag, or by having no function.
    floats = tags.map(lambda tag: tag.startswith("$"), bool)
    unattached = np.flatnonzero(edges.map(NO_EDGE.__eq__, bool))
    floats[unattached] |= words.take(unattached).map(tokens.is_punctuation, bool)
    positions, depth = np.flatnonzero(~floats), _depths(graph)
    node, start, end = _spans(graph, leaves[positions], depth)
    shown = (depth[node] > 0) | ~graph.label.take(node).map(WRAPPERS.__contains__, bool)
    shown = np.flatnonzero(shown)[::-1]  # Parents before their children.
    node, sentence = node[shown], graph.sentence[node[shown]]
    start, end = positions[start[shown]], positions[end[shown] - 1] + 1
    suffix = graph.edge.take(node).rewrite(lambda e: "" if e == NO_EDGE else f"-{e}")
    tree = columns.phrases_from(
        n,
        np.append(np.arange(n), sentence),
        np.append(np.zeros(n, int), start - offsets[sentence]),
        np.append(np.diff(offsets), end - offsets[sentence]),
        columns.join([columns.constant("VROOT", n), graph.label.take(node).compact()]),
        columns.join([columns.constant("", n), suffix]),
    )
    places = block.places(graph.lines)
    sentences = columns.make(offsets, words, places, edges=edges, tree=tree)
    tagged = ragged.totals(~tags.map(bool, bool), offsets) == 0
    return sentences.with_some("tags", tags, tagged)


def _depths(graph: Graph) -> np.ndarray:
    """Each node's number of ancestors, found by jumps that double in length."""
    above = np.append(graph.parent, -1)
    depth = (above >= 0).astype(np.int64)
    for _ in range(len(above).bit_length()):
        if (above < 0).all():
            break
        depth, above = depth + depth[above], above[above]
    blocks.refuse(
        (above[:-1] >= 0) & ~graph.is_word,
        graph.lines[graph.sentence],
        lambda i: f"node {graph.name.tolist()[i]} leads into a cycle, not to the root",
    )
    return depth[:-1]


def _spans(graph: Graph, leaves: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Each phrase that has words, with its start and end among `leaves`.

    The head is the child marked `HD`, else `AC`, else the last `NK`, else the first.
    """
    claim = graph.edge.map(lambda edge: _CLAIMS.get(edge, _OTHER), int)
    rank = np.argsort(depth[leaves], kind="stable")
    ranked = leaves[rank]
    waiting = np.stack([graph.parent[ranked], rank, rank + 1, claim[ranked]])
    levels = np.split(waiting, np.cumsum(np.bincount(depth[leaves]))[:-1], axis=1)
    found, passed = [np.zeros((3, 0), int)], waiting[:, :0]
    for level in levels[:0:-1]:
        children = np.hstack([level, passed])
        order = np.argsort(children[0] * len(leaves) + children[1])
        parent, start, end, own = children[:, order]
        is_first = np.diff(parent, prepend=-1) != 0
        begins_run = is_first | (start != np.roll(end, 1))
        index = np.arange(len(order))
        score = own * len(order) + np.where(own == _KERNEL, index[::-1], index)
        best = np.minimum.reduceat(score, np.flatnonzero(is_first))
        run = np.cumsum(begins_run)
        kept = np.isin(run, run[score == best[np.cumsum(is_first) - 1]])
        node = parent[is_first]
        span = start[kept & begins_run], end[kept & np.roll(begins_run, -1)]
        found.append(np.stack([node, *span]))
        raised = [graph.parent[parent], start, end, np.full(len(order), _RAISED)]
        phrases = np.stack([graph.parent[node], *span, claim[node]])
        passed = np.hstack([phrases, np.stack(raised)[:, ~kept]])
    return np.hstack(found)
