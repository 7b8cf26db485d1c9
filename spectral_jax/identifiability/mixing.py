"""The mixing matrix (section 5.1): moments as known mixtures of compound parameters.

Given the topology, a moment depends only on the paths from the root to the observed
words: its *backbone*. So moments = M @ (values of backbones), where M counts
topologies and does not depend on the parameters.
"""

import collections
import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from spectral_jax.errors import InputError
from spectral_jax.identifiability import families, limits, observations
from spectral_jax.identifiability.observations import View
from spectral_jax.identifiability.simplices import Params

LONGEST = {2: 20, 3: 12}
"""The longest sentence for which two, or three, observed words are traced."""


class Backbone(NamedTuple):
    """`steps` edges down to a node, which may be observed and may branch.

    `role` is `x`, `y` or `z` for an axis of the moment, or `eta` for its slice. The
    branches are sorted, since left and right share their parameters.
    """

    steps: int = 0
    role: str = ""
    branches: tuple = ()

    def __str__(self) -> str:
        parts = [*filter(None, [self.role]), *map(str, self.branches)]
        body = f"({' '.join(parts)})" if self.branches else self.role
        return f"{self.steps}:{body}" if self.steps else body


_UNOBSERVED = Backbone()
_CACHED = 2**12
_Counts = Mapping[Backbone, int]
_Roles = tuple[str, ...]


class Mixing(NamedTuple):
    """`matrix[o, p]` is the share of topologies that give view o the backbone p."""

    views: list[View]
    backbones: list[Backbone]
    matrix: Float[np.ndarray, "views backbones"]

    def recoverable(self) -> dict[Backbone, float]:
        """The backbones that can be isolated, each with its noise gain."""
        inverse = np.linalg.pinv(self.matrix, rtol=1e-11)
        # A unit vector is in the row space if projecting on it loses no length.
        kept = np.einsum("po,op->p", inverse, self.matrix)
        return {
            self.backbones[p]: float(np.linalg.norm(inverse[p]))
            for p in np.flatnonzero(kept > 1 - 1e-9)
        }

    def weights(self, *backbones: Backbone) -> dict[View, float]:
        """The smallest weights with which the views add up to these backbones' sum.

        A pseudo-inverse answers regardless, so the answer is checked.
        """
        wanted = np.array([backbones.count(each) for each in self.backbones], float)
        weights = np.linalg.lstsq(self.matrix.T, wanted, rcond=1e-11)[0]
        missed = np.abs(weights @ self.matrix - wanted).max()
        if wanted.sum() < len(backbones) or missed > 1e-8:
            raise InputError(
                f"{' + '.join(map(str, backbones))} is outside the row space of the "
                "mixing matrix; add sentence lengths or observation functions"
            )
        return dict(zip(self.views, weights.tolist()))


def mixing_matrix(
    family: str, observe: str | Sequence[str], length: int | Sequence[int]
) -> Mixing:
    """The mixing matrix of pcfg-ie, dep-ie or dep-ies, by dynamic programming.

    >>> mixing_matrix("pcfg-ie", "sliced-triples", 3).matrix
    array([[0. , 0.5, 0.5],
           [0.5, 0.5, 0. ],
           [0.5, 0. , 0.5]])
    """
    if family not in ("pcfg-ie", "dep-ie", "dep-ies"):
        raise InputError(f"unmixing is for pcfg-ie, dep-ie and dep-ies, not {family!r}")
    views = observations.views(observe, length)
    _check_size(views)
    count = _phrases if family == "pcfg-ie" else _trees
    rows = [count(_roles(view)) for view in views]
    if family == "dep-ies":
        rows = [_from_common_ancestor(row) for row in rows]
    backbones = sorted(set().union(*rows))
    columns = {backbone: column for column, backbone in enumerate(backbones)}
    matrix = np.zeros((len(views), len(backbones)))
    for shares, row in zip(matrix, rows):
        shares[[columns[backbone] for backbone in row]] = list(row.values())
    return Mixing(views, backbones, matrix / matrix.sum(1, keepdims=True))


