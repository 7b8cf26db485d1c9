"""Parikh et al. (2014), Table 1: CCM by tag set, with and without Brown clusters.

python -m experiments.parikh_table1 --corpora=DIR | --ptb=DIR
"""

import dataclasses
from collections.abc import Mapping

import spectral_jax as sj
from experiments import harness, papers
from spectral_jax.corpus import tagsets
from spectral_jax.embeddings import brown, sources

VARIANTS = {
    "CCM": ("fine", False),
    "CCM-U": ("universal", False),
    "CCM-OB": ("fine", True),
    "CCM-UB": ("universal", True),
}


def retagged(
    sentences: list[sj.Sentence], tags: str, cluster_of: Mapping[str, str]
) -> list[sj.Sentence]:
    """Each word's tag, joined to its cluster if it has one. Punctuation stays so."""
    tag_set, changed = tagsets.recognise(sentences), []
    for sentence in sentences:
        coarse = tag_set.coarse_tags(sentence)
        pairs = zip(sentence.tags if tags == "fine" else coarse, sentence.words)
        joined = (f"{tag}+{cluster_of.get(word.lower(), '')}" for tag, word in pairs)
        kinds = ("PUNCT" if tag == tagsets.PUNCTUATION else "X" for tag in coarse)
        changed.append(
            dataclasses.replace(sentence, tags=tuple(joined), universal=tuple(kinds))
        )
    return changed


def experiment() -> None:
    """Fits CCM up to each length, and scores it on the same sentences."""
    for _, treebank in papers.load("English"):
        found = brown.cluster(sources.rows_of(treebank.train), papers.CLUSTERS.value)
        cluster_of = dict(zip(found.words, found.paths))
        columns = {name: {} for name in [*VARIANTS, *papers.BASELINES]}
        for limit in papers.limits():
            gold = papers.within(treebank.train, limit)
            for name, (tags, joined) in VARIANTS.items():
                seen = retagged(gold, tags, cluster_of if joined else {})
                model = sj.fit(sj.ccm.Config(max_length=limit), seen)
                report = sj.evaluate(gold, sj.parse(model, seen), max_length=limit)
                columns[name][limit] = report.score()
            for name, system in papers.BASELINES.items():
                columns[name][limit] = report.score(system=system)
        harness.show(papers.length_table(f"F1 on {treebank.name}, train", columns))


if __name__ == "__main__":
    harness.run(experiment)
