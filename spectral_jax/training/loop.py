"""The one training loop: convergence, restarts, the curve and checkpoints.

A model supplies a `step`, which returns the objective of the state that it is given
and a state that is no worse: one round of EM, or of `lbfgs.ascend`.

>>> step = lambda x: (-float((x - 3) ** 2) - 1, (x + 3) / 2)
>>> result = train(step, [np.float32(-20), np.float32(0)], iterations=4)
>>> result.restart, result.curve.round(1).tolist()
(1, [-10.0, -3.2, -1.6, -1.1])
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from spectral_jax.progress import Run
from spectral_jax.training import checkpoints


class Result(NamedTuple):
    """The best start's last state, its objective before each step, and its index."""

    state: Any
    curve: np.ndarray
    restart: int


def train(
    step: Callable[[Any], tuple[float, Any]],
    starts: Sequence[Any],
    *,
    iterations: int,
    tolerance: float | int = 0,
    patience: int | None = None,
    run: Run | None = None,
    task: str = "Training",
) -> Result:
    """The result of the start that reaches the highest objective.

    Args:
      step: A deterministic function of its state.
      starts: Pytrees of arrays and random keys, such as an Optax state.
      iterations: The most steps that a start takes.
      tolerance: A start stops once a step changes its objective by less than this
        fraction.
      patience: A start stops after so many steps without a higher objective, and is
        judged by its highest and not its last.
      run: Hears of each round. If it names a checkpoint, each round is saved there,
        and training resumes from what is there already.
      task: The name under which progress is reported and the state is saved.
    """
    run = run or Run()
    states, curves = list(starts), [np.zeros(0)] * len(starts)
    states, curves = checkpoints.resume(run, task, (states, curves))

    while active := [
        i
        for i, curve in enumerate(curves)
        if len(curve) < iterations and not converged(curve, tolerance)
        if not (patience and len(curve) and np.argmax(curve) < len(curve) - patience)
    ]:
        for i in active:
            objective, states[i] = step(states[i])
            if not math.isfinite(objective):
                raise FloatingPointError(f"{task}: the objective became {objective}")
            curves[i] = np.append(curves[i], objective)
        checkpoints.save(run, task, (states, curves))
        highest = max(float(curve[-1]) for curve in curves)
        run.step(task, max(map(len, curves)), iterations, highest)

    judged = curves if patience else [curve[-1:] for curve in curves]
    best = int(np.argmax([each.max(initial=-np.inf) for each in judged]))
    return Result(states[best], curves[best], best)


def converged(curve: np.ndarray, tolerance: float | int) -> bool:
    """Whether the last step changed the objective by less than that fraction."""
    return len(curve) > 1 and bool(
        abs(curve[-1] - curve[-2]) < tolerance * abs(curve[-1])
    )
