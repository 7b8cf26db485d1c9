"""The paper's Figure 2: every family under every observation function."""

import itertools
from collections.abc import Sequence

from spectral_jax.identifiability import checker, families, observations
from spectral_jax.identifiability.checker import Verdict
from spectral_jax.progress import OnStep, Run
from spectral_jax.tables import Table

LENGTHS = (2, 3, 4, 5)
COLUMNS = (
    ("first-pair",),
    ("pairs",),
    ("first-sliced-triple",),
    ("first-sliced-triple", "first-pair"),
    ("first-triple",),
    ("sliced-triples",),
    ("triples",),
    ("all",),
)

Survey = dict[str, dict[tuple[str, ...], dict[int, Verdict | None]]]
"""Verdicts by family, observation functions and length; `None` where undefined."""


def figure(
    lengths: Sequence[int] = LENGTHS,
    *,
    states: int = 3,
    words: int = 4,
    seed: int = 0,
    on_step: OnStep | None = None,
) -> Survey:
    """The verdict on each built-in family under each of `COLUMNS`, at each length."""
    for known, column in itertools.product(families.FAMILIES.values(), COLUMNS):
        views = observations.views(column, max(3, *lengths))
        checker.check_work(known, views, states, words, max(lengths))

    def cell(family: str, column: tuple[str, ...], length: int) -> Verdict | None:
        if length < max(map(observations.shortest, column)):
            return None
        return checker.identify(
            family,
            column,
            length,
            states=states,
            words=words,
            seed=seed,
            pad_to=max(lengths),
        )

    survey: Survey = {}
    for family in families.FAMILIES:
        Run(on_step).step("Checking families", len(survey), len(families.FAMILIES))
        survey[family] = {
            column: {length: cell(family, column, length) for length in sorted(lengths)}
            for column in COLUMNS
        }
    return survey


def tabulate(survey: Survey) -> Table:
    """Two rows a family: the lengths that identify it, and each one's deficiency."""
    rows = []
    for family, row in survey.items():
        cells = list(row.values())
        rows.append([family, *map(_identifying_lengths, cells)])
        rows.append(["", *(",".join(map(_deficiency, c.values())) for c in cells)])
    symbols = [
        "+".join(observations.OBSERVATIONS[name].symbol for name in column)
        for column in COLUMNS
    ]
    return Table(
        "Local identifiability",
        ["family", *symbols],
        rows,
        f"Under each verdict, the deficiency at L = {','.join(map(str, cells[0]))}: "
        "0 is identifiable, - undefined, ? unclear.",
    )


def _identifying_lengths(cell: dict[int, Verdict | None]) -> str:
    good = [length for length, found in cell.items() if found and found.identifiable]
    if not good:
        return "no"
    if good == list(cell)[-len(good) :]:
        return f"L ≥ {good[0]}"
    return f"L = {','.join(map(str, good))}"


def _deficiency(verdict: Verdict | None) -> str:
    if verdict is None:
        return "-"
    return f"{verdict.deficiency}{'' if verdict.clear else '?'}"
