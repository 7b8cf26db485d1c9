"""Trains students side by side: on the teachers' vote, and then on likelihood alone."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax import batching, devices, training
from spectral_jax.charts.factored import Grammar
from spectral_jax.distillation import student
from spectral_jax.distillation.prior import Prior, for_student
from spectral_jax.distillation.terminals import Terminals
from spectral_jax.progress import Run
from spectral_jax.text.constants import CONSTANTS
from spectral_jax.text.priors import Cues

_PER_UPDATE = CONSTANTS.batch_size * CONSTANTS.batches_per_update
_MOST_UPDATES = math.ceil(CONSTANTS.epoch_sentences / _PER_UPDATE)
_ORDER_SHAPE = _MOST_UPDATES, CONSTANTS.batches_per_update
_VMAPPED_CELLS = 1 << 25
"""Students × states × words³ that an accelerator takes at once: 4 GB of splits."""


class View(NamedTuple):
    """The training text in one set of terminals, as batches of one shape.

    The first batches are those that the teachers voted on, and have `votes`.
    """

    terminals: Terminals
    prior: Prior
    words: Int[ArrayLike, "batches b n"]
    cues: Cues
    votes: Float[ArrayLike, "voted b m m"]


def train_students(
    views: Sequence[View],
    voted: range,
    plain: range,
    run: Run,
    *,
    states: int,
    students: int,
    epochs: int,
    seed: int,
) -> Grammar:
    """The stacked grammars of students that each have their own start and order.

    They take the views in turn, which must be padded to one shape. The first epochs
    read the batches `voted`, if there are any, and the others read those in `plain`.
    """
    lengths = np.asarray(views[0].cues.lengths)
    words, sentences = lengths.sum(1, where=lengths > 1), np.sum(lengths[plain] > 1)
    # An epoch reads a small corpus at most three times.
    updates = min(_MOST_UPDATES, math.ceil(3 * sentences / _PER_UPDATE))
    size = updates * CONSTANTS.batches_per_update
    betas = CONSTANTS.vote_weights if voted else ()
    on_device = jax.device_put(list(views))
    own = [on_device[i % len(views)] for i in range(students)]
    # A CPU's core takes one student at a time, and an accelerator its share of all.
    vmap = batching.on_accelerator()
    share = math.ceil(students / jax.device_count()) if vmap else 1
    groups = np.resize(np.arange(students), (math.ceil(students / share), share))

    def step(state: tuple) -> tuple[float, tuple]:
        number = int(state[0])
        beta = betas[number] if number < len(betas) else 0
        late = max(0, number / epochs - CONSTANTS.decay_start) / CONSTANTS.decay_period
        step_size = CONSTANTS.step_size * CONSTANTS.decay_factor**late
        rates = np.array([beta, step_size], np.float32)
        source = voted if beta else plain
        orders = np.stack(
            [_shuffled(source, seed, i, number * size, size) for i in range(students)]
        )
        # An order of fixed shape lets small corpora share the program of large ones.
        padded = [np.resize(order, _ORDER_SHAPE) for order in orders]

        def advance(group: np.ndarray) -> list:
            each = [(state[1][i], own[i], padded[i]) for i in group]
            return _epoch(each, np.int32(updates), rates, vmap=vmap)

        results = [x for some in devices.imap(advance, list(groups)) for x in some]
        counts, totals = zip(*results[:students])
        objective = np.mean(jax.device_get(totals) / words[orders].sum(1))
        return float(objective), (np.int32(number + 1), list(counts))

    first = [
        _init(np.uint32(seed), np.uint32(i), view.terminals, states=states)
        for i, view in enumerate(own)
    ]
    start = np.int32(0), first
    result = training.train(step, [start], iterations=epochs, run=run, task="Students")
    grammars = map(student.m_step, result.state[1], (view.terminals for view in own))
    return Grammar(*map(np.stack, zip(*grammars)))


@functools.partial(jax.jit, static_argnames="vmap")
def _epoch(students: list, updates: ArrayLike, rates: ArrayLike, vmap: bool) -> list:
    """Each student's new counts and objective, from its counts, view and order."""
    beta, step_size = jnp.asarray(rates)

    def learn(arguments: tuple[Grammar, View, Array]) -> tuple[Grammar, Array]:
        counts, view, order = arguments

        def update(i: Array, state: tuple[Grammar, Array]) -> tuple[Grammar, Array]:
            batches = jax.lax.map(functools.partial(_batch, view), order[i])
            counts, objective = student.update(
                state[0], view.terminals, batches, beta, step_size, crop=not vmap
            )
            return counts, state[1] + objective

        return jax.lax.fori_loop(0, updates, update, (counts, jnp.float32(0)))

    if not vmap:
        return list(map(learn, students))
    stacked = jax.tree.map(lambda *each: jnp.stack(each), *students)
    cells = stacked[0].root.shape[1] * stacked[1].words.shape[3] ** 3
    found = jax.lax.map(learn, stacked, batch_size=max(1, _VMAPPED_CELLS // cells))
    return [jax.tree.map(lambda x, i=i: x[i], found) for i in range(len(students))]


def _batch(view: View, i: Array) -> student.Batch:
    """Batch `i`, with its prior. Past the votes it gets any, which β = 0 ignores."""
    words, cues, vote = jax.tree.map(lambda x: x[i], view[2:])
    spare = (0, words.shape[1] - vote.shape[1])
    vote = jnp.pad(vote, [(0, 0), spare, spare])
    scores = for_student(view.prior, words, cues)
    return student.Batch(words, cues.lengths, scores, vote)


def _shuffled(batches: range, seed: int, i: int, first: int, size: int) -> np.ndarray:
    """A stretch of student i's endless series of shuffles of the batches."""
    shuffles = [
        np.random.default_rng([seed, i, turn]).permutation(batches).astype(np.int32)
        for turn in range(first // len(batches), (first + size) // len(batches) + 1)
    ]
    return np.concatenate(shuffles)[first % len(batches) :][:size]


@functools.partial(jax.jit, static_argnames="states")
def _init(seed: ArrayLike, i: ArrayLike, terminals: Terminals, states: int) -> Grammar:
    return student.init(jax.random.fold_in(jax.random.key(seed), i), terminals, states)
