"""Runs the points of a grid that are not finished yet."""

import dataclasses
import datetime
import functools
import os
import pathlib
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from spectral_jax import api, models, settings, storage
from spectral_jax.columns import Columns
from spectral_jax.disk import atomic, checksums
from spectral_jax.errors import InputError
from spectral_jax.evaluation import protocols, report
from spectral_jax.models import Model
from spectral_jax.progress import Note, OnStep, Run, Step
from spectral_jax.sweep import comparisons, folder, grid, provenance
from spectral_jax.sweep.data import Data
from spectral_jax.sweep.folder import Conditions, Plan, Record

_Fit = list[Record]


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
    """Fits and scores every combination of the values in `axes`.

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
      The shard's runs, old and new. One that failed has an `error` and no `scores`.
    """
    whole = grid.stages(model, axes)
    own = grid.shard(whole, *shard)
    blank = _blank_records(model, whole[0][0][0].get("tag_map"), data)
    blank = _as_stored(blank, out)
    planned = [blank(point) for stage in whole for fit in stage for point in fit]
    stages = [[list(map(blank, fit)) for fit in stage] for stage in own]
    wanted = [record for stage in stages for fit in stage for record in fit]
    worker = _Worker(
        data, pathlib.Path(out), save_models, len(wanted), on_step, on_record
    )
    stages = worker.unfinished(stages)
    if stages:
        worker.load(model, planned[0].conditions.scoring)
    sums = {k: v for each in planned for k, v in each.conditions.checksums.items()}
    conditions = dataclasses.replace(planned[0].conditions, checksums=sums)
    folder.write_plan(out, Plan(conditions, [record.name for record in planned]))
    for stage in stages:
        worker.run_stage(stage)
    return [worker.ended[record.name] for record in wanted]


def _blank_records(
    model: str, tag_map: str | None, data: Data
) -> Callable[[grid.Point], Record]:
    """From a point to its record without scores. Each file is hashed only once."""
    fields = {f.name: f for f in dataclasses.fields(models.module(model).Config)}
    scoring, reading = data.scoring(model, tag_map), data.reading()
    splits = data.checksums()
    paths = {split: data.paths(split) for split in splits}

    @functools.cache
    def of_setting(name: str, value: Any) -> dict[str, str]:
        named = settings.named_files(fields[name], value)
        return {f"{name}={value}": checksums.of(named)} if named else {}

    def blank(point: grid.Point) -> Record:
        sums = splits | (of_setting("tag_map", tag_map) if tag_map else {})
        for name, value in point.items():
            sums |= of_setting(name, value)
        return Record(model, point, Conditions(sums, reading, scoring), paths)

    return blank


def _as_stored(
    blank: Callable[[grid.Point], Record], out: str | os.PathLike
) -> Callable[[grid.Point], Record]:
    """A run from before some of its settings existed keeps its name, at defaults."""
    earlier = {
        whole.name: dataclasses.replace(record, scores={}, error=None, traceback=None)
        for record in folder.records(out)
        if record.scores and (whole := grid.completed(record)).name != record.name
    }

    def stored(point: grid.Point) -> Record:
        record = blank(point)
        return earlier.get(record.name, record) if earlier else record

    return stored


