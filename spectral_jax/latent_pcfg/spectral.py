"""The spectral estimator (Cohen et al. 2012, figure 4): means of projected features.

Every node of every tree is a sample. Drawing one node per tree, as the figure does,
would weight nodes by 1 / tree size, which ties the inside to the outside.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from spectral_jax import batching, parallel
from spectral_jax.columns import ragged
from spectral_jax.latent_pcfg import grammar, lexicon, tiling
from spectral_jax.latent_pcfg.projection import Projections
from spectral_jax.latent_pcfg.treebank import Treebank

_RULE_PRIORS = (3.0, 12.0, 30.0)
"""A cumulant of order k keeps √n / (√n + prior[k]) of its value, after n uses."""

_TILE, _RULES = 32, 64
"""The uses of one rule that are summed in a step, and the most rules in a batch."""


def estimate(
    bank: Treebank,
    tensor_of: Int[np.ndarray, " r"],
    nodes: Projections,
    smoothing: float,
) -> grammar.States:
    """Equations 2 to 4, divided by the probabilities of the plain PCFG."""
    tensor, (y, z) = grammar.tensor_of_nodes(bank, tensor_of), map(np.asarray, nodes)
    uses = ragged.members(
        np.where(tensor > 0, tensor, -1), int(tensor_of.max(initial=0)) + 1
    )
    sizes = np.array(list(map(len, uses)))
    needs = -(-sizes[None] // _TILE)
    tiles = batching.rounded_up(int(needs.max()) + 1, 128, digits=2)
    tensors = np.empty((len(uses), *[y.shape[1]] * 3), np.float32)

    def average(run: slice) -> None:
        first, rule = tiling.tiles(sizes[run], _TILE, tiles)
        node = np.full((tiles, _TILE), -1)
        node.flat[ragged.ranges(first, sizes[run])[1]] = np.concatenate(uses[run])
        children = y.take(bank.left[node], axis=0), y.take(bank.right[node], axis=0)
        parent = z.take(node, axis=0) * (bank.weight[node] * (node >= 0))[..., None]
        with jax.enable_x64(True):
            found = rule_tensors(rule, parent, *children, smoothing)
        tensors[run] = np.asarray(found)[: len(first)]

    list(parallel.imap(average, tiling.runs(needs, [tiles - 1], _RULES)))
    entries, used = lexicon.entries(bank)
    tokens, roots, neutral = slice(len(used)), bank.roots, np.eye(y.shape[1])[0]
    words = ragged.sums(used, z[tokens], len(entries.count), bank.weight[tokens])
    words /= entries.count[:, None]
    sums = ragged.sums(
        bank.symbol[roots], y[roots], len(bank.symbols), bank.weight[roots]
    )
    root = grammar.root_vectors(bank, sums, neutral, smoothing)
    return grammar.States(tensors, words, neutral, root)


@jax.jit
def rule_tensors(
    rule: Int[Array, " tiles"],
    parent: Float[Array, "tiles uses m"],
    left: Float[Array, "tiles uses m"],
    right: Float[Array, "tiles uses m"],
    smoothing: Any,
) -> Float[Array, "rules m m m"]:
    """Each rule's smoothed mean of z ⊗ y ⊗ y; the PCFG's tensor for one without uses.

    A tile holds uses of one rule. Their weights are folded into the parents' z.
    """

    def add(total: Array, tile: Any) -> tuple[Array, None]:
        rule, parent, left, right = tile
        pairs = left[:, :, None].astype(total.dtype) * right[:, None, :]
        found = jnp.einsum("ei,ejk->ijk", parent, pairs, precision="highest")
        return total.at[rule].add(found), None

    sums = jnp.zeros((_RULES, *[parent.shape[-1]] * 3), parent.dtype)
    sums = jax.lax.scan(add, sums, (rule, parent, left, right))[0]
    return jax.vmap(_smooth, (0, None))(sums, smoothing)


def _smooth(total: Array, smoothing: Array) -> Array:
    """Splits E[z ⊗ y ⊗ y] into cumulants, and shrinks the higher orders more.

    Dimension 0 is constant, so the tensor's corner is the count, its edges are means
    and its faces pair moments.
    """
    count = jnp.where(total[0, 0, 0] > 0, total[0, 0, 0], 1)
    moments = (total / count).at[0, 0, 0].set(1)
    means = moments[:, 0, 0], moments[0, :, 0], moments[0, 0, :]
    covariances = (
        moments[0] - jnp.outer(means[1], means[2]),
        moments[:, 0] - jnp.outer(means[0], means[2]),
        moments[:, :, 0] - jnp.outer(means[0], means[1]),
    )

    def lower_orders(first: Any, second: Any) -> Array:
        a, b, c = ((first * mean).at[0].set(1) for mean in means)
        bc, ac, ab = (second * each for each in covariances)
        return (
            a[:, None, None] * (jnp.outer(b, c) + bc)
            + b[:, None] * ac[:, None]
            + ab[..., None] * c
        )

    keep = [count**0.5 / (count**0.5 + smoothing * prior) for prior in _RULE_PRIORS]
    return lower_orders(keep[0], keep[1]) + keep[2] * (moments - lower_orders(1.0, 1.0))
