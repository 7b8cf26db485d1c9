"""Closed-form estimators and refinement, on planted models."""

import runpy

import jax
import numpy as np
import pytest
from absl.testing import flagsaver

from experiments import harness  # noqa: F401  Its flags outlive the script's own.
from spectral_jax import identifiability as ident
from spectral_jax.errors import InputError
from spectral_jax.identifiability import simplices
from tests.oracles import topologies


def joints(family, params, *lengths):
    return [topologies.joint(family, params, length) for length in lengths]


def sampled(rng, tables, count):
    return [rng.multinomial(count, t.ravel()).reshape(t.shape) for t in tables]


def test_decompose_finds_the_left_factor():
    rng = np.random.default_rng(0)
    left, right, scales = rng.random((6, 3)), rng.random((5, 3)), np.array([-1, 0.5, 2])
    columns, found = ident.decompose(left @ right.T, left * scales @ right.T, 3)
    np.testing.assert_allclose(np.sort(found), scales)
    columns = columns[:, np.argsort(found)]
    np.testing.assert_allclose(columns / columns.sum(0), left / left.sum(0))


@pytest.mark.parametrize(("states", "words"), [(2, 2), (2, 3), (3, 5), (5, 8)])
def test_pcfg_ie_is_recovered_from_exact_moments(states, words):
    rng = np.random.default_rng(0)
    for _ in range(10):
        truth = ident.separated("pcfg-ie", rng, states=states, words=words)
        found = ident.pcfg_ie(*joints("pcfg-ie", truth, 3), states)
        assert ident.error(found.params, truth) < 1e-11
        assert max(found.imaginary, found.projection) < 1e-11


@pytest.mark.parametrize("words", [2, 3, 5, 30])
def test_dep_ies_takes_the_right_root_on_both_sides_of_the_branch(words):
    rng, lowest = np.random.default_rng(0), []
    for peak in np.linspace(0, 0.9, 30):
        truth = ident.draw(rng, {"A": (words, words)}, peak)
        lowest.append(np.linalg.eigvals(truth["A"]).real.min())
        found = ident.dep_ies(*joints("dep-ies", truth, 2, 3))
        assert ident.error(found.params, truth) < 1e-9
    assert min(lowest) < -0.5 < max(lowest)


def test_states_that_emit_alike_are_refused():
    truth = ident.separated("pcfg-ie", np.random.default_rng(0))
    truth["O"][:, 2] = truth["O"][:, 1]
    with pytest.raises(InputError, match="rank 2, too low for 3 states"):
        ident.pcfg_ie(*joints("pcfg-ie", truth, 3), 3)


def test_dep_ies_sample_errors_and_their_standard_errors():
    rng, before, after, scores = np.random.default_rng(0), [], [], []
    for _ in range(60):
        truth = ident.separated("dep-ies", rng)
        tables = sampled(rng, joints("dep-ies", truth, 2, 3), 100_000)
        start = ident.dep_ies(*tables).params
        refined = ident.refine("dep-ies", start, ident.tally_tables(tables))
        assert refined.converged
        before.append(ident.error(start, truth))
        after.append(ident.error(refined.params, truth))
        scores.append((refined.params["A"] - truth["A"]) / refined.standard_errors["A"])
    assert np.median(before) < 0.028
    assert np.median(after) < 0.006
    assert 0.9 < np.std(scores) < 1.1


@pytest.mark.parametrize("observe", ["all", "triples"])
def test_refinement_pools_lengths(observe):
    rng = np.random.default_rng(0)
    truth = ident.separated("pcfg-ie", rng, words=4)
    samples = [ident.sample("pcfg-ie", truth, rng, 50_000, n) for n in (3, 4, 5)]
    start = ident.pcfg_ie(ident.table(ident.tally(samples), 3, 4), 3).params
    refined = ident.refine("pcfg-ie", start, ident.tally(samples, observe))
    assert ident.error(refined.params, truth) < min(0.03, ident.error(start, truth) / 2)


def test_refinement_reaches_zeros_and_leaves_wrong_ones():
    truth = {"A": 0.6 * np.roll(np.eye(5), 1, 0) + 0.4 * np.roll(np.eye(5), 2, 0)}
    seen = ident.tally_tables([1e9 * t for t in joints("dep-ies", truth, 2, 3)])
    start = {"A": 0.7 * np.roll(np.eye(5), 1, 0) + 0.3 * np.eye(5)}
    refined = ident.refine("dep-ies", start, seen)
    assert refined.converged
    assert ident.error(refined.params, truth) < 1e-5
    assert not ident.refine("dep-ies", start, seen, steps=1).converged


@pytest.mark.parametrize("family", ["pcfg", "pcfg-i", "hmm"])
def test_renaming_states_changes_neither_the_model_nor_the_error(family):
    params = ident.draw(np.random.default_rng(0), ident.FAMILIES[family].shapes(3, 4))
    renamed = simplices.reorder(params, np.array([2, 0, 1]))
    assert not np.allclose(renamed["O"], params["O"])
    np.testing.assert_allclose(joints(family, renamed, 3), joints(family, params, 3))
    assert ident.error(renamed, params) == 0


def test_the_experiments_em_reaches_the_refined_estimate():
    rng = np.random.default_rng(0)
    truth = ident.separated("pcfg-ie", rng)
    (table,) = sampled(rng, joints("pcfg-ie", truth, 3), 100_000)
    with flagsaver.flagsaver(), jax.enable_x64(True):
        em = runpy.run_module("experiments.unmixing")["em"]
        params, *_ = em("pcfg-ie", truth, None, None, table.ravel(), 50_000)
    refined = ident.refine("pcfg-ie", truth, ident.tally_tables([table])).params
    distance = ident.error(jax.tree.map(np.asarray, params), refined)
    assert distance < ident.error(truth, refined) / 4
