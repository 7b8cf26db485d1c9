"""Parikh et al. (2014), Theorem 1: how often the true tree is found, by sample size.

python -m experiments.parikh_recovery [--picture=FILE]

Each trial plants a random tree over one tag sequence, draws sentences from the paper's
linear model, and decodes the estimated distances under the true top bracket.
"""

import math
from collections.abc import Iterator

import numpy as np
from absl import flags

from experiments import harness, papers
from spectral_jax.models.spectral import fitting
from spectral_jax.plots import figures
from spectral_jax.progress import Run
from spectral_jax.tables import Table
from spectral_jax.tree_metric import distances, minimal_tree, moments

_TRIALS = flags.DEFINE_integer("trials", 50, "Planted trees.", lower_bound=1)
_SIZES = flags.DEFINE_list("sizes", "10,30,100,300,1000,3000,10000", "Sentences.")
_WORDS = flags.DEFINE_integer("words", 8, "Sentence length.", lower_bound=3)

DIMENSION, NOISE = 10, 0.3
MODELS = [(2, 0.9), (6, 0.9), (2, 0.7)]
"""The latent dimension m, and the correlation between a state and its parent's."""
_ONE_GAP = 1e-3
"""A bandwidth that pools nothing, as each word has a tag of its own."""


def plant(
    random: np.random.Generator, start: int, end: int
) -> Iterator[tuple[int, int]]:
    """The spans of a random binary tree, each parent before its children."""
    yield start, end
    if end - start > 1:
        split = int(random.integers(start + 1, end))
        yield from plant(random, start, split)
        yield from plant(random, split, end)


def sample(
    random: np.random.Generator, spans: list, size: int, m: int, correlation: float
) -> np.ndarray:
    """Vectors `[sentence, word, p]`. Each node is linear in its parent, plus noise."""

    def orthogonal(rows: int) -> np.ndarray:
        return np.linalg.qr(random.normal(size=(rows, m)))[0]

    states, words = [random.normal(size=(size, m))], []
    for start, end in spans:
        state = states.pop()
        if end - start == 1:
            noise = NOISE * random.normal(size=(size, DIMENSION))
            words.append(state @ orthogonal(DIMENSION).T + noise)
            continue
        for _ in range(2):
            noise = math.sqrt(1 - correlation**2) * random.normal(size=(size, m))
            states.append(correlation * state @ orthogonal(m) + noise)
    return np.stack(words, axis=1)


def recovered(vectors: np.ndarray, spans: list, m: int) -> list[bool]:
    """Whether the parser finds `spans`: as in the paper, and with its back-off."""
    size, n, p = vectors.shape
    tags = np.tile(np.arange(n), size)
    tokens = moments.FlatCorpus(np.arange(size * n), tags, n - 1 - tags)
    flat = vectors.reshape(-1, p).astype(np.float32)
    (found,) = fitting.estimate(tokens, flat, [_ONE_GAP], n - 1, 0.0, Run())
    matrices = np.concatenate(
        [
            distances.between_words(distances.table(found, m, back_off), tags[None, :n])
            for back_off in (0.0, 1.0)
        ]
    )
    charts = minimal_tree.quartic(
        matrices, np.full(2, n), np.full(2, spans[1][1]), np.zeros_like(matrices)
    )
    return [
        all(
            chart[start, end - start - 1] for start, end in spans if 1 < end - start < n
        )
        for chart in np.asarray(charts)
    ]


def chance(spans: list) -> float:
    """One over the number of trees with the same top bracket."""
    n, top = spans[0][1], spans[1][1]
    return math.prod(k / math.comb(2 * k - 2, k - 1) for k in (top, n - top))


def draw(
    sizes: list[int], rates: dict[str, np.ndarray], guess: float, path: str
) -> None:
    """Each model's curve, dashed with back-off."""
    with figures.saved(path, 6.5, 3.2) as figure:
        axes = figure.subplots()
        for i, (name, (plain, backed_off)) in enumerate(rates.items()):
            axes.plot(sizes, plain, f"C{i}o-", label=name)
            axes.plot(sizes, backed_off, f"C{i}--")
        axes.axhline(guess, color="0.5", linestyle=":", label="chance")
        axes.set(xscale="log", xlabel="Sentences", ylabel="Trees recovered, %")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        figure.legend(loc="outside right upper", title="Dashed: with back-off")


def experiment() -> None:
    """The same trees for every model, and a larger sample extends a smaller one."""
    random, sizes = np.random.default_rng(0), sorted(map(int, _SIZES.value))
    trees = [list(plant(random, 0, _WORDS.value)) for _ in range(_TRIALS.value)]
    rates = {}
    for m, correlation in MODELS:
        hits = []
        for spans in trees:
            vectors = sample(random, spans, sizes[-1], m, correlation)
            hits.append([recovered(vectors[:size], spans, m) for size in sizes])
        rates[f"m = {m}, correlation {correlation}"] = 100 * np.mean(hits, axis=0).T
    guess = 100 * np.mean(list(map(chance, trees)))
    rows = [
        [name, *(f"{plain:.0f} ({backed_off:.0f})" for plain, backed_off in both.T)]
        for name, both in rates.items()
    ]
    harness.show(
        Table(
            f"Percent of {len(trees)} trees recovered (with back-off), by sentences",
            ["", *(f"{size:,}" for size in sizes)],
            rows,
            f"Chance, given the top bracket: {guess:.0f}.",
        )
    )
    if papers.PICTURE.value:
        draw(sizes, rates, guess, papers.PICTURE.value)


if __name__ == "__main__":
    harness.run(experiment)
