"""Error analysis of a prediction: by length, width, tag sequence and sentence."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from spectral_jax.columns import Strings, ragged
from spectral_jax.corpus import tokens
from spectral_jax.errors import InputError
from spectral_jax.evaluation import attachment, markup, protocols, report
from spectral_jax.evaluation.counts import PREDICTED, Counts, Details, Ratio
from spectral_jax.evaluation.spans import Spans
from spectral_jax.progress import OnStep, Run
from spectral_jax.sentence import Sentence
from spectral_jax.tables import Table

_LENGTHS = (5, 10, 15, 20, 25, 30, 35, 40, 50, 60)
_WIDTHS = (*range(11), 15, 20, 30, 40)
"""The last value of each bin; a further one holds the rest."""

_LONGEST_SEQUENCE = 10
_SHOWN_CHARACTERS = 60


class Error(NamedTuple):
    """The tags of wrong or missed units, and the words of the first that has them."""

    tags: str
    times: int
    example: str
    sentence: int


class Worst(NamedTuple):
    """A sentence, by its number in the gold file, with its score and its errors."""

    sentence: int
    length: int
    score: float
    errors: int
    text: str


@dataclasses.dataclass(frozen=True)
class Analysis:
    """The result of `analyse`. Sentences are numbered from 1, as `draw` wants them.

    Attributes:
      metric: The name of the protocol's headline.
      by_length: For each range of sentence lengths, every system's headline.
      by_width: For each range of span widths or arc lengths, counts and scores.
      wrong, missed: The commonest tag sequences of wrong and of missed units.
      worst: The sentences of the lowest score, those with the most errors first.
    """

    protocol: str
    metric: str
    by_length: Details
    by_width: Details
    wrong: Sequence[Error]
    missed: Sequence[Error]
    worst: Sequence[Worst]
    counts: Counts = dataclasses.field(repr=False, compare=False)

    @property
    def width_words(self) -> str:
        """The name of the quantity that `by_width` bins."""
        return "arc length" if self.protocol == "attachment" else "span width"

    def tables(self) -> list[Table]:
        """A table for each of the attributes that has rows."""
        units = "arcs" if self.protocol == "attachment" else "spans"
        headline = report.heading(self.metric)
        figures = {
            f"{headline} by sentence length": self.by_length,
            f"Scores by {self.width_words}": self.by_width,
        }
        lists: dict[str, Sequence[Error] | Sequence[Worst]] = {
            f"Commonest wrong {units}": self.wrong,
            f"Commonest missed {units}": self.missed,
            "Worst sentences, for draw --sentence": self.worst,
        }
        return [report.figures(*each) for each in figures.items() if each[1]] + [
            Table(title, rows[0]._fields, [list(map(_cell, row)) for row in rows])
            for title, rows in lists.items()
            if rows
        ]

    def sentences(self) -> Table:
        """The prediction's counts and headline for each scored sentence."""
        counts = self.counts
        at = np.flatnonzero(counts.within(counts.limits[-1]))
        whole = {"length": counts.lengths, **counts.systems[PREDICTED]}
        numbers = [at + 1, *(each[at].astype(int) for each in whole.values())]
        scores = map("{:.4f}".format, counts.headline()[1].each()[at].tolist())
        cells = (map(str, each.tolist()) for each in numbers)
        rows = list(zip(*cells, scores, _texts(counts, at)))
        return Table("Sentences", ["sentence", *whole, self.metric, "text"], rows)

    def to_tsv(self) -> str:
        """`sentences` as tab-separated values, under a header."""
        return markup.to_csv(self.sentences(), delimiter="\t")

    __str__, _repr_html_ = markup.as_text, markup.as_html
    to_json, to_latex = markup.as_json, markup.as_booktabs


def analyse(
    gold: Iterable[Sentence],
    predicted: Iterable[Sentence],
    protocol: str = "klein",
    max_length: int | Sequence[int] = (),
    *,
    top: int = 10,
    on_step: OnStep | None = None,
    **options: Any,
) -> Analysis:
    """The errors of a prediction within the widest limit; lists have `top` entries."""
    chosen = protocols.choose(protocol, max_length, **options)
    return of(protocols.count(gold, predicted, chosen, Run(on_step)), top)


