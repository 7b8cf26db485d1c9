"""The dependency model with valence (Klein and Manning 2004, section 3).

The root takes one word. Each word then takes dependents on each side, nearest first:
it decides whether to stop, knowing if it has one there already, and if not it chooses
the dependent's tag.

>>> batch = Batch(jnp.array([[0, 1, 2], [0, 1, 0]]), lengths=jnp.array([3, 2]))
>>> before, counts = e_step(init("harmonic", [batch], tags=3), batch)
>>> after, _ = e_step(m_step(counts), batch)
>>> bool(after > before)
True
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax.charts.dependencies import LEFT, RIGHT, Counted, Scores
from spectral_jax.em import decoding

GO, STOP = 0, 1
STARTS = ("harmonic", "uniform", "random")
FLOOR = 1e-20
"""Stands in for a probability of 0, so that any new sentence has a tree."""

_FIXED_VALENCE = (1 / 3, 2 / 3)
"""Odds of `GO` and `STOP` that give a word one dependent on average."""

Chart = Callable[[Scores, Any], Counted]


class Params(NamedTuple):
    """Distributions over each table's last axis, or expected counts.

    Attributes:
      root: `[tag]`.
      attach: `[head's tag, side, dependent's tag]`.
      valence: `[head's tag, side, 1 if it has a dependent there, GO or STOP]`.
    """

    root: Float[ArrayLike, " t"]
    attach: Float[ArrayLike, "t 2 t"]
    valence: Float[ArrayLike, "t 2 2 2"]


class Batch(NamedTuple):
    """Padded sentences, and any log weights to add to the model's own."""

    tags: Int[ArrayLike, "b n"]
    lengths: Int[ArrayLike, " b"]
    prior: Scores | None = None


def init(
    start: str,
    batches: Iterable[Batch],
    tags: int,
    smoothing: float | int = 0,
    key: Array | None = None,
    valence: bool = True,
) -> Params:
    """Parameters for `tags` tags to begin from; only `random` needs the key.

    `harmonic` is an M-step on a guess: any word is the root at even odds, and a word's
    head lies at distance d with a probability in proportion to 1 / (1 + d). A batch's
    prior on arcs and roots weighs in.
    """
    counts = jax.tree.map(np.ones_like, _zeros(tags))
    if start == "random":
        assert key is not None
        keys = Params(*jax.random.split(key, 3))
        draw = lambda key, ones: jax.random.exponential(key, ones.shape)  # noqa: E731
        return m_step(jax.tree.map(draw, keys, counts), valence=valence)
    if start == "harmonic":
        counts = _zeros(tags)
        for batch in batches:
            counts = accumulate(counts, batch, _harmonic(batch))
    return m_step(counts, smoothing, valence=False)


def e_step(
    params: Params, *batches: Batch, chart: Chart | None = None
) -> tuple[Float[Array, ""], Params]:
    """The log-likelihood and expected counts of some batches.

    The chart `dependencies.best_parts` gives hard EM, and `headed.expectations` lets
    the prior score whole phrases.
    """
    chart = chart or decoding.chart(None)
    found: Any = np.zeros(()), _zeros(jnp.shape(params.root)[0])
    for batch in batches:
        found = _add(found, batch, *chart(scores(params, batch), batch.lengths))
    return found


@functools.partial(jax.jit, static_argnames="valence")
def m_step(counts: Params, smoothing: ArrayLike = 0, valence: bool = True) -> Params:
    """Relative frequencies. Without `valence`, all words stop at the same odds."""

    def normalise(table: Array) -> Array:
        table = jnp.where(table.any(-1, keepdims=True), table + smoothing, 1)
        return table / table.sum(-1, keepdims=True)

    params = jax.tree.map(normalise, counts)
    if valence:
        return params
    fixed = jnp.broadcast_to(jnp.array(_FIXED_VALENCE), params.valence.shape)
    return params._replace(valence=fixed)


@jax.jit
def log_prior(params: Params, smoothing: ArrayLike) -> Float[Array, ""]:
    """The log prior that smoothing implies; EM raises it plus the log-likelihood."""
    return jnp.stack([_log(table).sum() for table in params]).sum() * smoothing


@jax.jit
def scores(params: Params, batch: Batch) -> Scores:
    """The log weight of each part of each sentence's trees, the prior included."""
    root, attach, valence = map(_log, params)
    tags = jnp.asarray(batch.tags)
    own = Scores(
        arcs=attach[_arc_cells(tags)],
        roots=root[tags],
        stop=valence[..., STOP][tags],
        go=valence[..., GO][tags],
    )
    if batch.prior is None:
        return own
    return Scores._make(
        extra if part is None else part if extra is None else part + extra
        for part, extra in zip(own, batch.prior)
    )


@jax.jit
def accumulate(counts: Params, batch: Batch, marginals: Scores) -> Params:
    """`counts` plus the marginals of parts, summed into the tables that scored them."""
    root, attach, valence = map(jnp.asarray, counts)
    decisions = jnp.stack(jax.tree.leaves([marginals.go, marginals.stop]), axis=-1)
    return Params(
        root.at[batch.tags].add(marginals.roots),
        attach.at[_arc_cells(jnp.asarray(batch.tags))].add(marginals.arcs),
        valence.at[batch.tags].add(decisions),
    )


@jax.jit
def _add(found: tuple, batch: Batch, totals: Array, marginals: Scores) -> tuple:
    return found[0] + totals.sum(), accumulate(found[1], batch, marginals)


def _zeros(tags: int) -> Params:
    return Params(*map(np.zeros, [(tags,), (tags, 2, tags), (tags, 2, 2, 2)]))


def _log(table: ArrayLike) -> Array:
    return jnp.log(jnp.maximum(table, FLOOR))


def _arc_cells(tags: Array) -> tuple[Array, Array, Array]:
    place = jnp.arange(tags.shape[1])
    side = jnp.where(place > place[:, None], RIGHT, LEFT)
    return tags[:, :, None], side, tags[:, None, :]


@jax.jit
def _harmonic(batch: Batch) -> Scores:
    place, lengths = jnp.arange(jnp.shape(batch.tags)[1]), jnp.asarray(batch.lengths)
    word = place < lengths[:, None]
    distance = abs(place - place[:, None])
    is_arc = word[:, :, None] & word[:, None, :] & (distance > 0)
    arcs, roots = -jnp.log1p(distance) + jnp.zeros(is_arc.shape), jnp.zeros(word.shape)
    if batch.prior is not None:
        arcs, roots = arcs + batch.prior.arcs, roots + batch.prior.roots
    unused = jnp.zeros((*word.shape, 2, 2))
    return Scores(
        jax.nn.softmax(arcs, 1, is_arc), jax.nn.softmax(roots, 1, word), unused, unused
    )
