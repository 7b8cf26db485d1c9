"""Pictures of a sweep: the grid as heat maps, and the best scores against length."""

import os
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from spectral_jax import tables
from spectral_jax.plots import figures
from spectral_jax.sweep import provenance
from spectral_jax.sweep.summary import Row, Summary

_PANELS_ACROSS = 3


def panels(summary: Summary) -> list[tuple[list[Row], list[str]]]:
    """The rows of each heat map, and the one or two swept settings on its axes."""
    found = []
    for rows in _grouped(summary.rows, by_embeddings=False):
        families = _grouped(rows, by_embeddings=True)
        if all(map(_swept, families)):
            found += [(family, _swept(family)[:2]) for family in families]
        elif _swept(rows):
            found.append((rows, _swept(rows)[:2]))
    return found


def heat_maps(summary: Summary, path: str | os.PathLike) -> None:
    """Draws the `panels`. A cell is the best on `dev` over any further settings."""
    maps, column = panels(summary), ("dev", summary.chosen_at)
    scores = [row.scores[column].mean for rows, _ in maps for row in rows]
    colours = Normalize(min(scores), max(scores))
    across = min(len(maps), _PANELS_ACROSS)
    down = -(-len(maps) // across)
    wide = max(len(_values(rows, names[-1])) for rows, names in maps)
    tall = max(len(_values(rows, names[0])) if names[1:] else 1 for rows, names in maps)
    width, height = across * max(4, 1.2 + 0.55 * wide) + 1, down * (1.9 + 0.4 * tall)
    with figures.saved(path, width, height) as figure:
        for i, (rows, names) in enumerate(maps, 1):
            fixed = {n: v for n, v in rows[0].shown.items() if n not in _swept(rows)}
            fixed.pop("seed", None)
            title = _wrapped(provenance.described(rows[0].system, fixed), 36)
            axes = figure.add_subplot(down, across, i, title=title, yticks=[])
            ticks = {name: _values(rows, name) for name in names}
            cells = np.full([len(each) for each in ticks.values()], np.nan)
            for row in reversed(rows):  # The best is written last.
                at = (
                    ticks[n].index(provenance.spelled(row.settings.get(n)))
                    for n in names
                )
                cells[*at] = row.scores[column].mean
            best = rows[0].scores[column].mean
            image = axes.imshow(np.atleast_2d(cells), norm=colours, aspect="auto")
            _annotate(axes, np.atleast_2d(cells), colours, best, summary.number_format)
            for axis, name in zip([axes.xaxis, axes.yaxis], names[::-1]):
                labels = [_wrapped(each, 16) for each in ticks[name]]
                axis.set_ticks(range(len(labels)), labels)
                axis.set_label_text(name)
        figure.colorbar(image, ax=figure.axes)
        figure.suptitle(
            f"{summary.metric_words} on dev, up to {summary.chosen_at} words"
        )


def by_length(summary: Summary, path: str | os.PathLike) -> None:
    """Draws the best setting of each model and embedding, and the baselines."""
    chosen = [rows[0] for rows in _grouped(summary.rows, by_embeddings=True)]
    splits = list(dict.fromkeys(split for split, _ in summary.best.scores))
    entries = len(chosen) + len(summary.baselines)
    with figures.saved(path, 2 + 4.5 * len(splits), 4 + 0.22 * entries) as figure:
        plots = figure.subplots(1, len(splits), sharey=True, squeeze=False)[0]
        for axes, split in zip(plots, splits):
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
        plots[0].set_ylabel(f"{summary.metric_words}, {summary.protocol} protocol")
        labels = [_wrapped(summary.label(r), 64) for r in [*chosen, *summary.baselines]]
        figure.legend(lines, labels, loc="outside lower center", frameon=False)


def _grouped(rows: Sequence[Row], by_embeddings: bool) -> list[list[Row]]:
    """The rows of each model, or of each model and embedding, best first."""
    groups: dict[tuple, list[Row]] = {}
    for row in rows:
        key = row.system, by_embeddings and str(row.settings.get("embeddings"))
        groups.setdefault(key, []).append(row)
    return list(groups.values())


def _swept(rows: Sequence[Row]) -> list[str]:
    """The settings that take several values in some rows of one model."""
    return [name for name in rows[0].settings if _values(rows, name)[1:]]


def _values(rows: Sequence[Row], name: str) -> list[str]:
    """A setting's distinct values as text, numbers in their own order."""
    ranks = {
        provenance.spelled(value): value if isinstance(value, int | float) else np.inf
        for value in (row.settings.get(name) for row in rows)
    }
    return sorted(ranks, key=lambda text: (ranks[text], text))


def _annotate(
    axes: Axes, cells: np.ndarray, norm: Normalize, best: float, form: str
) -> None:
    for (y, x), value in np.ndenumerate(cells):
        if not np.isnan(value):
            axes.text(
                x,
                y,
                format(value, form),
                ha="center",
                va="center",
                color="white" if norm(value) < 0.6 else "black",
                weight="bold" if value == best else "normal",
            )


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(tables.printable(text), width, break_on_hyphens=False)
