"""The state of an unfinished fit, in a file that no other fit may use or remove."""

import pathlib
from typing import Any

import jax

from spectral_jax.disk import archives, pytrees
from spectral_jax.errors import InputError
from spectral_jax.progress import Run


def owner(path: pathlib.Path) -> str | None:
    """The identity of the fit that wrote a checkpoint; `None` for any other file."""
    try:
        return archives.header(path).get("checkpoint")
    except (archives.UnreadableError, OSError):
        return None


def save(run: Run, stage: str, state: Any) -> None:
    """Writes a pytree of arrays and keys. A kill leaves the last checkpoint whole."""
    if not (path := run.checkpoint):
        return
    if path.exists() and owner(path) != run.identity():
        run.note(f"{path} was begun by another fit meanwhile, and is left to it")
        return
    leaves, arrays = pytrees.flatten(state)
    content = {"stage": stage, "leaves": leaves}
    archives.write(path, {"checkpoint": run.identity()}, content, arrays)


def resume(run: Run, stage: str, start: Any) -> Any:
    """The state that this fit saved in this stage of its training, or else `start`."""
    if not (path := run.checkpoint) or not path.exists():
        return start
    if (writer := owner(path)) != run.identity():
        raise InputError(
            f"{path}: the checkpoint of a fit with other settings or sentences; "
            "repeat that fit, or delete it to start afresh"
            if writer
            else f"{path}: not a readable checkpoint; delete it to start afresh"
        )
    try:
        content, arrays = archives.read(path)
    except archives.DamagedError:
        run.note(f"{path} is damaged (its checksum fails), so the fit starts afresh")
        return start
    if content["stage"] != stage:
        return start
    run.note(f"Resuming from {path}")
    leaves = pytrees.leaves_of(content["leaves"], arrays)
    return jax.tree.unflatten(jax.tree.structure(start), leaves)
