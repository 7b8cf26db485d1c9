"""`tree_metric.distance_table`'s steps, run in bounded memory on all devices."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np

from spectral_jax import batching, columns, devices, parallel, settings
from spectral_jax.columns import Columns, ragged
from spectral_jax.corpus import tagsets
from spectral_jax.embeddings import contexts, sources
from spectral_jax.embeddings import vectors as word_vectors
from spectral_jax.errors import InputError
from spectral_jax.models import Model, preparation
from spectral_jax.models.spectral import Config, Params
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.text import direction, roles
from spectral_jax.text.texts import Preparation, Texts
from spectral_jax.tree_metric import distances, moments, spectra
from spectral_jax.tree_metric.moments import Moments, Tokens

_MOST_TAGS = 256
_MOST_JUDGED = 5000
_MOMENT_FLOATS = 1 << 25
"""Moments held at once. All of them would be 41 GB for 45 tags and 356 dimensions."""
_PAIRS_PER_CALL = 4
_TILES_PER_CALL = 64

_add = jax.jit(moments.add, donate_argnames="moments")
_decompose = jax.jit(spectra.decompose)


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """Estimates the distances in one pass; there is nothing to iterate or to seed."""
    return next(fit_many([config], sentences, run))


def fit_many(
    configs: Sequence[Config], sentences: Sequence[Sentence], run: Run
) -> Iterator[Model]:
    """Fits settings that differ only in `m`, `gamma` and decoding, sharing moments."""
    sources.check(configs[0], run)
    given = columns.of(sentences)
    prepared, texts = preparation.prepare(configs[0], given, run)
    costs = punctuation_costs(prepared, given, texts)
    for model in fit_texts(configs, prepared, texts, run):
        yield dataclasses.replace(model, params=model.params._replace(costs=costs))


def punctuation_costs(
    prepared: Preparation, given: Columns, texts: Texts
) -> np.ndarray:
    """`Params.costs` for the language of the texts.

    A bonus for ending at a mark makes trees branch to the right. That suits a language
    whose finite verbs follow the subject and seldom end a sentence, and no other.
    """
    texts = texts[:: len(texts) // _MOST_JUDGED + 1]
    if direction.is_head_final(texts):
        return np.array([0, 10, 10, 0], np.float32)
    if prepared.tags == "universal":  # Which does not tell finite verbs from the rest.
        fine = dataclasses.replace(prepared, tags="fine")
        texts = fine.texts(given.take(texts.origin))
    tags = batching.vocabulary(texts.tags)[:_MOST_TAGS]
    verbs = roles.finite_verbs(texts, texts.encode(tags).values, len(tags) + 1)
    return np.array([10, 0, 10, -0.05 * verbs.medial], np.float32)


def fit_texts(
    configs: Sequence[Config], prepared: Preparation, texts: Texts, run: Run
) -> Iterator[Model]:
    """`fit_many` for texts that are already prepared."""
    shared, corpus = configs[0], contexts.Corpus(texts.words, texts.offsets)
    extra = None
    if shared.extra_text:
        more = sources.read_extra(shared.extra_text, run)
        more = tagsets.untagged(more) if prepared.tags == "induced" else more
        extra = sources.rows_of(more, prepared.tag_set)
    words, vectors = sources.embed(
        shared.embeddings, shared.dimension, corpus, run, extra
    )
    word_vectors.check_size(vectors.shape[1], f"lower --dimension={shared.dimension}")
    _check(shared, vectors.shape[1])
    if shared.m > vectors.shape[1]:
        run.note(f"m is cut to the embeddings' size, {vectors.shape[1]}")
    tags = batching.vocabulary(texts.tags)[:_MOST_TAGS]
    following = np.repeat(texts.lengths - 1, texts.lengths)
    following -= ragged.positions(texts.offsets)
    numbers = corpus.encode(words), texts.encode(tags).values, following
    tokens = Tokens(*(x.astype(np.min_scalar_type(x.max())) for x in numbers))
    gammas = sorted({float(config.gamma) for config in configs})
    back_off = float(shared.back_off)
    found = estimate(tokens, vectors, gammas, shared.max_gap, back_off, run)
    for config in configs:
        _check(config, vectors.shape[1])
        own, cells = found[gammas.index(config.gamma)], len(tags) ** 2 * config.max_gap
        dense = int(np.count_nonzero(own.counts[:, 1:] >= distances.POOLED_PAIRS))
        run.note(
            "Distances backed off for sparse data (more text gives fewer), of "
            f"{cells:,} by tag pair and gap",
            max(0, cells - dense),
        )
        table = np.asarray(distances.table(own, config.m, back_off))
        known = len(tags) + 1
        yield Model(config, {"tags": tags}, Params(table[:, :known, :known]), prepared)


def _check(config: Config, size: int) -> None:
    """Refuses an `m` or a `gamma` that cannot act, with vectors of `size` numbers."""
    if config.max_gap == 1:
        settings.refuse(config, "gamma", because="with --max_gap=1: no gaps to pool")
    if config.m > size and "m" in settings.changed(config):
        raise InputError(f"m must be at most the embeddings' size, {size}: {config.m}")


def estimate(
    tokens: Tokens,
    vectors: np.ndarray,
    gammas: Sequence[float],
    max_gap: int,
    back_off: float,
    run: Run,
) -> list[spectra.Spectra]:
    """One `Spectra` for each bandwidth, from moments of a few tag pairs at a time."""
    seen = _pair_counts(tokens, max_gap)
    t, (v, p) = len(seen), vectors.shape
    pairs = np.argwhere(distances.frequent(seen, back_off) | np.eye(t, dtype=bool))
    room = max(2, _MOMENT_FLOATS // ((max_gap + 1) * p * p))
    block = min(_PAIRS_PER_CALL, room // 2)
    size = block * min(room // block, -(-len(pairs) // block))
    vectors = np.pad(vectors, ((0, batching.rounded_up(v + 1) - v), (0, 0)))
    vectors = devices.from_first_host(vectors)
    by_word = np.argsort(tokens.words, kind="stable")

    def decompose(by_gap: list[Moments], first: int) -> list[tuple]:
        some = jax.tree.map(
            lambda *each: np.stack([x[first : first + block] for x in each], 1), *by_gap
        )
        return [_decompose(some, gamma) for gamma in gammas]

    def spectra_of(part: np.ndarray) -> Iterator[list[tuple]]:
        buckets = np.full((t, t), size, np.min_scalar_type(size + 1))
        buckets[*part.T] = np.arange(len(part))
        first = by_word.compress(np.isin(tokens.tags[by_word], part[:, 0]))
        at_gap = _summing(tokens, vectors, first, buckets, size)
        by_gap = jax.device_get(list(devices.imap(at_gap, range(max_gap + 1))))
        firsts = range(0, len(part), block)
        return devices.imap(functools.partial(decompose, by_gap), firsts)

    blocks: list[list[tuple]] = []
    run.step("Decomposing covariances", 0, len(pairs))
    for start in range(0, len(pairs), size):
        for each in spectra_of(pairs[start : start + size]):
            blocks.append(each)
            done = min(block * len(blocks), len(pairs))
            run.step("Decomposing covariances", done, len(pairs))
    joined = jax.tree.map(lambda *x: np.concatenate(x)[: len(pairs)], *blocks)
    return [spectra.Spectra(pairs, values, counts, seen) for values, counts in joined]


def _summing(
    tokens: Tokens,
    vectors: np.ndarray,
    first: np.ndarray,
    buckets: np.ndarray,
    size: int,
) -> Callable[[int], Moments]:
    """A function from a gap to the moments of `size` buckets, in calls of one shape."""
    p, room = vectors.shape[1], batching.rounded_up(len(tokens.words))
    words, following = _padded(tokens.words, room), tokens.following[first]

    def at_gap(gap: int) -> Moments:
        sums = Moments(np.zeros((size, p, p), np.float32), np.zeros(size, np.int32))
        if not len(own := first.compress(following >= gap)):
            return jax.device_put(sums)
        tiles = moments.tiles(tokens, own, gap, buckets)
        wanted = int(np.count_nonzero(tiles.bucket < size))
        calls = -(-wanted // _TILES_PER_CALL)
        bounds, bucket = (
            _padded(x[:wanted], calls * _TILES_PER_CALL).reshape(
                calls, _TILES_PER_CALL, *x.shape[1:]
            )
            for x in tiles[1:]
        )
        sums, table, text, own = jax.device_put(
            (sums, vectors, words, _padded(tiles.first, room))
        )
        for each in zip(bounds, bucket):
            sums = _add(sums, table, text, gap, moments.Tiles(own, *each))
        return sums

    return at_gap


def _padded(numbers: jax.Array | np.ndarray, size: int) -> np.ndarray:
    padded = np.zeros((size, *numbers.shape[1:]), np.int32)
    padded[: len(numbers)] = numbers
    return padded


def _pair_counts(tokens: Tokens, max_gap: int) -> np.ndarray:
    """How often each two tags stand within `max_gap` of each other."""
    t = int(tokens.tags.max()) + 1
    left = tokens.tags.astype(np.int32) * t

    def at_gap(gap: int) -> np.ndarray:
        first = np.flatnonzero(tokens.following >= gap)
        return np.bincount(left[first] + tokens.tags[gap:][first], minlength=t * t)

    return np.sum(list(parallel.imap(at_gap, range(1, max_gap + 1))), 0).reshape(t, t)
