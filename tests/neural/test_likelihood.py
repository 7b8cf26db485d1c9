import functools

import jax
import numpy as np
import optax
import pytest

from spectral_jax import neural
from spectral_jax.models.neural_pcfg import fitting
from spectral_jax.neural import memory, networks
from tests.oracles import neural as oracle

SIZES = {"states": 2, "preterminals": 2, "rank": 3, "dimension": 4}
V, WORDS, LENGTHS = 5, np.array([[1, 0, 4, 1], [3, 2, 9, -1], [2, 0, 0, 0]]), [4, 2, 1]


def random_weights(seed, rules, compound):
    form = neural.Architecture(
        rules=rules, compound=compound, latent=2, encoder=3, **SIZES
    )
    random, shapes = np.random.default_rng(seed), networks.shapes(form, V)
    return jax.tree.map(lambda u: random.uniform(-u.bound, u.bound, u.shape), shapes)


@pytest.mark.parametrize(
    ("rules", "compound"),
    [("dense", True), ("low-rank", False), ("independent", False)],
)
def test_the_loss_and_its_gradient_are_those_of_enumeration(rules, compound):
    weights, key = random_weights(0, rules, compound), jax.random.key(0)
    scores = np.random.default_rng(0).normal(size=(3, 4, 4))
    noise = np.asarray(jax.random.normal(key, (3, 2))) if compound else [None] * 3

    def enumerated(weights):
        sentences = zip(WORDS, LENGTHS[:2], scores, noise)
        return -np.mean(
            [oracle.log_likelihood(weights, w[:n], s, e) for w, n, s, e in sentences]
        )

    function = jax.jit(jax.value_and_grad(neural.loss))
    value, gradient = function(weights, key, WORDS, np.array(LENGTHS), scores)
    assert value == pytest.approx(enumerated(weights), rel=1e-5)
    for name, change in random_weights(1, rules, compound).items():
        above, below = (
            weights
            | {name: jax.tree.map(lambda a, b, s=s: a + s * b, weights[name], change)}
            for s in (1e-6, -1e-6)
        )
        slope = sum(jax.tree.leaves(jax.tree.map(np.vdot, gradient[name], change)))
        expected = (enumerated(above) - enumerated(below)) / 2e-6
        assert slope == pytest.approx(expected, rel=1e-3, abs=1e-5), name
    for lengths in [4, 3, 1], [4, 2, -1], [5, 2, 1]:
        assert np.isnan(function(weights, key, WORDS, np.array(lengths), scores)[0])


@pytest.mark.parametrize("rules", ["low-rank", "independent"])
def test_a_latent_vector_moves_factored_grammars_as_the_papers_do(rules):
    weights, z = random_weights(0, rules, True), np.array([0.5, -1.0])
    root, _, terminals = jax.device_get(
        jax.jit(neural.grammar)(weights, jax.numpy.array(z))
    )
    pairs = np.einsum("k,xk,yk->xy", root, terminals[:, 0], terminals[:, 1])
    root, rules, emissions = oracle.grammar(weights, z)
    expected = np.einsum(
        "a,abc,xb,yc->xy", root, rules[:, 2:, 2:], emissions, emissions
    )
    np.testing.assert_allclose(pairs, expected, rtol=1e-4)


def test_the_papers_dense_grammar_has_its_number_of_weights():
    form = neural.Architecture(rules="dense", states=30, preterminals=60, dimension=256)
    shapes = jax.eval_shape(
        lambda key: neural.init(key, form, 10_002), jax.random.key(0)
    )
    count = sum(each.size for each in jax.tree.leaves(shapes))
    assert count == 91 * 256 + 257 * (10 * 256 + 30 + 90**2 + 10_002)
    assert 3 * 4e-9 * count < memory.gigabytes(form, 10_002, 4, 40, training=True) < 1


@pytest.mark.parametrize("scale", [0.0, 0.1, 100.0])
def test_the_optimiser_clips_as_optax_does(scale):
    weights = {"a": np.zeros((2, 3), "f4"), "b": np.zeros(4, "f4")}
    plain = optax.chain(optax.clip_by_global_norm(3), optax.adam(0.1, b1=0.75))
    found = []
    for adam in plain, fitting.optimiser(0.1):
        state = adam.init(weights)
        for size in scale, -0.3:  # Adam's first step does not depend on the size.
            gradient = jax.tree.map(functools.partial(np.add, size), weights)
            updates, state = adam.update(gradient, state)
        found.append(updates["a"])
    np.testing.assert_allclose(*found, rtol=1e-5)


def test_second_derivatives_match_differences_of_the_gradient():
    form = neural.Architecture(
        compound=True,
        states=2,
        preterminals=2,
        rank=2,
        dimension=3,
        latent=2,
        encoder=2,
    )
    weights = neural.init(jax.random.key(0), form, 4)

    def loss(t):
        moved = jax.tree.map(lambda x: x * (1 + t), weights)
        words, lengths = np.array([[0, 3, 1]]), np.array([3])
        return neural.loss(moved, jax.random.key(1), words, lengths)

    both = jax.jit(jax.value_and_grad(jax.grad(loss)))
    (below, _), (_, second), (above, _) = map(both, (-0.001, 0.0, 0.001))
    np.testing.assert_allclose(second, (above - below) / 0.002, rtol=0.02)
