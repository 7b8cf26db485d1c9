"""The student's terminals: a tag with its word if that is common, or the tag alone."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Float, Int

from spectral_jax import batching, columns
from spectral_jax.columns.ragged import Rows
from spectral_jax.text.constants import CONSTANTS
from spectral_jax.text.texts import Texts

_MOST_TAGS = 255
_EXAMPLES = 30
"""Rare words kept for each tag, so that samples can be spelled out."""
ROUNDED_TO = 1024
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


def collect(texts: Texts, most_words: int) -> tuple[Vocabularies, Terminals]:
    """The terminals of a corpus. Equally common ones go in sorted order."""
    tags, words = batching.vocabulary(texts.tags)[:_MOST_TAGS], texts.words.compact()
    t, v, alphabetical = len(tags) + 1, len(words.table), np.argsort(words.table)
    keys = texts.encode(tags).values * np.int64(v) + np.argsort(alphabetical)[words.ids]
    pairs, counts = np.unique(keys, return_counts=True)
    ranked = np.argsort(-counts, kind="stable")
    (tag, word), counts = np.divmod(pairs[ranked], v), counts[ranked]
    spelled = words.table[alphabetical[word]]
    common = min(most_words, int(np.sum(counts >= CONSTANTS.terminal_count)))
    rare = (common + np.flatnonzero(tag[common:] == i)[:_EXAMPLES] for i in range(t))
    examples = np.sort(np.concatenate(list(rare)))
    by_tag = 1 + np.bincount(tag[common:], counts[common:], t)
    padding = np.zeros(-(t + common) % ROUNDED_TO, int)
    vocabularies = {
        "tags": tags,
        "words": tuple(spelled[:common]),
        "examples": tuple(spelled[examples]),
    }
    return vocabularies, Terminals(
        np.concatenate([np.arange(t), tag[:common], padding], dtype=np.int32),
        np.concatenate([by_tag, counts[:common], padding], dtype=np.float32),
        tag[examples].astype(np.int32),
        counts[examples].astype(np.float32),
    )


def padded(terminals: Terminals, v: int) -> Terminals:
    """The same `v` terminals and no examples: one shape, for any view of a text."""
    tags, counts = (np.pad(x, (0, v - np.size(x))) for x in terminals[:2])
    return Terminals(tags, counts, tags[:0], counts[:0])


def encode(
    vocabularies: Vocabularies, tags_of: Int[ArrayLike, " v"], texts: Texts
) -> Rows:
    """Each word's terminal, given the tag of each terminal."""
    t, listed = len(vocabularies["tags"]) + 1, columns.intern(vocabularies["words"])
    own, distinct = t + np.arange(len(listed.ids)), listed.table.tolist()
    table = np.tile(np.arange(t, dtype=np.int32), (len(distinct) + 1, 1))
    table[listed.ids, np.asarray(tags_of)[own]] = own
    words, tags = texts.encode(distinct, "words"), texts.encode(vocabularies["tags"])
    return Rows(table[words.values, tags.values], texts.offsets)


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
