"""Second moments of word pairs, summed by their two tags and the gap between them.

One outer product for each pair would be slow. So the pairs are sorted by their tags,
and a tile of pairs with the same tags goes through one matrix product.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, Integer

_TILE = 128
"""The word pairs in one matrix product."""


class FlatCorpus(NamedTuple):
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


def tokens_of(
    words: Int[ArrayLike, "b n"],
    tags: Int[ArrayLike, "b n"],
    lengths: Int[ArrayLike, " b"],
) -> FlatCorpus:
    """The tokens of padded sentences. A lone word has no pair, so it is left out."""
    lengths = jnp.where(jnp.greater(lengths, 1), jnp.asarray(lengths, int), 0)
    following = (lengths[:, None] - 1 - jnp.arange(jnp.shape(words)[1])).ravel()
    words, tags = (
        jnp.where(following < 0, 0, jnp.ravel(x).astype(int)) for x in (words, tags)
    )
    return FlatCorpus(words, tags, following)


def of(
    tokens: FlatCorpus, vectors: Float[ArrayLike, "v p"], *, num_tags: int, max_gap: int
) -> Moments:
    """The moments at `[left tag, right tag, gap]`; gap 0 pairs a word with itself."""
    t = num_tags
    buckets = jnp.arange(t * t).reshape(t, t)
    found = by_bucket(tokens, vectors, buckets, size=t * t, max_gap=max_gap)
    return jax.tree.map(lambda x: x.reshape(t, t, *x.shape[1:]), found)


@jax.jit(static_argnames=("size", "max_gap"))
def by_bucket(
    tokens: FlatCorpus,
    vectors: Float[ArrayLike, "v p"],
    buckets: Integer[Array | np.ndarray, "t t"],
    *,
    size: int,
    max_gap: int,
) -> Moments:
    """The moments at `[buckets[left tag, right tag], gap]`, for `size` buckets."""
    words, tags, following = (x.astype(int) for x in tokens)
    vectors = jnp.asarray(vectors, jnp.result_type(vectors, jnp.float32))

    @jax.checkpoint
    def at_gap(gap: Array) -> Moments:
        left, right = vectors[words], vectors[jnp.roll(words, -gap)]
        bucket = jnp.where(following >= gap, buckets[tags, jnp.roll(tags, -gap)], size)
        return _outer_sums(left, right, bucket.astype(int), size)

    by_gap = jax.lax.map(at_gap, jnp.arange(max_gap + 1))
    return jax.tree.map(lambda x: x.swapaxes(0, 1), by_gap)


def _outer_sums(left: Array, right: Array, bucket: Array, size: int) -> Moments:
    """For each bucket, the sum of `outer(left[j], right[j])` over its pairs `j`."""
    order, counts = jnp.argsort(bucket), jnp.bincount(bucket, length=size)
    tiles, room = -(-counts // _TILE), len(bucket) // _TILE + min(size, len(bucket))
    owner = jnp.repeat(jnp.arange(size), tiles, total_repeat_length=room)
    tile = jnp.arange(room) - (tiles.cumsum() - tiles)[owner]
    place = tile[:, None] * _TILE + jnp.arange(_TILE)
    pairs = order[(counts.cumsum() - counts)[owner, None] + place]
    is_filled = (place < counts[owner, None])[..., None]
    left, right = (jnp.where(is_filled, x[pairs], 0) for x in (left, right))
    products = jnp.einsum("tjp,tjq->tpq", left, right, precision="highest")
    return Moments(jax.ops.segment_sum(products, owner, size), counts)
