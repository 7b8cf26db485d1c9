import functools
import itertools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from spectral_jax import tree_metric
from spectral_jax.models.spectral import fitting
from spectral_jax.progress import Run
from spectral_jax.tree_metric import (
    _cpu,
    distances,
    minimal_tree,
    moments,
    smoothing,
    spectra,
)
from tests import dispatches, lowering
from tests.oracles import tree_metric as oracle

P, GAPS = 4, 7
VECTORS = np.random.default_rng(0).normal(0.5, 1, (9, P)).astype(np.float32)
table_of = functools.partial(tree_metric.distance_table, m=2, num_tags=4, max_gap=GAPS)


def estimate(corpus, gammas, max_gap, back_off):
    """Gives every token a word type, and so a vector, of its own."""
    tags = np.concatenate([tags for tags, _ in corpus])
    following = np.concatenate([np.arange(len(tags))[::-1] for tags, _ in corpus])
    vectors = np.concatenate([vectors for _, vectors in corpus], dtype=np.float32)
    tokens = moments.FlatCorpus(np.arange(len(tags)), tags, following)
    return fitting.estimate(tokens, vectors, gammas, max_gap, float(back_off), Run())


@pytest.fixture(scope="module")
def padded():
    """Words, tags and lengths. Tag 3 never occurs, and the padding is out of range."""
    random, shape = np.random.default_rng(0), (150, GAPS + 1)
    lengths = random.integers(2, GAPS + 2, size=shape[0])
    real = np.arange(shape[1]) < lengths[:, None]
    words, tags = (np.where(real, random.integers(k, size=shape), 99) for k in (9, 3))
    return words, tags, lengths


@pytest.fixture(scope="module")
def corpus(padded):
    return [(tags[:n], VECTORS[words[:n]]) for words, tags, n in zip(*padded)]


@pytest.fixture(scope="module")
def sums(padded):
    tokens = moments.tokens_of(*padded)
    return jax.jit(lambda v: moments.of(tokens, v, num_tags=3, max_gap=GAPS))(VECTORS)


@pytest.mark.parametrize("gamma", [0.1, 0.4, 2.0])
def test_smoothed_moments_are_those_of_algorithm_1(corpus, sums, gamma):
    actual = np.asarray(jax.jit(smoothing.covariances)(sums, gamma)[0])
    np.testing.assert_allclose(
        actual[1, 1, 0], oracle.second_moment(corpus, 1), atol=1e-5
    )
    tags = [0, 2, 1, 1, 0, 2]
    for j, k in itertools.combinations(range(len(tags)), 2):
        expected = oracle.smoothed_covariance(corpus, tags, j, k, gamma)
        found = actual[tags[j], tags[k], k - j]
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("matrices", [None, 1000, 4 * GAPS])
def test_without_back_off_distances_are_equation_5(corpus, sums, matrices, monkeypatch):
    monkeypatch.setattr(fitting, "_matrices_per_call", lambda p: matrices)
    if matrices:
        _, found = estimate(corpus, [0.9, 0.4], GAPS, 0)
    else:
        found = jax.jit(spectra.of)(sums, 0.4)
    tags, table = [2, 0, 0, 1, 2], distances.table(jax.device_get(found), 2, 0.0)
    (actual,) = distances.between_words(table, np.array([tags]))
    for j, k in itertools.combinations(range(len(tags)), 2):
        expected = oracle.spectral_distance(
            oracle.smoothed_covariance(corpus, tags, j, k, 0.4),
            oracle.second_moment(corpus, tags[j]),
            oracle.second_moment(corpus, tags[k]),
            m=2,
        )
        assert actual[j, k] == actual[k, j] == pytest.approx(expected, abs=1e-3)


def test_far_words_get_the_last_gap_and_unknown_tags_nan():
    table = np.arange(8, dtype=np.float32).reshape(2, 2, 2)
    tags = np.array([[1, 0, 0, 1], [0, 2, -1, 1]])
    known, unknown = distances.between_words(table, tags)
    np.testing.assert_array_equal(known[0], [0, 2, 6, 7])
    np.testing.assert_array_equal(unknown[:, 0], [0, np.nan, np.nan, 5])


def test_the_table_is_the_same_under_vmap_and_ignores_lone_words(padded):
    gammas = jnp.array([0.1, 0.4, 2.0])
    tables = jax.jit(jax.vmap(lambda gamma: table_of(*padded, VECTORS, gamma)))(gammas)
    assert tables.shape == (3, GAPS, 4, 4)
    assert np.abs(tables[0] - tables[1]).max() > 1e-3
    np.testing.assert_allclose(tables[1], table_of(*padded, VECTORS, 0.4), atol=1e-5)
    words, tags, lengths = padded
    lone, none = (
        table_of(words, tags, np.where(lengths < 5, k, lengths), VECTORS, 0.4)
        for k in (1, 0)
    )
    np.testing.assert_array_equal(lone, none)


def test_the_cpu_kernel_gives_the_plain_moments(padded, sums):
    tokens = jax.device_get(moments.tokens_of(*padded))
    buckets = np.array([[3, 0, 3], [3, 3, 3], [2, 3, 1]], np.uint8)
    for by_bucket in moments.by_bucket, _cpu.by_bucket:
        found = by_bucket(tokens, VECTORS, buckets, size=3, max_gap=GAPS)
        for actual, expected in zip(found, jax.device_get(sums)):
            wanted = expected[[0, 2, 2], [1, 2, 0]]
            np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-4)


