"""Most tests share one shape, since compiling takes nearly all of their time."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special

from spectral_jax.charts import spanning_trees
from spectral_jax.charts.dependencies import Scores
from spectral_jax.charts.semirings import LOG_ZERO
from spectral_jax.errors import InputError
from tests import lowering

N = 5
LENGTHS = np.array([0, 1, 2, 3, 4, *[N] * 27])
EVERY_ARC = np.ones((len(LENGTHS), N, N), bool)


@functools.cache
def trees(n):
    """Every list of heads with one root, from which each word can be reached."""

    def is_tree(heads):
        reached = {-1}
        for _ in heads:
            reached |= {word for word, head in enumerate(heads) if head in reached}
        return heads.count(-1) == 1 and len(reached) == n + 1

    return np.array(list(filter(is_tree, itertools.product(range(-1, n), repeat=n))))


def drawn(scale, seed=0):
    """`[sentence, head, dependent]` with the root last, and NaN where it is ignored."""
    table = np.random.default_rng(seed).uniform(-scale, scale, (len(LENGTHS), N + 1, N))
    for own, n in zip(table, LENGTHS):
        own[n:N] = own[:, n:] = own[range(N), range(N)] = np.nan
    return table.astype(np.float32)


def call(name, table, mask=EVERY_ARC, lengths=LENGTHS):
    scores = Scores(jnp.asarray(table[:, :N]), jnp.asarray(table[:, N]))
    found = getattr(spanning_trees, name)(scores, *map(jnp.asarray, (lengths, mask)))
    if name == "marginals":
        return np.concatenate([found.arcs, found.roots[:, None]], 1)
    return np.asarray(found)


def results(*args, **options):
    names = "log_partition", "marginals", "entropy", "best"
    return [call(name, *args, **options) for name in names]


def assert_as_enumerated(table, mask=EVERY_ARC):
    """Returns how many sentences have no tree."""
    allowed, treeless = table.astype(float), 0
    allowed[:, :N][~mask] = -np.inf
    for own, n, *found in zip(allowed, LENGTHS, *results(table, mask)):
        total, marginals, entropy, heads = found
        scores = own[trees(n), range(n)].sum(1) if n else np.zeros(1)
        assert (heads[n:] == -1).all()
        if not n or scores.max() == -np.inf:
            treeless += n > 0
            assert total == (np.float32(LOG_ZERO) if n else 0)
            assert np.isnan(entropy) if n else entropy == 0
            assert not marginals.any() and (heads == -1).all()
            continue
        chances, expected = scipy.special.softmax(scores), np.zeros_like(own)
        np.add.at(expected, (trees(n), range(n)), chances[:, None])
        assert total == pytest.approx(scipy.special.logsumexp(scores), 1e-6, 2e-5)
        np.testing.assert_allclose(marginals, expected, atol=5e-5)
        assert (marginals >= 0).all()
        assert entropy == pytest.approx(scipy.special.entr(chances).sum(), abs=1e-3)
        assert heads[:n].tolist() in trees(n)[scores == scores.max()].tolist()
    return treeless


@pytest.mark.parametrize("scale", [0, 1, 30, 50, 500])
def test_every_result_is_that_of_enumeration(scale):
    assert_as_enumerated(drawn(scale))


@pytest.mark.parametrize("scale", [1, 29, 50])
def test_ties_and_strong_cycles_lose_nothing(scale):
    assert_as_enumerated(scale * np.sign(drawn(1, seed=1) - 0.5))


def test_masks_and_infinities_forbid_arcs_and_may_leave_no_tree():
    table, random = drawn(3), np.random.default_rng(1)
    table[random.random(table.shape) < 0.3] = -np.inf
    assert 5 < assert_as_enumerated(table, random.random(EVERY_ARC.shape) < 0.6) < 25


def test_a_bad_sentence_spoils_itself_alone():
    table, lengths = drawn(1), LENGTHS.copy()
    clean = results(table)
    lengths[:2] = -1, N + 1
    assert np.isnan(
        call("log_partition", np.nan_to_num(table), lengths=lengths)[:2]
    ).all()
    table[2, 0, 1], table[3, N, 0] = np.nan, np.inf
    *numbers, heads = found = results(table, lengths=lengths)
    assert all(np.isnan(each[:4]).all() for each in numbers) and (heads[:4] == -2).all()
    for new, old in zip(found, clean):
        np.testing.assert_allclose(new[4:], old[4:], atol=2e-5)


def test_other_parts_and_wrong_shapes_are_refused():
    scores, lengths = Scores(jnp.zeros((1, 2, 2)), jnp.zeros((1, 2))), jnp.array([2])
    with pytest.raises(InputError, match="not stop, go or spans"):
        spanning_trees.best(scores._replace(spans=scores.arcs), lengths)
    with pytest.raises(InputError, match="arcs must have shape"):
        spanning_trees.marginals(scores, jnp.array([2, 2]))


def test_derivatives_under_vmap_are_the_marginals_and_their_covariance():
    arcs = jnp.asarray(np.nan_to_num(drawn(2)[-2:, None, :3, :3]))

    def total(arcs):
        scores = Scores(arcs, jnp.zeros((1, 3)))
        return spanning_trees.log_partition(scores, jnp.array([3]))[0]

    def both(arcs):
        return jax.jvp(jax.grad(total), (arcs,), (arcs,))

    parts = trees(3)[:, None, :] == np.arange(3)[:, None]
    for own, first, second in zip(arcs, *jax.jit(jax.vmap(both))(arcs)):
        scores = (parts * np.asarray(own)).sum((1, 2))
        chances = scipy.special.softmax(scores)
        moved = chances * (scores - chances @ scores)
        np.testing.assert_allclose(first[0], np.tensordot(chances, parts, 1), atol=1e-5)
        np.testing.assert_allclose(second[0], np.tensordot(moved, parts, 1), atol=1e-5)


def test_an_accelerator_gets_no_loop_inside_a_loop():
    scores = Scores(jnp.zeros((1, 3, 3)), jnp.zeros((1, 3)))
    for function in spanning_trees.marginals, spanning_trees.best:
        assert (
            lowering.loop_depth(function, scores, jnp.array([3]), platform="cuda") == 1
        )
