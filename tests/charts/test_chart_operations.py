"""Schedules, derivatives, bad input and the operations on distributions over trees."""

import functools

import jax
import jaxtyping
import numpy as np
import pytest
import scipy.special

from spectral_jax.charts import dependencies, headed, schedules, spans
from spectral_jax.charts.dependencies import Scores
from spectral_jax.charts.semirings import LOG_ZERO
from spectral_jax.errors import InputError
from tests import lowering
from tests.oracles import trees

N, LABELS = 4, 2
LENGTHS = np.array([4, 3, 1, 0])
SHAPES = Scores((N, N), (N,), (N, 2, 2), (N, 2, 2), (N, N))
KINDS = {
    "spans": (spans, trees.span_trees),
    "labelled": (spans, functools.partial(trees.labelled_trees, labels=LABELS)),
    "arcs": (dependencies, trees.dependency_trees),
    "valence": (dependencies, trees.dependency_trees),
    "headed": (headed, functools.partial(trees.headed_trees, order="free")),
}


def draw(kind, seed):
    random = np.random.default_rng(seed)
    part = lambda shape: random.normal(size=(4, *shape)).astype(np.float32)  # noqa: E731
    if kind in ("spans", "labelled"):
        return part((N, N) if kind == "spans" else (N, N, LABELS))
    return Scores(*map(part, SHAPES[:2] if kind == "arcs" else SHAPES))


def tables(scores, row):
    named = scores._asdict() if isinstance(scores, Scores) else {"spans": scores}
    return {name: np.array(x[row]) for name, x in named.items() if x is not None}


def sentences(kind, *scores):
    """Each sentence's trees, and their log weights under each of the scores."""
    for row, length in enumerate(LENGTHS[:-1].tolist()):
        every = KINDS[kind][1](length)
        yield row, every, *(trees.scores_of(every, tables(x, row)) for x in scores)


def as_returned(tree, like):
    """An enumerated tree in the form that `best` returns."""
    counts = trees.counts_of([tree], [1], like)
    if "arcs" not in like:
        return counts["spans"] > 0
    return np.where(counts["arcs"].any(0), counts["arcs"].argmax(0), -1)


def assert_counts(actual, row, every, weights):
    found = tables(actual, row)
    for name, expected in trees.counts_of(every, weights, found).items():
        np.testing.assert_allclose(found[name], expected, atol=3e-5, err_msg=name)


@pytest.mark.parametrize(
    ("kind", "schedule"),
    [("labelled", "auto"), ("arcs", "wide"), ("valence", "cpu"), ("headed", "auto")],
)
def test_first_and_second_derivatives_are_means_and_covariances(kind, schedule):
    scores, direction = draw(kind, 0), draw(kind, 1)
    total = lambda x: KINDS[kind][0].log_partition(x, LENGTHS, schedule=schedule)  # noqa: E731

    def slope(scores):
        slopes = jax.jvp(total, (scores,), (direction,))[1]
        return slopes.sum(), slopes

    curvature, slopes = jax.jit(jax.grad(slope, has_aux=True))(scores)
    for row, every, weights, gains in sentences(kind, scores, direction):
        p = scipy.special.softmax(weights)
        assert slopes[row] == pytest.approx(p @ gains, abs=3e-5)
        assert_counts(curvature, row, every, p * (gains - p @ gains))


def test_hessians_and_a_third_derivative_are_cumulants():
    scores, direction = draw("spans", 0), draw("spans", 1)

    def total(t):
        return spans.log_partition(scores + t * direction, LENGTHS)[0]

    twice = jax.grad(jax.grad(total))
    found = jax.jit(lambda t: (jax.hessian(total)(t), *jax.value_and_grad(twice)(t)))
    _, _, weights, gains = next(sentences("spans", scores, direction))
    p = scipy.special.softmax(weights)
    expected = [p @ (gains - p @ gains) ** order for order in (2, 2, 3)]
    np.testing.assert_allclose(found(0.0), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["spans", "valence"])
def test_entropy_and_kl_and_their_gradients_equal_enumeration(kind):
    module, first, second = KINDS[kind][0], draw(kind, 2), draw(kind, 3)

    def loss(p, q):
        both = module.entropy(p, LENGTHS), module.kl(p, q, LENGTHS)
        return (both[0] + 2 * both[1]).sum(), both

    slopes, (entropy, kl) = jax.jit(jax.grad(loss, (0, 1), True))(first, second)
    for row, every, *weights in sentences(kind, first, second):
        log_p, log_q = map(scipy.special.log_softmax, weights)
        p, cost = np.exp(log_p), 2 * (log_p - log_q) - log_p
        assert entropy[row] == pytest.approx(-p @ log_p, abs=3e-5)
        assert kl[row] == pytest.approx(p @ (log_p - log_q), abs=3e-5)
        assert_counts(slopes[0], row, every, p * (cost - p @ cost))
        assert_counts(slopes[1], row, every, 2 * (np.exp(log_q) - p))
    assert entropy[-1] == kl[-1] == 0


