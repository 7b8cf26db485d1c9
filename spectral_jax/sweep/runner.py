"""Runs the points of a grid that are not finished yet."""

import dataclasses
import datetime
import itertools
import os
import pathlib
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from spectral_jax import api, models, settings, storage
from spectral_jax.columns import Columns
from spectral_jax.disk import atomic
from spectral_jax.errors import InputError
from spectral_jax.evaluation import protocols, report
from spectral_jax.models import Model
from spectral_jax.progress import Note, OnStep, Run, Step
from spectral_jax.sweep import comparisons, folder, grid, perplexity, provenance
from spectral_jax.sweep.data import Data
from spectral_jax.sweep.folder import Plan, Record

_MODEL_FILE = "model.safetensors"


def run(
    model: str,
    axes: Mapping[str, Sequence[Any]],
    data: Data,
    out: str | os.PathLike,
    *,
    shard: tuple[int, int] = (0, 1),
    save_models: bool = False,
    on_step: OnStep | None = None,
    on_record: Callable[[Record], object] | None = None,
) -> list[Record]:
    """The runs that fit and score every combination of the values in `axes`.

    Args:
      model: A model's name, such as `spectral`.
      axes: Values by setting, such as `{"m": [3, 7], "seed": [0, 1]}`.
      data: The files, and how to score.
      out: The sweep's folder. Runs that it holds already are not redone.
      shard: `(i, n)` runs part `i`, counted from 0, of `n`.
      save_models: Whether each run keeps its model, as `model.safetensors`.
      on_step: Called with each `Step` of progress, and once with each `Note`.
      on_record: Called with each run as it ends.

    Returns:
      A run, old or new, for each point of the shard. One that failed has an `error`
      and no `scores`. Where a setting has no effect at a point, but may have at
      others, the point gets the run with that setting at its default.
    """
    whole = grid.stages(model, axes)
    every, own = grid.points(whole), grid.points(grid.shard(whole, *shard))
    blank = provenance.blank_records(model, data, data.scoring(model, every))
    # A run from before one of its settings existed counts as a run at the default.
    ended = {
        grid.completed(record).name: record
        for record in folder.records(out)
        if record.scores
        and (not save_models or (folder.of_run(out, record) / _MODEL_FILE).exists())
    }
    worker = _Worker(model, data, out, save_models, on_step, on_record, blank, ended)
    planned = [ended.get(record.name, record) for record in map(blank, every)]
    sums = {k: v for each in planned for k, v in each.conditions.checksums.items()}
    conditions = dataclasses.replace(planned[0].conditions, checksums=sums)
    worker.done = sum(blank(point).name in ended for point in own)
    worker.tell(Note("Runs that were finished already", worker.done))
    if worker.done < len(own):
        worker.load(conditions.scoring)
    folder.write_plan(out, Plan(conditions, [record.name for record in planned]))
    while True:
        records = worker.run(own)
        reset = _with_refusals_reset(records, own, sharded=shard[1] > 1)
        if reset == own:
            return records
        own = reset


def _with_refusals_reset(
    records: list[Record], points: list[grid.Point], sharded: bool
) -> list[grid.Point]:
    """The points, with defaults for refused settings that may act at other points."""
    reset = list(points)
    for name in filter(None, {record.refused_setting for record in records}):
        default = grid.defaults(records[0].model).get(name)
        tried = [i for i, each in enumerate(points) if each.get(name) != default]
        refused = [i for i in tried if records[i].refused_setting == name]
        # The tag map also acts on the scoring, and other shards' points are unknown.
        may_act = refused != tried or name == "tag_map" or sharded
        for i in refused if may_act else ():
            reset[i] = points[i] | {name: default}
    return reset


