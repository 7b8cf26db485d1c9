"""Shows that the memory of `parse` does not grow with its input.

python -m experiments.benchmarks.streaming [--sentences=10000,1000000]
"""

import pathlib
import tempfile

from absl import flags

import spectral_jax as sj
from experiments import harness
from spectral_jax.corpus import sample
from spectral_jax.tables import Table

_SENTENCES = flags.DEFINE_list("sentences", "10000,1000000", "Sizes of the input.")
_PER_FILE = 10_000


def experiment() -> None:
    treebank, rows = sample.treebank(_PER_FILE), []
    with tempfile.TemporaryDirectory() as folder:
        model, text = pathlib.Path(folder, "model"), pathlib.Path(folder, "text.ptb")
        sj.save(sj.fit(sj.spectral.Config(), treebank), model)
        sj.write(treebank, text)
        for size in map(int, _SENTENCES.value):
            copies = max(1, size // _PER_FILE)
            cost = harness.command("parse", model, *[text] * copies)
            rows.append([f"{copies * _PER_FILE:,}", *cost.cells()])
    harness.show(
        Table("Parsing synthetic sentences", ["sentences", *harness.COST], rows)
    )


if __name__ == "__main__":
    harness.run(experiment)
