"""What it takes to repeat a run: its flagfile, versions and device."""

import importlib.metadata
import platform
import shlex
from typing import Any

from spectral_jax import tables
from spectral_jax.sweep.data import Data
from spectral_jax.sweep.folder import Record

_PACKAGES = ("spectral-jax", "jax", "jaxlib", "numpy", "scipy", "optax")


def environment() -> dict[str, Any]:
    """The versions of everything numerical, and the hardware."""
    import jax

    versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {
        "versions": versions | {"python": platform.python_version()},
        "system": platform.platform(),
        "device": jax.local_devices()[0].device_kind,
        "devices": jax.local_device_count(),
    }


def flagfile(record: Record, data: Data) -> str:
    """The flags with which `fit` repeats the run, under that command as a comment."""
    command = shlex.join(["spectral-jax", "fit", record.model, *record.paths["train"]])
    flags = record.settings | {"format": data.format, "encoding": data.encoding}
    lines = [f"# {tables.printable(command)} --flagfile=THIS_FILE --out=MODEL_FILE"]
    lines += [f"--{name}={spelled(v)}" for name, v in flags.items() if v is not None]
    return "\n".join(lines) + "\n"


def spelled(value: Any) -> str:
    """A setting's value as the command line has it.

    >>> [spelled(value) for value in (0.4, True, None, (3, 1), "Brown")]
    ['0.4', 'true', 'none', '3,1', 'Brown']
    """
    if isinstance(value, tuple | list):
        return ",".join(map(spelled, value))
    return value if isinstance(value, str) else str(value).lower()
