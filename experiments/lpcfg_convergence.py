"""The spectral estimator's error against sample size, on a synthetic L-PCFG.

python -m experiments.lpcfg_convergence --plot=docs/images/lpcfg-convergence.png
"""

import collections
import itertools

import jax
import numpy as np
from absl import flags

import spectral_jax as sj
from experiments import harness, lpcfg_sampling
from spectral_jax.charts import tensors
from spectral_jax.latent_pcfg import features
from spectral_jax.plots import figures
from spectral_jax.tables import Table

SIZES = flags.DEFINE_list("sizes", "300,1000,3000,10000,30000,100000", "Trees.")
REPEATS = flags.DEFINE_integer("repeats", 3, "Samples of each size.", 1)
PLOT = flags.DEFINE_string("plot", None, "Where to save the picture.")

SYMBOLS, WORDS = ["S", "X", "A", "B"], ["a", "b", "c"]
RULES = np.array(
    [(0, 1, 1), (0, 2, 0), (0, 1, 3), (0, 2, 3), (1, 2, 3), (1, 3, 1), (1, 3, 2)]
)
RULE_GIVEN_STATE = [
    (0.05, 0.3),
    (0.3, 0.05),
    (0.05, 0.55),
    (0.6, 0.1),
    (0.8, 0.1),
    (0.1, 0.2),
    (0.1, 0.7),
]
SENTENCES = np.array(list(itertools.product(range(len(WORDS)), repeat=4)))
VIEW = sj.lpcfg.View(
    lambda bank: [features.production(bank)], lambda bank: [features.rule_above(bank)]
)


def planted():
    """A recursive grammar with two states, which the rule above a node gives away."""
    rng = np.random.default_rng(0)
    left, right = rng.dirichlet([0.3, 0.3], (2, len(RULES), 2))
    binary = np.einsum("ri,rij,rik->rijk", RULE_GIVEN_STATE, left, right)
    lexical = np.zeros((len(WORDS), len(SYMBOLS), 2))
    lexical[:, 2] = [(0.8, 0.1), (0.1, 0.1), (0.1, 0.8)]
    lexical[:, 3] = [(0.1, 0.7), (0.8, 0.1), (0.1, 0.2)]
    root = np.zeros((len(SYMBOLS), 2))
    root[0] = 0.5
    return tensors.Grammar(RULES, binary, lexical, root)


def marginals(grammar):
    """The paper's μ for every item of every sentence of four words."""
    total = jax.vmap(tensors.sentence_probability, (None, 0))(grammar, SENTENCES).value
    shares = jax.vmap(tensors.span_marginals, (None, 0))(grammar, SENTENCES)
    return np.asarray(total[:, None, None, None] * shares)


def error(estimator, sample, truth):
    """Σ|μ̂ - μ| / Σμ."""
    states = {"m": 2, "smoothing": 0.0, "min_rule_count": 0}
    own = states if estimator == "spectral" else {}
    config = sj.lpcfg.Config(estimator=estimator, models=1, word_smoothing=0.0, **own)
    trees, counts = zip(*sample.items())
    model = sj.lpcfg.fit(config, trees, views=[VIEW], weights=counts)
    names = [str(symbol) for symbol in sj.lpcfg.symbols(model)]
    found = marginals(sj.lpcfg.tensor_form(model, WORDS))
    return (
        np.abs(found[..., [names.index(s) for s in SYMBOLS]] - truth).sum()
        / truth.sum()
    )


def main():
    grammar, sizes = planted(), np.array([int(size) for size in SIZES.value])
    truth, rng = marginals(grammar), np.random.default_rng(0)
    errors = {
        name: np.zeros((REPEATS.value, len(sizes))) for name in ("spectral", "counts")
    }
    for repeat, (i, size) in itertools.product(
        range(REPEATS.value), enumerate(sizes.tolist())
    ):
        sample = collections.Counter(
            lpcfg_sampling.sample(grammar, SYMBOLS, WORDS, size, rng)
        )
        for name, table in errors.items():
            table[repeat, i] = error(name, sample, truth)
    means = {name: np.exp(np.log(table).mean(axis=0)) for name, table in errors.items()}
    slope = np.polyfit(np.log(sizes), np.log(means["spectral"]), 1)[0]
    rows = [[name, *(f"{each:.4f}" for each in mean)] for name, mean in means.items()]
    header = ["trees", *(f"{size:,}" for size in sizes)]
    harness.show(
        Table("Relative error of the marginals", header, rows, f"Slope {slope:.2f}.")
    )
    if PLOT.value:
        with figures.saved(PLOT.value, 5.5, 3.4) as figure:
            axes = figure.subplots()
            for colour, name in zip(("C0", "C1"), errors):
                axes.loglog(sizes, means[name], "-", color=colour, label=name)
                axes.loglog(sizes, errors[name].T, ".", color=colour, alpha=0.5)
            level = np.exp(np.log(means["spectral"] * sizes**0.5).mean())
            axes.loglog(sizes, level / sizes**0.5, ":k", label="1/√M")
            axes.set(xlabel="trees, M", ylabel="relative error of the marginals")
            axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
            axes.set_yticks(ticks := [0.01, 0.03, 0.1, 0.3], map(str, ticks))
            axes.minorticks_off()
            axes.legend(frameon=False)


if __name__ == "__main__":
    harness.run(main)
