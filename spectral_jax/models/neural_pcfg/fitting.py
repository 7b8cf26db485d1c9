"""Fits a neural PCFG by Adam, and keeps the epoch of lowest held-out perplexity."""

import collections
import dataclasses
import functools
import types
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np
import optax
from jaxtyping import ArrayLike, Float

from spectral_jax import batching, columns, devices, neural, settings
from spectral_jax.batching import Batch
from spectral_jax.charts.semirings import LOG_ZERO
from spectral_jax.columns import ragged
from spectral_jax.columns.ragged import Rows
from spectral_jax.errors import InputError
from spectral_jax.models import Model, preparation, teachers
from spectral_jax.models.neural_pcfg import Config, Params, parsing
from spectral_jax.neural import Architecture, lexicon, memory, networks
from spectral_jax.neural.layers import Weights
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.text import classes, direction
from spectral_jax.text.texts import Preparation, Texts
from spectral_jax.training import sgd

_LARGE = 2_000_000
"""Below so many weights, compiling a shape takes longer than its padding would."""
_UNSEEN_SYMBOL = 15
"""In nats, how much less likely it starts than the others, since no step sees it."""
_MOST_HELD_OUT = 2000
_SHOWN_WORDS = 5
_DESCRIBED_SENTENCES = 500


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """The model learned from the sentences' words."""
    _refuse_idle_settings(config, run)
    _check_size(config, 1, 2)
    teachers.check(config.teachers)
    prepared, every = _prepare(config, sentences, run)
    texts, held_out = _split(config, every.take(every.lengths > 1))
    terminals = lexicon.collect(
        texts.words, config.vocabulary, config.min_count, config.endings
    )
    if config.symbols:
        terminals = (*batching.vocabulary(every.words), classes.ANY)
    # Words that never occur pad the vocabulary, so that similar texts compile once.
    v = batching.rounded_up(len(terminals), unit=128, digits=8)
    _check_size(config, v, texts.lengths.max())
    own = preparation.of_terminals(terminals, config.symbols)

    def encode(texts: Texts) -> Rows:
        tags = texts.words.rewrite(functools.partial(classes.look_up, own.classes))
        return dataclasses.replace(texts, tags=tags).encode(terminals)

    rows, unseen = encode(texts), encode(held_out)
    shares, focus = np.zeros(0), None
    if config.teachers:
        shares, focus = _focus(config, sentences, prepared, texts, run)
    weights, curve = _train(config, rows, unseen, focus, len(terminals), v, run)

    chance = np.bincount(rows.values, minlength=len(terminals)) + 1.0
    alone = encode(every.take(every.lengths == 1)).values
    single = np.bincount(alone, minlength=len(chance)) + chance / chance.sum()
    phrases, uses = _categories(config, weights, texts, rows)
    emissions = np.asarray(jax.jit(networks.emissions)(weights))[: len(terminals)]
    likeliest = np.argsort(-emissions, 0)
    emitted = np.ascontiguousarray(likeliest[: 2 * _SHOWN_WORDS].T, np.int32)
    params = Params(weights, single / (len(every) + 1), curve, shares, uses, emitted)
    return Model(config, {"tags": terminals, "phrases": phrases}, params, own)


def _refuse_idle_settings(config: Config, run: Run) -> None:
    if config.rules != "low-rank":
        settings.refuse(config, "rank", because="without --rules=low-rank")
    if not config.compound:
        settings.refuse(config, "latent", "encoder", because="without --compound")
    if not config.teachers:
        settings.refuse(config, "focus", because="without --teachers")
    if len(config.teachers) == 1:
        settings.refuse(config, "weights", because="with one teacher")
    if config.symbols:
        idle = "vocabulary", "min_count", "endings"
        settings.refuse(config, *idle, because="with --symbols")
    if not config.vocabulary:
        settings.refuse(config, "min_count", because="with --vocabulary=0")
    if config.precision != "highest" and not batching.on_accelerator():
        run.note("--precision matters on a GPU or TPU; a CPU always uses full float32")


