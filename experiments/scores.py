"""Scores any model on corpus folders, beside the trivial baselines.

python -m experiments.scores --corpora=DIR --names=gum,craft --model=spectral
    [--settings=m=3,punctuation=true] [--splits=dev,test] [--protocol=kim] [--seeds=3]
"""

import dataclasses
import itertools

from absl import flags

import spectral_jax as sj
from experiments import harness
from spectral_jax.cli import flags as config_flags
from spectral_jax.tables import Table

_NAMES = flags.DEFINE_list("names", "gum,craft", "The corpus folders to use.")
_MODEL = flags.DEFINE_enum("model", "spectral", list(sj.models.names()), "What to fit.")
_SETTINGS = flags.DEFINE_list("settings", [], "The model's settings, as name=value.")
_SPLITS = flags.DEFINE_list("splits", "dev", "The splits to score.")
_PROTOCOL = flags.DEFINE_string("protocol", "klein", "How to score.")
_LENGTHS = flags.DEFINE_list("lengths", "10,20,40", "Length limits.")
_SEEDS = flags.DEFINE_integer("seeds", 1, "Fits to average.")
_TOKENS = flags.DEFINE_integer("tokens", None, "Train on only the first so many.")


def first_tokens(sentences: list[sj.Sentence], tokens: int | None) -> list[sj.Sentence]:
    """The opening sentences that hold at most `tokens` tokens."""
    totals = itertools.accumulate(len(each.words) for each in sentences)
    return [
        each for each, total in zip(sentences, totals) if total <= (tokens or total)
    ]


def experiment() -> None:
    config = config_flags.read(
        [f"--{each}" for each in _SETTINGS.value], sj.models.module(_MODEL.value).Config
    )
    limits = list(map(int, _LENGTHS.value))
    for name in _NAMES.value:
        train = first_tokens(harness.read(name, "train"), _TOKENS.value)
        models = [
            sj.fit(dataclasses.replace(config, seed=seed), train)
            for seed in range(_SEEDS.value)
        ]
        for split in _SPLITS.value:
            gold = harness.read(name, split)
            reports = [
                sj.evaluate(gold, sj.parse(model, gold), _PROTOCOL.value, limits)
                for model in models
            ]
            rows = [
                [system]
                + [
                    harness.mean_and_range([r.score(n, system) for r in reports])
                    for n in limits
                ]
                for system in dict.fromkeys(score.system for score in reports[0].scores)
            ]
            header = ["", *(f"up to {limit}" for limit in limits)]
            harness.show(Table(f"{name}/{split}", header, rows))


if __name__ == "__main__":
    harness.run(experiment)
