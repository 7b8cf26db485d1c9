"""Paired tests between a sweep's best setting and the next best, on `dev`."""

import os
import pathlib
from typing import NamedTuple

from spectral_jax.disk import archives
from spectral_jax.evaluation.counts import Counts, Ratio
from spectral_jax.sweep.summary import Row, Summary, summarise
from spectral_jax.tables import Table

_FILE = "counts.safetensors"
_MOST_RIVALS = 20


class Comparison(NamedTuple):
    """The best setting against another, with the fields of `sj.compare`'s."""

    first: str
    second: str
    difference: float
    interval: tuple[float, float]
    p_value: float
    seed_p_value: float | None
    adjusted_p_value: float


def store(run_folder: pathlib.Path, counts: Counts) -> None:
    """Keeps a run's headline counts for each sentence, at each length limit."""
    metric, ratio = counts.headline()
    arrays = {
        f"{name} {limit}": getattr(ratio.take(counts.within(limit)), name)
        for limit in counts.limits
        for name in ("part", "whole")
    }
    archives.write(run_folder / _FILE, {}, [metric, ratio.empty], arrays)


def compare(path: str | os.PathLike, found: Summary | None = None) -> list[Comparison]:
    """Tests the best row of a sweep's summary against each of the next twenty.

    A row is left out unless all its runs have counts of the summary's metric.
    """
    found = found or summarise(path)
    best, *others = (_runs(path, found, row) for row in found.rows[: _MOST_RIVALS + 1])
    rivals = [(row, runs) for row, runs in zip(found.rows[1:], others) if runs]
    if not best or not rivals or len(best[0].part) < 2:
        return []
    from spectral_jax.evaluation import significance

    tests = [significance.difference(best, runs) for _, runs in rivals]
    adjusted = significance.holm([test.p_value for test in tests])
    return [
        Comparison(found.label(found.best), found.label(row), *test, holm)
        for (row, _), test, holm in zip(rivals, tests, adjusted)
    ]


def table(comparisons: list[Comparison]) -> Table:
    """A row for each comparison."""
    rows = [
        [
            each.second,
            f"{each.difference:.1f}",
            "{:.1f} to {:.1f}".format(*each.interval),
            *(
                "" if p is None else f"{p:.4f}"
                for p in (each.p_value, each.adjusted_p_value, each.seed_p_value)
            ),
        ]
        for each in comparisons
    ]
    return Table(
        f"The lead on dev of {comparisons[0].first}",
        ["over", "difference", "95% interval", "p", "Holm p", "seed p"],
        rows,
        "The best was chosen on these same sentences, which flatters it.",
    )


def _runs(path: str | os.PathLike, found: Summary, row: Row) -> list[Ratio]:
    ratios = []
    for name in row.runs:
        try:
            (metric, empty), arrays = archives.read(
                pathlib.Path(path, "runs", name, _FILE)
            )
        except (OSError, archives.UnreadableError, archives.DamagedError):
            return []
        if metric != found.metric:
            return []
        part, whole = (arrays[f"{x} {found.chosen_at}"] for x in ("part", "whole"))
        ratios.append(Ratio(part, whole, empty))
    return ratios