@dataclasses.dataclass
class _Worker:
    """One process's way through its shard."""

    data: Data
    out: pathlib.Path
    save_models: bool
    total: int
    on_step: OnStep | None
    on_record: Callable[[Record], object] | None
    ended: dict[str, Record] = dataclasses.field(default_factory=dict)
    sentences: dict[str, Columns] = dataclasses.field(default_factory=dict)
    noted: set[str] = dataclasses.field(default_factory=set)
    since: float = dataclasses.field(default_factory=time.monotonic)

    def unfinished(self, stages: list[list[_Fit]]) -> list[list[_Fit]]:
        """What is left. Whatever was tried last goes last: it may have killed us."""
        for record in (each for stage in stages for fit in stage for each in fit):
            lacks_model = self.save_models and not self._model_file(record).exists()
            if (stored := folder.finished(self.out, record)) and not lacks_model:
                self.ended[record.name] = stored
        self._tell(Note("Runs that were finished already", len(self.ended)))
        left = [
            [
                missing
                for fit in stage
                if (missing := [each for each in fit if each.name not in self.ended])
            ]
            for stage in stages
        ]
        return sorted(filter(None, left), key=lambda stage: self._tried(stage[0][0]))

    def load(self, model: str, scoring: dict[str, Any]) -> None:
        """Reads the data, so that a fault in it stops the sweep before it starts."""
        for split in self.data.splits():
            self.sentences[split] = self.data.gold(split, scoring)
        self.sentences["train"] = api.training_data(model, self.data.read("train"))

    def run_stage(self, stage: list[_Fit]) -> None:
        """Ends every run of a stage, with scores or with an error."""
        fits = list(filter(None, map(self._start, stage)))
        fitted = None
        while fits:
            fresh = fitted is None
            fitted = fitted or self._models([fit[0] for fit in fits])
            try:
                model = next(fitted)
            except Exception as error:
                # Before the first model, the fault is in the work that they share.
                for _ in range(len(fits) if fresh else 1):
                    for record in fits.pop(0):
                        self._fail(record, error)
                fitted = None
            else:
                self._score(fits.pop(0), model)

    def _start(self, fit: _Fit) -> _Fit:
        """Writes the flagfiles, and returns the runs whose settings go together."""
        valid = []
        for record in fit:
            place = folder.of_run(self.out, record)
            place.mkdir(parents=True, exist_ok=True)
            atomic.write(place / "flagfile", provenance.flagfile(record, self.data))
            try:
                _config(record)
            except InputError as error:
                self._fail(record, error)
            else:
                valid.append(record)
        return valid

    def _models(self, records: list[Record]) -> Iterator[Model]:
        module, train = models.module(records[0].model), self.sentences["train"]
        configs = list(map(_config, records))
        if models.has(records[0].model, "fit_many"):
            run = Run(self._tell, encoding=self.data.encoding)
            yield from module.fit_many(configs, train, run)
            return
        for config, record in zip(configs, records):
            yield api.fit(
                config,
                train,
                on_step=self._tell,
                checkpoint=self._checkpoint(record),
                encoding=self.data.encoding,
            )

    def _score(self, fit: _Fit, fitted: Model) -> None:
        for record in fit:
            model = dataclasses.replace(fitted, config=_config(record))
            try:
                scores = {s: self._scores(record, model, s) for s in self.data.splits()}
                if self.save_models:
                    storage.save(model, self._model_file(record))
            except Exception as error:
                self._fail(record, error)
            else:
                self._end(dataclasses.replace(record, scores=scores))
        self._checkpoint(fit[0]).unlink(missing_ok=True)

    def _scores(self, record: Record, model: Model, split: str) -> list[dict[str, Any]]:
        gold = self.sentences[split]
        parsed = api.parse_columns(model, gold, Run(self._tell))
        options = protocols.choose(**record.conditions.scoring)
        counts = protocols.count(gold, parsed, options, Run(self._tell))
        if split == "dev":
            comparisons.store(folder.of_run(self.out, record), counts)
        found = report.summarise(counts, options.seed)
        return [s._asdict() | {"interval": list(s.interval)} for s in found.scores]

    def _fail(self, record: Record, error: Exception) -> None:
        message, trace = str(error), None
        if not isinstance(error, InputError | OSError):
            first_line = message.partition("\n")[0]
            message = f"{type(error).__name__}: {first_line}"
            trace = "".join(traceback.format_exception(error))
        self._end(dataclasses.replace(record, error=message, traceback=trace))

    def _end(self, record: Record) -> None:
        now, ended = time.monotonic(), datetime.datetime.now(datetime.UTC)
        record = dataclasses.replace(
            record,
            environment=provenance.environment(),
            ended=ended.isoformat(timespec="seconds"),
            seconds=round(now - self.since, 3),
        )
        # A run that is redone only for its model must not lose its scores by failing.
        if record.scores or not folder.finished(self.out, record):
            folder.write_record(self.out, record)
        self.ended[record.name], self.since = record, now
        self._tell(Step("Runs", len(self.ended), self.total))
        if self.on_record:
            self.on_record(record)

    def _tell(self, event: Step | Note) -> None:
        if isinstance(event, Note):
            if event.message in self.noted or event.count == 0:
                return
            self.noted.add(event.message)
        if self.on_step:
            self.on_step(event)

    def _tried(self, record: Record) -> float:
        flagfile = folder.of_run(self.out, record) / "flagfile"
        return flagfile.stat().st_mtime if flagfile.exists() else 0.0

    def _checkpoint(self, record: Record) -> pathlib.Path:
        return folder.of_run(self.out, record) / "checkpoint"

    def _model_file(self, record: Record) -> pathlib.Path:
        return folder.of_run(self.out, record) / "model.safetensors"


def _config(record: Record) -> Any:
    return models.module(record.model).Config(**record.settings)
