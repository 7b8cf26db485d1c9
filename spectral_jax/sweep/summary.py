"""From a sweep's runs to one row for each setting, with mean and spread over seeds."""

import collections
import dataclasses
import json
import os
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from spectral_jax import models
from spectral_jax.errors import InputError
from spectral_jax.evaluation import report
from spectral_jax.sweep import folder, grid, perplexity, provenance
from spectral_jax.sweep.folder import Record
from spectral_jax.tables import Table

Column = tuple[str, int]
"""A split and a length limit."""


class Spread(NamedTuple):
    """A score's mean over seeds, and its sample standard deviation if there are two."""

    mean: float
    deviation: float | None

    def __str__(self) -> str:
        return format(self, ".1f")

    def __format__(self, form: str) -> str:
        return " ± ".join(format(x, form or ".1f") for x in self if x is not None)


class Row(NamedTuple):
    """A model with all settings but the seed, or a baseline, which has no seeds.

    `shown` has the settings that are off their default in any row of this model.
    """

    system: str
    settings: dict[str, Any]
    seeds: int
    scores: dict[Column, Spread]
    runs: Sequence[str] = ()
    shown: Mapping[str, Any] = {}


@dataclasses.dataclass(frozen=True)
class Summary:
    """The result of `summarise`.

    Attributes:
      metric: The name of the figure in the rows.
      chosen_at: The length limit at which rows are ranked, always on `dev`.
      rows: One for each setting, the best first.
      axes: The settings that are off their default in some row.
      notes: What is not in the rows, and why.
      scoring: The protocol in words, with any head rules and tag map.
    """

    protocol: str
    metric: str
    chosen_at: int
    rows: Sequence[Row]
    baselines: Sequence[Row]
    axes: Sequence[str]
    notes: Sequence[str]
    scoring: str

    @property
    def best(self) -> Row:
        """The setting with the best mean on `dev`."""
        return self.rows[0]

    @property
    def metric_words(self) -> str:
        """The metric's name for a heading."""
        return report.heading(self.metric)

    @property
    def number_format(self) -> str:
        """How a figure is shown."""
        return ".3f" if self.metric == perplexity.NAME else ".1f"

    def label(self, row: Row) -> str:
        """A row in a few words, such as `spectral m=7 gamma=0.4`."""
        return provenance.described(row.system, row.shown)

    def table(self, numeric: bool = False) -> Table:
        """The rows, then the baselines. If `numeric`, each cell holds one number."""
        columns = list(self.best.scores)
        header = [f"{split} ≤{limit}" for split, limit in columns]
        if numeric:
            header = [f"{s}_{n}_{part}" for s, n in columns for part in ("mean", "sd")]

        def cells(spread: Spread) -> list[str]:
            if numeric:
                return ["" if part is None else f"{part:.3f}" for part in spread]
            return [format(spread, self.number_format)]

        def value(row: Row, name: str) -> str:
            return provenance.spelled(row.shown.get(name, row.settings.get(name, "")))

        rows = [
            [
                row.system,
                *(value(row, name) for name in self.axes),
                str(row.seeds or ""),
                *(cell for column in columns for cell in cells(row.scores[column])),
            ]
            for row in [*self.rows, *self.baselines]
        ]
        title = f"{self.metric_words} by length limit, {self.scoring}"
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
    """The table of the runs that have the data and source of the latest command.

    Args:
      path: A sweep's folder.
      max_length: The limit at which the best setting is chosen; by default the widest.
      metric: Which figure to show; by default the protocol's headline.
    """
    plan, stored = folder.read_plan(path), list(folder.records(path))
    current = [record for record in stored if not _outdated_by(record, plan)]
    scored = _distinct([record for record in current if record.scores], plan)
    notes = _notes(plan, stored, current)
    if not scored:
        raise InputError(" ".join([f"{path}: no run has scores yet.", *notes]))
    scored = _of_one_vocabulary(scored, plan, notes)
    first = scored[0].scores["dev"]
    limits = list(dict.fromkeys(score["max_length"] for score in first))
    metric = _choose("metric", metric, list(first[0]["metrics"]))
    chosen_at = _choose("max_length", max_length, limits[::-1])
    by_setting = collections.defaultdict(list)
    for record in scored:
        by_setting[_key(record, but="seed")].append(record)
    changed = _off_default(scored)
    rows = [_row(records, changed, metric) for _, records in sorted(by_setting.items())]
    sign = 1 if metric == perplexity.NAME else -1
    rows.sort(key=lambda row: sign * row.scores["dev", chosen_at].mean)
    baselines = [
        Row(system, {}, 0, _spreads(scored[:1], system, metric))
        for system in dict.fromkeys(score["system"] for score in first)
        if system != report.PREDICTED
    ]
    axes = list(dict.fromkeys(name for row in rows for name in row.shown))
    scoring = plan.conditions.scoring
    further = {
        n: scoring[n] for n in ("head_rules", "tag_map", "symbols") if scoring.get(n)
    }
    words = provenance.described(f"{scoring['protocol']} protocol", further)
    return Summary(
        scoring["protocol"], metric, chosen_at, rows, baselines, axes, notes, words
    )


