import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from spectral_jax.charts import spans
from spectral_jax.charts.semirings import LOG_ZERO
from tests.oracles import trees

N = 9
LENGTHS = jnp.array([1, 2, 7, 3, 9, 0])
ANY = jnp.ones((len(LENGTHS), N, N), bool)


def draw(seed, scale=1.0):
    return scale * jax.random.uniform(jax.random.key(seed), ANY.shape, minval=-1)


def sentences(scores):
    for row, length in enumerate(LENGTHS[:-1].tolist()):
        yield row, trees.span_trees(length), {"spans": np.asarray(scores[row])}


@pytest.mark.parametrize("schedule", ["auto", "wide"])
@pytest.mark.parametrize("scale", [2.0, 50.0])
def test_totals_and_marginals_equal_enumeration(scale, schedule):
    scores = draw(0, scale)
    totals, marginals = spans.expectations(scores, LENGTHS, ANY, schedule)
    for row, every, tables in sentences(scores):
        total, counts = trees.expect(every, tables)
        assert totals[row] == pytest.approx(total, rel=1e-5, abs=1e-5)
        np.testing.assert_allclose(marginals[row], counts["spans"], atol=scale * 4e-6)
    assert totals[-1] == 0 and not marginals[-1].any()


def test_best_and_minimum_risk_trees_equal_enumeration():
    scores = draw(1, 2.0)
    best = spans.best(scores, LENGTHS, ANY)
    safest = spans.minimum_risk(scores, LENGTHS, ANY)
    for row, every, tables in sentences(scores):
        assert (best[row] == trees.winner(every, tables)["spans"]).all()
        expected = trees.expect(every, tables)[1]
        assert (safest[row] == trees.winner(every, expected)["spans"]).all()
    assert (best != safest).any() and not best[-1].any()


def test_a_mask_and_minus_infinity_both_forbid_a_span():
    scores, mask = draw(2).at[:, 1, 1].set(9), ANY.at[:, 1, 1].set(False)
    forbidden = jnp.where(mask, scores, -jnp.inf)
    for arguments in [(scores, LENGTHS, mask), (forbidden, LENGTHS, ANY)]:
        _, marginals = spans.expectations(*arguments)
        for row, every, tables in sentences(forbidden):
            expected = trees.expect(every, tables)[1]["spans"]
            np.testing.assert_allclose(marginals[row], expected, atol=1e-5)
        assert not spans.best(*arguments)[:, 1, 1].any()
        assert not spans.minimum_risk(*arguments)[:, 1, 1].any()


def test_a_sentence_with_no_allowed_tree_has_no_spans():
    mask = ANY.at[2, :, 1].set(False)
    totals, marginals = spans.expectations(draw(3), LENGTHS, mask)
    assert totals[2] == np.float32(LOG_ZERO) and not marginals[2].any()
    assert spans.best(draw(3), LENGTHS, mask).sum((1, 2)).tolist() == [
        1,
        3,
        0,
        5,
        17,
        0,
    ]


def test_padding_is_ignored_even_if_it_is_not_a_number():
    scores = draw(4)
    inside = np.add.outer(range(N), range(N)) < np.asarray(LENGTHS)[:, None, None]
    dirty = spans.expectations(jnp.where(inside, scores, jnp.nan), LENGTHS, ANY)
    jax.tree.map(
        np.testing.assert_array_equal, dirty, spans.expectations(scores, LENGTHS, ANY)
    )


def test_ties_give_the_right_branching_tree():
    tree = spans.best(draw(0, 0.0), LENGTHS, ANY)[4]
    assert np.argwhere(tree[:, 1:]).tolist() == [[i, 7 - i] for i in range(8)]


def test_vmap_and_two_orders_of_grad():
    scores, losses = draw(5)[:2, :4, :4], np.asarray(draw(6)[0, :4, :4])
    four = jnp.array([4])

    def loss(scores):
        risk = (spans.marginals(scores[None], four)[0] * losses).sum()
        return risk + 3 * spans.log_partition(scores[None], four)[0]

    slopes = jax.jit(jax.vmap(jax.grad(loss)))(scores)
    every = trees.span_trees(4)
    risks = trees.scores_of(every, {"spans": losses})
    for slope, table in zip(slopes, np.asarray(scores)):
        weights = np.exp(trees.scores_of(every, {"spans": table}))
        weights /= weights.sum()
        centred = weights * (risks - weights @ risks + 3)
        expected = trees.counts_of(every, centred, {"spans": table})["spans"]
        np.testing.assert_allclose(slope, expected, atol=1e-5)


def test_a_batch_of_several_tiles_equals_its_sentences_alone():
    scores, copies = np.asarray(draw(7)), 1001
    many = np.tile(scores, (copies, 1, 1))[1:], np.tile(LENGTHS, copies)[1:]
    expected = np.tile(spans.marginals(scores, LENGTHS, ANY), (copies, 1, 1))[1:]
    np.testing.assert_allclose(spans.marginals(*many), expected, atol=1e-6)


def test_a_hundred_words_with_scores_of_fifty():
    signs = jax.random.rademacher(jax.random.key(0), (100, 100))
    scores = 50.0 * jnp.stack([0 * signs, signs])
    totals, marginals = spans.expectations(scores, jnp.array([100, 100]))
    assert totals[0] == pytest.approx(math.log(math.comb(198, 99) // 100), rel=1e-6)
    assert np.isfinite(totals).all()
    np.testing.assert_allclose(marginals[:, :, 0], 1, atol=5e-3)
