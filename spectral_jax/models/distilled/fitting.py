"""Fits the distilled parser: chooses terminals, runs teachers, and trains students."""

from collections.abc import Callable, Sequence

import numpy as np

from spectral_jax import batching
from spectral_jax.distillation import prior, student, terminals, training
from spectral_jax.errors import InputError
from spectral_jax.models import Model, preparation, teachers
from spectral_jax.models.distilled import Config, Params
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.text import direction, priors
from spectral_jax.text.texts import Texts

MOST_PARAMETERS = 50_000_000
"""Of all students together. Training holds several copies."""
MOST_CELLS = 2_000_000
"""States times the square of a batch's width, which is 512 MB of chart."""

_MOST_VOTED = 6000
_VOTED_LENGTH = 20
"""Short sentences teach nearly as well, and spare DMV+CCM its quartic cost."""
_TRUSTED = 0.6
"""Boundary tags join the prior if their teacher has this share of the top weight."""


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """Learns the students' grammars, starting from the teachers' vote."""
    _check_sizes(config, terminals.ROUNDED_TO, 2)
    teachers.check(config.teachers)
    prepared, every = preparation.prepare(config, sentences, run, shortest=1)
    if every.lengths.max() == 1:
        raise InputError("nothing to learn from: no sentence has 2 to max_length words")
    head_final = config.direction == "head-final"
    if config.direction == "auto" and direction.is_head_final(every):
        run.note("The text looks head-final, and is read so (see --direction)")
        head_final = True
    every = every.mirrored() if head_final else every
    vocabularies, table = terminals.collect(every, config.lexicon)
    random = np.random.default_rng(config.seed)
    order = random.permutation(np.flatnonzero(every.lengths > 1))
    texts = every.take(order[: config.epochs * training.EPOCH_SENTENCES])
    _check_sizes(config, np.size(table.tags), texts.lengths.max())

    tags, weights, votes = vocabularies["tags"], np.zeros(0), None
    if config.teachers:
        votes = teachers.vote(
            config.teachers,
            sentences,
            prepared,
            texts,
            run,
            weights=config.weights,
            longest=max(_VOTED_LENGTH, int(np.percentile(texts.lengths, 25))),
            most=_MOST_VOTED,
            mirrored=head_final,
        )
        weights = votes.weights
    boundaries = prior.boundary_table(texts.encode(tags), texts.marks, len(tags) + 1)
    # A teacher only starts the students off, but a prior stays, so it needs more trust.
    share = dict(zip(config.teachers, weights)).get("edges", 0)
    if prepared.tags == "induced" or share <= _TRUSTED * weights.max(initial=0):
        boundaries = np.zeros_like(boundaries)
    penalty = np.float32(prior.CLITIC_PENALTY)
    span_prior = prior.Prior(
        boundaries[np.asarray(table.tags)],
        np.bool_(head_final),
        penalty,
        np.float32(config.prior),
    )

    def batches(texts: Texts, vote: Callable | None = None) -> list[student.Batch]:
        rows, found = terminals.encode(vocabularies, table, texts), []
        for batch in batching.batches(texts.lengths, lambda _: training.BATCH_SIZE):
            words, cues = batch.pad(rows), priors.cues(texts, batch)
            scores = np.asarray(prior.for_student(span_prior, words, cues))
            found.append(
                student.Batch(words, cues.lengths, scores, vote and vote(batch))
            )
        return found

    grammars = training.train_students(
        batches(texts.take(votes.chosen), votes.padded) if votes else [],
        batches(texts),
        table,
        run,
        states=config.states,
        students=config.students,
        epochs=config.epochs,
        seed=config.seed,
    )
    alone = terminals.encode(vocabularies, table, every.take(every.lengths == 1))
    chance = np.divide(table.counts, np.sum(table.counts))
    single = (np.bincount(alone.values, minlength=len(chance)) + chance) / (
        len(every) + 1
    )
    params = Params(
        grammars, single, table, boundaries, np.array(head_final), weights, penalty
    )
    return Model(config, vocabularies, params, prepared)


def _check_sizes(config: Config, v: int, longest: int | np.integer) -> None:
    k, n = config.states, next(n for n in batching.BUCKETS if n >= longest)
    if (size := config.students * 2 * k * (k + v)) > MOST_PARAMETERS:
        raise InputError(
            f"{config.students} students with {k} states need at least {size:,} "
            f"parameters, past the limit of {MOST_PARAMETERS:,}; lower --states, "
            "--students or --lexicon"
        )
    if k * n**2 > MOST_CELLS:
        raise InputError(
            f"sentences of {longest} words allow at most {MOST_CELLS // n**2} states, "
            f"got {k}; lower --states or --max_length"
        )
