"""The time and memory that each model needs for one very long sentence.

python -m experiments.benchmarks.long_sentence --corpora=DIR [--words=500]

Models have their default settings and are fitted on train. The sentence is the first
words of dev, without punctuation, and compilation is included.
"""

import pathlib
import tempfile

from absl import flags

import spectral_jax as sj
from experiments import harness
from spectral_jax import models
from spectral_jax.corpus import tagsets
from spectral_jax.tables import Table

_NAME = flags.DEFINE_string("name", "gum", "The corpus under --corpora.")
_WORDS = flags.DEFINE_integer("words", 500, "The sentence's length.")


def _run_on(sentences: list[sj.Sentence], n: int) -> sj.Sentence:
    tag_set = tagsets.recognise(sentences)
    pairs = [
        (each.words[i], each.tags[i])
        for each in sentences
        for i in tag_set.word_positions(each)
    ]
    return sj.Sentence(*zip(*pairs[:n]))


def experiment() -> None:
    train, dev = (harness.path(_NAME.value, split) for split in ("train", "dev"))
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        text, path = folder / "long.ptb", folder / "model"
        sj.write([_run_on(sj.read(dev), _WORDS.value)], text)
        for model in models.names():
            fit = harness.command(
                "fit", model, train, f"--out={path}", cache=folder / f"fit-{model}"
            )
            cost = harness.command("parse", path, text, cache=folder / model)
            rows.append([model, f"{fit.seconds:.1f}", *cost.cells()])
    header = ["model", "seconds to fit", *harness.COST]
    harness.show(Table(f"Parsing one sentence of {_WORDS.value} words", header, rows))


if __name__ == "__main__":
    harness.run(experiment)
