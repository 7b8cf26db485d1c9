"""Training speed at the papers' sizes, beside the machine's rate of matrix products.

taskset -c 0 python -m experiments.benchmarks.neural_pcfg --corpora=DIR

It times Adam's steps on batches spread evenly over the lengths of an epoch.
"""

import pathlib
import time

import jax
import numpy as np
from absl import flags

from experiments import harness
from spectral_jax import neural
from spectral_jax.cli import flags as config_flags
from spectral_jax.corpus.tagsets import TagSet
from spectral_jax.models import neural_pcfg, preparation
from spectral_jax.models.neural_pcfg import fitting
from spectral_jax.progress import Run
from spectral_jax.tables import Table
from spectral_jax.text.texts import Preparation
from spectral_jax.training import sgd

_NAME = flags.DEFINE_string("name", "gum", "The corpus folder to use.")
_MODELS = flags.DEFINE_list("models", "dense,compound,low_rank", "Flagfiles to time.")
_BATCHES = flags.DEFINE_integer("batches", 48, "Batches to time.")
_FLAGS = pathlib.Path(__file__).parents[1] / "flags"


def gigaflops(size: int = 1024) -> float:
    """The best of ten float32 products of square matrices."""
    product, matrix = jax.jit(jax.numpy.matmul), jax.numpy.ones((size, size), "float32")
    times = [time.perf_counter()]
    for _ in range(10):
        product(matrix, matrix).block_until_ready()
        times.append(time.perf_counter())
    return 2e-9 * size**3 / np.diff(times).min()


def row(name: str) -> list[str]:
    """The second pass over the batches, when all is compiled."""
    flagfile = f"--flagfile={_FLAGS}/neural_{name}.flags"
    config = config_flags.read([flagfile], neural_pcfg.Config)
    blank = Preparation("induced", TagSet("", {}), {" ": ""})
    texts = blank.texts(harness.read(_NAME.value, "train"))
    texts = preparation.select(texts, config, Run())
    rows = texts.encode(texts.words.compact().table[: config.vocabulary], "words")
    every = fitting.epoch(config, rows.lengths, config.max_length)
    every.sort(key=lambda batch: batch.take(rows.lengths).max())
    chosen = (np.arange(_BATCHES.value) + 0.5) * len(every) // _BATCHES.value
    batches = [
        (every[i].pad(rows), every[i].take(rows.lengths)) for i in map(int, chosen)
    ]
    start = jax.jit(neural.init, static_argnums=(1, 2))(
        jax.random.key(0), config.architecture, config.vocabulary + 1
    )
    times: list[float] = []

    def stamp(weights: object) -> float:
        jax.block_until_ready(weights)
        times.append(time.perf_counter())
        return 0.0

    adam = fitting.optimiser(config.learning_rate)
    sgd.train(neural.loss, adam, start, lambda _: batches, stamp, epochs=2)
    seconds, words = times[1] - times[0], sum(each[1].sum() for each in batches)
    return [
        name,
        f"{1000 * seconds / len(batches):.0f}",
        f"{words / seconds:,.0f}",
        f"{rows.lengths.sum() * seconds / words:.0f}",
        f"{gigaflops():.0f}",
    ]


def experiment() -> None:
    header = ["model", "ms a step", "tokens a second", "seconds an epoch", "GFLOP/s"]
    harness.show(Table("Training", header, list(map(row, _MODELS.value))))


if __name__ == "__main__":
    harness.run(experiment)
