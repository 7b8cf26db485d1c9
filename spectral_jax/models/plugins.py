"""Telling whether the code of a model from another package has changed."""

import inspect
import pathlib
import sys
import sysconfig
import types

from spectral_jax.disk import checksums

_at_import: dict[type, str] = {}
"""The digest of each plug-in's source when its `Config` was first seen."""


def is_built_in(module: types.ModuleType) -> bool:
    """Whether a module is part of this package."""
    return _top(module) == "spectral_jax"


def remember(module: types.ModuleType) -> None:
    """Notes the source of a plug-in that has just been imported."""
    if not is_built_in(module) and module.Config not in _at_import:
        _at_import[module.Config] = _digest(module)


def digest(module: types.ModuleType) -> str:
    """A checksum of a plug-in's source, or "" for a built-in model.

    After an edit, a process that is still running has neither the old code for certain
    nor the new, so it gets a checksum of its own.
    """
    if is_built_in(module):
        return ""
    return "+".join(dict.fromkeys([_at_import[module.Config], _digest(module)]))


def _digest(module: types.ModuleType) -> str:
    """The checksum of a module's whole package, and of the user's code it imports."""
    seen, waiting = {module}, [module]
    while waiting:
        for other in map(inspect.getmodule, list(vars(waiting.pop()).values())):
            if other and other not in seen and _is_users(other):
                seen.add(other)
                waiting.append(other)
    files = {pathlib.Path(getattr(each, "__file__", None) or "") for each in seen}
    for folder in getattr(sys.modules.get(_top(module)), "__path__", ()):
        files.update(pathlib.Path(folder).rglob("*.py"))
    return checksums.of(str(path) for path in sorted(files) if path.is_file())


def _is_users(module: types.ModuleType) -> bool:
    """Whether a module has a file that is neither Python's, installed, nor ours."""
    installed = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
    file = getattr(module, "__file__", None) or ""
    return bool(file) and not (file.startswith(installed) or is_built_in(module))


def _top(module: types.ModuleType) -> str:
    return module.__name__.partition(".")[0]
