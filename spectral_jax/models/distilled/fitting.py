"""Fits the distilled parser: chooses terminals, runs teachers, and trains students."""

import functools
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from spectral_jax import batching, columns, parallel
from spectral_jax.columns import ragged
from spectral_jax.corpus import tagsets
from spectral_jax.distillation import prior, student, terminals, training
from spectral_jax.errors import InputError
from spectral_jax.models import Model, distilled, preparation, teachers
from spectral_jax.models.distilled import Config, Params, Views
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.text import direction, priors, roles
from spectral_jax.text.texts import Texts

MOST_PARAMETERS = 50_000_000
"""Of all students together. Training holds several copies."""
MOST_CELLS = 2_000_000
"""States times the square of a batch's width, which is 512 MB of chart."""

_MOST_VOTED = 6000
_VOTED_LENGTH = 20
"""Short sentences teach nearly as well, and spare DMV+CCM its quartic cost."""
_CLITIC_PENALTY = np.float32(prior.CLITIC_PENALTY)
_TRUSTED = 0.6
"""Boundary tags join the prior if their teacher has this share of the top weight."""


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """Learns the students' grammars, starting from the teachers' vote."""
    given, count = columns.of(sentences), min(config.views, config.students)
    is_word = tagsets.recognise(given).word_mask(given)
    words = ragged.totals(is_word, given.offsets)
    longest = words[words <= config.max_length].max(initial=2)
    _check_sizes(config, terminals.ROUNDED_TO, longest)
    teachers.check(config.teachers)
    prepared = preparation.choose(config, given, run, count, config.seed)
    whole, head_final = _views(config, prepared.views(given), run)
    spellings, tables = zip(*(terminals.collect(w, config.lexicon) for w in whole))
    random = np.random.default_rng(config.seed)
    order = random.permutation(np.flatnonzero(whole[0].lengths > 1))
    views = [w.take(order[: config.epochs * training.EPOCH_SENTENCES]) for w in whole]
    v, lengths = max(np.size(table.tags) for table in tables), views[0].lengths
    _check_sizes(config, v, lengths.max())

    votes, weights = [None] * len(views), np.zeros(0)
    if config.teachers:
        votes = teachers.vote(
            config.teachers,
            given,
            prepared,
            views,
            run,
            weights=config.weights,
            longest=max(_VOTED_LENGTH, int(np.percentile(lengths, 25))),
            most=_MOST_VOTED,
            mirrored=head_final,
            syntax=config.syntax,
        )
        weights = votes[0].weights
    lessons, found, vocabularies = [], [], dict(spellings[0])
    tags = [each["tags"] for each in spellings]
    tagged = prepared.tags != "induced"
    every = roles.find(views, tags, head_final, config.syntax, tagged)
    for i, known in enumerate(_for_prior(config, every, head_final, weights)):
        texts, spelled, table = views[i], spellings[i], terminals.padded(tables[i], v)
        known, strength = known.take(table.tags), np.float32(config.prior)
        own = prior.Prior(known, np.bool_(head_final), _CLITIC_PENALTY, strength)
        batches = functools.partial(_batches, spelled, table, own, texts)
        voted: list[student.Batch] = batches(votes[i]) if votes[i] else []
        lessons.append(training.View(table, voted, batches()))
        # The grammar learns what the edges say, so parsing would count them twice.
        found.append(Views(table.tags, known._replace(edges=0 * known.edges)))
        vocabularies |= {distilled.key(n, i): spelled[n] for n in ("tags", "words")}
    grammars = training.train_students(
        lessons,
        run,
        states=config.states,
        students=config.students,
        epochs=config.epochs,
        seed=config.seed,
    )
    first = lessons[0].terminals
    params = Params(
        grammars,
        _single(vocabularies, first, whole[0]),
        tables[0]._replace(tags=first.tags, counts=first.counts),
        np.zeros((0, 2), np.float32),
        np.array(head_final),
        weights,
        _CLITIC_PENALTY,
        jax.tree.map(lambda *each: np.stack(each), *found),
    )
    return Model(config, vocabularies, params, prepared)


def _views(
    config: Config, views: Iterator[Texts], run: Run
) -> tuple[list[Texts], bool]:
    """Each view of the texts to learn from, and whether they are read backwards."""
    first = preparation.select(next(views), config, run, shortest=1)
    if first.lengths.max() == 1:
        raise InputError("nothing to learn from: no sentence has 2 to max_length words")
    head_final = config.direction == "head-final"
    if config.direction == "auto" and direction.is_head_final(first):
        run.note("The text looks head-final, and is read so (see --direction)")
        head_final = True
    every = [first, *(view.take(first.origin) for view in views)]
    return [view.mirrored() if head_final else view for view in every], head_final


def _for_prior(
    config: Config, every: list[roles.Roles], head_final: bool, weights: np.ndarray
) -> Iterator[roles.Roles]:
    """The roles that the students' prior uses, which stays and so needs more trust."""
    share = dict(zip(config.teachers, weights)).get("edges", 0)
    trusted = share > _TRUSTED * weights.max(initial=0) and not head_final
    for i, found in enumerate(every):
        # Chunks help some languages and harm others, so one view in three has none.
        linkers = np.logical_and(found.linker, np.any(found.verb) and i % 3 > 0)
        yield found._replace(linker=linkers, edges=np.multiply(found.edges, trusted))


def _single(
    vocabularies: terminals.Vocabularies, table: terminals.Terminals, texts: Texts
) -> np.ndarray:
    """The probability of each terminal as a whole sentence."""
    alone = terminals.encode(vocabularies, table.tags, texts.take(texts.lengths == 1))
    chance = np.divide(table.counts, np.sum(table.counts))
    return (np.bincount(alone.values, minlength=len(chance)) + chance) / (
        len(texts) + 1
    )


def _batches(
    vocabularies: terminals.Vocabularies,
    table: terminals.Terminals,
    span_prior: prior.Prior,
    texts: Texts,
    votes: "teachers.Votes | None" = None,
) -> list[student.Batch]:
    """The texts with their priors, or those that were voted on with their votes too."""
    texts = texts.take(votes.chosen) if votes else texts
    rows = terminals.encode(vocabularies, table.tags, texts)

    def padded(batch: batching.Batch) -> student.Batch:
        words, cues = batch.pad(rows), priors.cues(texts, batch)
        scores = np.asarray(prior.for_student(span_prior, words, cues))
        return student.Batch(words, cues.lengths, scores, votes and votes.padded(batch))

    batches = batching.batches(texts.lengths, lambda _: training.BATCH_SIZE)
    return list(parallel.imap(padded, batches))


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
