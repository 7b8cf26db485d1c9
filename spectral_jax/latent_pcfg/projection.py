"""The spectral estimator's SVDs, and each node's features projected to `m` numbers.

The features are centred, with a constant as the first latent dimension, so `m = 1` is
exactly the treebank PCFG and smoothing shrinks towards it. Each symbol has a sparse
matrix of a size of its own, which needs float64, so this step runs on the host.
"""

import numpy as np
from jaxtyping import Float
from scipy.sparse import csr_array, diags_array

from spectral_jax.columns import ragged
from spectral_jax.errors import InputError
from spectral_jax.latent_pcfg import features
from spectral_jax.latent_pcfg.treebank import Treebank

_KAPPA = 10.0
"""A feature is scaled by 1 / sqrt(count + κ), which roughly whitens the indicators."""

_SMALLEST_SINGULAR_VALUE = 1e-4
_OVERSAMPLING, _POWER_ITERATIONS = 6, 3
_FEW_NODES = 128
"""Most symbols are this rare, and for them dense products are quicker."""


def project(
    bank: Treebank, view: features.View, m: int, noise: float, rng: np.random.Generator
) -> Float[np.ndarray, "2 nodes m"]:
    """The paper's Y and Z, with Σ folded in: within a symbol the mean of y zᵀ is I.

    Unused dimensions stay zero. `noise` is the deviation of a random log scale for each
    feature, which gives the perturbed models of Narayan and Cohen (2015).
    """
    found = np.zeros((2, len(bank.symbol), m), np.float32)
    found[..., 0] = 1
    if m == 1:
        return found
    sides = [_templates(bank, side) for side in view]
    for nodes in ragged.members(bank.symbol, len(bank.symbols)):
        weight = bank.weight[nodes]
        phi, psi = (_indicators(side[:, nodes], weight, noise, rng) for side in sides)
        if rank := min(m - 1 + _OVERSAMPLING, phi.shape[1], psi.shape[1]):
            start = rng.normal(size=(psi.shape[1], rank))
            y, z = _reduced(phi, psi, weight, start, m - 1)
            found[:, nodes, 1 : 1 + y.shape[1]] = y, z
    return found


def _reduced(
    phi: csr_array, psi: csr_array, weight: np.ndarray, start: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """One symbol's y and z in up to `k` dimensions, from the SVD of its centred Ω.

    The SVD is a subspace iteration from the random vectors `start`.
    """
    if len(weight) <= _FEW_NODES:
        phi, psi = phi.toarray(), psi.toarray()
        omega = (phi.T * weight) @ psi
    else:
        omega = phi.T @ (diags_array(weight, format="csr") @ psi)
    mass = weight.sum()
    phi_mean, psi_mean = weight @ phi / mass, weight @ psi / mass
    transposed, v = omega.T, start
    for _ in range(_POWER_ITERATIONS + 1):
        # Centring Ω itself would make it dense.
        u, _, _ = _thin_svd(omega @ v - np.outer(phi_mean, mass * psi_mean @ v))
        centred = transposed @ u - np.outer(psi_mean, mass * phi_mean @ u)
        v, singular, rotation = _thin_svd(centred)
    u, v = u @ rotation[:, :k], v[:, :k]
    y, z = phi @ u - phi_mean @ u, psi @ v - psi_mean @ v
    spread = np.sqrt(weight @ y**2 / mass)
    return y / spread, z * (spread * mass / singular[:k])


def _thin_svd(tall: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """U, s and V without null directions, from the Gram matrix, which is far faster."""
    squares, v = np.linalg.eigh(tall.T @ tall)
    kept = np.flatnonzero(squares > _SMALLEST_SINGULAR_VALUE**2)[::-1]
    singular, v = np.sqrt(squares[kept]), v[:, kept]
    return tall @ (v / singular), singular, v


def _templates(bank: Treebank, function: features.FeatureFunction) -> np.ndarray:
    """A feature function's values as integers, at `[template, node]`."""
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
    return np.array(templates, int)


def _indicators(
    values: np.ndarray, weight: np.ndarray, noise: float, rng: np.random.Generator
) -> csr_array:
    """One symbol's scaled `[node, feature]` matrix, from its templates' `values`.

    A feature that all the nodes have, or only one, says nothing about the state.
    """
    templates, nodes = values.shape
    # Features are numbered by template, and within it in the order of their values.
    order, feature = values.argsort(), np.empty_like(values)
    ascending = np.take_along_axis(values, order, 1)
    is_new = np.diff(ascending, prepend=ascending[:, :1] - 1) != 0
    np.put_along_axis(feature, order, is_new.cumsum().reshape(order.shape) - 1, 1)
    feature = feature.T
    count = np.bincount(feature.ravel(), np.repeat(weight, templates))
    kept = (count > weight.min()) & (np.bincount(feature.ravel()) < nodes)
    present = kept[feature]
    feature, rows = feature[present], ragged.offsets_of(present.sum(axis=1))
    scale = np.exp(noise * rng.normal(size=len(count))) / np.sqrt(count + _KAPPA)
    column = kept.cumsum() - 1
    return csr_array((scale[feature], column[feature], rows), (nodes, kept.sum()))
