"""Optax's L-BFGS as a step for `training.train`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

_LBFGS = optax.scale_by_lbfgs()
_HALVINGS = 10
_ARMIJO = 1e-4
"""A step must gain at least this share of what its slope predicts."""

Objective = Callable[[Any], tuple[float, Any]]
"""Takes weights to a value and its gradient. It need not be traceable."""


class Ascent(NamedTuple):
    """L-BFGS under way: the weights, the objective there, and Optax's memory."""

    weights: Any
    value: np.ndarray
    gradient: Any
    memory: Any


def begin(objective: Objective, weights: Any) -> Ascent:
    """The state from which `ascend` starts."""
    value, gradient = objective(weights)
    return Ascent(weights, np.array(value), gradient, _LBFGS.init(weights))


def ascend(objective: Objective, state: Ascent) -> tuple[float, Ascent]:
    """The objective at `state`, and the state after one step of L-BFGS.

    The step is halved until it gains enough, or else not taken. Optax's line search
    would trace the objective, which here may be a pass over a corpus on many hosts.
    """
    value = float(state.value)
    direction, slope, memory = _direction(state.weights, state.gradient, state.memory)
    for size in 0.5 ** np.arange(_HALVINGS if slope > 0 else 0):
        weights = _moved(state.weights, size, direction)
        reached, gradient = objective(weights)
        if reached >= value + _ARMIJO * size * float(slope):
            return value, Ascent(weights, np.array(reached), gradient, memory)
    return value, state._replace(memory=_LBFGS.init(state.weights))


@jax.jit
def _direction(weights: Any, gradient: Any, memory: Any) -> tuple[Any, Any, Any]:
    # Optax minimises, so it is shown the negated objective.
    update, memory = _LBFGS.update(optax.tree.scale(-1, gradient), memory, weights)
    direction = optax.tree.scale(-1, update)
    return direction, optax.tree.vdot(direction, gradient), memory


_moved = jax.jit(optax.tree.add_scale)
