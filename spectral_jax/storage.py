"""Model files: one safetensors file, whose metadata holds the rest as JSON."""

import contextlib
import dataclasses
import os
import typing
from collections.abc import Mapping
from typing import Any

import numpy as np

from spectral_jax import batching, models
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
    layout, arrays = _as_arrays(
        model.params, getattr(models.module(model.name), "Params", None)
    )
    header = {"format": FORMAT, "format_version": str(FORMAT_VERSION)}
    archives.write(path, header, content | layout, arrays)


def load(path: str | os.PathLike) -> Model:
    """The model in a file. Nothing in it is unpickled or executed."""
    if not os.path.isfile(path):
        raise InputError(f"{path}: no such model file")
    batching.make_room_for_shapes()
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
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{path}: not a whole model ({error}); copy or fit it again"
        ) from error


def _as_json(record: Any) -> Any:
    """`dataclasses.asdict` without its copy of every list item."""
    if not dataclasses.is_dataclass(record):
        return record
    return {
        f.name: _as_json(getattr(record, f.name)) for f in dataclasses.fields(record)
    }


def _as_arrays(params: Any, declared: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """What the file must say of the parameters' structure, and their arrays by path.

    It says nothing where the model's `Params` class tells the structure, so that a
    later release may add fields to that class.
    """
    if type(params) is declared and all(type(each) is np.ndarray for each in params):
        return {}, params._asdict()
    import jax  # A model such as `ccl` never needs it, and fits in a second.

    from spectral_jax.disk import pytrees

    structure, (leaves, arrays) = jax.tree.structure(params), pytrees.flatten(params)
    with contextlib.suppress(TypeError):
        rebuilt: Any = jax.tree.structure(_by_field(declared, arrays))
        if declared and rebuilt == structure and not any("key" in x for x in leaves):
            return {}, arrays
    return {"structure": pytrees.describe(structure), "leaves": leaves}, arrays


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
    for key, array in arrays.items():
        if max(array.shape, default=0) > max(array.size, 2**31):
            raise ValueError(f"{key} has the shape {array.shape}")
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
        params = _by_field(module.Params, arrays)
    vocabularies = {name: tuple(each) for name, each in content["vocabularies"].items()}
    model = Model(module.Config(**config), vocabularies, params, preparation)
    return module.upgrade(model) if hasattr(module, "upgrade") else model


def _by_field(kind: Any, arrays: dict[str, np.ndarray], prefix: str = "") -> Any:
    """The nested `NamedTuple`s of `kind`, or else dictionaries, from arrays by path.

    A field that has a default may be newer than the file.
    """
    fields = typing.get_type_hints(kind) if hasattr(kind, "_fields") else {}
    rests = (path.removeprefix(prefix) for path in arrays if path.startswith(prefix))
    found = {
        name: arrays[prefix + name]
        if prefix + name in arrays
        else _by_field(fields.get(name), arrays, f"{prefix}{name}.")
        for name in sorted({rest.partition(".")[0] for rest in rests})
        if name in fields or not fields
    }
    return kind(**found) if fields else found
