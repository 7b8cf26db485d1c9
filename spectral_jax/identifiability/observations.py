"""Observation functions (section 4.1): which positions of a sentence are looked at.

One entry of a moment is a *pattern*: for each position, a word number or a code.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Real

from spectral_jax.errors import InputError

ANY, SLICE, PAD = -1, -2, -3
"""Codes for a position that is summed out, weighted by `eta`, or past the end."""

LONGEST = 40
"""The longest sentence whose moments are computed."""


class View(NamedTuple):
    """One table of moments: the joint distribution of `positions`, counted from 0.

    With a `sliced` position, each sentence is weighted by `eta` at its word there.
    """

    length: int
    positions: tuple[int, ...]
    sliced: int | None = None


class Observation(NamedTuple):
    """`order` positions (all if `None`), the first ones or anywhere, and a slice."""

    symbol: str
    order: int | None
    anywhere: bool = False
    sliced: bool = False


OBSERVATIONS = {
    "first-pair": Observation("φ12", 2),
    "pairs": Observation("φ**", 2, anywhere=True),
    "first-sliced-triple": Observation("φ123e1", 2, sliced=True),
    "first-triple": Observation("φ123", 3),
    "sliced-triples": Observation("φ***e1", 2, anywhere=True, sliced=True),
    "triples": Observation("φ***", 3, anywhere=True),
    "all": Observation("φall", None),
}


def shortest(name: str) -> int:
    """The least sentence length at which an observation function is defined."""
    if name not in OBSERVATIONS:
        raise InputError(
            f"no observation function {name!r}; choose from {', '.join(OBSERVATIONS)}"
        )
    return (OBSERVATIONS[name].order or 1) + OBSERVATIONS[name].sliced


def views(observe: str | Sequence[str], length: int | Sequence[int]) -> list[View]:
    """The tables that some observation functions see at some sentence lengths.

    >>> [view.positions for view in views("pairs", 3)]
    [(0, 1), (0, 2), (1, 2)]
    """
    names = [observe] if isinstance(observe, str) else observe
    lengths = [length] if isinstance(length, int) else length
    if not names or not lengths:
        raise InputError("give at least one observation function and one length")
    for each in lengths:
        if not 1 <= each <= LONGEST:
            raise InputError(f"length must be from 1 to {LONGEST}, got {each}")
    for name in names:
        if max(lengths) < shortest(name):
            raise InputError(
                f"observing {name} needs a length of at least {shortest(name)}, "
                f"got {max(lengths)}"
            )
    found = (
        view
        for each, name in itertools.product(lengths, names)
        if each >= shortest(name)
        for view in _views(OBSERVATIONS[name], each)
    )
    return list(dict.fromkeys(found))


def _views(observation: Observation, length: int) -> Iterator[View]:
    order = observation.order or length
    within = range(length if observation.anywhere else order + observation.sliced)
    choices = (
        View(length, positions, sliced)
        for positions in itertools.combinations(within, order)
        for sliced in (within if observation.sliced else [None])
        if sliced not in positions
    )
    return choices if observation.anywhere else itertools.islice(choices, 1)


def fill(
    view: View, words: Int[np.ndarray, "cells order"], width: int
) -> Int[np.ndarray, "cells width"]:
    """Patterns with each row of `words` at the view's positions, padded to `width`."""
    patterns = np.full((len(words), width), PAD)
    patterns[:, : view.length] = ANY
    patterns[:, view.positions] = words
    if view.sliced is not None:
        patterns[:, view.sliced] = SLICE
    return patterns


def cells(view: View, words: int, width: int) -> Int[np.ndarray, "cells width"]:
    """The pattern of every entry of a view's table, in row-major order."""
    order = len(view.positions)
    return fill(view, np.indices([words] * order).reshape(order, -1).T, width)


def probe_table(
    words: int, eta: Sequence[float] | np.ndarray | None = None
) -> Float[np.ndarray, "codes v"]:
    """The weights that each word number and code stands for; `eta` defaults to e1."""
    identity, ones = np.eye(words), np.ones(words)
    eta = identity[0] if eta is None else np.asarray(eta, dtype=float)
    if eta.shape != (words,) or not np.isfinite(eta).all():
        raise InputError(f"eta needs one finite weight for each of the {words} words")
    return np.vstack([identity, ones, eta, ones])


class Tally(NamedTuple):
    """Empirical moments, stored sparsely: the patterns that occur, and how often."""

    patterns: Int[np.ndarray, "cells width"]
    counts: Float[np.ndarray, " cells"]


def tally(
    samples: Iterable[Int[np.ndarray, "_count _length"]], observe: str = "all"
) -> Tally:
    """The counts of what an unsliced observation function sees in the sentences.

    >>> tally([np.array([[0, 1, 1], [0, 1, 0]])], "first-pair")
    Tally(patterns=array([[ 0,  1, -1]]), counts=array([2.]))
    """
    least = shortest(observe)
    if OBSERVATIONS[observe].sliced:
        raise InputError(f"{observe} gives weighted sums, not counts; use triples")
    usable = [each for each in samples if len(each) and each.shape[1] >= least]
    if not usable:
        raise InputError(
            f"observing {observe} needs sentences of {least} or more words"
        )
    width = max(sentences.shape[1] for sentences in usable)
    patterns, counts = [], []
    for sentences in usable:
        if sentences.min() < 0:
            raise InputError("word numbers must not be negative")
        for view in views(observe, sentences.shape[1]):
            words = sentences[:, view.positions]
            words = words[np.lexsort(words.T)]  # several times faster than np.unique
            firsts = np.flatnonzero(np.diff(words, axis=0, prepend=-1).any(1))
            patterns.append(fill(view, words[firsts], width))
            counts.append(np.diff(firsts, append=len(words)))
    return Tally(np.concatenate(patterns), np.concatenate(counts).astype(float))


def tally_tables(tables: Sequence[Real[np.ndarray, "..."]]) -> Tally:
    """Counts of whole sentences, from one table a length; the inverse of `table`."""
    width = max(counts.ndim for counts in tables)
    patterns = [
        fill(views("all", counts.ndim)[0], np.argwhere(counts > 0), width)
        for counts in tables
    ]
    seen = [counts[counts > 0] for counts in tables]
    return Tally(np.concatenate(patterns), np.concatenate(seen).astype(float))


def table(seen: Tally, length: int, words: int) -> Float[np.ndarray, "..."]:
    """The counts of whole sentences of one length, with one axis per position."""
    whole = (lengths(seen.patterns) == length) & (seen.patterns != ANY).all(1)
    counts = np.zeros([words] * length)
    if whole.any():
        np.add.at(counts, tuple(seen.patterns[whole, :length].T), seen.counts[whole])
    return counts


def lengths(patterns: Int[np.ndarray, "cells width"]) -> Int[np.ndarray, " cells"]:
    """The length of the sentences that each pattern describes."""
    return (patterns != PAD).sum(1)
