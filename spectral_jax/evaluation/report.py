"""From counts per sentence to scores by length, with bootstrap intervals."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from spectral_jax.errors import InputError
from spectral_jax.tables import Table

PREDICTED = "predicted"
"""The name of the system under test, among the baselines."""

DEFAULT_LIMITS = (10, 20, 40, None)
RESAMPLES = 1000

Metrics = Callable[[np.ndarray], dict[str, np.ndarray]]
"""Turns summed counts, along the last axis, into percentages, the headline first."""


class Score(NamedTuple):
    """One system on the sentences within one length limit."""

    system: str
    max_length: int | None
    sentences: int
    metrics: dict[str, float]
    interval: tuple[float, float]


@dataclasses.dataclass(frozen=True)
class Report:
    """The result of `evaluate`.

    Attributes:
      protocol: The protocol's name.
      description: What was counted, in a sentence.
      scores: Every system at every limit. `interval` holds the headline metric, which
        is the first, in 95% of resamples of the sentences.
      counts: How many sentences were read, left unscored, and the like.
      details: Further figures by label, such as each gold label's recall.
    """

    protocol: str
    description: str
    scores: Sequence[Score]
    counts: Mapping[str, int]
    details: Mapping[str, Mapping[str, int | float]] = dataclasses.field(
        default_factory=dict
    )

    def score(
        self,
        max_length: int | None = None,
        system: str = PREDICTED,
        metric: str | None = None,
    ) -> float:
        """One figure: by default the prediction's headline at the widest limit."""
        wanted = max_length or self.scores[-1].max_length
        for score in self.scores:
            if (score.system, score.max_length) == (system, wanted):
                return score.metrics[metric or next(iter(score.metrics))]
        raise KeyError(f"no score for {system} at max_length {max_length}")

    def to_json(self) -> dict[str, Any]:
        """The report as plain dictionaries and lists."""
        scores = []
        for score in self.scores:
            fields = score._asdict()
            metrics = fields.pop("metrics")
            scores.append(fields | metrics)
        return dataclasses.asdict(self) | {"scores": scores}

    def headline_table(self) -> Table:
        """The headline metric of every system at every limit."""
        own = [score for score in self.scores if score.system == PREDICTED]
        rows: dict[str, list[str]] = {}
        for score in self.scores:
            value, (low, high) = next(iter(score.metrics.values())), score.interval
            cell = f"{value:.1f} ({low:.1f}-{high:.1f})"
            rows.setdefault(score.system, [score.system]).append(cell)
        counts = ", ".join(f"{name} {count:,}" for name, count in self.counts.items())
        headline = heading(next(iter(own[0].metrics)))
        return Table(
            f"{headline} (95% interval), {self.protocol} protocol",
            ["", *(_limit(score.max_length) for score in own)],
            [*rows.values(), ["sentences", *(f"{score.sentences:,}" for score in own)]],
            f"{self.description}\n{heading(counts)}.",
        )

    def tables(self) -> list[Table]:
        """The headline, every metric at the widest limit, and the details."""
        widest = self.scores[-1].max_length
        last = {s.system: s.metrics for s in self.scores if s.max_length == widest}
        tables = [
            self.headline_table(),
            _figures(f"Every metric, {_limit(widest)}", last),
        ]
        if self.details:
            shown = dict(list(self.details.items())[:12])
            tables.append(_figures(f"Commonest gold labels, {_limit(widest)}", shown))
        return tables

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.tables()))


def summarise(
    counts: Mapping[str, np.ndarray],
    lengths: np.ndarray,
    metrics: Metrics,
    max_length: Sequence[int],
    seed: int,
) -> list[Score]:
    """Scores each system's `[sentence, count]` array within each limit that has any."""
    scores = []
    for limit in sorted(set(max_length)) or DEFAULT_LIMITS:
        within = lengths <= (limit or np.inf)
        if not within.any():
            continue
        rows = np.stack([each[within] for each in counts.values()], axis=1)
        totals = metrics(rows.sum(axis=0))
        resampled = next(iter(metrics(_resampled_sums(rows, seed)).values()))
        low, high = np.percentile(resampled, [2.5, 97.5], axis=0).tolist()
        for i, system in enumerate(counts):
            values = {name: float(value[i]) for name, value in totals.items()}
            scores.append(Score(system, limit, len(rows), values, (low[i], high[i])))
    if not scores:
        why = "no sentence has enough words, punctuation aside"
        if len(lengths):
            why = f"max_length is {max(max_length)}, the shortest has {min(lengths)}"
        raise InputError(f"nothing to score: {why}")
    return scores


def percent(part: np.ndarray, whole: np.ndarray, empty: float = 100.0) -> np.ndarray:
    """`100 * part / whole`, or `empty` where there was nothing to count."""
    return np.where(whole > 0, 100 * part / np.where(whole > 0, whole, 1), empty)


def heading(name: str) -> str:
    """A metric's name in words: `Corpus F1`."""
    return name.replace("_", " ").capitalize().replace("f1", "F1")


def _resampled_sums(rows: np.ndarray, seed: int) -> np.ndarray:
    """Every system is scored on the same resamples."""
    flat = rows.reshape(len(rows), -1).astype(float)
    sums = [part @ flat for part in np.array_split(_resamples(len(rows), seed), 20)]
    return np.concatenate(sums).reshape(RESAMPLES, *rows.shape[1:])


@functools.lru_cache(maxsize=8)
def _resamples(n: int, seed: int) -> np.ndarray:
    """How often each resample draws each sentence; a sweep asks for the same often."""
    random = np.random.default_rng(seed)
    draws = (random.integers(n, size=n) for _ in range(RESAMPLES))
    return np.stack([np.bincount(each, minlength=n).astype(np.uint8) for each in draws])


def _figures(title: str, rows: Mapping[str, Mapping[str, int | float]]) -> Table:
    columns = list(next(iter(rows.values())))
    return Table(
        title,
        ["", *(column.replace("_", " ").replace("f1", "F1") for column in columns)],
        [
            [
                name,
                *(f"{v:,}" if isinstance(v, int) else f"{v:.1f}" for v in row.values()),
            ]
            for name, row in rows.items()
        ],
    )


def _limit(max_length: int | None) -> str:
    return f"up to {max_length} words" if max_length else "all lengths"
