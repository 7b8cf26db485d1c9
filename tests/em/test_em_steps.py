import itertools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from spectral_jax import batching
from spectral_jax.charts import dependencies
from spectral_jax.em import ccm, dmv, dmv_ccm, loglinear, yields
from tests.oracles import em as oracle

TAGS = 3
ROWS = [[0, 1, 2, 0, 1], [2, 0], [1, 1, 0, 1], [2]]
PADDED = batching.Batch(range(4), n=5, size=5)
TRIE = yields.collect(ROWS)
YIELDS = len(TRIE.last)
NUMBER = {tuple(yields.spell(TRIE, y)): y for y in range(yields.EMPTY, YIELDS)}
KEY = jax.random.key(0)


def dmv_batch(rows, padded):
    return dmv.Batch(padded.pad(rows), padded.take(list(map(len, rows))))


def ccm_batch(trie=TRIE):
    return ccm.Batch(*dmv_batch(ROWS, PADDED)[:2], *yields.number(trie, ROWS, [PADDED]))


def logs(params):
    tables = {name: np.asarray(x, float) for name, x in params._asdict().items()}
    is_dmv = isinstance(params, dmv.Params)
    return jax.tree.map(np.log, tables) if is_dmv else tables


def assert_agrees(log_likelihood, counts, expected):
    assert log_likelihood == pytest.approx(expected[0], rel=1e-5)
    assert counts.keys() == expected[1].keys()
    for name, table in counts.items():
        np.testing.assert_allclose(table, expected[1][name], atol=1e-4, err_msg=name)


def test_dmv_counts_equal_enumeration():
    params = dmv.init("random", [], TAGS, key=KEY)
    log_likelihood, counts = dmv.e_step(params, dmv_batch(ROWS, PADDED))
    expected = oracle.e_step(logs(params), map(oracle.dmv_analyses, ROWS))
    assert_agrees(log_likelihood, counts._asdict(), expected)


def test_ccm_counts_equal_enumeration_under_a_users_jit():
    params = ccm.init("random", [], YIELDS, TAGS, key=KEY)
    log_likelihood, counts = jax.jit(ccm.e_step)(params, ccm_batch())
    analyses = [oracle.ccm_analyses(row, NUMBER, TAGS) for row in ROWS]
    assert_agrees(
        log_likelihood, counts._asdict(), oracle.e_step(logs(params), analyses)
    )


@pytest.mark.parametrize("head_choice", [False, True])
def test_the_products_counts_equal_enumeration(head_choice):
    batch = dmv_ccm.Batch(dmv_batch(ROWS, PADDED), ccm_batch())
    params = dmv_ccm.init("random", [batch], YIELDS, TAGS, key=KEY)
    log_weight, counts = dmv_ccm.e_step(params, batch, head_choice=head_choice)
    analyses = [oracle.product_analyses(row, NUMBER, TAGS, head_choice) for row in ROWS]
    expected = oracle.e_step(logs(params.dmv) | logs(params.ccm), analyses)
    assert_agrees(log_weight, counts.dmv._asdict() | counts.ccm._asdict(), expected)


def test_the_split_start_is_the_process_of_random_cuts():
    chances = np.asarray(ccm.split_marginals(ccm_batch()))
    for row, tags in enumerate(ROWS):
        for start, extent in itertools.product(range(5), repeat=2):
            span = start, start + extent + 1
            expected = oracle.split_chance(span, 0, len(tags))
            assert chances[row, start, extent] == pytest.approx(expected)


def test_ccm_adds_two_and_eight():
    counts = ccm.Params(jnp.array([[6.0, 0], [0, 16]]), jnp.zeros((1, 1, 2)))
    np.testing.assert_allclose(
        np.exp(ccm.m_step(counts).yields), [[0.8, 0.25], [0.2, 0.75]], rtol=1e-6
    )


def test_the_harmonic_start_prefers_near_heads():
    batch = dmv_batch([[0, 1, 2]], batching.Batch([0], n=5, size=5))
    params = dmv.init("harmonic", [batch], TAGS)
    near, far = 1 / 2, (1 / 3) / (1 / 2 + 1 / 3)
    expected = np.array([0, near, far]) / (near + far)
    np.testing.assert_allclose(params.attach[0, dmv.RIGHT], expected, rtol=1e-6)
    np.testing.assert_allclose(params.root, 1 / 3, rtol=1e-6)