def _prepare(
    config: Config, sentences: Sequence[Sentence], run: Run
) -> tuple[Preparation, Texts]:
    """The texts of one word or more. Teachers need word classes, and get no tags."""
    if config.teachers and not config.symbols:
        induced = types.SimpleNamespace(tags="induced", max_length=config.max_length)
        return preparation.prepare(induced, sentences, run, shortest=1)
    seen = batching.vocabulary(columns.of(sentences).words) if config.symbols else ()
    blank = preparation.of_terminals(seen, config.symbols)
    return blank, preparation.select(blank.texts(sentences), config, run, shortest=1)


def _split(config: Config, texts: Texts) -> tuple[Texts, Texts]:
    """The training texts and the held-out ones, which are the same for every seed."""
    if not len(texts):
        raise InputError("nothing to learn from: no sentence has 2 to max_length words")
    order = np.random.default_rng(0).permutation(len(texts))
    count = min(max(1, round(config.held_out * len(texts))), _MOST_HELD_OUT)
    rest = order[count:] if len(texts) > 1 else order
    rest = _first_words(rest, texts.lengths, config.epochs * config.epoch_words)
    return texts.take(rest), texts.take(order[:count])


def _first_words(order: np.ndarray, lengths: np.ndarray, words: int) -> np.ndarray:
    return order[np.cumsum(lengths[order]) - lengths[order] < words]


def _check_size(config: Config, v: int, longest: int | np.integer) -> None:
    n = next(n for n in _buckets(config) if n >= longest)
    form, b = config.architecture, config.batch_size
    needed = memory.gigabytes(form, v, b, n, training=True)
    needed += config.restarts * 16e-9 * memory.weights(form, v)  # Four copies each.
    if needed > config.gigabytes:
        raise InputError(
            f"these sizes need {needed:,.1f} GB or more, past "
            f"--gigabytes={config.gigabytes:g}; raise that, or lower --states, "
            "--preterminals, --dimension, --batch_size, --restarts or --max_length"
        )


def _focus(
    config: Config,
    sentences: Sequence[Sentence],
    prepared: Preparation,
    texts: Texts,
    run: Run,
) -> tuple[np.ndarray, Callable[[Batch], np.ndarray]]:
    """The teachers' weights, and the log weights that they give a batch's spans."""
    mirrored = direction.is_head_final(texts)
    (votes,) = teachers.vote(
        config.teachers,
        sentences,
        prepared,
        [texts.mirrored() if mirrored else texts],
        run,
        weights=config.weights,
        mirrored=mirrored,
    )
    cells = np.zeros(len(texts), int)
    cells[votes.chosen] = votes.charts.lengths
    votes = votes._replace(charts=Rows(votes.charts.values, ragged.offsets_of(cells)))

    def scores(batch: Batch) -> np.ndarray:
        charts = config.focus * votes.padded(batch)
        lengths = batch.take(texts.lengths)
        return teachers.reflected(charts, lengths) if mirrored else charts

    return votes.weights, scores


def _train(
    config: Config,
    rows: Rows,
    unseen: Rows,
    focus: Callable[[Batch], np.ndarray] | None,
    terminals: int,
    v: int,
    run: Run,
) -> tuple[Weights, np.ndarray]:
    """The best epoch's weights, and the held-out score after each epoch."""
    lengths = rows.lengths

    def arrays(number: int) -> Iterator[tuple]:
        for batch in epoch(config, lengths, number):
            yield batch.pad(rows), batch.take(lengths), focus(batch) if focus else None

    def held_out(weights: Weights) -> float:
        total = parsing.log_likelihoods(config, weights, unseen, Run()).sum()
        return total / (unseen.lengths + 1).sum() if total > LOG_ZERO / 2 else np.nan

    bias = np.where(np.arange(v) < terminals, 0, LOG_ZERO).astype(np.float32)
    bias[terminals - 1] -= _UNSEEN_SYMBOL * config.symbols
    seeds = np.random.default_rng(config.seed).integers(2**32, size=config.restarts)
    start, *restarts = (
        _init(np.uint32(seed), bias, form=config.architecture)
        for seed in (config.seed, *seeds)
    )
    try:
        return sgd.train(
            loss(config.precision),
            optimiser(config.learning_rate),
            start,
            arrays,
            held_out,
            epochs=config.epochs,
            patience=config.patience,
            seed=config.seed,
            run=run,
            restarts=restarts,
        )
    except FloatingPointError as error:
        raise InputError("training diverged; lower --learning_rate") from error


