"""Training batches of one shape: sentences are packed into rows, and spans sampled.

One shape is compiled once, and wastes little on padding.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from spectral_jax.discriminative.examples import COLUMNS, Example

Row = dict[str, np.ndarray]
"""The arrays of some examples, with a blank token after each, and -1 for the unknown.

Each token also has the number of its `sentence`. In place of the charts, some chosen
spans, likely phrases first, have their `first` and `last` token, their values of
`phrases` and `labels`, and a `weight`, which is how many spans each stands for.
"""

TOKENS = 64
SPANS = 320
_CHOICE = 16
"""A row is filled with those of the next so many sentences that fit."""


def rows(examples: Sequence[Example], random: np.random.Generator) -> Iterator[Row]:
    """Endless rows of the examples, which come in a new random order in each pass."""
    passes = (random.permutation(len(examples)) for _ in itertools.count())
    queue = (examples[i] for order in passes for i in order)
    waiting: list[Example] = []
    while True:
        waiting += itertools.islice(queue, _CHOICE - len(waiting))
        chosen, rest, room = [], [], TOKENS
        for example in waiting:
            if (n := min(len(example["features"]), TOKENS)) <= room:
                chosen.append(example)
                room -= n + 1
            else:
                rest.append(example)
        waiting = rest
        yield _row(chosen, random)


def _row(examples: Sequence[Example], random: np.random.Generator) -> Row:
    """One row. Of a sentence that is too long, it takes a random stretch."""
    inputs = ((k, examples[0][k]) for k in ("features", "vectors"))
    row: Row = {k: np.zeros((TOKENS, x.shape[1]), x.dtype) for k, x in inputs}
    row |= {k: np.full(TOKENS, -1, np.int32) for k in ("sentence", "heads", *COLUMNS)}
    row |= {k: np.full((TOKENS, TOKENS), -1, np.float32) for k in ("phrases", "labels")}
    start = 0
    for number, example in enumerate(examples):
        n = min(len(example["features"]), TOKENS)
        skipped = random.integers(len(example["features"]) - n + 1)
        row["sentence"][start : start + n] = number
        for name, values in example.items():
            kept = values[skipped : skipped + n]
            if name == "heads":
                inside = (skipped <= kept) & (kept < skipped + n)
                kept = np.where(inside, kept - skipped + start, -1)
            if name in ("phrases", "labels"):
                inside = np.arange(n)[:, None] + np.arange(n) < n
                row[name][start : start + n, :n] = np.where(inside, kept[:, :n], -1.0)
            else:
                row[name][start : start + n] = kept
        start += n + 1
    return row | _spans(row["phrases"], row["labels"], random)


def _spans(phrases: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> Row:
    """All of a row's likely phrases, and a weighted sample of its other spans."""
    start, width = np.nonzero(phrases >= 0)
    probability = phrases[start, width]
    likely = probability > 0.05
    order = np.argsort(np.where(likely, -probability, random.random(len(start))))
    chosen = order[:SPANS]
    stands_for = np.sum(~likely) / np.sum(~likely[chosen]).clip(1)
    spans = {
        "first": start.astype(np.int32),
        "last": (start + width).astype(np.int32),
        "phrases": probability,
        "labels": labels[start, width].astype(np.int32),
        "weight": np.where(likely, 1, stands_for).astype(np.float32),
    }
    padding = SPANS - len(chosen)
    return {
        k: np.append(x[chosen], np.zeros(padding, x.dtype)) for k, x in spans.items()
    }
