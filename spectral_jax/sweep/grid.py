"""The points of a grid, grouped by the work that they share, and dealt into shards."""

import dataclasses
import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from spectral_jax import models, settings
from spectral_jax.errors import InputError
from spectral_jax.sweep.folder import Record

MOST_POINTS = 100_000

Point = dict[str, Any]
"""A value for every setting of the model."""
Fit = list[Point]
"""Points that differ only in how to decode, so that one model serves them all."""
Stage = list[Fit]
"""Fits that come from one pass over the training data."""


def stages(model: str, axes: Mapping[str, Sequence[Any]]) -> list[Stage]:
    """The grid of all combinations in `axes`; other settings keep their defaults."""
    config = models.module(model).Config
    values, (own, shared, decoding) = _values(config, axes), _kinds(config)
    order = [*own, *reversed(shared), *decoding]
    every = (
        dict.fromkeys(values) | dict(zip(order, combination))
        for combination in itertools.product(*(values[name] for name in order))
    )
    return grouped(model, every)


def grouped(model: str, points: Iterable[Point]) -> list[Stage]:
    """Some points, grouped into fits and those into stages."""
    own, shared, _ = _kinds(models.module(model).Config)
    return [_groups(stage, shared) for stage in _groups(points, own)]


def points(whole: Iterable[Stage]) -> list[Point]:
    """The points of some stages, in order."""
    return [point for stage in whole for fit in stage for point in fit]


def shard(whole: Sequence[Stage], index: int, count: int) -> list[Stage]:
    """Part `index` of `count`. Stages are only cut if they are fewer than the parts.

    The parts depend on the grid alone, so shards need not know of each other.
    """
    if not 0 <= index < count:
        raise InputError(f"shard must be i/n with 0 <= i < n, got {index}/{count}")
    if len(whole) >= count:
        return list(whole[index::count])
    total, size = sum(map(len, whole)), len(whole[0])
    first, end = index * total // count, (index + 1) * total // count
    parts = (
        stage[max(0, first - i * size) : max(0, end - i * size)]
        for i, stage in enumerate(whole)
    )
    return [part for part in parts if part]


def defaults(model: str) -> Point:
    """A model's default settings; none are known if it is no longer installed."""
    try:
        fields = dataclasses.fields(models.module(model).Config)
    except InputError:
        return {}
    return resolved(model, {field.name: field.default for field in fields})


def resolved(model: str, point: Point) -> Point:
    """A point as its `Config` has it, with any defaults that depend on other values."""
    try:
        return dataclasses.asdict(models.module(model).Config(**point))
    except InputError:  # For the run to report.
        return point


def completed(record: Record) -> Record:
    """A stored run with the defaults of any settings its model has gained since."""
    return dataclasses.replace(
        record, settings=defaults(record.model) | record.settings
    )


def _kinds(config: type) -> list[list[str]]:
    """The names of the ordinary, the `shared` and the `decoding` settings."""
    kinds: list[list[str]] = [[], [], []]
    for field in dataclasses.fields(config):
        kind = 2 if field.metadata["decoding"] else int(field.metadata["shared"])
        kinds[kind].append(field.name)
    return kinds


def _values(config: type, axes: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
    """Each setting's distinct values, checked against its range."""
    fields = {field.name: field for field in dataclasses.fields(config)}
    if unknown := axes.keys() - fields:
        raise InputError(
            f"no setting {min(unknown)!r}; choose from {', '.join(fields)}"
        )
    values = {}
    for name, field in fields.items():
        given = axes.get(name, [field.default])
        if (
            isinstance(given, str)
            or not isinstance(given, Collection)
            or not len(given)
        ):
            raise InputError(f"{name} needs a list of values, got {given!r}")
        # A value out of range is a slip to fix now. Values that only clash with each
        # other are left to fail as runs.
        values[name] = list(dict.fromkeys(settings.checked(field, x) for x in given))
    if (size := math.prod(map(len, values.values()))) > MOST_POINTS:
        raise InputError(
            f"{size:,} runs are past the limit of {MOST_POINTS:,}; give fewer values"
        )
    return values


def _groups(points: Iterable[Point], names: Sequence[str]) -> list[list[Point]]:
    groups: dict[tuple, list[Point]] = {}
    for point in points:
        groups.setdefault(tuple(point[name] for name in names), []).append(point)
    return list(groups.values())
