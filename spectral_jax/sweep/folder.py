"""The sweep folder, a stored format that every later release must open.

    sweep.json                  the data, and the runs, of the latest command
    runs/NAME/flagfile          the settings, written when the run starts
    runs/NAME/result.json       a `Record`, written when it ends

A run's name is a hash of all that decides its result. So it is finished exactly when
its folder holds scores, and no two processes ever need to agree on anything.
"""

import dataclasses
import hashlib
import json
import os
import pathlib
import re
from collections.abc import Iterator
from typing import Any, TypeVar

from spectral_jax.disk import atomic
from spectral_jax.errors import InputError

FORMAT = "spectral_jax sweep"
FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Conditions:
    """All that decides a score, besides the model and its settings.

    Attributes:
      checksums: The SHA-256 of each split, of each `setting=path` that names files,
        and of the source of each plug-in `model=name`.
      reading: The encoding, and each split's format.
      scoring: The keywords given to `evaluate`.
    """

    checksums: dict[str, str]
    reading: dict[str, str]
    scoring: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Plan:
    """The latest command: its conditions, and the names of its runs in all shards."""

    conditions: Conditions
    runs: list[str]


@dataclasses.dataclass(frozen=True)
class Record:
    """One run.

    Attributes:
      paths: The files of each split, as they were named.
      environment: The versions and the device.
      ended: The time in UTC, as ISO 8601.
      seconds: Wall-clock time. Shared work counts towards the first run that needs it.
      scores: For each split, the fields of every `evaluation.report.Score`.
      error: Why there are no scores.
      traceback: Where the error arose, unless it was one of input.
    """

    model: str
    settings: dict[str, Any]
    conditions: Conditions
    paths: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    environment: dict[str, Any] = dataclasses.field(default_factory=dict)
    ended: str = ""
    seconds: float = 0.0
    scores: dict[str, list[dict[str, Any]]] = dataclasses.field(default_factory=dict)
    error: str | None = None
    traceback: str | None = None

    @property
    def name(self) -> str:
        """The name of the run's folder."""
        identity = [self.model, self.settings, dataclasses.asdict(self.conditions)]
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode())
        return f"{self.model}-{digest.hexdigest()[:16]}"

    @property
    def refused_setting(self) -> str | None:
        """The setting that `settings.refuse` named, if that ended the run."""
        match = re.match(r"--(\w+) has no effect", self.error or "")
        return match[1] if match else None


Stored = TypeVar("Stored", Plan, Record)


def of_run(folder: str | os.PathLike, record: Record) -> pathlib.Path:
    """The folder of one run."""
    return pathlib.Path(folder, "runs", record.name)


def write_plan(folder: str | os.PathLike, plan: Plan) -> None:
    """Replaces the folder's plan. Checksums of files that it does not use are kept."""
    path = pathlib.Path(folder, "sweep.json")
    if path.exists():
        checksums = read_plan(folder).conditions.checksums | plan.conditions.checksums
        conditions = dataclasses.replace(plan.conditions, checksums=checksums)
        plan = Plan(conditions, plan.runs)
    path.parent.mkdir(parents=True, exist_ok=True)
    _write(path, plan)


def read_plan(folder: str | os.PathLike) -> Plan:
    """The latest command's plan."""
    path = pathlib.Path(folder, "sweep.json")
    if not path.is_file():
        raise InputError(f"{folder}: no sweep here; `spectral-jax sweep` writes one")
    plan = _read(path, Plan)
    if plan is None:
        raise InputError(
            f"{path}: damaged, or not a sweep's; move it away and repeat the sweep "
            "command, which keeps the finished runs"
        )
    return plan


def write_record(folder: str | os.PathLike, record: Record) -> None:
    """Stores a run. One that was redone only to save its model keeps its scores."""
    path = of_run(folder, record) / "result.json"
    earlier = _read(path, Record) if path.exists() else None
    if record.scores or not (
        earlier and earlier.scores and earlier.name == record.name
    ):
        _write(path, record)


def records(folder: str | os.PathLike) -> Iterator[Record]:
    """Every run that has ended, except those whose files are damaged."""
    for path in sorted(pathlib.Path(folder).glob("runs/*/result.json")):
        record = _read(path, Record)
        if record and record.name == path.parent.name:
            yield record


def _write(path: pathlib.Path, content: Plan | Record) -> None:
    header = {"format": FORMAT, "format_version": FORMAT_VERSION}
    atomic.write(
        path, json.dumps(header | dataclasses.asdict(content), indent=1) + "\n"
    )


def _read(path: pathlib.Path, kind: type[Stored]) -> Stored | None:
    try:
        fields = dict(json.loads(path.read_bytes()))
        if fields["format"] != FORMAT:
            return None
        version = fields["format_version"]
        if version <= FORMAT_VERSION:
            fields["conditions"] = Conditions(**fields["conditions"])
            return kind(*(fields[field.name] for field in dataclasses.fields(kind)))
    except (ValueError, KeyError, TypeError):
        return None
    raise InputError(
        f"{path}: format version {version} is newer than this release's "
        f"{FORMAT_VERSION}; upgrade spectral_jax"
    )
