"""One sentence a line, as bare tokens or as `word/TAG` or `word_TAG`."""

import string

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, ragged
from spectral_jax.corpus import blocks, lines
from spectral_jax.corpus.blocks import Block
from spectral_jax.errors import InputError


def read_text(block: Block) -> tuple[Columns, int]:
    """A sentence for every line, blank ones too, to keep output aligned."""
    block = block.whole_lines()
    starts, ends = block.tokens()
    offsets = np.append(0, np.searchsorted(starts, block.newlines))
    places = block.places(np.arange(len(block.newlines)))
    return columns.make(offsets, block.strings(starts, ends), places), len(block.data)


def read_tagged(block: Block) -> tuple[Columns, int]:
    """A tagged sentence for every line; the word of `and/or/CC` is `and/or`."""
    text, used = read_text(block)
    tokens = text.words
    if "separator" not in block.memory and len(tokens.ids):
        first = tokens.take(slice(text.offsets[text.offsets > 0][0]))
        block.memory["separator"] = _separator(first.tolist())
    separator = block.memory.get("separator", "/")
    parts = [token.rpartition(separator) for token in tokens.table]
    blocks.refuse(
        np.array([not (word and tag) for word, _, tag in parts], bool)[tokens.ids],
        lambda i: ragged.owners(text.offsets)[i],
        lambda i: f"{tokens.table[tokens.ids[i]]!r} is not word{separator}TAG",
    )
    words, tags = (
        columns.intern([part[i] for part in parts]).take(tokens.ids) for i in (0, 2)
    )
    return text.replace(words=words, tags=tags), used


def write_text(sentences: Columns) -> str:
    """Lines of words. A space inside a word becomes a no-break space."""
    return _lines(sentences.words.map(lines.unbroken, object), sentences.offsets)


def write_tagged(sentences: Columns) -> str:
    """Lines of `word/TAG` tokens."""
    tags, offsets = sentences.tags, sentences.offsets
    if (unfit := tags.map(lambda tag: not tag or "/" in tag, bool)).any():
        place = sentences.places[ragged.owners(offsets)[unfit.argmax()]]
        if not (tag := tags.table[tags.ids[unfit.argmax()]]):
            raise InputError(f"{place}: no tags to write; use the text format")
        raise InputError(
            f"{place}: half of the tag {tag!r} would be read back as part of its "
            "word; use the conllu format"
        )
    endings = tags.map(lambda tag: "/" + lines.unbroken(tag), object)
    return _lines(sentences.words.map(lines.unbroken, object) + endings, offsets)


def _lines(tokens: np.ndarray, offsets: np.ndarray) -> str:
    return "\n".join([*map(" ".join, ragged.split(tokens.tolist(), offsets)), ""])


def _separator(tokens: list[str]) -> str:
    """`/` or `_`, whichever more tokens hold or, failing that, stands later.

    A final number does not count as later: Sinica's `是/V_11` has the tag `V_11`.
    """
    return max(
        "/_",
        key=lambda mark: (
            sum(mark in token[1:-1] for token in tokens),
            sum(token.rstrip(string.digits)[:-1].rfind(mark) for token in tokens),
        ),
    )
