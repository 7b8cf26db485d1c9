"""Finds the trees of training texts, by their words, in another parser's output."""

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Phrases, ragged
from spectral_jax.corpus import files, tokens
from spectral_jax.corpus.punctuation import Words
from spectral_jax.errors import InputError
from spectral_jax.progress import Run
from spectral_jax.text.texts import Texts


def read(path: str, sentences: Columns, texts: Texts, run: Run) -> Phrases:
    """Each text's phrases over its words; none if the file lacks that text.

    The file may be in any order and any case. It may lack punctuation, and symbols
    such as `%`, whose status parsers disagree on. Its tags are ignored. Brackets
    may be labelled or not: the reading that matches the most texts is taken.
    """
    matches = [
        _matched(parsed.take(parsed.has["tree"]), sentences, texts)
        for parsed in files.readings(path, run.encoding)
        if parsed.has["tree"].any()
    ]
    if not matches:
        raise InputError(f"{path}: no phrase trees in it, which a teacher's file needs")
    phrases, missing, count = min(matches, key=lambda match: match[1])
    if missing == len(texts):
        raise InputError(
            f"{path}: none of its {count:,} trees has the words of a training "
            "sentence; parse the training text, with the same tokens"
        )
    run.note(f"Sentences without a tree in {path}", missing)
    return phrases


def _matched(
    parsed: Columns, sentences: Columns, texts: Texts
) -> tuple[Phrases, int, int]:
    """Each text's phrases, the number of texts without any, and the number of trees."""
    seen = sentences.take(texts.origin).words.rewrite(tokens.folded)
    every = columns.join(
        [texts.words.rewrite(tokens.folded), seen, parsed.words.rewrite(tokens.folded)]
    )
    ours, seen_ids, theirs = np.split(
        every.ids, np.cumsum([len(texts.words.ids), len(seen.ids)])
    )
    # A type is a word if it mostly is one in training, or else by its spelling.
    as_word, in_all = (
        np.bincount(i, minlength=len(every.table)) for i in (ours, seen_ids)
    )
    by_spelling = [not tokens.is_punctuation(word) for word in every.table]
    is_word = np.where(in_all > 0, 2 * as_word > in_all, by_spelling)
    spelled = np.array([any(map(str.isalnum, word)) for word in every.table], bool)

    found, missing = [], np.ones(len(texts), bool)
    for compared in is_word, is_word & spelled:
        own = Words.where(compared[ours], texts.offsets)
        other = Words.where(compared[theirs], parsed.offsets)
        index = dict(reversed(list(zip(_keys(theirs, other), range(len(parsed))))))
        match = np.array([index.get(key, -1) for key in _keys(ours, own)])
        new = np.flatnonzero(missing & (match >= 0) & (own.lengths > 0))
        spans = other.among(parsed.phrases).take(match[new])
        filled = spans.end > spans.start
        owner = new[spans.owners[filled]]
        ends = own.restore_spans(owner, spans.start[filled], spans.end[filled])
        found.append([owner, *ends])
        missing[new] = False
    phrases = columns.phrases_from(len(texts), *np.concatenate(found, axis=1))
    return phrases, int(missing.sum()), len(parsed)


def _keys(ids: np.ndarray, words: Words) -> list[bytes]:
    return ragged.Rows(ids[words.indices], words.offsets).keys()
