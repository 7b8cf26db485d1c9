"""How EVALB pairs sentences, and what it deletes from two trees to compare them."""

import dataclasses
import re

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Strings, ragged
from spectral_jax.corpus import brackets, tokens
from spectral_jax.corpus.punctuation import Words
from spectral_jax.errors import InputError
from spectral_jax.evaluation import alignment, prm, spans
from spectral_jax.evaluation.spans import Spans

_SUFFIX = re.compile(r"[-=].*", re.DOTALL)
_QUOTES = frozenset("'\"/")


def line_by_line(gold: Columns, predicted: Columns) -> Columns:
    """The predictions, one for each line of the gold file, as EVALB pairs them.

    A blank line is a failed parse, and several trees on a line are fragments of one.
    """
    size, lines = len(gold), _lines(predicted)
    if not (
        np.array_equal(_lines(gold), np.arange(size))
        and (np.diff(lines, prepend=0) >= 0).all()
        and lines[-1:].tolist() == [size - 1]
    ):
        if size != len(predicted):
            raise alignment.unpaired(gold, predicted)
        return predicted
    first = np.searchsorted(lines, np.arange(size + 1))
    offsets, phrases = predicted.offsets[first], predicted.phrases
    fragment = phrases.owners
    line = lines[fragment]
    # The reader gives a lone leaf an unlabelled bracket that the file never had.
    real = (
        (np.diff(first)[line] == 1) | (phrases.end > 1) | phrases.label.map(bool, bool)
    )
    shift = predicted.offsets[fragment] - offsets[line]
    tree = columns.Phrases(
        ragged.offsets_of(np.bincount(line[real], minlength=size)),
        phrases.label.take(real),
        (phrases.start + shift)[real],
        (phrases.end + shift)[real],
        phrases.suffix.take(real),
    )
    joined = columns.make(
        offsets,
        predicted.words,
        predicted.places[first[:-1]],
        tags=predicted.tags,
        tree=tree,
    )
    with_trees = ragged.totals(~predicted.has["tree"], first) == 0
    return dataclasses.replace(joined, has={**joined.has, "tree": with_trees})


def tags_of(sentences: Columns) -> Strings:
    """The tags as a bracketed file has them, without features and function tags."""
    return sentences.tags.rewrite(lambda tag: tokens.bare(tag) or brackets.NO_TAG)


def kept(sentences: Columns, deleted: frozenset[str]) -> np.ndarray:
    """For each token, whether its tag is none of the `deleted`."""
    return ~tags_of(sentences).map(deleted.__contains__, bool)


def kept_by_own_tags(
    gold: Columns, predicted: Columns, parameters: prm.Parameters
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the gold and of the predicted tokens that their own tags keep."""
    sides = gold, predicted
    left, right = (kept(each, parameters.delete_label) for each in sides)
    n_left = ragged.totals(left, gold.offsets)
    differ = n_left != ragged.totals(right, predicted.offsets)
    shared = np.minimum(gold.lengths, predicted.lengths) * differ
    i, j = (
        np.repeat(each.offsets[:-1], shared)
        + ragged.positions(ragged.offsets_of(shared))
        for each in sides
    )
    # A quote that only one side takes for punctuation stays in both.
    quote = left[i] != right[j]
    for each, at in zip(sides, (i, j)):
        quote &= each.words.take(at).map(_QUOTES.__contains__, bool)
        quote &= ~kept(each, parameters.quote_label)[at]
    left[i[quote]] = right[j[quote]] = True
    return left, right


def brackets_of(sentences: Columns, words: Words, parameters: prm.Parameters) -> Spans:
    """The brackets that are left over the `words`, without function tags."""
    for place in sentences.places[~sentences.has["tree"] & (words.lengths > 0)]:
        raise InputError(f"{place}: no tree to score; give bracketed files")
    every = spans.of(sentences.phrases, words)
    label = every.label.rewrite(lambda each: _SUFFIX.sub("", tokens.bare(each)))
    deleted: set[str] = set()
    for each in parameters.delete_label:
        deleted |= prm.equivalents(each, parameters.eq_label)
    return every._replace(label=label).take(~label.map(deleted.__contains__, bool))


def _lines(sentences: Columns) -> np.ndarray:
    """The line, counted from 0, on which each sentence begins; -1 if it has none."""
    numbers = (place.rpartition(":")[2] for place in sentences.places)
    return np.fromiter((int(n) - 1 if n.isdecimal() else -1 for n in numbers), int)
