"""Whether two systems differ by more than the choice of sentences would explain."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral_jax.errors import InputError
from spectral_jax.evaluation import bootstrap
from spectral_jax.evaluation.counts import Ratio

PERMUTATIONS = 9999


class Difference(NamedTuple):
    """One system's score minus another's.

    Attributes:
      interval: Holds the difference in 95% of paired resamples of the sentences.
      p_value: Two-sided, from swapping the systems' results on random sentences.
      seed_p_value: Welch's t-test on the scores of the runs, if both have several
        and they vary. It asks about other seeds; the others ask about other sentences.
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
    """The difference between two systems, given each run's counts by sentence.

    >>> sentences = np.ones(40)
    >>> ahead, behind = Ratio(60 * sentences, sentences), Ratio(sentences, sentences)
    >>> difference([ahead], [behind])[:3]
    (59.0, (59.0, 59.0), 0.0001)
    """
    sizes = {len(run.part) for run in (*first, *second)}
    if len(sizes) > 1 or min(sizes) < 2:
        raise InputError("a test needs two or more scored sentences, the same for all")
    a, b = mean(first), mean(second)
    random = np.random.default_rng(seed)
    with bootstrap.one_blas_thread():
        scores = bootstrap.resampled([a, b], random)
        return Difference(
            float(a.total() - b.total()),
            bootstrap.interval(scores[:, 0] - scores[:, 1], len(a.part)),
            _permutation_p_value(a, b, random, permutations),
            _seed_p_value(first, second),
        )


def mean(runs: Sequence[Ratio]) -> Ratio:
    """Counts for each sentence whose total is the mean of the runs' scores."""
    sizes = np.array([max(run.whole.sum(), 1) for run in runs])
    weights = sizes.mean() / sizes / len(runs)
    parts, wholes, empty = zip(*runs)
    return Ratio(weights @ np.array(parts), weights @ np.array(wholes), empty[0])


def holm(p_values: Sequence[float], tests: int | None = None) -> list[float]:
    """P-values adjusted so that they bound the chance of any false positive.

    If they were picked from a larger number of `tests`, the rest count as p = 1.

    >>> holm([0.04, 0.01, 0.5]), holm([0.04, 0.01], tests=6)
    ([0.08, 0.03, 0.5], [0.2, 0.06])
    """
    order, adjusted = np.argsort(p_values), np.zeros(len(p_values))
    scaled = np.sort(p_values) * ((tests or len(order)) - np.arange(len(order)))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted.tolist()


def p_value_bound(first: Sequence[Ratio], second: Sequence[Ratio]) -> float:
    """Hoeffding's bound on the permutation test's p, which has no least value."""
    a, b = mean(first), mean(second)
    pooled = Ratio(a.part + b.part, a.whole + b.whole).total()
    # Swapping a sentence's results flips the sign of its term.
    terms = a.part - b.part - pooled * (a.whole - b.whole)
    return min(1.0, 2 * float(np.exp(-(terms.sum() ** 2) / (2 * terms @ terms or 1))))


def _permutation_p_value(
    a: Ratio, b: Ratio, random: np.random.Generator, trials: int
) -> float:
    """How often swapping the results of random sentences gives as large a gap."""
    counts = np.array([a.part, b.part, a.whole, b.whole])
    changes = (counts[[1, 0, 3, 2]] - counts).T
    changes = changes[changes.any(axis=1)]
    n, as_large = len(changes), 0
    if not n:
        return 1.0
    for size in bootstrap.batch_sizes(trials, n):
        bits = random.integers(256, size=(size, -(-n // 8)), dtype=np.uint8)
        swapped = np.unpackbits(bits, axis=1, count=n).astype(float)
        sums = counts.sum(axis=1) + swapped @ changes
        first, second = Ratio(sums[:, :2], sums[:, 2:], a.empty).each().T
        # Gaps that are equal but for rounding errors tie.
        as_large += np.sum(abs(first - second) > abs(a.total() - b.total()) - 1e-9)
    return float((as_large + 1) / (trials + 1))


def _seed_p_value(first: Sequence[Ratio], second: Sequence[Ratio]) -> float | None:
    """Welch's two-sided p for the runs' scores."""
    a, b = (np.array([run.total() for run in runs]) for runs in (first, second))
    sizes = np.array([len(a), len(b)])
    if sizes.min() < 2 or not (np.ptp(a) or np.ptp(b)):
        return None
    import scipy.special  # Slow to import, and only needed with several seeds.

    variances = np.array([a.var(ddof=1), b.var(ddof=1)]) / sizes
    t = abs(a.mean() - b.mean()) / np.sqrt(variances.sum())
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    if np.ptp(sizes) > 1:  # With 2 seeds against 10, Welch's estimate errs in 11%.
        freedom = sizes.min() - 1
    return float(2 * scipy.special.stdtr(freedom, -t))
