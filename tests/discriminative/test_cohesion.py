import itertools
import math

import numpy as np
import pytest

from spectral_jax.discriminative import cohesion


def cut(graph, start, end):
    """The shares of tokens' outgoing weight that cross a span's ends, added up."""
    total = 0
    for i, j in itertools.permutations(range(len(graph)), 2):
        if (start <= i < end) != (start <= j < end):
            total += graph[i][j] / (sum(graph[i]) - graph[i][i])
    return total


@pytest.mark.parametrize("n", [2, 3, 7])
def test_log_odds_fall_with_the_cut_as_compared_with_that_by_distance(n):
    random = np.random.default_rng(n)
    attention, before = random.uniform(0.1, 0.9, (2, n, n))
    near = [[max(abs(i - j), 1) ** -1.25 for j in range(n)] for i in range(n)]
    after = cohesion.reweighted(before, attention)
    for start, end in itertools.combinations(range(n + 1), 2):
        p, q = before[start, end - start - 1], after[start, end - start - 1]
        whole = end - start == n
        ratio = 1 if whole else cut(attention, start, end) / cut(near, start, end)
        change = math.log(q / (1 - q)) - math.log(p / (1 - p))
        assert change == pytest.approx(-10 * math.log(ratio), abs=1e-6)


def test_tokens_that_attend_to_each_other_become_a_phrase():
    group = np.array([0, 0, 0, 1, 1])
    after = cohesion.reweighted(np.full((5, 5), 0.5), (group[:, None] == group) + 0.01)
    assert min(after[0, 2], after[3, 1]) > 0.99 and after[2, 1] < 0.1


@pytest.mark.parametrize("n", [0, 1, 4])
def test_tokens_without_attention_leave_the_probabilities_alone(n):
    before = np.random.default_rng(n).random((n, n))
    np.testing.assert_allclose(cohesion.reweighted(before, np.zeros((n, n))), before)
