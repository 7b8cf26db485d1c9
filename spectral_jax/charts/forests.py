"""Tensor inside-outside over a list of hyperedges: pruned charts, or single trees.

An item is a symbol over a span, and holds a vector of `m` latent values. A hyperedge
builds a parent item from two others, by a tensor with axes (parent, left, right). The
hyperedges of many sentences are pooled, and visited level by level in blocks:

    inside[parent] = Σ_hyperedges weight · tensor(inside[left], inside[right])

This is `tensors.inside` over the items that pruning leaves. Its loops are as long as
the data make them, and it is meant for a CPU.

Spectral estimates are signed, which rules out log space. Each item has a log scale
instead, set by the largest of the hyperedges that build it.

>>> one = np.ones(1, int)  # Item 2 is built from items 0 and 1, by tensor 0.
>>> forest = pack(Hyperedges(2 * one, 0 * one, one, 0 * one, np.zeros(1)), level=one)
>>> leaves = leaf_items(3, np.array([0, 1]), np.array([[2.0], [3.0]]), np.zeros(2))
>>> roots = Roots(np.array([[2]]), np.ones((1, 1, 1)))
>>> tensors = jnp.full((1, 1, 1, 1), 0.5)
>>> print(f"{jnp.exp(log_partition(tensors, forest, leaves, roots))[0]:.1f}")
3.0
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from spectral_jax.charts import schedules
from spectral_jax.charts.semirings import LOG_ZERO
from spectral_jax.charts.tensors import Signed, signed, within
from spectral_jax.errors import InputError

BLOCK = 128
"""Hyperedges that are handled in one step."""


class Hyperedges(NamedTuple):
    """`parent` gets `exp(log_weight)` times a tensor applied to `left` and `right`."""

    parent: Int[Array | np.ndarray, "*e"]
    left: Int[Array | np.ndarray, "*e"]
    right: Int[Array | np.ndarray, "*e"]
    tensor: Int[Array | np.ndarray, "*e"]
    log_weight: Float[Array | np.ndarray, "*e"]


class Forest(NamedTuple):
    """Hyperedges in rows. Level `k` has the rows from `bounds[k]` to the next bound."""

    blocks: Hyperedges
    bounds: Int[Array | np.ndarray, " capacity"]
    levels: Int[Array | np.ndarray, ""]


class Items(NamedTuple):
    """Item `i` has the vector `vectors[i] * exp(log_scale[i])`."""

    vectors: Float[Array | np.ndarray, "i m"]
    log_scale: Float[Array | np.ndarray, " i"]


class Roots(NamedTuple):
    """The items that span each sentence, or -1, and the vectors that close them."""

    item: Int[Array | np.ndarray, "b k"]
    vectors: Float[Array | np.ndarray, "#b k m"]


def capacity(needed: int, least: int) -> int:
    """An array's length, rounded up to `least * 4**k` so that few shapes compile."""
    while least < needed:
        least *= 4
    return least


def pack(hyperedges: Hyperedges, level: Int[np.ndarray, " e"]) -> Forest:
    """The hyperedges in blocks. An item's `level` must be above its children's."""
    parent, left, right, tensor, _ = hyperedges
    built = np.full(np.max(hyperedges[:3], initial=0) + 1, -1, level.dtype)
    np.maximum.at(built, parent, level)
    late = (built[left] >= level) | (built[right] >= level) | (built[parent] != level)
    if late.any():
        raise InputError("an item needs one level, which is higher than its children's")
    # Neighbours share a tensor, which stays in cache. NumPy sorts 16 bits by radix.
    keys = [k.astype(np.min_scalar_type(k.max(initial=0))) for k in (tensor, level)]
    order, sizes = np.lexsort(keys), np.bincount(level)
    spare = -sizes % BLOCK
    slots = np.arange(len(order)) + np.repeat(np.cumsum(spare) - spare, sizes)
    bounds = np.zeros(capacity(len(sizes) + 1, 1024), np.int32)
    bounds[1 : len(sizes) + 1] = np.cumsum(sizes + spare) // BLOCK
    blocks = capacity(int(bounds.max()), 56)

    def packed(values: Any, fill: Any) -> np.ndarray:
        array = np.full(blocks * BLOCK, fill)
        array[slots] = values[order]
        return array.reshape(blocks, BLOCK)

    fills = *[np.int32(0)] * 4, np.float32(4 * LOG_ZERO)
    return Forest(
        Hyperedges(*map(packed, hyperedges, fills)),
        bounds,
        np.array(len(sizes), np.int32),
    )


