"""Times `fit lpcfg` and `parse`, beside the labelled F1. A first run also compiles.

python -m experiments.benchmarks.lpcfg --corpora=DIR --models=1,3
python -m experiments.benchmarks.lpcfg --corpora=DIR --estimators=spectral,em --m=1,2,4
"""

import itertools
import pathlib
import tempfile

from absl import flags

import spectral_jax as sj
from experiments import harness
from spectral_jax.tables import Table

ESTIMATORS = flags.DEFINE_list("estimators", "spectral", "Estimators to compare.")
M = flags.DEFINE_list("m", "16", "Numbers of states.")
MODELS = flags.DEFINE_list("models", "1", "Sizes of the ensemble.")
RETAG = flags.DEFINE_bool("retag", False, "Parse from the words alone.")
DECODER = flags.DEFINE_string("decoder", "brackets", "Or derivation.")


def row(folder, estimator, m, models):
    train, dev = harness.path("gum", "train"), harness.path("gum", "dev")
    model, parsed = folder / "model", folder / "parsed.ptb"
    settings = f"--estimator={estimator}", f"--m={m}", f"--models={models}"
    decoding = f"--retag={RETAG.value}", f"--decoder={DECODER.value}"
    fitting = harness.command("fit", "lpcfg", train, *settings, f"--out={model}")
    parsing = harness.command("parse", model, dev, *decoding, f"--out={parsed}")
    pairs = zip(sj.read(dev), sj.read(parsed))
    gold, predicted = zip(*(p for p in pairs if 2 <= len(p[0].words) <= 40))
    report = sj.evaluate(gold, predicted, "evalb", 40)
    scores = (
        report.score(metric=x) for x in ("f1_without_wrapper", "tagging_accuracy")
    )
    figures = *(f"{each:.2f}" for each in scores), *fitting.cells(), *parsing.cells()
    return [estimator, m, models, *figures]


def main():
    with tempfile.TemporaryDirectory() as folder:
        settings = itertools.product(ESTIMATORS.value, M.value, MODELS.value)
        rows = [row(pathlib.Path(folder), *each) for each in settings]
    header = ["estimator", "m", "models", "F1 without wrapper", "tags"]
    header += [f"{verb} {cost}" for verb in ("fit", "parse") for cost in harness.COST]
    harness.show(Table("gum", header, rows))


if __name__ == "__main__":
    harness.run(main)
