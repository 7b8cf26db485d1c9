"""The spectral estimator (Cohen et al. 2012, figure 4): one SVD per symbol, then means.

Two departures from the figure keep its guarantees. Every node of every tree is a
sample: drawing one node per tree would weight nodes by 1 / tree size, which ties the
inside to the outside. And the features are centred, with a constant as the first latent
dimension, so `m = 1` is exactly the treebank PCFG and smoothing shrinks towards it.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from spectral_jax import parallel
from spectral_jax.errors import InputError
from spectral_jax.latent_pcfg import features, grammar, lexicon, ragged
from spectral_jax.latent_pcfg.treebank import Treebank

_KAPPA = 10.0
"""A feature is scaled by 1 / sqrt(count + κ), which roughly whitens the indicators."""

_SMALLEST_SINGULAR_VALUE = 1e-4
_OVERSAMPLING, _POWER_ITERATIONS = 6, 3
_RULE_PRIORS = (3.0, 12.0, 30.0)
"""A cumulant of order k keeps √n / (√n + prior[k]) of its value, after n uses."""

_CHUNK, _TILE = 512, 32
"""Nodes handled in one step; features of one symbol, or uses of one rule, in a tile."""


class Indicators(NamedTuple):
    """The paper's φ or ψ of every node. Each symbol has tiles of features of its own.

    Attributes:
      feature: The features that each node has, counted through all tiles.
      scale: Each feature's value where it is present; 0 for padding.
      mean: Its mean over the nodes of its symbol.
      symbol: The symbol of each tile.
    """

    feature: Int[Array | np.ndarray, "chunks nodes templates"]
    scale: Float[Array | np.ndarray, "tiles features"]
    mean: Float[Array | np.ndarray, "tiles features"]
    symbol: Int[Array | np.ndarray, " tiles"]


class Projections(NamedTuple):
    """The paper's Y and Z, with Σ folded in: within a symbol the mean of y zᵀ is I."""

    y: Float[Array | np.ndarray, "nodes m"]
    z: Float[Array | np.ndarray, "nodes m"]


def project(
    bank: Treebank, view: features.View, m: int, noise: float, rng: np.random.Generator
) -> Projections:
    """Reduces each node's features to `m` numbers a side; unused dimensions stay zero.

    `noise` is the deviation of a random log scale for each feature, which gives the
    perturbed models of Narayan and Cohen (2015).
    """
    size = _rounded(len(bank.symbol), 2 * _CHUNK)
    if m == 1:
        return Projections(*np.ones((2, size, 1), np.float32))
    sides = [_checked(side(bank), len(bank.symbol)) for side in view]
    members = ragged.members(bank.symbol, len(bank.symbols))
    counted: tuple[list, list] = [], []
    starts = []
    for nodes in members:
        for templates, found in zip(sides, counted):
            found.append(_count(templates, nodes, bank.weight[nodes], noise, rng))
        rows, columns = (len(found[-1][1]) for found in counted)
        starts.append(
            rng.standard_normal((columns, min(m - 1 + _OVERSAMPLING, rows, columns)))
        )
    (phi, _), (psi, first) = (_tiled(found, members, size) for found in counted)
    del sides, counted
    start = np.zeros((psi.scale.size, m - 1 + _OVERSAMPLING))
    for row, each in zip(first, starts):
        start[row : row + len(each), : each.shape[1]] = each
    symbol, weight = (
        np.pad(each, (0, size - len(each))).reshape(-1, _CHUNK)
        for each in (bank.symbol, bank.weight)
    )
    mass = bank.counts(bank.symbol, _rounded(len(bank.symbols), 32))
    # The Gram matrices square the singular values, which 32 bits could not resolve.
    with jax.enable_x64(True):
        return jax.device_get(projections(phi, psi, symbol, weight, mass, start, m=m))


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
    first, owner = _tiles(sizes)
    slots = ragged.ranges(first, sizes)[1]
    family = np.zeros((3, len(owner) * _TILE), np.int32)
    weight = np.zeros(family.shape[1])
    family[:, slots] = uses, bank.left[uses], bank.right[uses]
    weight[slots] = bank.weight[uses]
    tiled = owner, weight.reshape(-1, _TILE), *family.reshape(3, -1, _TILE)
    with jax.enable_x64(True):
        tensors = rule_tensors(nodes, tiled, smoothing, rules=_rounded(len(sizes), 32))
    entries, used = lexicon.entries(bank)
    weighted = z[bank.leaves] * bank.weight[bank.leaves, None]
    words = ragged.sums(used, weighted, len(entries.count)) / entries.count[:, None]
    neutral = np.eye(y.shape[1])[0]
    weighted = y[bank.roots] * bank.weight[bank.roots, None]
    sums = ragged.sums(bank.symbol[bank.roots], weighted, len(bank.symbols))
    root = grammar.root_vectors(bank, sums, neutral, smoothing)
    return grammar.States(np.asarray(tensors)[: len(sizes)], words, neutral, root)


