"""Brown clusters (Brown et al. 1992): word classes that predict their neighbours."""

import math
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy.sparse
import scipy.special

from spectral_jax.corpus import lines
from spectral_jax.embeddings import contexts, merging, vectors
from spectral_jax.embeddings.contexts import WordLists
from spectral_jax.embeddings.vectors import Embeddings
from spectral_jax.errors import InputError
from spectral_jax.progress import Run

MAX_CLUSTERS = 2000

_PATHS_LINE = re.compile(r"([01]*)(?:\t(.+?)| +([^ ]+))(?:[\t ]+(\d+))?[\t ]*")


class Clustering(NamedTuple):
    """Words, with their counts and their classes' paths in the hierarchy: `0110`."""

    words: tuple[str, ...]
    paths: tuple[str, ...]
    counts: tuple[int, ...]

    def classes(self) -> np.ndarray:
        """Each word's class, numbered in the order of the paths."""
        return np.unique(self.paths, return_inverse=True)[1]


def cluster(
    rows: WordLists, clusters: int = 256, min_count: int = 1, run: Run | None = None
) -> Clustering:
    """Classes for the words seen `min_count` times; one each if the words are few.

    Words join by falling frequency, each as a class of its own. Whenever that makes
    one class too many, the two merge that lose the least mutual information; the last
    `clusters` merge on into the hierarchy. The sentence boundary is a fixed class.

    >>> found = cluster([["a", "cat"], ["a", "dog"], ["the", "cat"], ["the", "dog"]], 2)
    >>> found.words, found.paths
    (('a', 'cat', 'dog', 'the'), ('0', '1', '1', '0'))
    """
    if not 2 <= clusters <= MAX_CLUSTERS:
        raise InputError(f"Brown clusters must number 2 to {MAX_CLUSTERS}: {clusters}")
    corpus = contexts.of(rows)
    words = corpus.vocabulary(min_count)
    v, run = len(words), run or Run()
    if not v:
        raise InputError(f"nothing to cluster: no word has a count of {min_count}")
    after = _bigrams(corpus, corpus.encode(words), v + 1)
    before, sizes = after.T.tocsr(), after.sum(1)
    boundary, absent = min(clusters, v) + 1, min(clusters, v) + 2
    table = merging.Table(absent, int(sizes.sum()))
    slot_of = np.full(v + 2, absent)
    members: dict[int, list[int]] = {}

    def insert(word: int, slot: int) -> None:
        slot_of[word] = slot
        met = [_by_slot(side, word, slot_of, absent) for side in (after, before)]
        table.insert(slot, int(sizes[word]), met[0], met[1], fixed=slot == boundary)

    insert(v + 1, boundary)
    free = 0
    for word in range(v):
        insert(word, free)
        members[free] = [word]
        if word < clusters:
            free += 1
        else:
            kept, free = table.cheapest()
            table.merge(kept, free)
            slot_of[members[free]] = kept
            members[kept] += members.pop(free)
        if word % 500 == 0 or word == v - 1:
            run.step("Clustering words", word + 1, v)
    path_of = _hierarchy(table, {slot: min(own) for slot, own in members.items()})
    paths = tuple(path_of[slot] for slot in slot_of[:v].tolist())
    return Clustering(words, paths, tuple(sizes[:v].tolist()))


def mutual_information(clustering: Clustering, rows: WordLists) -> float:
    """The mutual information in bits of adjacent classes, with edges and unknowns."""
    classes = clustering.classes()
    unknown = int(classes.max()) + 1
    corpus = contexts.of(rows)
    numbers = np.append(classes, unknown)[corpus.encode(clustering.words)]
    counts = _bigrams(corpus, numbers, unknown + 1)
    joint = counts.toarray() / counts.sum()
    independent = np.outer(joint.sum(1), joint.sum(0))
    return float(scipy.special.rel_entr(joint, independent).sum() / math.log(2))


