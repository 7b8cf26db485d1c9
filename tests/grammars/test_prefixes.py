"""Surprisal against an enumeration of strings."""

import collections
import itertools

import numpy as np
import pytest

from spectral_jax.charts import dense, factored
from spectral_jax.columns.ragged import Rows
from spectral_jax.grammars import prefixes
from spectral_jax.grammars.rules import Tables
from tests.oracles import grammars as oracle

SENTENCES = [w for n in (1, 2, 3) for w in itertools.product("01", repeat=n)]
SINGLE = np.array([0.1, 0.05])


def planted(kind, seed, recursion):
    """Random tables of two states, and the same grammar as the oracle's rules."""
    random, root = np.random.default_rng(seed), np.array([0.25, 0.6])
    rules = [(-1, [a], root[a]) for a in range(2)]
    rules += [(-1, [str(w)], SINGLE[w]) for w in range(2)]
    odds = np.array([recursion, recursion, 1, 1])
    if kind == "dense":
        table = random.uniform(0.5, 1, (2, 4, 4)) * np.outer(odds, odds)
        table /= table.sum((1, 2), keepdims=True)
        words = random.dirichlet([1, 1], 2).T
        rules += [(a, [b, c], p) for (a, b, c), p in np.ndenumerate(table)]
        rules += [(2 + t, [str(w)], p) for (w, t), p in np.ndenumerate(words)]
        return Tables(dense.Grammar(root, table, words), SINGLE), rules
    table = random.uniform(0.3, 1, (4, 2, 2)) * odds[:, None, None]
    table /= table.sum(0)
    rules += [(a, [(0, a), (1, a)], 1) for a in range(2)]
    for (child, side, a), p in np.ndenumerate(table):
        rules.append(((side, a), [child if child < 2 else str(child - 2)], p))
    return Tables(factored.Grammar(root, table[:2], table[2:]), SINGLE), rules


@pytest.mark.parametrize("kind", ["dense", "factored"])
def test_a_mixture_with_left_recursion_and_endless_trees(kind):
    mixture, rules = zip(planted(kind, 0, 0.3), planted(kind, 1, 3))
    tight, leaky = (oracle.beginnings(each, 4, depth=36) for each in rules)
    assert tight.total() == pytest.approx(1, abs=1e-3) and leaky.total() < 0.4
    mean = collections.Counter({w: p / 2 for w, p in (tight + leaky).items()})
    rows = Rows.of([list(map(int, each)) for each in SENTENCES])
    for words, found in zip(SENTENCES, prefixes.surprisal(mixture, rows)):
        np.testing.assert_allclose(found, oracle.surprisals(mean, words), atol=2e-4)


@pytest.mark.parametrize("chart", [dense, factored], ids=["dense", "factored"])
def test_an_accelerator_gets_the_same_inside_chart(chart):
    grammar = planted(chart.__name__.rpartition(".")[2], 0, 1)[0].grammar
    batch = np.array([[0, 1, 1, 0], [1, 1, 0, 0]]), np.array([4, 3])
    found = (chart.inside_chart(grammar, *batch, schedule=s) for s in ("cpu", "wide"))
    cpu, wide = (each.vector * np.exp(each.log_scale)[..., None] for each in found)
    assert cpu[0, 0, 3].all()
    np.testing.assert_allclose(cpu, wide, rtol=1e-5)
