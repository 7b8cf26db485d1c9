"""Writes bracketed trees, and escapes what they cannot hold. `trees` reads them."""

import functools
import re
from collections.abc import Iterable, Sequence

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Phrases, ragged
from spectral_jax.corpus import labels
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
    tree, offsets = given.phrases, given.offsets
    start, end, order = _nested(given)
    # Each token has the phrases that open there, its leaf, and those that close.
    before = np.full(offsets[-1], "", object)
    np.add.at(before, start, _openings(tree)[order])
    closed = np.bincount(end - 1, minlength=offsets[-1])
    after = columns.objects(")" * n + ") " for n in range(closed.max(initial=0) + 1))
    tokens = (
        before,
        given.tags.map(lambda tag: _opening(tag or NO_TAG), object),
        given.words.map(_word, object),
        after[closed],
    )
    rows = ragged.Rows(np.stack(tokens, axis=1).ravel(), len(tokens) * offsets)
    texts = ["".join(row)[:-1] for row in rows]
    for i in np.flatnonzero((np.diff(tree.offsets) == 0) & (given.lengths > 0)):
        texts[i] = f"(ROOT {texts[i]})"
    for i in np.flatnonzero(given.lengths == 0):
        own = "".join(_openings(tree.take(np.array([i])))[:1])[:-1] + ")"
        texts[i] = own if WORDLESS.fullmatch(own) else "(ROOT)"
    return "\n".join([*texts, ""])


def escape(token: str) -> str:
    """The token with `-LRB-`, `-RRB-` and `-SPC-` for its brackets and spaces."""
    return _UNSAFE.sub(lambda match: _ESCAPES.get(match[0], "-SPC-"), token)


def unescape(token: str) -> str:
    """The token before `escape`, and without any backslash before a bracket."""
    if "\\" in token:
        token = token.replace("\\(", "(").replace("\\)", ")")
    if "-" in token:
        for character, spelling in _ESCAPES.items():
            token = token.replace(spelling, character)
    return token


def _nested(sentences: Columns) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Phrases' starts and ends among all tokens, in bracket order, and that order.

    Refuses phrases that brackets would turn into another tree.
    """
    tree, owner = sentences.phrases, sentences.phrases.owners

    def refuse(indices: Iterable[int], why: str) -> None:
        for i in indices:
            span = f"from {tree.start[i]} to {tree.end[i]}"
            raise InputError(f"{sentences.places[owner[i]]}: the phrase {span} {why}")

    size, first = sentences.lengths[owner], sentences.offsets[owner]
    inside = (
        (tree.start >= 0) & (tree.end <= size) & (tree.start < tree.end + (size == 0))
    )
    refuse(
        np.flatnonzero(~inside),
        "is empty or past the words; spans are half-open, from 0",
    )
    start, end = first + tree.start, first + tree.end
    order = np.argsort(start * (sentences.offsets[-1] + 1) - end, kind="stable")
    order = order[size[order] > 0]
    start, end = start[order], end[order]
    _, closes = ragged.innermost(start, end, sentences.offsets[-1])
    crosses = closes[start] < end
    refuse(order[crosses], "crosses another; brackets hold only nested phrases")
    outermost = order[np.diff(owner[order], prepend=-1) > 0]
    partial = (tree.end - tree.start < size)[outermost]
    refuse(outermost[partial], "is outermost; add one over all the words")
    return start, end, order


def _openings(tree: Phrases) -> np.ndarray:
    """The text that opens each phrase, such as `(NP-SBJ `."""
    texts, suffixed = tree.label.map(_opening, object), tree.suffix.map(bool, bool)
    names = tree.label.take(suffixed).tolist(), tree.suffix.take(suffixed).tolist()
    texts[suffixed] = columns.objects(map(_opening, map(str.__add__, *names)))
    return texts


@functools.lru_cache(maxsize=1 << 14)
def _opening(label: str) -> str:
    return f"({escape(labels.escape(label))} "


def _word(word: str) -> str:
    # Other readers take a backslash before a bracket for an escape.
    return word if word.isalnum() else escape(word) + " " * word.endswith("\\")
