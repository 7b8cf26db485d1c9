"""Moment matching: damped Gauss-Newton steps from a closed-form estimate.

The mismatch is the Kullback-Leibler divergence of the model's moments from the observed
ones. That weights each residual by its inverse variance, and involves only the
patterns that occur. When whole sentences are observed it is the log-likelihood.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse
from jaxtyping import Float

from spectral_jax.errors import InputError
from spectral_jax.identifiability import (
    expectations,
    families,
    limits,
    observations,
    simplices,
)
from spectral_jax.identifiability.families import Family
from spectral_jax.identifiability.observations import Tally
from spectral_jax.identifiability.simplices import Params
from spectral_jax.progress import OnStep, Run

_ENOUGH = 1e-3  # nats still to gain: about a twentieth of a standard error
_DAMPINGS = [10.0**power for power in range(-9, 4)]


class Refined(NamedTuple):
    """The parameters that match the moments best.

    Attributes:
      params: The estimate.
      standard_errors: Of each entry, from the Fisher information; huge if that is
        singular. Overlapping views count a sentence twice and understate them.
      steps: How many steps were taken.
      converged: Whether a further step would gain next to nothing.
    """

    params: Params
    standard_errors: Params
    steps: int
    converged: bool


def refine(
    family: str | Family,
    start: Params,
    seen: Tally,
    steps: int = 100,
    on_step: OnStep | None = None,
) -> Refined:
    """A better estimate of any family, from all the lengths in `seen`.

    The counts set the precision, so scale exact probabilities up, by 1e9 say.
    """
    family, shapes = families.named(family), simplices.shapes_of(start)
    words = families.vocabulary_size(family, start)
    free = simplices.dimension(shapes)
    limits.check(free, "free parameters to estimate", "word types or states")
    if seen.patterns.max() >= words:
        raise InputError(f"the model has {words} words, not {seen.patterns.max() + 1}")
    probes = observations.probe_table(words)
    params, level = simplices.normalize(start, floor=0.01 / words), 5
    enough = max(_ENOUGH, 1e-10 * float(seen.counts.sum()))  # rounding hides less
    for step in range(steps + 1):
        model = _Quadratic(family, params, seen, probes)
        loss = -np.average(np.log(model.values), weights=seen.counts)
        Run(on_step).step("Matching moments", step, None, float(loss))
        converged = model.step(_DAMPINGS[0])[1] < enough
        if converged or step == steps:
            break
        for level in range(max(level - 1, 0), len(_DAMPINGS)):  # noqa: B020
            trial = _moved(params, model.step(_DAMPINGS[level])[0])
            values = expectations.values(family, trial, seen.patterns, probes)
            if seen.counts @ np.log(values / model.values) > 0:
                params = trial
                break
        else:
            break
    errors = simplices.unflatten(model.standard_errors(), shapes)
    return Refined(params, errors, step, converged)


class _Quadratic:
    """The objective near `params`, along the directions that keep columns' sums."""

    def __init__(
        self, family: Family, params: Params, seen: Tally, probes: np.ndarray
    ) -> None:
        shapes = simplices.shapes_of(params)
        size = sum(table.size for table in params.values())
        self.values, gradient = np.zeros(0), np.zeros(size)
        information = np.zeros((size, size))  # The Gauss-Newton matrix.
        blocks = expectations.gradients(family, params, seen.patterns, probes)
        for value, rows in blocks:
            roots = np.sqrt(seen.counts[len(self.values) :][: len(value)])
            scores = rows * (roots / value)[:, None]
            gradient += roots @ scores
            information += scores.T @ scores
            self.values = np.concatenate([self.values, value])
        self._tangents = scipy.sparse.csr_array(simplices.tangents(shapes))
        self._slope = gradient @ self._tangents
        self._information = self._tangents.T @ information @ self._tangents
        self._point, self._total = simplices.flatten(params, shapes), seen.counts.sum()
        # How hard each entry is pushed towards zero, against the rest of its column.
        slopes = simplices.unflatten(gradient, shapes)
        pushes = {n: (params[n] * slopes[n]).sum(0) - slopes[n] for n in params}
        self._push = np.maximum(simplices.flatten(pushes, shapes), 0)

    def step(self, damping: float) -> tuple[Float[np.ndarray, " entries"], float]:
        """A step, and its predicted gain: Newton's, or with much damping, like EM's."""
        # Coleman-Li scaling: an entry that is pushed down moves by about its own size,
        # so zeros are approached quickly and never crossed.
        curvature = self._curvature((self._push + damping * self._total) / self._point)
        step = np.linalg.solve(curvature, self._slope)
        return self._tangents @ step, float(self._slope @ step / 2)

    def standard_errors(self) -> Float[np.ndarray, " entries"]:
        """Each entry's standard error; an entry held at 0 is within 1 / push of it."""
        precisions, axes = np.linalg.eigh(self._curvature(self._push**2))
        variances = 1 / np.maximum(precisions, math.ulp(self._total))
        return np.sqrt((self._tangents @ axes) ** 2 @ variances)

    def _curvature(self, extra: Float[np.ndarray, " entries"]) -> np.ndarray:
        return self._information + (self._tangents.T * extra @ self._tangents).toarray()


def _moved(params: Params, change: Float[np.ndarray, " entries"]) -> Params:
    changes = simplices.unflatten(change, simplices.shapes_of(params))
    moved = {n: np.maximum(t + changes[n], t / 20) for n, t in params.items()}
    return simplices.normalize(moved, floor=1e-12)
