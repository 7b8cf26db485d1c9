"""Writes bracketed trees, and escapes what they cannot hold. `trees` reads them."""

import functools
import re
from collections.abc import Sequence

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Phrases, ragged
from spectral_jax.corpus import labels, lines
from spectral_jax.corpus.lines import SPACE
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence

NO_TAG = "_"
"""Written in place of the tags of an untagged sentence."""
WORDLESS = re.compile(r"\((?:[A-Z][A-Z\d=-]*)?\)")
"""A tree without words, as distinct from a word in brackets."""

_ESCAPES = {"(": "-LRB-", ")": "-RRB-", " ": "-SPC-"}
_UNSAFE = re.compile(f"[(){SPACE}]")


def write(sentences: Sentence | Sequence[Sentence]) -> str:
    """A line for each sentence, with `(TAG word)` leaves; flat if it has no tree.

    >>> write(Sentence(("owl(s)",), ("NNS",)))
    '(ROOT (NNS owl-LRB-s-RRB-))\\n'
    """
    given = columns.of([sentences] if isinstance(sentences, Sentence) else sentences)
    tree, lengths = given.phrases, given.lengths
    owner, bare = ragged.owners(tree.offsets), np.diff(tree.offsets) == 0
    at = tree.offsets[:-1][bare]
    owner = np.insert(owner, at, np.flatnonzero(bare))
    start, end = np.insert(tree.start, at, 0), np.insert(tree.end, at, lengths[bare])
    # A sentence without words gets one that is never shown, for its brackets to follow.
    offsets = ragged.offsets_of(np.maximum(lengths, 1))
    start, end, order = _nested(given, offsets, owner, start, end)
    opening = np.insert(_openings(tree), at, "(ROOT ")[order]

    # Each token has three pieces, after the phrases that open there: tag, word, end.
    n = offsets[-1]
    opened, closed = (np.bincount(at, minlength=n + 1) for at in (start, end))
    slot = np.cumsum(opened[:n]) + 3 * np.arange(n)
    pieces = np.empty(len(start) + 3 * n, object)
    pieces[np.arange(len(start)) + 3 * start] = opening
    real = slot[np.repeat(lengths > 0, np.diff(offsets))]
    pieces[real] = given.tags.map(lambda tag: _opening(tag or NO_TAG), object)
    pieces[real + 1] = lines.escaped(given.words, _word, SPACE + "()\\")
    endings = 2 * closed[1:]
    endings[offsets[1:] - 1] += 1
    closing = np.empty(endings.max(initial=0) + 1, object)
    for kind in np.flatnonzero(np.bincount(endings)):
        closing[kind] = ")" * (kind // 2 + 1) + " \n"[kind % 2]
    pieces[slot + 2] = closing[endings]
    for at in slot[offsets[:-1][lengths == 0]]:
        whole = pieces[at - 1][:-1] + ")"
        pieces[at - 1] = whole if WORDLESS.fullmatch(whole) else "(ROOT)"
        pieces[at : at + 3] = "", "", "\n"
    return "".join(pieces.tolist())


def escape(token: str) -> str:
    """Spells out the characters that would end a token."""
    return _UNSAFE.sub(lambda match: _ESCAPES.get(match[0], "-SPC-"), token)


def unescape(token: str) -> str:
    """Undoes `escape`, and the backslash that other writers put before a bracket."""
    if "\\" in token:
        token = token.replace("\\(", "(").replace("\\)", ")")
    if "-" in token:
        for character, spelling in _ESCAPES.items():
            token = token.replace(spelling, character)
    return token


def by_depth(depth: np.ndarray) -> np.ndarray:
    """Sorts brackets by depth, and otherwise leaves them in order."""
    small = depth.astype(np.min_scalar_type(depth.max(initial=0)))  # Sorts by radix.
    return np.argsort(small, kind="stable")


def _nested(
    sentences: Columns,
    offsets: np.ndarray,
    owner: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Spans counted over all sentences and in bracket order, and that order.

    Refuses phrases that brackets would turn into another tree.
    """

    def refuse(wrong: np.ndarray, why: str) -> None:
        if wrong.any():
            i = wrong.argmax()
            first, place = offsets[owner[i]], sentences.places[owner[i]]
            span = f"{start[i] - first} to {end[i] - first}"
            raise InputError(f"{place}: the phrase from {span} {why}")

    size, first = sentences.lengths[owner], offsets[owner]
    inside = (start >= 0) & (end <= size) & (start < end + (size == 0))
    start, end = start + first, end + first
    refuse(~inside, "is empty or past the words; spans are half-open, from 0")
    end += size == 0
    order = np.argsort(start * (offsets[-1] + 1) - end, kind="stable")
    start, end = start[order], end[order]
    opened, closed = (np.bincount(at, minlength=offsets[-1] + 1) for at in (start, end))
    ends, index = np.repeat(np.arange(len(closed)), closed), np.arange(len(start))
    depth = index + 1 - np.cumsum(closed)[start]
    partner = np.empty_like(end)
    partner[by_depth(depth)] = ends[by_depth(np.cumsum(opened)[ends - 1] - index)]
    refuse(partner != end, "crosses another; brackets hold only nested phrases")
    partial = (start > first) | (end < first + size)
    refuse((depth == 1) & partial, "is outermost; add one over all the words")
    refuse((depth > 1) & (size == 0), "is empty; leave it out")
    return start, end, order


def _openings(tree: Phrases) -> np.ndarray:
    width = len(tree.suffix.table)
    pairs = tree.label.ids.astype(np.intp) * width + tree.suffix.ids
    ordered = np.sort(pairs)
    distinct = ordered[np.diff(ordered, prepend=-1) > 0]
    names = tree.label.table[distinct // width] + tree.suffix.table[distinct % width]
    texts = columns.objects(map(_opening, names))
    return texts[np.searchsorted(distinct, pairs)]


@functools.lru_cache(maxsize=1 << 14)
def _opening(label: str) -> str:
    return f"({escape(labels.escape(label))} "


def _word(word: str) -> str:
    # Other readers take a backslash before a bracket for an escape.
    return escape(word) + " " * word.endswith("\\")
