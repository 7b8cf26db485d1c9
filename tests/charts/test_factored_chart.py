import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from spectral_jax.charts import factored
from spectral_jax.charts.semirings import LOG_ZERO
from tests import lowering
from tests.oracles import factored as oracle

K, V, N = 2, 3, 6
LENGTHS = np.array([5, 2, 1, 4])
both_schedules = pytest.mark.parametrize("schedule", ["cpu", "wide"])


def random_grammar(random):
    children = random.dirichlet(np.ones(K + V), (2, K)).astype(np.float32)
    children = np.moveaxis(children, 2, 0)
    root = random.dirichlet(np.ones(K)).astype(np.float32)
    return factored.Grammar(root, children[:K], children[K:])


def example(seed=0):
    random = np.random.default_rng(seed)
    grammar, words = random_grammar(random), random.integers(V, size=(4, N))
    return grammar, words, random.normal(size=(4, N, N)).astype(np.float32)


def flat(tree):
    return np.concatenate([np.ravel(each) for each in jax.tree.leaves(tree)])


@both_schedules
def test_the_posterior_is_that_of_enumeration_whatever_the_padding(schedule):
    grammar, words, scores = example()
    words[0, 5], scores[1, 1, 1], scores[0, 1, 1] = 99, np.nan, -np.inf
    found = factored.posterior(grammar, words, LENGTHS, scores, schedule=schedule)
    counts = {name: np.zeros_like(each) for name, each in grammar._asdict().items()}
    for i in np.flatnonzero(LENGTHS > 1):
        trees = list(oracle.derivations(grammar, words[i, : LENGTHS[i]], scores[i]))
        total, by_state = sum(weight for weight, _, _ in trees), np.zeros((N, N, K))
        for weight, spans, rules in trees:
            for span, state in spans.items():
                by_state[span][state] += weight / total
            for name, index in rules:
                counts[name][index] += weight / total
        assert found.log_partition[i] == pytest.approx(np.log(total), abs=1e-4)
        np.testing.assert_allclose(found.marginals[i], by_state.sum(2), atol=1e-5)
        np.testing.assert_array_equal(found.states[i], by_state.argmax(2))
    assert found.log_partition[2] == np.float32(LOG_ZERO)
    for name, expected in counts.items():
        np.testing.assert_allclose(getattr(found.counts, name), expected, atol=1e-4)


@both_schedules
def test_derivatives_are_those_of_enumeration_even_at_zeros(schedule):
    grammar, words, scores = example()
    grammar.root[0] = grammar.phrases[1, 0, 0] = grammar.terminals[0, 1, 1] = 0
    other, _, other_scores = example(1)
    point, direction = (grammar, scores), (other, other_scores)
    share = np.float32([1, 2, 0, -0.5])

    def enumerated(step):
        moved = jax.tree.map(lambda x, d: x + step * d.astype(float), point, direction)
        return sum(
            share[i] * np.log(sum(weight for weight, _, _ in trees))
            for i in np.flatnonzero(share)
            for row in [words[i, : LENGTHS[i]]]
            for trees in [oracle.derivations(moved[0], row, moved[1][i])]
        )

    def total(point):
        return share @ factored.log_partition(
            point[0], words, LENGTHS, point[1], schedule=schedule
        )

    def slope(point):
        return jax.jvp(total, (point,), (direction,))[1]

    low, middle, high = map(enumerated, (-1e-5, 0, 1e-5))
    first, second = (high - low) / 2e-5, (high - 2 * middle + low) / 1e-10
    assert jax.jit(slope)(point) == pytest.approx(first, rel=1e-3)
    gradient = jax.jit(jax.grad(total))(point)
    assert flat(gradient) @ flat(direction) == pytest.approx(first, rel=1e-3)
    if schedule == "cpu":  # Its higher derivatives are those of the plain form.
        curvature = jax.jit(jax.grad(slope))(point)
        assert flat(curvature) @ flat(direction) == pytest.approx(second, rel=1e-2)


def test_vmap_gives_each_sentence_a_grammar_of_its_own():
    _, words, scores = example()
    grammars = [example(seed)[0] for seed in range(4)]
    stacked = jax.tree.map(lambda *each: np.stack(each), *grammars)
    gradient = jax.grad(lambda *each: factored.log_partition(*each)[0])
    found = jax.vmap(gradient)(
        stacked, words[:, None], LENGTHS[:, None], scores[:, None]
    )
    for i, grammar in enumerate(grammars):
        only = LENGTHS * (np.arange(4) == i)
        counts = factored.posterior(grammar, words, only, scores, schedule="cpu").counts
        own = flat([each[i] for each in found])
        np.testing.assert_allclose(own * flat(grammar), flat(counts), atol=1e-5)


def test_bad_input_gives_nan():
    grammar, words, scores = example()
    run = functools.partial(factored.posterior, schedule="cpu")
    found = run(grammar, words, np.array([N + 1, -1, 0, 4]), scores)
    assert np.isnan(found.log_partition).tolist() == [True, True, False, False]
    assert np.isnan(found.marginals[:2]).all() and np.isnan(found.counts.root).all()
    broken = grammar._replace(root=np.float32([np.nan, 1]))
    assert np.isnan(run(broken, words, LENGTHS, scores).log_partition).all()
    scores[0, 1, 1], words[1, 0], words[3, 3] = np.nan, V, -1
    totals = factored.log_partition(grammar, words, LENGTHS, scores)
    assert np.isnan(totals).tolist() == [True, True, False, True]


def test_an_accelerator_gets_flat_loops():
    grammar, words, scores = example()

    def total(grammar, scores):
        return factored.log_partition(grammar, words, LENGTHS, scores).sum()

    gradient = jax.jit(jax.grad(total, (0, 1)))
    lowering.assert_no_nested_loops(gradient, grammar, scores)
    lowering.assert_no_nested_loops(factored.posterior, grammar, words, LENGTHS, scores)


def test_the_plain_gradient_keeps_a_few_charts_and_not_one_for_each_width():
    k, b, n = 512, 4, 40
    shapes = (k,), (k, 2, k), (V, 2, k)
    grammar = factored.Grammar(*(np.zeros(each, np.float32) for each in shapes))
    batch = np.zeros((b, n), int), np.full(b, n), np.zeros((b, n, n), np.float32)

    def total(grammar, *batch):
        return factored.log_partition(grammar, *batch, schedule="wide").sum()

    program = jax.jit(jax.grad(total)).lower(grammar, *batch).compile()
    assert program.memory_analysis().temp_size_in_bytes < 16 * b * n * n * k * 4


def test_float64_is_kept_in_64_bit_mode():
    grammar, words, scores = example()
    with jax.enable_x64():
        exact = jax.tree.map(jnp.float64, grammar)
        found = factored.posterior(exact, words, LENGTHS, scores)
    trees = oracle.derivations(grammar, words[0, :5], scores[0].astype(float))
    expected = np.log(sum(weight for weight, _, _ in trees))
    assert np.asarray(found.log_partition)[0] == pytest.approx(expected, abs=1e-12)


def test_long_sentences_and_wide_scores_stay_in_range():
    random, n = np.random.default_rng(1), 120
    grammar, words = random_grammar(random), random.integers(V, size=(1, n))
    scores = random.choice(np.float32([-50, 0, 50]), (1, n, n))
    found = factored.posterior(grammar, words, np.array([n]), scores)
    assert np.isfinite(found.log_partition).all()
    assert found.marginals.sum() == pytest.approx(n - 1, rel=1e-2)
    assert found.counts.terminals.sum() == pytest.approx(n, rel=1e-2)