def test_an_accelerator_gets_the_spectra_of_a_cpu_even_in_shards(corpus, monkeypatch):
    expected = estimate(corpus, [0.2, 0.9], 5, 1)
    monkeypatch.setattr(fitting, "_FLOATS_PER_CALL", 301 * P)
    with dispatches.as_accelerator():
        found = estimate(corpus, [0.2, 0.9], 5, 1)
    for actual, wanted in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-5)


def test_singular_values_by_eigenvalues_keep_the_small_ones():
    random = np.random.default_rng(0)
    u, v = np.linalg.qr(random.normal(size=(2, 3, P, P)))[0]
    planted = np.array([[1, 0.1, 1e-3, 1e-5], [2, 2, 0, 0], [0, 0, 0, 0]])
    matrices = jnp.array(u * planted[:, None] @ v)
    found = jax.jit(spectra._by_eigenvalues)(matrices)
    np.testing.assert_allclose(found, planted, atol=1e-6)
    slope = jax.jit(jax.grad(lambda x: spectra._by_eigenvalues(x).sum()))(matrices)
    assert np.isfinite(slope).all()


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_an_accelerator_decomposes_all_matrices_of_a_bandwidth_at_once(sums, platform):
    arguments = fitting._decompose, sums, np.array([0.2, 0.4])
    text = lowering.lower(*arguments, platform=platform).as_text()
    (call,) = re.findall(r"custom_call @(?:Eigh|cusolver).*", text)
    assert f"tensor<3x3x{GAPS + 1}x{2 * P}x{2 * P}xf32>" in call
    assert "stablehlo.case" not in text and "f64" not in text
    assert lowering.loop_depth(*arguments, platform=platform) == 1  # Over bandwidths.


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_an_accelerator_sums_the_moments_in_one_loop_over_gaps(padded, platform):
    by_bucket = functools.partial(moments.by_bucket, size=9, max_gap=GAPS)
    arguments = moments.tokens_of(*padded), VECTORS, np.arange(9).reshape(3, 3)
    assert lowering.loop_depth(by_bucket, *arguments, platform=platform) == 1


def test_gradients_are_right_and_stay_finite_at_equal_and_zero_singular_values(padded):
    def total(vectors):
        return table_of(*padded, vectors, 0.4).mean()

    slope = jax.jit(jax.grad(total))
    step = 1e-2 * np.random.default_rng(1).normal(size=VECTORS.shape).astype("f4")
    change = float(total(VECTORS + step) - total(VECTORS - step)) / 2
    assert np.vdot(slope(VECTORS), step) == pytest.approx(change, rel=0.05)
    for vectors in np.eye(9, P), np.zeros((9, P)), np.ones((9, P)), np.eye(9, P) * 1e-3:
        assert np.isfinite(slope(vectors.astype("f4"))).all()


@pytest.mark.parametrize(
    ("argument", "value"),
    [(0, 9), (0, -1), (1, 4), (1, -1), (2, GAPS + 2), (2, -1), (3, np.nan), (4, 0)],
)
def test_bad_input_gives_no_distances(padded, argument, value):
    arguments = [np.array(each) for each in (*padded, VECTORS, 0.4)]
    arguments[argument].flat[0] = value
    *arrays, gamma = arguments
    assert np.isnan(table_of(*arrays, float(gamma))).all()


@pytest.mark.parametrize("back_off", [0.0, 1.0])
def test_unseen_rare_and_low_rank_pairs_get_the_pooled_distance(corpus, back_off):
    once = (np.array([3, 4]), np.eye(P)[:2])
    silent = (np.array([5, 5, 0]), np.zeros((3, P)))
    (found,) = estimate([*corpus, once, silent], [0.4], 30, back_off)
    table = np.asarray(distances.table(found, P, back_off))
    assert np.isfinite(table).all()
    pooled = table[:, -1, -1]
    np.testing.assert_allclose(table[:, 4, 3], pooled)
    np.testing.assert_allclose(table[:, 5, 0], pooled, rtol=1e-5)
    assert table[0, :3, :3].min() < pooled[0] < table[0, :3, :3].max()
    assert pooled[-1] == pooled[-2]


def test_back_off_removes_the_false_closeness_of_a_rare_pair():
    random = np.random.default_rng(1)
    independent = [
        (np.array(tags), random.normal(size=(2, P)) + 3 * np.eye(P)[0])
        for tags, count in [((0, 0), 5000), ((1, 1), 5000), ((0, 1), 20)]
        for _ in range(count)
    ]
    (found,) = estimate(independent, [0.4], 1, 0)
    plain, corrected = (distances.table(found, 3, x)[0] for x in (0.0, 1.0))
    assert plain[0, 0] - plain[0, 1] > 3
    assert abs(corrected[0, 0] - corrected[0, 1]) < 0.1


def test_theorem_1_enough_samples_recover_the_tree():
    random, n, m = np.random.default_rng(2), 7, 2
    recovered = {10: 0, 20_000: 0}
    for samples, _ in itertools.product(recovered, range(6)):
        tree = oracle.random_tree(random, 0, n)
        words = oracle.sample_linear_tree(tree, random, samples, m, P)
        (found,) = estimate([(np.arange(n), each) for each in words], [0.4], n, 1)
        d = distances.between_words(distances.table(found, m), np.arange(n)[None])
        top = jnp.array([len(oracle.leaves(tree[0]))])
        (chart,) = minimal_tree.quartic(d, jnp.array([n]), top, jnp.zeros_like(d))
        spans = {(i, i + w + 1) for i, w in np.argwhere(chart)}
        recovered[samples] += spans == oracle.spans(tree)
    assert recovered[10] < recovered[20_000] == 6
