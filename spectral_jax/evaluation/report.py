"""From counts per sentence to scores by length, with bootstrap intervals."""

import concurrent.futures
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import threadpoolctl

from spectral_jax.evaluation import markup
from spectral_jax.evaluation.counts import PREDICTED, Counts, Ratio
from spectral_jax.tables import Table

RESAMPLES = 1000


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
    details: Mapping[str, Mapping[str, int | float]]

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
            ["", *(limit_words(score.max_length) for score in own)],
            [*rows.values(), ["sentences", *(f"{score.sentences:,}" for score in own)]],
            f"{self.description}\n{heading(counts)}.",
        )

    def tables(self) -> list[Table]:
        """The headline, every metric at the widest limit, and the details."""
        widest = self.scores[-1].max_length
        last = {s.system: s.metrics for s in self.scores if s.max_length == widest}
        tables = [
            self.headline_table(),
            figures(f"Every metric, {limit_words(widest)}", last),
        ]
        if self.details:
            shown = dict(list(self.details.items())[:12])
            tables.append(
                figures(f"Commonest gold labels, {limit_words(widest)}", shown)
            )
        return tables

    __str__, _repr_html_, to_latex = markup.as_text, markup.as_html, markup.as_booktabs


def summarise(counts: Counts, seed: int) -> Report:
    """Scores each system within each length limit that has any sentences."""
    metrics = {name: counts.metrics(tally) for name, tally in counts.systems.items()}
    headlines = [next(iter(own.values())) for own in metrics.values()]
    chosen = {limit: np.flatnonzero(counts.within(limit)) for limit in counts.limits}
    # Limits that admit the same sentences share their intervals; the widest is first.
    distinct = {len(at): at for at in reversed(chosen.values()) if len(at)}
    with serial_products(), concurrent.futures.ThreadPoolExecutor(2) as pool:
        ratios = ([each.take(at) for each in headlines] for at in distinct.values())
        found = pool.map(functools.partial(intervals, seed=seed), ratios)
        by_size = dict(zip(distinct, found))
    scores = [
        Score(
            system,
            limit,
            len(at),
            {name: float(ratio.take(at).total()) for name, ratio in own.items()},
            interval,
        )
        for limit, at in chosen.items()
        for (system, own), interval in zip(metrics.items(), by_size.get(len(at), ()))
    ]
    return Report(
        counts.protocol, counts.description, scores, counts.totals, counts.details
    )


def intervals(ratios: Sequence[Ratio], seed: int) -> list[tuple[float, float]]:
    """Each metric's 95% percentile interval, all from the same resamples."""
    parts, wholes, empty = zip(*ratios)
    # Binary trees all have as many spans, so most systems share their `whole`.
    same = [next(i for i, b in enumerate(wholes) if (a == b).all()) for a in wholes]
    distinct, source = np.unique(same, return_inverse=True)
    rows = np.array([*parts, *(wholes[i] for i in distinct)], float)
    random = np.random.default_rng(seed)
    n, step = len(parts[0]), at_a_time(len(parts[0]))
    sums = [
        resampled_sums(rows, random.integers(n, size=(min(step, left), n)))
        for left in range(RESAMPLES, 0, -step)
    ]
    part, whole = np.split(np.concatenate(sums), [len(parts)], axis=1)
    resampled = Ratio(part, whole[:, source], empty[0]).each()
    return list(zip(*np.percentile(resampled, [2.5, 97.5], axis=0).tolist()))


def resampled_sums(rows: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The sums `[..., row]` of `rows[row, sentence]` over `draws[..., sentence]`."""
    starts = np.arange(0, draws.size, draws.shape[-1]).reshape(*draws.shape[:-1], 1)
    times = np.zeros(draws.shape)
    np.add.at(times.ravel(), (draws + starts).ravel(), 1.0)
    return times @ rows.T


def at_a_time(sentences: int) -> int:
    """How many resamples to make at once: enough for a product to run at speed."""
    return 16 * max(1, (1 << 14) // sentences)


def serial_products() -> threadpoolctl.threadpool_limits:
    """A context for resampling, whose many small products BLAS's threads only slow."""
    return threadpoolctl.threadpool_limits(1, "blas")


def heading(name: str) -> str:
    """A metric's name in words: `Corpus F1`."""
    return name.replace("_", " ").capitalize().replace("f1", "F1")


def figures(title: str, rows: Mapping[str, Mapping[str, int | float]]) -> Table:
    """A table of named rows of named numbers."""

    def cell(value: int | float) -> str:
        return f"{value:,}" if isinstance(value, int) else f"{value:.1f}"

    columns = next(iter(rows.values()))
    header = [column.replace("_", " ").replace("f1", "F1") for column in columns]
    cells = [[name, *map(cell, row.values())] for name, row in rows.items()]
    return Table(title, ["", *header], cells)


def limit_words(max_length: int | None) -> str:
    """A length limit in words."""
    return f"up to {max_length} words" if max_length else "all lengths"
