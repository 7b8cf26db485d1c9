"""The spectral estimator's SVDs, and each node's features projected to `m` numbers.

The features are centred, with a constant as the first latent dimension, so `m = 1` is
exactly the treebank PCFG and smoothing shrinks towards it. Features are counted on the
host, and the SVDs of many symbols are one array function.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from spectral_jax import batching, parallel
from spectral_jax.columns import ragged
from spectral_jax.errors import InputError
from spectral_jax.latent_pcfg import features, tiling
from spectral_jax.latent_pcfg.treebank import Treebank

_KAPPA = 10.0
"""A feature is scaled by 1 / sqrt(count + κ), which roughly whitens the indicators."""

_SMALLEST_SINGULAR_VALUE = 1e-4
_OVERSAMPLING, _POWER_ITERATIONS = 6, 3
_CHUNK, _TILE, _SYMBOLS = 512, 32, 32
"""The nodes in a step, the features in a tile, and the most symbols in a batch."""

_einsum = functools.partial(jnp.einsum, precision="highest")


class Indicators(NamedTuple):
    """The paper's φ or ψ of some nodes. Each symbol has tiles of features of its own.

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


class Batch(NamedTuple):
    """The nodes of some symbols, which it numbers from 0.

    Attributes:
      phi: The inside features.
      psi: The outside features.
      symbol: Each node's symbol.
      weight: How many times each node counts. Padding has 0, and comes last.
      mass: The sum of each symbol's weights.
      start: At least `m - 1` random vectors over the outside features.
    """

    phi: Indicators
    psi: Indicators
    symbol: Int[Array | np.ndarray, "chunks nodes"]
    weight: Float[Array | np.ndarray, "chunks nodes"]
    mass: Float[Array | np.ndarray, " s"]
    start: Float[Array | np.ndarray, "tiles features k"]


class Projections(NamedTuple):
    """The paper's Y and Z, with Σ folded in: within a symbol the mean of y zᵀ is I."""

    y: Float[Array | np.ndarray, "nodes m"]
    z: Float[Array | np.ndarray, "nodes m"]


class _Counts(NamedTuple):
    """The features of one symbol's nodes. Constant and unique ones are -1."""

    feature: Int[np.ndarray, "nodes templates"]
    frequency: Float[np.ndarray, " kept"]
    kept: np.ndarray


def project(
    bank: Treebank, view: features.View, m: int, noise: float, rng: np.random.Generator
) -> Projections:
    """Reduces each node's features to `m` numbers a side; unused dimensions stay zero.

    `noise` is the deviation of a random log scale for each feature, which gives the
    perturbed models of Narayan and Cohen (2015).
    """
    shape = 2, len(bank.symbol), m
    if m == 1:
        return Projections(*np.ones(shape, np.float32))
    members = ragged.members(bank.symbol, len(bank.symbols))
    counts = [_count(bank, members, side) for side in view]
    found = np.zeros(shape, np.float32)
    found[..., 0] = 1

    def reduce(task: tuple[np.ndarray, Batch]) -> None:
        # Gram matrices square the singular values, which 32 bits could not resolve.
        with jax.enable_x64(True):
            for side, values in zip(found, projections(task[1], m=m)):
                side[task[0]] = np.asarray(values)[: len(task[0])]

    list(parallel.imap(reduce, _batches(bank, members, counts, m, noise, rng)))
    return Projections(*found)


@functools.partial(jax.jit, static_argnames="m")
def projections(batch: Batch, *, m: int) -> Projections:
    """The SVD of each symbol's centred Ω, by randomised subspace iteration."""
    phi, psi, symbol, weight, mass, start = batch
    symbols, mass = len(mass), jnp.where(mass > 0, mass, 1)[:, None]
    each_chunk = functools.partial(jax.lax.fori_loop, 0, (weight[:, 0] > 0).sum())

    def times(side: Indicators, basis: Array) -> Callable[[Array], Array]:
        """The function from a chunk to its nodes' centred features times `basis`."""
        means = _einsum("tf,tfk->tk", side.mean, basis)
        mean = jax.ops.segment_sum(means, side.symbol, symbols)
        flat = (basis * side.scale[..., None]).reshape(side.scale.size, -1)
        rows = functools.partial(flat.take, axis=0, mode="clip")
        return lambda i: sum(map(rows, side.feature[i].T)) - mean[symbol[i]]

    def covary(side: Indicators, other: Indicators, basis: Array) -> Array:
        """Ω or its transpose times `basis`, without forming Ω."""
        values = times(other, basis)

        def add(i: Array, total: Array) -> Array:
            weighted = weight[i, :, None] * values(i)
            for feature in side.feature[i].T:
                total = total.at[feature].add(weighted, wrap_negative_indices=False)
            return total

        total = each_chunk(
            add, jnp.zeros((side.scale.size, basis.shape[-1]), mass.dtype)
        )
        return total.reshape(*side.scale.shape, -1) * side.scale[..., None]

    def iterate(_: Array, state: Any) -> Any:
        u = _thin_svd(covary(phi, psi, state[1]), phi.symbol, symbols)[0]
        return u, *_thin_svd(covary(psi, phi, u), psi.symbol, symbols)

    k = start.shape[-1]
    shapes = (*phi.scale.shape, k), (symbols, k), (symbols, k, k)
    u, *rest = (jnp.zeros(shape, mass.dtype) for shape in shapes)
    state = jax.lax.fori_loop(0, _POWER_ITERATIONS + 1, iterate, (u, start, *rest))
    v, singular, rotation = (each[..., : m - 1] for each in state[1:])
    u = _einsum("tfi,tij->tfj", state[0], rotation[phi.symbol])
    below, above = times(phi, u), times(psi, v)

    def store(i: Array, state: Any) -> Any:
        y, z, squares = state
        squares = squares.at[symbol[i]].add(weight[i, :, None] * below(i) ** 2)
        return y.at[i].set(below(i)), z.at[i].set(above(i)), squares

    blank = jnp.zeros((*symbol.shape, m - 1), mass.dtype)
    y, z, squares = each_chunk(store, (blank, blank, jnp.zeros_like(singular)))
    spread = jnp.sqrt(jnp.where(singular > 0, squares / mass, 1))
    y *= ((singular > 0) / spread)[symbol]
    z *= (spread * mass * _inverse(singular))[symbol]
    found = (each.reshape(symbol.size, -1).astype("float32") for each in (y, z))
    return Projections(
        *(jnp.pad(x, ((0, 0), (1, 0)), constant_values=1) for x in found)
    )


