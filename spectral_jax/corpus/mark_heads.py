"""The heads of punctuation marks, by the guidelines of Universal Dependencies.

A mark joins the head of the dependent unit that it sets off, as high as it can without
crossing an arc. That gives a comma to the conjunct after it, and a full stop to the
root. Both marks of a pair join the head of what they enclose.
"""

import numpy as np

from spectral_jax.columns import Strings, ragged
from spectral_jax.corpus import tokens

_PAIRED = frozenset("".join(tokens.CLOSED_BY) + "".join(tokens.CLOSED_BY.values()))


def of(
    parent: np.ndarray, gap: np.ndarray, sentence: np.ndarray, marks: Strings
) -> np.ndarray:
    """The word that each mark joins. Words are numbered through all the sentences.

    Args:
      parent: Each word's head; a root is its own.
      gap: The number of words before each mark.
      sentence: The `(start, end)` of the words of each mark's sentence.
      marks: Their spelling.
    """
    word, (start, end) = np.arange(len(parent)), sentence
    # Each word's root and depth, and how far its heads lead leftwards and rightwards.
    root, depth = parent, (parent != word).astype(int)
    left, right = np.minimum(parent, word), np.maximum(parent, word)
    for _ in range(11):  # Each round doubles the steps taken, to 2,048.
        root, depth = root[root], depth + depth[root]
        left, right = left[left], right[right]
    lowest, highest = np.where(parent == word, -1, parent), parent.copy()
    np.minimum.at(lowest, parent, word)
    np.maximum.at(highest, parent, word)

    def fits(host: np.ndarray, gap: np.ndarray) -> np.ndarray:
        """Whether no word between a host and a gap has an arc to anything beyond."""
        low, high = np.minimum(host, gap), np.maximum(host, gap - 1)
        mark, inner = ragged.ranges(low + (host < gap), high - low)
        crosses = (lowest[inner] < low[mark]) | (highest[inner] > high[mark])
        return np.bincount(mark[crosses], minlength=len(gap)) == 0

    previous, inner = np.maximum(gap - 1, start), (start < gap) & (gap < end)
    left, right = left[previous], right[np.minimum(gap, end - 1)]
    host = np.where(depth[left] > depth[right], left, right)
    free = fits(host, gap) | ~inner
    host = np.select([~inner, free], [root[previous], host], previous)

    # The second comma of "Ada, who wrote it, left" closes what the first one opened.
    opened = np.roll(host, 1)
    closes = inner & free & (host < gap) & (np.roll(gap, 1) <= opened) & (opened < gap)
    closes[closes] = fits(opened[closes], gap[closes])
    host[closes] = opened[closes]

    # A bracket or quote takes along the marks between it and the words inside.
    opener, closer = _pairs(marks, gap, start)
    pair, inside = ragged.ranges(gap[opener], gap[closer] - gap[opener])
    top = inside[np.lexsort([depth[inside], pair])][np.diff(pair, prepend=-1) > 0]
    for side, step in (opener, 1), (closer, -1):
        chosen = free[side] & fits(top, gap[side])
        for mark, head in zip(side[chosen][::-1], top[chosen][::-1]):  # Outer first.
            place = gap[mark]
            while gap[mark] == place:
                host[mark], mark = head, mark + step
    return host


def _pairs(marks: Strings, gap: np.ndarray, sentence: np.ndarray) -> np.ndarray:
    """The opening and the closing marks of the pairs that hold words, as they close."""
    characters = marks.compact().rewrite(
        lambda x: tokens.delimiter(tokens.symbol(x or " "))
    )
    at = np.flatnonzero(characters.map(_PAIRED.__contains__, bool))
    found, stack = [], list[tuple[int, str]]()
    for mark, character in zip(at.tolist(), characters.take(at).tolist()):
        stack = [each for each in stack if sentence[each[0]] == sentence[mark]]
        if awaiting := [i for i, each in enumerate(stack) if character in each[1]]:
            found.append((stack[awaiting[-1]][0], mark))
            del stack[awaiting[-1] :]
        elif character in tokens.CLOSED_BY:
            stack.append((mark, tokens.CLOSED_BY[character]))
    return np.array([x for x in found if gap[x[0]] < gap[x[1]]], int).reshape(-1, 2).T
