"""Parameters as named tables of probabilities, each summing to 1 along axis 0."""

import math
from collections.abc import Mapping

import jax
import numpy as np
import scipy.linalg
from jaxtyping import Float

Shapes = Mapping[str, tuple[int, ...]]
"""The shape of each table: `T[child, parent]`, `O[word, state]`."""

Params = Mapping[str, np.ndarray]
Traced = Mapping[str, np.ndarray | jax.Array]


def shapes_of(params: Params) -> Shapes:
    """The shapes that `params` fill."""
    return {name: table.shape for name, table in params.items()}


def dimension(shapes: Shapes) -> int:
    """The number of free parameters: each column's entries, less one."""
    return sum((rows - 1) * math.prod(rest) for rows, *rest in shapes.values())


def draw(rng: np.random.Generator, shapes: Shapes, peak: float = 0.0) -> Params:
    """Random tables: each column is uniform, but for a share `peak` on one entry.

    The columns of a table peak at different entries as far as there are enough.
    """
    params = {}
    for name, (rows, *rest) in shapes.items():
        columns = np.arange(math.prod(rest))
        table = (1 - peak) * rng.dirichlet(np.ones(rows), len(columns)).T
        table[rng.permutation(rows)[columns % rows], columns] += peak
        params[name] = table.reshape(rows, *rest)
    return params


def flatten(params: Traced, shapes: Shapes) -> Float[np.ndarray, "*batch entries"]:
    """All the tables as one vector, after any leading axes."""
    tables = [(np.asarray(params[name]), shape) for name, shape in shapes.items()]
    return np.concatenate(
        [t.reshape(*t.shape[: -len(shape)], math.prod(shape)) for t, shape in tables],
        axis=-1,
    )


def unflatten(vector: Float[np.ndarray, " entries"], shapes: Shapes) -> Params:
    """The inverse of `flatten`."""
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
    return {
        name: part.reshape(shape)
        for (name, shape), part in zip(shapes.items(), np.split(vector, ends))
    }


def tangents(shapes: Shapes) -> Float[np.ndarray, "entries free"]:
    """An orthonormal basis of the changes that keep every column's sum."""
    return scipy.linalg.block_diag(
        *(
            np.kron(scipy.linalg.helmert(rows).T, np.eye(math.prod(rest)))
            for rows, *rest in shapes.values()
        )
    )


def normalize(params: Params, floor: float = 0.0) -> Params:
    """The tables with entries raised to `floor`, and columns rescaled to sum to 1."""
    raised = {name: np.maximum(table, floor) for name, table in params.items()}
    return {name: table / table.sum(0) for name, table in raised.items()}


def project(table: Float[np.ndarray, "rows ..."]) -> Float[np.ndarray, "rows ..."]:
    """The nearest table, in Euclidean distance, whose columns are distributions.

    >>> project(np.array([0.8, 0.4, -0.2])).round(3)
    array([0.7, 0.3, 0. ])
    """
    excess = np.sort(table, axis=0)[::-1].cumsum(0) - 1
    shift = (excess.T / np.arange(1, len(table) + 1)).T.max(0)
    return np.maximum(table - shift, 0)


def distance(first: Params, second: Params) -> float:
    """The largest difference in any entry of the tables of `first`."""
    return max(float(np.abs(first[name] - second[name]).max()) for name in first)


def reorder(params: Params, order: np.ndarray) -> Params:
    """The same latent-state model, with state `order[i]` renamed to `i`."""
    rows = {"B": (order[:, None] * len(order) + order).ravel(), "O": slice(None)}
    return {
        name: table[order] if name == "pi" else table[rows.get(name, order)][:, order]
        for name, table in params.items()
    }
