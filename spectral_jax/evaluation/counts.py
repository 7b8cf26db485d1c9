"""The counts for each sentence that every protocol yields, and ratios of them."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from spectral_jax.columns import Columns, Strings
from spectral_jax.corpus import tagsets
from spectral_jax.corpus.punctuation import Words
from spectral_jax.errors import InputError
from spectral_jax.evaluation import spans
from spectral_jax.evaluation.spans import Spans

PREDICTED = "predicted"
"""The name of the system under test, among the baselines."""

DEFAULT_LIMITS = (10, 20, 40, None)

Tally = Mapping[str, np.ndarray]
"""One system's counts by name, such as `matched`, with an entry for each sentence."""

Details = dict[str, dict[str, int | float]]


class Ratio(NamedTuple):
    """A metric: the sum of `part` over the sum of `whole`, or `empty` if that is 0."""

    part: np.ndarray
    whole: np.ndarray
    empty: float = 100.0

    def take(self, index: np.ndarray) -> "Ratio":
        """The same metric on some of the sentences."""
        return Ratio(self.part[..., index], self.whole[..., index], self.empty)

    def each(self) -> np.ndarray:
        """The metric of each entry by itself."""
        counted = self.whole > 0
        return np.where(
            counted, self.part / np.where(counted, self.whole, 1), self.empty
        )

    def total(self) -> np.ndarray:
        """The metric of all the sentences, which lie along the last axis."""
        part, whole = self.part.sum(axis=-1), self.whole.sum(axis=-1)
        return Ratio(np.asarray(part), np.asarray(whole), self.empty).each()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Counts:
    """A prediction and the baselines against gold, sentence by sentence.

    Attributes:
      description: What was counted, in a sentence.
      words: The tokens of `gold` that the protocol keeps.
      scored: For each sentence, whether the protocol scores it at any length limit.
      lengths: For each sentence, the length to which the limits apply.
      limits: The length limits in ascending order; `None` is no limit.
      systems: The counts of the prediction, and then of each baseline.
      metrics: Turns a system's counts into its metrics, the headline first.
      wanted, found: The gold and the predicted units: brackets, or arcs.
      matches: Which of the units of one analysis another has too.
      totals: How many sentences were read, left unscored, and the like.
      details: Further figures by label, such as each gold label's recall.
    """

    protocol: str
    description: str
    gold: Columns
    words: Words
    scored: np.ndarray
    lengths: np.ndarray
    limits: Sequence[int | None]
    systems: Mapping[str, Tally]
    metrics: Callable[[Tally], dict[str, Ratio]]
    wanted: Spans
    found: Spans
    matches: Callable[[Spans, Spans], np.ndarray] = spans.matches
    totals: Mapping[str, int]
    details: Details

    def __post_init__(self) -> None:
        if not self.scored.any():
            raise InputError(
                "nothing to score: no sentence has enough words, punctuation aside"
            )
        if not self.within(self.limits[-1]).any():
            raise InputError(
                f"nothing to score: max_length is {self.limits[-1]}, the shortest has "
                f"{self.lengths[self.scored].min()}"
            )

    def within(self, limit: int | None) -> np.ndarray:
        """For each sentence, whether it is scored under a length limit."""
        return self.scored & (self.lengths <= (limit or np.inf))

    def headline(self, system: str = PREDICTED) -> tuple[str, Ratio]:
        """The name of the protocol's first metric, and a system's counts for it."""
        return next(iter(self.metrics(self.systems[system]).items()))


def by_label(labels: Strings, weights: np.ndarray | None = None) -> dict[str, int]:
    """How often each label of the table occurs, or the sum of its weights."""
    sums = np.bincount(labels.ids, weights, len(labels.table))
    return dict(zip(labels.table, sums.astype(int).tolist()))


def kept(tag_set: tagsets.TagSet) -> str:
    """A few words on which tokens are scored."""
    if tag_set == tagsets.SYMBOLS:
        return "every token counts"
    return f"no punctuation ({tag_set.name or 'unknown'} tags)"
