"""The memory that an accelerator needs at the papers' sizes, by XLA's own analysis.

python -m experiments.benchmarks.neural_memory [--models=rank_space,independent]

It needs no accelerator, and allocates nothing: the accelerator's programs are traced
from shapes, lowered for CUDA, and then compiled for the default device.
"""

import functools
import pathlib

import jax
import numpy as np
from absl import flags

from experiments import harness
from spectral_jax import devices, neural
from spectral_jax.cli import flags as config_flags
from spectral_jax.models import neural_pcfg
from spectral_jax.models.neural_pcfg import fitting, parsing
from spectral_jax.neural import memory
from spectral_jax.tables import Table
from spectral_jax.training import sgd

_MODELS = flags.DEFINE_list(
    "models", "rank_space,independent,independent_compound", "Flagfiles to analyse."
)
_FLAGS = pathlib.Path(__file__).parents[1] / "flags"
_VOCABULARY, _PARSED_LENGTH = 10_112, 48


def gigabytes(function, *arguments) -> float:
    """The size of a jitted function's arguments, results and temporaries."""
    with jax.default_device("gpu"):
        traced = function.trace(*arguments)
    traced.lower(lowering_platforms=("cuda",))
    sizes = traced.lower().compile().memory_analysis()
    total = sizes.argument_size_in_bytes + sizes.temp_size_in_bytes
    return 1e-9 * (total + sizes.output_size_in_bytes - sizes.alias_size_in_bytes)


def integers(*shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, np.int32)


def row(name: str) -> list[str]:
    """A call of training steps at the longest length, and one batch of parsing."""
    flagfile = f"--flagfile={_FLAGS}/neural_{name}.flags"
    config = config_flags.read([flagfile], neural_pcfg.Config)
    form, b, n = config.architecture, config.batch_size, config.max_length
    init = functools.partial(neural.init, architecture=form, vocabulary=_VOCABULARY)
    weights = jax.eval_shape(init, jax.random.key(0))
    adam, steps = fitting.optimiser(config.learning_rate), sgd.STEPS_PER_CALL
    trained = gigabytes(
        sgd._steps,
        (weights, jax.eval_shape(adam.init, weights)),
        np.zeros(3, np.uint32),
        (integers(), (integers(steps, b, n), integers(steps, b))),
        fitting.loss(config.precision),
        adam,
        devices.mesh(),
    )
    with jax.default_device("gpu"):
        size = parsing.batch_size(config, _VOCABULARY, _PARSED_LENGTH)
        estimate = functools.partial(memory.gigabytes, form, _VOCABULARY)
        to_train = estimate(b, n, training=True)
        to_parse = estimate(size, _PARSED_LENGTH, training=False)
    source = weights if form.compound else jax.eval_shape(neural.grammar, weights)
    batch = integers(size, _PARSED_LENGTH), integers(size)
    parsed = gigabytes(parsing._decode, source, *batch, config.precision)
    found = trained, to_train, parsed, to_parse
    return [name, *(f"{each:.1f}" for each in found), str(size)]


def experiment() -> None:
    header = ["model", "training", "estimate", "parsing", "estimate", "parsed at once"]
    harness.show(Table("Gigabytes", header, list(map(row, _MODELS.value))))


if __name__ == "__main__":
    harness.run(experiment)
