"""The distilled parser with one part changed at a time, beside each single model.

python -m experiments.distilled_ablation --corpora=DIR --names=gum [--rows=ablations]

Scores are sentence F1 (`kim`) up to 40 words on dev.
"""

import dataclasses
import pathlib
from typing import Any

import numpy as np
from absl import app, flags

import spectral_jax as sj
from spectral_jax.corpus import splits
from spectral_jax.distillation import teachers
from spectral_jax.models import preparation
from spectral_jax.progress import Run
from spectral_jax.text import direction

_CORPORA = flags.DEFINE_string("corpora", None, "Folder of corpora.", required=True)
_NAMES = flags.DEFINE_list("names", "gum", "The corpus folders to use.")
_ROWS = flags.DEFINE_enum(
    "rows", "ablations", ["ablations", "models", "rule"], "What to fit."
)
_STUDENTS = flags.DEFINE_integer("students", 4, "Students in each ablation.")
_TAGS = flags.DEFINE_enum("rule_tags", "fine", ["fine", "induced"], "The rule's input.")
_SEED = flags.DEFINE_integer("seed", 0, "The seed of every fit.")


def _ablations() -> dict[str, Any]:
    base = sj.distilled.Config(students=_STUDENTS.value)
    changes: dict[str, dict[str, Any]] = {"default": {}}
    for name in teachers.TEACHERS:
        toggled = [t for t in teachers.TEACHERS if (t in base.teachers) != (t == name)]
        word = "without" if name in base.teachers else "with"
        changes[f"{word} {name}"] = {"teachers": tuple(toggled)}
    changes["without any teacher"] = {"teachers": ()}
    changes["without the prior"] = {"prior": False}
    changes["without lexical terminals"] = {"lexicon": 0}
    return {name: dataclasses.replace(base, **each) for name, each in changes.items()}


def _models() -> dict[str, Any]:
    """Each single model, with its help from punctuation switched on."""
    names = "spectral", "ccm", "loglinear-ccm", "dmv", "dmv-ccm"
    return {name: sj.models.module(name).Config(punctuation=True) for name in names}


def _rule_alone(train: list[sj.Sentence], dev: list[sj.Sentence], tags: str) -> float:
    """The punctuation rule, mirrored where the text is head-final."""
    config = sj.distilled.Config(tags=tags)
    prepared, learned = preparation.prepare(config, train, Run())
    mirror, parsed = direction.is_head_final(learned), []
    every = prepared.texts(dev)
    texts = [text for text in every if 0 < len(text.words) <= 100]
    lessons = list(map(direction.mirrored, texts)) if mirror else texts
    material = teachers.Material(prepared, [], lessons, (), np.zeros((1, 2)))
    charts = iter(teachers.rule(material, Run()))
    for sentence, text in zip(dev, every):
        n = len(text.words)
        phrases = preparation.phrases_of(next(charts)) if 0 < n <= 100 else []
        if mirror:
            phrases = direction.mirrored_phrases(phrases, n)
        parsed.append(preparation.restore(sentence, text, phrases))
    return sj.evaluate(dev, parsed, "kim", 40).score()


def main(_: list[str]) -> None:
    configs = {"ablations": _ablations, "models": _models, "rule": dict}[_ROWS.value]()
    for name in _NAMES.value:
        folder = pathlib.Path(_CORPORA.value, name)
        train, dev = (sj.read(splits.find(folder, split)) for split in ("train", "dev"))
        if _ROWS.value != "ablations":
            rule = _rule_alone(train, dev, _TAGS.value)
            print(f"{name:12} {'punctuation rule':28} {rule:.1f}", flush=True)
        for row, config in configs.items():
            model = sj.fit(dataclasses.replace(config, seed=_SEED.value), train)
            short = model.preparation.tag_set.within(dev, 40)
            score = sj.evaluate(short, sj.parse(model, short), "kim", 40).score()
            print(f"{name:12} {row:28} {score:.1f}", flush=True)


if __name__ == "__main__":
    app.run(main)
