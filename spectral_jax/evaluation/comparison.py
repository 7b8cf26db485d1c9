"""Several systems on the same gold trees: their scores, differences and agreement."""

import dataclasses
import itertools
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns
from spectral_jax.errors import InputError
from spectral_jax.evaluation import bootstrap, markup, protocols, report, significance
from spectral_jax.evaluation.counts import PREDICTED, Counts, Ratio
from spectral_jax.evaluation.options import Options
from spectral_jax.evaluation.spans import Spans
from spectral_jax.progress import Note, OnStep, Run
from spectral_jax.sentence import Sentence
from spectral_jax.tables import Table

Runs = Iterable[Iterable[Sentence]]
"""The predictions of one system, one for each seed."""


class System(NamedTuple):
    """A system's mean score, that of each of its runs, and how far those agree.

    A baseline has no runs. `interval` is over the sentences, as in `evaluate`.
    """

    system: str
    max_length: int | None
    sentences: int
    score: float
    interval: tuple[float, float]
    runs: list[float]
    self_agreement: float | None


class Pair(NamedTuple):
    """A `significance.Difference`, `first` minus `second`, and their agreement.

    `adjusted_p_value` allows for the other pairs at this length limit, as Holm does.
    """

    first: str
    second: str
    max_length: int | None
    sentences: int
    difference: float
    interval: tuple[float, float]
    p_value: float
    seed_p_value: float | None
    adjusted_p_value: float
    agreement: float


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The result of `compare`. `metric` names the headline of the protocol."""

    protocol: str
    description: str
    metric: str
    systems: Sequence[System]
    baselines: Sequence[System]
    comparisons: Sequence[Pair]

    def tables(self) -> list[Table]:
        """For each length limit, the scores and then the differences."""
        limits = dict.fromkeys(row.max_length for row in self.systems)
        return [
            table(limit) for limit in limits for table in (self._scores, self._pairs)
        ]

    __str__, _repr_html_ = markup.as_text, markup.as_html
    to_json, to_latex = markup.as_json, markup.as_booktabs

    def _scores(self, limit: int | None) -> Table:
        rows = [s for s in (*self.systems, *self.baselines) if s.max_length == limit]
        cells = {
            "": [row.system for row in rows],
            "score": [f"{row.score:.1f}" for row in rows],
            "95% interval": ["{:.1f}-{:.1f}".format(*row.interval) for row in rows],
        }
        if any(len(row.runs) > 1 for row in rows):
            spreads = (statistics.stdev(r.runs) if r.runs[1:] else None for r in rows)
            cells |= {
                "seeds": [str(len(row.runs) or "") for row in rows],
                "deviation": [report.cell(each) for each in spreads],
                "self-agreement": [report.cell(row.self_agreement) for row in rows],
            }
        return Table(
            f"{report.heading(self.metric)}, {report.limit_words(limit)}, "
            f"{self.protocol} protocol",
            list(cells),
            list(zip(*cells.values())),
            f"{self.description}\nSentences {rows[0].sentences:,}.",
        )

    def _pairs(self, limit: int | None) -> Table:
        rows = [pair for pair in self.comparisons if pair.max_length == limit]
        cells = {
            "first": [row.first for row in rows],
            "second": [row.second for row in rows],
            "difference": [f"{row.difference:+.2f}" for row in rows],
            "95% interval": ["{:+.2f} to {:+.2f}".format(*r.interval) for r in rows],
            "p": [f"{row.p_value:.4f}" for row in rows],
        }
        caption = "The interval and p are paired over sentences, for these runs."
        if len(rows) > 1:
            cells["Holm p"] = [f"{row.adjusted_p_value:.4f}" for row in rows]
            caption += f" Only Holm p is adjusted for the {len(rows)} pairs."
        if any(row.seed_p_value is not None for row in rows):
            cells["seed p"] = [report.cell(row.seed_p_value, 4) for row in rows]
            caption += "\nSeed p is Welch's t-test over seeds, for these sentences."
        cells["agreement"] = [f"{row.agreement:.1f}" for row in rows]
        title = f"Differences, first less second, {report.limit_words(limit)}"
        return Table(title, list(cells), list(zip(*cells.values())), caption)


class _Run(NamedTuple):
    """What a comparison keeps of one prediction's `Counts`."""

    headline: Ratio
    found: Spans


