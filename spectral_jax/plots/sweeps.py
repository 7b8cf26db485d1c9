"""Pictures of a sweep: the grid as heat maps, and the best scores against length."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from spectral_jax import tables
from spectral_jax.plots import figures
from spectral_jax.sweep import provenance
from spectral_jax.sweep.summary import Row, Summary

_PANELS_ACROSS = 3
_LONGEST_LABEL = 60


def grid_axes(summary: Summary) -> list[str]:
    """Rows and columns of the heat maps: `m` and `gamma`, or what else was varied."""
    paper = ["m", "gamma"]
    varied = [
        n for n in summary.axes if n in summary.best.settings and n != "embeddings"
    ]
    if _with(summary.rows, paper) and (set(paper) & set(summary.axes) or not varied):
        return paper
    return varied[:2]


def heat_maps(summary: Summary, path: str | os.PathLike) -> None:
    """One map for each embedding. A cell is the best on `dev` over other settings."""
    names = grid_axes(summary)
    rows = _with(summary.rows, names)
    ticks = [_sorted(row.settings[name] for row in rows) for name in names]
    panels = {}
    for title, members in sorted(_families(rows).items()):
        cells = np.full([len(each) for each in ticks], np.nan)
        for row in reversed(members):
            cell = (
                t.index(provenance.spelled(row.settings[n]))
                for n, t in zip(names, ticks)
            )
            cells[*cell] = row.scores["dev", summary.chosen_at].mean
        panels[title] = np.atleast_2d(cells)
    values = np.stack(list(panels.values()))
    across = min(len(panels), _PANELS_ACROSS)
    down = -(-len(panels) // across)
    width = across * max(4, 1.2 + 0.55 * values.shape[2]) + 1.0
    height = down * (1.3 + 0.4 * values.shape[1]) + 0.4
    with figures.saved(path, width, height) as figure:
        for i, (title, cells) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(down, across, i, title=_shown(title))
            image = axes.imshow(
                cells, vmin=np.nanmin(values), vmax=np.nanmax(values), aspect="auto"
            )
            _annotate(axes, cells, image.norm)
            axes.set_yticks([])
            for axis, name, labels in zip(
                [axes.xaxis, axes.yaxis], names[::-1], ticks[::-1]
            ):
                axis.set_ticks(range(len(labels)), [_shown(t, 16) for t in labels])
                axis.set_label_text(name)
        figure.colorbar(image, ax=figure.axes)
        figure.suptitle(
            f"{summary.metric_words} on dev, up to {summary.chosen_at} words"
        )


def by_length(summary: Summary, path: str | os.PathLike) -> None:
    """The setting that `dev` chose for each model and embedding, with the baselines."""
    chosen = [members[0] for members in _families(summary.rows).values()]
    splits = list(dict.fromkeys(split for split, _ in summary.best.scores))
    entries = len(chosen) + len(summary.baselines)
    with figures.saved(path, 2 + 4.5 * len(splits), 4 + 0.22 * entries) as figure:
        panels = figure.subplots(1, len(splits), sharey=True, squeeze=False)[0]
        for axes, split in zip(panels, splits):
            limits = [limit for each, limit in summary.best.scores if each == split]
            lines = []
            for row in [*chosen, *summary.baselines]:
                spreads = [row.scores[split, limit] for limit in limits]
                lines.append(
                    axes.errorbar(
                        limits,
                        [spread.mean for spread in spreads],
                        [spread.deviation or 0 for spread in spreads],
                        fmt="o-" if row.seeds else ".:",
                    )
                )
            axes.set(title=split, xlabel="Words, at most", xticks=limits)
        panels[0].set_ylabel(f"{summary.metric_words}, {summary.protocol} protocol")
        labels = [_shown(summary.label(row)) for row in [*chosen, *summary.baselines]]
        figure.legend(lines, labels, loc="outside lower center", frameon=False)


def _with(rows: Sequence[Row], names: Sequence[str]) -> list[Row]:
    return [row for row in rows if all(name in row.settings for name in names)]


def _families(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """The rows of each model and embedding, in their order, which is best first."""
    families: dict[str, list[Row]] = {}
    for row in rows:
        embeddings = row.settings.get("embeddings")
        title = f"{row.system}, {embeddings}" if embeddings else row.system
        families.setdefault(title, []).append(row)
    return families


def _sorted(values: Iterable[Any]) -> list[str]:
    """Distinct values as text, numbers in their own order."""
    ranks = {
        provenance.spelled(v): v if isinstance(v, int | float) else np.inf
        for v in values
    }
    return sorted(ranks, key=lambda text: (ranks[text], text))


def _annotate(axes: Axes, cells: np.ndarray, norm: Any) -> None:
    for (y, x), value in np.ndenumerate(cells):
        if not np.isnan(value):
            axes.text(
                x,
                y,
                f"{value:.1f}",
                ha="center",
                va="center",
                color="white" if norm(value) < 0.6 else "black",
                weight="bold" if value == np.nanmax(cells) else "normal",
            )


def _shown(text: str, most: int = _LONGEST_LABEL) -> str:
    """A long path gives up its middle."""
    text = tables.printable(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}"
