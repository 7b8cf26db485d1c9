"""The distilled parser with one part changed at a time, beside each single model.

python -m experiments.distilled_ablation --corpora=DIR --names=gum [--rows=ablations]

Scores are sentence F1 (`kim`) up to 40 words on dev.
"""

import dataclasses
from typing import Any

from absl import flags

import spectral_jax as sj
from experiments import harness
from spectral_jax import batching
from spectral_jax.distillation import teachers
from spectral_jax.models import inference, preparation
from spectral_jax.models.teachers import BUILT_IN
from spectral_jax.progress import Run
from spectral_jax.tables import Table
from spectral_jax.text import direction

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


def main() -> None:
    configs = {"ablations": _ablations, "models": _models, "rule": dict}[_ROWS.value]()
    for name in _NAMES.value:
        train, dev = harness.read(name, "train"), harness.read(name, "dev")
        scores = {}
        if _ROWS.value != "ablations":
            scores["punctuation rule"] = _rule_alone(train, dev, _TAGS.value)
        for row, config in configs.items():
            model = sj.fit(dataclasses.replace(config, seed=_SEED.value), train)
            short = model.preparation.tag_set.within(dev, 40)
            scores[row] = sj.evaluate(short, sj.parse(model, short), "kim", 40).score()
        rows = [[row, f"{score:.1f}"] for row, score in scores.items()]
        harness.show(Table(name, ["", "sentence F1"], rows))


if __name__ == "__main__":
    harness.run(main)
