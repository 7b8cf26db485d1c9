"""Minibatch training with Optax on all devices and hosts, with early stopping."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax.sharding import Mesh

from spectral_jax import devices
from spectral_jax.progress import Run
from spectral_jax.training import loop

STEPS_PER_CALL = 8
"""Consecutive batches of one shape share a compiled call. On a CPU, allocating a
call's memory costs a third as much as a step."""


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
    restarts: Sequence[Any] = (),
) -> tuple[Any, np.ndarray]:
    """The weights of the epoch with the highest `held_out`, and its value after each.

    Args:
      loss: `loss(weights, key, *batch)` is minimised.
      optimiser: It and `loss` are compiled once for as long as they are the same.
      weights: Where to start.
      batches: Those of an epoch, from nothing but its number, and the same on every
        host. An array's rows are sharded over `devices.mesh()` if its size divides
        their number; other arrays, and the weights, are copied to each device.
      held_out: How good some weights are.
      epochs: The most to run.
      patience: Stop after so many without a new best.
      seed: Of the keys.
      run: Hears of each epoch. If it names a checkpoint, each is saved there, and
        training resumes from it to the same result.
      restarts: Other weights to start from too. The curve is that of the best start.

    >>> loss = lambda x, key, target: (x - target) ** 2
    >>> best, curve = train(
    ...     loss, optax.sgd(0.25), 0.0, lambda epoch: [(8.0,)],
    ...     lambda x: -abs(float(x) - 6), epochs=9, patience=2,
    ... )
    >>> float(best), curve.tolist()
    (6.0, [-2.0, -0.0, -1.0, -1.5])
    """
    mesh = devices.mesh()

    def epoch(state: _State) -> tuple[float, _State]:
        # The steps overwrite their input, so they get a copy.
        current = _replicated((state.weights, state.optimiser), mesh)
        for i, steps in enumerate(_stacks(batches(state.epoch), mesh)):
            name = np.array([seed, state.epoch, i], np.uint32)
            current = _steps(current, name, steps, loss, optimiser, mesh)
        local = jax.tree.map(lambda each: each.addressable_data(0), current[0])
        # Hosts that round differently must still stop after the same epoch.
        objective = float(devices.from_first_host(np.array(held_out(local))))
        best = local if objective > state.highest else state.best
        highest = max(objective, state.highest)
        return objective, _State(state.epoch + 1, current[0], current[1], best, highest)

    init, patience = jax.jit(optimiser.init), patience or epochs
    starts = [
        _State(0, each, init(each), each, -np.inf) for each in (weights, *restarts)
    ]
    result = loop.train(
        epoch, starts, iterations=epochs, patience=patience, run=run, task="Epochs"
    )
    return jax.device_get(result.state.best), result.curve


def _stacks(batches: Iterable[tuple], mesh: Mesh) -> Iterator[tuple[np.int32, tuple]]:
    """For each call, its number of steps, and its batches stacked on the mesh."""

    def sharded(*arrays: np.ndarray) -> jax.Array:
        stack = np.stack(arrays)
        divisible = stack.ndim > 1 and stack.shape[1] % mesh.size == 0
        layout = jax.NamedSharding(mesh, jax.P(None, "rows") if divisible else jax.P())
        return jax.make_array_from_callback(stack.shape, layout, stack.__getitem__)

    shapes = functools.partial(jax.tree.map, np.shape)
    for _, alike in itertools.groupby(batches, shapes):
        while some := list(itertools.islice(alike, STEPS_PER_CALL)):
            padded = some + some[:1] * (STEPS_PER_CALL - len(some))
            yield np.int32(len(some)), jax.tree.map(sharded, *padded)


@jax.jit(static_argnames="mesh")
def _replicated(tree: Any, mesh: Mesh) -> Any:
    return jax.lax.with_sharding_constraint(tree, jax.NamedSharding(mesh, jax.P()))


@jax.jit(static_argnames=("loss", "optimiser", "mesh"), donate_argnames="current")
def _steps(
    current: tuple, name: Any, steps: tuple, loss: Callable, optimiser: Any, mesh: Mesh
) -> tuple:
    """The weights and the optimiser's state after one call's steps."""
    count, stack = steps
    key = functools.reduce(jax.random.fold_in, name[1:], jax.random.key(name[0]))

    def step(i: Any, current: tuple) -> tuple:
        weights, batch = current[0], jax.tree.map(lambda each: each[i], stack)
        gradient = jax.grad(loss)(weights, jax.random.fold_in(key, i), *batch)
        updates, state = optimiser.update(gradient, current[1], weights)
        return optax.apply_updates(weights, updates), state

    return _replicated(jax.lax.fori_loop(0, count, step, current), mesh)