def compound(
    backbone: Backbone, params: Params, eta: Sequence[float] | np.ndarray | None = None
) -> Float[np.ndarray, "..."]:
    """The compound parameter: the moment of any topology that has this backbone."""
    transitions = params["T"] if "T" in params else params["A"]
    emissions = params.get("O", np.eye(len(transitions)))
    pi = params["pi"] if "pi" in params else families.stationary(transitions)
    v, m = emissions.shape
    leaves = {
        "": np.ones((1, 1, 1, m)),
        "x": emissions.reshape(v, 1, 1, m),
        "y": emissions.reshape(1, v, 1, m),
        "z": emissions.reshape(1, 1, v, m),
        "eta": observations.probe_table(v, eta)[observations.SLICE] @ emissions,
    }

    def given_state(node: Backbone) -> np.ndarray:
        value = leaves[node.role]
        for branch in node.branches:
            value = value * given_state(branch)
        return value @ np.linalg.matrix_power(transitions, node.steps)

    return np.squeeze(given_state(backbone) @ pi)


@functools.lru_cache(_CACHED)
def _phrases(roles: _Roles) -> _Counts:
    """How many binary trees have each backbone, given the roles of their words."""
    if len(roles) == 1:
        return {Backbone(role=roles[0]): 1}
    return _total(
        (_step(_phrases(roles[:split])), _step(_phrases(roles[split:])))
        for split in range(1, len(roles))
    )


@functools.lru_cache(_CACHED)
def _trees(roles: _Roles) -> _Counts:
    """How many projective trees have each backbone, given the roles of their words."""
    return _total(
        (_forests(roles[:head]), {Backbone(role=role): 1}, _forests(roles[head + 1 :]))
        for head, role in enumerate(roles)
    )


@functools.lru_cache(_CACHED)
def _forests(roles: _Roles) -> _Counts:
    """How many rows of trees, all attached to one head, have each backbone."""
    if not roles:
        return {_UNOBSERVED: 1}
    return _total(
        (_step(_trees(roles[:end])), _forests(roles[end:]))
        for end in range(1, len(roles) + 1)
    )


def _total(alternatives: Iterable[tuple[_Counts, ...]]) -> _Counts:
    """The summed counts of alternatives, each of which joins its parts at one node."""
    counts: collections.Counter[Backbone] = collections.Counter()
    for parts in alternatives:
        for choice in itertools.product(*(part.items() for part in parts)):
            backbones, ways = zip(*choice)
            counts[_join(backbones)] += math.prod(ways)
    return counts


@functools.lru_cache(2**16)
def _join(parts: tuple[Backbone, ...]) -> Backbone:
    observed = [part for part in parts if part != _UNOBSERVED]
    if len(observed) < 2:
        return observed[0] if observed else _UNOBSERVED
    role = "".join(part.role for part in observed if not part.steps)
    below = ([part] if part.steps else part.branches for part in observed)
    return Backbone(0, role, tuple(sorted(itertools.chain.from_iterable(below))))


def _step(counts: _Counts) -> _Counts:
    return {
        each if each == _UNOBSERVED else each._replace(steps=each.steps + 1): ways
        for each, ways in counts.items()
    }


def _from_common_ancestor(counts: _Counts) -> _Counts:
    """The counts without the first steps, which a stationary root makes irrelevant."""
    return _total(({each._replace(steps=0): ways},) for each, ways in counts.items())


def _roles(view: View) -> _Roles:
    roles = dict(zip([view.sliced, *view.positions], ["eta", "x", "y", "z"]))
    return tuple(roles.get(position, "") for position in range(view.length))


def _check_size(views: list[View]) -> None:
    for view in views:
        observed = max(2, len(view.positions) + (view.sliced is not None))
        if view.length > LONGEST.get(observed, 0):
            raise InputError(
                f"the limit of a mixing matrix is pairs in sentences of {LONGEST[2]} "
                f"words or triples in {LONGEST[3]}, not {observed} in {view.length}"
            )
    limits.check(len(views), "rows of the mixing matrix", "lengths")
