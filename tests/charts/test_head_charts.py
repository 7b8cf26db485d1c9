import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from spectral_jax.charts import dependencies, headed
from spectral_jax.charts.dependencies import Scores
from spectral_jax.errors import InputError
from tests.oracles import trees

SHORT = 5, jnp.array([1, 2, 5, 4, 0])
LONG = 9, jnp.array([1, 6, 2, 3, 0])


def draw(seed, n, scale=2.0, batch=5):
    random = np.random.default_rng(seed)
    shapes = (n, n), (n,), (n, 2, 2), (n, 2, 2), (n, n)
    return Scores(
        *(jnp.array(random.uniform(-scale, scale, (batch, *each))) for each in shapes)
    )


def sentences(scores, lengths, order):
    for row, length in enumerate(lengths[:-1].tolist()):
        every = (
            trees.headed_trees(length, order)
            if order
            else trees.dependency_trees(length)
        )
        tables = {name: np.asarray(x[row]) for name, x in scores._asdict().items()}
        yield row, length, every, tables


def call(name, order, *arguments, **options):
    if order:
        return getattr(headed, name)(*arguments, order=order, **options)
    return getattr(dependencies, name)(*arguments, **options)


def forbid_some(scores):
    return scores._replace(
        arcs=scores.arcs.at[:, 0, 2].set(-jnp.inf),
        go=scores.go.at[:, 3, dependencies.LEFT, 1].set(-jnp.inf),
        spans=scores.spans.at[:, 1, 1].set(-jnp.inf),
    )


@pytest.mark.parametrize("kind", ["mild", "wide", "forbidding"])
@pytest.mark.parametrize(
    ("order", "shape", "schedule"),
    [
        (None, LONG, "wide"),
        ("free", SHORT, "wide"),
        ("both", SHORT, "wide"),
        ("left-first", SHORT, "cpu"),
        ("right-first", SHORT, "wide"),
    ],
)
def test_totals_and_marginals_equal_enumeration(order, shape, schedule, kind):
    (n, lengths), scale = shape, 50.0 if kind == "wide" else 2.0
    scores = forbid_some(draw(0, n)) if kind == "forbidding" else draw(0, n, scale)
    totals, marginals = call("expectations", order, scores, lengths, schedule=schedule)
    for row, _, every, tables in sentences(scores, lengths, order):
        total, counts = trees.expect(every, tables)
        assert totals[row] == pytest.approx(total, rel=1e-5, abs=1e-4)
        for name, expected in counts.items():
            actual = getattr(marginals, name)[row]
            np.testing.assert_allclose(
                actual, expected, atol=scale * 1e-5, err_msg=name
            )
    assert totals[-1] == 0 and not any(part[-1].any() for part in marginals)


@pytest.mark.parametrize("schedule", ["auto", "wide"])
@pytest.mark.parametrize("order", [None, "free"])
def test_the_best_tree_equals_enumeration(order, schedule):
    n, lengths = SHORT
    scores = draw(1, n)
    found = call("best", order, scores, lengths, schedule=schedule)
    for row, length, every, tables in sentences(scores, lengths, order):
        best = trees.winner(every, tables)
        heads = found.heads if order else found
        assert heads[row].tolist() == trees.heads_in(best, length) + [-1] * (n - length)
        assert not order or (found.spans[row] == best["spans"]).all()


def test_ties_hang_each_word_from_the_one_before():
    n, lengths = SHORT
    assert dependencies.best(draw(0, n, 0.0), lengths)[2].tolist() == [-1, 0, 1, 2, 3]


@pytest.mark.parametrize("order", [None, "both"])
def test_the_minimum_risk_tree_under_a_mask_equals_enumeration(order):
    n, lengths = SHORT
    scores, mask = draw(2, n, 1.0), jnp.ones((5, n, n), bool).at[:, 1, 2].set(False)
    found = call("minimum_risk", order, scores, lengths, mask)
    masked = scores._replace(spans=jnp.where(mask, scores.spans, -jnp.inf))
    for row, length, every, tables in sentences(masked, lengths, order):
        expected = trees.expect(every, tables)[1]
        gains = {name: expected[name] for name in ("arcs", "roots")}
        gains["spans"] = np.where(mask[row], expected["spans"] * bool(order), -np.inf)
        best = trees.winner([(0, parts) for _, parts in every], gains)
        heads = found.heads if order else found
        assert heads[row, :length].tolist() == trees.heads_in(best, length)
        assert not order or (found.spans[row] == best["spans"]).all()


@pytest.mark.parametrize("order", [None, "free"])
def test_the_gradient_under_vmap_is_the_marginals(order):
    scores, lengths = draw(3, 3, batch=3), jnp.array([3, 2, 0])
    bare = Scores(scores.arcs, scores.roots)

    def total(scores, length):
        batch = jax.tree.map(lambda x: x[None], (scores, length))
        return call("log_partition", order, *batch)[0]

    slopes = jax.jit(jax.vmap(jax.grad(total)))(bare, lengths)
    for row, _, every, tables in sentences(scores, lengths, order):
        _, counts = trees.expect(every, {k: tables[k] for k in ("arcs", "roots")})
        np.testing.assert_allclose(slopes.arcs[row], counts["arcs"], atol=1e-5)


@pytest.mark.parametrize(
    ("order", "count"),
    [(None, math.comb(298, 99) // 100), ("free", math.comb(198, 99) // 100 * 2**99)],
    ids=["dependencies", "headed"],
)
def test_a_hundred_words_with_scores_of_fifty(order, count):
    scores = jax.tree.map(
        lambda x: 50 * jnp.sign(x).at[0].set(0), draw(4, 100, batch=2)
    )
    totals, marginals = call("expectations", order, scores, jnp.array([100, 100]))
    assert totals[0] == pytest.approx(math.log(count), rel=1e-5)
    assert all(np.isfinite(part).all() for part in (totals, *marginals))
    np.testing.assert_allclose(marginals.arcs.sum(1) + marginals.roots, 1, atol=0.03)


def test_an_unknown_order_is_refused():
    total = functools.partial(headed.log_partition, draw(0, 5), SHORT[1])
    with pytest.raises(InputError, match="order must be one of free"):
        total(order="sideways")
