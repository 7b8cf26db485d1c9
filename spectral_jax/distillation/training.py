"""Trains students side by side: on the teachers' vote, and then on likelihood alone."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike

from spectral_jax import devices, training
from spectral_jax.charts.factored import Grammar
from spectral_jax.distillation import student
from spectral_jax.distillation.terminals import Terminals
from spectral_jax.progress import Run

BETAS = (3.0, 1.0)
"""The teachers' strength in the first epochs; after those it is 0."""

EPOCH_SENTENCES = 5000
BATCH_SIZE = 32


class View(NamedTuple):
    """The text in one set of terminals: the batches with a vote, and all of them."""

    terminals: Terminals
    voted: Sequence[student.Batch]
    plain: Sequence[student.Batch]


def train_students(
    views: Sequence[View],
    run: Run,
    *,
    states: int,
    students: int,
    epochs: int,
    seed: int,
) -> Grammar:
    """The stacked grammars of students that each have their own start and order.

    They take the views in turn, whose terminals must be padded to one size.
    """
    own, (_, voted, plain) = [views[i % len(views)] for i in range(students)], views[0]
    sentences = sum(np.greater(each.lengths, 1).sum() for each in plain)
    per_update = BATCH_SIZE * student.BATCHES_PER_UPDATE
    updates = math.ceil(min(EPOCH_SENTENCES, 3 * sentences) / per_update)
    size = updates * student.BATCHES_PER_UPDATE
    n = max(np.shape(b.terminals)[1] for b in plain)

    def step(state: tuple) -> tuple[float, tuple]:
        number = int(state[0])
        beta = BETAS[number] if voted and number < len(BETAS) else 0.0
        # Large steps explore; the last few epochs settle.
        step_size = 0.6 * 0.35 ** max(0, (number / epochs - 0.6) / 0.3)

        def one(i: int) -> tuple[np.ndarray, Grammar]:
            terminals, source = own[i].terminals, own[i].voted if beta else own[i].plain
            order = _stream(seed, i, len(source), number * size, size)
            counts, objective, words = state[1][i], 0.0, 0
            # An update at a time, with or without a vote, is one program for any
            # corpus, and holds few padded priors.
            for group in np.reshape(order, (updates, -1)):
                batches = student.stack([source[j] for j in group], n)
                if not beta:
                    batches = batches._replace(vote=np.zeros_like(batches.prior))
                found, counts = student.epoch(
                    counts, terminals, batches, np.float32(beta), np.float32(step_size)
                )
                objective += float(found)
                derived = np.greater(batches.lengths, 1)
                words += int(np.sum(batches.lengths, where=derived))
            return np.asarray(objective / words), jax.device_get(counts)

        objectives, counts = zip(*devices.imap(one, range(students)))
        return float(np.mean(objectives)), (np.int32(number + 1), list(counts))

    first = [
        _init(np.uint32(seed), np.uint32(i), view.terminals, states=states)
        for i, view in enumerate(own)
    ]
    start = np.int32(0), jax.device_get(first)
    result = training.train(step, [start], iterations=epochs, run=run, task="Students")
    grammars = map(student.m_step, result.state[1], (view.terminals for view in own))
    return Grammar(*map(np.stack, zip(*grammars)))


def _stream(seed: int, learner: int, batches: int, first: int, size: int) -> list[int]:
    """A stretch of one student's endless series of shuffles of the batches."""
    shuffles = [
        np.random.default_rng([seed, learner, turn]).permutation(batches)
        for turn in range(first // batches, (first + size) // batches + 1)
    ]
    return np.concatenate(shuffles)[first % batches :][:size].tolist()


@functools.partial(jax.jit, static_argnames="states")
def _init(seed: ArrayLike, i: ArrayLike, terminals: Terminals, states: int) -> Grammar:
    return student.init(jax.random.fold_in(jax.random.key(seed), i), terminals, states)