def _distinct(records: list[Record], plan: folder.Plan) -> list[Record]:
    """One run for each setting and seed: the planned one, or else the newest."""
    planned = set(plan.runs)
    ordered = sorted(records, key=lambda each: (each.name in planned, each.ended))
    return list({_key(each): each for each in ordered}.values())


def _of_one_vocabulary(
    records: list[Record], plan: folder.Plan, notes: list[str]
) -> list[Record]:
    """The runs whose perplexities compare with the plan's; adds a note on the rest."""
    planned = [each for each in records if each.name in plan.runs] or records[-1:]
    perplexity.check_comparable(planned)
    own = list(map(perplexity.vocabulary_of, records))
    wanted = perplexity.vocabulary_of(planned[0])
    if left_out := len(own) - own.count(wanted):
        notes.append(f"Runs left out, for having another vocabulary: {left_out}.")
    return [each for v, each in zip(own, records) if v == wanted]


def _key(record: Record, but: str = "") -> str:
    settings = grid.completed(record).settings
    return json.dumps([record.model, settings | {but: None}], sort_keys=True)


def _choose(name: str, wanted: Any, choices: list[Any]) -> Any:
    if wanted is not None and wanted not in choices:
        listing = ", ".join(map(str, sorted(choices)))
        raise InputError(f"this sweep has no {name} {wanted}; choose from {listing}")
    return choices[0] if wanted is None else wanted


def _off_default(records: list[Record]) -> set[tuple[str, str]]:
    """Each model and setting that some run has off its default."""
    found = set()
    for record in records:
        usual = grid.defaults(record.model)
        for name, value in record.settings.items():
            value = tuple(value) if isinstance(value, list) else value  # From JSON.
            if name not in usual or value != usual[name]:
                found.add((record.model, name))
    return found


def _row(records: list[Record], changed: set[tuple[str, str]], metric: str) -> Row:
    """The row of some runs that differ only in the seed."""
    model, settings = records[0].model, dict(grid.completed(records[0]).settings)
    seed = settings.pop("seed", 0)
    shown = {name: v for name, v in settings.items() if (model, name) in changed}
    if seed and len(records) == 1:
        shown["seed"] = seed
    scores, runs = (
        _spreads(records, report.PREDICTED, metric),
        [r.name for r in records],
    )
    return Row(model, settings, len(records), scores, runs, shown)


def _spreads(records: list[Record], system: str, metric: str) -> dict[Column, Spread]:
    values = collections.defaultdict(list)
    for record in records:
        for split, scores in record.scores.items():
            for score in scores:
                if score["system"] == system:
                    values[split, score["max_length"]].append(score["metrics"][metric])
    return {
        column: Spread(statistics.mean(v), statistics.stdev(v) if v[1:] else None)
        for column, v in values.items()
    }


def _outdated_by(record: Record, plan: folder.Plan) -> str | None:
    """What keeps a run from being compared with those of the plan, if anything."""
    own, latest = record.conditions, plan.conditions
    installed = record.model in models.registry()
    used = models.involved(record.model, record.settings) if installed else []
    for model in used or [record.model]:
        key = provenance.SOURCE + model
        if key in latest.checksums and own.checksums.get(key) != latest.checksums[key]:
            return f"other source code of {model}"
    same = (own.reading, own.scoring) == (latest.reading, latest.scoring) and all(
        latest.checksums.get(name, each) == each for name, each in own.checksums.items()
    )
    return None if same else "other data or scoring"


def _notes(plan: folder.Plan, stored: list[Record], current: list[Record]) -> list[str]:
    planned = set(plan.runs)
    errors = collections.Counter(
        ("Refused", each.error.removesuffix("; leave it out"))
        if each.refused_setting
        else ("Failed", each.error)
        for each in current
        if each.name in planned and each.error
    )
    notes = [f"{kind} runs: {n} ({error})." for (kind, error), n in errors.items()]
    if missing := planned - {record.name for record in current}:
        notes.append(f"Unfinished runs: {len(missing)} of {len(planned)}.")
    causes = collections.Counter(_outdated_by(record, plan) for record in stored)
    notes += [f"Runs left out, for having {c}: {n}." for c, n in causes.items() if c]
    for key, checksum in plan.conditions.checksums.items():
        model = key.removeprefix(provenance.SOURCE)
        if (
            model != key
            and grid.defaults(model)
            and models.source_digest(model) != checksum
        ):
            notes.append(f"The source of {model} has changed since; repeat its sweep.")
    releases = {r.environment["versions"]["spectral-jax"] for r in current if r.scores}
    if len(releases) > 1:
        notes.append(f"The runs come from releases {', '.join(sorted(releases))}.")
    return notes
