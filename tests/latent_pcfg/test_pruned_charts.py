"""The coarse chart, the hyperedges that it leaves, and the latent pass over them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax.charts import forests, pcfg
from spectral_jax.corpus import sample
from spectral_jax.errors import InputError
from spectral_jax.latent_pcfg import decoding, ensemble, pruning
from spectral_jax.latent_pcfg.binarisation import Symbol
from spectral_jax.latent_pcfg.grammar import Skeleton
from tests import lowering
from tests.oracles import lpcfg as oracle

RULES = [(0, 1, 1), (0, 1, 3), (0, 2, 0), (0, 2, 3), (1, 2, 3), (1, 3, 1), (1, 0, 2)]
PLAIN = oracle.plant(RULES, symbols=4, words=3, m=1, seed=3)
LATENT = oracle.plant(RULES, symbols=4, words=3, m=2, seed=4)
SKELETON = Skeleton(
    PLAIN.rules.astype(np.int32), PLAIN.binary.ravel().astype(np.float32), np.arange(7)
)
SENTENCES = [(0, 2, 1, 1, 0), (2, 2, 0, 1), (1, 0, 2), (0, 1), (1,)]


def prune(sentences, threshold=1e-30):
    words = PLAIN.lexical[np.concatenate(sentences), :, 0]
    lengths = np.array([len(each) for each in sentences])
    pruner = pruning.Pruner(SKELETON, PLAIN.root[:, 0])
    return pruner.prune(words, lengths, threshold), lengths


def pack(sentences, threshold=1e-30):
    """The items, and the arguments of `forests.log_partition`."""
    (items, hyperedges), lengths = prune(sentences, threshold)
    width = items.end - items.start
    leaves = np.flatnonzero(width == 1)
    words = [
        sentences[s][i] for s, i in zip(items.sentence[leaves], items.start[leaves])
    ]
    vectors = LATENT.lexical[words, items.symbol[leaves]]
    start = forests.leaf_items(len(width), leaves, vectors, np.zeros(len(leaves)))
    tensors = (LATENT.binary / PLAIN.binary).astype(np.float32)
    forest = forests.pack(hyperedges, width[hyperedges.parent])
    top, roots = (
        np.flatnonzero(width == lengths[items.sentence]),
        lengths[:, None] * 0 - 1,
    )
    roots[items.sentence[top], 0] = top
    return items, (tensors, forest, start, forests.Roots(roots, LATENT.root[None, :1]))


def rescore(sentences, threshold=1e-30):
    items, arguments = pack(sentences, threshold)
    return items, *jax.device_get(ensemble.item_marginals(*arguments))


def pcfg_totals(binary, lengths=(5, 4, 3, 2)):
    padded = np.array([(*each, 0, 0, 0)[:5] for each in SENTENCES[:4]])
    rules = pcfg.Rules(*PLAIN.rules.T, binary.ravel())
    words = PLAIN.lexical[padded, :, 0]
    return pcfg.log_partition(rules, PLAIN.root[:, 0], words, np.array(lengths))


def shares(items, sentence):
    own = items.take(np.flatnonzero(items.sentence == sentence))
    return dict(zip(zip(own.symbol, own.start, own.end), own.value.tolist()))


def test_coarse_posteriors_sum_over_trees_in_every_tile():
    copies = 25
    (items, _), _ = prune([each for each in SENTENCES for _ in range(copies)])
    for i, words in enumerate(SENTENCES):
        expected = pytest.approx(oracle.marginals(PLAIN, words)[1], abs=1e-5)
        for copy in range(copies):
            assert shares(items, i * copies + copy) == expected


def test_pruning_keeps_exactly_the_hyperedges_above_the_threshold():
    total, mass = oracle.marginals(PLAIN, SENTENCES[0])[0], {}
    for tree in oracle.trees(PLAIN, 0, SENTENCES[0]):
        for symbol, start, end, below in oracle.nodes(tree):
            if len(below) == 3:
                split = oracle.nodes(below[1], start)[0][2]
                edge = symbol, below[1][0], below[2][0], start, split, end
                mass[edge] = mass.get(edge, 0) + oracle.probability(PLAIN, tree) / total
    (items, (parent, left, right, *_)), _ = prune(SENTENCES[:1], 0.05)
    symbols = (items.symbol[each] for each in (parent, left, right))
    kept = list(zip(*symbols, items.start[left], items.end[left], items.end[right]))
    assert sorted(kept) == sorted(edge for edge in mass if mass[edge] > 0.05)
    assert 0 < len(kept) < len(mass)


def test_latent_marginals_and_probabilities_sum_over_trees_and_states():
    items, result, marginal = rescore(SENTENCES)
    for i, words in enumerate(SENTENCES):
        total, expected = oracle.marginals(LATENT, words)
        assert result.sign[i] * np.exp(result.log_magnitude[i]) == pytest.approx(
            total, 1e-4
        )
        found = shares(items._replace(value=marginal), i)
        assert found == pytest.approx(expected, abs=1e-5)


def test_a_long_sentence_stays_in_range_and_has_all_its_nodes():
    words = tuple(np.random.default_rng(0).integers(3, size=110))
    items, result, marginal = rescore([words], 1e-4)
    assert items.value.sum() == pytest.approx(219, rel=0.01)
    assert marginal.sum() == pytest.approx(219, rel=1e-3)
    assert -1e4 < result.log_magnitude[0] < np.log(1e-45)


def test_the_derivation_has_the_largest_sum_of_marginals():
    forest, lengths = prune(SENTENCES)
    value = np.random.default_rng(0).random(len(forest.items.value))
    items = forest.items._replace(value=value)
    found = decoding.derivations(forest._replace(items=items), lengths)
    for i in range(len(SENTENCES)):
        weight = shares(items, i)
        candidates = [
            sorted(node[:3] for node in oracle.nodes(each))
            for each in oracle.trees(PLAIN, 0, SENTENCES[i])
        ]
        best = max(candidates, key=lambda c: sum(map(weight.get, c)), default=[])
        assert sorted(shares(found, i)) == best


@pytest.mark.parametrize("seed", range(5))
def test_brackets_are_the_heaviest_set_that_does_not_cross(seed):
    rng = np.random.default_rng(seed)
    start, end = rng.permutation(np.transpose(np.triu_indices(7, 2))[:-1])[:9].T
    zeros, value = np.zeros(9, int), rng.random(9)
    gains = dict(zip(zip(start, end), value - 0.3))
    items = pruning.Spans(zeros, start, end, zeros, value)
    tree = decoding.brackets(items, [Symbol(("X",))], np.array([8]), 0.3)
    assert sum(gains[span] for span in zip(tree.start, tree.end)) == pytest.approx(
        oracle.heaviest_nested(gains)
    )


def test_chains_that_share_a_label_pool_their_marginals():
    symbols = [Symbol(("S", "VP")), Symbol(("VP",)), Symbol(("NP",))]
    zeros = np.zeros(3, int)
    items = pruning.Spans(
        zeros, zeros, zeros + 2, np.arange(3), np.array([0.3, 0.3, 0.39])
    )
    assert list(shares(decoding.brackets(items, symbols, np.array([3]), 0.4), 0)) == [
        (1, 0, 2)
    ]


def test_a_pcfg_has_the_derivatives_of_enumeration():
    oracle.check_derivatives(pcfg_totals, PLAIN, SENTENCES[:4])


def test_a_forest_has_the_derivatives_of_enumeration():
    rest = pack(SENTENCES[:4])[1][1:]

    def totals(binary):
        return forests.log_partition(binary / PLAIN.binary, *rest)

    oracle.check_derivatives(totals, LATENT, SENTENCES[:4])


def test_the_gradients_of_a_forest_are_its_outside_pass():
    tensors, forest, leaves, roots = pack(SENTENCES[:4])[1]

    def total(tensors, leaves):
        return forests.log_partition(tensors, forest, leaves, roots).sum()

    found = jax.jit(jax.grad(total, (0, 1)))(tensors, leaves)
    _, items, outer = forests.inside_outside(tensors, forest, leaves, roots)
    counts, words = (
        forests.tensor_gradient(tensors, forest, items, outer),
        leaves[1] == 0,
    )
    np.testing.assert_allclose(found[0], counts, rtol=1e-4)
    np.testing.assert_allclose(found[1].vectors[words], outer[words], rtol=1e-4)
    marginals = (items.vectors * outer).sum(axis=1)
    np.testing.assert_allclose(found[1].log_scale[words], marginals[words], atol=1e-5)


def test_the_log_partition_of_a_pcfg_gives_an_accelerator_no_nested_loop():
    lowering.assert_no_nested_loops(pcfg_totals, PLAIN.binary)


@pytest.mark.parametrize(
    ("module", "name"), [(pcfg, "inside_outside"), (ensemble, "item_marginals")]
)
def test_the_charts_that_parsing_runs_stay_on_the_cpu(module, name, monkeypatch):
    """Their loops suit no accelerator. JAX computes where arguments are committed."""
    kernel, calls = getattr(module, name), []
    monkeypatch.setattr(module, name, lambda *a: calls.append(a) or kernel(*a))
    trees = sample.treebank(5)
    sj.parse(sj.fit(sj.lpcfg.Config(m=2, models=1), trees), trees)
    (arguments,) = calls
    arrays = [x for x in jax.tree.leaves(arguments) if isinstance(x, jax.Array)]
    assert {x.device.platform for x in arrays if x.committed} == {"cpu"}


def test_a_pcfg_gives_nan_for_bad_input():
    found = pcfg_totals(PLAIN.binary, (6, -1, 0, 2))
    np.testing.assert_array_equal(found[:3], [np.nan, np.nan, -np.inf])
    assert np.isfinite(found[3])
    for value in np.nan, -0.5:
        assert np.isnan(pcfg_totals(jnp.array(PLAIN.binary).at[2].set(value))).all()


@pytest.mark.parametrize(("probability", "n"), [(np.nan, 5), (0.5, 50)])
def test_a_sparse_chart_is_nan_for_a_nan_rule_or_too_many_words(probability, n):
    rules = pcfg.Rules(*PLAIN.rules.T, np.full(7, probability))
    words, whole = np.ones((4, 256), np.float32), np.ones(256, bool)
    groups, root = pcfg.group(rules, np.arange(4) > 1), np.ones(4, np.float32)
    charts = pcfg.inside_outside(groups, root, words, whole, pcfg.Layout(n, 1))
    assert all(np.isnan(chart.posterior).all() for chart in charts)


@pytest.mark.parametrize("fault", ["tensor", "weight", "scale", "item", "root"])
def test_a_forest_gives_nan_for_bad_input(fault):
    tensors, forest, leaves, roots = pack(SENTENCES)[1]
    array, value = {
        "tensor": (tensors[3], np.nan),
        "weight": (forest.blocks.log_weight[0], np.nan),
        "scale": (leaves.log_scale[:9], np.nan),
        "item": (forest.blocks.left[0], 10**6),
        "root": (roots.item[0], 10**6),
    }[fault]
    array[:] = value
    total, marginals = ensemble.item_marginals(tensors, forest, leaves, roots)
    assert np.isnan(total.log_magnitude[0])
    assert np.isnan(marginals).any()


def test_hyperedges_out_of_order_are_refused():
    hyperedges = prune(SENTENCES)[0].hyperedges
    with pytest.raises(InputError, match="level"):
        forests.pack(hyperedges, np.ones_like(hyperedges.parent))
