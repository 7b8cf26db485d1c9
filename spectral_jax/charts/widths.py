"""The one loop of the plain charts: from narrow spans to wide ones.

A chart belongs to one sentence. It is an array, or a pytree of arrays, indexed
`[start, end, ...]` by the n + 1 gaps around the words. Cells with `end <= start` hold a
score of `LOG_ZERO`. So `chart[i, :] + chart[:, j]` scores every split of the span
[i, j), and is `LOG_ZERO` at the gaps that are not inside it.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

from spectral_jax.charts.semirings import LOG_ZERO


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 3))
def fill(rule: Callable, chart: Any, weights: Any = None, narrowest: int = 2) -> Any:
    """The chart after `chart[i, j] += rule(weights, i, j, chart[i, :], chart[:, j])`.

    All spans of one width are filled at once. The rule may depend only on narrower
    spans, and any array that it needs must come to it through `weights`.
    """

    def widen(chart: Any, width: Array) -> tuple:
        return _add(chart, width, _cells(rule, width, chart, weights)), None

    return jax.lax.scan(widen, chart, _gaps(chart)[narrowest:])[0]


@fill.defjvp
def _fill_jvp(rule: Callable, narrowest: int, primals: tuple, tangents: tuple) -> tuple:
    """The same loop over tangents, so that a gradient keeps one chart in memory.

    Differentiating the scan itself would keep a copy for every width. No cell changes
    once it is filled, so the finished chart serves for all of them.
    """
    chart, weights = fill(rule, primals[0], primals[1], narrowest), primals[1]

    @functools.partial(jax.checkpoint, prevent_cse=False)
    def widen(change: Any, width: Array) -> tuple:
        cells = functools.partial(_cells, rule, width)
        _, moved = jax.jvp(cells, (chart, weights), (change, tangents[1]))
        return _add(change, width, moved), None

    return chart, jax.lax.scan(widen, tangents[0], _gaps(chart)[narrowest:])[0]


def by_end(scores: Float[Array, "n n"]) -> Float[Array, "n+1 n+1"]:
    """Scores by `[start, width - 1]` as a chart, with `LOG_ZERO` in the other cells."""
    start, end = np.ogrid[: len(scores) + 1, : len(scores) + 1]
    spans = scores.at[start, end - start - 1].get(mode="clip")
    return jnp.where(start < end, spans, LOG_ZERO)


def by_width(chart: Shaped[Array, "gaps gaps ..."]) -> Shaped[Array, "n n ..."]:
    """A chart's cells by `[start, width - 1]`, with zeros past the last gap."""
    start, width = np.ogrid[: len(chart) - 1, 1 : len(chart)]
    return chart.at[start, start + width].get(mode="fill", fill_value=0)


def of_words(vectors: Float[Array, "n ..."]) -> Float[Array, "gaps gaps ..."]:
    """A chart with each word's vector in the word's cell, and zeros elsewhere."""
    n, start = len(vectors), np.arange(len(vectors))
    chart = jnp.zeros((n + 1, n + 1, *vectors.shape[1:]), vectors.dtype)
    return chart.at[start, start + 1].set(vectors, unique_indices=True)


def of_word_scores(scores: Float[Array, "n ..."]) -> Float[Array, "gaps gaps ..."]:
    """A chart with each word's scores in its cell, and 0 in those of the phrases."""
    is_span = np.less.outer(*[np.arange(len(scores) + 1)] * 2)
    is_span = np.expand_dims(is_span, tuple(range(2, scores.ndim + 1)))
    return jnp.where(is_span, of_words(scores), LOG_ZERO)


def in_sentence(n: int, lengths: Int[Array, " b"]) -> Bool[Array, "b n n"]:
    """Which cells of a `[sentence, start, width - 1]` array lie within the sentence."""
    return jnp.less(np.add.outer(np.arange(n), np.arange(n)), lengths[:, None, None])


def _gaps(chart: Any) -> Array:
    return jnp.arange(len(jax.tree.leaves(chart)[0]))


def _cells(rule: Callable, width: Array, chart: Any, weights: Any) -> Any:
    """The rule's result for each start; `_add` drops those that pass the last gap."""
    start = _gaps(chart)
    end = jnp.minimum(start + width, len(start) - 1)
    ending = jax.tree.map(lambda x: jnp.roll(x, -width, axis=1), chart)
    return jax.vmap(rule, (None, 0, 0, 0, 1))(weights, start, end, chart, ending)


def _add(chart: Any, width: Array, cells: Any) -> Any:
    start = _gaps(chart)
    return jax.tree.map(
        lambda old, new: old.at[start, start + width].add(new, mode="drop"),
        chart,
        cells,
    )
