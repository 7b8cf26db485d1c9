"""Word classes from the distributions of adjacent words, after Schütze (1995).

A word is a vector of the common words that precede and follow it. The commonest words
are clustered bottom-up, and every word then joins the nearest cluster.
"""

import numpy as np
import scipy.cluster.hierarchy
import scipy.sparse

from spectral_jax.embeddings.contexts import Corpus

FEATURES = 250
"""How many words count as neighbours; the sentence's boundary is one more."""
SEEDS = 1000
"""How many words are clustered bottom-up."""


def cluster(corpus: Corpus, classes: int) -> dict[str, int]:
    """Each word's class, commonest word first. There are at most `classes`."""
    words = corpus.vocabulary()
    if len(words) <= classes:
        return {word: number for number, word in enumerate(words)}
    vectors = context_vectors(corpus, words)
    seeds = vectors[:SEEDS].toarray()
    tree = scipy.cluster.hierarchy.ward(seeds)
    members = scipy.cluster.hierarchy.fcluster(tree, classes, "maxclust")
    centres = np.array([seeds[members == each].mean(0) for each in np.unique(members)])
    nearness = vectors @ centres.T - (centres**2).sum(1) / 2
    return dict(zip(words, nearness.argmax(1).tolist()))


def context_vectors(corpus: Corpus, words: tuple[str, ...]) -> scipy.sparse.csr_array:
    """Each word's left and right neighbours, as the square roots of two distributions.

    Euclidean distance is then Hellinger's, which no one common neighbour dominates.
    `words` holds all the corpus's words, commonest first.
    """
    line = corpus.separated(corpus.encode(words), -1, 1)
    at, sides = np.flatnonzero(line >= 0), []
    for neighbours in line[at - 1], line[at + 1]:
        known = neighbours < FEATURES
        cells = line[at][known], neighbours[known] + 1
        shape = len(words), FEATURES + 1
        counts = scipy.sparse.csr_array((np.ones(known.sum()), cells), shape)
        sides.append((counts / counts.sum(1).clip(1)[:, None]).sqrt())
    return scipy.sparse.hstack(sides, "csr")