def restricted(clustering: Clustering, words: Iterable[str]) -> Clustering:
    """The entries of `words`; one without its own takes one that differs by case."""
    entries = list(zip(*clustering))
    by_word = {each[0].lower(): each for each in reversed(entries)}
    by_word |= {each[0]: each for each in entries}
    kept = {word: by_word[word] for word in words if word in by_word}
    return Clustering(
        tuple(kept),
        tuple(path for _, path, _ in kept.values()),
        tuple(count for _, _, count in kept.values()),
    )


def check_features(clusters: int) -> None:
    """Refuses more clusters than the spectral parser can take as features."""
    size = (clusters - 1).bit_length() + clusters
    vectors.check_size(size, f"use at most 512 clusters, not {clusters:,}")


def features(clustering: Clustering) -> Embeddings:
    """The log C + C features of Parikh et al. (2014); other words get zeros.

    The first ceil(log2 C) hold as many bits of the path, or zeros past its end, and the
    other C mark the class.
    """
    paths = sorted(set(clustering.paths))
    depth = (len(paths) - 1).bit_length()
    bits = [[bit == "1" for bit in path[:depth].ljust(depth)] for path in paths]
    by_class = np.zeros((len(paths) + 1, depth + len(paths)), np.float32)
    by_class[:-1] = np.hstack([bits, np.eye(len(paths))])
    return Embeddings(clustering.words, by_class[np.append(clustering.classes(), -1)])


def read_paths(path: str | os.PathLike, encoding: str = "utf-8") -> Clustering:
    """The clusters in a `paths` file, whose lines have bits, a word and its count."""
    found: dict[str, tuple[str, int]] = {}
    for place, line in lines.read(path, encoding):
        if not line.strip():
            continue
        match = _PATHS_LINE.fullmatch(line.lstrip(" "))
        if not match:
            raise InputError(f"{place}: expected bits, a word and a count, with tabs")
        word = match[2] or match[3]
        if word in found:
            raise InputError(f"{place}: {word!r} is listed twice; keep one line")
        found[word] = match[1], int(match[4] or 1)
    if not found:
        raise InputError(f"{path}: no clusters in it")
    words = tuple(sorted(found, key=lambda word: (-found[word][1], word)))
    paths, counts = zip(*(found[word] for word in words))
    return Clustering(words, paths, counts)


def write_paths(
    clustering: Clustering, path: str | os.PathLike, encoding: str = "utf-8"
) -> None:
    """Writes the `paths` format, class by class and the commonest word first."""
    entries = sorted(zip(*clustering), key=lambda each: (each[1], -each[2]))
    with lines.writing(path) as sink:
        sink.write("".join(f"{b}\t{w}\t{n}\n" for w, b, n in entries).encode(encoding))


def _bigrams(
    corpus: contexts.Corpus, numbers: np.ndarray, boundary: int
) -> scipy.sparse.csr_array:
    """The counts at `[item, next item]`, with `boundary` around each sentence."""
    tokens = corpus.separated(numbers, boundary, 1)
    ones = np.ones(len(tokens) - 1, np.intp)
    return scipy.sparse.csr_array(
        (ones, (tokens[:-1], tokens[1:])), (boundary + 1, boundary + 1)
    )


def _by_slot(
    bigrams: scipy.sparse.csr_array, word: int, slot_of: np.ndarray, absent: int
) -> np.ndarray:
    """A word's neighbours summed by class, without those that have yet to join."""
    own = slice(bigrams.indptr[word], bigrams.indptr[word + 1])
    sums = np.bincount(slot_of[bigrams.indices[own]], bigrams.data[own], absent + 1)
    return sums[:absent].astype(np.intp)


def _hierarchy(table: merging.Table, first_word: dict[int, int]) -> dict[int, str]:
    """Each class's path; at each merge, the side with the commonest word gets 0."""
    paths = dict.fromkeys(first_word, "")
    below = {slot: [slot] for slot in first_word}
    while len(below) > 1:
        kept, freed = table.cheapest()
        table.merge(kept, freed)
        sides = below[kept], below.pop(freed)
        ordered = sorted(sides, key=lambda side: min(map(first_word.__getitem__, side)))
        for bit, side in zip("01", ordered):
            paths |= {slot: bit + paths[slot] for slot in side}
        below[kept] = sides[0] + sides[1]
    return paths
