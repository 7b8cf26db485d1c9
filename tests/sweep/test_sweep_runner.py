import dataclasses
import hashlib
import itertools
import json
import pathlib
import shutil
import sys

import pytest

import spectral_jax as sj
from spectral_jax import models, settings, sweep
from spectral_jax.models.spectral import fitting
from spectral_jax.sweep import grid

PLUG_IN = """
import dataclasses
import spectral_jax as sj
from spectral_jax import settings

@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    side: int = settings.setting(0, "Any number.")
    teachers: tuple[str, ...] = settings.setting((), "Other models.")

def fit(config, sentences, run):
    return sj.Model(config, {}, ())

def parse(model, sentences, run):
    return [each.with_parse(TREE) for each in sentences]
"""


@pytest.fixture
def install(data, tmp_path, monkeypatch):
    """Writes a plug-in in the current folder, as a new process would find it."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(name, tree):
        pathlib.Path(f"{name}.py").write_text(PLUG_IN.replace("TREE", tree))
        sys.path_importer_cache.clear()
        sys.modules.pop(name, None)
        monkeypatch.setitem(models.registry(), name, {name})

    yield write
    for name in "pupil", "tutor":
        sys.modules.pop(name, None)


def results(folder="out"):
    return sorted(pathlib.Path(folder).glob("runs/*/result.json"))


def test_each_point_scores_as_its_own_flagfile_does_alone(cli, data, monkeypatch):
    passes, count = [], fitting.estimate
    monkeypatch.setattr(fitting, "estimate", lambda *a: passes.append(1) or count(*a))
    axes = {"m": [1, 3], "gamma": [0.1, 0.9], "top_bracket": ["rule", "oracle"]}
    fixed = {"dimension": [8], "decoder": ["cubic"]}
    records = sweep.run("spectral", axes | fixed, data, "out", save_models=True)
    assert len(passes) == 1
    dev, found = sj.read("dev.ptb"), set()
    for record in records:
        run = pathlib.Path("out/runs", record.name)
        flags = f"--flagfile={run}/flagfile"
        assert cli("fit", "spectral", "train.ptb", flags, "--out=alone").status == 0
        parsed = sj.parse(sj.load("alone"), dev)
        assert parsed == sj.parse(sj.load(run / "model.safetensors"), dev)
        alone = sj.evaluate(dev, parsed, max_length=data.lengths).scores
        assert [s["metrics"] for s in record.scores["dev"]] == [
            s.metrics for s in alone
        ]
        found.add(str(alone))
    assert len(records) == 8 and len(found) >= 4


def test_a_run_records_checksums_versions_and_device(toy, data):
    sweep.run("toy", {}, data, "out")
    stored = json.loads(results()[0].read_text())
    assert stored["conditions"]["checksums"] == {
        split: hashlib.sha256(pathlib.Path(f"{split}.ptb").read_bytes()).hexdigest()
        for split in ("train", "dev")
    }
    assert {"spectral-jax", "jax", "python"} <= stored["environment"]["versions"].keys()
    assert stored["environment"]["device"]


def test_one_fit_serves_every_way_of_decoding(toy, data):
    plain, lucky = sweep.run("toy", {"lucky": [False, True]}, data, "out")
    assert len(toy.fits) == 1 and plain.scores != lucky.scores


def test_a_killed_sweep_resumes_from_its_checkpoint_and_then_rests(toy, data):
    resumed = []

    def on_fit(config, run):
        if run.checkpoint.exists():
            resumed.append(config.skill)
        elif config.skill == 2:
            run.checkpoint.touch()
            raise KeyboardInterrupt

    toy.on_fit, axes = on_fit, {"skill": [1, 2, 3]}
    with pytest.raises(KeyboardInterrupt):
        sweep.run("toy", axes, data, "out")
    assert "Unfinished runs: 2 of 3." in sweep.summarise("out").notes
    records = sweep.run("toy", axes, data, "out")
    # The run that was killed goes last, in case it was the cause.
    assert [config.skill for config in toy.fits] == [1, 2, 3, 2] and resumed == [2]
    assert not list(pathlib.Path("out").rglob("checkpoint"))
    again = sweep.run("toy", axes, data, "out")
    assert len(toy.fits) == 4 and [r.scores for r in again] == [
        r.scores for r in records
    ]


@pytest.mark.parametrize("changed", ["train.ptb", "dev.ptb", "vectors.txt", "model/w"])
def test_changed_files_are_redone_and_never_reported_together(toy, data, changed):
    pathlib.Path("model").mkdir()
    for name in ("vectors.txt", "model/w"):
        pathlib.Path(name).write_text("")
    source = ["model" if changed == "model/w" else "vectors.txt"]
    sweep.run("toy", {"embeddings": source, "skill": [1, 9]}, data, "out")
    before = pathlib.Path(changed).read_text()
    pathlib.Path(changed).write_text(before + "(S (NNS owls) (VBP hunt))\n")
    sweep.run("toy", {"embeddings": source, "skill": [1]}, data, "out")
    summary = sweep.summarise("out")
    assert len(toy.fits) == 3 and [r.settings["skill"] for r in summary.rows] == [1]
    assert summary.notes == ["Runs left out, for having other data or scoring: 2."]
    pathlib.Path(changed).write_text(before)
    sweep.run("toy", {"embeddings": source, "skill": [1]}, data, "out")
    assert len(toy.fits) == 3 and sweep.summarise("out").best.settings["skill"] == 9


@pytest.mark.parametrize(
    "change",
    [
        {"protocol": "kim"},
        {"lengths": [9]},
        {"test": "test.ptb"},
        {"encoding": "latin-1"},
    ],
)
def test_changed_scoring_or_reading_is_redone(toy, data, change):
    sweep.run("toy", {}, data, "out")
    sweep.run("toy", {}, dataclasses.replace(data, **change), "out")
    assert len(toy.fits) == 2 and len(sweep.summarise("out").rows) == 1


def test_an_edited_plug_in_is_redone_and_its_older_runs_are_left_out(
    toy, data, install
):
    install("pupil", "()")
    sweep.run("toy", {}, data, "out")
    flat, _ = sweep.run("pupil", {"side": [0, 1]}, data, "out")
    install("pupil", "each.tree")
    assert "source of pupil has changed" in sweep.summarise("out").notes[0]
    redone = []
    for _ in range(2):
        sweep.run("pupil", {}, data, "out", on_record=redone.append)
    sweep.run("toy", {}, data, "out")
    summary = sweep.summarise("out")
    assert len(redone) == len(toy.fits) == 1 and redone[0].scores != flat.scores
    assert [row.system for row in summary.rows] == ["pupil", "toy"]
    assert summary.notes == ["Runs left out, for having other source code of pupil: 2."]


def test_an_edited_teacher_redoes_only_the_runs_that_it_taught(data, install):
    axes, redone = {"teachers": [(), ("rule", "tutor")]}, []
    install("pupil", "()")
    for tree in "()", "each.tree":
        install("tutor", tree)
        redone.clear()
        sweep.run("pupil", axes, data, "out", on_record=redone.append)
    assert [record.settings["teachers"] for record in redone] == [("rule", "tutor")]
    assert len(sweep.summarise("out").rows) == 2


def test_a_plug_ins_runs_of_unknown_source_open_until_it_is_swept_again(
    data, install, monkeypatch
):
    install("pupil", "()")
    with monkeypatch.context() as as_released:
        as_released.setattr(models, "source_digest", lambda name: "")
        sweep.run("pupil", {"side": [0, 1]}, data, "out")
    assert len(sweep.summarise("out").rows) == 2
    sweep.run("pupil", {}, data, "out")
    assert len(results()) == 3 and len(sweep.summarise("out").rows) == 1
    del models.registry()["pupil"]
    assert sweep.summarise("out").axes == ["side", "teachers"]
    install("pupil", "()")


def test_a_new_setting_of_a_built_in_model_redoes_no_run(toy, data):
    sweep.run("toy", {"skill": [1, 2]}, data, "out")
    before, depth = results(), ("depth", int, settings.setting(3, "New."))
    toy.Config = dataclasses.make_dataclass(
        "Config", [depth], bases=(toy.Config,), frozen=True, kw_only=True
    )
    sweep.run("toy", {"skill": [1, 2]}, data, "out")
    assert results() == before and not sweep.summarise("out").notes
    sweep.run("toy", {"skill": [1, 2], "depth": [3, 4]}, data, "out")
    assert len(toy.fits) == len(sweep.summarise("out").rows) == 4


def test_a_default_that_the_config_fills_in_is_the_same_run_as_its_value(toy, data):
    sweep.run("toy", {"max_length": [5]}, data, "out")

    class Config(toy.Config):
        def __post_init__(self):
            object.__setattr__(self, "max_length", self.max_length or self.skill)

    toy.Config = Config
    sweep.run("toy", {}, data, "out")
    assert len(toy.fits) == 1 and not sweep.summarise("out").axes


def test_the_format_reaches_the_fit_and_does_not_hide_the_gold_trees(toy, data):
    sj.write(sj.read("train.ptb"), "train.dat", "tagged")
    formats = []
    toy.on_fit = lambda config, run: formats.append(run.format)
    data = dataclasses.replace(data, train="train.dat", format="tagged")
    assert sweep.run("toy", {}, data, "out")[0].scores and formats == ["tagged"]


def test_moved_data_is_not_redone_and_a_wider_grid_adds_only_new_runs(toy, data):
    sweep.run("toy", {"skill": [1, 2]}, data, "out")
    shutil.move("train.ptb", "moved.ptb")
    data = dataclasses.replace(data, train="moved.ptb")
    sweep.run("toy", {"skill": [2, 3, 3]}, data, "out")
    assert [config.skill for config in toy.fits] == [1, 2, 3]
    assert len(sweep.summarise("out").rows) == 3


def test_a_damaged_or_misplaced_result_is_redone(toy, data):
    sweep.run("toy", {"skill": [1, 2, 3]}, data, "out")
    first, second, third = results()
    first.write_text(first.read_text()[:100])
    shutil.copy(third, second)
    assert len(sweep.summarise("out").rows) == 1
    sweep.run("toy", {"skill": [1, 2, 3]}, data, "out")
    assert len(toy.fits) == 5 and len(sweep.summarise("out").rows) == 3


def test_a_failed_run_stops_no_other_and_is_tried_again(toy, data):
    toy.on_fit = lambda config, run: 1 / config.skill
    axes = {"skill": [0, 11, 4]}
    crashed, refused, good = sweep.run("toy", axes, data, "out")
    assert crashed.error == "ZeroDivisionError: division by zero" and crashed.traceback
    assert (refused.error, refused.traceback) == ("too good", None)
    assert good.scores and not good.error
    toy.on_fit = lambda config, run: None
    assert sweep.run("toy", axes, data, "out")[0].scores
    assert sweep.summarise("out").notes == ["Failed runs: 1 (too good)."]


def test_one_bad_point_of_a_shared_stage_fails_alone(toy, data):
    rate = "rate", int, settings.setting(1, "Shared.", shared=True)
    toy.Config = dataclasses.make_dataclass(
        "Config", [rate], bases=(toy.Config,), frozen=True, kw_only=True
    )

    def fit_many(configs, sentences, run):
        if any(config.rate == 2 for config in configs):
            raise sj.InputError("too fast")
        return (sj.Model(config, {}, ()) for config in configs)

    toy.fit_many = fit_many
    records = sweep.run("toy", {"rate": [1, 2, 3, 4]}, data, "out")
    assert [record.error for record in records] == [None, "too fast", None, None]


def test_a_tag_map_that_the_fit_refuses_still_serves_the_scoring(toy, data):
    field = "tag_map", str | None, settings.setting(None, "A file.")
    toy.Config = dataclasses.make_dataclass(
        "Config", [field], bases=(toy.Config,), frozen=True, kw_only=True
    )
    toy.on_fit = lambda config, run: settings.refuse(config, "tag_map", because="here")
    pathlib.Path("own.map").write_text("DT PUNCT\n")
    (record,) = sweep.run("toy", {"tag_map": ["own.map"]}, data, "out")
    assert record.scores and record.settings["tag_map"] is None
    assert "protocol tag_map=own.map" in str(sweep.summarise("out"))


def test_a_failed_shared_stage_fails_only_its_own_runs(data):
    axes = {"embeddings": ["missing.vec", "cca"], "m": [1, 3], "dimension": [8]}
    records = sweep.run("spectral", axes | {"decoder": ["cubic"]}, data, "out")
    assert [bool(record.scores) for record in records] == [False, False, True, True]
    assert "missing.vec" in records[1].error


@pytest.mark.parametrize("count", [1, 2, 3, 5, 7, 40])
def test_shards_cover_the_grid_once(count):
    axes = {
        "m": [1, 2, 3],
        "gamma": [0.1, 0.2],
        "embeddings": ["cca", "brown", "tscca"],
    }
    whole = grid.stages("spectral", axes)
    shards = [
        [p for stage in grid.shard(whole, i, count) for fit in stage for p in fit]
        for i in range(count)
    ]
    points = [tuple(p[name] for name in axes) for shard in shards for p in shard]
    assert sorted(points) == sorted(itertools.product(*axes.values()))
    assert sum(map(bool, shards)) == min(count, 18)


def test_a_folder_of_format_1_still_opens_and_is_not_redone(toy, tmp_path, monkeypatch):
    """Never regenerate `format_1`: it stands for the folders that users have."""
    shutil.copytree(pathlib.Path(__file__).with_name("format_1"), tmp_path / "old")
    monkeypatch.chdir(tmp_path / "old")
    summary = sweep.summarise(".")
    assert summary.label(summary.best) == "toy skill=2"
    assert summary.best.scores["dev", 10].mean == 100
    data = sweep.Data(train="trees.ptb", dev="trees.ptb", lengths=[10])
    assert all(r.scores for r in sweep.run("toy", {"skill": [1, 2]}, data, "."))
    assert not toy.fits


@pytest.mark.parametrize("name", ["sweep.json", "runs/*/result.json"])
def test_a_newer_format_is_refused_and_left_alone(toy, data, name):
    sweep.run("toy", {}, data, "out")
    (path,) = pathlib.Path("out").glob(name)
    newer = json.dumps({"format": "spectral_jax sweep", "format_version": 2})
    path.write_text(newer)
    with pytest.raises(sj.InputError, match="upgrade"):
        sweep.run("toy", {}, data, "out")
    with pytest.raises(sj.InputError, match="upgrade"):
        sweep.summarise("out")
    assert path.read_text() == newer
