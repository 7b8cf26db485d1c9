"""Whether two systems differ by more than the choice of sentences would explain."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.stats

from spectral_jax.errors import InputError
from spectral_jax.evaluation import report
from spectral_jax.evaluation.counts import Ratio

PERMUTATIONS = 9999


class Difference(NamedTuple):
    """One system's score less another's.

    Attributes:
      interval: Holds the difference in 95% of paired resamples of the sentences.
      p_value: Two-sided, from swapping the systems' results on random sentences.
      seed_p_value: Welch's t-test on the scores of the runs, if both have several
        and they vary. Unlike the others, it takes the seeds for a sample.
    """

    difference: float
    interval: tuple[float, float]
    p_value: float
    seed_p_value: float | None


def difference(
    first: Sequence[Ratio],
    second: Sequence[Ratio],
    seed: int = 0,
    permutations: int = PERMUTATIONS,
) -> Difference:
    """Tests two systems, given each run's counts on the same sentences.

    >>> sentences = np.ones(40)
    >>> ahead, behind = Ratio(60 * sentences, sentences), Ratio(sentences, sentences)
    >>> difference([ahead], [behind])[:3]
    (59.0, (59.0, 59.0), 0.0001)
    """
    sizes = {len(run.part) for run in (*first, *second)}
    if len(sizes) > 1 or min(sizes) < 2:
        raise InputError("a test needs two or more scored sentences, the same for all")
    a, b = mean(first), mean(second)
    rows = np.array([a.part, b.part, a.whole, b.whole])
    sums, random = rows.sum(axis=1), np.random.default_rng(seed)

    def gap(totals: np.ndarray) -> Any:
        scores = Ratio(totals[..., :2], totals[..., 2:], a.empty).each()
        return scores[..., 0] - scores[..., 1]

    def after_drawing(draws: np.ndarray, axis: int) -> Any:
        return gap(report.resampled_sums(rows, draws))

    low, high = scipy.stats.bootstrap(
        (np.arange(len(a.part)),),
        after_drawing,
        n_resamples=report.RESAMPLES,
        batch=report.at_a_time(len(a.part)),
        method="percentile",
        rng=random,
    ).confidence_interval

    # A swap changes nothing where the systems have the same counts.
    changes = (rows[[1, 0, 3, 2]] - rows).T
    changes = changes[changes.any(axis=1)]

    def after_swapping(swapped: np.ndarray, axis: int) -> Any:
        return abs(gap(sums + swapped.astype(float) @ changes)).round(9)

    def coin_flips(size: tuple[int, ...]) -> np.ndarray:
        bits = random.integers(256, size=(size[0], -(-size[1] // 8)), dtype=np.uint8)
        return np.unpackbits(bits, axis=1, count=size[1])

    p_value = 1.0
    if len(changes):
        p_value = scipy.stats.monte_carlo_test(
            np.zeros(len(changes)),
            coin_flips,
            after_swapping,
            n_resamples=permutations,
            batch=report.at_a_time(len(changes)),
            alternative="greater",
        ).pvalue
    interval = float(low), float(high)
    return Difference(
        float(gap(sums)), interval, float(p_value), _over_seeds(first, second)
    )


def mean(runs: Sequence[Ratio]) -> Ratio:
    """Counts for each sentence whose total is the mean of the runs' scores."""
    sizes = np.array([max(run.whole.sum(), 1) for run in runs])
    weights = sizes.mean() / sizes / len(runs)
    parts, wholes, empty = zip(*runs)
    return Ratio(weights @ np.array(parts), weights @ np.array(wholes), empty[0])


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusts p-values so that they bound the chance of any false positive.

    >>> holm([0.04, 0.01, 0.5])
    [0.08, 0.03, 0.5]
    """
    order, adjusted = np.argsort(p_values), np.zeros(len(p_values))
    scaled = np.sort(p_values) * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted.tolist()


def _over_seeds(first: Sequence[Ratio], second: Sequence[Ratio]) -> float | None:
    scores = [np.array([run.total() for run in runs]) for runs in (first, second)]
    if min(map(len, scores)) < 2 or not any(map(np.ptp, scores)):
        return None
    a, b = ((each.mean(), each.std(ddof=1), len(each)) for each in scores)
    return float(scipy.stats.ttest_ind_from_stats(*a, *b, equal_var=False).pvalue)
