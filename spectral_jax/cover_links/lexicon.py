"""The lexicon: what has stood at each adjacency point of each word type.

A word is an integer. Its class label `2 * word` says that it resembles a point's
owner, and its adjacency label `2 * word + 1` that it resembles the owner's neighbour.
"""

import operator
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from spectral_jax import columns
from spectral_jax.shapes import ArrayLike, Float, Int

LEFT, RIGHT = 0, 1
LEADERS = 10
"""How many of a point's labels count at any time."""

Observation = tuple[int, int, int, int | None]
"""A word, a side, a point's number there, and the neighbour or `None` at a stop."""

_WEIGHT = operator.itemgetter(1)


class Point:
    """An adjacency point: the place of a word's first, second, … link on one side.

    Attributes:
      own: The adjacency label of the word.
      visits: How often the point was observed.
      stops: How often it had no neighbour.
      mass: Each label's total weight.
      leaders: The heaviest labels; of equals, the last increased comes first.
      alpha, beta, gamma: Seginer's In*, Out and In: the evidence that links come in
        (at first hand), go out, and come in (at second hand). First points only.
    """

    __slots__ = (
        "_offer", "_strong", "alpha", "beta", "gamma", "leaders", "mass", "own",
        "stops", "visits",
    )  # fmt: skip

    def __init__(self, word: int) -> None:
        self.own = 2 * word + 1
        self.visits = self.stops = 0
        self.alpha = self.beta = self.gamma = 0.0
        self.mass: dict[int, float] = {}
        self.leaders: list[int] = []
        self._offer: dict[int, float] | None = None
        self._strong: list[int] | None = None

    def strong(self) -> list[int]:
        """The leaders that outweigh the stops."""
        if self._strong is None:
            mass, stops, strong = self.mass, self.stops, self.leaders
            if strong and mass[strong[-1]] <= stops:
                strong = [label for label in strong if mass[label] > stops]
            self._strong = strong
        return self._strong

    def offer(self) -> dict[int, float]:
        """The labels, with weights, that the word shows to its neighbour here."""
        if self._offer is None:
            mass, visits = self.mass, self.visits
            self._offer = offer = {self.own: 1.0}
            for label in self.leaders:
                offer[label ^ 1] = mass[label] / visits
            offer[self.own] = 1.0
        return self._offer

    def visit(self, labels: list[tuple[int, float]] | None) -> None:
        """Counts a visit, with the neighbour's weighted labels or else a stop."""
        self.visits += 1
        self._offer = self._strong = None
        if labels is None:
            self.stops += 1
            return
        mass, increased = self.mass, dict(reversed(labels))
        for label, weight in labels:
            mass[label] = mass.get(label, 0.0) + weight
        contenders = [*increased]
        contenders += [label for label in self.leaders if label not in increased]
        contenders.sort(key=mass.__getitem__, reverse=True)
        self.leaders = contenders[:LEADERS]


class Arrays(NamedTuple):
    """All of a lexicon that parsing reads: its points, and their leaders.

    Attributes:
      points: Where the points of each word's left, and then right, side begin.
      counts: Each point's visits and stops.
      scores: Its alpha, beta and gamma.
      leaders: Where its leaders begin among `labels` and `masses`.
    """

    points: Int[ArrayLike, " sides"]
    counts: Int[ArrayLike, "points 2"]
    scores: Float[ArrayLike, "points 3"]
    leaders: Int[ArrayLike, " bounds"]
    labels: Int[ArrayLike, " labels"]
    masses: Float[ArrayLike, " labels"]


Entry = tuple[list[Point], list[Point]]
"""A word's points on the left and on the right; each side has at least one."""


class Lexicon(dict[int, Entry]):
    """Each word's entry, which is read from `stored`, or made blank, on first use."""

    def __init__(self, stored: Arrays | None = None) -> None:
        self.stored = stored and Arrays(*map(np.asarray, stored))

    def __missing__(self, word: int) -> Entry:
        stored = self.stored
        if stored is None or 2 * word + 1 >= len(stored.points):
            self[word] = [Point(word)], [Point(word)]
        else:
            first, middle, end = stored.points[2 * word : 2 * word + 3].tolist()
            points = [_read(stored, word, at) for at in range(first, end)]
            self[word] = points[: middle - first], points[middle - first :]
        return self[word]


def update(lexicon: Lexicon, observations: Iterable[Observation]) -> None:
    """Learns from one sentence, reading each neighbour as it was before any of it."""
    pending = [
        (word, side, i, None if other is None else _evidence(lexicon[other], side))
        for word, side, i, other in observations
    ]
    for word, side, i, evidence in pending:
        points = lexicon[word][side]
        if i == len(points):
            points.append(Point(word))
        point = points[i]
        if evidence is None:
            point.visit(None)
            continue
        labels, alpha, beta, gamma = evidence
        point.visit(labels)
        if i == 0:
            point.alpha += alpha
            point.beta += beta
            point.gamma += gamma


def to_arrays(lexicon: Lexicon, words: int) -> Arrays:
    """The entries of the words from 0 up to `words`."""
    sides = [side for word in range(words) for side in lexicon[word]]
    points = [point for side in sides for point in side]
    return Arrays(
        columns.offsets_of(list(map(len, sides))),
        np.array([(p.visits, p.stops) for p in points], np.int64).reshape(-1, 2),
        np.array([(p.alpha, p.beta, p.gamma) for p in points]).reshape(-1, 3),
        columns.offsets_of([len(p.leaders) for p in points]),
        np.array([label for p in points for label in p.leaders], np.int32),
        np.array([p.mass[label] for p in points for label in p.leaders], float),
    )


def _evidence(
    neighbour: Entry, side: int
) -> tuple[list[tuple[int, float]], float, float, float]:
    """What a neighbour on `side` adds to a point's labels, alpha, beta and gamma."""
    near, far = neighbour[1 - side][0], neighbour[side][0]
    labels = sorted(reversed(near.offer().items()), key=_WEIGHT, reverse=True)[:LEADERS]
    if side == LEFT:  # The original program does this, though its paper does not.
        shared, own = far.offer(), near.own
        labels = [each for each in labels if each[0] not in shared or each[0] == own]
    if near.strong():
        alpha = 0.0 if far.strong() else 1.0
    else:
        alpha = -1.0 if near.leaders else 0.0
    visits = near.visits or 1
    return labels, alpha, near.alpha / visits, near.beta / visits


def _read(stored: Arrays, word: int, at: int) -> Point:
    point, own = Point(word), slice(*stored.leaders[at : at + 2].tolist())
    point.visits, point.stops = stored.counts[at].tolist()
    point.alpha, point.beta, point.gamma = stored.scores[at].tolist()
    point.leaders = stored.labels[own].tolist()
    point.mass = dict(zip(point.leaders, stored.masses[own].tolist()))
    return point
