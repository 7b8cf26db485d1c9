"""Counts what would cost an accelerator a round trip, seen from a CPU."""

import contextlib
import dataclasses
import pathlib
import tempfile
from unittest import mock

import jax
import numpy as np

from spectral_jax import batching


@dataclasses.dataclass
class Counts:
    dispatches: int = 0
    """Programs run, on any thread: jitted calls and eager operations alike."""
    transfers: int = 0
    """Arrays read by `float`, `jax.device_get`, `np.asarray`, `np.array` and so on."""


@contextlib.contextmanager
def counted():
    """Yields the `Counts` of the block, which are complete once it has ended."""
    counts, options = Counts(), jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    kind = type(jax.device_put(0))
    value = kind._value

    def read(array):
        counts.transfers += 1
        return value.fget(array)

    def watching(convert):
        # On a CPU, NumPy reads the buffer itself and JAX never hears of it.
        def watched(source, *arguments, **keywords):
            counts.transfers += isinstance(source, kind)
            return convert(source, *arguments, **keywords)

        return watched

    with tempfile.TemporaryDirectory() as folder:
        with (
            jax.profiler.trace(folder, profiler_options=options),
            mock.patch.object(kind, "_value", property(read)),
            mock.patch.object(np, "asarray", watching(np.asarray)),
            mock.patch.object(np, "array", watching(np.array)),
        ):
            yield counts
        (trace,) = pathlib.Path(folder).rglob("*.xplane.pb")
        counts.dispatches = sum(
            "Executable::ExecuteHelper" in event.name
            for plane in jax.profiler.ProfileData.from_file(str(trace)).planes
            for line in plane.lines
            for event in line.events
        )


def as_accelerator():
    """A context in which the models batch and loop as they do on a GPU or TPU."""
    return mock.patch.object(batching, "on_accelerator", lambda: True)
