"""Settings are declared once; flags, help text and validation follow from that."""

import contextlib
import dataclasses
import math
import os
import typing
from collections.abc import Callable, Sequence
from typing import Any

from spectral_jax.errors import InputError

_KINDS: dict[Any, tuple[Any, str]] = {
    bool: (int, "True or False"),
    int: (int, "a whole number"),
    float: (int | float, "a number"),
    str: (str, "a string"),
}


def setting(
    default: Any,
    description: str,
    *,
    choices: Sequence[str] = (),
    at_least: int | float | None = None,
    above: int | float | None = None,
    at_most: int | float | None = None,
    decoding: bool = False,
    shared: bool = False,
    files: Callable[[str], Sequence[str]] | None = None,
) -> Any:
    """Declares a field of a settings dataclass, whose `__post_init__` calls `check`.

    A `decoding` setting does not affect what is learned, so `parse` may change it. Fits
    that differ only in `shared` settings go to the model's `fit_many` together. `files`
    maps a value to the files that it names, which are then input like the corpus: they
    are never overwritten, and sweeps and checkpoints notice if they change.
    """
    metadata = {
        "description": description,
        "choices": tuple(choices),
        "at_least": at_least,
        "above": above,
        "at_most": at_most,
        "decoding": decoding,
        "shared": shared,
        "files": files,
    }
    return dataclasses.field(default=default, metadata=metadata)


def like(declared: Any, default: Any = dataclasses.MISSING) -> Any:
    """A setting that is declared elsewhere, perhaps with a default of its own."""
    default = declared.default if default is dataclasses.MISSING else default
    return dataclasses.field(default=default, metadata=declared.metadata)


def seed() -> Any:
    """The `seed` setting, the same everywhere."""
    return setting(0, "Seed of every random choice.", at_least=0, at_most=2**32 - 1)


def check(config: Any) -> None:
    """Raises `InputError` unless each field is in range, and makes its value plain."""
    for field in dataclasses.fields(config):
        value = checked(field, getattr(config, field.name))
        object.__setattr__(config, field.name, value)


def checked(field: dataclasses.Field, value: Any) -> Any:
    """A setting's value as a model file holds it, if each item is in range.

    Lists become tuples, paths strings, and NumPy's numbers Python's.
    """
    if (value := _plain(value)) is None:
        return None
    if is_list(field) and not isinstance(value, tuple):
        value = (value,)
    for item in value if is_list(field) else [value]:
        if wanted := _unmet(field, item):
            raise InputError(f"{field.name} must be {wanted}, got {item!r}")
    return value


def changed(config: Any) -> dict[str, Any]:
    """The settings that are off their defaults, by name."""
    values = {
        field: getattr(config, field.name) for field in dataclasses.fields(config)
    }
    return {field.name: v for field, v in values.items() if v != field.default}


def refuse(config: Any, *names: str, because: str) -> None:
    """Raises `InputError` if any of these settings, which cannot act, was changed.

    Call it in `fit`, not in `__post_init__`: a stored model must always open.
    """
    for name in changed(config):
        if name in names:
            raise InputError(f"--{name} has no effect {because}; leave it out")


def is_list(field: dataclasses.Field) -> bool:
    """Whether a setting takes several values."""
    return typing.get_origin(field.type) is tuple


def item_type(field: dataclasses.Field) -> Any:
    """`int` for each of `int`, `int | None` and `tuple[int, ...]`."""
    return (typing.get_args(field.type) or [field.type])[0]


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return tuple(map(_plain, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _unmet(field: dataclasses.Field, value: Any) -> str | None:
    rule, (kind, name) = field.metadata, _KINDS.get(item_type(field), (object, ""))
    if rule["choices"] and value not in rule["choices"]:
        return "one of " + ", ".join(rule["choices"])
    if not isinstance(value, kind):
        return name
    if isinstance(value, float) and not math.isfinite(value):
        return "finite"
    if rule["at_least"] is not None and value < rule["at_least"]:
        return f"at least {rule['at_least']}"
    if rule["above"] is not None and value <= rule["above"]:
        return f"above {rule['above']}"
    if rule["at_most"] is not None and value > rule["at_most"]:
        return f"at most {rule['at_most']}"
    return None


def decoding_fields(config: Any) -> list[dataclasses.Field]:
    """The fields of a settings class or instance that `parse` may change."""
    return [field for field in dataclasses.fields(config) if field.metadata["decoding"]]


def named_files(field: dataclasses.Field, value: Any) -> list[str]:
    """The existing files that a setting's value names."""
    expand = field.metadata.get("files")
    found: list[str] = []
    for item in value if isinstance(value, tuple | list) else [value]:
        # A wrong path is for the run itself to report.
        with contextlib.suppress(InputError):
            found += filter(os.path.isfile, expand(item) if expand and item else [])
    return found


def input_files(config: Any) -> list[str]:
    """The existing files that any of some settings name."""
    own = dataclasses.fields(config)
    return [path for f in own for path in named_files(f, getattr(config, f.name))]
