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
_LONGEST = 40
_BASELINES = "next word", "previous word"


def config_of(line: str) -> Any:
    """The settings of a model's name and flags, as `fit` would read them."""
    name, *arguments = shlex.split(line)
    return command_line.parse(arguments, None, models.module(name).Config)[1][0]


def accuracies(language: str, configs: list[Any]) -> list[float]:
    """The directed accuracy of each model, each baseline and the better baseline."""
    corpus = f"ud-{language}"
    gold = harness.read(corpus, _SPLIT.value)
    gold = shown = list(tagsets.recognise(gold).within(gold, _LONGEST))
    has_train = any(harness.path(corpus, _SPLIT.value).parent.glob("train.*"))
    train = harness.read(corpus, "train" if has_train else "dev")
    if _WORDS.value:
        train, shown = ([sj.Sentence(s.words) for s in each] for each in (train, gold))
    reports = [
        sj.evaluate(
            gold, sj.parse(sj.fit(each, train), shown), "attachment", [_LONGEST]
        )
        for each in configs
    ]
    own = [report.score(_LONGEST, PREDICTED, "directed") for report in reports]
    trivial = [reports[0].score(_LONGEST, name, "directed") for name in _BASELINES]
    return [*own, *trivial, max(trivial)]


def experiment() -> None:
    configs = list(map(config_of, _MODELS.value))
    folders = sorted(pathlib.Path(harness.CORPORA.value or ".").glob("ud-*"))
    languages = _LANGUAGES.value or [each.name.removeprefix("ud-") for each in folders]
    if not languages:
        raise sj.InputError("give --corpora, a folder that holds ud-en or the like")
    found = {language: accuracies(language, configs) for language in languages}
    found["Mean"] = list(map(statistics.mean, zip(*found.values())))
    rows = [[name, *(f"{x:.1f}" for x in row)] for name, row in found.items()]
    source = "words" if _WORDS.value else "tags"
    title = (
        f"Directed accuracy from {source}, on {_SPLIT.value}, up to {_LONGEST} words"
    )
    harness.show(Table(title, ["", *_MODELS.value, *_BASELINES, "the better"], rows))


if __name__ == "__main__":
    harness.run(experiment)
