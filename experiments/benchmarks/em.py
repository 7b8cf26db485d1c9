"""Times one training iteration of each model on the `gum` training sentences.

python -m experiments.benchmarks.em --corpora=DIR
"""

import time

import numpy as np
from absl import flags

import spectral_jax as sj
from experiments import harness
from spectral_jax import models
from spectral_jax.tables import Table

_FITS = flags.DEFINE_list(
    "fits",
    ["ccm:10", "dmv:10", "dmv-ccm:10", "dmv-ccm:40"],
    "Each a model and its longest sentence.",
)


def _row(name: str, limit: int, sentences: list[sj.Sentence]) -> list[str]:
    config = models.module(name).Config(
        max_length=limit, iterations=20 if limit <= 10 else 5, tolerance=0.0
    )
    times, left_out = [time.perf_counter()], []

    def on_step(event: sj.Step | sj.Note) -> None:
        if isinstance(event, sj.Note):
            left_out.append(event.count or 0)
        elif event.total == config.iterations:
            times.append(time.perf_counter())

    sj.fit(config, sentences, on_step=on_step)
    # The second iteration is the first with nothing left to compile.
    first, *later = np.diff(times)
    figures = f"{1000 * np.median(later):,.1f}", f"{first:.1f}"
    return [name, str(limit), f"{len(sentences) - sum(left_out):,}", *figures]


def experiment() -> None:
    sentences = harness.read("gum", "train")
    fits = [each.split(":") for each in _FITS.value]
    rows = [_row(name, int(limit), sentences) for name, limit in fits]
    header = ["Model", "Words", "Sentences", "Median iteration, ms"]
    header += ["Set-up and first iteration, s"]
    harness.show(Table("One iteration on gum", header, rows))


if __name__ == "__main__":
    harness.run(experiment)
