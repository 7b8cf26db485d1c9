"""Finds the verb, runs it, and turns failures into one line and an exit status."""

import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from spectral_jax.errors import InputError

VERBS = {
    "demo": "Fit, parse, score and draw, on synthetic data or a treebank",
    "fit": "Learn a model from sentences",
    "parse": "Give sentences trees",
    "evaluate": "Score trees against gold trees, beside trivial baselines",
    "compare": "Test whether systems differ, and show how far they agree",
    "draw": "Show a tree in the terminal or as a picture",
    "inspect": "Print what a model has learned",
    "embed": "Make word vectors or Brown clusters, or extract pretrained ones",
    "tag": "Write sentences with induced word classes as their tags",
    "download": "Fetch a free treebank and build its splits",
    "sweep": "Fit and score a model for every combination of some settings",
    "report": "Turn a sweep into tables and plots",
    "score": "Print the log-probability of sentences under a grammar",
    "sample": "Generate sentences from a grammar",
    "convert": "Write sentences in another format",
    "identify": "Ask whether a model family can be learned from given moments",
    "unmix": "Estimate a small model from moments, without EM",
}


def main() -> None:
    """The entry point: sets up the process, then runs the command line."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    if sys.stdout is None:  # Closed by the caller, as good as a broken pipe.
        sys.exit(141)
    # A corpus is millions of small tuples with no cycles; scanning them is wasted time.
    gc.set_threshold(1_000_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if not VERBS.keys().isdisjoint(sys.argv[1:2]):
        # Batches already fill the cores, and BLAS threads that wait for one spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        importlib.import_module("spectral_jax.cli.cache").enable()
    if status := run(sys.argv[1:]):
        # An orderly exit would wait for blocked input, or flush failed output again.
        os._exit(status)
    gc.freeze()  # Spares the exit a last sweep through all that JAX has traced.


def run(arguments: Sequence[str]) -> int:
    """Runs a command line and returns its exit status: 2 for bad input."""
    try:
        _dispatch(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        return 141
    except KeyboardInterrupt:
        return 130
    except (InputError, OSError) as error:
        import contextlib

        from spectral_jax.cli import console

        with contextlib.suppress(OSError):
            sys.stdout.flush()
        console.say(f"spectral-jax: {_message(error)}")
        return 2
    return 0


def _interrupt(*_: object) -> None:
    """Ends the process at once: an exception can crash JAX, in an import for one."""
    if abandon := getattr(sys.modules.get("spectral_jax.disk.atomic"), "abandon", None):
        abandon()
    if os.isatty(2):
        os.write(2, b"\x1b[?25h\n")  # A progress bar hides the cursor.
    os._exit(130)


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return ": ".join(map(str, filter(None, [error.filename, error.strerror])))
    return str(error)


def _dispatch(arguments: Sequence[str]) -> None:
    if not arguments or arguments[0].lstrip("-") in ("h", "help", "helpfull"):
        print("spectral-jax VERB [ARGUMENTS] [--help]\n")
        print("\n".join(f"  {verb:10}{summary}" for verb, summary in VERBS.items()))
    elif arguments[0] == "--version":
        print(importlib.import_module("spectral_jax").__version__)
    elif arguments[0] in VERBS:
        importlib.import_module(f"spectral_jax.cli.{arguments[0]}").run(arguments[1:])
    else:
        raise InputError(f"no verb {arguments[0]!r}; choose from {', '.join(VERBS)}")
