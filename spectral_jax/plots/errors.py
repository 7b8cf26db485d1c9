"""A picture of an error analysis: scores by sentence length and by span width."""

import os

import numpy as np
from matplotlib.axes import Axes

from spectral_jax.evaluation import report
from spectral_jax.evaluation.analysis import Analysis
from spectral_jax.evaluation.counts import PREDICTED, Details
from spectral_jax.plots import figures


def save(path: str | os.PathLike, analysis: Analysis) -> None:
    """Writes the SVG, PNG or PDF that `path` names."""
    with figures.saved(path, 11, 4.8) as figure:
        left, right = figure.subplots(1, 2)
        _lines(left, analysis.by_length, list(analysis.counts.systems), PREDICTED)
        left.set(xlabel="Sentence length", ylabel=report.heading(analysis.metric))
        _lines(right, analysis.by_width, ["f1", "precision", "recall"], "f1")
        right.set(xlabel=analysis.width_words.capitalize(), ylabel="Predicted, percent")
        figure.suptitle(f"Scores under the {analysis.protocol} protocol")


def _lines(axes: Axes, rows: Details, names: list[str], main: str) -> None:
    for name in names:
        values = [row[name] for row in rows.values()]
        style, label = "o-" if name == main else ".:", name.replace("f1", "F1")
        axes.plot(values, style, label=label, clip_on=False)
    axes.set_xticks(np.arange(len(rows)), list(rows), rotation=45)
    axes.set_ylim(0, 100)
    axes.grid(axis="y", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1.02), ncols=3, frameon=False)
