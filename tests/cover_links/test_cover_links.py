import collections
import itertools

import numpy as np
import pytest

from spectral_jax.cover_links import lexicon, links, parser
from spectral_jax.cover_links.lexicon import LEFT, RIGHT
from tests.oracles import cover_links as oracle

WORDS = 24


def sentences(random, count):
    """Words from 1 up, by a sparse Markov chain, and the stops before them."""
    follows = random.dirichlet(np.full(WORDS, 0.15), WORDS)
    for _ in range(count):
        words = [random.integers(4)]
        for _ in range(random.integers(12)):
            words.append(random.choice(WORDS, p=follows[words[-1]]))
        stops = random.random(len(words)) < 0.15
        yield [int(word) + 1 for word in words], stops.tolist()


def links_of(found):
    rightward = {(p, k) for k, p in enumerate(found.parent) if p != links.NOBODY}
    return rightward | {(k, t) for k, own in enumerate(found.left_targets) for t in own}


def assert_same_parse(found, expected):
    assert links_of(found.links) == expected.links.keys()
    assert links.brackets(found.links) == expected.brackets()
    assert [
        (word, 2 * side - 1, i, other) for word, side, i, other in found.observations
    ] == expected.lessons


def as_oracle(label, side):
    return label >> 1, "adjacent" if label & 1 == side else "class"


def test_every_parse_and_the_learned_lexicon_equal_the_oracles():
    learned, slow = lexicon.Lexicon(), collections.defaultdict(oracle.Point)
    for words, stops in sentences(np.random.default_rng(0), 150):
        found = parser.parse(learned, words, stops)
        expected = oracle.Parse(slow, words, stops)
        assert_same_parse(found, expected)
        lexicon.update(learned, found.observations)
        oracle.learn(slow, expected.lessons)
    stored = lexicon.Lexicon(lexicon.to_arrays(learned, WORDS + 1))
    assert max(len(point.mass) for point in slow.values()) > lexicon.LEADERS
    for (word, sign, i), expected in slow.items():
        if expected.visits:
            side = int(sign > 0)
            point = stored[word][side][i]
            assert [(as_oracle(x, side), point.mass[x]) for x in point.leaders] == [
                (x, expected.mass[x]) for x in expected.leaders()
            ]
            for name in "visits", "stops", "alpha", "beta", "gamma":
                assert getattr(point, name) == getattr(expected, name)


def test_random_lexicons_give_the_oracles_deep_and_forced_links_without_crossing():
    random, seen = np.random.default_rng(1), collections.Counter()
    for _ in range(40):
        fast, slow = lexicon.Lexicon(), collections.defaultdict(oracle.Point)
        for word, side in itertools.product(range(6), (LEFT, RIGHT)):
            fast[word][side].clear()
            for i in range(random.integers(1, 4)):
                point = lexicon.Point(word, side)
                point.visits, point.stops = 8, int(random.integers(3))
                scores = random.integers(-4, 5, 3).astype(float).tolist()
                point.alpha, point.beta, point.gamma = scores
                labels = random.permutation(12)[:4].tolist()
                point.mass = {x: float(random.integers(1, 9)) for x in labels}
                point.leaders = sorted(labels, key=point.mass.get)[::-1]
                fast[word][side].append(point)
                mass = {as_oracle(x, side): c for x, c in point.mass.items()}
                slow[word, 2 * side - 1, i] = oracle.Point(
                    8, point.stops, *scores, mass
                )
        for words in random.integers(6, size=(8, 12)).tolist():
            expected = oracle.Parse(slow, words, [False] * 12)
            assert_same_parse(parser.parse(fast, words, [False] * 12), expected)
            for (a, b), (c, d) in itertools.combinations(expected.brackets(), 2):
                assert not a < c < b < d
            seen.update(forced=expected.forced, deep=sum(expected.links.values()))
    assert min(seen.values()) > 50


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        ([], [(0, 3)]),
        ([(0, 1, 0), (1, 2, 0)], [(0, 3), (1, 3)]),
        ([(0, 1, 0), (1, 0, 0), (2, 1, 1)], [(0, 2), (0, 3)]),
        ([(1, 0, 0), (1, 2, 0)], [(0, 3)]),
        ([(1, 0, 1), (1, 2, 0)], [(0, 3), (1, 3)]),
        ([(1, 0, 0), (1, 2, 1)], [(0, 2), (0, 3)]),
    ],
)
def test_a_deep_link_leaves_its_target_outside_the_sources_own_bracket(added, expected):
    found = links.Links(3)
    for link in added:
        found.add(*link)
    assert links.brackets(found) == expected
