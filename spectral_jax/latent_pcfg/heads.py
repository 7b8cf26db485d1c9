"""Head rules for any treebank: the published ones, or else some guessed from counts."""

import collections

import numpy as np

from spectral_jax.columns import Columns
from spectral_jax.corpus import head_rules, tagsets
from spectral_jax.latent_pcfg.binarisation import Constituents
from spectral_jax.progress import Run


def find(sentences: Columns, trees: Constituents, run: Run) -> np.ndarray:
    """Each phrase's head child, by the rules of the tag set if there are any."""
    if rules := head_rules.BY_TAG_SET.get(tagsets.recognise(sentences).name):
        found = [
            head_rules.head_child(label, below, rules=rules)
            for label, *below in trees.productions
        ]
        return np.array(found, int)[trees.production]
    run.note("No head rules fit these tags, so heads are guessed from counts")
    return guess(trees)


def guess(trees: Constituents) -> np.ndarray:
    """Each phrase's child that is most bound to its label, as a verb is to `VP`.

    That maximises p(parent | child)² · p(child | parent); ties go to the right.
    """
    together: collections.Counter[tuple[str, str]] = collections.Counter()
    children: collections.Counter[str] = collections.Counter()
    counts = np.bincount(trees.production).tolist()
    for (label, *below), count in zip(trees.productions, counts):
        together.update({(label, child): count for child in below})
        for child in below:
            children[child] += count
    found = []
    for label, *below in trees.productions:
        bond = [together[label, child] ** 3 / children[child] ** 2 for child in below]
        found.append(max(reversed(range(len(below))), key=bond.__getitem__))
    return np.array(found, int)[trees.production]