def test_the_trie_numbers_each_frequent_yield_once():
    seen = [tuple(r[i:j]) for r in ROWS for j in range(len(r) + 1) for i in range(j)]
    assert len(NUMBER) == YIELDS - 1 and NUMBER.keys() == {(), *seen}
    trie = yields.collect(ROWS, min_count=2)
    numbers = ccm_batch(trie).yields
    for row, tags in enumerate(ROWS):
        for start, end in itertools.combinations(range(len(tags) + 1), 2):
            frequent = seen.count(tuple(tags[start:end])) >= 2
            spelt = yields.spell(trie, int(numbers[row, start, end - start - 1]))
            assert spelt == (tags[start:end] if frequent else [])


def test_the_loglinear_gradient_is_that_of_the_marginal_likelihood():
    trie, random = yields.collect(ROWS, min_count=2), np.random.default_rng(0)
    batch = loglinear.lump(ccm_batch(trie), len(trie.last), TAGS)
    support = loglinear.support(trie, np.full((TAGS + 1, TAGS + 1), 2.0))
    draw = lambda zeros: random.normal(size=zeros.shape)  # noqa: E731
    weights, direction = (jax.tree.map(draw, loglinear.init(support)) for _ in "ab")
    e_step = jax.jit(ccm.e_step)

    def at(step):
        moved = jax.tree.map(lambda w, d: w + step * d, weights, direction)
        return e_step(loglinear.tables(moved, support), batch)

    slope = loglinear.gradient(weights, support, at(0)[1])
    numerical = float(at(0.01)[0] - at(-0.01)[0]) / 0.02
    assert float(sum(map(jnp.vdot, slope, direction))) == pytest.approx(
        numerical, rel=2e-3
    )
    first, last = (np.asarray(each)[batch.yields[0, 0, 1]] for each in support[:2])
    assert (first, last) == (0, 1)


BIG = batching.Batch(range(2000), n=8, size=2000)


def test_dmv_is_a_distribution_over_sentences():
    random = np.random.default_rng(0)
    go = random.uniform(0.05, 0.15, (2, 2, 2))
    params = dmv.init("random", [], 2, key=KEY)
    params = params._replace(valence=np.stack([go, 1 - go], -1))
    rows = [r for n in range(1, 9) for r in itertools.product(range(2), repeat=n)]
    batch = dmv_batch(rows, BIG._replace(indices=range(len(rows))))
    totals, _ = dependencies.expectations(dmv.scores(params, batch), batch.lengths)
    mass = np.cumsum(np.bincount(batch.lengths, np.exp(totals))[1:])
    assert (np.diff(mass) > 0).all() and mass[0] < 0.9 and 0.999 < mass[-1] < 1 + 1e-6


def test_dmv_recovers_planted_parameters_from_the_harmonic_start():
    verb, noun, determiner = np.eye(3)
    root = verb
    attach = np.array([[noun, noun], [determiner, noun], [verb, verb]])
    go = np.zeros((3, 2, 2))
    go[0], go[1, dmv.LEFT] = [[0.9, 0], [0.6, 0.3]], [0.5, 0]
    valence, random = np.stack([go, 1 - go], -1), np.random.default_rng(0)
    rows = (oracle.sample_dmv(root, attach, valence, random) for _ in range(2100))
    batch = dmv_batch([row for row in rows if len(row) <= 8], BIG)
    params = dmv.init("harmonic", [batch], TAGS)
    for _ in range(150):
        params = dmv.m_step(dmv.e_step(params, batch)[1])
    np.testing.assert_allclose(params.root, root, atol=0.05)
    np.testing.assert_allclose(params.valence[:, :, 0, dmv.GO], go[..., 0], atol=0.05)
    used = go[..., 0] > 0
    np.testing.assert_allclose(params.attach[used], attach[used], atol=0.05)


def test_several_batches_add_up_and_no_argument_is_deleted():
    batch = jax.device_put(dmv_ccm.Batch(dmv_batch(ROWS, PADDED), ccm_batch()))
    params = dmv_ccm.init("random", [batch], YIELDS, TAGS, key=KEY)
    for module, *own in (ccm, params.ccm, batch.ccm), (dmv_ccm, params, batch):
        once, twice = module.e_step(*own), module.e_step(*own, own[1])
        doubled = jax.tree.map(lambda x: 2 * x, once)
        chex.assert_trees_all_close(twice, doubled, rtol=1e-5)
    counts = ccm.zeros(params.ccm)
    more = ccm.accumulate(counts, batch.ccm, ccm.split_marginals(batch.ccm))
    assert counts.yields.sum() == 0 < more.yields.sum()
