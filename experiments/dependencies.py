"""Scores heads in every UD language, beside the adjacent-word baselines.

python -m experiments.dependencies --corpora=DIR [--split=dev] [--languages=en,ko]
    [--model=universal --model="dmv --tags=universal" ...] [--words]

A language is a folder `ud-NAME`. Models fit on its `train`, or without one on the text
of its `dev`, and never see its trees.
"""

import pathlib
import shlex
import statistics
from typing import Any

from absl import flags

import spectral_jax as sj
from experiments import harness
from spectral_jax import models
from spectral_jax.cli import flags as command_line
from spectral_jax.corpus import tagsets
from spectral_jax.evaluation.report import PREDICTED
from spectral_jax.tables import Table

_MODELS = flags.DEFINE_multi_string("model", "universal", "A model, with any flags.")
_SPLIT = flags.DEFINE_string("split", "test", "What to score.")
_LANGUAGES = flags.DEFINE_list("languages", None, "By default, all that there are.")
_WORDS = flags.DEFINE_bool("words", False, "Hide the tags from the models.")
LONGEST = 40
_BASELINES = "next word", "previous word"


def config_of(line: str) -> Any:
    """The settings of a model's name and flags, as `fit` would read them."""
    name, *arguments = shlex.split(line)
    return command_line.parse(arguments, None, models.module(name).Config)[1][0]


def languages() -> list[str]:
    """Those of `--languages`, or else all under `--corpora`."""
    folders = sorted(pathlib.Path(harness.CORPORA.value or ".").glob("ud-*"))
    found = _LANGUAGES.value or [each.name.removeprefix("ud-") for each in folders]
    if not found:
        raise sj.InputError("give --corpora, a folder that holds ud-en or the like")
    return found


def training_text(language: str) -> list[sj.Sentence]:
    """A language's `train`, or its `dev` if it has none."""
    has_train = any(harness.path(f"ud-{language}", "dev").parent.glob("train.*"))
    return harness.read(f"ud-{language}", "train" if has_train else "dev")


def accuracies(language: str, configs: list[Any]) -> list[float]:
    """The directed accuracy of each model, each baseline and the better baseline."""
    corpus = f"ud-{language}"
    gold = harness.read(corpus, _SPLIT.value)
    gold = shown = list(tagsets.recognise(gold).within(gold, LONGEST))
    train = training_text(language)
    if _WORDS.value:
        train, shown = ([sj.Sentence(s.words) for s in each] for each in (train, gold))
    reports = [
        sj.evaluate(gold, sj.parse(sj.fit(each, train), shown), "attachment", [LONGEST])
        for each in configs
    ]
    own = [report.score(LONGEST, PREDICTED, "directed") for report in reports]
    trivial = [reports[0].score(LONGEST, name, "directed") for name in _BASELINES]
    return [*own, *trivial, max(trivial)]


def experiment() -> None:
    configs = list(map(config_of, _MODELS.value))
    found = {language: accuracies(language, configs) for language in languages()}
    found["Mean"] = list(map(statistics.mean, zip(*found.values())))
    rows = [[name, *(f"{x:.1f}" for x in row)] for name, row in found.items()]
    source = "words" if _WORDS.value else "tags"
    title = f"Directed accuracy from {source}, on {_SPLIT.value}, up to {LONGEST} words"
    harness.show(Table(title, ["", *_MODELS.value, *_BASELINES, "the better"], rows))


if __name__ == "__main__":
    harness.run(experiment)
