"""Each script with its flagfile, cut down to a few sentences."""

import pathlib
import re
import runpy

import pytest
from absl.flags import FLAGS
from absl.testing import flagsaver

import spectral_jax as sj
from experiments import papers  # Its flags outlive every script's own.
from spectral_jax.corpus import tokens

ROOT = pathlib.Path(__file__).parents[2]


@pytest.fixture
def script(corpora, tmp_path, capsys):
    """Runs a script, and returns the figures of each row by its first cell."""
    sentences = [s for s in sj.read(corpora / "gum/dev.ptb") if len(s.words) <= 20]
    (tmp_path / "gum").mkdir()
    sj.write(sentences[:300], tmp_path / "gum/train.ptb")
    sj.write(sentences[300:400], tmp_path / "gum/test.ptb")

    def run(name, *flags):
        given = [f"--flagfile={ROOT}/experiments/flags/{name}.flags", "--markdown"]
        given += [f"--corpora={tmp_path}", "--english=gum", "--german=", "--chinese="]
        given += ["--lengths=10", "--clusters=8", f"--picture={tmp_path}/a.png"]
        # In this process, the scripts share what the other tests have compiled.
        with flagsaver.flagsaver():
            module = runpy.run_module(f"experiments.{name}")
            FLAGS(["script", *given, *flags])
            module["experiment"]()
        rows = (
            line[2:].partition(" | ") for line in capsys.readouterr().out.splitlines()
        )
        return {
            first: [float(x) for x in re.findall(r"\d+\.?\d*", rest)]
            for first, _, rest in rows
        }

    return run


def test_table_1_has_four_different_variants(script):
    assert len(set(script("parikh_table1")["≤10"][:4])) == 4


def test_table_2_scores_another_parser_as_it_does_its_own_baseline(script, tmp_path):
    script("parikh_table2", f"--write_text={tmp_path}")
    with (tmp_path / "right").open("w") as file:
        for sentence in sj.read(tmp_path / "gum.test.txt"):
            words = [w for w in sentence.words if not tokens.is_punctuation(w)]
            print(*(f"({word.lower()}" for word in words), ")" * len(words), file=file)
    theirs = f"--other=gum.test={tmp_path}/right"
    row = script("parikh_table2", "--neural=", "--counts=2,8", theirs)
    oracle, rule, *_, other, right, _ = row["≤10"]
    assert len({*row["2"], *row["8"]}) == 4 and len(row["≤10"]) == 10
    assert oracle > rule and other == pytest.approx(right, abs=1)


def test_restarts_differ(script, tmp_path):
    row = script("parikh_restarts", "--restarts=3")["gum"]
    gold = papers.within(sj.read(tmp_path / "gum/train.ptb"), 10)
    fits = [sj.fit(sj.ccm.Config(init="random", seed=i), gold) for i in range(3)]
    scores = [sj.evaluate(gold, sj.parse(m, gold), max_length=10).score() for m in fits]
    lowest, median, highest, _, likeliest, *_ = row
    assert lowest < highest and len({each.params.curve[-1] for each in fits}) == 3
    assert [lowest, median, highest] == pytest.approx(sorted(scores), abs=0.051)
    best = max(range(3), key=lambda i: fits[i].params.curve[-1])
    assert likeliest == pytest.approx(scores[best], abs=0.051)


def test_each_setting_gets_its_own_cell(script):
    rows = script("parikh_settings", "--m=1,7", "--gamma=0.1,0.8", "--back_off=0")
    assert len({*rows["1"], *rows["7"]}) == 4


def test_enough_sentences_recover_the_planted_trees(script):
    rows = script("parikh_recovery", "--trials=5", "--sizes=3,3000")
    few, _, many, _ = rows["m = 2, correlation 0.9"]
    assert few < many == 100


def test_klein_and_manning_stay_under_the_upper_bound(script):
    rows = script("klein_manning", "--starts=1")
    systems = [name for name in rows if re.match("Paskin|Dependency|CCM|DMV", name)]
    assert len(systems) == 10
    for name in systems:
        pairs = zip(rows[name], rows["Upper bound"], strict=True)
        assert all(0 < score < bound for score, bound in pairs)
