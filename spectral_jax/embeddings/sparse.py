"""Sparse matrices for `jit`, and their top singular vectors by block Lanczos."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from spectral_jax import batching

BLOCK = 16
"""Vectors that are multiplied at once; sixteen cost four times what one does."""
_GROUP = 8
_TOLERANCE = 1e-5
"""The greatest residual of an eigenpair, as a share of the largest eigenvalue."""
_MOST_RESTARTS = 100


class Matrix(NamedTuple):
    """Entries in groups of one row each, which are padded with zeros."""

    rows: Int[Array | np.ndarray, " groups"]
    columns: Int[Array | np.ndarray, "entries groups"]
    values: Float[Array | np.ndarray, "entries groups"]


def count(rows: Int[np.ndarray, "..."], columns: Int[np.ndarray, "..."]) -> Matrix:
    """How often each `(row, column)` occurs. The two arrays broadcast."""
    height, width = int(rows.max()) + 1, int(columns.max()) + 1
    dtype = np.min_scalar_type(max(height * width, 1 << 16))
    keys = np.ravel(rows.astype(dtype) * width + columns.astype(dtype))
    keys.sort()
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    cells, counts = keys[starts], np.diff(starts, append=len(keys))
    sizes = np.diff(cells.searchsorted(np.arange(height + 1, dtype=dtype) * width))
    groups = -(-sizes // _GROUP)
    spare = groups * _GROUP - sizes
    slots = np.repeat(np.cumsum(spare) - spare, sizes) + np.arange(len(cells))
    room = batching.rounded_up(int(groups.sum()))
    where, values = np.zeros((room, _GROUP), np.int32), np.zeros((room, _GROUP), "f4")
    where.ravel()[slots], values.ravel()[slots] = cells % width, counts
    owners = np.repeat(np.arange(height, dtype=np.int32), groups)
    return Matrix(np.pad(owners, (0, room - len(owners))), where.T, values.T)


def times(
    matrix: Matrix, x: Float[Array, "c k"], size: int
) -> Float[Array, "{size} k"]:
    """The product with a dense matrix; `size` is the number of rows."""
    unchecked: dict = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
    groups = sum(
        values[:, None] * x.at[columns].get(**unchecked)
        for columns, values in zip(matrix.columns, matrix.values)
    )
    return (
        jnp.zeros((size, x.shape[1]), x.dtype).at[matrix.rows].add(groups, **unchecked)
    )


def top_eigenvectors(
    product: Callable[[Array], Array], start: Float[Array, "v block"], k: int
) -> Float[Array, "v k"]:
    """Of a positive semi-definite matrix, given its `product` with a block of vectors.

    Lanczos iteration from the random block `start`, with full reorthogonalisation and
    thick restarts (Wu and Simon 2000). A small matrix is decomposed whole.
    """
    v, dtype = len(start), start.dtype
    size, kept = BLOCK * (3 * k // BLOCK + 7), BLOCK * (k // BLOCK + 3)
    if v <= max(512, size + BLOCK):
        blocks = jnp.eye(v + -v % BLOCK, v, dtype=dtype).reshape(-1, BLOCK, v)
        whole = lax.map(lambda x: product(x.T).T, blocks).reshape(-1, v)[:v]
        empty = jnp.diag(whole.diagonal() == 0)  # Rows of zeros come last.
        return jnp.linalg.eigh(whole - empty)[1][:, ::-1][:, :k]

    def extend(j: Array, state: tuple) -> tuple:
        basis, projected, block = state
        block = _orthogonal_to(basis, block)
        basis = lax.dynamic_update_slice_in_dim(basis, block.T, j * BLOCK, 0)
        image = product(block)
        row = _dot(basis, image)
        projected = lax.dynamic_update_slice_in_dim(projected, row.T, j * BLOCK, 0)
        # Nearly all of the image that is not new lies in the last two blocks.
        shares, recent = (
            lax.dynamic_slice_in_dim(x, jnp.maximum(j - 1, 0) * BLOCK, 2 * BLOCK)
            for x in (row, basis)
        )
        return basis, projected, _less(image, shares, recent)

    def restart(state: tuple) -> tuple:
        done, _, *own = state
        first = jnp.where(done == 0, 0, kept // BLOCK)
        basis, projected, block = lax.fori_loop(first, size // BLOCK, extend, (*own,))
        rotation, values = lax.linalg.eigh(projected, symmetrize_input=False)
        rotation, values = rotation[:, ::-1][:, :kept], values[::-1][:kept]
        residuals = jnp.linalg.norm(_dot(block, rotation[-BLOCK:, :k]), axis=0)
        basis = jnp.pad(_dot(rotation.T, basis), ((0, size - kept), (0, 0)))
        projected = jnp.diag(jnp.pad(values, (0, size - kept)))
        again = (residuals.max() > _TOLERANCE * values[0]) & (done < _MOST_RESTARTS)
        return done + 1, again, basis, projected, block

    state = 0, True, jnp.zeros((size, v), dtype), jnp.zeros((size, size), dtype), start
    return lax.while_loop(lambda state: state[1], restart, state)[2][:k].T


def _orthogonal_to(basis: Array, block: Array) -> Array:
    """Orthonormal columns that span what `block` adds to the rows of `basis`.

    One projection does, unless it cancels much: then it is repeated.
    """

    def project(state: tuple) -> tuple:
        done, _, block = state
        block, least = _orthonormal(_less(block, _dot(basis, block), basis))
        return done + 1, (least < 0.5) & (done < 4), block

    return lax.while_loop(lambda s: s[1], project, (0, True, _orthonormal(block)[0]))[2]


def _orthonormal(block: Array) -> tuple[Array, Array]:
    """A basis for the columns, and a lower bound on their singular values.

    It comes from the Gram matrix (Stathopoulos and Wu 2002), for LAPACK's QR of a tall
    matrix starts threads of its own, which stall on a busy machine.
    """
    gram, limits = _dot(block.T, block), jnp.finfo(block.dtype)
    norms = jnp.sqrt(jnp.maximum(gram.diagonal(), limits.tiny))[:, None]
    rotation, values = lax.linalg.eigh(gram / norms / norms.T, symmetrize_input=False)
    lengths = jnp.sqrt(jnp.maximum(values, 10 * limits.eps))
    return _dot(block, rotation / lengths / norms), lengths[0] * norms.min()


def _less(block: Array, shares: Array, basis: Array) -> Array:
    """`block - basis.T @ shares`, in the one arrangement that XLA's CPU runs fast."""
    return (block.T + _dot((-shares).T, basis)).T


def _dot(a: Array, b: Array) -> Array:
    return jnp.matmul(a, b, precision="highest")
