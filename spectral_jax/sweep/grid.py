"""The points of a grid, grouped by the work that they share, and dealt into shards."""

import dataclasses
import itertools
import math
from collections.abc import Collection, Mapping, Sequence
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
    """Every combination of the values in `axes`; other settings keep their defaults."""
    config = models.module(model).Config
    decoding = [field.name for field in settings.decoding_fields(config)]
    shared = [f.name for f in dataclasses.fields(config) if f.metadata["shared"]][::-1]
    values = _values(config, axes)
    names = [name for name in values if name not in (*shared, *decoding)]
    order = [*names, *shared, *decoding]
    points = [
        dict.fromkeys(values) | dict(zip(order, combination))
        for combination in itertools.product(*(values[name] for name in order))
    ]
    return [_groups(stage, [*names, *shared]) for stage in _groups(points, names)]


def shard(whole: Sequence[Stage], index: int, count: int) -> list[Stage]:
    """Part `index` of `count`. A stage is only cut when there are too few to go round.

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


def completed(record: Record) -> Record:
    """A stored run with the defaults of any settings its model has gained since."""
    if record.model not in models.registry():
        return record
    fields = dataclasses.fields(models.module(record.model).Config)
    defaults = {field.name: field.default for field in fields}
    return dataclasses.replace(record, settings=defaults | record.settings)


def _values(config: type, axes: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
    """Each setting's distinct values, which are each in range."""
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
        alone = dataclasses.make_dataclass(
            name, [(name, field.type, dataclasses.field(metadata=field.metadata))]
        )
        each = list(map(alone, given))
        for one in each:
            settings.check(one)
        values[name] = list(dict.fromkeys(getattr(one, name) for one in each))
    if (size := math.prod(map(len, values.values()))) > MOST_POINTS:
        raise InputError(
            f"{size:,} runs are past the limit of {MOST_POINTS:,}; give fewer values"
        )
    return values


def _groups(points: Sequence[Point], names: Sequence[str]) -> list[list[Point]]:
    runs = itertools.groupby(points, lambda point: [point[name] for name in names])
    return [list(group) for _, group in runs]
