import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from spectral_jax.charts import tensors
from spectral_jax.errors import InputError
from tests.oracles import lpcfg as oracle

RULES = [(0, 1, 1), (0, 1, 3), (0, 2, 0), (0, 2, 3), (1, 2, 3), (1, 3, 1), (1, 0, 2)]
PLANTED = oracle.plant(RULES, symbols=4, words=3, m=2, seed=0)
GRAMMAR = tensors.Grammar(*PLANTED)
WORDS = (0, 2, 1, 1, 0)


def changed_basis():
    matrices = np.random.default_rng(1).normal(size=(4, 2, 2)) + np.array(
        [[0, 2], [-2, 0]]
    )
    changed = tensors.transform(GRAMMAR, jnp.asarray(matrices))
    assert (changed.binary < 0).any()
    return changed


@pytest.fixture(params=["probabilities", "theorem 1"])
def grammar(request):
    return GRAMMAR if request.param == "probabilities" else changed_basis()


def test_a_tree_has_the_sum_over_its_states(grammar):
    trees = oracle.trees(PLANTED, 0, WORDS)
    assert len(trees) > 10
    for tree in trees:
        arrays = tensors.Tree(*oracle.as_arrays(PLANTED, tree))
        actual = tensors.tree_probability(grammar, arrays).value
        np.testing.assert_allclose(actual, oracle.probability(PLANTED, tree), rtol=1e-3)


def test_a_tree_may_be_one_word():
    rooted = PLANTED._replace(root=np.full((4, 2), 0.125))
    tree = tensors.Tree(*oracle.as_arrays(rooted, (2, 1)))
    actual = tensors.tree_probability(tensors.Grammar(*rooted), tree).value
    np.testing.assert_allclose(actual, oracle.probability(rooted, (2, 1)), rtol=1e-5)


@pytest.mark.parametrize("length", [2, 3, 5])
def test_sentences_and_marginals_sum_over_trees_and_ignore_padding(grammar, length):
    total, shares = oracle.marginals(PLANTED, WORDS[:length])
    inputs = grammar, jnp.array(WORDS), jnp.array(length)
    np.testing.assert_allclose(
        tensors.sentence_probability(*inputs).value, total, rtol=1e-4
    )
    np.testing.assert_allclose(
        tensors.span_marginals(*inputs), oracle.as_chart(shares, 5, 4), atol=1e-4
    )


def test_a_sentence_without_a_tree_has_probability_zero_and_no_marginals():
    inputs = GRAMMAR, jnp.array(WORDS), jnp.array(1)
    assert tensors.sentence_probability(*inputs).value == 0
    assert not tensors.span_marginals(*inputs).any()


def test_a_negative_estimate_keeps_its_sign():
    inputs = jnp.array(WORDS), jnp.array(5)
    plain = tensors.sentence_probability(GRAMMAR, *inputs)
    negated = tensors.sentence_probability(
        GRAMMAR._replace(root=-GRAMMAR.root), *inputs
    )
    assert negated.value == -plain.value < 0


def test_a_long_sentence_stays_in_range_in_any_basis():
    words = jnp.array(list(itertools.islice(itertools.cycle(WORDS), 120)))
    plain, changed = (
        tensors.sentence_probability(g, words) for g in (GRAMMAR, changed_basis())
    )
    assert -1e4 < plain.log_magnitude < np.log(1e-45)
    np.testing.assert_allclose(changed, plain, rtol=1e-4)


def test_the_log_partition_has_the_derivatives_of_enumeration():
    def totals(binary):
        each = jax.vmap(tensors.log_partition, (None, None, 0))
        return each(
            GRAMMAR._replace(binary=binary), jnp.array(WORDS), jnp.array([2, 5])
        )

    oracle.check_derivatives(totals, PLANTED, [WORDS[:2], WORDS])


@pytest.mark.parametrize(
    ("changes", "words", "length"),
    [
        ({}, WORDS, 6),
        ({}, WORDS, -1),
        ({}, (0, 3, 1, 1, 0), 5),
        ({}, (0, -1, 1, 1, 0), 5),
        ({"rules": GRAMMAR.rules + 1}, WORDS, 5),
        ({"binary": GRAMMAR.binary * np.nan}, WORDS, 1),
        ({"lexical": np.where(GRAMMAR.lexical > 0.5, np.nan, 0.1)}, WORDS, 5),
    ],
)
def test_bad_input_gives_nan(changes, words, length):
    inputs = GRAMMAR._replace(**changes), jnp.array(words), jnp.array(length)
    assert np.isnan(tensors.sentence_probability(*inputs)).all()
    assert np.isnan(tensors.span_marginals(*inputs)).all()


@pytest.mark.parametrize("field", tensors.Tree._fields)
def test_a_tree_with_an_index_out_of_range_gives_nan(field):
    tree = tensors.Tree(*oracle.as_arrays(PLANTED, oracle.trees(PLANTED, 0, WORDS)[0]))
    tree = tree._replace(**{field: getattr(tree, field) + 7})
    assert np.isnan(tensors.tree_probability(GRAMMAR, tree).value)


def test_no_words_have_no_tree_whatever_the_padding():
    assert tensors.log_partition(GRAMMAR, jnp.full(5, 99), jnp.array(0)) == -np.inf


def test_marginals_under_vmap_are_those_of_each_sentence():
    batch = jnp.array([WORDS[:4], WORDS[1:]])
    found = jax.vmap(tensors.span_marginals, (None, 0))(GRAMMAR, batch)
    for marginals, words in zip(found, batch.tolist(), strict=True):
        expected = oracle.as_chart(oracle.marginals(PLANTED, words)[1], 4, 4)
        np.testing.assert_allclose(marginals, expected, atol=1e-5)


def test_a_grammar_whose_shapes_would_only_broadcast_is_refused():
    ones = np.ones((1, 1, 1, 1)), np.ones((1, 1, 2)), np.ones((1, 2))
    with pytest.raises(InputError, match="shape"):
        tensors.sentence_probability(
            tensors.Grammar(np.zeros((1, 3), int), *ones), np.zeros(2, int)
        )
