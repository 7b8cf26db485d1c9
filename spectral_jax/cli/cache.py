"""Where the command keeps compiled code, which costs more than a small corpus does."""

import contextlib
import glob
import os
import re
import warnings
from typing import Any

_UNREADABLE = re.compile(
    r"Error reading persistent compilation cache entry for '(.+?)'"
)


def enable() -> None:
    """Names the cache's folders in the environment, before JAX is imported."""
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        default = os.path.join(home, "spectral-jax", "xla")
        with contextlib.suppress(OSError):  # A cluster's nodes may have no home.
            os.makedirs(default, exist_ok=True)
        if os.access(default, os.W_OK):
            os.environ["JAX_COMPILATION_CACHE_DIR"] = default
    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR")
    if not folder or "://" in folder:
        return
    show = warnings.showwarning

    def heal(message: Any, *details: Any, **more: Any) -> None:
        """JAX recompiles a damaged entry, but stores it only if the file is gone."""
        if not (match := _UNREADABLE.match(str(message))):
            return show(message, *details, **more)
        for entry in glob.glob(glob.escape(os.path.join(folder, match[1])) + "-*"):
            with contextlib.suppress(OSError):
                os.unlink(entry)

    warnings.showwarning = heal
