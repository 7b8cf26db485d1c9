"""The constituent-context model (Klein and Manning 2002).

A binary tree is drawn uniformly. Every span, the empty ones included, then emits its
*yield* (its tags) and its *context* (the tags before and after it), from one pair of
tables if it is in the tree and from another if it is not.

>>> from spectral_jax import batching
>>> rows = [[0, 1, 2], [0, 1]]
>>> trie, padded = yields.collect(rows), batching.Batch([0, 1], n=3, size=2)
>>> numbers, = yields.number(trie, rows, [padded])
>>> batch = Batch(padded.pad(rows), jnp.array([3, 2]), numbers)
>>> _, counts = e_step(init("split", [batch], len(trie.last), tags=3), batch)
>>> round(float(counts.yields[:, CONSTITUENT].sum()))  # 5 spans and 3
8
"""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from spectral_jax.charts import spans
from spectral_jax.em import yields

CONSTITUENT, DISTITUENT = 0, 1
SMOOTHING = (2.0, 8.0)
"""Counts added to each yield and context, as a constituent and as a distituent."""


class Params(NamedTuple):
    """Log probabilities given `CONSTITUENT` or `DISTITUENT`, or expected counts.

    Attributes:
      yields: `[yield, class]`.
      contexts: `[tag before, tag after, class]`; the last tag is the boundary.
    """

    yields: Float[ArrayLike, "yields 2"]
    contexts: Float[ArrayLike, "t t 2"]


class Batch(NamedTuple):
    """Padded sentences, their spans' yield numbers, and any log prior on the spans."""

    tags: Int[ArrayLike, "b n"]
    lengths: Int[ArrayLike, " b"]
    yields: Int[ArrayLike, "b n n"]
    prior: Float[ArrayLike, "b n n"] | None = None


def init(
    start: str,
    batches: Iterable[Batch],
    yields: int,
    tags: int,
    smoothing: tuple = SMOOTHING,
    key: Array | None = None,
) -> Params:
    """Parameters to begin from; only `random` needs the key.

    `split` is an M-step on `split_marginals`. Under `uniform`, the first E-step finds
    all trees equally likely.
    """
    counts = split_counts(batches if start == "split" else [], yields, tags)
    if start == "random":
        assert key is not None
        keys = Params(*jax.random.split(key))
        draw = lambda key, zeros: jax.random.exponential(key, zeros.shape)  # noqa: E731
        return m_step(jax.tree.map(draw, keys, counts), (0.5, 0.5))
    return m_step(counts, smoothing)


def split_counts(batches: Iterable[Batch], yields: int, tags: int) -> Params:
    """The expected counts under `split_marginals`."""
    counts = zeros(Params(np.zeros((yields, 2)), np.zeros((tags + 1, tags + 1, 2))))
    for batch in batches:
        counts = _accumulate_in_place(counts, batch, split_marginals(batch))
    return counts


def e_step(params: Params, *batches: Batch) -> tuple[Float[Array, ""], Params]:
    """The log-likelihood and expected counts of some batches."""
    found = zeros((np.zeros(()), params))
    for batch in batches:
        shared, ratios = scores(params, batch)
        found = _add(found, batch, shared, *spans.expectations(ratios, batch.lengths))
    return found


@jax.jit
def m_step(counts: Params, smoothing: tuple = SMOOTHING) -> Params:
    """Smoothed relative frequencies, within each table and class."""

    def normalise(table: Array) -> Array:
        table += jnp.array(smoothing)
        return jnp.log(table) - jnp.log(table.reshape(-1, 2).sum(0))

    return jax.tree.map(normalise, counts)


@jax.jit
def log_prior(params: Params, smoothing: tuple = SMOOTHING) -> Float[Array, ""]:
    """The log prior that smoothing implies; EM raises it plus the log-likelihood."""
    return log_joint(
        params, jax.tree.map(lambda x: jnp.full_like(x, jnp.array(smoothing)), params)
    )


@jax.jit
def log_joint(params: Params, counts: Params) -> Float[Array, ""]:
    """The log probability of emitting each yield and context that many times."""
    return jnp.stack([jnp.multiply(*pair).sum() for pair in zip(params, counts)]).sum()


