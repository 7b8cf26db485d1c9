"""What every experiment and benchmark shares: corpora, timing, output and errors."""

import gc
import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from absl import app, flags, logging

import spectral_jax as sj
from spectral_jax.cli import console
from spectral_jax.corpus import splits
from spectral_jax.evaluation import markup
from spectral_jax.tables import Table

CORPORA = flags.DEFINE_string(
    "corpora", None, "A folder of corpora, each with train.*, dev.* and test.*."
)
_MARKDOWN = flags.DEFINE_bool("markdown", False, "Print the tables as Markdown.")


class Cost(NamedTuple):
    """Wall-clock seconds, CPU seconds, peak memory, and what a process printed."""

    seconds: float
    cpu_seconds: float
    gigabytes: float
    output: bytes

    def cells(self) -> list[str]:
        """A row's cells under `COST`."""
        return [f"{self[0]:.1f}", f"{self[1]:.1f}", f"{self[2]:.2f}"]


COST = ["seconds", "CPU seconds", "GB"]


def path(corpus: str, split: str) -> pathlib.Path:
    """The file of one split of a corpus under `--corpora`."""
    if not CORPORA.value:
        raise sj.InputError("give --corpora, the folder that holds the corpora")
    return pathlib.Path(splits.find(pathlib.Path(CORPORA.value, corpus), split))


def read(corpus: str, split: str) -> list[sj.Sentence]:
    """The sentences of one split."""
    return sj.read(path(corpus, split))


def command(
    *arguments: object, cache: pathlib.Path | None = None, python: str = sys.executable
) -> Cost:
    """Runs `spectral-jax`, if need be with its own compilation cache."""
    return process([python, "-P", "-m", "spectral_jax", *arguments], cache)


def process(line: Sequence[object], cache: pathlib.Path | None = None) -> Cost:
    """Runs a program to its end, as a user would."""
    own_cache = {"JAX_COMPILATION_CACHE_DIR": str(cache)} if cache else {}
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        start = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, line)), stdout=out, stderr=err, env=os.environ | own_cache
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        out.seek(0), err.seek(0)
        if status:
            raise RuntimeError(f"{line} failed: {err.read().decode()}")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
        return Cost(seconds, usage.ru_utime + usage.ru_stime, peak, out.read(1 << 22))


def mean_and_range(values: Sequence[float]) -> str:
    """One cell for the runs of several seeds, if there are any."""
    if not values:
        return ""
    spread = f" ({min(values):.1f}-{max(values):.1f})" * (min(values) < max(values))
    return f"{statistics.mean(values):.1f}{spread}"


def show(table: Table) -> None:
    """Prints a table as soon as it is ready."""
    print(markup.to_markdown(table) if _MARKDOWN.value else f"{table}\n", flush=True)


def run(experiment: Callable[[], None]) -> None:
    """Reads the flags and runs a script; bad input is one line, as in the command."""

    def main(arguments: list[str]) -> None:
        logging.set_verbosity(logging.WARNING)
        try:
            if arguments[1:]:
                raise sj.InputError(f"unexpected argument {arguments[1]!r}")
            experiment()
        except (sj.InputError, OSError) as error:
            console.say(str(error))
            sys.exit(2)

    gc.set_threshold(1_000_000)  # Treebanks are millions of tuples without cycles.
    app.run(main)
