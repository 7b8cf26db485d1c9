"""Whether two systems differ by more than the choice of sentences would explain."""

from collections.abc import Callable, Sequence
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
    random = np.random.default_rng(seed)

    def gap(sums: np.ndarray) -> Any:
        scores = Ratio(sums[..., :2], sums[..., 2:], a.empty).each()
        return scores[..., 0] - scores[..., 1]

    with report.serial_products():
        return Difference(
            float(gap(rows.sum(axis=1))),
            _bootstrap(gap, rows, random),
            _permutation_test(gap, rows, random, permutations),
            _over_seeds(first, second),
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


def _bootstrap(
    gap: Callable, rows: np.ndarray, random: np.random.Generator
) -> tuple[float, float]:
    low, high = scipy.stats.bootstrap(
        (np.arange(rows.shape[1]),),
        lambda draws, axis: gap(report.resampled_sums(rows, draws)),
        n_resamples=report.RESAMPLES,
        batch=report.at_a_time(rows.shape[1]),
        method="percentile",
        rng=random,
    ).confidence_interval
    return float(low), float(high)


def _permutation_test(
    gap: Callable, rows: np.ndarray, random: np.random.Generator, trials: int
) -> float:
    """Under the null hypothesis, a fair coin may swap each sentence's two results.

    SciPy's `permutation_test` would sort two random numbers to make each toss.
    """
    sums, changes = rows.sum(axis=1), rows[[1, 0, 3, 2]] - rows
    changes = np.ascontiguousarray(changes[:, changes.any(axis=0)])
    n = changes.shape[1]
    if not n:
        return 1.0

    def tosses(size: tuple[int, ...]) -> np.ndarray:
        bits = random.integers(256, size=(size[0], -(-n // 8)), dtype=np.uint8)
        return np.unpackbits(bits, axis=1, count=n)

    def statistic(swapped: np.ndarray, axis: int) -> Any:
        # Rounded, so that gaps which are equal but for rounding errors tie.
        return abs(gap(sums + swapped.astype(float) @ changes.T)).round(9)

    test = scipy.stats.monte_carlo_test(
        np.zeros(n),
        tosses,
        statistic,
        n_resamples=trials,
        batch=report.at_a_time(n),
        alternative="greater",
    )
    return float(test.pvalue)


def _over_seeds(first: Sequence[Ratio], second: Sequence[Ratio]) -> float | None:
    scores = [np.array([run.total() for run in runs]) for runs in (first, second)]
    if min(map(len, scores)) < 2 or not any(map(np.ptp, scores)):
        return None
    a, b = ((each.mean(), each.std(ddof=1), len(each)) for each in scores)
    return float(scipy.stats.ttest_ind_from_stats(*a, *b, equal_var=False).pvalue)
