"""A picture of a parse, optionally beside the gold one and a heat map."""

import io
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from spectral_jax import tables
from spectral_jax.corpus import tagsets
from spectral_jax.plots import figures, layout
from spectral_jax.sentence import Sentence, Span

_INCHES_PER_COLUMN, _INCHES_PER_LEVEL, _INCHES_PER_CELL = 0.09, 0.36, 0.2
_PLAIN, _AGREES, _CROSSES = "#444444", "#0072b2", "#d55e00"


def save(
    path: str | os.PathLike | io.BytesIO,
    sentence: Sentence,
    gold: Sentence | None = None,
    heat_map: Any = None,
    as_arcs: bool = False,
) -> None:
    """Writes an SVG, PNG or PDF file of what a `Picture` holds."""
    shown = list(filter(None, [sentence, gold]))
    trees = [
        _with_arcs(each, shown) if as_arcs else layout.nodes(each) for each in shown
    ]
    columns = max(n.column + tables.width(n.label) for nodes in trees for n in nodes)
    heights = [_INCHES_PER_LEVEL * (nodes[-1].level + 2) for nodes in trees]
    widths = [max(4.5 if gold else 1, _INCHES_PER_COLUMN * (columns + 4))]
    if heat_map:
        widths.append(2.4 + _INCHES_PER_CELL * min(max(len(heat_map.words), 8), 80))
    height = max(sum(heights), *widths[1:], 1.0)
    with figures.saved(path, sum(widths), height) as figure:
        grid = figure.add_gridspec(
            len(trees), len(widths), width_ratios=widths, height_ratios=heights
        )
        panels = [figure.add_subplot(grid[row, 0]) for row in range(len(trees))]
        for axes, nodes, each, other in zip(panels, trees, shown, [gold, None]):
            colours = _colours(nodes, other) if other and not as_arcs else {}
            _draw(axes, nodes, columns, colours)
            if as_arcs:
                _draw_arcs(axes, nodes, each, other)
        if gold:
            key = "a gold phrase; orange: crosses one"
            key = "the gold head; orange: another" if as_arcs else key
            panels[0].set_title(f"Predicted (blue: {key})", loc="left", fontsize=10)
            panels[1].set_title("Gold", loc="left", fontsize=10)
        if heat_map:
            _heat_map(figure.add_subplot(grid[:, 1]), *heat_map)


def _with_arcs(sentence: Sentence, shown: Sequence[Sentence]) -> list[layout.Node]:
    """Nodes for the words and tags, then a blank one as high as the arcs reach."""
    placed = layout.arcs(sentence)
    room = max(len(arc.label) for each in shown for arc in layout.arcs(each)) - 3
    nodes = layout.nodes(sentence.with_parse(()), room)
    top = layout.Node("", (0, 0), 0, nodes[-1].level + placed[-1].level)
    return [*(node._replace(children=()) for node in nodes), top]


def _draw_arcs(
    axes: Axes, nodes: Sequence[layout.Node], sentence: Sentence, gold: Sentence | None
) -> None:
    columns, base = [n.column for n in nodes if n.level == 0], nodes[-2].level
    for head, word, label, level in layout.arcs(sentence):
        colour = _PLAIN
        if gold and gold.heads:
            colour = _AGREES if gold.heads[word] == head else _CROSSES
        end, foot, top = columns[word], base + 0.3, base + level
        start = end if head < 0 else columns[head] + (0.6 if word > head else -0.6)
        x = [start, start, end, end]
        y = [top if head < 0 else foot, top, top, foot + 0.1]
        axes.plot(x, y, color=colour, linewidth=1, marker="v", markevery=[3], ms=4)
        axes.text(
            (start + end) / 2,
            top + 0.03,
            tables.printable(label),
            ha="center",
            va="bottom",
            color=colour,
            fontsize=7,
        )


def _colours(nodes: Sequence[layout.Node], gold: Sentence) -> dict[Span, str]:
    """A colour for each predicted span; as in scoring, punctuation does not count."""
    positions = tagsets.recognise([gold]).word_positions(gold)

    def words(start: int, end: int) -> frozenset[int]:
        return frozenset(i for i in positions if start <= i < end)

    wanted = {words(phrase.start, phrase.end) for phrase in gold.tree or ()}
    colours = {}
    for node in nodes:
        own = words(*node.span)
        if any(own & other and own - other and other - own for other in wanted):
            colours[node.span] = _CROSSES
        elif len(own) > 1 and own in wanted:
            colours[node.span] = _AGREES
    return colours


def _draw(
    axes: Axes, nodes: Sequence[layout.Node], columns: int, colours: dict[Span, str]
) -> None:
    for node in nodes:
        colour = colours.get(node.span, _PLAIN)
        axes.text(
            node.column,
            node.level,
            tables.printable(node.label),
            ha="center",
            va="center",
            color=colour if node.level else "black",
            fontsize=8 if node.level else 10,
            in_layout=False,
        )
        for child in node.children:
            x = node.column, node.column, child.column, child.column
            fork = node.level - 0.5
            y = node.level - 0.25, fork, fork, child.level + 0.25
            axes.plot(x, y, color=colour, linewidth=1)
    axes.set(xlim=(-2, columns + 2), ylim=(-0.5, nodes[-1].level + 0.5))
    axes.set_axis_off()


def _heat_map(
    axes: Axes,
    title: str,
    words: Sequence[str],
    values: np.ndarray,
    are_probabilities: bool,
) -> None:
    scale: Any = {"cmap": "Blues", "vmin": 0, "vmax": 1}
    image = axes.imshow(values, **scale if are_probabilities else {"cmap": "viridis_r"})
    labels, size = list(map(tables.printable, words)), min(8, 800 / len(words))
    axes.set_xticks(range(len(words)), labels, rotation=90, fontsize=size)
    axes.set_yticks(range(len(words)), labels, fontsize=size)
    axes.set_title(title, loc="left", fontsize=10)
    axes.figure.colorbar(image, ax=axes, shrink=0.6)
