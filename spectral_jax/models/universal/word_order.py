"""A language's word order, from counts of neighbouring universal tags."""

from typing import NamedTuple

import numpy as np

from spectral_jax.columns import ragged
from spectral_jax.text.texts import Texts

TAGS = (
    *("NOUN", "PROPN", "PRON", "NUM", "VERB", "ADJ", "ADV", "DET", "ADP", "AUX"),
    *("SCONJ", "CCONJ", "PART", "INTJ", "SYM", "X"),
)
MARK = len(TAGS)
"""Stands for a comma or the like, or for either end of a sentence."""


class WordOrder(NamedTuple):
    """How surely words precede their heads, from -1 (they follow) to 1.

    Attributes:
      tags: For the words of each of `TAGS`.
      arguments: For a verb's nouns: 1 in verb-final text and -1 in verb-initial text.
      phrases: For a noun's phrases and clauses, and for a verb's clauses.
      nouns: For a noun that modifies a noun, as in a compound or a genitive.
    """

    tags: np.ndarray
    arguments: np.ndarray
    phrases: np.ndarray
    nouns: np.ndarray


def among(tags: np.ndarray, names: str) -> np.ndarray:
    """Whether each tag's number is that of one of the `names`."""
    return np.isin([*TAGS, "MARK"], names.split())[tags]


def neighbours(tags: np.ndarray, marks: np.ndarray, skip: str = "") -> np.ndarray:
    """The nearest tag or `MARK` before each word and after it, passing over `skip`."""
    marked = np.insert(tags, marks, MARK)
    words, kept = np.flatnonzero(marked != MARK), np.flatnonzero(~among(marked, skip))
    at = np.searchsorted(kept, words) - 1, np.searchsorted(kept, words, "right")
    return marked[kept[np.stack(at)]]


def estimate(tags: np.ndarray, texts: Texts) -> WordOrder:
    """The word order of some texts, whose words have the numbered `tags`."""

    def log_odds(tag: str, sides: np.ndarray) -> float:
        before, after = sides[:, among(tags, tag)].sum(1) + 3
        return np.log(before / after)

    # What precedes its head can open a phrase but not close one, so it follows marks.
    near = neighbours(tags, texts.boundaries)
    odds = {tag: log_odds(tag, near == MARK) for tag in TAGS}
    for tag, head in ("DET", "NOUN"), ("AUX", "VERB"), ("PART", "VERB"):
        odds[tag] -= log_odds(tag, among(near, head))
    for tag, trust in ("NUM", 1), ("PROPN", 1), ("ADJ", 3):
        odds[tag] = -trust * log_odds(tag, among(near, "NOUN"))
    # An adposition may have anything on one side, but has its noun phrase on the other.
    nominal = among(
        neighbours(tags, texts.offsets), "NOUN PROPN PRON NUM SYM X DET ADJ"
    )
    odds["ADP"] = 3 * log_odds("ADP", ~nominal)
    precedes = np.tanh([odds[tag] for tag in TAGS])

    # Of the sentences with a verb, how many have it before all nouns, or after them?
    core = among(tags, "NOUN PROPN PRON VERB")
    offsets, is_verb = ragged.offsets_of(core)[texts.offsets], among(tags[core], "VERB")
    has_verb = ragged.totals(is_verb, offsets) > 0
    ends = is_verb[np.stack([offsets[:-1], offsets[1:] - 1])[:, has_verb]]
    first, last = (ends.sum(1) + 1) / (has_verb.sum() + 4)
    arguments = (np.tanh(5 * (last - 0.6)) - np.tanh(5 * (first - 0.5))) / 2

    # A word that links a phrase to its head tends to stand between the two.
    links, doubt = precedes[tags[among(tags, "ADP SCONJ PART")]], len(tags) / 200
    phrases = np.tanh(2 * (doubt * arguments - links.sum()) / (doubt + len(links)))
    # Two nouns look alike either way round, so adjectives and names speak for them.
    nouns = np.tanh([odds["ADJ"], odds["PROPN"]]).mean()
    return WordOrder(precedes, *map(np.array, (arguments, phrases, nouns)))
