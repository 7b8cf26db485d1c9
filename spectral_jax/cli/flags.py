"""Turns settings dataclasses into absl flags, one `FlagValues` per verb."""

import dataclasses
import inspect
import os
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from absl import flags

from spectral_jax import settings
from spectral_jax.errors import InputError


def parse(
    arguments: Sequence[str],
    usage: str | None,
    *classes: type,
    least: int = 1,
    most: int | None = None,
) -> tuple[list[str], list[Any]]:
    """From `least` to `most` positional arguments, and an instance of each class."""
    positional, values = given(arguments, usage, fields_of(classes))
    options = [fill(each, values) for each in classes]
    if len(positional) < least or len(positional) > (most or len(positional)):
        raise usage_error(usage)
    return positional, options


def read(arguments: Sequence[str], options: type) -> Any:
    """An instance of a settings class, from flags alone."""
    return fill(options, given(arguments, "", fields_of([options]))[1])


def fill(options: type, values: dict[str, Any]) -> Any:
    """An instance of a settings class, from those of `values` that are its own."""
    own = (field for field in dataclasses.fields(options) if field.name in values)
    return options(**{f.name: settings.checked(f, values[f.name]) for f in own})


def given(
    arguments: Sequence[str], usage: str | None, fields: Sequence[dataclasses.Field]
) -> tuple[list[str], dict[str, Any]]:
    """Returns the positional arguments and the flags that were set, or shows help."""
    if wants_help(arguments):
        print(_help(usage or "", fields))
        sys.exit(0)
    values = _define(fields)
    positional = _read(values, arguments, known_only=False)
    return positional, {
        field.name: _value(field, values[field.name].value)
        for field in fields
        if values[field.name].present
    }


def first_argument(arguments: Sequence[str], *classes: type) -> str | None:
    """The first positional argument, for verbs whose further flags depend on it."""
    rest = _read(_define(fields_of(classes)), arguments, known_only=True)
    return next((each for each in rest if not each.startswith("-")), None)


def wants_help(arguments: Sequence[str]) -> bool:
    """Whether any of the usual spellings of `--help` is present."""
    return not {"-h", "-help", "--help", "--helpfull"}.isdisjoint(arguments)


def usage_error(usage: str | None) -> InputError:
    """The error for wrong positional arguments: the first line of a verb's help."""
    return InputError(f"usage: {(usage or '').splitlines()[0]}")


def fields_of(classes: Iterable[type]) -> list[dataclasses.Field]:
    """The settings of some classes, in order."""
    return [field for each in classes for field in dataclasses.fields(each)]


def _read(
    values: flags.FlagValues, arguments: Sequence[str], known_only: bool
) -> list[str]:
    try:
        _, *rest = values(["spectral-jax", *arguments], known_only=known_only)
        return list(map(_at_home, rest))
    except flags.Error as error:
        raise InputError(f"{error} (see --help)") from error


def _define(fields: Iterable[dataclasses.Field]) -> flags.FlagValues:
    values = flags.FlagValues()
    definers: dict[Any, Any] = {
        bool: flags.DEFINE_boolean,
        int: flags.DEFINE_integer,
        float: flags.DEFINE_float,
        str: flags.DEFINE_string,
    }
    for field in fields:
        if field.name in values:
            raise InputError(f"the setting {field.name} clashes with a flag; rename it")
        define = (
            flags.DEFINE_list
            if settings.is_list(field)
            else definers[settings.item_type(field)]
        )
        define(field.name, None, "", flag_values=values, module_name=__name__)
    return values


def _value(field: dataclasses.Field, parsed: Any) -> Any:
    if not settings.is_list(field):
        return _at_home(parsed)
    try:
        return tuple(map(settings.item_type(field), map(_at_home, parsed)))
    except ValueError as error:
        raise InputError(
            f"--{field.name} takes numbers separated by commas, got {','.join(parsed)}"
        ) from error


def _at_home(value: Any) -> Any:
    """A shell leaves the `~` alone in `--out=~/model`, and in a quoted pattern."""
    return os.path.expanduser(value) if isinstance(value, str) else value


def _help(usage: str, fields: Iterable[dataclasses.Field]) -> str:
    lines = [inspect.cleandoc(usage), "", "Flags (--flagfile=FILE reads more):"]
    for field in fields:
        default: Any = field.default
        shown = ",".join(map(str, default)) if settings.is_list(field) else default
        text = field.metadata["description"]
        if field.metadata["choices"]:
            text += f" One of: {', '.join(field.metadata['choices'])}."
        lines.append(f"  --{field.name}={'' if shown is None else shown}")
        lines.append(textwrap.indent(textwrap.fill(text, 74), " " * 6))
    return "\n".join(lines)