def epoch(config: Config, lengths: np.ndarray, number: int) -> list[Batch]:
    """An epoch's batches of similar lengths, shuffled in runs of one shape.

    An epoch that is shorter than the text starts where the last one would have ended.
    """
    random = np.random.default_rng([config.seed, number])
    first = np.searchsorted(
        np.cumsum(lengths), number * config.epoch_words % lengths.sum()
    )
    order = np.roll(np.arange(len(lengths)), -first)
    if config.curriculum:
        order = order[lengths[order] <= config.curriculum + number]
    order = random.permutation(_first_words(order, lengths, config.epoch_words))
    size = config.batch_size
    found = batching.batches(lengths[order], lambda _: size, _buckets(config))
    size += -size % devices.mesh().size  # Empty rows give each device as many.
    by_shape = collections.defaultdict(list)
    for i in random.permutation(len(found)):
        indices, n, _ = found[i]
        by_shape[n].append(Batch(order[indices], n, size))
    runs = [
        alike[i : i + sgd.STEPS_PER_CALL]
        for alike in by_shape.values()
        for i in range(0, len(alike), sgd.STEPS_PER_CALL)
    ]
    return [batch for i in random.permutation(len(runs)) for batch in runs[i]]


def _buckets(config: Config) -> Sequence[int]:
    if memory.weights(config.architecture, config.vocabulary + 1) > _LARGE:
        return *range(6, 40, 4), *batching.BUCKETS[3:]
    return batching.BUCKETS[1::2]


@functools.cache
def loss(precision: str) -> Callable:
    """`neural.loss` at a precision; cached, so that a second fit compiles nothing."""
    return functools.partial(neural.loss, precision=precision)


@functools.cache
def optimiser(learning_rate: float | int) -> optax.GradientTransformation:
    """Adam with β₁ = 0.75 and clipping at 3, as in Kim et al. (2019)."""
    return optax.chain(optax.clip_by_global_norm(3), optax.adam(learning_rate, b1=0.75))


@jax.jit(static_argnames="form")
def _init(seed: ArrayLike, bias: Float[ArrayLike, " v"], form: Architecture) -> Weights:
    weights = neural.init(jax.random.key(seed), form, np.size(bias))
    weights["emission"]["output"]["bias"] += bias
    return weights


def _categories(
    config: Config, weights: Weights, texts: Texts, rows: Rows
) -> tuple[tuple[str, ...], np.ndarray]:
    """Each category's commonest phrases, and how many it has in a short sentence."""
    short = np.flatnonzero(texts.lengths <= max(20, texts.lengths.min()))
    chosen = short[:_DESCRIBED_SENTENCES]
    texts, k = texts.take(chosen), config.architecture.categories
    words = texts.words.tolist()
    counts: list[collections.Counter] = [collections.Counter() for _ in range(k)]
    decoded = parsing.decode(config, weights, rows.take(chosen), Run())
    for batch, (tree, _, states) in decoded:
        for row, start, last in np.argwhere(tree & (np.arange(batch.n) > 0)).tolist():
            first = texts.offsets[batch.indices[row]] + start
            shown = " ".join(words[first : first + min(last + 1, _SHOWN_WORDS)])
            counts[states[row, start, last]][shown + " …" * (last >= _SHOWN_WORDS)] += 1
    phrases = (" | ".join(text for text, _ in each.most_common(3)) for each in counts)
    return tuple(phrases), np.array([each.total() for each in counts]) / len(texts)
