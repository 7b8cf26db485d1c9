"""The course of a fit: a few epochs of lessons, then the grammar's own likelihood."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from spectral_jax import batching, devices, training
from spectral_jax.charts.factored import Grammar
from spectral_jax.distillation import prior, student, teachers, terminals
from spectral_jax.distillation.reader import Reader
from spectral_jax.distillation.terminals import Terminals
from spectral_jax.progress import Run
from spectral_jax.text.texts import Preparation, Text

BETAS = (3.0, 3.0, 1.0)
"""The teachers' strength in the first epochs; after those it is 0."""

_EPOCH = 5000
_MOST_LESSONS = 6000
_LESSON_LENGTH = 20
"""Short sentences teach nearly as well, and spare DMV+CCM its quartic cost."""
_TRUSTED = 0.6
"""The edge tags join the prior if their teacher has this share of the top weight."""
_BUCKETS = (12, 20, 30, 40, 60, 100)
_BATCH = 32


def train(
    config: Any,
    preparation: Preparation,
    texts: Sequence[Text],
    head_final: bool,
    run: Run,
) -> tuple[Grammar, Reader, np.ndarray]:
    """The students' stacked grammars, how they read, and the teachers' weights."""
    vocabularies, table = terminals.collect(texts, config.lexicon)
    texts = [text for text in texts if len(text.words) > 1]
    random = np.random.default_rng(config.seed)
    texts = [texts[i] for i in random.permutation(len(texts))[: config.epochs * _EPOCH]]
    tags = vocabularies["tags"]
    rows = batching.encode(tags, (text.tags for text in texts))
    edges = prior.edge_table(texts, rows, len(tags) + 1)
    limit = max(_LESSON_LENGTH, np.percentile(list(map(len, rows)), 25))
    lessons = [text for text in texts if len(text.words) <= limit][:_MOST_LESSONS]
    material = teachers.Material(preparation, texts, lessons, tags, edges)
    weights, votes = _consult(config, material, run)
    # A teacher only starts the students off, but a prior stays, so it needs more trust.
    share = dict(zip(config.teachers, weights)).get("edges", 0)
    if preparation.tags == "induced" or share <= _TRUSTED * weights.max(initial=0):
        edges = np.zeros_like(edges)
    reader = Reader(vocabularies, table, edges, np.array(head_final), config.prior)
    taught = practice = list(map(reader.of(texts), _groups(texts)))
    if votes:
        batch = reader.of(lessons)
        taught = [
            batch(group)._replace(vote=_padded(votes, group))
            for group in _groups(lessons)
        ]
    counts = _study(config, taught, practice, table, texts, run)
    grammars = [student.m_step(each, table) for each in counts]
    return jax.tree.map(lambda *each: np.stack(each), *grammars), reader, weights


def _groups(texts: Sequence[Text]) -> list[batching.Batch]:
    return batching.batches([len(t.words) for t in texts], lambda _: _BATCH, _BUCKETS)


def _consult(
    config: Any, material: teachers.Material, run: Run
) -> tuple[np.ndarray, teachers.Charts | None]:
    opinions: list[teachers.Charts] = []
    for name in config.teachers:
        run.step("Teachers", len(opinions), len(config.teachers))
        opinions.append(teachers.TEACHERS[name](material, run))
    if not opinions:
        return np.zeros(0), None
    run.step("Teachers", len(opinions), len(opinions))
    weights = np.array(config.weights or teachers.weights_by_agreement(opinions), float)
    weights /= weights.sum()
    return weights, teachers.vote(opinions, weights)


def _study(
    config: Any,
    taught: Sequence[student.Batch],
    practice: Sequence[student.Batch],
    table: Terminals,
    texts: Sequence[Text],
    run: Run,
) -> list[Grammar]:
    """Trains the students side by side, each from its own start, in its own order."""
    sentences = min(_EPOCH, 3 * len(texts))
    updates = math.ceil(sentences / (_BATCH * student.BATCHES_PER_UPDATE))

    def step(state: tuple) -> tuple[float, tuple]:
        number, students = int(state[0]), state[1]
        beta = BETAS[number] if number < len(BETAS) else 0.0
        source = taught if beta else practice
        # Large steps explore; the last few epochs settle.
        step_size = 0.6 * 0.35 ** max(0, (number / config.epochs - 0.6) / 0.3)

        def one(i: int) -> tuple[np.ndarray, Grammar]:
            size = updates * student.BATCHES_PER_UPDATE
            order = _stream(config.seed, i, len(source), number * size, size)
            chosen = [source[j] for j in order]
            words = sum(
                np.sum(b.lengths, where=np.greater(b.lengths, 1)) for b in chosen
            )
            objective, counts = student.epoch(
                students[i], table, chosen, beta, step_size
            )
            return np.asarray(objective / words), counts

        objectives, students = zip(*devices.imap(one, range(config.students)))
        counts = jax.device_get(list(students))
        return float(np.mean(objectives)), (np.int32(number + 1), counts)

    keys = jax.random.split(jax.random.key(config.seed), config.students)
    start = np.int32(0), jax.device_get([_init(k, table, config.states) for k in keys])
    return training.train(
        step,
        [start],
        iterations=config.epochs,
        run=run,
        task="Students",
    ).state[1]


def _stream(seed: int, learner: int, batches: int, first: int, size: int) -> list[int]:
    """A stretch of one student's endless series of shuffles of the batches."""
    shuffles = [
        np.random.default_rng([seed, learner, turn]).permutation(batches)
        for turn in range(first // batches, (first + size) // batches + 1)
    ]
    return np.concatenate(shuffles)[first % batches :][:size].tolist()


def _padded(charts: teachers.Charts, group: batching.Batch) -> np.ndarray:
    padded = np.zeros((group.size, group.n, group.n), np.float32)
    for row, i in zip(padded, group.indices):
        row[: len(charts[i]), : len(charts[i])] = charts[i]
    return padded


_init = jax.jit(student.init, static_argnums=2)