def leaf_items(
    items: int,
    leaves: Int[np.ndarray, " leaves"],
    vectors: Float[np.ndarray, "leaves m"],
    log_scale: Float[np.ndarray, " leaves"],
) -> Items:
    """The start of an inside pass: values for the `leaves`, and room for the others."""
    items = max(items, 1)  # The padding of a block points at item 0.
    start = Items(
        np.zeros((items, vectors.shape[1]), np.float32),
        np.full(items, LOG_ZERO, np.float32),
    )
    start.vectors[leaves], start.log_scale[leaves] = vectors, log_scale
    return start


@jax.jit
def log_partition(
    tensors: Float[Array, "t m m m"], forest: Forest, leaves: Items, roots: Roots
) -> Float[Array | np.ndarray, " b"]:
    """The log of the absolute value of each sentence's sum over trees.

    It has derivatives of every order in the tensors, the leaves, the roots' vectors and
    the log weights. `inside_outside` also gives the sum's sign.
    """
    return _close(inside(tensors, forest, leaves), roots)[0].log_magnitude


@jax.jit
def inside_outside(
    tensors: Float[Array, "t m m m"], forest: Forest, leaves: Items, roots: Roots
) -> tuple[Signed, Items, Float[Array, "i m"]]:
    """Each sentence's sum over trees, and the inside and outside vectors of its items.

    Their dot product is the item's marginal, or 0 in a sentence without a tree.
    """
    items = inside(tensors, forest, leaves)
    (total, closing), dtype = _close(items, roots), items.vectors.dtype
    seeds = (
        jnp.zeros_like(items.vectors)
        .at[roots.item]
        .add(closing.astype(dtype), mode="clip")
    )
    return total, items, outside(tensors, forest, items, seeds)


@jax.jit
def inside(tensors: Float[Array, "t m m m"], forest: Forest, leaves: Items) -> Items:
    """Every item's inside vector, given the `leaves` that `leaf_items` makes."""
    dtype = jnp.result_type(tensors, *leaves)
    scores = tensors, forest.blocks.log_weight, leaves
    items = schedules.with_derivatives(_by_level, _by_block)(
        jax.tree.map(lambda each: each.astype(dtype), scores), forest
    )
    return Items(
        schedules.guard(_fits(tensors, forest, items), items.vectors), items.log_scale
    )


@jax.jit
def outside(
    tensors: Float[Array, "t m m m"],
    forest: Forest,
    items: Items,
    roots: Float[Array, "i m"],
) -> Float[Array, "i m"]:
    """The gradient of `sum(roots * items.vectors)` in each item's vector."""
    blocks = forest.bounds[forest.levels].astype(int)

    def add(step: Array, outer: Array) -> Array:
        block = _block(forest.blocks, blocks - 1 - step)
        above = _at(outer, block.parent) * _weights(block, items.log_scale)
        pairs = _contract(tensors, block.tensor, above, axis=0)
        to_left = _einsum("ejk,ek->ej", pairs, _at(items.vectors, block.right))
        to_right = _einsum("ejk,ej->ek", pairs, _at(items.vectors, block.left))
        return outer.at[block.left].add(to_left).at[block.right].add(to_right)

    start = schedules.guard(_fits(tensors, forest, items), roots)
    return jax.lax.fori_loop(0, blocks, add, start.astype(items.vectors.dtype))


@jax.jit
def tensor_gradient(
    tensors: Float[Array, "t m m m"],
    forest: Forest,
    items: Items,
    outer: Float[Array, "i m"],
) -> Float[Array, "t m m m"]:
    """The same gradient in the tensors. Times the tensors, it is expected counts."""

    def add(index: Array, total: Array) -> Array:
        block = _block(forest.blocks, index)
        above = _at(outer, block.parent) * _weights(block, items.log_scale)
        left, right = _at(items.vectors, block.left), _at(items.vectors, block.right)
        pairs = (left[:, :, None] * right[:, None]).reshape(len(left), 1, -1)
        return total.at[block.tensor].add(above[:, :, None] * pairs)

    blocks, m = forest.bounds[forest.levels].astype(int), tensors.shape[1]
    start = jnp.zeros((len(tensors), m, m * m), outer.dtype)
    start = schedules.guard(_fits(tensors, forest, items), start)
    return jax.lax.fori_loop(0, blocks, add, start).reshape(tensors.shape)


