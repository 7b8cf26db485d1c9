"""Parikh et al. (2014), section 4.1: the choice of m and gamma.

python -m experiments.parikh_settings --corpora=DIR | --ptb=DIR [--out=DIR]

As in the paper, the choice is made on the English training sentences of up to 10 words.
"""

import pathlib
import tempfile

from absl import flags

import spectral_jax as sj
from experiments import harness, papers
from spectral_jax import sweep
from spectral_jax.tables import Table

_M = flags.DEFINE_list("m", "1,2,3,5,7,10,15", "Latent dimensions.")
_GAMMA = flags.DEFINE_list("gamma", "0.1,0.2,0.4,0.6,0.8", "Bandwidths.")
_BACK_OFF = flags.DEFINE_list("back_off", "1", "0 is the paper's own estimator.")
_OUT = flags.DEFINE_string("out", None, "Keeps the sweeps, for `spectral-jax report`.")


def tables(name: str, summary: sweep.Summary, axes: dict[str, list]) -> list[Table]:
    """An m × gamma table for each strength of back-off."""
    f1 = {
        tuple(row.settings[axis] for axis in axes): str(row.scores["dev", 10])
        for row in summary.rows
    }
    baselines = (f"{b.system} {b.scores['dev', 10]}" for b in summary.baselines)
    caption = "\n".join([f"Baselines: {'; '.join(baselines)}.", *summary.notes])
    return [
        Table(
            f"F1 on {name}, train, up to 10 words, with back_off={back_off:g}",
            ["m", *(f"γ = {gamma}" for gamma in axes["gamma"])],
            [
                [str(m), *(f1.get((m, gamma, back_off), "") for gamma in axes["gamma"])]
                for m in axes["m"]
            ],
            caption,
        )
        for back_off in axes["back_off"]
    ]


def experiment() -> None:
    """Sweeps the grid."""
    axes = {
        "m": list(map(int, _M.value)),
        "gamma": list(map(float, _GAMMA.value)),
        "back_off": list(map(float, _BACK_OFF.value)),
    }
    for _, treebank in papers.load("English"):
        with tempfile.TemporaryDirectory() as scratch:
            train = pathlib.Path(scratch, "train.ptb")
            out = pathlib.Path(_OUT.value or scratch, treebank.name)
            sj.write(treebank.train, train)
            data = sweep.Data(train=train, dev=train, lengths=[10])
            sweep.run("spectral", axes, data, out)
            for table in tables(treebank.name, sweep.summarise(out), axes):
                harness.show(table)


if __name__ == "__main__":
    harness.run(experiment)
