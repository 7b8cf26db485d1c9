import itertools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from spectral_jax import identifiability as ident
from spectral_jax.errors import InputError
from spectral_jax.identifiability import simplices
from tests.oracles import topologies

# Exact ranks at lengths 2 to 5, for 3 states and 4 words.
DEFICIENCIES = """
latent-class 3,3,3,3 3,3,3,3 -,2,2,2 -,0,0,0 -,0,0,0 -,2,2,2 -,0,0,0 3,0,0,0
hmm 6,6,6,6 6,0,0,0 -,5,5,5 -,0,0,0 -,0,0,0 -,0,0,0 -,0,0,0 6,0,0,0
pcfg 24,24,24,24 24,14,6,6 -,23,23,23 -,15,15,15 -,6,6,6 -,13,6,6 -,6,6,6 24,6,6,6
pcfg-i 12,12,12,12 12,2,0,0 -,11,11,11 -,3,3,3 -,0,0,0 -,1,0,0 -,0,0,0 12,0,0,0
pcfg-ie 9,6,6,6 9,3,0,0 -,5,5,5 -,0,0,0 -,0,0,0 -,2,0,0 -,0,0,0 9,0,0,0
dep-i 12,12,12,12 12,0,0,0 -,11,11,11 -,0,0,0 -,0,0,0 -,0,0,0 -,0,0,0 12,0,0,0
dep-ie 6,0,0,0 6,0,0,0 -,0,0,0 -,0,0,0 -,0,0,0 -,0,0,0 -,0,0,0 6,0,0,0
dep-ies 3,0,0,0 3,0,0,0 -,0,0,0 -,0,0,0 -,0,0,0 -,0,0,0 -,0,0,0 3,0,0,0
"""


def test_the_table_has_the_exact_deficiency_in_every_cell(cli):
    status, out, _ = cli("identify", "table")
    assert status == 0
    lines = [line.split() for line in out.splitlines()]
    found = {
        above[0]: line
        for above, line in itertools.pairwise(lines)
        if above and above[0] in ident.FAMILIES
    }
    rows = map(str.split, DEFICIENCIES.strip().splitlines())
    assert found == {family: cells for family, *cells in rows}
    verdicts = "pcfg-i no L ≥ 4 no no L ≥ 3 L ≥ 4 L ≥ 3 L ≥ 3"
    assert verdicts.split() in lines


def test_the_table_as_json_lists_every_cell(cli):
    cells = json.loads(cli("identify", "table", "--length=5", "--json").out)["cells"]
    assert len(cells) == 8 * 8
    assert all(cell["clear"] for cell in cells)


def test_one_case_as_json_and_as_text(cli):
    arguments = "identify", "pcfg", "--observe=all", "--length=5", "--states=3"
    result = json.loads(cli(*arguments, "--words=4", "--json").out)
    assert (result["parameters"], result["rank"], result["deficiency"]) == (35, 29, 6)
    assert result["identifiable"] is False
    assert result["gap"] > 1e8
    assert np.shape([each["B"] for each in result["directions"]]) == (6, 9, 3)
    assert sum(result["unidentified"].values()) == pytest.approx(6)
    assert "not identifiable" in cli(*arguments).out


def test_the_unseen_directions_of_a_pcfg_are_changes_of_basis():
    verdict = ident.identify("pcfg", "all", 5)
    pi, b, o = (verdict.point[name] for name in ("pi", "B", "O"))
    shapes, eye = simplices.shapes_of(verdict.point), np.eye(3)
    found = np.array([simplices.flatten(each, shapes) for each in verdict.directions])
    np.testing.assert_allclose(found @ found.T, np.eye(6), atol=1e-12)
    for g in np.random.default_rng(0).normal(size=(6, 3, 3)):
        g -= g.mean(0)
        rules = (np.kron(g, eye) + np.kron(eye, g)) @ b - b @ g
        change = simplices.flatten({"pi": g @ pi, "B": rules, "O": -o @ g}, shapes)
        np.testing.assert_allclose(change @ found.T @ found, change, atol=1e-9)


