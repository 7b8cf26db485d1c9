"""Word vectors by canonical correlation with their contexts (Dhillon et al. 2012).

The tables of counts are sparse, so SciPy decomposes them, on the host.
"""

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg
import threadpoolctl
from jaxtyping import Float, Int

from spectral_jax.embeddings import contexts, vectors
from spectral_jax.errors import InputError

_OFFSETS = -2, -1, 1, 2
_PSEUDOCOUNT = 5
_MOST_NUMBERS = 1 << 26
"""In all the vectors together. Finding them takes several times the room."""


def one_step(
    rows: contexts.WordLists, dimension: int = 50, min_count: int = 2
) -> vectors.Embeddings:
    """OSCCA: the top singular vectors of the whitened word-by-context counts.

    A context is a neighbour at a given offset. Rare words share one vector.
    """
    words, v, own, around = _tokens(rows, dimension, min_count)
    table = _whitened(own, around, (len(words) + 1, 4 * v))
    return vectors.Embeddings(words, vectors.unit_rows(directions(table, dimension)))


def two_step(
    rows: contexts.WordLists, dimension: int = 50, min_count: int = 2
) -> vectors.Embeddings:
    """TSCCA: the same, with contexts reduced to what the left and right ones share."""
    words, v, own, around = _tokens(rows, dimension, min_count)
    across = _whitened(around[:2, None], around[2:] - 2 * v, (2 * v, 2 * v))
    left = directions(across, dimension)
    right = vectors.unit_rows(left.T @ across).T
    table = _whitened(own, around, (len(words) + 1, 4 * v))
    states = table @ scipy.linalg.block_diag(left, right)
    found = np.linalg.svd(states, full_matrices=False)[0][:, :dimension]
    return vectors.Embeddings(words, vectors.unit_rows(found))


def directions(table: scipy.sparse.csr_array, k: int) -> Float[np.ndarray, "v p"]:
    """The top `k` left singular vectors, or all of them if there are fewer."""
    v, transposed = table.shape[0], table.T
    # BLAS's threads gain nothing here, and their number would change the rounding.
    with threadpoolctl.threadpool_limits(1, "blas"):
        if v <= max(512, 4 * k):
            return np.linalg.eigh((table @ transposed).toarray())[1][:, ::-1][:, :k]
        gram = scipy.sparse.linalg.LinearOperator(
            (v, v), lambda x: table @ (transposed @ x), dtype=table.dtype
        )
        start = np.random.default_rng(0).standard_normal(v, np.float32)
        return scipy.sparse.linalg.eigsh(gram, k, v0=start, tol=1e-5)[1][:, ::-1]


def _whitened(
    rows: Int[np.ndarray, "..."], columns: Int[np.ndarray, "..."], shape: tuple
) -> scipy.sparse.csr_array:
    """The whitened table of how often each `(row, column)` occurs; the two broadcast.

    Square roots even out the counts' variance, and their margins then whiten them.
    """
    kind = np.min_scalar_type(shape[0] * shape[1])  # Short keys sort faster.
    keys = rows.astype(kind) * shape[1] + columns.astype(kind)
    cells, counts = np.unique(keys, return_counts=True)
    row, column = (x.astype(np.int32) for x in np.divmod(cells, shape[1]))
    roots = np.sqrt(counts)
    by_row, by_column = (np.bincount(x, roots)[x] + _PSEUDOCOUNT for x in (row, column))
    values = (roots / np.sqrt(by_row * by_column)).astype(np.float32)
    return scipy.sparse.csr_array((values, (row, column)), shape)


def _tokens(
    rows: contexts.WordLists, dimension: int, min_count: int
) -> tuple[tuple[str, ...], int, np.ndarray, np.ndarray]:
    """The vocabulary, a size `v`, each token's word, and its four contexts.

    Each offset has `v` contexts: the words, any rare one, and the sentence's edge.
    """
    corpus = contexts.of(rows)
    words = corpus.vocabulary(min_count)
    size = min(dimension, len(words) + 1)
    vectors.check_size(size, f"lower --dimension={dimension}")
    if size * len(words) > _MOST_NUMBERS:
        raise InputError(
            f"CCA vectors for {len(words):,} words can have at most "
            f"{_MOST_NUMBERS // len(words)} numbers each; lower --dimension={dimension}"
        )
    edge, v = len(words) + 1, len(words) + 2
    own = corpus.encode(words)
    tokens = corpus.separated(own, edge, 2)
    at = np.flatnonzero(tokens != edge)
    around = [tokens[at + offset] + i * v for i, offset in enumerate(_OFFSETS)]
    return words, v, own, np.stack(around)
