"""The one Optax driver: epochs of minibatches, stopped and chosen by held-out data."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from spectral_jax.progress import Run
from spectral_jax.training import loop

TOGETHER = 8
"""Up to this many batches in a row, if of one shape, are taken in one call. Getting
fresh memory for a call costs a CPU a third as much as a step does."""


class _State(NamedTuple):
    epoch: int
    weights: Any
    optimiser: Any
    best: Any
    highest: float


def train(
    loss: Callable[..., Any],
    optimiser: optax.GradientTransformation,
    weights: Any,
    batches: Callable[[int], Iterable[tuple]],
    held_out: Callable[[Any], float],
    *,
    epochs: int,
    patience: int | None = None,
    seed: int = 0,
    run: Run | None = None,
) -> tuple[Any, np.ndarray]:
    """The weights of the epoch with the highest `held_out`, and its value after each.

    Args:
      loss: `loss(weights, key, *batch)` is minimised.
      optimiser: It and `loss` are compiled once for as long as they are the same.
      weights: Where to start.
      batches: Those of an epoch, as a function of nothing but its number.
      held_out: How good some weights are.
      epochs: The most to run.
      patience: Stop after so many without a new best.
      seed: Of the keys.
      run: Hears of each epoch. If it names a checkpoint, each is saved there, and
        training resumes from it to the same result.

    >>> loss = lambda x, key, target: (x - target) ** 2
    >>> best, curve = train(
    ...     loss, optax.sgd(0.25), 0.0, lambda epoch: [(8.0,)],
    ...     lambda x: -abs(float(x) - 6), epochs=9, patience=2,
    ... )
    >>> float(best), curve.tolist()
    (6.0, [-2.0, -0.0, -1.0, -1.5])
    """

    def epoch(state: _State) -> tuple[float, _State]:
        # The steps reuse their input's memory, so they get a copy.
        current = jax.tree.map(np.array, (state.weights, state.optimiser))
        for i, (count, stack) in enumerate(_stacks(batches(state.epoch))):
            name = np.array([seed, state.epoch, i], np.uint32)
            current = _steps(current, name, count, stack, loss, optimiser)
            jax.block_until_ready(current)
        objective = float(held_out(current[0]))
        best = current[0] if objective > state.highest else state.best
        highest = max(objective, state.highest)
        return objective, _State(state.epoch + 1, current[0], current[1], best, highest)

    start = _State(0, weights, jax.jit(optimiser.init)(weights), weights, -np.inf)
    result = loop.train(
        epoch, [start], iterations=epochs, patience=patience, run=run, task="Epochs"
    )
    return jax.device_get(result.state.best), result.curve


def _stacks(batches: Iterable[tuple]) -> Iterator[tuple[np.int32, tuple]]:
    """Runs of batches along a new first axis, padded to `TOGETHER`, and their sizes."""
    shapes = functools.partial(jax.tree.map, np.shape)
    for _, alike in itertools.groupby(batches, shapes):
        while some := list(itertools.islice(alike, TOGETHER)):
            padded = some + some[:1] * (TOGETHER - len(some))
            yield np.int32(len(some)), jax.tree.map(lambda *x: np.stack(x), *padded)


@functools.partial(
    jax.jit, static_argnames=("loss", "optimiser"), donate_argnames="current"
)
def _steps(
    current: tuple, name: Any, count: Any, stack: tuple, loss: Callable, optimiser: Any
) -> tuple:
    key = functools.reduce(jax.random.fold_in, name[1:], jax.random.key(name[0]))

    def step(i: Any, current: tuple) -> tuple:
        weights, batch = current[0], jax.tree.map(lambda each: each[i], stack)
        gradient = jax.grad(loss)(weights, jax.random.fold_in(key, i), *batch)
        updates, state = optimiser.update(gradient, current[1], weights)
        return optax.apply_updates(weights, updates), state

    return jax.lax.fori_loop(0, count, step, current)
