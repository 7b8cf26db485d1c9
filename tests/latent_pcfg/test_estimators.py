import collections
import itertools

import jax.numpy as jnp
import numpy as np
import pytest

import spectral_jax as sj
from experiments import lpcfg_sampling
from spectral_jax.charts import tensors
from spectral_jax.latent_pcfg import features
from spectral_jax.models import lpcfg
from tests.oracles import lpcfg as oracle

# No symbol derives itself, so the trees can be listed with their exact probabilities.
NAMES, WORDS = ["S", "X", "Y", "A", "B"], ["a", "b"]
RULES = [(0, 1, 2), (0, 2, 1), (0, 1, 3), (0, 4, 2), (0, 2, 2), (1, 2, 3), (1, 4, 2)]
RULES += [(1, 3, 4), (2, 3, 4), (2, 4, 4), (2, 4, 3)]
PLANTED = oracle.plant(RULES, symbols=5, words=2, m=2, seed=2)
UNSMOOTHED = {
    "models": 1,
    "smoothing": 0.0,
    "word_smoothing": 0.0,
    "min_rule_count": 0,
    "prune": 1e-8,
}
COUNTS = lpcfg.Config(estimator="counts", word_smoothing=0.0)
SENTENCE = (0, 1, 1, 0)


def as_sentence(tree):
    nodes = oracle.nodes(tree)
    leaves = [below for *_, below in nodes if len(below) == 2]
    return sj.Sentence(
        tuple(WORDS[word] for _, word in leaves),
        tuple(NAMES[symbol] for symbol, _ in leaves),
        tree=tuple(
            sj.Phrase(NAMES[a], i, j) for a, i, j, below in nodes if len(below) == 3
        ),
    )


@pytest.fixture(scope="module")
def population():
    trees = [
        tree
        for n in (3, 4, 5)
        for words in itertools.product(range(2), repeat=n)
        for tree in oracle.trees(PLANTED, 0, words)
    ]
    weights = np.array([oracle.probability(PLANTED, tree) for tree in trees])
    assert weights.sum() == pytest.approx(1)
    return [as_sentence(tree) for tree in trees], weights


def errors(model):
    """The relative error in one sentence's trees, and the worst in its marginals."""
    order = [NAMES.index(str(symbol)) for symbol in lpcfg.symbols(model)]
    learned = lpcfg.tensor_form(model, WORDS)
    rules = np.array(order)[learned.rules]
    back = np.argsort(order)
    learned = tensors.Grammar(
        rules, learned.binary, learned.lexical[:, back], learned.root[back]
    )
    total, shares = oracle.marginals(PLANTED, SENTENCE)
    wrong = sum(
        abs(
            tensors.tree_probability(
                learned, tensors.Tree(*oracle.as_arrays(learned, tree))
            ).value
            - oracle.probability(PLANTED, tree)
        )
        for tree in oracle.trees(PLANTED, 0, SENTENCE)
    )
    marginals = tensors.span_marginals(learned, jnp.array(SENTENCE))
    return float(wrong / total), np.abs(marginals - oracle.as_chart(shares, 4, 5)).max()


def own_view():
    def inside(bank):
        return [np.char.add("rule ", features.production(bank).astype(str))]

    return lpcfg.View(inside, lambda bank: [features.rule_above(bank)])


@pytest.mark.parametrize("m", [2, 4])
def test_exact_moments_give_exact_trees_marginals_and_scores(population, m):
    sentences, weights = population
    config = lpcfg.Config(m=m, **UNSMOOTHED)
    model = lpcfg.fit(config, sentences, views=[own_view()], weights=1e9 * weights)
    assert max(errors(model)) < 1e-5
    scored = lpcfg.score(model, [sj.Sentence(tuple(WORDS[i] for i in SENTENCE))])
    assert scored.value[0, 0] == pytest.approx(
        oracle.marginals(PLANTED, SENTENCE)[0], 1e-4
    )


def test_counts_are_the_relative_frequencies_which_miss_the_states(population):
    sentences, weights = population
    model = lpcfg.fit(COUNTS, sentences, weights=1e9 * weights)
    names, learned = (
        [str(s) for s in lpcfg.symbols(model)],
        lpcfg.tensor_form(model, WORDS),
    )
    rule = learned.rules.tolist().index([names.index(each) for each in "SXY"])
    expected = PLANTED.root[0] @ PLANTED.binary[0].sum(axis=(1, 2))
    assert learned.binary[rule].item() == pytest.approx(expected, 1e-5)
    assert errors(model)[0] > 0.1


def test_ten_thousand_times_the_trees_leave_about_a_hundredth_of_the_error(population):
    sentences, weights = population
    rng, found = np.random.default_rng(0), []
    for size in 10**4, 10**8:
        counts = rng.multinomial(size, weights)
        drawn = [each for each, count in zip(sentences, counts) if count]
        config = lpcfg.Config(m=2, **UNSMOOTHED)
        model = lpcfg.fit(config, drawn, views=[own_view()], weights=counts[counts > 0])
        found.append(errors(model)[0])
    assert 20 < found[0] / found[1] < 500


def test_sampled_trees_come_as_often_as_they_should(population):
    grammar, rng = tensors.Grammar(*PLANTED), np.random.default_rng(0)
    drawn = collections.Counter(lpcfg_sampling.sample(grammar, NAMES, WORDS, 2000, rng))
    found = np.array([drawn[each] for each in population[0]])
    expected = 2000 * population[1]
    assert found.sum() == 2000
    assert np.abs((found - expected) / np.sqrt(expected))[expected > 10].max() < 4


def test_em_climbs_to_a_better_fit_than_the_pcfg(population):
    sentences, weights = population
    steps = []
    config = lpcfg.Config(estimator="em", m=2, iterations=60, **UNSMOOTHED)
    model = lpcfg.fit(
        config, sentences, sj.progress.Run(steps.append), weights=1e4 * weights
    )
    curve = [step.objective for step in steps if getattr(step, "task", "") == "EM"][1:]
    assert np.diff(curve).min() > -1e-6
    plain = lpcfg.fit(COUNTS, sentences, weights=weights)
    assert curve[-1] > 0
    assert errors(model)[0] < errors(plain)[0] / 2


def test_a_feature_function_of_the_wrong_shape_is_refused(population):
    view = lpcfg.View(lambda bank: [bank.word], features.structure_outside)
    with pytest.raises(sj.InputError, match="one value for each node"):
        lpcfg.fit(lpcfg.Config(), population[0][:9], views=[view])
