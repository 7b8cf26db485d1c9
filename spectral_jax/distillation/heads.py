"""Dependencies from a binary tree: each phrase takes the head of one of its halves.

As in Universal Dependencies, content words head function words. What kind of word each
one is, the students' grammars tell. Everything here runs in the order that they read,
so a head-final text is mirrored.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from spectral_jax.charts.factored import Grammar
from spectral_jax.distillation import student
from spectral_jax.text.constants import CONSTANTS


class Traits(NamedTuple):
    """What makes each terminal or word a likely head, from 0 to 1.

    Attributes:
      content: How much it is a content word: rare, and of a tag with many words.
      alone: The chance that no content word precedes its tag, times the chance that
        none follows. A noun often stands so, and an adjective needs its noun.
    """

    content: Float[np.ndarray, " words"]
    alone: Float[np.ndarray, " words"]


def traits(grammar: Grammar, tags: Int[np.ndarray, " v"]) -> Traits:
    """The traits of a grammar's terminals, given the tag of each."""
    phrases, words = (np.asarray(each, float) for each in grammar[1:])
    uses = student.expected_uses(grammar)
    counts = np.maximum(words.sum(1) @ uses, 1e-12)
    by_tag = np.bincount(tags, counts)

    # A terminal that is only a tag stands for many rare words.
    is_rare = tags == np.arange(len(tags))
    frequency = np.where(is_rare, CONSTANTS.rare_frequency, counts / counts.sum())
    surprisal = np.log(by_tag[tags] / counts.sum() / frequency)
    entropy = np.bincount(tags, counts * surprisal) / by_tag
    of_open_tag = _above(entropy[tags], CONSTANTS.content_entropy)
    uncommon = _above(-np.log(frequency), CONSTANTS.content_surprisal)

    tagging = np.eye(len(by_tag))[tags].T
    pairs = bigrams(phrases, np.tensordot(tagging, words, 1), uses)
    is_open = entropy > CONSTANTS.content_entropy
    alone = (1 - is_open @ pairs / by_tag) * (1 - pairs @ is_open / by_tag)
    return Traits((of_open_tag + uncommon) / 2, alone[tags])


def bigrams(
    phrases: Float[np.ndarray, "k 2 k"],
    terminals: Float[np.ndarray, "t 2 k"],
    uses: Float[np.ndarray, " k"],
) -> Float[np.ndarray, "t t"]:
    """How often a sentence has each terminal before each other, in expectation.

    Two neighbours are the last terminal of some phrase's left child and the first of
    its right child. `uses` is the expected number of phrases in each state.
    """
    (left, right), same = phrases.swapaxes(0, 1), np.eye(len(uses))
    first = terminals[:, 0] @ np.linalg.inv(same - left)
    last = terminals[:, 1] @ np.linalg.inv(same - right)
    return (terminals[:, 0] + last @ left) * uses @ (terminals[:, 1] + first @ right).T


def choose(
    starts: Int[np.ndarray, " phrases"],
    ends: Int[np.ndarray, " phrases"],
    words: Traits,
    bonus: Float[np.ndarray, " words"],
    head_final: bool,
) -> Int[np.ndarray, " words"]:
    """Each word's head, or -1, in the binary trees that have the given phrases.

    Positions count through all the sentences. Phrases have two or more words, and may
    be repeated. `bonus` adds to a word's claim to be the head.
    """
    as_first = np.dot(CONSTANTS.first_half_weights, words) + bonus
    as_first += CONSTANTS.first_half_bonus[head_final]
    as_second = np.dot(CONSTANTS.second_half_weights, words) + bonus
    # The head and the end of the widest phrase so far that starts at each word.
    head, end = np.arange(len(bonus)), np.arange(len(bonus)) + 1
    found, widths = np.full(len(bonus), -1), ends - starts
    for width in np.unique(widths):
        start = starts[widths == width]
        middle = end[start]
        first, second = head[start], head[middle]
        # A half that a function word introduces, such as "of the mill", is a dependent.
        introduced = (1 - words.content[middle]) * (second != middle)
        rival = as_second[second] - CONSTANTS.introduced_penalty * introduced
        first_wins = as_first[first] > rival
        head[start], end[start] = np.where(first_wins, first, second), start + width
        found[np.where(first_wins, second, first)] = head[start]
    return found


def _above(values: np.ndarray, threshold: float) -> np.ndarray:
    """A smooth step from 0 to 1 at the threshold."""
    return (1 + np.tanh(values - threshold)) / 2
