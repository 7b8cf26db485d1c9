"""Closed-form estimators (sections 5.2 and 5.3): unmix, then diagonalise.

They take counts or probabilities with one axis per position. Both families give a
sentence and its mirror image the same probability, so the two are averaged first.
"""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Inexact, Real

from spectral_jax.errors import InputError
from spectral_jax.identifiability import mixing, simplices
from spectral_jax.identifiability.mixing import Backbone
from spectral_jax.identifiability.observations import View
from spectral_jax.identifiability.simplices import Params

_SLICES = 20
_SINGULAR = 1e-12


class Unmixed(NamedTuple):
    """A closed-form estimate, and the signs of how much noise it amplified.

    Attributes:
      params: The estimate, projected onto the simplices.
      singular_value: The least one that was divided by.
      eigenvalue_gap: For pcfg-ie, the least distance between the eigenvalues that tell
        states apart; for dep-ies, between the two roots of an eigenvalue.
      imaginary: The largest imaginary part that was discarded.
      projection: The largest change made by the projection.
    """

    params: Params
    singular_value: float
    eigenvalue_gap: float
    imaginary: float
    projection: float


def decompose(
    x: Float[np.ndarray, "v w"], y: Float[np.ndarray, "v w"], rank: int
) -> tuple[Inexact[np.ndarray, "v rank"], Inexact[np.ndarray, " rank"]]:
    """M, up to column order and scale, and λ, from X = M Nᵀ and Y = M diag(λ) Nᵀ.

    >>> m, n = np.array([[1.0, 1], [0, 1]]), np.array([[2.0, 1], [1, 3]])
    >>> np.sort(decompose(m @ n.T, m @ np.diag([5.0, 7]) @ n.T, 2)[1].real).round(9)
    array([5., 7.])
    """
    left, singular_values, right = _truncated_svd(x, rank)
    eigenvalues, eigenvectors = np.linalg.eig(left.T @ y @ right / singular_values)
    return left @ eigenvectors, eigenvalues


def psi2(
    triples: Float[np.ndarray, "v v v"], eta: Float[np.ndarray, " v"]
) -> Float[np.ndarray, "v v"]:
    """The unmixed A diag(Aᵀη) T diag(π) Aᵀ, with A = OT: the paper's Ψ₂ᵀ."""
    mirrored = (triples + triples.T) / 2
    slices = [
        weight * np.moveaxis(mirrored, view.positions, (0, 1)) @ eta
        for view, weight in _psi2_weights().items()
    ]
    return np.sum(slices, axis=0).T


def pcfg_ie(triples: Real[np.ndarray, "v v v"], states: int, seed: int = 0) -> Unmixed:
    """An estimate of π, T and O from the distribution of three-word sentences."""
    words, triples = len(triples), _distribution(triples)
    if not 2 <= states <= words:
        raise InputError(
            f"unmixing needs at least 2 states and as many word types as states; "
            f"got {states} states and {words} word types"
        )
    x = psi2(triples, np.ones(words))
    span, singular_values, _ = _truncated_svd(x, states)
    # One random slice may leave two eigenvalues close, and their eigenvectors mixed.
    slices = np.random.default_rng(seed).normal(size=(_SLICES, states)) @ span.T
    slices /= np.linalg.norm(slices, axis=1, keepdims=True)
    columns, eigenvalues = max(
        (decompose(x, psi2(triples, tau), states) for tau in slices),
        key=lambda found: _least_gap(found[1]),
    )
    if _least_gap(eigenvalues) < _SINGULAR:
        raise InputError(
            f"ill-conditioned: no slice of the moments has {states} distinct real "
            "eigenvalues; use fewer states or more sentences"
        )
    # Sums fix each column's phase as well as its scale, so they come before `real`.
    scaled = columns / columns.sum(0)
    a, inverse = scaled.real, np.linalg.pinv(scaled.real)
    pi = inverse @ x.sum(0)
    transitions = inverse @ x @ inverse.T / pi
    raw = {"pi": pi, "T": transitions, "O": a @ np.linalg.pinv(transitions)}
    return _projected(raw, singular_values[-1], _least_gap(eigenvalues), scaled)


def dep_ies(
    pairs: Real[np.ndarray, "v v"], triples: Real[np.ndarray, "v v v"]
) -> Unmixed:
    """An estimate of A from the distributions of two- and three-word sentences."""
    joints = {2: _distribution(pairs), 3: _distribution(triples)}
    joints = {length: (joint + joint.T) / 2 for length, joint in joints.items()}
    pi = np.mean(
        [_marginal(joints, View(n, (i,))) for n in joints for i in range(n)], 0
    )
    if pi.min() <= 0:
        raise InputError(f"word {pi.argmin()} never occurs, so A has no column for it")
    unmixed = sum(w * _marginal(joints, view) for view, w in _square_weights().items())
    gammas, vectors = np.linalg.eig(unmixed / pi)  # of A² + A
    dual = np.linalg.pinv(vectors)
    # λ² + λ = γ has a root on each side of Re λ = -1/2. Pairs are (AD + DAᵀ) / 2, so a
    # left eigenvector w tells the side: Re λ = w* pairs w / w* D w.
    real_parts = ((dual @ joints[2]) * dual.conj()).real.sum(1) / (abs(dual) ** 2 @ pi)
    roots = np.sqrt(1 + 4 * gammas + 0j)
    eigenvalues = (np.where(real_parts < -0.5, -roots, roots) - 1) / 2
    a = vectors * eigenvalues @ dual
    return _projected({"A": a.real}, pi.min(), abs(roots).min(), a)


@functools.cache
def _psi2_weights() -> Mapping[View, float]:
    """The views' weights for Ψ₂: x is the root's child, y the sliced word's sister."""
    sisters = Backbone(1, "", (Backbone(1, "eta"), Backbone(1, "y")))
    backbone = Backbone(0, "", (sisters, Backbone(1, "x")))
    return mixing.mixing_matrix("pcfg-ie", "sliced-triples", 3).weights(backbone)


@functools.cache
def _square_weights() -> Mapping[View, float]:
    """The views' weights for (A + A²) D: x is the child or grandchild of y."""
    below = [Backbone(0, "y", (Backbone(steps, "x"),)) for steps in (1, 2)]
    return mixing.mixing_matrix("dep-ies", "pairs", (2, 3)).weights(*below)


def _marginal(joints: Mapping[int, np.ndarray], view: View) -> np.ndarray:
    return np.einsum(joints[view.length], range(view.length), view.positions)


def _distribution(counts: np.ndarray) -> np.ndarray:
    if not (np.isfinite(counts).all() and counts.sum() > 0):
        raise InputError(f"there are no counts of {counts.ndim}-word sentences")
    return counts.astype(float) / counts.sum(dtype=float)


def _truncated_svd(
    matrix: np.ndarray, rank: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    left, singular_values, right = np.linalg.svd(matrix)
    found = (singular_values > _SINGULAR * singular_values[0]).sum()
    if found < rank:
        raise InputError(
            f"ill-conditioned: the moments have rank {found}, too low for {rank} states"
        )
    return left[:, :rank], singular_values[:rank], right[:rank].T


def _least_gap(eigenvalues: np.ndarray) -> float:
    return float(np.diff(np.sort(eigenvalues.real)).min())


def _projected(
    raw: Params, singular_value: float, gap: float, before_real: np.ndarray
) -> Unmixed:
    params = {name: simplices.project(table) for name, table in raw.items()}
    imaginary = float(abs(before_real.imag).max())
    moved = simplices.distance(params, raw)
    return Unmixed(params, float(singular_value), float(gap), imaginary, moved)
