"""How well induced word classes match gold tags, beside two baselines.

python -m experiments.word_classes --corpora=DIR [--names=gum,craft] [--split=dev]

Classes are induced from the words of train. Punctuation is not counted.
"""

import types

import numpy as np
import scipy.stats
from absl import flags

from experiments import harness
from spectral_jax import columns
from spectral_jax.corpus import tagsets, tokens
from spectral_jax.models import preparation
from spectral_jax.progress import Run
from spectral_jax.tables import Table

_NAMES = flags.DEFINE_list("names", "gum", "The corpus folders to use.")
_SPLIT = flags.DEFINE_string("split", "dev", "The split to score.")


def agreement(found: np.ndarray, gold: np.ndarray) -> str:
    """Many-to-one accuracy and V-measure."""
    joint = np.zeros((found.max() + 1, gold.max() + 1))
    np.add.at(joint, (found, gold), 1 / len(gold))
    both, apart = (
        sum(map(scipy.stats.entropy, tables))
        for tables in ([joint.ravel()], [joint.sum(0), joint.sum(1)])
    )
    return f"{100 * joint.max(1).sum():.1f} / {200 * (1 - both / apart):.1f}"


def row(name: str) -> list[str]:
    """Each kind of class, and then one class for all words."""
    train, gold = (columns.of(harness.read(name, s)) for s in ("train", _SPLIT.value))
    is_word, cells = tagsets.recognise(gold).word_mask(gold), [name]
    for kind in "induced", "brown":
        config = types.SimpleNamespace(tags=kind)
        texts = preparation.choose(config, train, Run()).texts(gold)
        counted = is_word[texts.kept.indices]
        tags = gold.tags.rewrite(tokens.bare).ids[texts.kept.indices][counted]
        cells.append(agreement(texts.tags.ids[counted], tags))
    return [*cells, agreement(0 * tags, tags)]


def experiment() -> None:
    header = ["", "induced", "brown", "one class"]
    title = f"Many-to-one accuracy / V-measure on {_SPLIT.value}"
    harness.show(Table(title, header, list(map(row, _NAMES.value))))


if __name__ == "__main__":
    harness.run(experiment)