def compare(
    gold: Iterable[Sentence],
    *systems: Any,
    protocol: str = "klein",
    max_length: int | Sequence[int] = (),
    on_step: OnStep | None = None,
    **options: Any,
) -> Comparison:
    """The systems' scores and a test of each pair; `options` are `evaluate`'s.

    A system is its predicted sentences, or a list of such for several seeds. Give the
    systems one by one, in one list, or in one dictionary that names them.
    """
    chosen = protocols.choose(protocol, max_length, **options)
    given: Any = systems[0] if len(systems) == 1 else systems
    if not isinstance(given, Mapping):
        listed = _items(given)
        listed = [listed] if listed and isinstance(listed[0], Sentence) else listed
        given = {f"system {number}": each for number, each in enumerate(listed, 1)}
    named = {str(name): _runs(system) for name, system in given.items()}
    return of(gold, named, chosen, Run(on_step))


def of(
    gold: Iterable[Sentence], systems: Mapping[str, Runs], options: Options, run: Run
) -> Comparison:
    """The comparison of named systems, whose predictions are read one at a time."""
    if len(systems) < 2:
        raise InputError(f"compare needs two or more systems, got {len(systems)}")
    gold = columns.of(gold)
    runs: dict[str, list[_Run]] = {name: [] for name in systems}
    scored = np.ones(len(gold), bool)
    for name, predictions in systems.items():
        for predicted in predictions:
            counts = protocols.count(gold, predicted, options, _naming(name, run))
            runs[name].append(_Run(counts.headline()[1], counts.found))
            scored &= counts.scored
    baselines = {n: counts.headline(n)[1] for n in counts.systems if n != PREDICTED}
    limits: Sequence[int | None] = options.max_length or [None]
    rows, pairs = [], []
    for limit in limits:
        within = scored & counts.within(limit)
        if within.sum() > 1 or limit == limits[-1]:
            kept = {
                name: [_Run(h.take(within), f.take(within[f.sentence])) for h, f in own]
                for name, own in runs.items()
            }
            pairs += _pairs(kept, counts, limit, options.seed)
            trivial = {name: each.take(within) for name, each in baselines.items()}
            rows += _systems(kept, trivial, counts, limit, options.seed)
    return Comparison(
        counts.protocol,
        counts.description,
        counts.headline()[0],
        [row for row in rows if row.runs],
        [row for row in rows if not row.runs],
        pairs,
    )


def _systems(
    runs: Mapping[str, list[_Run]],
    baselines: Mapping[str, Ratio],
    counts: Counts,
    limit: int | None,
    seed: int,
) -> list[System]:
    means = [significance.mean([r.headline for r in own]) for own in runs.values()]
    ratios = [*means, *baselines.values()]
    every = [*runs.items(), *((name, []) for name in baselines)]
    with bootstrap.one_blas_thread():
        intervals = bootstrap.intervals(ratios, seed)
    return [
        System(
            name,
            limit,
            len(ratio.part),
            float(ratio.total()),
            interval,
            [float(each.headline.total()) for each in own],
            _agreement(itertools.combinations(own, 2), counts) if own[1:] else None,
        )
        for (name, own), ratio, interval in zip(every, ratios, intervals)
    ]


def _pairs(
    runs: Mapping[str, list[_Run]], counts: Counts, limit: int | None, seed: int
) -> list[Pair]:
    names = list(itertools.combinations(runs, 2))
    ratios = {name: [each.headline for each in own] for name, own in runs.items()}
    tests = [significance.difference(ratios[a], ratios[b], seed) for a, b in names]
    return [
        Pair(
            a,
            b,
            limit,
            len(ratios[a][0].part),
            *test,
            adjusted,
            _agreement(itertools.product(runs[a], runs[b]), counts),
        )
        for (a, b), test, adjusted in zip(
            names, tests, significance.holm([test.p_value for test in tests])
        )
    ]


def _agreement(pairs: Iterable[tuple[_Run, _Run]], counts: Counts) -> float:
    """The mean corpus F1, or share of equal arcs, of one run against another."""
    scores = []
    for (_, a), (_, b) in pairs:
        both = len(a.start) + len(b.start)
        scores.append(200 * counts.matches(a, b).sum() / both if both else 100)
    return statistics.fmean(scores)


def _items(given: Any) -> Sequence[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(
            f"a system is one {type(given).__name__}; give its `Sentence`s, as `read` "
            "and `parse` return them, and any settings as keywords"
        )
    return given if isinstance(given, Columns) else list(given)


def _runs(system: Any) -> Runs:
    items = _items(system)
    return [items] if not items or isinstance(items[0], Sentence) else items


def _naming(name: str, run: Run) -> Run:
    """A run whose notes say which system they are about."""

    def tell(event: Any) -> None:
        if isinstance(event, Note):
            run.note(f"{name}: {event.message}", event.count)

    return Run(tell)
