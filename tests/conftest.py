import gc
import os
import pathlib
from typing import NamedTuple

import pytest

from spectral_jax import batching
from spectral_jax.cli import main
from spectral_jax.corpus import files

# Most of the tests' time is compilation, of programs that run once.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")
# The workers fill the cores already, and BLAS threads that wait for one spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Tracing makes millions of objects, which the collector would walk again and again.
gc.set_threshold(100_000)


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True, scope="module")
def room_for_compiled_code():
    batching.make_room_for_shapes()


@pytest.fixture
def cli(capsys):
    """Runs a `spectral-jax` command line in this process."""

    def run(*arguments):
        try:
            status = main.run([str(each) for each in arguments])
        except SystemExit as stop:
            status = stop.code
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def corpora():
    """The folder of real treebanks; tests that need it are skipped without it."""
    folder = os.environ.get("SPECTRAL_JAX_CORPORA")
    if not folder:
        pytest.skip("SPECTRAL_JAX_CORPORA is not set")
    return pathlib.Path(folder)


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes under a name, and reads that file."""

    def save_and_read(content, name="a.ptb", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return files.read(path, **options)

    return save_and_read