@dataclasses.dataclass
class _Worker:
    """The state of one process: its data, and the runs that have ended, by name."""

    model: str
    data: Data
    out: str | os.PathLike
    save_models: bool
    on_step: OnStep | None
    on_record: Callable[[Record], object] | None
    blank: Callable[[grid.Point], Record]
    ended: dict[str, Record]
    done: int = 0
    total: int = 0
    first: Record | None = None
    sentences: dict[str, Columns] = dataclasses.field(default_factory=dict)
    noted: set[str] = dataclasses.field(default_factory=set)
    since: float = dataclasses.field(default_factory=time.monotonic)

    def load(self, scoring: dict[str, Any]) -> None:
        """Reads the data, so that a fault in it stops the sweep before it starts."""
        for split in self.data.splits():
            self.sentences[split] = self.data.gold(split, scoring)
        self.sentences["train"] = api.training_data(self.model, self.data.read("train"))

    def run(self, points: list[grid.Point]) -> list[Record]:
        """The record of each point, after running those that have none yet."""
        names = [self.blank(point).name for point in points]
        left = {n: point for n, point in zip(names, points) if n not in self.ended}
        self.total = self.done + len(left)
        # The stage that was begun last goes last, in case it killed the process.
        for stage in sorted(grid.grouped(self.model, left.values()), key=self._begun):
            self._run_stage([list(map(self._start, fit)) for fit in stage])
        return [self.ended[name] for name in names]

    def tell(self, event: Step | Note) -> None:
        """Passes on progress, and each note the first time that it comes."""
        if isinstance(event, Note):
            if event.message in self.noted or event.count == 0:
                return
            self.noted.add(event.message)
        if self.on_step:
            self.on_step(event)

    def _begun(self, stage: grid.Stage) -> float:
        flagfile = self._file(self.blank(stage[0][0]), "flagfile")
        return flagfile.stat().st_mtime if flagfile.exists() else 0.0

    def _start(self, point: grid.Point) -> Record:
        """A point's record, with its flagfile written; ended if its settings clash."""
        record = self.blank(point)
        folder.of_run(self.out, record).mkdir(parents=True, exist_ok=True)
        flags = provenance.flagfile(record, self.data)
        atomic.write(self._file(record, "flagfile"), flags)
        try:
            _config(record)
        except InputError as error:
            self._end(_failed(record, error))
        return record

    def _run_stage(self, fits: list[list[Record]]) -> None:
        """Ends every run of a stage, with scores or with an error."""
        while fits := list(filter(None, map(self._unended, fits))):
            fitted = self._models([fit[0] for fit in fits])
            for i, fit in enumerate(fits):
                try:
                    model = next(fitted)
                except Exception as error:
                    if i or not fits[1:]:
                        self._fail(fit, error)
                    elif isinstance(error, InputError):
                        self._run_stage([fit])  # The fault may be another fit's.
                    else:  # A crash in the work that all share.
                        self._fail(itertools.chain(*fits), error)
                    break
                for record in fit:
                    self._end(self._scored(record, model))
                self._file(fit[0], "checkpoint").unlink(missing_ok=True)

    def _fail(self, records: Iterable[Record], error: Exception) -> None:
        """Ends some runs; after a refusal, only those that changed the setting."""
        failed = [_failed(record, error) for record in records]
        blamed = [
            r for r in failed if r.refused_setting in settings.changed(_config(r))
        ]
        for record in blamed or failed:
            self._end(record)

    def _unended(self, fit: list[Record]) -> list[Record]:
        return [record for record in fit if record.name not in self.ended]

    def _models(self, records: list[Record]) -> Iterator[Model]:
        train, configs = self.sentences["train"], list(map(_config, records))
        reading: Any = {"encoding": self.data.encoding, "format": self.data.format}
        if models.has(self.model, "fit_many"):
            run = Run(self.tell, **reading)
            yield from models.module(self.model).fit_many(configs, train, run)
            return
        for config, record in zip(configs, records):
            path = self._file(record, "checkpoint")
            yield api.fit(config, train, on_step=self.tell, checkpoint=path, **reading)

    def _scored(self, record: Record, fitted: Model) -> Record:
        """The record with scores, or with an error. Writes the run's other files."""
        model, run = dataclasses.replace(fitted, config=_config(record)), Run(self.tell)
        try:
            scores = {
                s: self._scores(record, model, s, run) for s in self.data.splits()
            }
            if self.save_models:
                storage.save(model, self._file(record, _MODEL_FILE))
        except Exception as error:
            return _failed(record, error)
        return dataclasses.replace(record, scores=scores)

    def _scores(self, record: Record, model: Model, split: str, run: Run) -> list[dict]:
        """The scores on one split. Those of `dev` leave their counts in a file."""
        gold, scoring = self.sentences[split], record.conditions.scoring
        if scoring["protocol"] == perplexity.NAME:
            return perplexity.scores(model, gold, scoring["max_length"], run)
        options, parsed = (
            protocols.choose(**scoring),
            api.parse_columns(model, gold, run),
        )
        counts = protocols.count(gold, parsed, options, run)
        if split == "dev":
            comparisons.store(folder.of_run(self.out, record), counts)
        return [
            score._asdict() | {"interval": list(score.interval)}
            for score in report.summarise(counts, options.seed).scores
        ]

    def _end(self, record: Record) -> None:
        now, ended = time.monotonic(), datetime.datetime.now(datetime.UTC)
        record = dataclasses.replace(
            record,
            environment=provenance.environment(),
            ended=ended.isoformat(timespec="seconds"),
            seconds=round(now - self.since, 3),
        )
        folder.write_record(self.out, record)
        self.ended[record.name], self.since, self.done = record, now, self.done + 1
        self.tell(Step("Runs", self.done, self.total))
        if self.on_record:
            self.on_record(record)
        if record.scores:  # Runs that cannot be ranked are not worth waiting for.
            self.first = self.first or record
            perplexity.check_comparable([self.first, record])

    def _file(self, record: Record, name: str) -> pathlib.Path:
        return folder.of_run(self.out, record) / name


def _config(record: Record) -> Any:
    return models.module(record.model).Config(**record.settings)


def _failed(record: Record, error: Exception) -> Record:
    """The record with an error, and a traceback unless the input is to blame."""
    if isinstance(error, InputError | OSError):
        return dataclasses.replace(record, error=str(error))
    message = f"{type(error).__name__}: {error}".partition("\n")[0]
    trace = "".join(traceback.format_exception(error))
    return dataclasses.replace(record, error=message, traceback=trace)