@functools.partial(parallel.jit, static_argnames="m")
def projections(
    phi: Indicators,
    psi: Indicators,
    symbol: Int[Array, "chunks nodes"],
    weight: Float[Array, "chunks nodes"],
    mass: Float[Array, " s"],
    start: Float[Array, "features k"],
    *,
    m: int,
) -> Projections:
    """The SVD of every symbol's centred Ω at once, by randomised subspace iteration.

    Args:
      phi: The inside features.
      psi: The outside features.
      symbol: Each node's symbol.
      weight: How many times each node counts; 0 for padding.
      mass: The sum of each symbol's weights.
      start: At least `m - 1` random vectors over the outside features.
      m: The number of states.
    """
    divisor = jnp.where(mass > 0, mass, 1)[:, None]

    def gather(side: Indicators, basis: Array) -> Any:
        """The function from a chunk to its nodes' centred features times `basis`."""
        means = _einsum("tf,tfk->tk", side.mean, basis)
        mean = jax.ops.segment_sum(means, side.symbol, len(mass))
        flat = (basis * side.scale[..., None]).reshape(side.scale.size, -1)
        return lambda i: (
            sum(_rows(flat, at) for at in side.feature[i].T) - mean[symbol[i]]
        )

    def covary(side: Indicators, other: Indicators, basis: Array) -> Array:
        """Ω or its transpose times `basis`, without forming Ω."""
        values = gather(other, basis)

        def add(i: Array, total: Array) -> Array:
            return total.at[side.feature[i]].add(
                (weight[i, :, None] * values(i))[:, None]
            )

        total = jnp.zeros((side.scale.size, basis.shape[-1]), basis.dtype)
        total = jax.lax.fori_loop(0, len(weight), add, total)
        return total.reshape(*side.scale.shape, -1) * side.scale[..., None]

    def iterate(v: Array, _: None) -> tuple[Array, Any]:
        u = _thin_svd(covary(phi, psi, v), phi.symbol, len(mass))[0]
        v, singular, rotation = _thin_svd(covary(psi, phi, u), psi.symbol, len(mass))
        return v, (_einsum("tfi,tij->tfj", u, rotation[phi.symbol]), singular)

    v = start.reshape(*psi.scale.shape, -1)
    v, (u, singular) = jax.lax.scan(iterate, v, length=_POWER_ITERATIONS + 1)
    below, above = gather(phi, u[-1, ..., : m - 1]), gather(psi, v[..., : m - 1])
    singular = singular[-1, :, : m - 1]
    squares = jax.lax.fori_loop(
        0,
        len(weight),
        lambda i, total: total.at[symbol[i]].add(weight[i, :, None] * below(i) ** 2),
        jnp.zeros_like(singular),
    )
    spread = jnp.sqrt(jnp.where(singular > 0, squares / divisor, 1))
    scales = (singular > 0) / spread, spread * divisor * _inverse(singular)

    def both(i: Array) -> list[Array]:
        found = below(i) * scales[0][symbol[i]], above(i) * scales[1][symbol[i]]
        widths = (0, 0), (1, 0)
        return [jnp.pad(x, widths, constant_values=1).astype("float32") for x in found]

    y, z = jax.lax.map(both, jnp.arange(len(weight)))
    return Projections(y.reshape(-1, m), z.reshape(-1, m))


