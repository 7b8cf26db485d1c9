"""Word vectors, whatever their source."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from spectral_jax.errors import InputError

MAX_SIZE = 521
"""The numbers in a vector: enough for 512 Brown clusters. Time grows with its cube."""


class Embeddings(NamedTuple):
    """Row `i` is the vector of `words[i]`; the last row is for all other words."""

    words: tuple[str, ...]
    vectors: Float[np.ndarray, "v_and_unknown p"]


def check_size(size: int, remedy: str) -> None:
    """Refuses vectors that would take gigabytes or hours, before they are made."""
    if size > MAX_SIZE:
        raise InputError(
            f"vectors of {size:,} numbers are past the limit of {MAX_SIZE}; {remedy}"
        )


def unit_rows(matrix: Float[np.ndarray, "v p"]) -> Float[np.ndarray, "v p"]:
    """The rows scaled to length one, in single precision; zero rows stay zero."""
    norms = np.linalg.norm(matrix, axis=1, keepdims=True)
    return (matrix / np.maximum(norms, 1e-12)).astype(np.float32)


def reduced(
    matrix: Float[np.ndarray, "v p"], dimension: int
) -> Float[np.ndarray, "v q"]:
    """The rows in the `dimension` directions that best keep their inner products."""
    if matrix.shape[1] <= dimension:
        return matrix
    directions = np.linalg.eigh((matrix.T @ matrix).astype(float))[1][:, ::-1]
    return matrix @ directions[:, :dimension].astype(matrix.dtype)


def whitened(
    matrix: Float[np.ndarray, "v p"], dimension: int
) -> Float[np.ndarray, "v q"]:
    """The rows' first `dimension` principal components, each scaled to variance 1."""
    centred = matrix.astype(np.float32)
    centred -= centred.mean(0, dtype=float)
    variances, directions = np.linalg.eigh((centred.T @ centred).astype(float))
    kept = np.flatnonzero(variances > 1e-6 * variances[-1])[::-1][:dimension]
    scale = np.sqrt(len(matrix) / variances[kept])
    return centred @ (directions[:, kept] * scale).astype(np.float32)
