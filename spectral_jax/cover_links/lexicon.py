"""The lexicon: what has stood at each adjacency point of each word type.

A word is an integer. Of two adjacent words, the label `2 * word + LEFT` says that it
resembles the left one, and `2 * word + RIGHT` the right one. Seginer's class labels
are those for a point's owner, and his adjacency labels those for its neighbour.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral_jax.columns import ragged

LEFT, RIGHT = 0, 1
LEADERS = 10
"""How many of a point's labels count at any time."""

Observation = tuple[int, int, int, int | None]
"""A word, a side, a point's number there, and the neighbour or `None` at a stop."""


class Point:
    """An adjacency point: the place of a word's first, second, … link on one side.

    Attributes:
      own: The label that names the owner itself.
      visits: How often the point was observed.
      stops: How often it had no neighbour. A heavier leader than this is *strong*.
      mass: Each label's total weight.
      leaders: The heaviest labels; of equals, the last increased comes first.
      alpha, beta, gamma: The evidence that links come in (at first hand), go out, and
        come in (at second hand). Only a side's first point has any.
    """

    __slots__ = (
        "_offer", "alpha", "beta", "gamma", "leaders", "mass", "own", "stops", "visits",
    )  # fmt: skip

    def __init__(self, word: int, side: int) -> None:
        self.own = 2 * word + 1 - side
        self.visits = self.stops = 0
        self.alpha = self.beta = self.gamma = 0.0
        self.mass: dict[int, float] = {}
        self.leaders: list[int] = []
        self._offer: dict[int, float] | None = None

    def offer(self) -> dict[int, float]:
        """The labels, with weights, that the word shows to its neighbour here."""
        if self._offer is None:
            mass, visits = self.mass, self.visits
            self._offer = offer = {self.own: 1.0}
            for label in self.leaders:
                offer[label] = mass[label] / visits
            offer[self.own] = 1.0
        return self._offer

    def stop(self) -> None:
        """Counts a visit without a neighbour."""
        self.visits += 1
        self.stops += 1
        self._offer = None

    def visit(self, labels: list[int], weights: dict[int, float]) -> None:
        """Adds the weights of a neighbour's labels, the last label first."""
        self.visits += 1
        self._offer = None
        mass, leaders = self.mass, self.leaders
        for label in labels:
            if label in mass:
                mass[label] += weights[label]
                if label in leaders:
                    leaders.remove(label)
            else:
                mass[label] = weights[label]
        leaders[:0] = labels
        leaders.sort(key=mass.__getitem__, reverse=True)
        del leaders[LEADERS:]


class Arrays(NamedTuple):
    """All of a lexicon that parsing reads: its points, and their leaders.

    Attributes:
      points: Where the points of each word's left, and then right, side begin.
      counts: Each point's visits and stops.
      scores: Its alpha, beta and gamma.
      leaders: Where its leaders begin among `labels` and `masses`.
    """

    points: np.ndarray
    counts: np.ndarray
    scores: np.ndarray
    leaders: np.ndarray
    labels: np.ndarray
    masses: np.ndarray


Entry = tuple[list[Point], list[Point]]
"""A word's points on the left and on the right; each side has at least one."""


class Lexicon(dict[int, Entry]):
    """Each word's entry, which is read from `stored`, or made blank, on first use."""

    def __init__(self, stored: Arrays | None = None) -> None:
        self.stored = stored and Arrays(*map(np.asarray, stored))

    def __missing__(self, word: int) -> Entry:
        stored = self.stored
        if stored is None or 2 * word + 1 >= len(stored.points):
            self[word] = [Point(word, LEFT)], [Point(word, RIGHT)]
        else:
            self[word] = _read(stored, word, LEFT), _read(stored, word, RIGHT)
        return self[word]


def update(lexicon: Lexicon, observations: Sequence[Observation]) -> None:
    """Learns from one sentence, reading each neighbour as it was before any of it."""
    pending = [
        None if other is None else _evidence(lexicon[other], side)
        for _, side, _, other in observations
    ]
    for (word, side, i, _), evidence in zip(observations, pending):
        points = lexicon[word][side]
        if i == len(points):
            points.append(Point(word, side))
        point = points[i]
        if evidence is None:
            point.stop()
            continue
        labels, weights, alpha, beta, gamma = evidence
        point.visit(labels, weights)
        if i == 0:
            point.alpha += alpha
            point.beta += beta
            point.gamma += gamma


def to_arrays(lexicon: Lexicon, words: int) -> Arrays:
    """The entries of the words from 0 up to `words`."""
    sides = [side for word in range(words) for side in lexicon[word]]
    points = [point for side in sides for point in side]
    return Arrays(
        ragged.offsets_of(list(map(len, sides))),
        np.array([(p.visits, p.stops) for p in points], np.int64).reshape(-1, 2),
        np.array([(p.alpha, p.beta, p.gamma) for p in points]).reshape(-1, 3),
        ragged.offsets_of([len(p.leaders) for p in points]),
        np.array([label for p in points for label in p.leaders], np.int32),
        np.array([p.mass[label] for p in points for label in p.leaders], float),
    )


def _evidence(
    neighbour: Entry, side: int
) -> tuple[list[int], dict[int, float], float, float, float]:
    """What a neighbour on `side` adds to a point's labels, alpha, beta and gamma."""
    near, far = neighbour[1 - side][0], neighbour[side][0]
    offer = near.offer()
    if not near.leaders:
        return [near.own], offer, 0.0, 0.0, 0.0
    labels = sorted(offer, key=offer.__getitem__)[-LEADERS:]
    if side == LEFT:  # The original program does this, though its paper does not.
        shared, own = far.offer(), near.own
        labels = [label for label in labels if label ^ 1 not in shared or label == own]
    if near.mass[near.leaders[0]] <= near.stops:
        alpha = -1.0
    else:
        alpha = 0.0 if far.leaders and far.mass[far.leaders[0]] > far.stops else 1.0
    return labels, offer, alpha, near.alpha / near.visits, near.beta / near.visits


def _read(stored: Arrays, word: int, side: int) -> list[Point]:
    points = []
    for at in range(*stored.points[2 * word + side : 2 * word + side + 2].tolist()):
        point, own = Point(word, side), slice(*stored.leaders[at : at + 2].tolist())
        point.visits, point.stops = stored.counts[at].tolist()
        point.alpha, point.beta, point.gamma = stored.scores[at].tolist()
        point.leaders = stored.labels[own].tolist()
        point.mass = dict(zip(point.leaders, stored.masses[own].tolist()))
        points.append(point)
    return points
