"""From a sweep's runs to one row for each setting, with mean and spread over seeds."""

import collections
import dataclasses
import json
import os
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

from spectral_jax.errors import InputError
from spectral_jax.evaluation import report
from spectral_jax.sweep import folder, grid, provenance
from spectral_jax.sweep.folder import Record
from spectral_jax.tables import Table

Column = tuple[str, int]
"""A split and a length limit."""


class Spread(NamedTuple):
    """A score's mean over seeds, and its sample standard deviation if there are two."""

    mean: float
    deviation: float | None

    def __str__(self) -> str:
        spread = "" if self.deviation is None else f" ± {self.deviation:.1f}"
        return f"{self.mean:.1f}{spread}"


class Row(NamedTuple):
    """A model with all settings but the seed, or a baseline, which has no seeds."""

    system: str
    settings: dict[str, Any]
    seeds: int
    scores: dict[Column, Spread]
    runs: Sequence[str] = ()


@dataclasses.dataclass(frozen=True)
class Summary:
    """The result of `summarise`.

    Attributes:
      metric: The name of the figure in the rows.
      chosen_at: The length limit at which rows are ranked, always on `dev`.
      rows: One for each setting, the best first.
      axes: The settings that differ between the rows.
      notes: What is not in the rows, and why.
    """

    protocol: str
    metric: str
    chosen_at: int
    rows: Sequence[Row]
    baselines: Sequence[Row]
    axes: Sequence[str]
    notes: Sequence[str]

    @property
    def best(self) -> Row:
        """The setting with the highest mean on `dev`."""
        return self.rows[0]

    @property
    def metric_words(self) -> str:
        """The metric's name for a heading."""
        return report.heading(self.metric)

    def label(self, row: Row) -> str:
        """A row in a few words, such as `spectral m=7 gamma=0.4`."""
        own = [name for name in self.axes if name in row.settings]
        return " ".join(
            [row.system, *(f"{n}={provenance.spelled(row.settings[n])}" for n in own)]
        )

    def table(self, numeric: bool = False) -> Table:
        """The rows, then the baselines. If `numeric`, each cell holds one number."""
        columns = list(self.best.scores)
        header = [f"{split} ≤{limit}" for split, limit in columns]
        if numeric:
            header = [f"{s}_{n}_{part}" for s, n in columns for part in ("mean", "sd")]

        def cells(spread: Spread) -> list[str]:
            if numeric:
                return ["" if part is None else f"{part:.3f}" for part in spread]
            return [str(spread)]

        rows = [
            [
                row.system,
                *(provenance.spelled(row.settings.get(name, "")) for name in self.axes),
                str(row.seeds or ""),
                *(cell for column in columns for cell in cells(row.scores[column])),
            ]
            for row in [*self.rows, *self.baselines]
        ]
        title = f"{self.metric_words} by length limit, {self.protocol} protocol"
        if any(row.seeds > 1 for row in self.rows):
            title += "; mean ± standard deviation over seeds"
        best = f"Best on dev, up to {self.chosen_at} words: {self.label(self.best)}."
        header = ["system", *self.axes, "seeds", *header]
        return Table(title, header, rows, "\n".join([best, *self.notes]))

    def __str__(self) -> str:
        return str(self.table())


def summarise(
    path: str | os.PathLike, max_length: int | None = None, metric: str | None = None
) -> Summary:
    """Reads the runs that were made on the same data as the folder's latest command.

    Args:
      path: A sweep's folder.
      max_length: The limit at which the best setting is chosen; by default the widest.
      metric: Which figure to show; by default the protocol's headline.
    """
    plan, stored = folder.read_plan(path), list(folder.records(path))
    current = [record for record in stored if record.conditions.agree(plan.conditions)]
    scored = _distinct([record for record in current if record.scores], plan)
    notes = _notes(plan, stored, current)
    if not scored:
        raise InputError(" ".join([f"{path}: no run has scores yet.", *notes]))
    first = scored[0].scores["dev"]
    limits = list(dict.fromkeys(score["max_length"] for score in first))
    metric = _choose("metric", metric, list(first[0]["metrics"]))
    chosen_at = _choose("max_length", max_length, limits[::-1])
    by_setting = collections.defaultdict(list)
    for record in scored:
        by_setting[_key(record, but="seed")].append(record)
    rows = [
        _row(report.PREDICTED, records, metric)
        for _, records in sorted(by_setting.items())
    ]
    rows.sort(key=lambda row: -row.scores["dev", chosen_at].mean)
    systems = dict.fromkeys(
        s["system"] for s in first if s["system"] != report.PREDICTED
    )
    baselines = [_row(system, scored[:1], metric) for system in systems]
    values = collections.defaultdict(set)
    for row in rows:
        for name, value in row.settings.items():
            values[name].add(provenance.spelled(value))
    axes = [name for name, seen in values.items() if len(seen) > 1]
    protocol = plan.conditions.scoring["protocol"]
    return Summary(protocol, metric, chosen_at, rows, baselines, axes, notes)


def _distinct(records: list[Record], plan: folder.Plan) -> list[Record]:
    """One run for each setting and seed: the planned one, or else the newest."""
    planned = set(plan.runs)
    ordered = sorted(records, key=lambda each: (each.name in planned, each.ended))
    return list({_key(each): each for each in ordered}.values())


def _key(record: Record, but: str = "") -> str:
    settings = grid.completed(record).settings
    return json.dumps([record.model, settings | {but: None}], sort_keys=True)


def _choose(name: str, wanted: Any, choices: list[Any]) -> Any:
    if wanted is not None and wanted not in choices:
        listing = ", ".join(map(str, sorted(choices)))
        raise InputError(f"this sweep has no {name} {wanted}; choose from {listing}")
    return choices[0] if wanted is None else wanted


def _row(system: str, records: list[Record], metric: str) -> Row:
    values = collections.defaultdict(list)
    for record in records:
        for split, scores in record.scores.items():
            for score in scores:
                if score["system"] == system:
                    values[split, score["max_length"]].append(score["metrics"][metric])
    spreads = {
        column: Spread(statistics.mean(v), statistics.stdev(v) if v[1:] else None)
        for column, v in values.items()
    }
    if system != report.PREDICTED:
        return Row(system, {}, 0, spreads)
    settings = dict(grid.completed(records[0]).settings)
    settings.pop("seed", None)
    runs = [each.name for each in records]
    return Row(records[0].model, settings, len(records), spreads, runs)


def _notes(plan: folder.Plan, stored: list[Record], current: list[Record]) -> list[str]:
    planned = set(plan.runs)
    errors = collections.Counter(r.error for r in current if r.name in planned)
    notes = [f"Failed runs: {n} ({error})." for error, n in errors.items() if error]
    if missing := planned - {record.name for record in current}:
        notes.append(f"Unfinished runs: {len(missing)} of {len(planned)}.")
    if stale := len(stored) - len(current):
        notes.append(f"Runs left out, for having other data or scoring: {stale}.")
    releases = {r.environment["versions"]["spectral-jax"] for r in current if r.scores}
    if len(releases) > 1:
        notes.append(f"The runs come from releases {', '.join(sorted(releases))}.")
    return notes
