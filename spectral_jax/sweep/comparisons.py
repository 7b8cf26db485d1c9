"""Paired tests between a sweep's best setting and the next best, on `dev`."""

import math
import os
import pathlib
from typing import NamedTuple

from spectral_jax.disk import archives
from spectral_jax.evaluation import report, significance
from spectral_jax.evaluation.counts import Counts, Ratio
from spectral_jax.sweep.summary import Row, Summary, summarise
from spectral_jax.tables import Table

_FILE = "counts.safetensors"
_MOST_RIVALS = 20
_P_VALUES = {
    "p": "p_value",
    "Holm p": "adjusted_p_value",
    "seed p": "seed_p_value",
    "Holm seed p": "adjusted_seed_p_value",
}


class Comparison(NamedTuple):
    """The best setting against another, with the fields of `sj.compare`'s.

    The best was picked on the same sentences, so any pair of settings could have been
    tested. Only the two adjusted p-values allow for that.
    """

    first: str
    second: str
    difference: float
    interval: tuple[float, float]
    p_value: float
    seed_p_value: float | None
    adjusted_p_value: float
    adjusted_seed_p_value: float | None


def store(run_folder: pathlib.Path, counts: Counts) -> None:
    """Writes a run's headline counts for each sentence, at each length limit."""
    metric, ratio = counts.headline()
    arrays = {
        f"{name} {limit}": getattr(ratio.take(counts.within(limit)), name)
        for limit in counts.limits
        for name in ("part", "whole")
    }
    archives.write(run_folder / _FILE, {}, [metric, ratio.empty], arrays)


def compare(path: str | os.PathLike, found: Summary | None = None) -> list[Comparison]:
    """The tests of a sweep's best row against each of the next twenty.

    A row is left out unless all its runs have counts of the summary's metric.
    """
    found = found or summarise(path)
    best, *others = (_runs(path, found, row) for row in found.rows[: _MOST_RIVALS + 1])
    rivals = [(row, runs) for row, runs in zip(found.rows[1:], others) if runs]
    if not best or not rivals or len(best[0].part) < 2:
        return []
    tests = [significance.difference(best, runs) for _, runs in rivals]
    # Times the pairs of a large grid, even the least p of the trials would be large.
    sharper = [
        min(test.p_value, significance.p_value_bound(best, runs))
        if test.p_value == 1 / (significance.PERMUTATIONS + 1)
        else test.p_value
        for test, (_, runs) in zip(tests, rivals)
    ]
    pairs = math.comb(len(found.rows), 2)
    over_seeds = [1 if t.seed_p_value is None else t.seed_p_value for t in tests]
    adjusted = (significance.holm(each, pairs) for each in (sharper, over_seeds))
    return [
        Comparison(
            found.label(found.best),
            found.label(row),
            **test._asdict(),
            adjusted_p_value=max(p, test.p_value),
            adjusted_seed_p_value=None if test.seed_p_value is None else seed_p,
        )
        for (row, _), test, p, seed_p in zip(rivals, tests, *adjusted)
    ]


def table(comparisons: list[Comparison], found: Summary) -> Table:
    """A table with a row for each comparison of a summary."""
    rows = [
        [
            each.second,
            f"{each.difference:.1f}",
            "{:.1f} to {:.1f}".format(*each.interval),
            *(report.cell(getattr(each, name), 4) for name in _P_VALUES.values()),
        ]
        for each in comparisons
    ]
    return Table(
        f"The lead on dev of {comparisons[0].first}, up to {found.chosen_at} words",
        ["over", "difference", "95% interval", *_P_VALUES],
        rows,
        "The best was chosen on these same sentences. Both Holm columns are adjusted "
        f"for that, over all pairs of the {len(found.rows)} settings.\n"
        "The difference, the interval, p and seed p are not adjusted, and flatter it.",
    )


def _runs(path: str | os.PathLike, found: Summary, row: Row) -> list[Ratio]:
    """The stored counts of each of a row's runs, or none if one is missing."""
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