def of(counts: Counts, top: Any) -> Analysis:
    """The error analysis of some counts, with `top` entries in each list."""
    if not isinstance(top, int) or top < 1:
        raise InputError(f"top must be a whole number of at least 1, got {top!r}")
    within = counts.within(counts.limits[-1])
    wanted, found = (s.take(within[s.sentence]) for s in (counts.wanted, counts.found))
    missed = wanted.take(~counts.matches(wanted, found))
    wrong = found.take(~counts.matches(found, wanted))
    metric, headline = counts.headline()
    size, scores = len(within), headline.each()
    errors = wrong.totals(size)
    if counts.protocol != "attachment":  # Where a wrong arc is a missed one too.
        errors += missed.totals(size)
    faulty = np.flatnonzero(errors)
    worst = faulty[np.lexsort((-errors[faulty], scores[faulty]))[:top]]
    figures = worst + 1, counts.lengths[worst], scores[worst], errors[worst]
    return Analysis(
        counts.protocol,
        metric,
        _by_length(counts, np.flatnonzero(within)),
        _by_width(counts, wanted, found, missed),
        _commonest(counts, wrong, top),
        _commonest(counts, missed, top),
        list(map(Worst, *(each.tolist() for each in figures), _texts(counts, worst))),
        counts,
    )


def _bins(values: np.ndarray, ends: Sequence[int]) -> Iterator[tuple[str, int, float]]:
    """The name and the bounds of each bin that holds some of the values."""
    least = int(values.min(initial=ends[-1]))
    for before, last in zip([-1, *ends], [*ends, np.inf]):
        if ((before < values) & (values <= last)).any():
            first = max(before + 1, least)
            rest = "+" if last == np.inf else "" if last == first else f"-{last}"
            yield f"{first}{rest}", first, last


def _by_length(counts: Counts, scored: np.ndarray) -> Details:
    headlines = {name: counts.headline(name)[1] for name in counts.systems}
    lengths, rows = counts.lengths[scored], {}
    for name, first, last in _bins(lengths, _LENGTHS):
        at = scored[(first <= lengths) & (lengths <= last)]
        scores = {system: float(r.take(at).total()) for system, r in headlines.items()}
        rows[name] = {"sentences": len(at), **scores}
    return rows


def _by_width(counts: Counts, wanted: Spans, found: Spans, missed: Spans) -> Details:
    arcs, rows = counts.protocol == "attachment", {}
    widths = [each.width - arcs for each in (wanted, found, missed)]
    for name, first, last in _bins(np.concatenate(widths[:2]), _WIDTHS):
        gold, predicted, lost = (
            int(np.count_nonzero((first <= each) & (each <= last))) for each in widths
        )
        wholes = np.array([predicted, gold, (predicted + gold) / 2])
        scores = Ratio(np.full(3, 100 * (gold - lost)), wholes, 0.0).each().tolist()
        rows[name if last else attachment.ROOT] = {
            "gold": gold,
            "predicted": predicted,
            **dict(zip(["precision", "recall", "f1"], scores)),
        }
    return rows


def _commonest(counts: Counts, units: Spans, top: int) -> list[Error]:
    """The commonest kinds of `units`: spans by label and tags, arcs by their ends."""
    gold, kept = counts.gold, counts.words.indices
    arcs = counts.protocol == "attachment"
    units = units if arcs else units.take(units.width <= _LONGEST_SEQUENCE)
    tagged = [name for name in ("universal", "tags") if gold.has[name].any()]
    column: Strings = getattr(gold, [*tagged, "words"][0]).take(kept)
    tags = tuple((column.rewrite(tokens.bare) if tagged else column).tolist())
    start = counts.words.offsets[units.sentence] + units.start
    step = np.maximum(units.width - 1, 1) if arcs else np.ones_like(start)
    bounds = start, start + units.width, step
    slices = map(slice, *(each.tolist() for each in bounds))
    kinds = list(zip(units.label.tolist(), map(tags.__getitem__, slices)))

    def spelled(label: str, items: Sequence[str]) -> str:
        if arcs and label != attachment.ROOT:
            return f" {label} ".join(items)
        return f"{label}: " * bool(label) + " ".join(items)

    errors, firsts = [], dict(zip(kinds[::-1], range(len(kinds))[::-1]))
    for kind, times in collections.Counter(kinds).most_common(top):
        first = firsts[kind]
        words = gold.words.take(kept[slice(*(each[first] for each in bounds))])
        example = spelled(kind[0] if arcs else "", words.tolist())
        number = int(units.sentence[first]) + 1
        errors.append(Error(spelled(*kind), times, example, number))
    return errors


def _texts(counts: Counts, at: np.ndarray) -> Iterator[str]:
    chosen = counts.gold.take(at)
    return map(" ".join, ragged.split(chosen.words.tolist(), chosen.offsets))


def _cell(value: object) -> str:
    if isinstance(value, str) and len(value) > _SHOWN_CHARACTERS:
        return value[: _SHOWN_CHARACTERS - 3] + "..."
    return f"{value:.1f}" if isinstance(value, float) else str(value)
