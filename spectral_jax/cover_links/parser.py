"""The greedy left-to-right parser, and what the lexicon learns from its parses."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from spectral_jax.cover_links.lexicon import LEFT, RIGHT, Entry, Lexicon, Observation
from spectral_jax.cover_links.links import NOBODY, Candidate, Links
from spectral_jax.cover_links.weights import NO_MATCH, match, weigh


class Parse(NamedTuple):
    """A sentence's links, and the adjacencies that were seen in finding them."""

    links: Links
    observations: list[Observation]


@dataclasses.dataclass(slots=True)
class _State:
    """`used[side][k]` counts the points that word `k`'s links have taken."""

    lexicon: Lexicon
    entries: list[Entry]
    used: tuple[list[int], list[int]]
    links: Links


def parse(lexicon: Lexicon, words: Sequence[int], stops: Sequence[bool]) -> Parse:
    """Links each word to those before it; `stops[k]` says that a stop precedes word k.

    The lexicon stays as it is.
    """
    n = len(words)
    entries, links = [lexicon[word] for word in words], Links(n)
    state = _State(lexicon, entries, ([0] * n, [0] * n), links)
    (used_left, used_right), parents, reach = state.used, links.parent, links.reach
    seen: list[Observation] = []
    for k, word in enumerate(words):
        if k == 0 or stops[k]:
            seen.append((word, LEFT, 0, None))
        else:
            _link_neighbours(state, k)
            # A word with a parent and no leftward link has no candidates.
            while (parents[k] == NOBODY or reach[k] < k) and _link_farther(state, k):
                pass
            seen.append((word, LEFT, 0, words[k - 1]))
            if used_left[k]:
                beyond = NOBODY if links.is_barred(k) else reach[k] - 1
                targets = (*links.left_targets[k], beyond)
                for i in range(1, used_left[k] + 1):
                    neighbour = None if targets[i] == NOBODY else words[targets[i]]
                    seen.append((word, LEFT, i, neighbour))
        source, parent = k - 1, parents[k]
        while source != NOBODY and source >= parent:
            i = links.right_links[source] - (source == parent)
            if i <= used_right[source]:
                neighbour = None if stops[source + 1] else word
                seen.append((words[source], RIGHT, i, neighbour))
            source = parents[source]
    source = n - 1
    while source != NOBODY:
        if links.right_links[source] <= used_right[source]:
            seen.append((words[source], RIGHT, links.right_links[source], None))
        source = parents[source]
    return Parse(links, seen)


def _link_neighbours(state: _State, k: int) -> None:
    """Links `k - 1` and `k` in each direction that has a positive weight."""
    before, after = state.entries[k - 1][RIGHT], state.entries[k][LEFT]
    earlier = match(before, 0, after[0].offer())
    later = match(after, 0, before[0].offer())
    rightward, leftward, depth = weigh(state.lexicon, earlier, later)
    if rightward > 0:
        state.links.add(k - 1, k, depth)
        state.used[RIGHT][k - 1] += earlier[0] > 0
    if leftward > 0:
        state.links.add(k, k - 1, depth)
        state.used[LEFT][k] += later[0] > 0


def _link_farther(state: _State, k: int) -> bool:
    """Adds the best link between `k` and a word before `k - 1`, if there is one.

    A link is fresh unless it matches only a point of its source that is already used.
    """
    links = state.links
    creditor = links.creditor(k)
    if not (candidates := links.candidates(k, creditor)):
        return False
    best, rank = None, (False, 0.0, 0)
    for source, target, depths in candidates:
        weight, depth, chosen, fresh = _weigh_link(state, source, target)
        if weight <= 0 or not depths >> depth & 1:
            continue
        own = (fresh, weight, -abs(source - target))
        if own > rank or (target == k and weight > rank[1]):
            best = source, target, depth, chosen and fresh
            rank = (fresh or rank[0], *own[1:])
    if best:
        source, target, depth, takes_point = best
        links.add(source, target, depth)
        state.used[source < target][source] += takes_point
        return True
    if creditor == NOBODY:
        return False
    source, target, depths = max(candidates, key=lambda each: _readiness(state, each))
    links.add(source, target, 0 if depths & 1 else 1)
    return True


def _weigh_link(
    state: _State, source: int, target: int
) -> tuple[float, int, bool, bool]:
    """A link's weight and depth, whether its source matched, and if it is fresh."""
    lexicon, entries, used = state.lexicon, state.entries, state.used
    side = RIGHT if source < target else LEFT
    own, other = entries[source][side], entries[target][1 - side]
    sent, received = match(own, used[side][source], other[0].offer()), NO_MATCH
    if not sent[0]:
        received = match(other, used[1 - side][target], own[0].offer())
    if side == RIGHT:
        weight, _, depth = weigh(lexicon, sent, received)
    else:
        _, weight, depth = weigh(lexicon, received, sent)
    return weight, depth, sent[0] > 0, not sent[2]


def _readiness(state: _State, candidate: Candidate) -> tuple[int, float, int]:
    """The rank of a link that has no weight, when brackets would otherwise cross."""
    source, target, _ = candidate
    point = state.entries[source][source < target][0]
    masses = [point.mass[label] for label in point.leaders]
    strong = sum(mass > point.stops for mass in masses)
    return strong, max(masses, default=0.0), -abs(source - target)
