import contextlib
import csv
import dataclasses
import html
import io
import pathlib
import subprocess
import sys
import types
import xml.etree.ElementTree as ET

import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import models, settings, sweep
from spectral_jax.corpus import tagsets
from spectral_jax.evaluation import bootstrap, markup
from spectral_jax.evaluation.counts import Ratio
from spectral_jax.sweep import comparisons, summary
from spectral_jax.tables import Table

SWEEP = ("sweep", "toy", "train.ptb", "--dev=dev.ptb", "--out=out")
AWKWARD = ["$x$", "<b>", "100%", "=1+1", "_a|b\\"]


def test_every_kind_of_setting_takes_a_list(cli, toy, data):
    lists = ["--stages=1,2;3", "--max_length=none,9", "--lucky=true,false"]
    result = cli(*SWEEP, *lists, "--skill", "1", '--embeddings="a,b"')
    assert result.status == 0 and "Best on dev" in result.out
    assert {(c.stages, c.max_length, c.embeddings) for c in toy.fits} == {
        (stages, limit, "a,b") for stages in [(1, 2), (3,)] for limit in (None, 9)
    }
    assert len(sweep.summarise("out").rows) == 8


def test_flags_and_flagfiles_mean_what_they_do_for_fit(cli, toy, data):
    assert cli(*SWEEP, "--lucky", "--stages=4,5", "--skill=2").status == 0
    assert toy.fits == [toy.Config(lucky=True, stages=(4, 5), skill=2)]
    (flagfile,) = pathlib.Path("out").glob("runs/*/flagfile")
    result = cli(*SWEEP, f"--flagfile={flagfile}")
    assert "finished already: 1" in result.err and len(toy.fits) == 1


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--skill=1,x", "whole numbers"),
        ("--skill=1,-1", "at least 0"),
        ("--skill=", "a list of values"),
        ("--lucky=maybe", "true or false"),
        ("--shard=2/2", "0 <= i < n"),
        ("--shard=1", "i/n"),
        ("--dev=nowhere.ptb", "no such file"),
        ("--dev=-", "not a stream"),
        ("--dev=words.txt", "cannot be ranked without gold trees"),
        ("--lengths=1", "nothing to score"),
        ("--gamma=1", "gamma"),
        ("--head_rules=penn", "has no effect"),
        ("--dev=words", "give --gold_format="),
        (f"--seed={','.join(map(str, range(100_001)))}", "past the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_input_is_one_line_before_any_work(cli, toy, data, flag, message):
    for name in "words.txt", "words":
        pathlib.Path(name).write_text("owls hunt mice\n")
    result = cli(*SWEEP, flag)
    assert result.status == 2 and result.err.count("\n") == 1 and message in result.err
    assert not toy.fits and not pathlib.Path("out").exists()


def test_failures_show_in_the_exit_status(cli, toy, data):
    result = cli(*SWEEP, "--skill=1,11")
    assert result.status == 2 and "1 of 2 runs failed: too good" in result.err
    assert "Best on dev" in result.out
    toy.on_fit = lambda config, run: 1 / config.skill
    assert cli(*SWEEP, "--skill=0,1").status == 1


def refuse_skill_with_brown(config, run):
    if config.embeddings == "brown":
        settings.refuse(config, "skill", because="with brown")


@pytest.mark.parametrize("skills", ["1", "1,5"])
@pytest.mark.parametrize("shards", [1, 2])
def test_a_setting_stays_at_its_default_where_it_cannot_act(
    cli, toy, data, skills, shards
):
    toy.on_fit = refuse_skill_with_brown
    for i in range(shards):
        flags = "--embeddings=cca,brown", f"--skill={skills}", f"--shard={i}/{shards}"
        assert cli(*SWEEP, *flags).status == 0
    found = sweep.summarise("out")
    assert sorted(
        (r.settings["embeddings"], r.settings["skill"]) for r in found.rows
    ) == [
        ("brown", 5),
        *(("cca", int(each)) for each in skills.split(",")),
    ]
    assert len(found.notes) == 1 and "Refused runs: 1 (--skill has" in found.notes[0]


def test_a_setting_that_acts_nowhere_in_the_grid_is_refused(cli, toy, data):
    toy.on_fit = refuse_skill_with_brown
    result = cli(*SWEEP, "--embeddings=brown", "--skill=1,2", "--seed=0,1")
    assert result.status == 2 and "4 of 4 runs failed: --skill has no" in result.err


def test_a_refused_way_of_decoding_does_not_take_the_others_with_it(toy, data):
    toy.on_fit = lambda config, run: settings.refuse(config, "lucky", because="here")
    lucky, plain = sweep.run("toy", {"lucky": [True, False]}, data, "out")
    assert lucky.refused_setting == "lucky" and plain.scores


def test_reports_show_what_is_off_its_default_and_plot_what_was_swept(
    cli, toy, data, monkeypatch
):
    other = types.ModuleType("spectral_jax.models.other")
    limit = "max_length", int | None, settings.setting(10, "Another default.")
    other.Config = dataclasses.make_dataclass(
        "Config", [limit], bases=(toy.Config,), frozen=True, kw_only=True
    )
    other.fit, other.parse = toy.fit, toy.parse
    monkeypatch.setitem(sys.modules, other.__name__, other)
    monkeypatch.setitem(models.registry(), "other", {other.__name__})
    cli(*SWEEP, "--lucky", "--skill=8", "--seed=1")
    cli("sweep", "other", *SWEEP[2:], "--lucky")
    stale = pathlib.Path("out/heat_map.svg")
    stale.touch()
    assert "dev of toy skill=8 lucky=true seed=1" in cli("report", "out").out
    header, *rows = pathlib.Path("out/report.csv").read_text().splitlines()
    assert header.startswith("system,skill,lucky,seed,seeds,") and not stale.exists()
    assert rows[0].startswith("toy,8,true,1,1,") and rows[1].startswith(
        "other,5,true,,1,"
    )
    cli("sweep", "other", *SWEEP[2:], "--lucky", "--stages=3;4")
    cli("report", "out")
    texts = set(ET.parse(stale).getroot().itertext())
    assert {"other lucky=true", "stages"} <= texts
    assert not {"skill", "max_length", "lucky", "toy"} & texts


def test_shards_fill_one_folder(cli, toy, data):
    assert cli(*SWEEP, "--skill=1,2,3", "--shard=1/2").status == 0
    assert "Unfinished runs: 2 of 3" in cli("report", "out", "--noplots").out
    assert cli(*SWEEP, "--skill=1,2,3", "--shard=0/2").status == 0
    assert sorted(config.skill for config in toy.fits) == [1, 2, 3]
    assert not sweep.summarise("out").notes


def test_report_gives_mean_and_spread_over_seeds_beside_baselines(cli, toy, data):
    cli(*SWEEP, "--skill=2,6", "--seed=0,1,3", "--test=test.ptb")
    out = cli("report", "out", "--format=csv", "--noplots", "--metric=recall").out
    assert out == pathlib.Path("out/report.csv").read_text()
    best, _, *baselines = csv.DictReader(io.StringIO(out))
    test, reports = sj.read("test.ptb"), []
    for seed in (0, 1, 3):
        model = sj.Model(toy.Config(skill=6, seed=seed), {}, ())
        reports.append(sj.evaluate(test, sj.parse(model, test)))
    scores = [report.score(20, metric="recall") for report in reports]
    assert (best["skill"], best["seeds"]) == ("6", "3")
    assert float(best["test_20_mean"]) == pytest.approx(np.mean(scores), abs=1e-3)
    assert float(best["test_20_sd"]) == pytest.approx(np.std(scores, ddof=1), abs=1e-3)
    right = next(row for row in baselines if row["system"] == "right-branching")
    expected = reports[0].score(20, "right-branching", "recall")
    assert float(right["test_20_mean"]) == pytest.approx(expected, abs=1e-3)


def test_the_best_setting_is_chosen_on_dev_at_the_given_limit(toy, data):
    dev = sj.read("dev.ptb")

    def parse(model, sentences, run):
        good = {
            1: lambda s: s not in dev,
            2: lambda s: s in dev and len(s.words) <= 9,
            3: lambda s: s in dev and len(s.words) > 7,
        }[model.config.skill]
        return [s if good(s) else s.with_parse(()) for s in sentences]

    toy.parse = parse
    data = dataclasses.replace(data, test="test.ptb")
    sweep.run("toy", {"skill": [1, 2, 3]}, data, "out")
    assert sweep.summarise("out").best.settings["skill"] == 3
    assert sweep.summarise("out", max_length=8).best.settings["skill"] == 2
    with pytest.raises(sj.InputError, match="choose from 8, 20"):
        sweep.summarise("out", max_length=9)


def test_names_stay_text_in_every_table_and_picture(cli, toy, data):
    sweep.run("toy", {"embeddings": AWKWARD, "skill": [1, 10]}, data, "out")
    assert cli("report", "out", "--out=report").status == 0
    files = {path.name: path for path in pathlib.Path("report").iterdir()}
    cells = {row["embeddings"] for row in csv.DictReader(files["report.csv"].open())}
    assert cells == {"$x$", "<b>", "100%", "'=1+1", "_a|b\\", ""}
    markdown = files["report.md"].read_text()
    assert not set("<$") & set(markdown) and r"| \_a\|b\\ |" in markdown
    assert "| $x$ |" in html.unescape(markdown)
    for cell in r"\$x\$", r"\textless{}b\textgreater{}", r"100\%", r"\_a\textbar{}b":
        assert f"& {cell}" in files["report.tex"].read_text()
    for picture in ("heat_map", "length"):
        texts = "\n".join(ET.parse(files[f"{picture}.svg"]).getroot().itertext())
        assert all(name in texts for name in AWKWARD)
        assert ("100.0" if picture == "heat_map" else "right-branching") in texts
        assert files[f"{picture}.png"].read_bytes().startswith(b"\x89PNG")


def test_csv_keeps_negative_numbers_and_disarms_formulas():
    table = Table("", ["a", "b", "c", "d"], [["-0.5", "-1+1", " @x", "a\nb"]])
    assert markup.to_csv(table).splitlines()[1] == "-0.5,'-1+1,' @x,a\\x0ab"


def test_report_refuses_a_folder_without_scores(cli, toy, data):
    assert "no sweep here" in cli("report", ".").err
    cli(*SWEEP, "--skill=11")
    result = cli("report", "out")
    assert result.status == 2 and "too good" in result.err


def test_help_does_not_import_jax():
    script = """
import contextlib, sys
from spectral_jax.cli import main
for verb in "sweep", "report":
    with contextlib.suppress(SystemExit):
        main.run([verb, "--help"])
assert "jax" not in sys.modules
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True
    )
    assert done.returncode == 0 and "--shard" in done.stdout, done.stderr


def test_report_tests_the_best_setting_as_compare_would(toy, data, cli):
    sweep.run("toy", {"skill": [1, 7, 8], "seed": [0, 1]}, data, "out")
    near, far = sweep.compare("out")
    gold = tagsets.recognise(dev := sj.read("dev.ptb")).within(dev, 20)
    systems = [
        [sj.parse(sj.fit(toy.Config(skill=skill, seed=s), gold), gold) for s in (0, 1)]
        for skill in (8, 7)
    ]
    (expected,) = sj.compare(gold, *systems).comparisons
    assert near.second == "toy skill=7" and far.p_value < 0.001 < near.p_value
    assert near.difference == pytest.approx(expected.difference)
    assert near.p_value == pytest.approx(expected.p_value)
    assert f"{near.p_value:.4f}" in cli("report", "out", "--noplots").out


@pytest.fixture
def simulate(monkeypatch):
    """The tests of a sweep whose settings get each span right with these chances."""
    draw, column = np.random.default_rng(0), ("dev", 40)
    monkeypatch.setattr(comparisons, "_runs", lambda path, found, row: row.runs)
    monkeypatch.setattr(bootstrap, "one_blas_thread", contextlib.nullcontext)

    def run(skills, sentences, seeds):
        sizes, rows = draw.integers(2, 30, sentences), []
        for skill in skills:
            runs = [
                Ratio(100.0 * draw.binomial(sizes, skill), sizes) for _ in range(seeds)
            ]
            mean = summary.Spread(np.mean([each.total() for each in runs]), None)
            rows.append(summary.Row("toy", {}, seeds, {column: mean}, runs))
        rows.sort(key=lambda row: -row.scores[column].mean)
        return sweep.compare("", sweep.Summary("", "", 40, rows, [], [], [], ""))

    return run


def test_the_best_of_equal_settings_seems_better_in_at_most_one_sweep_of_twenty(
    simulate,
):
    sweeps = [simulate([0.5] * 12, sentences=24, seeds=4) for _ in range(100)]

    def alarms(name):
        return sum(any(getattr(test, name) < 0.05 for test in each) for each in sweeps)

    assert alarms("adjusted_p_value") <= 5 and alarms("adjusted_seed_p_value") <= 5
    assert alarms("p_value") > 30 and alarms("seed_p_value") > 30


def test_a_clear_winner_stands_out_from_a_large_grid(simulate):
    tests = simulate([0.7] + [0.5] * 99, sentences=100, seeds=1)
    assert len(tests) == 20 and max(test.adjusted_p_value for test in tests) < 0.001