@functools.partial(parallel.jit, static_argnames="rules")
def rule_tensors(
    nodes: Projections, uses: Any, smoothing: Any, *, rules: int
) -> Float[Array, "rules m m m"]:
    """Each rule's smoothed mean of z ⊗ y ⊗ y; the PCFG's tensor if it has no uses.

    `uses` holds the rule of each tile, and its weights, parents and two children.
    """
    (y, z), m = nodes, nodes.y.shape[1]

    def add(total: Array, tile: Any) -> tuple[Array, None]:
        rule, weight, parent, left, right = tile
        pairs = y[left, :, None].astype(weight.dtype) * y[right, None, :]
        found = _einsum("ei,ejk->ijk", weight[:, None] * z[parent], pairs)
        return total.at[rule].add(found), None

    sums = jax.lax.scan(add, jnp.zeros((rules, m, m, m), uses[1].dtype), uses)[0]
    return jax.lax.map(lambda total: _smooth(total, smoothing).astype("float32"), sums)


def _thin_svd(tall: Array, symbol: Any, symbols: int) -> tuple[Array, Array, Array]:
    """Each symbol's U, s and V from its Gram matrix. Null directions become zeros."""
    gram = jax.ops.segment_sum(_einsum("tfi,tfj->tij", tall, tall), symbol, symbols)
    # A batched `eigh` waits for XLA's threads, which concurrent fits may all occupy.
    squares, v = (each[..., ::-1] for each in jax.lax.map(jnp.linalg.eigh, gram))
    kept = squares > _SMALLEST_SINGULAR_VALUE**2
    singular = kept * jnp.sqrt(jnp.where(kept, squares, 1))
    u = _einsum("tfi,tij->tfj", tall, (v * _inverse(singular)[:, None])[symbol])
    return u, singular, v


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


def _checked(templates: Sequence[np.ndarray], nodes: int) -> list[np.ndarray]:
    arrays = [np.asarray(template) for template in templates]
    if not arrays or any(array.shape != (nodes,) for array in arrays):
        raise InputError(
            f"a feature function must return a list of arrays of shape ({nodes},), "
            "with one value for each node"
        )
    return arrays


def _count(
    templates: list[np.ndarray],
    nodes: np.ndarray,
    weight: np.ndarray,
    noise: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Some nodes' features (-1 if constant or unique), and each's scale and mean."""
    feature, total = np.empty((len(templates), len(nodes)), int), 0
    for row, template in zip(feature, templates):
        own = template[nodes]
        values = np.sort(own)
        values = values[np.append(True, values[1:] != values[:-1])]
        row[:], total = total + values.searchsorted(own), total + len(values)
    count = np.bincount(feature.ravel(), np.tile(weight, len(templates)))
    scale = np.exp(noise * rng.standard_normal(total)) / np.sqrt(count + _KAPPA)
    useful = (count > weight.min()) & (np.bincount(feature.ravel()) < len(nodes))
    index = (np.cumsum(useful, dtype=np.int32) * useful - 1)[feature.T]
    return index, np.column_stack([scale, scale * count / weight.sum()])[useful]


def _tiled(counted: list, members: list, nodes: int) -> tuple[Indicators, np.ndarray]:
    """The results of `_count` for all symbols, and each symbol's first feature."""
    first, symbol = _tiles(np.array([len(scale) for _, scale in counted]))
    index = np.zeros((nodes, counted[0][0].shape[1]), np.int32)
    values = np.zeros((len(symbol) * _TILE, 2))
    for (feature, scale), own, row in zip(counted, members, first.tolist()):
        index[own] = (feature + row) * (feature >= 0)
        values[row : row + len(scale)] = scale
    index = index.reshape(nodes // _CHUNK, _CHUNK, -1)
    scale, mean = values.T.reshape(2, -1, _TILE)
    return Indicators(index, scale, mean, symbol), first


def _tiles(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where groups of these sizes begin, and each tile's group. Tile 0 stays empty."""
    tiles = -(-sizes // _TILE)
    group = np.repeat(np.arange(len(sizes), dtype=np.int32), tiles)
    spare = _rounded(len(group) + 1, 64) - len(group) - 1
    return (1 + np.cumsum(tiles) - tiles) * _TILE, np.pad(group, (1, spare))


def _rounded(size: int, unit: int) -> int:
    """`size` rounded up to two binary digits, so that like corpora compile alike."""
    return size + -size % max(unit, 1 << size.bit_length() >> 2)


def _inverse(values: Array) -> Array:
    return (values > 0) / jnp.where(values > 0, values, 1)


def _rows(matrix: Array, index: Array) -> Array:
    return matrix.at[index].get(mode="clip", wrap_negative_indices=False)


def _einsum(formula: str, *arrays: Any) -> Array:
    return jnp.einsum(formula, *arrays, precision="highest")
