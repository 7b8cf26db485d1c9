"""`tree_metric.distance_table`'s steps, run in bounded memory on all devices."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
import threadpoolctl

from spectral_jax import batching, devices, parallel, settings
from spectral_jax.columns import Columns, ragged
from spectral_jax.embeddings import contexts, encoder, sources
from spectral_jax.embeddings import vectors as word_vectors
from spectral_jax.errors import InputError
from spectral_jax.progress import Run
from spectral_jax.text import direction, roles
from spectral_jax.text.texts import Preparation, Texts
from spectral_jax.tree_metric import _cpu, distances, moments, smoothing, spectra
from spectral_jax.tree_metric.moments import FlatCorpus, Moments
from spectral_jax.tree_metric.spectra import Spectra

Embedded = tuple[np.ndarray, np.ndarray]
"""Each token's row in a table of vectors, and that table."""

_MOST_JUDGED = 5000
"""The sentences from which the punctuation costs are chosen."""
_matrices_per_call = batching.fitting(1 << 23, 2, at_most=512)
"""All the moments at once would be 41 GB for 45 tags and 356 dimensions."""
_FLOATS_PER_CALL = 1 << 27
"""An accelerator takes as many tokens at once as have this many in their vectors."""


def commonest_tags(texts: Texts) -> tuple[str, ...]:
    """The tags that get distances of their own; any other counts as unseen."""
    return batching.vocabulary(texts.tags)[:256]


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
    tags = commonest_tags(texts)
    verbs = roles.finite_verbs(texts, texts.encode(tags).values, len(tags) + 1)
    return np.array([10, 0, 10, -0.05 * verbs.medial], np.float32)


def static_vectors(
    config: Any, prepared: Preparation, texts: Texts, run: Run
) -> Embedded:
    """The vectors of `config.embeddings`, one for each distinct word."""
    corpus = contexts.Corpus(texts.words, texts.offsets)
    extra = sources.read_extra(config.extra_text, prepared, run)
    words, vectors = sources.embed(
        config.embeddings, config.dimension, corpus, run, extra
    )
    return corpus.encode(words), vectors


def contextual_vectors(config: Any, given: Columns, texts: Texts, run: Run) -> Embedded:
    """The leading whitened components of `config.encoder`, one for each token."""
    word_vectors.check_size(config.dimension, "lower --dimension")
    states = encoder.encode(
        encoder.load(config.encoder), given.take(texts.origin), run
    ).vectors
    vectors = word_vectors.whitened(states[texts.kept.indices], config.dimension)
    return np.arange(len(vectors)), vectors


def tables(
    configs: Sequence[Any], texts: Texts, embedded: Embedded, run: Run
) -> Iterator[np.ndarray]:
    """`Params.distances` for each config, from one pass over the texts."""
    shared, (rows, vectors) = configs[0], embedded
    word_vectors.check_size(vectors.shape[1], f"lower --dimension={shared.dimension}")
    _check(shared, vectors.shape[1])
    if max(config.m for config in configs) > vectors.shape[1]:
        run.note(f"m is cut to the embeddings' size, {vectors.shape[1]}")
    tags = commonest_tags(texts)
    following = np.repeat(texts.lengths - 1, texts.lengths)
    following -= ragged.positions(texts.offsets)
    numbers = rows, texts.encode(tags).values, following
    tokens = FlatCorpus(*(x.astype(np.min_scalar_type(x.max())) for x in numbers))
    gammas = sorted({float(config.gamma) for config in configs})
    back_off = float(shared.back_off)
    found = estimate(tokens, vectors, gammas, shared.max_gap, back_off, run)
    for config in configs:
        _check(config, vectors.shape[1])
        own = found[gammas.index(config.gamma)]
        cells, known = len(tags) ** 2 * config.max_gap, len(tags) + 1
        dense = int(np.count_nonzero(own.counts[:, 1:] >= distances.POOLED_PAIRS))
        run.note(
            "Distances backed off for sparse data (more text gives fewer), of "
            f"{cells:,} by tag pair and gap",
            max(0, cells - dense),
        )
        yield np.array(distances.table(own, config.m, back_off)[:, :known, :known])


def _check(config: Any, size: int) -> None:
    """Refuses an `m` or a `gamma` that cannot act, with vectors of `size` numbers."""
    if config.max_gap == 1:
        settings.refuse(config, "gamma", because="with --max_gap=1: no gaps to pool")
    if config.m > max(size, type(config).m):  # A tiny text must fit at the default.
        raise InputError(f"m must be at most the embeddings' size, {size}: {config.m}")


