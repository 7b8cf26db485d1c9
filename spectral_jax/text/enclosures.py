"""Pairing brackets and quotes, and telling single quotes from apostrophes."""

import numpy as np

from spectral_jax.columns import Strings, ragged
from spectral_jax.columns.ragged import Rows
from spectral_jax.corpus import tokens

_PAIRED = frozenset("".join(tokens.CLOSED_BY) + "".join(tokens.CLOSED_BY.values()))


def pair(symbols: Strings, gaps: Rows, words: Strings, offsets: np.ndarray) -> Rows:
    """Each sentence's `(start, end)` enclosed spans, in the order they close.

    Args:
      symbols: The punctuation of all the sentences.
      gaps: The gap among its sentence's words in which each symbol stands.
      words: The folded words of all the sentences.
      offsets: Where each sentence's words begin.
    """
    characters = symbols.rewrite(tokens.delimiter)
    opens, closes = _sides(characters, gaps, words, offsets)
    paired = characters.map(_PAIRED.__contains__, bool)
    fields = gaps.owners[paired], gaps.values[paired], characters.take(paired)
    # Single quotes pair among themselves, so a stray one holds up no bracket.
    stacks: tuple[list, list] = [], []
    spans: list[int] = []
    for sentence, gap, character, may_open, may_close in zip(
        *(field.tolist() for field in (*fields, opens[paired], closes[paired]))
    ):
        stack = stacks[character in tokens.SINGLE_QUOTES]
        awaited = stack[-1][2] if stack and stack[-1][0] == sentence else ""
        if character in awaited:
            if may_close:
                spans += sentence, stack.pop()[1], gap
        elif may_open and character in tokens.CLOSED_BY:
            stack.append((sentence, gap, tokens.CLOSED_BY[character]))
    found = np.array(spans, np.int32).reshape(-1, 3)
    found = found[found[:, 2] - found[:, 1] > 0]
    return Rows.grouped(found[:, 1:], found[:, 0], len(gaps))


def _sides(
    characters: Strings, gaps: Rows, words: Strings, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each symbol may open a span, and whether it may close one.

    What may be an apostrophe (`owls ' nest`) opens a quotation only if the quotes after
    it are one short of pairing up, and closes one only if they are not.
    """
    at = np.flatnonzero(characters.map(tokens.SINGLE_QUOTES.__contains__, bool))
    owners = gaps.owners
    owner, gap = owners[at], gaps.values[at]
    new_gap = (
        np.diff(owners + offsets[owners] + gaps.values, prepend=-1, append=-1) != 0
    )
    after_word = new_gap[at] & (gap > 0)
    before_word = new_gap[at + 1] & (gap < np.diff(offsets)[owner])
    before_opener = np.append(
        characters.map(tokens.CLOSED_BY.__contains__, bool), False
    )

    unsided = characters.take(at).map(tokens.APOSTROPHES.__contains__, bool)
    hosted = unsided & after_word
    host = (offsets[owner] + gap - 1)[hosted]
    neighbours = host, host + before_word[hosted]
    hosted[hosted] = list(
        map(tokens.may_be_apostrophe, *(words.take(i).tolist() for i in neighbours))
    )
    doubtful = hosted & before_word
    later, end = np.arange(1, len(at) + 1), np.searchsorted(owner, owner, side="right")
    sure = ragged.offsets_of(~doubtful)
    all_odd = (end - later) * (sure[end] - sure[later]) % 2 == 1
    unpaired = doubtful & all_odd & ~np.append(doubtful, True)[later]

    opens, closes = np.ones((2, len(owners)), bool)
    opens[at] = ~unsided | unpaired | ~hosted & (before_word | before_opener[at + 1])
    closes[at] = ~unpaired
    return opens, closes
