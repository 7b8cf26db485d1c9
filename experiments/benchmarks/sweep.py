"""Times a sweep of 30 points of m × gamma against a sweep of one, as whole commands.

python -m experiments.benchmarks.sweep --corpora=DIR [--lengths=10,20,40,600]
"""

import tempfile

from absl import flags

from experiments import harness
from spectral_jax.tables import Table

_NAME = flags.DEFINE_string("name", "gum", "The corpus under --corpora.")
_LENGTHS = flags.DEFINE_string("lengths", "10,20,40", "Length limits to score at.")
_GRID = ["--m=1,2,3,5,7,10", "--gamma=0.1,0.2,0.4,0.6,0.8"]


def _seconds(*grid: str) -> tuple[float, float]:
    """Wall-clock and CPU time."""
    train, dev = (harness.path(_NAME.value, split) for split in ("train", "dev"))
    with tempfile.TemporaryDirectory() as out:
        where = f"--dev={dev}", f"--lengths={_LENGTHS.value}", f"--out={out}"
        cost = harness.command("sweep", "spectral", train, *grid, *where)
    return cost.seconds, cost.cpu_seconds


def experiment() -> None:
    _seconds()  # A single run that also had to compile would flatter the ratio.
    one, thirty = _seconds(), _seconds(*_GRID)
    ratios = [many / single for many, single in zip(thirty, one)]
    rows = {"1 point": one, "30 points": thirty, "ratio": ratios}
    cells = [[name, *(f"{x:.1f}" for x in row)] for name, row in rows.items()]
    harness.show(Table(_NAME.value, ["", "seconds", "CPU seconds"], cells))


if __name__ == "__main__":
    harness.run(experiment)
