"""The flags that make `fit` one of several processes with a model in common."""

import contextlib
import dataclasses
import pathlib
import re
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from spectral_jax import api
from spectral_jax.columns import Columns
from spectral_jax.errors import InputError
from spectral_jax.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Which process this is."""

    coordinator: str | None = setting(
        None,
        "To fit on several hosts: HOST:PORT of process 0, or auto under Slurm, Open "
        "MPI or on Cloud TPU.",
    )
    process: str | None = setting(
        None, "As i/n: this is process i, counted from 0, of n."
    )

    def __post_init__(self) -> None:
        if self.coordinator in (None, "auto"):
            if self.process:
                raise InputError("--process needs --coordinator=HOST:PORT")
        elif not re.fullmatch(r".+:\d{1,5}", self.coordinator or ""):
            raise InputError(
                f"--coordinator must be HOST:PORT or auto, got {self.coordinator!r}"
            )
        else:
            part("process", self.process or "")


def part(flag: str, text: str) -> tuple[int, int]:
    """The numbers i and n of a flag's value `i/n`."""
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or int(match[1]) >= int(match[2]):
        raise InputError(f"--{flag} must be i/n with 0 <= i < n, got {text!r}")
    return int(match[1]), int(match[2])


def join(options: Options) -> bool:
    """Whether this process writes the model, once any others have connected."""
    if not options.coordinator:
        return True
    import jax

    # The service would swallow SIGTERM, with which a scheduler stops a job.
    jax.config.update("jax_enable_preemption_service", False)
    if options.coordinator == "auto":
        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise InputError(
                "found no cluster; give --coordinator=HOST:PORT and --process=i/n"
            ) from error
    else:
        index, count = part("process", options.process or "")
        local = options.coordinator.startswith(("127.0.0.1:", "localhost:"))
        jax.distributed.initialize(
            options.coordinator,
            count,
            index,
            cluster_detection_method="deactivate",
            coordinator_bind_address=options.coordinator if local else None,
        )
    return jax.process_index() == 0


@contextlib.contextmanager
def in_step(
    options: Options,
    config: Any,
    data: Columns,
    checkpoint: pathlib.Path,
) -> Iterator[pathlib.Path]:
    """Yields a checkpoint, once it and the input are the same in every process.

    Only process 0 keeps the real checkpoint, so the hosts need no disk in common.
    """
    if not options.coordinator:
        yield checkpoint
        return
    import jax

    from spectral_jax import devices

    devices.check_same("their settings", repr(config).encode())
    devices.check_same("their sentences", api.identity(config, data).encode())
    first = jax.process_index() == 0
    state = checkpoint.read_bytes() if first and checkpoint.exists() else b""
    state = devices.from_first_host(np.frombuffer(state, np.uint8)).tobytes()
    with tempfile.TemporaryDirectory() as folder:
        copy = pathlib.Path(folder, checkpoint.name)
        if state:
            copy.write_bytes(state)
        yield checkpoint if first else copy