@jax.jit
def scores(
    params: Params, batch: Batch
) -> tuple[Float[Array, " b"], Float[Array, "b n n"]]:
    """The part of log P(sentence, tree) that all trees share, and each span's score.

    The first treats every span as a distituent. The second is the log odds ratio
    that turns a span into a constituent, plus the batch's prior.
    """
    of_yield, of_context = map(jnp.asarray, params)
    (is_span, context), (is_gap, gap_context) = _contexts(batch, len(of_context) - 1)
    emitted = of_yield[batch.yields] + of_context[context]
    empty = of_yield[yields.EMPTY] + of_context[gap_context]
    shared = (
        emitted[..., DISTITUENT].sum((1, 2), where=is_span)
        + empty[..., DISTITUENT].sum(1, where=is_gap)
        - _log_tree_count(jnp.asarray(batch.lengths), is_span.shape[1])
    )
    ratios = emitted[..., CONSTITUENT] - emitted[..., DISTITUENT]
    return shared, ratios if batch.prior is None else ratios + batch.prior


@jax.jit
def zeros(like: Any) -> Any:
    """Zeros in the shapes of some parameters, to add counts to."""
    return jax.tree.map(jnp.zeros_like, like)


@jax.jit
def accumulate(
    counts: Params, batch: Batch, marginals: Float[Array, "b n n"]
) -> Params:
    """`counts` plus those of a batch whose spans have these marginals."""
    of_yield, of_context = map(jnp.asarray, counts)
    (is_span, context), (is_gap, gap_context) = _contexts(batch, len(of_context) - 1)
    classes = jnp.stack([marginals, jnp.maximum(is_span - marginals, 0)], axis=-1)
    of_yield = of_yield.at[batch.yields].add(classes)
    of_context = of_context.at[context].add(classes)
    return Params(
        of_yield.at[yields.EMPTY, DISTITUENT].add(is_gap.sum()),
        of_context.at[*gap_context, DISTITUENT].add(is_gap),
    )


@jax.jit
def split_marginals(batch: Batch) -> Float[Array, "b n n"]:
    """Each span's chance when a sentence is cut at a uniform place, recursively."""
    n, lengths = jnp.shape(batch.tags)[1], jnp.asarray(batch.lengths)
    start, width = jnp.ogrid[:n, 1 : n + 1]
    edges = (start == 0) + 1 * (start + width == lengths[:, None, None])
    chance = jnp.select(
        [edges == 2, edges == 1], [1, 1 / width], 2 / (width**2 + width)
    )
    return jnp.where(_is_span(n, lengths), chance, 0)


_accumulate_in_place = jax.jit(accumulate, donate_argnames="counts")


@functools.partial(jax.jit, donate_argnames="found")
def _add(
    found: tuple, batch: Batch, shared: Array, totals: Array, marginals: Array
) -> tuple[Array, Params]:
    """The sums with one more batch; in place, which spares copying all the yields."""
    return found[0] + (shared + totals).sum(), accumulate(found[1], batch, marginals)


def _contexts(batch: Batch, boundary: int) -> tuple[tuple, tuple]:
    """For spans and then for gaps: which exist, and the tags before and after them."""
    tags, lengths = jnp.asarray(batch.tags), jnp.asarray(batch.lengths)
    n = tags.shape[1]
    tags = jnp.where(jnp.arange(n) < lengths[:, None], tags, boundary)
    framed = jnp.pad(tags, ((0, 0), (1, 1)), constant_values=boundary)
    before, after = framed[:, :-1], framed[:, 1:]
    start, width = np.mgrid[:n, 1 : n + 1]
    around = before[:, start], after[:, np.minimum(start + width, n)]
    is_gap = (jnp.arange(n + 1) <= lengths[:, None]) & (lengths[:, None] > 0)
    return (_is_span(n, lengths), around), (is_gap, (before, after))


def _is_span(n: int, lengths: Array) -> Bool[Array, "b n n"]:
    """Which spans, by their start and their width less one, end within the sentence."""
    start, extent = np.ogrid[:n, :n]
    return lengths[:, None, None] > start + extent


def _log_tree_count(lengths: Array, n: int) -> Array:
    # Catalan numbers: a word more multiplies the count by (4w - 2) / (w + 1).
    words = np.arange(1, n)
    table = np.cumsum(np.log([1, 1, *((4 * words - 2) / (words + 1))]))
    return jnp.asarray(table, jnp.float32)[lengths]
