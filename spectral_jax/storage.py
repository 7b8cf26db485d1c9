"""Model files: one safetensors file, whose metadata holds the rest as JSON."""

import dataclasses
import os
import typing
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from spectral_jax import models
from spectral_jax.corpus.tagsets import TagSet
from spectral_jax.disk import archives
from spectral_jax.errors import InputError
from spectral_jax.models import Model
from spectral_jax.text.tagger import Tagger
from spectral_jax.text.texts import Preparation

FORMAT = "spectral_jax"
FORMAT_VERSION = 1


def save(model: Model, path: str | os.PathLike) -> None:
    """Writes a model file. A failure leaves any earlier file at `path` as it was."""
    content = {
        "model": model.name,
        "config": dataclasses.asdict(model.config),
        "vocabularies": {name: list(each) for name, each in model.vocabularies.items()},
        "preparation": model.preparation and _as_json(model.preparation),
    }
    declared = getattr(models.module(model.name), "Params", None)
    if _is_record(declared, model.params):
        arrays = dict(_flatten(model.params))
    else:
        import jax

        from spectral_jax.disk import pytrees

        content["structure"] = pytrees.describe(jax.tree.structure(model.params))
        content["leaves"], arrays = pytrees.flatten(model.params)
    header = {"format": FORMAT, "format_version": str(FORMAT_VERSION)}
    archives.write(path, header, content, arrays)


def load(path: str | os.PathLike) -> Model:
    """Reads a model file. Nothing in it is unpickled or executed."""
    if not os.path.isfile(path):
        raise InputError(f"{path}: no such model file")
    try:
        _check_format(archives.header(path))
        return _model(*archives.read(path))
    except archives.UnreadableError as error:
        raise InputError(
            f"{path}: truncated, or not a model file; `spectral-jax fit` writes one"
        ) from error
    except archives.DamagedError as error:
        raise InputError(
            f"{path}: damaged (its checksum fails); copy or fit it again"
        ) from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _as_json(record: Any) -> Any:
    """`dataclasses.asdict` without its copy of every list item."""
    if not dataclasses.is_dataclass(record):
        return record
    return {
        f.name: _as_json(getattr(record, f.name)) for f in dataclasses.fields(record)
    }


def _check_format(header: Mapping[str, str]) -> None:
    version = header.get("format_version", "")
    if header.get("format") != FORMAT or not version.isdecimal():
        raise InputError("a safetensors file, but not a spectral_jax model")
    if int(version) > FORMAT_VERSION:
        raise InputError(
            f"format version {version} is newer than this release's "
            f"{FORMAT_VERSION}; upgrade spectral_jax"
        )


def _model(content: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    name = content["model"]
    if name not in models.registry():
        raise InputError(f"its model, {name!r}, is not installed; install its package")
    module = models.module(name)
    known = {field.name for field in dataclasses.fields(module.Config)}
    if unknown := content["config"].keys() - known:
        raise InputError(
            f"a newer release wrote the setting {min(unknown)!r}; upgrade the package "
            f"that has {name}"
        )
    config = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in content["config"].items()
    }
    if preparation := content["preparation"]:
        tag_set = TagSet(**preparation.pop("tag_set"))
        tagger = preparation.pop("tagger", None)
        preparation = Preparation(
            tag_set=tag_set, tagger=tagger and Tagger(**tagger), **preparation
        )
    if "structure" in content:
        from spectral_jax.disk import pytrees

        structure = pytrees.structure_of(content["structure"])
        params = structure.unflatten(pytrees.leaves_of(content["leaves"], arrays))
    else:
        params = _unflatten(module.Params, arrays)
    vocabularies = {name: tuple(each) for name, each in content["vocabularies"].items()}
    model = Model(module.Config(**config), vocabularies, params, preparation)
    return module.upgrade(model) if hasattr(module, "upgrade") else model


def _fields(kind: Any) -> dict[str, Any]:
    return typing.get_type_hints(kind) if hasattr(kind, "_fields") else {}


def _is_record(kind: Any, value: Any) -> bool:
    """Whether a value is just arrays in the nested `NamedTuple`s that `kind` declares.

    Such parameters need no description in the file, and no JAX to read them.
    """
    if not (fields := _fields(kind)) or type(value) is not kind:
        return False
    return all(
        _is_record(field, item)
        if _fields(field)
        else _is_plain(item, typing.get_origin(field) is dict)
        for field, item in zip(fields.values(), value)
    )


def _is_plain(value: Any, nested: bool) -> bool:
    """Whether a value is an array or, if `nested`, dictionaries of them by name."""
    if nested:
        return (
            type(value) is dict
            and bool(value)
            and all(
                isinstance(name, str)
                and "." not in name
                and _is_plain(each, isinstance(each, dict))
                for name, each in value.items()
            )
        )
    kind = getattr(getattr(value, "dtype", None), "kind", "?")
    return isinstance(value, int | float) or kind in "biufc"


def _flatten(params: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in (params if type(params) is dict else params._asdict()).items():
        if isinstance(value, tuple | dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _unflatten(kind: Any, arrays: dict[str, np.ndarray], prefix: str = "") -> Any:
    """A field that has a default may be newer than the file."""
    fields = _fields(kind)
    rests = (path.removeprefix(prefix) for path in arrays if path.startswith(prefix))
    found = {
        name: arrays[prefix + name]
        if prefix + name in arrays
        else _unflatten(fields.get(name), arrays, f"{prefix}{name}.")
        for name in sorted({rest.partition(".")[0] for rest in rests})
        if name in fields or not fields
    }
    return kind(**found) if fields else found
