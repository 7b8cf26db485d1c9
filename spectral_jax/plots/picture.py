"""A sentence's analysis, for a terminal, a notebook, an image file or a paper."""

import dataclasses
import io
import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral_jax import api, models, tables
from spectral_jax import sentence as sentences
from spectral_jax.disk import atomic
from spectral_jax.errors import InputError
from spectral_jax.evaluation import alignment
from spectral_jax.models import Model
from spectral_jax.plots import latex, terminal
from spectral_jax.progress import OnStep, Run
from spectral_jax.sentence import Sentence


class HeatMap(NamedTuple):
    """A number for each pair of words; NaN leaves a cell blank."""

    title: str
    words: Sequence[str]
    values: np.ndarray
    are_probabilities: bool = False


_MOST_TOKENS = 2000


@dataclasses.dataclass(frozen=True)
class Picture:
    """What `draw` returns. `print` shows it as text, and a notebook as an image."""

    sentence: Sentence
    gold: Sentence | None = None
    heat_map: HeatMap | None = None
    arcs: bool = False

    def __post_init__(self) -> None:
        if (n := len(self.sentence.words)) > _MOST_TOKENS:
            raise InputError(
                f"{self.sentence.place}: {n:,} tokens are past the limit of "
                f"{_MOST_TOKENS:,} for a picture"
            )

    def save(self, path: str | os.PathLike) -> None:
        """Writes an SVG, PNG or PDF image, or LaTeX if the name ends in `.tex`."""
        if _is_latex(path):
            atomic.write(path, self.to_latex())
        else:
            self._save_image(path)

    def to_latex(self) -> str:
        """The tree and any gold one, for `forest` or `tikz-dependency`."""
        write = latex.dependency if self.arcs else latex.forest
        return "\n".join(map(write, filter(None, [self.sentence, self.gold])))

    def __str__(self) -> str:
        write = terminal.dependencies if self.arcs else terminal.tree
        parts = [write(self.sentence)]
        if self.gold:
            parts.append(f"Gold\n{write(self.gold)}")
        if self.heat_map:
            title, words, values, are_probabilities = self.heat_map
            digits = 2 if are_probabilities else 1
            rows = [
                [word, *("" if np.isnan(x) else f"{x:.{digits}f}" for x in row)]
                for word, row in zip(words, values)
            ]
            parts.append(str(tables.Table(title, ["", *words], rows)))
        return "\n\n".join(parts)

    def _repr_svg_(self) -> str:
        self._save_image(svg := io.BytesIO())
        return svg.getvalue().decode()

    def _save_image(self, path: str | os.PathLike | io.BytesIO) -> None:
        from spectral_jax.plots import trees  # Matplotlib is slow to import.

        trees.save(path, self.sentence, self.gold, self.heat_map, self.arcs)


def draw(
    sentence: Sentence,
    out: str | os.PathLike | None = None,
    *,
    gold: Sentence | None = None,
    model: Model | None = None,
    marginals: bool | np.ndarray = False,
    arcs: bool = False,
    on_step: OnStep | None = None,
) -> Picture:
    """A picture of a sentence's tree or, if it has none, of its dependencies.

    Args:
      sentence: What to draw.
      out: A file to write, as for `Picture.save`.
      gold: The gold analysis, to draw below and to colour the other by.
      model: Parses the sentence first, and adds its word distances if it has any.
      marginals: Adds a heat map of the model's span marginals, or of these.
      arcs: Draws the dependencies even if there is a tree.
      on_step: Called with each `Note`.
    """
    sentence, *_ = sentences.only([sentence, *filter(None, [gold])])
    if gold:
        (sentence,) = alignment.align([gold], [sentence], Run(on_step))
    heat_map = None
    if model:
        (sentence,) = api.parse(model, [sentence], on_step=on_step)
        if models.has(model.name, "word_distances"):
            words, matrix = models.module(model.name).word_distances(model, sentence)
            matrix = np.where(np.eye(len(words)), np.nan, matrix)
            heat_map = HeatMap("Distances", words, matrix) if words[1:] else None
    if marginals is not False and out and _is_latex(out):
        raise InputError(f"{out}: LaTeX gets no --marginals; write an .svg or a .pdf")
    if marginals is True:
        if not model:
            raise InputError("marginals come from a model; give --model")
        (marginals,) = api.marginals(model, [sentence])
    if marginals is not False:
        heat_map = _by_ends(sentence.words, np.asarray(marginals))
    arcs = arcs or any(s and s.tree is None and s.heads for s in (sentence, gold))
    picture = Picture(sentence, gold, heat_map, arcs)
    if out:
        picture.save(out)
    return picture


def _is_latex(path: str | os.PathLike) -> bool:
    return os.fspath(path).lower().endswith(".tex")


def _by_ends(words: Sequence[str], chart: np.ndarray) -> HeatMap:
    if chart.shape != (len(words),) * 2:
        raise InputError(f"marginals of shape {chart.shape} for {len(words)} tokens")
    first, last = np.indices(chart.shape)
    values = np.where(last > first, chart[first, last - first], np.nan)
    return HeatMap(
        "Marginals, from the row's word to the column's", words, values, True
    )
