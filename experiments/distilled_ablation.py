"""The distilled parser with one part changed at a time, beside each single model.

python -m experiments.distilled_ablation --corpora=DIR --names=gum [--rows=ablations]

Scores are sentence F1 (`kim`) up to 40 words on dev.
"""

import dataclasses
import pathlib
from typing import Any

from absl import app, flags

import spectral_jax as sj
from spectral_jax import batching
from spectral_jax.corpus import splits
from spectral_jax.distillation import teachers
from spectral_jax.models import inference, preparation
from spectral_jax.models.teachers import BUILT_IN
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
    for name in BUILT_IN:
        toggled = [t for t in BUILT_IN if (t in base.teachers) != (t == name)]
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
    mirror, texts = direction.is_head_final(learned), prepared.texts(dev)
    charts = teachers.rule(texts.mirrored() if mirror else texts)
    decoded = ((batching.Batch([i], len(c), 1), c[None]) for i, c in enumerate(charts))
    parsed = inference.parses(dev, texts.kept, decoded, mirrored=mirror)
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
