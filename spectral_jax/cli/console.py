"""What the command shows: tables on standard output, progress on standard error."""

import collections
import contextlib
import functools
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from spectral_jax import tables
from spectral_jax.corpus import files
from spectral_jax.progress import Note, OnStep, Step
from spectral_jax.tables import Table

_FIELD = re.compile(r"[^\t\n]+")


def write_blocks(
    blocks: Iterable[Any], out: str | None, format: str, prompt: bool = False
) -> None:
    """Writes blocks of sentences to the file `out`, or else to standard output.

    If `prompt`, as in a pipe, no sentence waits for the block after it.
    """
    if out:
        files.write_blocks(blocks, out, format)
    else:
        write(files.formatted(blocks, format, prompt))


def say(message: str) -> None:
    """Tells the user something that is not part of the result."""
    print(tables.printable(message), file=sys.stderr)


def write(texts: Iterable[str]) -> None:
    """Sends out whole lines of data; a terminal gets control characters spelled out."""
    if sys.stdout.isatty():
        texts = (_FIELD.sub(lambda m: tables.printable(m[0]), each) for each in texts)
    sys.stdout.writelines(texts)
    sys.stdout.flush()


def show(results: Iterable[Table]) -> None:
    """Prints tables in full, however narrow the terminal."""
    for table in results:
        print(table, end="\n\n")


@contextlib.contextmanager
def progress(bars: bool = True) -> Iterator[OnStep]:
    """Yields an `on_step` that draws bars on a terminal, then prints the notes."""
    counts: collections.Counter[str] = collections.Counter()

    def on_step(event: Step | Note) -> None:
        if isinstance(event, Note):
            counts[event.message] += event.count or 0
        elif draw:
            draw(event)

    with _bars() if bars and sys.stderr.isatty() else contextlib.nullcontext() as draw:
        yield on_step
    for message, count in counts.items():
        say(f"{message}: {count:,}" if count else message)


@contextlib.contextmanager
def _bars() -> Iterator[Callable[[Step], None]]:
    import rich.console
    import rich.progress

    display = rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.fields[objective]}"),
        console=rich.console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = functools.cache(
        lambda name: display.add_task(name, total=None, objective="")
    )

    def draw(step: Step) -> None:
        objective = "" if step.objective is None else f"{step.objective:.4f}"
        display.update(
            task(step.task), completed=step.done, total=step.total, objective=objective
        )

    with display:
        yield draw
