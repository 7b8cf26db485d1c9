import jax
import jax.numpy as jnp
import numpy as np
import pytest

from spectral_jax.tree_metric import minimal_tree
from tests import lowering
from tests.oracles import tree_metric as oracle

N, BATCH = 14, 24
LENGTH_OF = {
    "quartic": oracle.averaged_length,
    "cubic": oracle.least_squares_length,
}
decoders = pytest.mark.parametrize("decoder", LENGTH_OF)


def decode(decoder, matrices, tops, penalties=None, n=N, **options):
    """Decodes among rubbish: NaN on the diagonal and in all padding."""
    padded = np.full((len(matrices), n, n), np.nan, np.float32)
    for row, matrix in zip(padded, matrices):
        row[: len(matrix), : len(matrix)] = matrix
        np.fill_diagonal(row, np.nan)
    charts = getattr(minimal_tree, decoder)(
        jnp.array(padded),
        jnp.array([len(matrix) for matrix in matrices]),
        jnp.array(tops),
        jnp.zeros(padded.shape) if penalties is None else jnp.array(penalties),
        **options,
    )
    return [{(i, i + w + 1) for i, w in np.argwhere(chart)} for chart in charts]


def random_cases(seed, longest=7):
    random = np.random.default_rng(seed)
    lengths = [2 + i % (longest - 1) for i in range(BATCH)]
    matrices = [(d := random.uniform(1, 3, (n, n))) + d.T for n in lengths]
    return matrices, [int(random.integers(1, n)) for n in lengths]


@decoders
@pytest.mark.parametrize("scale", [0, 0.3])
def test_both_schedules_find_the_shortest_of_all_trees(decoder, scale):
    matrices, tops = random_cases(0)
    penalties = np.random.default_rng(1).normal(0, scale, (BATCH, N, N))
    found = decode(decoder, matrices, tops, penalties)
    assert decode(decoder, matrices, tops, penalties, schedule="wide") == found
    for d, top, penalty, actual in zip(matrices, tops, penalties, found):
        best = min(
            oracle.with_top(len(d), top),
            key=lambda tree, d=d, penalty=penalty: (
                LENGTH_OF[decoder](tree, d)
                + sum(penalty[i, j - i - 1] for i, j in oracle.spans(tree))
            ),
        )
        assert actual == oracle.spans(best)


@decoders
def test_planted_trees_are_recovered_from_exact_distances(decoder):
    random = np.random.default_rng(2)
    trees = [oracle.random_tree(random, 0, 3 + i % (N - 2)) for i in range(BATCH)]
    matrices = [oracle.additive_distances(tree, random) for tree in trees]
    tops = [len(oracle.leaves(left)) for left, _ in trees]
    expected = [oracle.spans(tree) for tree in trees]
    assert decode(decoder, matrices, tops) == expected
    assert decode(decoder, matrices, tops, schedule="wide") == expected


@decoders
def test_the_cpu_kernel_finds_the_trees_of_the_plain_form(decoder):
    matrices, tops = random_cases(7, N)
    arguments = matrices, tops, np.random.default_rng(8).normal(0, 0.3, (BATCH, N, N))
    assert decode(decoder, *arguments) == decode(decoder, *arguments, schedule="wide")


@decoders
def test_a_large_constant_per_word_changes_no_tree(decoder):
    matrices, tops = random_cases(3, N)
    random = np.random.default_rng(4)
    shifted = [d + (c := random.uniform(0, 300, len(d))) + c[:, None] for d in matrices]
    assert decode(decoder, shifted, tops) == decode(decoder, matrices, tops)


@decoders
def test_trees_do_not_depend_on_batch_padding_or_order(decoder):
    matrices, tops = random_cases(5)
    together = decode(decoder, matrices, tops)
    assert decode(decoder, matrices[::-1], tops[::-1]) == together[::-1]
    alone = [decode(decoder, [d], [top], n=7)[0] for d, top in zip(matrices, tops)]
    assert alone == together


@decoders
def test_ties_go_to_the_first_split_and_one_word_is_a_tree(decoder):
    matrices = [np.ones((1, 1))] + [np.ones((6, 6))] * (BATCH - 1)
    one, six, *_ = decode(decoder, matrices, [1] + [3] * (BATCH - 1))
    assert one == {(0, 1)}
    assert six == oracle.spans(((0, (1, 2)), (3, (4, 5))))
    wide = decode(decoder, matrices, [1] + [3] * (BATCH - 1), schedule="wide")
    assert wide[:2] == [one, six]


@decoders
@pytest.mark.parametrize("options", [{}, {"schedule": "wide"}], ids=["cpu", "wide"])
def test_bad_input_gets_no_spans_and_spares_the_other_sentences(decoder, options):
    d, penalties = np.ones((2, BATCH, N, N), np.float32)
    lengths, top = np.full(BATCH, 6, np.int32), np.full(BATCH, 3, np.int32)
    lengths[:3], top[3:5] = (N + 1, -1, 0), (6, -1)
    d[5, 0, 5], d[6, 2, 1], penalties[7, 0, 1] = np.nan, np.inf, np.nan
    penalties[8, :, 1], penalties[9, 1, 1] = np.inf, np.inf
    arguments = list(map(jnp.array, (d, lengths, top, penalties)))
    charts = np.asarray(getattr(minimal_tree, decoder)(*arguments, **options))
    assert charts.sum((1, 2)).tolist() == [0] * 9 + [11] * (BATCH - 9)
    assert charts[9, 0, 1] and charts[10, 1, 1]
    assert not any(each.is_deleted() for each in arguments)


@decoders
def test_double_precision_gives_the_same_trees(decoder):
    matrices, tops = random_cases(6, N)
    single = decode(decoder, matrices, tops)
    with jax.enable_x64(True):
        assert decode(decoder, matrices, tops) == single


@decoders
def test_an_accelerator_gets_no_loop_inside_a_loop(decoder):
    d, lengths = jnp.zeros((2, 6, 6)), jnp.array([6, 4])
    lowering.assert_no_nested_loops(
        getattr(minimal_tree, decoder), d, lengths, lengths // 2, d
    )
