"""Compiled code on disk, which only a process of its own can show."""

import os
import subprocess
import sys

import pytest

START = """
import sys
from spectral_jax.cli import cache
cache.enable()
import jax, numpy as np
from spectral_jax import parallel
from spectral_jax.em import ccm

events = []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
rows = int(sys.argv[1])
"""
REPORT = """
print(*(sum(kind in each for each in events) for kind in ("_misses", "_hits")))
"""
SVD = f"""{START}
from spectral_jax.models.spectral import fitting
sums = np.diag(np.arange(1, rows + 1, dtype="f4"))[None, None]
values, _ = fitting._decompose(fitting.Moments(sums, np.ones((1, 1), "i4")), 1.0)
assert np.allclose(values, np.arange(rows, 0, -1))
{REPORT}"""
SCRIPT = f"""{START}
counts = ccm.Params(np.ones((rows, 2), "f4"), np.ones((1, 1, 2), "f4"))
share = np.exp(np.asarray(ccm.m_step(counts).yields)[0, 0])
assert abs(share - 1 / rows) < 1e-6 and int(jax.jit(lambda x: x + 1)(1)) == 2
{REPORT}"""


@pytest.fixture
def run(tmp_path):
    environment = os.environ | {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    del environment["SPECTRAL_JAX_PROGRAMS"]

    def misses_and_hits(rows, script=SCRIPT):
        command = [sys.executable, "-c", script, str(rows)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return tuple(map(int, done.stdout.split()))

    return misses_and_hits


def test_programs_are_kept_by_shape_and_damaged_ones_heal(run, tmp_path):
    assert run(4) == (2, 0)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert run(4) == (2, 0)
    # The package's program is not even lowered, so JAX's cache hears only of the other.
    assert run(4) == (0, 1)
    assert run(5) == (1, 1)


def test_a_kept_program_can_call_lapack_in_a_process_that_lowered_nothing(run):
    assert run(3, SVD) == (1, 0)
    assert run(3, SVD) == (0, 0)
