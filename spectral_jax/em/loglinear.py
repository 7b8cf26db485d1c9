"""CCM whose four tables are log-linear in features (Golland et al. 2012).

A long yield is seldom seen twice, so plain CCM can learn nothing about it. Here it
shares weights with all yields that begin or end with the same tags.

Rare yields have no feature of their own. Those with the same first and last tag are
then alike to the model, and are lumped into one row of CCM's table of yields.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax.em import ccm, yields


class Weights(NamedTuple):
    """The log-linear CCM's weight for each feature and class.

    Attributes:
      whole: A frequent yield.
      ends: A yield's first and last tag together.
      first: Its first tag.
      last: Its last tag.
      around: The tags before and after a span, together.
      before: The tag before it.
      after: The tag after it.
    """

    whole: Float[ArrayLike, "frequent 2"]
    ends: Float[ArrayLike, "t t 2"]
    first: Float[ArrayLike, "t 2"]
    last: Float[ArrayLike, "t 2"]
    around: Float[ArrayLike, "t t 2"]
    before: Float[ArrayLike, "t 2"]
    after: Float[ArrayLike, "t 2"]


class Support(NamedTuple):
    """What the log-linear CCM's tables range over.

    Attributes:
      first: Each frequent yield's first tag.
      last: Its last tag.
      lumped: How many rare yields have each first and last tag; at least 1.
    """

    first: Int[ArrayLike, " frequent"]
    last: Int[ArrayLike, " frequent"]
    lumped: Float[ArrayLike, "t t"]


def support(trie: yields.Trie, lumped: Float[ArrayLike, "t t"]) -> Support:
    """The support of the trie's yields, and of `lumped` rare ones."""
    prefix, last = map(np.asarray, trie)
    last = np.where(last < 0, np.shape(lumped)[0] - 1, last)
    origin = np.arange(len(prefix))
    while (longer := prefix[origin] > yields.EMPTY).any():
        origin = np.where(longer, prefix[origin], origin)
    return Support(last[origin], last, np.maximum(lumped, 1))


def lump(batch: ccm.Batch, frequent: int, tags: int) -> ccm.Batch:
    """The batch, with rare yields numbered by their first and last tag."""
    words = np.asarray(batch.tags)
    n = words.shape[1]
    start, extent = np.mgrid[:n, :n]
    ends = words[:, start] * (tags + 1) + words[:, np.minimum(start + extent, n - 1)]
    numbers = np.asarray(batch.yields)
    numbers = np.where(numbers == yields.UNSEEN, frequent + ends, numbers)
    return batch._replace(yields=jnp.asarray(numbers))


def init(support: Support, key: Array | None = None) -> Weights:
    """Weights of 0, under which all trees are equally likely, or else random ones."""
    t = jnp.shape(support.lumped)[0]
    by_tag = [(t, t, 2), (t, 2), (t, 2)]
    shapes = [(jnp.size(support.first), 2), *by_tag, *by_tag]
    if key is None:
        return Weights._make(map(jnp.zeros, shapes))
    keys = jax.random.split(key, len(shapes))
    return Weights._make(0.3 * jax.random.normal(*each) for each in zip(keys, shapes))


@jax.jit
def tables(weights: Weights, support: Support) -> ccm.Params:
    """The parameters of the CCM that these weights define, for `ccm.e_step`."""
    whole, ends, first, last, around, before, after = map(jnp.asarray, weights)
    by_ends = ends + first[:, None] + last
    frequent = whole + by_ends[support.first, support.last]
    rare = by_ends + jnp.log(support.lumped)[..., None]
    return ccm.Params(
        jax.nn.log_softmax(jnp.concat([frequent, rare.reshape(-1, 2)]), axis=0),
        jax.nn.log_softmax(around + before[:, None] + after, axis=(0, 1)),
    )


def gradient(weights: Weights, support: Support, counts: ccm.Params) -> Weights:
    """The marginal likelihood's gradient, from the E-step's counts at these weights.

    It is also the gradient of what an M-step would maximise (Berg-Kirkpatrick et al.
    2010), so the chart need not be differentiated again.
    """
    return jax.grad(lambda at: ccm.log_joint(tables(at, support), counts))(weights)


@jax.jit
def penalised(
    weights: Weights,
    support: Support,
    counts: ccm.Params,
    l2: ArrayLike,
    words: ArrayLike,
) -> tuple[Float[Array, ""], Weights]:
    """The L2 penalty, and the penalised likelihood's gradient per word."""
    slope = gradient(weights, support, counts)
    return (
        jnp.stack([jnp.square(each).sum() for each in weights]).sum() * l2 / 2,
        jax.tree.map(lambda g, w: (g - l2 * w) / words, slope, weights),
    )