def test_entropy_and_kl_with_forbidden_spans():
    p, q = np.zeros((2, 4, N, N), np.float32)
    p[0, 0, 1] = q[1, 0, 1] = p[2, 0, 0] = -np.inf
    found = jax.jit(lambda: (spans.entropy(p, LENGTHS), spans.kl(p, q, LENGTHS)))()
    expected = np.log([[3, 2, np.nan, 1], [5 / 3, np.inf, np.nan, 1]])
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "schedule"),
    [("spans", "wide"), ("labelled", "cpu"), ("arcs", "cpu"), ("valence", "wide")],
)
def test_the_k_best_trees_equal_enumeration_until_there_are_no_more(kind, schedule):
    scores, k = draw(kind, 4), 12
    totals, found = jax.device_get(
        KINDS[kind][0].k_best(scores, LENGTHS, k, schedule=schedule)
    )
    for row, every, weights in sentences(kind, scores):
        order = np.argsort(-weights)[:k]
        np.testing.assert_allclose(totals[row, : len(order)], weights[order], atol=1e-5)
        for tree, i in zip(found[row], order):
            assert (tree == as_returned(every[i], tables(scores, row))).all()
        assert (totals[row, len(order) :] == np.float32(LOG_ZERO)).all()
        assert not (found[row, len(order) :] > (found.dtype == bool) - 1).any()
    assert totals[-1, :2].tolist() == [0, np.float32(LOG_ZERO)]


@pytest.mark.parametrize("kind", ["labelled", "valence"])
def test_samples_under_vmap_have_each_tree_at_its_probability(kind):
    scores, count = draw(kind, 5), 10_000
    mask = np.ones((4, N, N), bool)
    mask[0, 1, 1] = False
    sample = lambda key: KINDS[kind][0].sample(key, scores, LENGTHS, mask)  # noqa: E731
    found = np.array(jax.vmap(sample)(jax.random.split(jax.random.key(0), count)))
    (scores if kind == "labelled" else scores.spans)[~mask] = -np.inf
    for row, every, weights in sentences(kind, scores):
        drawn = [each.tobytes() for each in found[:, row]]
        like = tables(scores, row)
        forms = [as_returned(x, like).astype(found.dtype).tobytes() for x in every]
        seen = np.array([drawn.count(each) for each in forms])
        expected = count * scipy.special.softmax(weights)
        assert seen.sum() == count and not seen[expected == 0].any()
        assert (abs(seen - expected) < 4 * np.sqrt(expected) + 2).all()


@pytest.mark.parametrize("kind", ["labelled", "valence", "headed"])
def test_bad_input_spoils_its_own_sentence_and_no_other(kind):
    module = KINDS[kind][0]

    @jax.jit
    def run(scores, lengths):
        return module.expectations(scores, lengths), module.best(scores, lengths)

    def check(scores, lengths):
        for bad, good in zip(jax.tree.leaves(run(scores, np.array(lengths))), clean):
            spoilt = {"f": np.nan, "b": False, "i": schedules.INVALID}[good.dtype.kind]
            np.testing.assert_array_equal(np.array(bad)[1], spoilt)
            np.testing.assert_array_equal(np.delete(bad, 1, 0), np.delete(good, 1, 0))

    clean = jax.tree.leaves(jax.device_get(run(draw(kind, 6), LENGTHS)))
    for length in (N + 1, -1):
        check(draw(kind, 6), [4, length, 1, 0])
    for value in (np.nan, np.inf):
        for part in range(len(jax.tree.leaves(draw(kind, 6)))):
            scores = draw(kind, 6)
            spoilt = jax.tree.leaves(scores)[part]
            spoilt[1].flat[2] = spoilt[2, 1:] = spoilt[3] = value
            check(scores, LENGTHS)


@pytest.mark.parametrize("kind", ["spans", "valence", "headed"])
def test_inconsistent_shapes_are_refused(kind):
    scores, total = draw(kind, 0), KINDS[kind][0].log_partition
    narrow = jax.tree.map(lambda x: x[..., :-1], scores)
    for arguments in [
        (scores, LENGTHS[:1]),
        (scores, LENGTHS + 0.5),
        (narrow, LENGTHS),
        (scores, LENGTHS, np.ones((1, N, N), bool)),
    ]:
        with pytest.raises((InputError, jaxtyping.TypeCheckError)):
            total(*arguments)


@pytest.mark.parametrize("kind", ["labelled", "arcs", "headed"])
def test_64_bit_scores_give_64_bit_results(kind):
    module, scores = KINDS[kind][0], jax.tree.map(np.float64, draw(kind, 7))
    with jax.enable_x64():
        lengths = LENGTHS.astype(np.int32)
        totals = np.array(module.log_partition(scores, lengths))
        jax.eval_shape(module.minimum_risk, draw(kind, 7), lengths)
    for row, _, weights in sentences(kind, scores):
        assert totals[row] == pytest.approx(scipy.special.logsumexp(weights), abs=1e-12)


@pytest.mark.parametrize("kind", ["labelled", "valence", "headed"])
def test_an_accelerator_is_given_no_loop_inside_a_loop(kind):
    module = KINDS[kind][0]

    def everything(scores, lengths, key):
        results = [
            jax.value_and_grad(lambda x: module.log_partition(x, lengths).sum())(
                scores
            ),
            module.log_partition(scores, lengths),
            module.best(scores, lengths),
        ]
        if module is not headed:
            results += (
                module.sample(key, scores, lengths),
                module.k_best(scores, lengths, 2),
            )
        return results

    lowering.assert_no_nested_loops(
        everything, draw(kind, 0), LENGTHS, jax.random.key(0)
    )
