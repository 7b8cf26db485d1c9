"""Exact moments and their derivatives, in float64 and in batches of bounded size."""

import functools
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np
from jaxtyping import Float, Int

from spectral_jax.errors import InputError
from spectral_jax.identifiability import families, observations, simplices
from spectral_jax.identifiability.families import Family
from spectral_jax.identifiability.observations import View
from spectral_jax.identifiability.simplices import Params, Traced

MOST_CELLS = 2_000_000
"""The most numbers that `moments` returns."""


def moments(
    family: str | Family,
    params: Params,
    observe: str | Sequence[str],
    length: int | Sequence[int],
    eta: Sequence[float] | np.ndarray | None = None,
) -> dict[View, np.ndarray]:
    """The exact tables that observation functions see, one axis per position.

    >>> params = {"A": np.array([[0.9, 0.3], [0.1, 0.7]])}
    >>> moments("dep-ies", params, "first-pair", 2)[View(2, (0, 1))]
    array([[0.675, 0.075],
           [0.075, 0.175]])
    """
    family, views = families.named(family), observations.views(observe, length)
    words = families.vocabulary_size(family, params)
    sizes = [words ** len(view.positions) for view in views]
    if sum(sizes) > MOST_CELLS:
        raise InputError(
            f"these moments hold {sum(sizes):,} numbers and the limit is "
            f"{MOST_CELLS:,}; observe pairs or triples, or use shorter sentences"
        )
    width = max(view.length for view in views)
    patterns = np.concatenate([observations.cells(v, words, width) for v in views])
    flat = values(family, params, patterns, observations.probe_table(words, eta))
    return {
        view: part.reshape([words] * len(view.positions))
        for view, part in zip(views, np.split(flat, np.cumsum(sizes)))
    }


def values(
    family: Family,
    params: Params,
    patterns: Int[np.ndarray, "cells width"],
    probes: Float[np.ndarray, "codes v"],
) -> Float[np.ndarray, " cells"]:
    """The expectation of each pattern, whose entries are rows of `probes`."""
    batches = _batches(_values, family, params, patterns, probes)
    return np.concatenate([np.asarray(batch)[:kept] for kept, batch in batches])


def gradients(
    family: Family,
    params: Params,
    patterns: Int[np.ndarray, "cells width"],
    probes: Float[np.ndarray, "codes v"],
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields `values` and the matching rows of their Jacobian, a batch at a time."""
    shapes = simplices.shapes_of(params)
    for kept, (value, slope) in _batches(_gradients, family, params, patterns, probes):
        yield np.asarray(value)[:kept], simplices.flatten(slope, shapes)[:kept]


def chart_size(shapes: simplices.Shapes, width: int) -> int:
    """About how many numbers the backward pass of one pattern keeps."""
    labels = max(shape[-1] for shape in shapes.values())
    return 4 * width**3 * labels + (width * labels) ** 2 + simplices.dimension(shapes)


def _batches(
    kernel: Callable,
    family: Family,
    params: Params,
    patterns: np.ndarray,
    probes: np.ndarray,
) -> Iterator[tuple]:
    """Pads the last batch, so that a family compiles once for each width."""
    each = chart_size(simplices.shapes_of(params), patterns.shape[1])
    size = min(max(2**21 // each, 4), 256)
    for start in range(0, len(patterns), size):
        batch = patterns[start : start + size]
        padded = np.resize(batch, (size, batch.shape[1]))
        with jax.enable_x64(True):
            result = kernel(
                family, dict(params), probes[padded], observations.lengths(padded)
            )
        yield len(batch), result


@functools.partial(jax.jit, static_argnums=0)
def _values(
    family: Family, params: Traced, probes: jax.Array, lengths: jax.Array
) -> jax.Array:
    return jax.vmap(family.inside, (None, 0, 0))(params, probes, lengths)


@functools.partial(jax.jit, static_argnums=0)
def _gradients(
    family: Family, params: Traced, probes: jax.Array, lengths: jax.Array
) -> tuple:
    both = jax.value_and_grad(family.inside)
    return jax.vmap(both, (None, 0, 0))(params, probes, lengths)
