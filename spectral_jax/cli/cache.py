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
    """Names the cache's folder in the environment, before JAX is imported."""
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR")
    with contextlib.suppress(OSError):  # A cluster's nodes may have no home.
        if folder is None:
            folder = os.environ["JAX_COMPILATION_CACHE_DIR"] = _private_folder()
        elif folder and "://" not in folder:
            os.makedirs(folder, 0o700, exist_ok=True)
    if folder and "://" not in folder:
        _replace_damaged_entries(folder)


def _private_folder() -> str:
    """The default folder. It holds machine code, so only its owner may write to it."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    outer = os.path.join(home, "spectral-jax")
    folder = os.path.join(outer, "xla")
    os.makedirs(folder, 0o700, exist_ok=True)
    os.chmod(outer, os.stat(outer).st_mode & ~0o022)
    os.chmod(folder, os.stat(folder).st_mode & 0o700)
    if not os.access(folder, os.W_OK):
        raise PermissionError(folder)
    return folder


def _replace_damaged_entries(folder: str) -> None:
    show = warnings.showwarning

    def heal(message: Any, *details: Any, **more: Any) -> None:
        """JAX recompiles a damaged entry, but stores it only if the file is gone."""
        if not (match := _UNREADABLE.match(str(message))):
            return show(message, *details, **more)
        for entry in glob.glob(glob.escape(os.path.join(folder, match[1])) + "-*"):
            with contextlib.suppress(OSError):
                os.unlink(entry)

    warnings.showwarning = heal
