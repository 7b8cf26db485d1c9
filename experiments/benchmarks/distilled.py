"""Times `fit distilled` as a whole command, and parsing once it is compiled.

python -m experiments.benchmarks.distilled --corpus=DIR [--tags=induced]
"""

import pathlib
import tempfile
import timeit

from absl import app, flags

import spectral_jax as sj
from experiments.benchmarks import processes
from spectral_jax.corpus import splits
from spectral_jax.tables import Table

_CORPUS = flags.DEFINE_string("corpus", None, "Holds train.* and dev.*.", required=True)
_TAGS = flags.DEFINE_enum("tags", "fine", ["fine", "induced"], "What the model reads.")


def main(_: list[str]) -> None:
    train, dev = (splits.find(_CORPUS.value, split) for split in ("train", "dev"))
    with tempfile.TemporaryDirectory() as folder:
        path, cache = pathlib.Path(folder, "model"), pathlib.Path(folder, "cache")
        cost = processes.command(
            "fit",
            "distilled",
            train,
            f"--tags={_TAGS.value}",
            f"--out={path}",
            cache=cache,
        )
        model, sentences = sj.load(path), sj.read(dev)
    print(Table("Fitting, with a cold cache", processes.HEADER, [cost.cells()]))
    sj.parse(model, sentences)
    seconds = timeit.repeat(lambda: sj.parse(model, sentences), number=1, repeat=5)
    speeds = ", ".join(f"{len(sentences) / each:,.0f}" for each in sorted(seconds))
    print(f"Parsing, five times: {speeds} sentences a second")


if __name__ == "__main__":
    app.run(main)
