"""spectral-jax report DIR

Prints the table of a sweep: each setting's mean and spread over seeds, the best on dev
first, above the baselines, and tests the best against the next. It also writes
report.csv, .md and .tex, the grid as heat_map.svg and .png, and the scores against
length as length.svg and .png.
"""

import dataclasses
import functools
import pathlib
import sys
from collections.abc import Sequence

from spectral_jax.cli import console, flags
from spectral_jax.disk import atomic
from spectral_jax.evaluation import markup
from spectral_jax.progress import Run
from spectral_jax.settings import setting
from spectral_jax.sweep import comparisons, summary

_FILES = {"csv": "report.csv", "markdown": "report.md", "latex": "report.tex"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What to show, and where."""

    format: str = setting("text", "How to print the table.", choices=("text", *_FILES))
    max_length: int | None = setting(
        None, "The length limit that chooses the best setting; by default the widest."
    )
    metric: str | None = setting(
        None, "Such as sentence_f1 or undirected; by default the protocol's headline."
    )
    out: str | None = setting(None, "Folder for the files, if not DIR.")
    plots: bool = setting(True, "Draw the pictures.")


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    paths, (options,) = flags.parse(arguments, __doc__, Options, most=1)
    found = summary.summarise(paths[0], options.max_length, options.metric)
    tables = {
        "text": f"{found}\n",
        "csv": markup.to_csv(found.table(numeric=True)),
        "markdown": markup.to_markdown(found.table()),
        "latex": markup.to_latex(found.table()),
    }
    if tests := comparisons.compare(paths[0], found):
        leads = comparisons.table(tests, found)
        tables["text"] += f"\n{leads}\n"
        tables["markdown"] += f"\n{markup.to_markdown(leads)}"
        tables["latex"] += f"\n{markup.to_latex(leads)}"
    sys.stdout.write(tables[options.format])
    for note in found.notes if options.format == "csv" else ():
        console.say(note)
    out = pathlib.Path(options.out or paths[0])
    out.mkdir(parents=True, exist_ok=True)
    for format, name in _FILES.items():
        atomic.write(out / name, tables[format])
    if options.plots:
        _draw(found, out)
    console.say(f"The tables{' and pictures' * options.plots} are in {out}")


def _draw(found: summary.Summary, out: pathlib.Path) -> None:
    from spectral_jax.plots import figures, sweeps  # Matplotlib is slow to import.

    pictures = {"length": sweeps.by_length}
    if sweeps.panels(found):
        pictures["heat_map"] = sweeps.heat_maps
    else:  # Any that are there show the runs of an earlier report.
        for name in "heat_map.svg", "heat_map.png":
            (out / name).unlink(missing_ok=True)
    with console.progress(bars=False) as on_step:
        for name, draw in pictures.items():
            figures.as_svg_and_png(
                functools.partial(draw, found), out / name, Run(on_step)
            )
