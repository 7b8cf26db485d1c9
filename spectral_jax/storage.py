"""Model files: one safetensors file, whose metadata holds the rest as JSON."""

import dataclasses
import hashlib
import json
import os
import typing
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from spectral_jax import atomic, models
from spectral_jax.corpus.tagsets import TagSet
from spectral_jax.errors import InputError
from spectral_jax.models import Model
from spectral_jax.text.texts import Preparation

FORMAT = "spectral_jax"
FORMAT_VERSION = 1


def save(model: Model, path: str | os.PathLike) -> None:
    """Writes a model file. A failure leaves any earlier file at `path` as it was."""
    arrays = dict(_flatten(model.params))
    content = json.dumps(
        {
            "model": model.name,
            "config": dataclasses.asdict(model.config),
            "vocabularies": dict(model.vocabularies),
            "preparation": model.preparation and dataclasses.asdict(model.preparation),
        }
    )
    metadata = {
        "format": FORMAT,
        "format_version": str(FORMAT_VERSION),
        "content": content,
        "sha256": _checksum(content, arrays),
    }
    atomic.write(path, safetensors.numpy.save(arrays, metadata))


def load(path: str | os.PathLike) -> Model:
    """Reads a model file. Nothing in it is unpickled or executed."""
    if not os.path.isfile(path):
        raise InputError(f"{path}: no such model file")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_format(path, metadata)
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
    except safetensors.SafetensorError as error:
        raise InputError(
            f"{path}: truncated, or not a model file; `spectral-jax fit` writes one"
        ) from error
    if metadata.get("sha256") != _checksum(metadata.get("content", ""), arrays):
        raise InputError(f"{path}: damaged (its checksum fails); copy or fit it again")
    return _model(path, json.loads(metadata["content"]), arrays)


def _check_format(path: str | os.PathLike, metadata: Mapping[str, str]) -> None:
    version = metadata.get("format_version", "")
    if metadata.get("format") != FORMAT or not version.isdecimal():
        raise InputError(f"{path}: a safetensors file, but not a spectral_jax model")
    if int(version) > FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {version} is newer than this release's "
            f"{FORMAT_VERSION}; upgrade spectral_jax"
        )


def _model(
    path: str | os.PathLike, content: dict[str, Any], arrays: dict[str, np.ndarray]
) -> Model:
    module = models.module(content["model"])
    known = {field.name for field in dataclasses.fields(module.Config)}
    if unknown := content["config"].keys() - known:
        raise InputError(
            f"{path}: a newer release wrote the setting {min(unknown)!r}; "
            "upgrade spectral_jax"
        )
    config = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in content["config"].items()
    }
    preparation = content["preparation"]
    if preparation:
        tag_set = TagSet(**preparation.pop("tag_set"))
        preparation = Preparation(tag_set=tag_set, **preparation)
    return Model(
        module.Config(**config),
        {name: tuple(items) for name, items in content["vocabularies"].items()},
        _unflatten(module.Params, arrays),
        preparation,
    )


def _flatten(params: Any, prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in params._asdict().items():
        if isinstance(value, tuple):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            # safetensors writes the buffer as it lies, which scrambles any other order.
            yield prefix + name, np.asarray(value, order="C")


def _unflatten(kind: Any, arrays: dict[str, np.ndarray], prefix: str = "") -> Any:
    return kind(
        *(
            _unflatten(field, arrays, f"{prefix}{name}.")
            if hasattr(field, "_fields")
            else arrays[prefix + name]
            for name, field in typing.get_type_hints(kind).items()
        )
    )


def _checksum(content: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(content.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
