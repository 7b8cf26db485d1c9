"""What a run was made from: its files, plug-ins, flags, versions and device."""

import dataclasses
import functools
import importlib.metadata
import platform
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from spectral_jax import models, settings, tables
from spectral_jax.disk import checksums
from spectral_jax.sweep import grid
from spectral_jax.sweep.data import Data
from spectral_jax.sweep.folder import Conditions, Record

SOURCE = "model="
"""With a plug-in's name after it, the key of its source's checksum."""

_PACKAGES = ("spectral-jax", "jax", "jaxlib", "numpy", "scipy", "optax")


def blank_records(
    model: str, data: Data, scoring: dict[str, Any]
) -> Callable[[grid.Point], Record]:
    """A function from a point to its record without scores. It hashes files once."""
    fields = {f.name: f for f in dataclasses.fields(models.module(model).Config)}
    tag_map, reading, splits = scoring["tag_map"], data.reading(), data.checksums()
    paths = {split: data.paths(split) for split in splits}
    source = functools.cache(models.source_digest)

    @functools.cache
    def of_files(name: str, value: Any) -> dict[str, str]:
        named = settings.named_files(fields[name], value)
        return {f"{name}={value}": checksums.of(named)} if named else {}

    def blank(point: grid.Point) -> Record:
        point = grid.resolved(model, point)
        sums = splits | (of_files("tag_map", tag_map) if tag_map else {})
        for name, value in point.items():
            sums |= of_files(name, value)
        sums |= {
            SOURCE + m: source(m) for m in models.involved(model, point) if source(m)
        }
        return Record(model, point, Conditions(sums, reading, scoring), paths)

    return blank


def environment() -> dict[str, Any]:
    """The versions of everything numerical, and the hardware."""
    import jax  # `sweep --help` needs none.

    versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {
        "versions": versions | {"python": platform.python_version()},
        "system": platform.platform(),
        "device": jax.local_devices()[0].device_kind,
        "devices": jax.local_device_count(),
    }


def flagfile(record: Record, data: Data) -> str:
    """A flagfile with which `fit` repeats the run; a comment gives the command."""
    command = shlex.join(["spectral-jax", "fit", record.model, *record.paths["train"]])
    flags = record.settings | {"format": data.format, "encoding": data.encoding}
    lines = [f"# {tables.printable(command)} --flagfile=THIS_FILE --out=MODEL_FILE"]
    lines += [f"--{name}={spelled(v)}" for name, v in flags.items() if v is not None]
    return "\n".join(lines) + "\n"


def described(name: str, values: Mapping[str, Any]) -> str:
    """A name and some settings in a few words, such as `spectral m=7 gamma=0.4`."""
    return " ".join([name, *(f"{n}={spelled(value)}" for n, value in values.items())])


def spelled(value: Any) -> str:
    """A setting's value as the command line has it.

    >>> [spelled(value) for value in (0.4, True, None, (3, 1), "Brown")]
    ['0.4', 'true', 'none', '3,1', 'Brown']
    """
    if isinstance(value, tuple | list):
        return ",".join(map(spelled, value))
    return value if isinstance(value, str) else str(value).lower()
