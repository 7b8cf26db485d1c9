"""Trees whose phrases may show their category and their probability."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from spectral_jax.batching import Batch
from spectral_jax.columns import Columns
from spectral_jax.corpus.punctuation import Words
from spectral_jax.grammars import rules
from spectral_jax.models import inference
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting

LABELS = setting(False, "Label phrases by category: NT-7.", decoding=True)
CONFIDENCE = setting(
    False, "Add each phrase's probability to its label: X=0.93.", decoding=True
)


def parses(
    config: Any,
    sentences: Sequence[Sentence],
    words: Words,
    results: Iterable[tuple[Batch, tuple]],
    categories: int,
    mirrored: bool = False,
) -> Columns:
    """The parsed sentences, from each batch's charts of phrases, marginals, states.

    `config` has the setting `CONFIDENCE` and, if there are `categories`, `LABELS`.
    """
    is_labelled = categories > 0 and config.labels

    def decoded() -> Iterator[tuple[Batch, inference.Decoded]]:
        for batch, (tree, marginals, states) in results:
            labels = states if is_labelled else None
            percent = _percent(marginals) if config.confidence else None
            yield batch, inference.Decoded(tree, None, labels, percent)

    names = list(map(rules.label, range(categories)))
    return inference.parses(
        sentences,
        words,
        decoded(),
        mirrored=mirrored,
        labels=names if is_labelled else ["X"],
        suffixes=[f"={i / 100:.2f}" for i in range(101)] if config.confidence else [""],
    )


def _percent(probabilities: np.ndarray) -> np.ndarray:
    return np.rint(100 * probabilities.astype(float)).clip(0, 100).astype(int)
