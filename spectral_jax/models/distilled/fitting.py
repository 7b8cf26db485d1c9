"""Fits the distilled parser: chooses terminals, runs teachers, and trains students."""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from spectral_jax import batching, columns, settings
from spectral_jax.columns import Columns, ragged
from spectral_jax.corpus import tagsets
from spectral_jax.distillation import terminals, training, voting
from spectral_jax.distillation.prior import Prior
from spectral_jax.errors import InputError
from spectral_jax.models import Model, preparation, teachers
from spectral_jax.models.distilled import definition
from spectral_jax.models.distilled.definition import Config, Params
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.text import direction, priors, roles
from spectral_jax.text.constants import CONSTANTS
from spectral_jax.text.texts import Texts

MOST_PARAMETERS = 50_000_000
"""Of all students together. Training holds several copies."""
MOST_CELLS = 2_000_000
"""States times the square of a batch's width, which is 512 MB of chart."""


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """A model of students that started from the teachers' vote."""
    given, count = columns.of(sentences), min(config.views, config.students)
    _check_settings(config, given)
    prepared = preparation.choose(config, given, run, count, config.seed)
    whole, head_final = _views(config, prepared.views(given), run)
    spellings, tables = zip(*(terminals.collect(w, config.lexicon) for w in whole))
    random = np.random.default_rng(config.seed)
    order = random.permutation(np.flatnonzero(whole[0].lengths > 1))
    views = [w.take(order[: config.epochs * CONSTANTS.epoch_sentences]) for w in whole]
    v, lengths = max(np.size(table.tags) for table in tables), views[0].lengths
    _check_sizes(config, v, lengths.max())

    votes = teachers.vote(
        config.teachers,
        given,
        prepared,
        views,
        run,
        weights=config.weights,
        longest=max(CONSTANTS.voted_length, int(np.percentile(lengths, 25))),
        most=CONSTANTS.voted_sentences,
        mirrored=head_final,
        syntax=config.syntax,
    )
    tags, tagged = [each["tags"] for each in spellings], prepared.tags != "induced"
    found = roles.find(views, tags, head_final, config.syntax, tagged)
    padded = [terminals.padded(table, v) for table in tables]
    span_priors = list(_priors(config, found, padded, head_final, votes[0].weights))
    grammars = training.train_students(
        *_training_views(views, spellings, padded, span_priors, votes),
        run,
        states=config.states,
        students=config.students,
        epochs=config.epochs,
        seed=config.seed,
    )

    stored = definition.StoredRoles(*_stacked([each.roles for each in span_priors]))
    # The grammar learns what the edges say, so parsing would count them twice.
    stored = stored._replace(edges=np.zeros_like(stored.edges))
    params = Params(
        grammars,
        _single(spellings[0], padded[0], whole[0]),
        tables[0]._replace(tags=padded[0].tags, counts=padded[0].counts),
        np.array(head_final),
        votes[0].weights,
        definition.Views(_stacked(padded).tags, stored),
        span_priors[0].clitic_penalty,
    )
    names = dict(spellings[0])
    for i, spelled in enumerate(spellings):
        names |= {definition.key(name, i): spelled[name] for name in ("tags", "words")}
    return Model(config, names, params, prepared)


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
    by_rule = voting.RULE_BASED.keys() & config.teachers
    if not by_rule and (head_final or not config.prior):
        because = "without the teachers rule and edges, or a head-initial text's prior"
        settings.refuse(config, "syntax", because=because)
    every = [first, *(view.take(first.origin) for view in views)]
    return [view.mirrored() if head_final else view for view in every], head_final


def _priors(
    config: Config,
    by_tag: list[roles.Roles],
    tables: list[terminals.Terminals],
    head_final: bool,
    weights: np.ndarray,
) -> Iterator[Prior]:
    """Each view's prior. It applies in every epoch, so weak evidence is dropped."""
    share = dict(zip(config.teachers, weights)).get("edges", 0)
    trusted = share > CONSTANTS.edge_trust * weights.max(initial=0) and not head_final
    penalty, strength = np.float32(CONSTANTS.clitic_penalty), np.float32(config.prior)
    for i, (found, table) in enumerate(zip(by_tag, tables)):
        # Chunks help some languages and harm others, so one view in three has none.
        kept = np.logical_and(found.connective, np.any(found.verb) and i % 3 > 0)
        found = found._replace(connective=kept, edges=np.multiply(found.edges, trusted))
        yield Prior(found.take(table.tags), np.bool_(head_final), penalty, strength)


def _single(
    vocabularies: terminals.Vocabularies, table: terminals.Terminals, texts: Texts
) -> np.ndarray:
    """The probability of each terminal as a whole sentence."""
    alone = terminals.encode(vocabularies, table.tags, texts.take(texts.lengths == 1))
    chance = np.divide(table.counts, np.sum(table.counts))
    counts = np.bincount(alone.values, minlength=len(chance))
    return (counts + chance) / (len(texts) + 1)


def _training_views(
    views: list[Texts],
    spellings: Sequence[terminals.Vocabularies],
    tables: list[terminals.Terminals],
    span_priors: list[Prior],
    votes: list[teachers.Votes],
) -> tuple[list[training.View], range, range]:
    """The views as arrays, and which batches hold the voted texts and all the texts."""
    chosen, lengths = votes[0].chosen, views[0].lengths
    voted, plain = (
        batching.batches(each, lambda _: CONSTANTS.batch_size)
        for each in (lengths[chosen], lengths)
    )
    every = [batch._replace(indices=chosen[batch.indices]) for batch in voted] + plain
    n, m = plain[-1].n, voted[-1].n if voted else 1
    batches, voted_on = _of_one_shape(every, n), _of_one_shape(voted, m)
    cues, found = _stacked([priors.cues(views[0], batch) for batch in batches]), []
    for i, (table, prior) in enumerate(zip(tables, span_priors)):
        rows = terminals.encode(spellings[i], table.tags, views[i])
        words = _stacked([batch.pad(rows) for batch in batches])
        charts = _stacked([votes[i].padded(batch) for batch in voted_on])
        found.append(training.View(table, prior, words, cues, charts))
    return found, range(len(voted)), range(len(voted), len(every))


def _of_one_shape(batches: list[batching.Batch], n: int) -> list[batching.Batch]:
    """The batches at width `n`, with empty ones up to a number that corpora share."""
    spare = batching.rounded_up(len(batches) + 1, 32, 2) - len(batches)
    empty = batching.Batch(np.zeros(0, int), n, CONSTANTS.batch_size)
    return [batch._replace(n=n) for batch in batches] + [empty] * spare


def _stacked(items: list) -> Any:
    return jax.tree.map(lambda *each: np.stack(each), *items)


def _check_settings(config: Config, sentences: Columns) -> None:
    """Raises `InputError`, before any work, for what cannot act or will not fit."""
    if config.symbols:
        settings.refuse(config, "views", because="with --symbols")
    if config.views > config.students:
        settings.refuse(config, "views", because="beyond one for each of --students")
    if config.views > 1 and config.tags in ("brown", "distributional"):
        settings.refuse(config, "views", because=f"with --tags={config.tags}")
    if len(config.teachers) == 1:
        settings.refuse(config, "weights", because="with one teacher")
    teachers.check(config.teachers)
    is_word = tagsets.recognise(sentences, None, config.symbols).word_mask(sentences)
    words = ragged.totals(is_word, sentences.offsets)
    longest = words[words <= config.max_length].max(initial=2)
    _check_sizes(config, terminals.ROUNDED_TO, longest)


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
