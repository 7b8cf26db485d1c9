"""Plausible slips in Python, run where the tests' own type checks are not."""

import subprocess
import sys

SLIPS = {
    "sj.Sentence('owls hunt')": "split it",
    "sj.Sentence(('owls', '', 'hunt'))": "empty word",
    "sj.fit(Config(), ['owls hunt'])": "sentence 1 is a str",
    "sj.fit(Config, trees)": "spectral.Config()",
    "sj.fit('spectral', trees)": "spectral.Config()",
    "sj.parse('model.safetensors', trees)": "`load`",
    "sj.write(trees[0], 'a.ptb')": "one Sentence",
    "sj.evaluate('gold.ptb', 'parsed.ptb')": "one str",
    "sj.evaluate(trees, trees, max_length=[10, None])": "a whole number",
    "Config(m='7')": "m must be a whole number",
}
SCRIPT = f"""
import dataclasses, json, pathlib
import numpy as np
import spectral_jax as sj
from spectral_jax.corpus import sample
from spectral_jax.sweep import grid
Config, trees = sj.spectral.Config, sample.treebank(3)
for slip in {list(SLIPS)}:
    try:
        print("no error:", eval(slip))
    except sj.InputError as error:
        print(error)

config = Config(m=np.int64(3), gamma=np.float32(0.5), tag_map=pathlib.Path("a.map"))
assert config == Config(**json.loads(json.dumps(dataclasses.asdict(config))))
assert json.dumps(grid.stages("spectral", dict(m=np.arange(1, 3))))
for teachers in "rule", ["rule"]:
    assert sj.distilled.Config(teachers=teachers).teachers == ("rule",)
"""


def test_slips_are_named_and_equivalent_values_are_taken(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    for (slip, wanted), line in zip(
        SLIPS.items(), done.stdout.splitlines(), strict=True
    ):
        assert wanted in line and "no error" not in line, slip
