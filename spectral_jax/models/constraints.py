"""Making parses respect brackets that are known, such as named entities."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np

from spectral_jax import batching, columns
from spectral_jax.charts import spans
from spectral_jax.columns import Columns
from spectral_jax.columns.ragged import Rows
from spectral_jax.corpus import punctuation, tagsets
from spectral_jax.errors import InputError
from spectral_jax.models import inference
from spectral_jax.progress import Run
from spectral_jax.sentence import Phrase, Sentence, Tree, in_bracket_order

_LONGEST_MARGINALS = 100
"""In longer sentences, the new phrases branch to the right."""

_best = jax.jit(spans.best)


def checked(known: Iterable[Any], sentences: Columns) -> list[Tree]:
    """Each sentence's brackets, from a `Sentence`, `Phrase`s or (start, end) pairs."""
    given = list(known)
    if len(given) != len(sentences):
        raise InputError(
            f"known brackets for {len(given):,} sentences, not {len(sentences):,}; "
            "give each sentence its own, even if none"
        )
    return list(map(_checked, given, sentences.with_parse()))


def impose(
    parsed: Columns,
    known: Sequence[Tree],
    tag_set: tagsets.TagSet,
    marginals: Callable[[Columns], list[np.ndarray]] | None,
    binary: np.ndarray,
) -> Columns:
    """The parses with the known brackets, and without the phrases that cross them.

    In those marked `binary`, the spans of highest `marginals` fill the gaps.
    """
    words = punctuation.Words.where(tag_set.word_mask(parsed), parsed.offsets)
    positions = list(Rows(words.positions, words.offsets))
    own = list(parsed.phrases.trees())
    trees = list(map(_merged, own, known, positions))
    if binary.any():
        sizes = [len(_spans(*each)) for each in zip(trees, positions)]
        gapped = np.flatnonzero(binary & np.less(sizes, words.lengths - 1))
        partial = parsed.take(gapped).with_parse(
            columns.phrases_of([trees[i] for i in gapped])
        )
        full = _binarised(partial, words.take(gapped), marginals).phrases.trees()
        for i, tree in zip(gapped.tolist(), full):
            present = _spans(trees[i], positions[i])
            new = [p for p in tree if p.among(positions[i]) not in present]
            trees[i] = _merged((*trees[i], *new), known[i], positions[i])
    return parsed.with_parse(columns.phrases_of(trees))


def _checked(given: Any, sentence: Sentence) -> Tree:
    n, place = len(sentence.words), sentence.place
    if isinstance(given, Sentence):
        if given.words != sentence.words:
            raise InputError(f"{given.place}: not the words of {place}")
        given = given.tree or ()
    try:
        found = [p if isinstance(p, Phrase) else Phrase("X", *_ends(p)) for p in given]
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{place}: give known brackets as (start, end) pairs"
        ) from error
    tree, outer = in_bracket_order(found), [Phrase("", 0, n)]
    for phrase in tree if n else ():
        span = f"the known bracket from {phrase.start} to {phrase.end}"
        if not 0 <= phrase.start < phrase.end <= n:
            raise InputError(f"{place}: {span} is empty or past the {n} tokens")
        while outer[-1].end <= phrase.start:
            outer.pop()
        if phrase.end > outer[-1].end:
            raise InputError(
                f"{place}: {span} crosses that from {outer[-1].start} to "
                f"{outer[-1].end}; leave one out"
            )
        outer.append(phrase)
    return tuple(each for each in tree if each.end - each.start < n)


def _spans(tree: Tree, positions: Sequence[int]) -> set[tuple[int, int]]:
    among = (phrase.among(positions) for phrase in tree)
    return {(start, end) for start, end in among if end - start > 1}


def _merged(own: Sequence[Phrase], known: Tree, positions: Sequence[int]) -> Tree:
    """Phrases grow over a known bracket's punctuation, or go if they cross it."""
    if not known:
        return in_bracket_order(own)
    wanted = [(each, *each.among(positions)) for each in known]
    kept = []
    for phrase in own:
        first, last = phrase.among(positions)
        for other, start, end in wanted:
            if first < start < last < end or start < first < end < last:
                break
            if first <= start <= end <= last and max(phrase.start, other.start) < min(
                phrase.end, other.end
            ):
                phrase = phrase._replace(
                    start=min(phrase.start, other.start), end=max(phrase.end, other.end)
                )
        else:
            kept.append(phrase)
    named = {each[1:3] for each in kept if each.label != "X"}
    added = [each for each in known if each[1:3] not in named]
    taken = {each[1:3] for each in added}
    others = (each for each in kept if each[1:3] not in taken)
    return in_bracket_order(itertools.chain(others, added))


def _binarised(
    partial: Columns,
    words: punctuation.Words,
    marginals: Callable[[Columns], list[np.ndarray]] | None,
) -> Columns:
    phrases = words.among(partial.phrases)
    charts = [np.zeros((n, n), np.float32) for n in partial.lengths]
    short = np.flatnonzero(partial.lengths <= _LONGEST_MARGINALS)
    for i, chart in zip(short, marginals(partial.take(short)) if marginals else ()):
        charts[i] = chart

    def decode(batch: batching.Batch) -> Any:
        # One phrase that is there already outweighs the marginals of a whole tree.
        scores = inference.over_words(charts, words, batch) / np.float32(batch.n)
        scores += inference.tree_charts(phrases, batch)
        return _best(scores, batch.take(words.lengths, 1))

    size = batching.fitting(1 << 16, 2)
    batches = batching.batches(words.lengths, size, batching.single_pass())
    return inference.parses(
        partial, words, inference.results(decode, batches, batches, Run())
    )


def _ends(pair: Iterable[Any]) -> tuple[int, int]:
    start, end = map(int, pair)
    return start, end