def _thin_svd(tall: Array, symbol: Any, symbols: int) -> tuple[Array, Array, Array]:
    """Each symbol's U, s and V from its Gram matrix. Null directions become zeros."""
    gram = jax.ops.segment_sum(_einsum("tfi,tfj->tij", tall, tall), symbol, symbols)
    # A batched `eigh` waits for XLA's threads, which concurrent calls may all occupy.
    squares, v = (each[..., ::-1] for each in jax.lax.map(jnp.linalg.eigh, gram))
    kept = squares > _SMALLEST_SINGULAR_VALUE**2
    singular = kept * jnp.sqrt(jnp.where(kept, squares, 1))
    u = _einsum("tfi,tij->tfj", tall, (v * _inverse(singular)[:, None])[symbol])
    return u, singular, v


def _inverse(values: Array) -> Array:
    return (values > 0) / jnp.where(values > 0, values, 1)


def _count(
    bank: Treebank, members: list[np.ndarray], function: features.FeatureFunction
) -> list[_Counts]:
    templates = list(map(np.asarray, function(bank)))
    if not templates or any(each.shape != bank.symbol.shape for each in templates):
        raise InputError(
            "a feature function must return a list of arrays of shape "
            f"{bank.symbol.shape}, with one value for each node"
        )
    templates = [
        each if each.dtype.kind == "i" else np.unique(each, return_inverse=True)[1]
        for each in templates
    ]

    def of_symbol(nodes: np.ndarray) -> _Counts:
        values = np.array([template[nodes] for template in templates], int)
        order = values.argsort(axis=1) + np.arange(0, values.size, len(nodes))[:, None]
        ranked, new = values.take(order), np.ones(values.shape, bool)
        new[:, 1:] = ranked[:, 1:] != ranked[:, :-1]
        feature = np.empty_like(order)
        feature.put(order, new.cumsum() - 1)
        weight = bank.weight[nodes]
        count = np.bincount(feature.ravel(), np.tile(weight, len(templates)))
        kept = (count > weight.min()) & (np.bincount(feature.ravel()) < len(nodes))
        number = np.cumsum(kept, dtype=np.int32) * kept - 1
        return _Counts(number[feature].T, count[kept], kept)

    return list(parallel.imap(of_symbol, members))


def _batches(
    bank: Treebank,
    members: list[np.ndarray],
    counts: list[list[_Counts]],
    m: int,
    noise: float,
    rng: np.random.Generator,
) -> Iterator[tuple[np.ndarray, Batch]]:
    """Runs of symbols in arrays of one shape, which has room for the largest symbol."""
    sizes = np.array([[len(each.frequency) for each in side] for side in counts])
    needs = np.vstack([-(-sizes // _TILE), list(map(len, members))])
    tiles = batching.rounded_up(int(needs[:2].max()) + 1, 128, digits=2)
    nodes = batching.rounded_up(int(needs[2].max()), 2 * _CHUNK, digits=2)
    k, masses = m - 1 + _OVERSAMPLING, bank.counts(bank.symbol, len(members))

    for run in tiling.runs(needs, [tiles - 1, tiles - 1, nodes], _SYMBOLS):
        own, filled = np.concatenate(members[run]), needs[2, run]
        first, owner = zip(*(tiling.tiles(s[run], _TILE, tiles) for s in sizes))
        feature = [np.zeros((nodes, c[0].feature.shape[1]), np.int32) for c in counts]
        scale, mean = np.zeros((2, 2, tiles * _TILE))
        start, row = np.zeros((tiles * _TILE, k)), 0
        for i, symbol in enumerate(range(run.start, run.stop)):
            for side in 0, 1:
                numbers, count, kept = counts[side][symbol]
                at = slice(first[side][i], first[side][i] + len(count))
                feature[side][row : row + filled[i]] = (numbers + at.start) * (
                    numbers >= 0
                )
                perturbed = np.exp(noise * rng.standard_normal(len(kept))[kept])
                scale[side, at] = perturbed / np.sqrt(count + _KAPPA)
                mean[side, at] = scale[side, at] * count / masses[symbol]
            rank, row = min(k, *sizes[:, symbol]), row + filled[i]
            start[at, :rank] = rng.standard_normal((len(count), rank))
        if not start.any():
            continue  # No symbol has features on both sides, so none has states.
        numbered = (each.reshape(-1, _CHUNK, each.shape[1]) for each in feature)
        tiled = scale.reshape(2, tiles, _TILE), mean.reshape(2, tiles, _TILE)
        phi, psi = map(Indicators, numbered, tiled[0], tiled[1], owner)
        columns = np.repeat(np.arange(len(filled)), filled), bank.weight[own]
        padded = (np.pad(x, (0, nodes - len(own))).reshape(-1, _CHUNK) for x in columns)
        mass = np.pad(masses[run], (0, _SYMBOLS - len(filled)))
        yield (
            own,
            Batch._make([phi, psi, *padded, mass, start.reshape(tiles, _TILE, k)]),
        )
