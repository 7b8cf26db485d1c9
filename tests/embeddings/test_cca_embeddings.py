import numpy as np
import pytest
import scipy.sparse

from spectral_jax import InputError
from spectral_jax.embeddings import cca
from tests.oracles import cca as oracle


@pytest.mark.parametrize("types", [400, 20], ids=["iterative", "dense"])
@pytest.mark.parametrize(("method", "steps"), [(cca.one_step, 1), (cca.two_step, 2)])
def test_vectors_equal_those_of_a_dense_svd(method, steps, types):
    random, dimension = np.random.default_rng(0), 3
    shapes = ["dnv", "danv", "dnvdn", "nvdan"]
    rows = [
        [f"{kind}{random.zipf(1.1) % types}" for kind in random.choice(shapes)]
        for _ in range(1000)
    ] + [["d1", "quokka"], []]
    words, vectors = method(rows, dimension)
    assert "quokka" not in words and vectors.shape == (len(words) + 1, dimension)
    expected = oracle.similarities(rows, words, dimension, steps)
    np.testing.assert_allclose(vectors @ vectors.T, expected, atol=5e-3)


@pytest.mark.parametrize(
    "values",
    [
        np.linspace(1, 0.5, 600),
        np.repeat([1, 0.5, 0], [5, 3, 592]),
        0.5 ** np.arange(600),
    ],
    ids=["flat", "repeated and of low rank", "steep"],
)
def test_planted_singular_vectors_are_found(values):
    random = np.random.default_rng(0)
    planted = np.linalg.qr(random.normal(size=(600, 600)))[0]
    table = scipy.sparse.csr_array((planted * np.sqrt(values)).astype(np.float32))
    found = cca.directions(table, 8)
    np.testing.assert_allclose(found.T @ found, np.eye(8), atol=1e-4)
    assert np.abs(planted[:, 8:].T @ found).max() < 5e-3


def test_words_that_are_all_alike_get_the_same_vectors_each_time():
    rows = [[f"w{i}"] * 2 for i in range(600)]
    np.testing.assert_array_equal(cca.one_step(rows)[1], cca.one_step(rows)[1])


def test_a_size_past_the_limits_is_refused(monkeypatch):
    rows = [[f"w{i}"] * 2 for i in range(600)]
    with pytest.raises(InputError, match="601 numbers are past the limit of 521"):
        cca.one_step(rows, 1000)
    monkeypatch.setattr(cca, "_MOST_NUMBERS", 6000)
    with pytest.raises(InputError, match="at most 10 numbers each; lower --dimension"):
        cca.two_step(rows, 11)


@pytest.mark.parametrize("method", [cca.one_step, cca.two_step])
@pytest.mark.parametrize("rows", [[["hush"]], [["owls", "hunt"]] * 2])
def test_a_tiny_corpus_gets_finite_vectors(method, rows):
    words, vectors = method(rows, 50)
    assert len(vectors) == len(words) + 1
    assert np.isfinite(vectors).all() and vectors[0].any()
