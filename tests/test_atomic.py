import os
import signal
import subprocess
import sys

import pytest

from spectral_jax import InputError
from spectral_jax.disk import atomic

KILLED_WHILE_WRITING = """
import os, signal, sys
from spectral_jax.disk import atomic
with atomic.writing(sys.argv[1]) as file:
    file.write(b"half of the new")
    file.flush()
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def old(tmp_path):
    (tmp_path / "result").write_text("old")
    return tmp_path / "result"


def test_a_kill_leaves_the_old_file(old):
    done = subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, old])
    assert (done.returncode, old.read_text()) == (-signal.SIGKILL, "old")


def test_a_private_file_stays_private_and_a_link_stays_a_link(old):
    old.chmod(0o600)
    (link := old.with_name("link")).symlink_to(old)
    atomic.write(link, "new")
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("new", 0o600)
    assert link.is_symlink()


def test_a_read_only_file_is_not_replaced(old, monkeypatch):
    old.chmod(0o444)
    if os.geteuid() == 0:  # Root may write anything, so answer as for an owner.
        monkeypatch.setattr(os, "access", lambda path, _: os.stat(path).st_mode & 0o200)
    for attempt in atomic.check_writable, lambda path: atomic.write(path, "new"):
        with pytest.raises(InputError, match="read-only"):
            attempt(old)
    assert old.read_text() == "old"