def _by_level(scores: Any, forest: Forest) -> Items:
    """The inside vectors, found level by level: first the scales, then the vectors."""
    tensors, log_weight, leaves = scores
    blocks = forest.blocks._replace(log_weight=log_weight)

    def fill(level: Array, items: Items) -> Items:
        def measure(index: Array, log_scale: Array) -> Array:
            block = _block(blocks, index)
            size = block.log_weight
            for child in block.left, block.right:
                peak = jnp.abs(_at(items.vectors, child)).max(axis=-1)
                size += _at(log_scale, child) + jnp.log(peak)
            return log_scale.at[block.parent].max(size)

        own = forest.bounds[level], forest.bounds[level + 1]
        log_scale = jax.lax.fori_loop(*own, measure, items.log_scale)
        build = functools.partial(_build, tensors, blocks, log_scale)
        return Items(jax.lax.fori_loop(*own, build, items.vectors), log_scale)

    return jax.lax.fori_loop(0, forest.levels.astype(int), fill, leaves)


def _by_block(scores: Any, forest: Forest) -> Items:
    """The same vectors, from one loop of fixed length, which JAX can reverse."""
    tensors, log_weight, leaves = scores
    fixed = jax.lax.stop_gradient(scores)
    log_scale = leaves.log_scale - fixed[2].log_scale + _by_level(fixed, forest)[1]
    blocks = forest.blocks._replace(log_weight=log_weight)
    build = functools.partial(_build, tensors, blocks, log_scale)
    return Items(jax.lax.fori_loop(0, len(log_weight), build, leaves[0]), log_scale)


def _build(
    tensors: Array, blocks: Hyperedges, log_scale: Array, index: Array, vectors: Array
) -> Array:
    """α(parent)ᵢ += weight · Σⱼₖ Tᵢⱼₖ α(left)ⱼ α(right)ₖ, for a block."""
    block = _block(blocks, index)
    left = _at(vectors, block.left) * _weights(block, log_scale)
    pairs = _contract(tensors, block.tensor, left, axis=1)
    built = _einsum("eik,ek->ei", pairs, _at(vectors, block.right))
    return vectors.at[block.parent].add(built)


def _close(items: Items, roots: Roots) -> tuple[Signed, Array]:
    """The sums over trees, and the gradient of their logs in the roots' vectors."""
    log_scale = jnp.where(roots.item < 0, 2 * LOG_ZERO, items.log_scale[roots.item])
    top = jax.lax.stop_gradient(log_scale.max(axis=1, initial=LOG_ZERO / 2))
    closing = roots.vectors * jnp.exp(log_scale - top[:, None])[..., None]
    total = (closing * items.vectors[roots.item]).sum(axis=(1, 2))
    total = jnp.where(jnp.abs(total) < 1e-30, 0, total)
    total = schedules.guard(roots.item.max(axis=1) < len(items.vectors), total)
    divisor = jnp.where(total == 0, jnp.inf, total)
    return signed(total, top), closing / divisor[:, None, None]


def _contract(tensors: Array, tensor: Any, vectors: Array, axis: int) -> Array:
    """Each hyperedge's tensor times its vector, along one of the tensor's axes.

    As a sum of slices this is one fused pass. An einsum would copy every tensor first.
    """
    slices = (
        _at(tensors, (tensor, *[slice(None)] * axis, j)) * vectors[:, j, None, None]
        for j in range(vectors.shape[1])
    )
    return functools.reduce(jnp.add, slices)


def _weights(block: Hyperedges, log_scale: Any) -> Array:
    """The hyperedges' weights, converted from the children's scales to the parent's."""
    above = _at(log_scale, block.parent)
    below = _at(log_scale, block.left) + _at(log_scale, block.right)
    size = jnp.minimum(block.log_weight - above + below, 60)
    return jnp.where(above <= LOG_ZERO / 2, 0, jnp.exp(size))[:, None]


def _fits(tensors: Array, forest: Forest, items: Items) -> Array:
    """Whether every item and tensor that the forest names is there."""
    valid = within(jnp.stack(forest.blocks[:3]), len(items.vectors))
    return valid & within(forest.blocks.tensor, len(tensors))


def _block(blocks: Hyperedges, index: Array) -> Hyperedges:
    return Hyperedges(*(column[index] for column in blocks))


def _at(array: Any, index: Any) -> Array:
    return array.at[index].get(mode="clip", wrap_negative_indices=False)


_einsum = functools.partial(jnp.einsum, precision="highest")
