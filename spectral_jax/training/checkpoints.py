"""The state of an unfinished fit, in a safetensors file that only that fit accepts."""

import pathlib
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy

from spectral_jax import atomic
from spectral_jax.errors import InputError


def save(path: pathlib.Path, fingerprint: str, state: Any) -> None:
    """Writes a pytree of arrays. A kill leaves the previous checkpoint whole."""
    leaves = jax.tree.leaves(state)
    arrays = {str(i): np.asarray(leaf, order="C") for i, leaf in enumerate(leaves)}
    atomic.write(path, safetensors.numpy.save(arrays, {"checkpoint": fingerprint}))


def load(path: pathlib.Path, fingerprint: str, like: Any) -> Any:
    """Reads a pytree with the structure of `like`."""
    (blanks, structure), remedy = jax.tree.flatten(like), "delete it to start afresh"
    try:
        with safetensors.safe_open(path, "numpy") as file:
            if (file.metadata() or {}).get("checkpoint") != fingerprint:
                raise InputError(
                    f"{path}: the checkpoint of a fit with other settings or "
                    f"sentences; repeat that fit, or {remedy}"
                )
            leaves = [file.get_tensor(str(i)) for i in range(len(blanks))]
    except (safetensors.SafetensorError, OSError) as error:
        raise InputError(f"{path}: not a readable checkpoint; {remedy}") from error
    return jax.tree.unflatten(structure, leaves)
