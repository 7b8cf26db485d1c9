"""The spectral estimator (Cohen et al. 2012, figure 4): means of projected features.

Every node of every tree is a sample. Drawing one node per tree, as the figure does,
would weight nodes by 1 / tree size, which ties the inside to the outside.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from spectral_jax import parallel
from spectral_jax.latent_pcfg import grammar, lexicon, ragged
from spectral_jax.latent_pcfg.projection import Projections
from spectral_jax.latent_pcfg.treebank import Treebank

_RULE_PRIORS = (3.0, 12.0, 30.0)
"""A cumulant of order k keeps √n / (√n + prior[k]) of its value, after n uses."""

_TILE = 64
"""Uses of one rule that are summed in one step."""


def estimate(
    bank: Treebank,
    tensor_of: Int[np.ndarray, " r"],
    nodes: Projections,
    smoothing: float,
) -> grammar.States:
    """Equations 2 to 4, divided by the probabilities of the plain PCFG."""
    tensor, (y, z) = grammar.tensor_of_nodes(bank, tensor_of), map(np.asarray, nodes)
    uses = np.argsort(tensor, kind="stable")[np.count_nonzero(tensor < 1) :]
    sizes = np.bincount(tensor[uses], minlength=1)
    tiles = ragged.rounded(len(sizes) + len(uses) // _TILE + 1, 64)
    first, rule = ragged.tiles(sizes, _TILE, tiles)
    slots = ragged.ranges(first, sizes)[1]
    family = np.zeros((3, tiles * _TILE), np.int32)
    weight = np.zeros(family.shape[1])
    family[:, slots] = uses, bank.left[uses], bank.right[uses]
    weight[slots] = bank.weight[uses]
    tiled = rule, weight.reshape(-1, _TILE), *family.reshape(3, -1, _TILE)
    with jax.enable_x64(True):
        tensors = rule_tensors(
            nodes, tiled, smoothing, rules=ragged.rounded(len(sizes), 32)
        )
    entries, used = lexicon.entries(bank)
    weighted = z[bank.leaves] * bank.weight[bank.leaves, None]
    words = ragged.sums(used, weighted, len(entries.count)) / entries.count[:, None]
    neutral = np.eye(y.shape[1])[0]
    weighted = y[bank.roots] * bank.weight[bank.roots, None]
    sums = ragged.sums(bank.symbol[bank.roots], weighted, len(bank.symbols))
    root = grammar.root_vectors(bank, sums, neutral, smoothing)
    return grammar.States(np.asarray(tensors)[: len(sizes)], words, neutral, root)


@functools.partial(parallel.jit, static_argnames="rules")
def rule_tensors(
    nodes: Projections, uses: Any, smoothing: Any, *, rules: int
) -> Float[Array, "rules m m m"]:
    """Each rule's smoothed mean of z ⊗ y ⊗ y; the PCFG's tensor for one without uses.

    `uses` holds the rule of each tile, and its weights, parents and two children. The
    tiles of a rule follow each other.
    """
    (y, z), m = nodes, nodes.y.shape[1]

    def add(state: Any, tile: Any) -> tuple[Any, None]:
        (tensors, total, previous), (rule, weight, parent, left, right) = state, tile
        pairs = y[left, :, None].astype(weight.dtype) * y[right, None, :]
        above = weight[:, None] * z[parent]
        found = jnp.einsum("ei,ejk->ijk", above, pairs, precision="highest")
        total = total * (rule == previous) + found
        smoothed = _smooth(total, smoothing).astype(tensors.dtype)
        return (tensors.at[rule].set(smoothed), total, rule), None

    tensors = jnp.zeros((rules, m, m, m), y.dtype).at[:, 0, 0, 0].set(1)
    start = tensors, jnp.zeros((m, m, m), uses[1].dtype), uses[0][0]
    return jax.lax.scan(add, start, uses)[0][0]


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
