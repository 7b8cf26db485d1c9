import functools

import jax
import numpy as np
import pytest

from spectral_jax import InputError
from spectral_jax.charts import dense
from spectral_jax.charts.semirings import LOG_ZERO
from tests import lowering
from tests.oracles import neural as oracle

K, T, V, N = 2, 1, 3, 6
LENGTHS = np.array([5, 2, 1, 4, 3])
both_schedules = pytest.mark.parametrize("schedule", ["cpu", "wide"])


def example(seed=0, t=T):
    random = np.random.default_rng(seed)
    shapes = (K,), (K, K + t, K + t), (V, t)
    grammar = dense.Grammar(*(random.random(each, np.float32) for each in shapes))
    scores = random.standard_normal((len(LENGTHS), N, N), np.float32)
    return grammar, random.integers(V, size=(len(LENGTHS), N)), scores


@both_schedules
def test_the_posterior_is_that_of_enumeration_whatever_the_padding(schedule):
    grammar, words, scores = example(t=2)
    words[0, 5], scores[1, 1, 1], scores[0, 1, 1] = 99, np.nan, -np.inf
    grammar.rules[0, 1, 2] = 0
    found = dense.posterior(grammar, words, LENGTHS, scores, schedule=schedule)
    for i in np.flatnonzero(LENGTHS > 1):
        trees = list(oracle.derivations(grammar, words[i, : LENGTHS[i]], scores[i]))
        total, by_state = sum(weight for weight, _ in trees), np.zeros((N, N, K))
        for weight, spans in trees:
            for span, state in spans.items():
                by_state[span][state] += weight / total
        assert found.log_partition[i] == pytest.approx(np.log(total), abs=1e-4)
        np.testing.assert_allclose(found.marginals[i], by_state.sum(2), atol=1e-5)
        np.testing.assert_array_equal(found.states[i], by_state.argmax(2))
    assert found.log_partition[2] == np.float32(LOG_ZERO)
    assert not found.marginals[2].any()


@both_schedules
def test_bad_input_gives_nan_for_its_own_sentence(schedule):
    grammar, words, scores = example(t=2)
    words[0, 1], scores[3, 0, 1] = V, np.inf
    totals = functools.partial(dense.posterior, schedule=schedule)
    found = totals(grammar, words, np.array([5, 2, N + 1, 4, 3]), scores)
    assert np.isnan(found.log_partition).tolist() == [True, False, True, True, False]
    grammar.rules[0, 0, 0] = -1
    assert np.isnan(totals(grammar, words, LENGTHS, scores).log_partition).all()
    with pytest.raises(InputError, match=r"rules must have shape \(2, 4, 4\)"):
        totals(grammar._replace(rules=grammar.rules[:, 1:, 1:]), words, LENGTHS, scores)


def test_first_and_second_derivatives_are_those_of_enumeration():
    (grammar, words, scores), (change, _, shift) = example(), example(1)
    real = np.flatnonzero(LENGTHS > 1)

    def enumerated(step):
        moved = [a.astype(float) + step * b for a, b in zip(grammar, change)]
        spans = scores.astype(float) + step * shift
        return sum(
            oracle.log_partition(moved, words[i, : LENGTHS[i]], spans[i]) for i in real
        )

    def total(step):
        moved = jax.tree.map(lambda a, b: a + step * b, grammar, change)
        return dense.log_partition(moved, words, LENGTHS, scores + step * shift)[
            real
        ].sum()

    first, second = jax.jit(lambda x: jax.jvp(jax.grad(total), (x,), (1.0,)))(0.0)
    below, at, above = map(enumerated, np.array([-1e-4, 0, 1e-4]))
    assert first == pytest.approx((above - below) / 2e-4, rel=1e-3)
    assert second == pytest.approx((above - 2 * at + below) / 1e-8, rel=1e-3)


def test_a_long_sentence_does_not_underflow_and_keeps_no_pairs():
    k, n = 16, 120
    rules = np.full((k, k + 1, k + 1), 1e-3, np.float32)
    grammar = dense.Grammar(np.ones(k), rules, np.full((1, 1), 1e-20))
    batch = np.zeros((1, n), int), np.array([n]), np.zeros((1, n, n))
    program = dense.posterior.lower(grammar, *batch).compile()
    assert program(grammar, *batch).marginals.sum() == pytest.approx(n - 1, rel=1e-3)
    assert program.memory_analysis().temp_size_in_bytes < 10 * n * n * k * 4


def test_an_accelerator_gets_one_loop_over_widths():
    grammar, words, scores = example()
    gradient = jax.grad(lambda g: dense.log_partition(g, words, LENGTHS, scores).sum())
    lowering.assert_no_nested_loops(gradient, grammar)
