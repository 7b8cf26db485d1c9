"""From counts per sentence to scores by length, with bootstrap intervals."""

import concurrent.futures
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from spectral_jax.evaluation.counts import PREDICTED, Counts, Ratio
from spectral_jax.tables import Table

RESAMPLES = 1000

_DRAWS_AT_A_TIME = 1 << 17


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


def summarise(counts: Counts, seed: int) -> Report:
    """Scores each system within each length limit that has any sentences."""
    metrics = {name: counts.metrics(tally) for name, tally in counts.systems.items()}
    parts, wholes, empty = zip(*(next(iter(own.values())) for own in metrics.values()))
    headlines = Ratio(np.array(parts), np.array(wholes), empty[0])
    chosen = {limit: np.flatnonzero(counts.within(limit)) for limit in counts.limits}
    # Limits that admit the same sentences share their intervals; the widest is first.
    distinct = {len(at): at for at in reversed(chosen.values()) if len(at)}
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        ratios = map(headlines.take, distinct.values())
        found = pool.map(functools.partial(_intervals, seed=seed), ratios)
        intervals = dict(zip(distinct, found))
    scores = [
        Score(
            system,
            limit,
            len(at),
            {name: float(ratio.take(at).total()) for name, ratio in own.items()},
            interval,
        )
        for limit, at in chosen.items()
        for (system, own), interval in zip(metrics.items(), intervals.get(len(at), ()))
    ]
    return Report(
        counts.protocol, counts.description, scores, counts.totals, counts.details
    )


def heading(name: str) -> str:
    """A metric's name in words: `Corpus F1`."""
    return name.replace("_", " ").capitalize().replace("f1", "F1")


def _intervals(headlines: Ratio, seed: int) -> list[tuple[float, float]]:
    """Each system's 95% percentile interval, all from the same resamples."""
    rows = np.concatenate([headlines.part, headlines.whole], dtype=float)
    random, n = np.random.default_rng(seed), rows.shape[1]
    step, sums = max(1, _DRAWS_AT_A_TIME // n), []
    for done in range(0, RESAMPLES, step):
        draws = random.integers(n, size=(min(step, RESAMPLES - done), n))
        draws += n * np.arange(len(draws))[:, None]
        times = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
        sums.append(times.astype(float) @ rows.T)
    part, whole = np.split(np.concatenate(sums), 2, axis=1)
    resampled = Ratio(part, whole, headlines.empty).each()
    return list(zip(*np.percentile(resampled, [2.5, 97.5], axis=0).tolist()))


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
