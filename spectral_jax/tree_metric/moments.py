"""Second moments of word pairs, summed by their two tags and the gap between them.

One outer product for each pair would be slow. So pairs are sorted by their tags and
their left word. Those that share all three add up their right vectors first, and then
the rows of one tag pair go through one matrix product. The sorting works on NumPy's
arrays, where it is fastest on a CPU, and on JAX's, where it can be traced.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Integer

_ROW = 8
"""The most pairs in a row, which has one left word."""
_TILE = 64
"""The most rows in a tile, which has one tag pair."""


class Tokens(NamedTuple):
    """A corpus end to end; `following` counts the words left in each one's sentence.

    Padding has a negative count.
    """

    words: Integer[Array | np.ndarray, " tokens"]
    tags: Integer[Array | np.ndarray, " tokens"]
    following: Integer[Array | np.ndarray, " tokens"]


class Moments(NamedTuple):
    """Sums of outer products, and the number of word pairs behind each."""

    sums: Float[Array | np.ndarray, "*buckets p p"]
    counts: Int[Array | np.ndarray, "*buckets"]


class Tiles(NamedTuple):
    """Sorted word pairs; a tile's row `r` has those in `bounds[r]:bounds[r + 1]`."""

    first: Int[Array | np.ndarray, " pairs"]
    bounds: Int[Array | np.ndarray, "tiles rows_and_one"]
    bucket: Int[Array | np.ndarray, " tiles"]


def tokens_of(
    words: Int[ArrayLike, "b n"],
    tags: Int[ArrayLike, "b n"],
    lengths: Int[ArrayLike, " b"],
) -> Tokens:
    """Padded sentences end to end. One of a single word has no pair, so is left out."""
    lengths = jnp.where(jnp.greater(lengths, 1), jnp.asarray(lengths, int), 0)
    following = (lengths[:, None] - 1 - jnp.arange(jnp.shape(words)[1])).ravel()
    words, tags = (
        jnp.where(following < 0, 0, jnp.ravel(x).astype(int)) for x in (words, tags)
    )
    return Tokens(words, tags, following)


def of(
    tokens: Tokens, vectors: Float[ArrayLike, "v p"], *, num_tags: int, max_gap: int
) -> Moments:
    """The moments at `[left tag, right tag, gap]`; gap 0 pairs a word with itself."""
    t, p, first = num_tags, jnp.shape(vectors)[1], jnp.argsort(tokens.words)
    padded = jnp.pad(vectors, ((0, 1), (0, 0)))
    buckets = jnp.arange(t * t).reshape(t, t)
    nothing = Moments(
        jnp.zeros((t * t, p, p), jnp.result_type(vectors, jnp.float32)),
        jnp.zeros(t * t, int),
    )

    @jax.checkpoint
    def at_gap(gap: Array) -> Moments:
        own = tiles(jax.tree.map(jnp.asarray, tokens), first, gap, buckets)
        return add(nothing, padded, tokens.words, gap, own)

    return jax.tree.map(
        lambda x: jnp.moveaxis(x.reshape(-1, t, t, *x.shape[2:]), 0, 2),
        jax.lax.map(at_gap, jnp.arange(max_gap + 1)),
    )


def tiles(
    tokens: Tokens,
    first: Int[Array | np.ndarray, " pairs"],
    gap: Int[ArrayLike, ""],
    buckets: Integer[Array | np.ndarray, "t t"],
) -> Tiles:
    """Lays out the pairs `(j, j + gap)` for `j` in `first`, best ordered by word.

    A pair goes to `buckets[tag j, tag j + gap]`, or past them all if it is not within
    one sentence.
    """
    xp, t = first.__array_namespace__(), len(buckets)
    pair = tokens.tags.take(first).astype(np.int32) * t
    pair += tokens.tags.take(first + gap, mode="clip")
    bucket = buckets.take(pair, mode="clip")
    bucket = xp.where(tokens.following.take(first) < gap, buckets.max() + 1, bucket)
    order = xp.argsort(bucket, stable=True)
    first, bucket = first.take(order), bucket.take(order)
    left = tokens.words.take(first)
    rows = _cut((bucket[1:] != bucket[:-1]) | (left[1:] != left[:-1]), _ROW, len(first))
    bucket = bucket.take(rows[:-1], mode="clip")
    ends = _cut(bucket[1:] != bucket[:-1], _TILE, min(t * t + 1, len(bucket)))
    own = xp.minimum(ends[:-1, None] + xp.arange(_TILE + 1), ends[1:, None])
    return Tiles(first, rows.take(own), bucket.take(ends[:-1], mode="clip"))


def add(
    moments: Moments,
    vectors: Float[ArrayLike, "v p"],
    words: Int[ArrayLike, " tokens"],
    gap: Int[ArrayLike, ""],
    tiles: Tiles,
) -> Moments:
    """Adds each pair's `w_j w_kᵀ` to its bucket, if `moments` has such a bucket.

    The last of `vectors` must be all zeros; it fills up the rows.
    """
    start, stop = tiles.bounds[:, :-1], tiles.bounds[:, 1:]
    table = jnp.asarray(vectors, moments.sums.dtype)
    # Each row's left word, and then its right words.
    slot = np.arange(-1, _ROW)[:, None, None]
    pair, zero = start + np.maximum(slot, 0), len(table) - 1
    word = _take(words, _take(tiles.first, pair) + gap * (slot >= 0))
    left, *rights = (
        table.at[own].get(mode="promise_in_bounds", wrap_negative_indices=False)
        for own in jnp.where(pair < stop, jnp.clip(word, 0, zero), zero)
    )
    right = sum(rights[1:], rights[0])
    products = jnp.einsum("trp,trq->tpq", left, right, precision="highest")
    sums, counts = (jnp.asarray(each).at[tiles.bucket] for each in moments)
    return Moments(
        sums.add(products, mode="drop"),
        counts.add(
            (stop[:, -1] - start[:, 0]).astype(moments.counts.dtype), mode="drop"
        ),
    )


def _take(table: ArrayLike, indices: ArrayLike) -> Array:
    return jnp.asarray(table).at[indices].get(mode="clip", wrap_negative_indices=False)


def _cut(changes: Bool[Any, " items"], width: int, groups: int) -> Int[Any, " bounds"]:
    """Bounds of runs of at most `width` items, with no change from one to the next.

    Tracing needs a fixed size, so JAX gets room for `groups - 1` changes.
    """
    n = len(changes) + 1
    regular = np.zeros(n + 1, bool)
    regular[::width] = regular[n] = True
    if isinstance(changes, np.ndarray):
        return np.flatnonzero(regular | np.pad(changes, 1))
    size = min(n, groups + n // width) + 1
    return jnp.flatnonzero(regular | jnp.pad(changes, 1), size=size, fill_value=n)
