"""Where each dependency arc goes, for the terminal and for pictures alike."""

from typing import NamedTuple

from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence


class Arc(NamedTuple):
    """An arc `level` steps away from the words. The root's has the head -1."""

    head: int
    word: int
    label: str
    level: int


def of(sentence: Sentence) -> list[Arc]:
    """The arcs, each above the shorter ones that it overlaps; the roots' are last."""
    n, heads = len(sentence.words), sentence.heads
    if not n or heads is None or not all(-1 <= head < n for head in heads):
        raise InputError(
            f"{sentence.place}: no dependencies to draw here; --model parses it first"
        )
    labels = [edge * (edge != "_") for edge in sentence.edges or [""] * n]
    placed, height = [], [0] * n  # Over each gap.
    for word in sorted(
        range(n), key=lambda i: n if heads[i] < 0 else abs(heads[i] - i)
    ):
        start, end = sorted((heads[word], word))
        level = 1 + max(height if start < 0 else height[start:end], default=0)
        if start >= 0:
            height[start:end] = [level] * (end - start)
        placed.append(Arc(heads[word], word, labels[word], level))
    return placed
