"""What only a new process can show: what is imported, and JAX's 64-bit mode."""

import os
import pathlib
import subprocess
import sys

ROOT = pathlib.Path(__file__).parents[2]

WITHOUT_JAX = """
import sys
from spectral_jax.cli import main
trees = "tests/format_1/ccm.ptb"
assert main.run(["evaluate", trees, trees]) == main.run(["convert", trees]) == 0
assert main.run(["compare", trees, trees, "tests/format_1/dmv.ptb"]) == 0
assert main.run(["parse", "tests/format_1/ccl.model", trees]) == 0
assert not {"jax", "matplotlib"} & sys.modules.keys()
"""
IN_64_BITS = """
import math
import spectral_jax as sj
from tests.models import quick
quick.SETTINGS["teachers"] = ()
for name in sj.models.names():
    parsed = sj.parse(quick.fitted(name), quick.DEV)
    report = sj.evaluate(quick.DEV, parsed)
    if name == "pcfg":  # Its few steps beat a uniform guess, but not yet on trees.
        total, words = map(sum, zip(*sj.score(quick.fitted(name), quick.DEV)))
        kinds = {word for each in quick.TRAIN for word in each.words}
        assert total / words > -math.log(len(kinds)), total / words
    else:
        assert report.score() > report.score(system="left-branching"), name
"""


def run(script, **environment):
    command = [sys.executable, "-W", "error::FutureWarning", "-c", script]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_verbs_that_compute_nothing_import_no_jax():
    run(WITHOUT_JAX)


def test_every_model_fits_and_parses_in_64_bits():
    run(IN_64_BITS, JAX_ENABLE_X64="1")
