"""Training batches of one shape: sentences are packed into rows, and spans sampled.

One shape is compiled once, and wastes little on padding.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from spectral_jax.discriminative.analyses import COLUMNS, Analysis
from spectral_jax.discriminative.network import Inputs

Example = tuple[Inputs, Analysis]
Row = dict[str, np.ndarray]
"""Arrays by name; a batch has the same, stacked.

For each token: the fields of `Inputs`, the number of its `sentence`, and its `heads`,
`tags`, `universal` and `edges`, which are -1 where unknown. The root is its own head.

For each chosen span, likely phrases first: its `first` and `last` token, its values of
`phrases` and `labels`, and its `weight`, which is how many spans it stands for.
"""

TOKENS = 64
SPANS = 320
_CHOICE = 16
"""A row is filled with those of the next so many sentences that fit."""


def rows(examples: Sequence[Example], random: np.random.Generator) -> Iterator[Row]:
    """Endless rows of the examples, which come in a new random order in each pass."""
    passes = (random.permutation(len(examples)) for _ in itertools.count())
    queue = (_cropped(examples[i], random) for order in passes for i in order)
    waiting: list[Example] = []
    while True:
        waiting += itertools.islice(queue, _CHOICE - len(waiting))
        chosen, rest, room = [], [], TOKENS
        for example in waiting:
            if (n := len(example[0].features)) <= room:
                chosen.append(example)
                room -= n + 1
            else:
                rest.append(example)
        waiting = rest
        yield _row(chosen, random)


def stacked(some: Sequence[Row]) -> Row:
    """A batch of rows."""
    return {name: np.stack([row[name] for row in some]) for name in some[0]}


def _cropped(example: Example, random: np.random.Generator) -> Example:
    """The example, or a random stretch of it that fits a row.

    Heads outside the stretch become -2, for unknown.
    """
    inputs, analysis = example
    if (excess := len(inputs.features) - TOKENS) <= 0:
        return example
    start = random.integers(excess + 1)
    kept = slice(start, start + TOKENS)
    analysis = Analysis(*(x if x is None else x[kept] for x in analysis))
    if (heads := analysis.heads) is not None:
        inside = (kept.start <= heads) & (heads < kept.stop)
        heads = np.select([heads < 0, inside], [-1, heads - start], -2)
    return Inputs(*(x[kept] for x in inputs)), analysis._replace(heads=heads)


def _row(examples: Sequence[Example], random: np.random.Generator) -> Row:
    inputs = Inputs(
        *(np.zeros_like(x, shape=(TOKENS, x.shape[1])) for x in examples[0][0])
    )
    row = {k: np.full(TOKENS, -1, np.int32) for k in ("sentence", "heads", *COLUMNS)}
    phrases = np.full((TOKENS, TOKENS), -1, np.float32)
    labels, start = np.full((TOKENS, TOKENS), -1, np.int32), 0
    for number, (given, analysis) in enumerate(examples):
        n = len(given.features)
        place, own = slice(start, start + n), np.arange(n)
        inputs.features[place], inputs.vectors[place] = given
        row["sentence"][place] = number
        for name in COLUMNS:
            if (column := getattr(analysis, name)) is not None:
                row[name][place] = column
        if (heads := analysis.heads) is not None:
            moved = start + np.where(heads == -1, own, heads)
            row["heads"][place] = np.where(heads == -2, -1, moved)
        if analysis.phrases is not None:
            inside = own[:, None] + own < n
            phrases[place, :n] = np.where(inside, analysis.phrases[:, :n], -1.0)
        if analysis.labels is not None:
            labels[place, :n] = analysis.labels[:, :n]
        start += n + 1
    return inputs._asdict() | row | _spans(phrases, labels, random)


def _spans(phrases: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> Row:
    """All of a row's likely phrases, and a weighted sample of its other spans."""
    start, width = np.nonzero(phrases >= 0)
    probability = phrases[start, width]
    likely = probability > 0.05
    chosen = np.argsort(np.where(likely, -probability, random.random(len(start))))[
        :SPANS
    ]
    stands_for = np.sum(~likely) / np.sum(~likely[chosen]).clip(1)
    spans = {
        "first": start.astype(np.int32),
        "last": (start + width).astype(np.int32),
        "phrases": probability,
        "labels": labels[start, width],
        "weight": np.where(likely, 1, stands_for).astype(np.float32),
    }
    padding = SPANS - len(chosen)
    return {
        k: np.append(x[chosen], np.zeros(padding, x.dtype)) for k, x in spans.items()
    }
