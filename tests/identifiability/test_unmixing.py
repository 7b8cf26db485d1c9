"""The `unmix` verb, from text files."""

import json

import numpy as np
import pytest

from spectral_jax import identifiability as ident
from spectral_jax.errors import InputError

WORDS = ["#", "[red]", "hunt", "mice", "öwls"]


@pytest.fixture
def text(tmp_path):
    def write(lines):
        path = tmp_path / "sentences.txt"
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    return write


def lines(family, params, count, lengths):
    rng = np.random.default_rng(0)
    samples = [ident.sample(family, params, rng, count, n).tolist() for n in lengths]
    return [" ".join(WORDS[w] for w in words) for each in samples for words in each]


def separated(family):
    return ident.separated(family, np.random.default_rng(0))


def test_dep_ies_gives_dependent_by_head(cli, text):
    truth = separated("dep-ies")
    path = text([*lines("dep-ies", truth, 20_000, (3, 2)), "", "long " * 7])
    status, out, err = cli("unmix", "dep-ies", path, "--json")
    result = json.loads(out)
    assert (status, result["words"]) == (0, WORDS)
    np.testing.assert_allclose(result["A"], truth["A"], atol=0.03)
    np.testing.assert_allclose(np.dot(result["A"], result["pi"]), result["pi"])
    assert result["diagnostics"]["sentences"] == {"2": 20_000, "3": 20_000}
    assert result["diagnostics"]["warnings"] == []
    assert err == "Sentences longer than max_length=6, not used: 1\n"


@pytest.mark.parametrize("flags", [["--states=3"], []])
def test_pcfg_ie_with_the_states_given_or_found(cli, text, flags):
    truth = separated("pcfg-ie")
    path = text(lines("pcfg-ie", truth, 40_000, (3,)))
    result = json.loads(cli("unmix", "pcfg-ie", path, "--json", *flags).out)
    found = {name: np.array(result[name]) for name in ("pi", "T", "O")}
    diagnostics = result["diagnostics"]
    assert ident.error(found, truth) < 3 * diagnostics["standard_error"] < 0.25
    assert diagnostics["singular_value"] > diagnostics["noise"]


@pytest.mark.parametrize("family", ["pcfg-ie", "dep-ies"])
def test_tables_show_words_as_they_are(cli, text, family):
    path = text(lines(family, separated(family), 10_000, (2, 3)))
    status, out, _ = cli("unmix", family, path)
    assert status == 0
    assert all(each in out for each in [*WORDS, "standard error"])


def test_sentences_from_another_family_draw_a_warning(cli, text):
    left, right = (ident.separated("dep-ies", np.random.default_rng(s)) for s in (1, 2))
    params = {"pi": np.full(5, 0.2), "A_left": left["A"], "A_right": right["A"]}
    path = text(lines("dep-i", params, 10_000, (2, 3)))
    status, out, err = cli("unmix", "dep-ies", path, "--json")
    assert status == 0
    assert json.loads(out)["diagnostics"]["fit_p_value"] < 1e-6
    assert "warning: the sentences do not follow dep-ies" in err


INDEPENDENT = lines("dep-ies", {"A": np.full((5, 5), 0.2)}, 5000, (3,))
RARE = [*lines("dep-ies", {"A": np.full((4, 4), 0.25)}, 5000, (2, 3)), "quokka mice"]


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ("hmm", ["a b c"], "choose pcfg-ie or dep-ies"),
        ("dep-ies", ["a b c"], "no sentences of length 2;"),
        ("dep-ies", ["a b c d"], "no sentences of length 2 or 3"),
        ("pcfg-ie", ["a b", "a b c d"], "no sentences of length 3"),
        ("dep-ies", ["a a", "a a a"], "at least 2 word types"),
        ("dep-ies", ["a b", "a b a", "a b c a"], "'c' occurs in no sentence"),
        ("pcfg-ie --states=3", ["a b a", "b b a"], "3 states need at least 3 word"),
        ("pcfg-ie --states=1", ["a b a"], "states must be at least 2"),
        ("pcfg-ie --states=2", INDEPENDENT, "do not show 2 distinct states"),
        ("pcfg-ie", INDEPENDENT, "ill-conditioned"),
        ("dep-ies", RARE, "['quokka'] undetermined"),
        ("dep-ies", [f"a w{i}" for i in range(9999)], "txt:50: too many word types"),
        ("pcfg-ie --states=60", [f"a b w{i}" for i in range(90)], "limit is 2,500"),
        ("dep-ies --states=2", ["a b"], "states has no effect"),
        ("dep-ies --max_length=99", ["a b"], "from 3 to 12"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_no_estimate_is_given_without_grounds(cli, text, arguments, content, message):
    status, out, err = cli("unmix", *arguments.split(), text(content), "--json")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_sentence_must_be_split_into_words():
    with pytest.raises(InputError, match="split it into words"):
        ident.unmix("dep-ies", ["a b"])