def estimate(
    tokens: FlatCorpus,
    vectors: np.ndarray,
    gammas: Sequence[float],
    max_gap: int,
    back_off: float,
    run: Run,
) -> list[Spectra]:
    """One `Spectra` for each bandwidth, from moments of a few tag pairs at a time."""
    seen = _pair_counts(tokens, max_gap)
    t, p = len(seen), vectors.shape[1]
    pairs = np.argwhere(distances.frequent(seen, back_off) | np.eye(t, dtype=bool))
    most = max(1, _matrices_per_call(p) // (max_gap + 1))
    size = min(most, -(-len(pairs) // jax.device_count()))
    vectors = devices.from_first_host(vectors)
    decompose = _on_accelerator if batching.on_accelerator() else _on_cpu

    def of_part(start: int) -> tuple:
        part = pairs[start : start + size]
        buckets = np.full((t, t), size, np.min_scalar_type(size))
        buckets[*part.T] = np.arange(len(part))
        return decompose(tokens, vectors, buckets, gammas, size=size, max_gap=max_gap)

    parts, starts = [], range(0, len(pairs), size)
    run.step("Decomposing covariances", 0, len(pairs))
    with threadpoolctl.threadpool_limits(1, "blas"):  # The parts fill the cores.
        for start, part in zip(starts, devices.imap(of_part, starts)):
            parts.append(jax.device_get(part))
            done = min(start + size, len(pairs))
            run.step("Decomposing covariances", done, len(pairs))
    joined = (np.concatenate(each, 1)[:, : len(pairs)] for each in zip(*parts))
    return [Spectra(pairs, values, counts, seen) for values, counts in zip(*joined)]


def _on_accelerator(
    tokens: FlatCorpus,
    vectors: Any,
    buckets: Any,
    gammas: Sequence[float],
    **sizes: int,
) -> tuple:
    """Singular values and counts at `[gamma, pair, gap]`; moments stay on the device.

    A long text goes in shards. Each has the next `max_gap` tokens too, as right words.
    """
    total, (v, p) = len(tokens.words), vectors.shape
    vectors = np.pad(vectors, ((0, batching.rounded_up(v) - v), (0, 0)))
    n = min(batching.rounded_up(total), _FLOATS_PER_CALL // p)
    room = n + sizes["max_gap"]

    def of_shard(start: int) -> Moments:
        shard = np.full((3, room), -1, np.int32)
        for row, values, taken in zip(shard, tokens, (room, room, n)):
            row[: min(taken, total - start)] = values[start : start + taken]
        return moments.by_bucket(FlatCorpus(*shard), vectors, buckets, **sizes)

    add = functools.partial(jax.tree.map, jax.lax.add)
    sums = functools.reduce(add, map(of_shard, range(0, total, n)))
    return _decompose(sums, np.array(gammas))


@jax.jit
def _decompose(sums: Moments, gammas: jax.Array) -> tuple:
    def at_bandwidth(gamma: jax.Array) -> tuple:
        covariances, counts = smoothing.covariances(sums, gamma)
        return spectra.singular_values(covariances), counts

    return jax.lax.map(at_bandwidth, gammas)


def _on_cpu(
    tokens: FlatCorpus,
    vectors: Any,
    buckets: Any,
    gammas: Sequence[float],
    **sizes: int,
) -> tuple:
    """The same in NumPy. XLA's batched SVD can deadlock if several threads call it."""
    sums = _cpu.by_bucket(tokens, vectors, buckets, **sizes)
    smoothed = (smoothing.covariances(sums, each) for each in gammas)
    found = [(np.linalg.svdvals(matrices), counts) for matrices, counts in smoothed]
    return tuple(map(np.stack, zip(*found)))


def _pair_counts(tokens: FlatCorpus, max_gap: int) -> np.ndarray:
    """How often each two tags stand within `max_gap` of each other."""
    t = int(tokens.tags.max()) + 1
    left = tokens.tags.astype(np.int32) * t

    def at_gap(gap: int) -> np.ndarray:
        first = np.flatnonzero(tokens.following >= gap)
        return np.bincount(left[first] + tokens.tags[gap:][first], minlength=t * t)

    return np.sum(list(parallel.imap(at_gap, range(1, max_gap + 1))), 0).reshape(t, t)
