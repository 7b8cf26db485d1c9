"""Evidence for phrases in an encoder's attention: a phrase's tokens keep to themselves.

Attention is a weighted graph over a sentence's tokens, and a span's *cut* is the weight
of the edges that enter or leave it. Neighbours attend to each other whatever the
syntax, so the cut is compared with that in a graph which knows only distances.
"""

import numpy as np

_DECAY = 1.25
"""In the graph of distances, an edge's weight is its length to minus this power."""
_WEIGHT = 10
"""A span's odds are divided by the ratio of its two cuts, to this power."""
_TINY = 1e-6


def reweighted(probabilities: np.ndarray, attention: np.ndarray) -> np.ndarray:
    """Spans' probabilities, higher where less attention than usual crosses their ends.

    Args:
      probabilities: Each span's of being a phrase, at `[start, width - 1]`.
      attention: How much token i attends to token j, at `[i, j]`.
    """
    i, j = np.indices(attention.shape)
    linked = (i != j) & (attention > 0)
    by_distance = np.abs(i - j).clip(1) ** -_DECAY
    ratio = _cuts(linked * attention) / _cuts(linked * by_distance)
    return probabilities / (probabilities + (1 - probabilities) * ratio**_WEIGHT)


def _cuts(graph: np.ndarray) -> np.ndarray:
    """Each span's cut, at `[start, width - 1]`, once every token gives out 1 in all."""
    n = len(graph)
    shares = graph / graph.sum(1, keepdims=True, dtype=float).clip(_TINY)
    # At [a, b], the weight between the first a tokens and the first b.
    total = np.pad((shares + shares.T).cumsum(0).cumsum(1), (1, 0))
    start, width = np.ogrid[:n, 1 : n + 1]
    end = np.minimum(start + width, n)
    within = total[end, end] - 2 * total[start, end] + total[start, start]
    return (total[end, n] - total[start, n] - within).clip(_TINY)
