"""Safetensors files of arrays and JSON, with a checksum: models and checkpoints."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from spectral_jax.disk import atomic


class UnreadableError(Exception):
    """The file is not a whole safetensors file."""


class DamagedError(Exception):
    """The file's content is not what was written."""


def write(
    path: str | os.PathLike,
    header: Mapping[str, str],
    content: Any,
    arrays: Mapping[str, Any],
) -> None:
    """Replaces `path`, or on failure leaves it as it was."""
    # safetensors writes the buffer as it lies, which scrambles any other order.
    arrays = {name: np.asarray(each, order="C") for name, each in arrays.items()}
    text = json.dumps(content)
    metadata = {**header, "content": text, "sha256": _checksum(text, arrays)}
    with atomic.replacing(path) as draft:
        try:
            safetensors.numpy.save_file(arrays, draft, metadata)
        except safetensors.SafetensorError as error:
            raise OSError(None, str(error).rpartition("error: ")[2]) from error


def header(path: str | os.PathLike) -> dict[str, str]:
    """The file's metadata, read without its arrays."""
    with _opened(path) as file:
        return file.metadata() or {}


def read(path: str | os.PathLike) -> tuple[Any, dict[str, np.ndarray]]:
    """The content and the arrays, once they have passed the checksum."""
    with _opened(path) as file:
        metadata, names = file.metadata() or {}, file.offset_keys()
        if any(file.get_slice(name).get_dtype() == "BF16" for name in names):
            import ml_dtypes  # noqa: F401  Teaches NumPy the type.
        try:
            arrays = {name: file.get_tensor(name) for name in names}
        except (TypeError, ValueError, AttributeError) as error:
            raise DamagedError from error
    if metadata.get("sha256") != _checksum(metadata.get("content", ""), arrays):
        raise DamagedError
    return json.loads(metadata["content"]), arrays


@contextlib.contextmanager
def _opened(path: str | os.PathLike) -> Iterator[Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield file
    except safetensors.SafetensorError as error:
        raise UnreadableError from error


def _checksum(content: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(content.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
