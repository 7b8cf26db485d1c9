"""What `inspect` shows of latent-variable PCFGs."""

from collections.abc import Sequence

import numpy as np

from spectral_jax.latent_pcfg import grammar
from spectral_jax.latent_pcfg.binarisation import Symbol
from spectral_jax.models import Model
from spectral_jax.tables import Table


def describe(model: Model) -> list[Table]:
    """The sizes of the grammars, and the first one's likeliest rules."""
    first = grammar.pick(model.params.skeletons, 0)
    return [
        _sizes(model.params, model.config.binarisations),
        _likeliest_rules(first, list(map(str, symbols(model)))),
    ]


def symbols(model: Model) -> list[Symbol]:
    """What the symbol axes of the parameters stand for."""
    return [Symbol.decode(each) for each in model.vocabularies["symbols"]]


def _sizes(params: grammar.Params, binarisations: Sequence[str]) -> Table:
    """A row for each model."""
    models, symbols, m = params.states.root.shape
    rows = []
    for i in range(models):
        k = i % len(params.skeletons.rules)
        skeleton = grammar.pick(params.skeletons, k)
        counts = np.count_nonzero(skeleton.probability), skeleton.tensor.max(initial=0)
        rows.append([str(i), binarisations[k], *(f"{n:,}" for n in counts)])
    return Table(
        "Models",
        ["model", "binarisation", "binary rules", "with states"],
        rows,
        f"{symbols:,} symbols of {m} states each, and "
        f"{len(params.entries.count):,} lexical rules.",
    )


def _likeliest_rules(skeleton: grammar.Skeleton, names: Sequence[str]) -> Table:
    """The twelve symbols that have the most rules, each with its best three."""
    rules, probability, _ = skeleton
    variety = np.bincount(rules[probability > 0, 0], minlength=len(names))
    rows = []
    shown_parents = min(12, np.count_nonzero(variety))
    for parent in np.argsort(-variety, kind="stable")[:shown_parents]:
        own = np.where(rules[:, 0] == parent, probability, 0)
        best = np.argsort(-own, kind="stable")[: min(3, variety[parent])]
        shown = [
            f"{names[rules[r, 1]]} {names[rules[r, 2]]} ({own[r]:.2f})" for r in best
        ]
        rows.append([names[parent], f"{variety[parent]:,}", "; ".join(shown)])
    return Table("Symbols with the most rules", ["symbol", "rules", "likeliest"], rows)
