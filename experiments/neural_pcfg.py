"""Sentence F1 and perplexity of the neural PCFG, with and without a teacher.

python -m experiments.neural_pcfg --corpora=DIR [--names=gum,craft] [--seeds=3]
    [--splits=dev,test] [--rows=plain,focused] [--settings=rules=dense,epochs=4]

The teacher is the distilled parser, fitted once to each corpus from its words alone.
"""

import collections
import dataclasses
import math
import pathlib
import tempfile
import time

from absl import flags

import spectral_jax as sj
from experiments import harness
from spectral_jax.cli import console
from spectral_jax.cli import flags as config_flags
from spectral_jax.models import distilled, neural_pcfg
from spectral_jax.tables import Table

_NAMES = flags.DEFINE_list("names", "gum,craft", "The corpus folders to use.")
_SETTINGS = flags.DEFINE_list("settings", [], "The model's settings, as name=value.")
_SPLITS = flags.DEFINE_list("splits", "dev", "The splits to score.")
_ROWS = flags.DEFINE_list("rows", "plain,focused", "Without the teacher, and with it.")
_SEEDS = flags.DEFINE_integer("seeds", 3, "Fits to average.")
_LONGEST = 40


def perplexity(model: sj.Model, sentences: list[sj.Sentence]) -> float:
    """Per word and sentence end, over the sentences that F1 covers."""
    scores = [each for each in sj.score(model, sentences) if 0 < each[1] <= _LONGEST]
    return math.exp(-sum(total for total, _ in scores) / sum(n + 1 for _, n in scores))


def corpus(name: str, config: neural_pcfg.Config, folder: pathlib.Path) -> Table:
    """The table of one corpus. Each fit is reported as it ends."""
    train = harness.read(name, "train")
    gold = {split: harness.read(name, split) for split in _SPLITS.value}
    cells: dict = collections.defaultdict(lambda: collections.defaultdict(list))

    def score(row: str, model: sj.Model) -> None:
        for split, sentences in gold.items():
            parsed = sj.parse(model, sentences)
            report = sj.evaluate(sentences, parsed, "kim", [_LONGEST])
            for system in "left-branching", "right-branching":
                cells[system][f"{split} F1"] = [report.score(_LONGEST, system)]
            cells[row][f"{split} F1"].append(report.score(_LONGEST))
            if model.name == "neural-pcfg":
                cells[row][f"{split} perplexity"].append(perplexity(model, sentences))
        latest = (f"{key} {values[-1]:.2f}" for key, values in cells[row].items())
        console.say(f"{name}, {row}, seed {model.config.seed}: {', '.join(latest)}")

    trees = folder / f"{name}.ptb"
    if "focused" in _ROWS.value:
        teacher = sj.fit(distilled.Config(tags="induced"), train)
        sj.write(sj.parse(teacher, train), trees)
        score("teacher", teacher)
    for seed in range(_SEEDS.value):
        for row in _ROWS.value:
            teachers, start = [trees] * (row == "focused"), time.process_time()
            model = sj.fit(
                dataclasses.replace(config, seed=seed, teachers=teachers), train
            )
            cells[row]["CPU seconds"].append(time.process_time() - start)
            score(row, model)
    header = [f"{split} {what}" for split in gold for what in ("F1", "perplexity")]
    header.append("CPU seconds")
    rows = [
        [r, *(harness.mean_and_range(own[h]) for h in header)]
        for r, own in cells.items()
    ]
    return Table(name, ["", *header], rows)


def experiment() -> None:
    arguments = [f"--{each}" for each in _SETTINGS.value]
    config = config_flags.read(arguments, neural_pcfg.Config)
    with tempfile.TemporaryDirectory() as folder:
        for name in _NAMES.value:
            harness.show(corpus(name, config, pathlib.Path(folder)))


if __name__ == "__main__":
    harness.run(experiment)
