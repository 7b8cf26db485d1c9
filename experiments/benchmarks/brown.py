"""Times Brown clustering and reports the mutual information that it reaches.

python -m experiments.benchmarks.brown --corpora=DIR [--peer]
"""

import itertools
import pathlib
import time

from absl import app, flags

import spectral_jax as sj
from spectral_jax import batching
from spectral_jax.embeddings import brown
from spectral_jax.tables import Table

_CORPORA = flags.DEFINE_string("corpora", None, "Holds craft/.", required=True)
_TOKENS = flags.DEFINE_integer("tokens", 700_000, "How much text to cluster.")
_CLUSTERS = flags.DEFINE_list("clusters", ["32", "64", "256"], "Numbers of clusters.")
_PEER = flags.DEFINE_bool("peer", False, "Also run the `brown-clustering` package.")


def _by_frequency(rows: brown.WordLists, clusters: int) -> brown.Clustering:
    """The baseline: the commonest words alone, and all others in one class."""
    words = batching.vocabulary(rows)
    paths = tuple(f"{min(i, clusters - 1):b}" for i in range(len(words)))
    return brown.Clustering(words, paths, (1,) * len(words))


def _by_peer(rows: brown.WordLists, clusters: int) -> brown.Clustering:
    import brown_clustering

    corpus = brown_clustering.BigramCorpus(rows, alpha=1e-9, min_count=0)
    groups = brown_clustering.BrownClustering(corpus, m=clusters).train()
    path_of = {word: f"{i:b}" for i, group in enumerate(groups) for word in group}
    words = batching.vocabulary(rows)
    return brown.Clustering(words, tuple(map(path_of.get, words)), (1,) * len(words))


def main(_: list[str]) -> None:
    folder = pathlib.Path(_CORPORA.value) / "craft"
    rows = [each.words for each in sj.read([folder / "train.ptb", folder / "dev.ptb"])]
    totals = itertools.accumulate(map(len, rows))
    rows = [row for row, total in zip(rows, totals) if total <= _TOKENS.value]
    systems = {"spectral_jax": brown.cluster, "by frequency": _by_frequency}
    if _PEER.value:
        _by_peer(rows[:20], 4)  # compiles it
        systems["brown-clustering"] = _by_peer
    results = []
    for clusters, name in itertools.product(map(int, _CLUSTERS.value), systems):
        wall, cpu = time.perf_counter(), time.process_time()
        found = systems[name](rows, clusters)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        bits = brown.mutual_information(found, rows)
        results.append(
            [name, f"{clusters}", f"{wall:.1f}", f"{cpu:.1f}", f"{bits:.3f}"]
        )
    title = f"{sum(map(len, rows)):,} tokens, {len(found.words):,} word types"
    print(Table(title, ["", "clusters", "seconds", "CPU seconds", "bits"], results))


if __name__ == "__main__":
    app.run(main)
