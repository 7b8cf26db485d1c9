"""From counts per sentence to scores by length, with bootstrap intervals."""

import concurrent.futures
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from spectral_jax.evaluation import bootstrap, markup
from spectral_jax.evaluation.counts import PREDICTED, Counts
from spectral_jax.tables import Table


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
        """One score: by default the prediction's main metric at the widest limit."""
        wanted = max_length or self.scores[-1].max_length
        for score in self.scores:
            if (score.system, score.max_length) == (system, wanted):
                return score.metrics[metric or next(iter(score.metrics))]
        raise KeyError(f"no score for {system} at max_length {max_length}")

    def to_json(self) -> dict[str, Any]:
        """The report as plain dictionaries and lists."""
        plain = markup.as_json(self)
        for score in plain["scores"]:
            score |= score.pop("metrics")
        return plain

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
        """Tables of the main metric, of all metrics, and of the scores by label."""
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
    """The scores of each system within each length limit that has any sentences."""
    metrics = {name: counts.metrics(tally) for name, tally in counts.systems.items()}
    headlines = [next(iter(own.values())) for own in metrics.values()]
    chosen = {limit: np.flatnonzero(counts.within(limit)) for limit in counts.limits}
    # Limits that admit the same sentences share their intervals; the widest is first.
    distinct = {len(at): at for at in reversed(chosen.values()) if len(at)}
    with bootstrap.one_blas_thread(), concurrent.futures.ThreadPoolExecutor(2) as pool:
        ratios = ([each.take(at) for each in headlines] for at in distinct.values())
        found = pool.map(functools.partial(bootstrap.intervals, seed=seed), ratios)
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


def heading(name: str) -> str:
    """A metric's name in words: `Corpus F1`."""
    return name.replace("_", " ").capitalize().replace("f1", "F1")


def figures(title: str, rows: Mapping[str, Mapping[str, int | float]]) -> Table:
    """A table of named rows of named numbers."""
    columns = next(iter(rows.values()))
    header = [column.replace("_", " ").replace("f1", "F1") for column in columns]
    cells = [[name, *map(cell, row.values())] for name, row in rows.items()]
    return Table(title, ["", *header], cells)


def cell(value: int | float | None, digits: int = 1) -> str:
    """A number as a table shows it; `None` is blank."""
    if value is None:
        return ""
    return f"{value:,}" if isinstance(value, int) else f"{value:.{digits}f}"


def limit_words(max_length: int | None) -> str:
    """A length limit in words."""
    return f"up to {max_length} words" if max_length else "all lengths"
