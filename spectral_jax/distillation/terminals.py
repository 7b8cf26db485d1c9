"""The student's terminals: a tag with its word if that is common, or the tag alone."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float, Int

from spectral_jax import batching
from spectral_jax.text.texts import Text

_MOST_TAGS = 255
_MIN_COUNT = 20
_EXAMPLES = 30
"""Rare words kept for each tag, so that samples can be spelled out."""
_ROUNDED_TO = 1024
"""Unused terminals pad the tables, so that one compilation serves most corpora."""


class Terminals(NamedTuple):
    """Terminal `i` is tag `i`, up to one for unknown tags; then come `words`.

    Attributes:
      tags: The tag of each terminal.
      counts: How often each terminal occurs; 0 for padding.
      example_tags: The tag of each rare word in `examples`.
      example_counts: How often each of those occurs.
    """

    tags: Int[ArrayLike, " v"]
    counts: Float[ArrayLike, " v"]
    example_tags: Int[ArrayLike, " examples"]
    example_counts: Float[ArrayLike, " examples"]


Vocabularies = Mapping[str, tuple[str, ...]]
"""The strings behind `Terminals`: `tags`, `words` and `examples`."""


def collect(texts: Sequence[Text], most_words: int) -> tuple[Vocabularies, Terminals]:
    """Chooses the terminals of a corpus."""
    tags = batching.vocabulary(text.tags for text in texts)[:_MOST_TAGS]
    pairs: collections.Counter[tuple[int, str]] = collections.Counter()
    for text, row in zip(texts, batching.encode(tags, (text.tags for text in texts))):
        pairs.update(zip(row, text.words))
    ranked = sorted(pairs, key=lambda pair: (-pairs[pair], pair))
    common = [pair for pair in ranked[:most_words] if pairs[pair] >= _MIN_COUNT]
    t = len(tags) + 1
    counts, listed, examples = np.ones(t), np.zeros(t), []
    for tag, word in ranked[len(common) :]:
        counts[tag] += pairs[tag, word]
        listed[tag] += 1
        if listed[tag] <= _EXAMPLES:
            examples.append((tag, word))
    padding = 0, -(t + len(common)) % _ROUNDED_TO
    vocabularies = {
        "tags": tags,
        "words": tuple(word for _, word in common),
        "examples": tuple(word for _, word in examples),
    }
    return vocabularies, Terminals(
        np.pad(np.array([*range(t), *(tag for tag, _ in common)], np.int32), padding),
        np.pad(np.array([*counts, *map(pairs.get, common)], np.float32), padding),
        np.array([tag for tag, _ in examples], np.int32),
        np.array([pairs[pair] for pair in examples], np.float32),
    )


def encode(
    vocabularies: Vocabularies, terminals: Terminals, texts: Iterable[Text]
) -> list[list[int]]:
    """Each word's terminal."""
    texts, t = list(texts), len(vocabularies["tags"]) + 1
    pairs = zip(np.asarray(terminals.tags)[t:].tolist(), vocabularies["words"])
    index = {pair: i for i, pair in enumerate(pairs, t)}
    rows = batching.encode(vocabularies["tags"], (text.tags for text in texts))
    return [
        [index.get(pair, pair[0]) for pair in zip(row, text.words)]
        for row, text in zip(rows, texts)
    ]


def names(vocabularies: Vocabularies, terminals: Terminals) -> list[str]:
    """Each terminal's word, or its tag in angle brackets; padding is nameless."""
    named = [
        *(f"<{tag}>" for tag in (*vocabularies["tags"], "?")),
        *vocabularies["words"],
    ]
    return named + [""] * (np.size(terminals.tags) - len(named))


def spell(
    vocabularies: Vocabularies,
    terminals: Terminals,
    terminal: int,
    random: np.random.Generator,
) -> tuple[str, str]:
    """A terminal's word and tag. One that is only a tag draws from its rare words."""
    tags, number = (*vocabularies["tags"], "?"), np.asarray(terminals.tags)[terminal]
    if terminal >= len(tags):
        return vocabularies["words"][terminal - len(tags)], tags[number]
    weights = np.equal(terminals.example_tags, number) * np.asarray(
        terminals.example_counts, float
    )
    if not weights.any():
        return f"<{tags[number]}>", tags[number]
    choice = random.choice(len(weights), p=weights / weights.sum())
    return vocabularies["examples"][choice], tags[number]
