"""Finds the verb, runs it, and turns failures into one line and an exit status."""

import contextlib
import gc
import importlib
import importlib.metadata
import io
import os
import signal
import sys
import threading
import traceback
import types
from collections.abc import Sequence

from spectral_jax.cli import flags
from spectral_jax.errors import InputError

VERBS = {
    "demo": "Fit, parse, score and draw, on synthetic data or a treebank",
    "fit": "Learn a model from sentences",
    "parse": "Give sentences trees",
    "evaluate": "Score trees against gold trees, beside trivial baselines",
    "draw": "Show a tree in the terminal or as a picture",
    "inspect": "Print what a model has learned",
    "embed": "Make word vectors or Brown clusters, or extract pretrained ones",
    "download": "Fetch a free treebank and build its splits",
    "sweep": "Fit and score a model for every combination of some settings",
    "report": "Turn a sweep into tables and plots",
    "score": "Print the log-probability of sentences under a distilled grammar",
    "sample": "Generate sentences from a distilled grammar",
    "convert": "Write sentences in another format",
    "identify": "Ask whether a model family can be learned from given moments",
    "unmix": "Estimate a small model from moments, without EM",
}


def main() -> None:
    """The entry point: sets up the process, then runs the command line."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    _keep_compiled_code()
    # A corpus is millions of small tuples with no cycles; scanning them is wasted time.
    gc.set_threshold(1_000_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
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
        from spectral_jax.cli import console

        with contextlib.suppress(OSError):
            sys.stdout.flush()
        console.say(f"spectral-jax: {_message(error)}")
        return 2
    return 0


def _interrupt(number: int, frame: types.FrameType | None) -> None:
    """Ctrl-C waits for an import to end: JAX can crash if it lands inside one."""
    stack = traceback.walk_stack(frame)
    if not any("importlib._bootstrap" in each.f_code.co_filename for each, _ in stack):
        raise KeyboardInterrupt
    threading.Timer(0.05, os.kill, (os.getpid(), number)).start()


def _keep_compiled_code() -> None:
    """Compiling takes longer than the work itself on a small corpus."""
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = os.path.join(cache, "spectral-jax", "xla")
    # A cluster's nodes may have no home to write to.
    with contextlib.suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    if os.access(folder, os.W_OK):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return ": ".join(map(str, filter(None, [error.filename, error.strerror])))
    return str(error)


def _dispatch(arguments: Sequence[str]) -> None:
    if not arguments or arguments[0] == "help" or flags.wants_help(arguments[:1]):
        print("spectral-jax VERB [ARGUMENTS] [--help]\n")
        print("\n".join(f"  {verb:10}{summary}" for verb, summary in VERBS.items()))
    elif arguments[0] == "--version":
        print(importlib.metadata.version("spectral-jax"))
    elif arguments[0] in VERBS:
        importlib.import_module(f"spectral_jax.cli.{arguments[0]}").run(arguments[1:])
    else:
        raise InputError(f"no verb {arguments[0]!r}; choose from {', '.join(VERBS)}")
