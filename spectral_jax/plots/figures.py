"""Making and saving figures in which users' words stay plain text."""

import contextlib
import io
import os
import pathlib
import re
import warnings
from collections.abc import Callable, Iterator

import matplotlib
from matplotlib.figure import Figure

from spectral_jax.disk import atomic
from spectral_jax.errors import InputError
from spectral_jax.progress import Run

FORMATS = ("svg", "png", "pdf")
_STYLE = {
    "text.parse_math": False,
    "text.usetex": False,
    # An SVG keeps its text as text, so the viewer's fonts supply every script.
    "svg.fonttype": "none",
    "svg.hashsalt": "spectral_jax",
}
_MOST_PIXELS = 8000


class MissingGlyphs(InputError):
    """The picture would show empty boxes in place of some characters."""


@contextlib.contextmanager
def saved(
    path: str | os.PathLike | io.BytesIO, width: int | float, height: int | float
) -> Iterator[Figure]:
    """Yields a figure, sized in inches, and saves it in the format `path` names.

    A buffer gets SVG.
    """
    name = ".svg" if isinstance(path, io.BytesIO) else pathlib.Path(path).suffix
    format = name.lower().removeprefix(".")
    if format not in FORMATS:
        raise InputError(f"{path}: a picture's name must end in .{', .'.join(FORMATS)}")
    content = path if isinstance(path, io.BytesIO) else io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(record=True) as caught:  # type: ignore[arg-type]
        warnings.simplefilter("always")
        figure = Figure((float(width), float(height)), layout="constrained")
        yield figure
        figure.savefig(
            content,
            format=format,
            dpi=min(150, _MOST_PIXELS / max(width, height)),
            metadata={"Date": None} if format == "svg" else None,
        )
    if format != "svg" and any(
        re.match("Glyph .* missing", str(w.message)) for w in caught
    ):
        raise MissingGlyphs(
            f"{path}: Matplotlib's font lacks some of these characters; write an .svg, "
            "or set font.family in your matplotlibrc"
        )
    if not isinstance(path, io.BytesIO):
        atomic.write(path, content.getvalue())


def as_svg_and_png(
    draw: Callable[[str], None], stem: str | os.PathLike, run: Run
) -> None:
    """Draws to `stem.svg`, and to `stem.png` unless that would show empty boxes."""
    draw(f"{stem}.svg")
    try:
        draw(f"{stem}.png")
    except MissingGlyphs:
        pathlib.Path(f"{stem}.png").unlink(missing_ok=True)  # It is of older results.
        run.note(f"No {stem}.png, since Matplotlib's font lacks a character")