def test_an_unseen_direction_moves_enumerated_moments_only_to_second_order():
    verdict = ident.identify("dep-i", "first-pair", 4, pad_to=5)
    before = topologies.joint("dep-i", verdict.point, 4)
    moved = {n: t + 1e-5 * verdict.directions[0][n] for n, t in verdict.point.items()}
    change = topologies.joint("dep-i", moved, 4) - before
    assert abs(change.sum((2, 3))).max() < 1e-9 < 1e-8 < abs(change).max()


@pytest.mark.parametrize(("family", "deficiency"), [("pcfg", 2), ("pcfg-ie", 0)])
def test_whole_sentences_of_twelve_words_are_checked_by_a_sketch(family, deficiency):
    verdict = ident.identify(family, "all", 12, states=2, words=5)
    assert (verdict.deficiency, verdict.clear) == (deficiency, True)


def test_lengths_and_observation_functions_pool():
    def deficiency(observe, length):
        return ident.identify("pcfg-ie", observe, length, pad_to=5).deficiency

    assert deficiency("pairs", (2, 3)) < min(deficiency("pairs", n) for n in (2, 3))
    assert deficiency(("sliced-triples", "pairs"), 3) == 0


def test_a_slice_of_ones_sees_no_more_than_the_pair():
    ones = ident.identify("hmm", "first-sliced-triple", 5, eta=np.ones(4))
    assert ones.deficiency == ident.identify("hmm", "first-pair", 5).deficiency


def test_a_users_model_runs_in_float64_and_leaves_the_global_setting_alone():
    seen = []

    def moments(p):
        seen.append((p["O"].dtype.name, jax.default_device.value))
        return {"pairs": jnp.einsum("a,xa,ya->xy", p["pi"], p["O"], p["O"])}

    assert ident.check({"pi": (3,), "O": (4, 3)}, moments).deficiency == 3
    assert set(seen) == {("float64", "cpu")}
    assert not jax.config.jax_enable_x64


def test_a_users_family_gets_the_observation_functions():
    def independent(params, probes, length):
        return jnp.prod(probes @ params["word"], where=jnp.arange(len(probes)) < length)

    family = ident.Family("bag", lambda _, v: {"word": (v,), "idle": (3,)}, independent)
    verdict = ident.identify(family, "pairs", 3)
    assert verdict.unidentified == pytest.approx({"word": 0, "idle": 2})


def test_constant_moments_have_rank_zero_despite_rounding():
    assert ident.check({"p": (5,)}, lambda p: p["p"].sum() ** 3).rank == 0


def test_singular_values_without_a_gap_are_reported_as_unclear():
    fading = 0.1 ** np.arange(20)
    assert not ident.check({"p": (20,)}, lambda p: p["p"] * fading).clear


@pytest.mark.parametrize(
    ("shapes", "moments", "message"),
    [
        ({"p": (3,)}, lambda p: p["p"].astype(jnp.float32), "float64"),
        ({"p": (3,)}, lambda p: jnp.log(-p["p"]), "not finite"),
        ({"p": (3,)}, lambda p: jnp.zeros(10**10) + p["p"][0], "limit"),
        ({"p": (10**6, 10**6)}, lambda p: p["p"], "limit is 2,000"),
        ({"p": ()}, lambda p: p["p"], "axes of positive size"),
    ],
)
def test_a_bad_model_is_refused(shapes, moments, message):
    with pytest.raises(InputError, match=message):
        ident.check(shapes, moments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "usage"),
        ("ccm", "choose from latent-class"),
        ("hmm --observe=quads", "choose from first-pair"),
        ("hmm --observe=triples --length=2", "at least 3"),
        ("hmm --length=1000000", "from 1 to 40"),
        ("hmm --words=1", "at least 2"),
        ("hmm --observe=sliced-triples --eta=1,0", "each of the 4 words"),
        ("pcfg --states=1000", "limit is 2,000"),
        ("dep-i --observe=triples --length=40 --words=9", "the limit is"),
        ("table --words=40", "limit"),
        ("table --observe=pairs", "own columns"),
        ("dep-i --states=2", "--states has no effect"),
        ("hmm --eta=1,0,0,0", "eta has no effect"),
    ],
)
def test_bad_arguments_get_one_line(cli, arguments, message):
    status, out, err = cli("identify", *arguments.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
