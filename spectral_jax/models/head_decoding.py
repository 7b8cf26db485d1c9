"""From the scores of a batch to heads and brackets, for DMV and DMV+CCM."""

import functools
import random
from collections.abc import Callable, Sequence
from typing import Any

import jax

from spectral_jax import batching, parallel
from spectral_jax.charts import dependencies, headed, spans
from spectral_jax.charts.dependencies import Scores
from spectral_jax.errors import InputError
from spectral_jax.models import inference, preparation
from spectral_jax.progress import Run
from spectral_jax.sentence import Phrase, Sentence
from spectral_jax.text.texts import Text

QUARTIC_LIMIT = 100
"""The most words for the headed chart. Longer sentences get the cubic one."""

_CUBIC_SIZE = batching.fitting(cells=30_000, power=2, at_most=256)
_QUARTIC_SIZE = batching.fitting(cells=260_000, power=3, at_most=128)

_CUBIC = parallel.jit(dependencies.expectations), parallel.jit(dependencies.best_parts)
_QUARTIC = tuple(
    parallel.jit(each, static_argnames="order")
    for each in (headed.expectations, headed.best_parts)
)
_best_heads, _best_spans = parallel.jit(dependencies.best), parallel.jit(spans.best)


def chart(order: str | None, hard: bool = False) -> Callable:
    """The headed chart in this order, or with no order the dependency chart.

    Compiled apart from any model, a chart serves all models and corpora.
    """
    return functools.partial(_QUARTIC[hard], order=order) if order else _CUBIC[hard]


def group(
    rows: Sequence[Sequence], quartic: bool, parsing: bool = False
) -> list[batching.Batch]:
    """Batches whose charts fit a CPU's cache, the slowest first."""

    def size(n: int) -> int:
        return (_QUARTIC_SIZE if quartic and n <= QUARTIC_LIMIT else _CUBIC_SIZE)(n)

    buckets: Sequence[int] = inference.BUCKETS if parsing else batching.BUCKETS
    if quartic:
        buckets = sorted({20, *buckets})
    return batching.batches(list(map(len, rows)), size, buckets)[::-1]


def check_length(max_length: int | None, what: str) -> None:
    """Refuses to train the headed chart on sentences that would take it hours."""
    if max_length is None or max_length > QUARTIC_LIMIT:
        raise InputError(
            f"max_length must be at most {QUARTIC_LIMIT} for {what}, got {max_length}"
        )


def parse(
    config: Any,
    scores: Callable[[Any], tuple[Scores, jax.Array]],
    order: str | None,
    sentences: Sequence[Sentence],
    texts: Sequence[Text],
    groups: Sequence[batching.Batch],
    batches: Sequence[Any],
    run: Run,
) -> list[Sentence]:
    """The sentences with heads and trees; `scores` maps a batch to a chart's inputs.

    Without the headed chart, the heads come first and the brackets follow from them.
    """

    def decode(batch: Any) -> tuple[jax.Array, jax.Array | None]:
        parts, lengths = scores(batch)
        quartic = order and parts.roots.shape[1] <= QUARTIC_LIMIT
        if not quartic:
            parts = parts._replace(spans=None)
        hard = config.decoder == "best"
        _, found = chart(order if quartic else None, hard)(parts, lengths)
        if hard:
            return dependencies.heads_of(found), found.spans
        heads = _best_heads(Scores(found.arcs, found.roots), lengths)
        return heads, _best_spans(found.spans, lengths) if quartic else None

    if order:
        run.note(
            f"Sentences over {QUARTIC_LIMIT} words, parsed without phrase scores",
            sum(len(text.tags) > QUARTIC_LIMIT for text in texts),
        )
    found, parsed = inference.decode(decode, groups, batches, run), []
    sides = getattr(config, "order", "right-first")
    for i, (sentence, text) in enumerate(zip(sentences, texts)):
        padded, brackets = found.get(i, ((), None))
        heads = list(map(int, padded[: len(text.tags)]))
        if brackets is None:
            phrases = phrases_of(heads, sides, f"{config.seed} {text.words}")
        else:
            phrases = preparation.phrases_of(brackets)
        parsed.append(preparation.restore(sentence, text, phrases, heads))
    return parsed


def phrases_of(heads: Sequence[int], order: str, seed: str = "") -> list[Phrase]:
    """The phrases that grow as each head takes its dependents, nearest first.

    Under the order `both`, each head tosses a coin for the side to begin with.

    >>> [phrase[1:3] for phrase in phrases_of([1, -1, 1], "right-first")]
    [(1, 3), (0, 3)]
    """
    dependents: list[list[int]] = [[] for _ in range(len(heads) + 1)]
    for word, head in enumerate(heads):
        dependents[head].append(word)
    top_down = list(dependents[-1])
    for word in top_down:
        top_down += dependents[word]

    coin, phrases = random.Random(seed), []
    reach = [(word, word + 1) for word in range(len(heads))]
    for head in reversed(top_down):
        left = [word for word in reversed(dependents[head]) if word < head]
        right = [word for word in dependents[head] if word > head]
        right_first = coin.random() < 0.5 if order == "both" else order == "right-first"
        for word in right + left if right_first else left + right:
            starts, ends = zip(reach[head], reach[word])
            reach[head] = min(starts), max(ends)
            phrases.append(Phrase("X", *reach[head]))
    return phrases
