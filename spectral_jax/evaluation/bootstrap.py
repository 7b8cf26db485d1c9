"""Confidence intervals from resampling the sentences with replacement."""

import math
from collections.abc import Sequence

import numpy as np
import threadpoolctl

from spectral_jax.evaluation.counts import Ratio

RESAMPLES = 1000
_FEW_SENTENCES = 100


def intervals(ratios: Sequence[Ratio], seed: int) -> list[tuple[float, float]]:
    """Each metric's 95% interval, all from the same resamples."""
    scores = resampled(ratios, np.random.default_rng(seed))
    return [interval(each, len(ratios[0].part)) for each in scores.T]


def resampled(ratios: Sequence[Ratio], random: np.random.Generator) -> np.ndarray:
    """The metrics on resampled corpora, as `[resample, metric]`."""
    parts, wholes, empty = zip(*ratios)
    counts, n, sums = np.array([*parts, *wholes], float), len(parts[0]), []
    for size in batch_sizes(RESAMPLES, n):
        drawn = random.integers(n, size=(size, n)) + n * np.arange(size)[:, None]
        times = np.zeros((size, n))
        np.add.at(times.ravel(), drawn.ravel(), 1.0)
        sums.append(times @ counts.T)
    part, whole = np.split(np.concatenate(sums), 2, axis=1)
    return Ratio(part, whole, empty[0]).each()


def interval(scores: np.ndarray, sentences: int) -> tuple[float, float]:
    """The 95% percentile interval of some resampled scores.

    Resamples of few sentences vary too little, so the percentiles then move outwards.
    """
    tail = 0.025
    if sentences < _FEW_SENTENCES:
        # Within 2% of sqrt(n / (n - 1)) times Student's t quantile, from n = 5 on.
        z = 1.96 / max(1 - 1.8 / sentences, 0.1)
        tail = math.erfc(z / math.sqrt(2)) / 2
    return tuple(np.quantile(scores, [tail, 1 - tail]).tolist())


def batch_sizes(trials: int, sentences: int) -> list[int]:
    """How many trials to make at a time: enough for a fast matrix product."""
    most = 16 * max(1, (1 << 14) // sentences)
    return [min(most, left) for left in range(trials, 0, -most)]


def one_blas_thread() -> threadpoolctl.threadpool_limits:
    """A context for resampling, whose small products are slower on several threads."""
    return threadpoolctl.threadpool_limits(1, "blas")
