"""The distilled parser with one part changed at a time, or each single model.

python -m experiments.distilled_ablation --corpora=DIR --names=gum [--tags=induced]
    [--rows=REGEX] [--models] [--students=2] [--seeds=1] [--calibrate=MODEL_FILE]

Scores are sentence F1 (`kim`) up to 40 words on dev. `--calibrate` shows instead how
often a fitted model's phrases cross no gold bracket, by their confidence.
"""

import dataclasses
import re
from typing import Any

import numpy as np
from absl import flags

import spectral_jax as sj
from experiments import harness
from spectral_jax.corpus import tagsets
from spectral_jax.models.teachers import BUILT_IN
from spectral_jax.tables import Table
from spectral_jax.text.texts import Preparation

_NAMES = flags.DEFINE_list("names", "gum", "The corpus folders to use.")
_TAGS = flags.DEFINE_enum("tags", "fine", ["fine", "induced"], "What the parser reads.")
_ROWS = flags.DEFINE_string("rows", "", "Only the rows whose names match this.")
_MODELS = flags.DEFINE_bool("models", False, "Fit the single models in its place.")
_STUDENTS = flags.DEFINE_integer("students", 6, "Students in each ablation.")
_SEEDS = flags.DEFINE_integer("seeds", 1, "Fits to average.")
_CALIBRATE = flags.DEFINE_string("calibrate", "", "A model whose confidence to check.")
_BANDS = (0, 0.5, 0.8, 0.95)


def _ablations() -> dict[str, Any]:
    base = sj.distilled.Config(students=_STUDENTS.value, tags=_TAGS.value)
    changes: dict[str, dict[str, Any]] = {
        "default": {},
        "one view": {"views": 1},
        "without verbs and chunks": {"syntax": False},
        "without the prior": {"prior": False},
        "without lexical terminals": {"lexicon": 0},
        "without any teacher": {"teachers": ()},
        "rule and edges alone": {"teachers": ("rule", "edges")},
        "Brown clusters": {"tags": "brown"},
    }
    for name in (names := (*BUILT_IN, "ccl")):
        toggled = [t for t in names if (t in base.teachers) != (t == name)]
        word = "without" if name in base.teachers else "with"
        changes[f"{word} {name}"] = {"teachers": tuple(toggled)}
    return {name: dataclasses.replace(base, **each) for name, each in changes.items()}


def _models() -> dict[str, Any]:
    """Each single model, with its help from punctuation switched on."""
    names = "spectral", "ccm", "loglinear-ccm", "dmv", "dmv-ccm"
    return {name: sj.models.module(name).Config(punctuation=True) for name in names}


def _calibration(name: str) -> Table:
    """How phrases fare by confidence, leaving out punctuation and whole sentences."""
    gold = harness.read(name, "dev")
    texts = Preparation("fine", tagsets.recognise(gold)).texts(gold)
    parsed = sj.parse(sj.load(_CALIBRATE.value), gold, confidence=True)
    found = []
    for truth, parse, positions in zip(gold, parsed, texts.positions):
        brackets = {phrase.among(positions) for phrase in truth.tree or ()}
        own = {phrase.among(positions): phrase.suffix for phrase in parse.tree or ()}
        for (i, j), suffix in own.items():
            if 1 < j - i < len(positions):
                crosses = any(i < a < j < b or a < i < b < j for a, b in brackets)
                found.append([float(suffix[1:]), not crosses, (i, j) in brackets])
    table = np.array(found)
    bands, rows = np.digitize(table[:, 0], _BANDS), []
    for band, least in enumerate(_BANDS, 1):
        shares = np.mean(bands == band), *table[bands == band, 1:].mean(0)
        rows.append([f"{least:.2f}", *(f"{100 * each:.1f}" for each in shares)])
    return Table(name, ["confidence from", "phrases", "cross none", "in gold"], rows)


def experiment() -> None:
    if _CALIBRATE.value:
        for name in _NAMES.value:
            harness.show(_calibration(name))
        return
    configs = _models() if _MODELS.value else _ablations()
    for name in _NAMES.value:
        train, dev, rows = harness.read(name, "train"), harness.read(name, "dev"), []
        for row in filter(re.compile(_ROWS.value).search, configs):
            scores = []
            for seed in range(_SEEDS.value):
                model = sj.fit(dataclasses.replace(configs[row], seed=seed), train)
                scores.append(sj.evaluate(dev, sj.parse(model, dev), "kim", 40).score())
            rows.append([row, harness.mean_and_range(scores)])
        harness.show(Table(name, ["", "sentence F1"], rows))


if __name__ == "__main__":
    harness.run(experiment)
