"""Parikh et al. (2014), Figure 4: CCM from random starts, on up to 10 words.

python -m experiments.parikh_restarts --corpora=DIR | --ptb=DIR [--picture=FILE]
"""

import numpy as np
from absl import flags

import spectral_jax as sj
from experiments import harness, papers
from spectral_jax.plots import figures
from spectral_jax.tables import Table

_RESTARTS = flags.DEFINE_integer("restarts", 100, "Random starts.", lower_bound=1)


def draw(results: dict[str, tuple[np.ndarray, dict[str, float]]], path: str) -> None:
    """A histogram of each treebank's restarts, with the other systems as lines."""
    with figures.saved(path, 1 + 5 * len(results), 3.2) as figure:
        panels = figure.subplots(1, len(results), squeeze=False)[0]
        for axes, (name, (scores, others)) in zip(panels, results.items()):
            axes.hist(scores, np.arange(10, 92, 2), color="0.6")
            for i, (label, score) in enumerate(others.items()):
                axes.axvline(score, color=f"C{i}", label=label)
            axes.set(title=name, xlabel="F1, up to 10 words", ylabel="Random starts")
        figure.legend(
            *axes.get_legend_handles_labels(), loc="outside lower center", ncols=3
        )


def experiment() -> None:
    """Scores every start on the training sentences."""
    results, rows = {}, []
    for _, treebank in papers.load("English"):
        gold = papers.within(treebank.train, 10)
        starts = [("random", seed) for seed in range(_RESTARTS.value)] + [("split", 0)]
        scores, objectives = [], []
        for init, seed in starts:
            model = sj.fit(sj.ccm.Config(init=init, seed=seed, max_length=10), gold)
            report = sj.evaluate(gold, sj.parse(model, gold), max_length=10)
            scores.append(report.score())
            objectives.append(model.params.curve[-1])
        random = np.array(scores[:-1])
        others = {
            "likeliest": scores[np.argmax(objectives[:-1])],
            "split start": scores[-1],
            "right-branching": report.score(system="right-branching"),
        }
        results[treebank.name] = random, others
        row = [random.min(), np.median(random), random.max(), random.std()]
        rows.append([treebank.name, *(f"{x:.1f}" for x in [*row, *others.values()])])
    header = ["", "lowest", "median", "highest", "deviation", *others]
    harness.show(Table(f"F1 of CCM from {_RESTARTS.value} random starts", header, rows))
    if papers.PICTURE.value:
        draw(results, papers.PICTURE.value)


if __name__ == "__main__":
    harness.run(experiment)
