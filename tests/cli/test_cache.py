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
from spectral_jax.em import ccm

events = []
jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
rows = int(sys.argv[1])
"""
REPORT = """
print(*(sum(kind in each for each in events) for kind in ("_misses", "_hits")))
"""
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

    def misses_and_hits(rows):
        command = [sys.executable, "-c", SCRIPT, str(rows)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return tuple(map(int, done.stdout.split()))

    return misses_and_hits


def test_compiled_code_is_kept_by_shape_and_a_damaged_entry_heals(run, tmp_path):
    assert run(4) == (2, 0)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert run(4) == (2, 0)
    assert run(4) == (0, 2)
    assert run(5) == (1, 1)


@pytest.mark.parametrize("existing", [False, True])
def test_only_its_owner_can_write_to_the_cache(tmp_path, existing):
    folder = tmp_path / "spectral-jax/xla"
    if existing:
        folder.mkdir(parents=True)
        folder.chmod(0o775), folder.parent.chmod(0o775)
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    script = "from spectral_jax.cli import cache; cache.enable()"
    subprocess.run([sys.executable, "-c", script], env=environment, umask=0o002)
    assert folder.stat().st_mode & 0o777 == 0o700
    assert folder.parent.stat().st_mode & 0o022 == 0
