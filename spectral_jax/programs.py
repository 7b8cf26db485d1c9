"""Keeping compiled programs on disk, so that a later process need not even trace them.

JAX's own cache finds a program by its lowered text, and tracing a chart to get that
takes longer than parsing a corpus. Here the key is the function's name, its arguments'
types, and all else that could change the program: source, versions and machine.
"""

import collections
import contextlib
import functools
import hashlib
import inspect
import os
import pathlib
import pickle
import platform
import re
import secrets
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from jax.experimental import serialize_executable

from spectral_jax import atomic
from spectral_jax.errors import InputError

FOLDER = "SPECTRAL_JAX_PROGRAMS"
"""The environment variable that names the folder; without it nothing is kept."""

_NEEDS_LOWERING = re.compile(r"custom_call @\S*(solver|callback)")
"""Lowering such a call is what loads the library behind it."""


def stored(
    function: Callable, jitted: Callable, options: Mapping[str, Any]
) -> Callable:
    """`jitted`, which is `jax.jit(function, **options)`, read from disk if possible."""
    signature, static = inspect.signature(function), options.get("static_argnames", ())
    static = [static] if isinstance(static, str) else list(static)
    programs: dict[str, Any] = {}
    locks: dict[str, threading.Lock] = collections.defaultdict(threading.Lock)

    def call(*arguments: Any, **keywords: Any) -> Any:
        given = signature.bind(*arguments, **keywords).arguments
        fixed = {name: given.pop(name) for name in static if name in given}
        leaves, structure = jax.tree.flatten(given)
        key = repr(
            (fixed, structure, list(map(jax.typeof, leaves)), jax.enable_x64.value)
        )
        with locks[key]:
            if key not in programs:
                programs[key] = _program(function, options, key, given, fixed)
        if programs[key]:
            return programs[key](**given)
        return jitted(*arguments, **keywords)

    return call


def can_store(function: Callable, wrapper: Callable) -> bool:
    """Whether the name of a function, or of its wrapper, identifies what it does."""
    module = getattr(function, "__module__", None) or ""
    named = getattr(sys.modules.get(module), getattr(function, "__name__", ""), None)
    return (
        bool(os.environ.get(FOLDER))
        and module.startswith(f"{__package__}.")
        and (named is function or named is wrapper)
        and jax.device_count() == 1
        and all(
            each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
            for each in inspect.signature(function).parameters.values()
        )
    )


def _program(
    function: Callable,
    options: Mapping[str, Any],
    key: str,
    given: dict[str, Any],
    fixed: dict[str, Any],
) -> Any:
    if " at 0x" in key or "static_argnums" in options:
        return None
    name = f"{function.__module__}.{function.__name__}"
    digest = hashlib.sha256(f"{_surroundings()} {options} {key}".encode()).hexdigest()
    path = pathlib.Path(os.environ[FOLDER], f"{name}-{digest[:32]}")
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if content[:32] == hashlib.sha256(content[32:]).digest():
            parts = pickle.loads(content[32:])
            if b"lapack" in content:
                _load_lapack()
            return parts and serialize_executable.deserialize_and_load(*parts)
    program = _compile(function, options, given, fixed)
    content = pickle.dumps(program and serialize_executable.serialize(program))
    with contextlib.suppress(OSError, InputError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        atomic.write(path, hashlib.sha256(content).digest() + content)
    return program


def _compile(
    function: Callable,
    options: Mapping[str, Any],
    given: dict[str, Any],
    fixed: dict[str, Any],
) -> Any:
    @functools.wraps(function)
    def renamed(*arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **keywords)

    # What JAX reads from its own cache it cannot serialise again, so that must miss.
    renamed.__name__ = f"{function.__name__}_{secrets.token_hex(8)}"
    lowered = jax.jit(renamed, **options).lower(**given, **fixed)
    if _NEEDS_LOWERING.search(lowered.as_text()):
        return None
    program = lowered.compile()
    if cache := jax.config.values["jax_compilation_cache_dir"]:
        for copy in pathlib.Path(cache).glob(f"jit_{renamed.__name__}-*"):
            copy.unlink(missing_ok=True)
    return program


@functools.cache
def _load_lapack() -> None:
    """JAX binds LAPACK's routines when it first lowers any one of them."""
    jax.jit(jax.lax.linalg.hessenberg).lower(np.eye(1, dtype=np.float32))


@functools.cache
def _surroundings() -> str:
    source = hashlib.sha256()
    for path in sorted(pathlib.Path(__file__).parent.rglob("*.py")):
        source.update(path.read_bytes())
    flags = {
        name: value
        for name, value in sorted(os.environ.items())
        if name.startswith(("JAX_", "XLA_")) and "CACHE" not in name
    }
    device = jax.devices()[0]
    machine = platform.node(), np.show_config("dicts")["SIMD Extensions"]
    versions = sys.version, jax.__version__, jax.lib.__version__, np.__version__
    accelerator = device.device_kind, device.client.platform_version
    return repr((source.hexdigest(), flags, machine, versions, accelerator))
