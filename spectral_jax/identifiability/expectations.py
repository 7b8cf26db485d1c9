"""Exact moments and their derivatives, in float64 and in batches of bounded size."""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from spectral_jax import devices
from spectral_jax.identifiability import families, limits, observations, simplices
from spectral_jax.identifiability.families import Family
from spectral_jax.identifiability.observations import View
from spectral_jax.identifiability.simplices import Params

_BLOCK = 4096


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
    limits.check(sum(sizes), "moments", "words or observed positions")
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
    return _in_batches(family, params, patterns, probes, gradient=False)


def gradients(
    family: Family, params: Params, patterns: np.ndarray, probes: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """`values` and the matching rows of their Jacobian, in blocks of bounded size."""
    for start in range(0, len(patterns), _BLOCK):
        block = patterns[start : start + _BLOCK]
        value, slopes = _in_batches(family, params, block, probes, gradient=True)
        yield value, simplices.flatten(slopes, simplices.shapes_of(params))


def chart_size(shapes: simplices.Shapes, width: int) -> int:
    """About how many numbers the backward pass of one pattern keeps."""
    labels = max(shape[-1] for shape in shapes.values())
    return 4 * width**3 * labels + (width * labels) ** 2 + simplices.dimension(shapes)


def _in_batches(
    family: Family, params: Params, patterns: Any, probes: Any, gradient: bool
) -> Any:
    count, width = patterns.shape
    size = min(max(2**21 // chart_size(simplices.shapes_of(params), width), 4), 256)
    # The last batch is padded, so that a family compiles once for each width.
    batches = np.resize(patterns, (-(-count // size), size, width))
    with devices.float64_on_cpu():
        found = [
            _inside(family, gradient, dict(params), probes[b], observations.lengths(b))
            for b in batches
        ]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *found)


@jax.jit(static_argnums=(0, 1))
def _inside(family: Family, gradient: bool, *arguments: Any) -> Any:
    function = jax.value_and_grad(family.inside) if gradient else family.inside
    return jax.vmap(function, (None, 0, 0))(*arguments)
