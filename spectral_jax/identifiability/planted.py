"""Known models to test estimators on, and the error of an estimate."""

import itertools

import numpy as np

from spectral_jax.errors import InputError
from spectral_jax.identifiability import families, limits, simplices
from spectral_jax.identifiability.simplices import Params


def separated(
    family: str, rng: np.random.Generator, *, states: int = 3, words: int = 5
) -> Params:
    """A random pcfg-ie or dep-ies model whose states or words behave distinctly.

    T and O are 0.7 I + 0.3 Dirichlet(1), with π ~ Dirichlet(10); A is half I.
    """
    if family not in ("pcfg-ie", "dep-ies"):
        raise InputError(f"separated models are pcfg-ie or dep-ies, not {family!r}")
    flat = simplices.draw(rng, families.named(family).shapes(states, words))
    if family == "dep-ies":
        return {"A": 0.5 * np.eye(words) + 0.5 * flat["A"]}
    if words < states:
        raise InputError(f"{states} separated states need as many words, got {words}")
    return {
        "pi": rng.dirichlet(np.full(states, 10.0)),
        "T": 0.7 * np.eye(states) + 0.3 * flat["T"],
        "O": 0.7 * np.eye(words, states) + 0.3 * flat["O"],
    }


def error(estimate: Params, truth: Params) -> float:
    """The largest error in any entry, with latent states in their best order."""
    if "O" not in truth:
        return simplices.distance(truth, estimate)
    states = len(truth["pi"])
    limits.check(states, "states to put in every order", "states")
    return min(
        simplices.distance(truth, simplices.reorder(estimate, np.array(order)))
        for order in itertools.permutations(range(states))
    )
