"""CCM whose four tables are log-linear in features (Golland et al. 2012).

A long yield is seldom seen twice, so plain CCM can learn nothing about it. Here it
shares weights with all yields that begin or end with the same tags.

Rare yields have no feature of their own. Those with the same first and last tag are
then alike to the model, and are lumped into one row of CCM's table of yields.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from spectral_jax.em import ccm, parameters, yields
from spectral_jax.em.parameters import Support, Weights


def support(trie: yields.Trie, lumped: Float[ArrayLike, "t t"]) -> Support:
    """The support of the trie's yields, and of `lumped` rare ones."""
    prefix, last = map(np.asarray, trie)
    last = np.where(last < 0, np.shape(lumped)[0] - 1, last)
    origin = np.arange(len(prefix))
    while (longer := prefix[origin] > yields.EMPTY).any():
        origin = np.where(longer, prefix[origin], origin)
    return Support(last[origin], last, np.maximum(lumped, 1))


def lump(batch: ccm.Batch, frequent: int, tags: int) -> ccm.Batch:
    """Renumbers the yields that the trie lacks by their first and last tag."""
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
    of_yields, of_contexts = parameters.logits(weights, support)
    return ccm.Params(
        jax.nn.log_softmax(of_yields, axis=0),
        jax.nn.log_softmax(of_contexts, axis=(0, 1)),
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
