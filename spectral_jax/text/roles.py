"""What each tag does in a sentence, judged from its neighbours and from punctuation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectral_jax import columns
from spectral_jax.shapes import ArrayLike, Bool, Float
from spectral_jax.text.texts import Texts

_PSEUDOCOUNT = 10
_LEAST_RATIO = 0.03
_LEAST_EVIDENCE = 0.4
_LEAST_SHARE = 0.003
_LIKE_A_VERB = 0.3
"""A tag is a verb if it follows subjects at this share of the known verbs' rate."""


class Roles(NamedTuple):
    """For each tag or word: whether it is of each kind, and where it stands.

    Attributes:
      verb: A finite verb.
      linker: A word between phrases, such as a preposition, conjunction or verb.
      opener: A word that often begins a phrase, such as a determiner.
      edges: The log of how much more often than others it follows and precedes a mark.
    """

    verb: Bool[ArrayLike, "*shape"]
    linker: Bool[ArrayLike, "*shape"]
    opener: Bool[ArrayLike, "*shape"]
    edges: Float[ArrayLike, "*shape 2"]

    def take(self, index: ArrayLike) -> "Roles":
        """Those of the entries at some indices."""
        return Roles(*(each[index] for each in self))  # type: ignore[index]


class Verbs(NamedTuple):
    """The tags that look like finite verbs, and whether they seldom end a sentence."""

    tags: Bool[np.ndarray, " t"]
    medial: bool


def find(
    views: Sequence[Texts],
    vocabularies: Sequence[Sequence[str]],
    head_final: bool,
    syntax: bool = True,
) -> list[Roles]:
    """For the same texts under some sets of tags, the roles of each tag and of others.

    Head-final text is given no verbs, and without `syntax` there are only `edges`. A
    view that shows no verbs borrows those of others that seldom end a sentence.
    """
    coded = [
        (v, v.encode(tags).values, len(tags) + 1)
        for v, tags in zip(views, vocabularies)
    ]
    verbs = [np.zeros(t, bool) for _, _, t in coded]
    if syntax and not head_final:
        found = [finite_verbs(*each) for each in coded]
        lent = [own.tags[x[1]] for own, x in zip(found, coded) if own.medial]
        for i, (_, tags, t) in enumerate(coded):
            verbs[i] = found[i].tags
            if lent and not verbs[i].any():
                verbs[i] = np.bincount(tags, np.mean(lent, 0) - 0.5, t) > 0
    return [_roles(*each, own, syntax) for each, own in zip(coded, verbs)]


def _roles(
    texts: Texts, tags: np.ndarray, t: int, verbs: np.ndarray, syntax: bool
) -> Roles:
    """Marks and sentence ends show how phrases begin and end, there and elsewhere.

    A linker ends no phrase, and follows words that do.
    """
    gaps = texts.boundaries
    seen = np.bincount(tags, minlength=t)[:, None]
    beside = np.stack(
        [np.bincount(tags[at], minlength=t) for at in (gaps[:-1], gaps[1:] - 1)], 1
    )
    overall = beside.sum(0) / seen.sum()
    ratios = (beside / overall + _PSEUDOCOUNT) / (seen + _PSEUDOCOUNT) + _LEAST_RATIO
    opens, closes = ratios[:, 0], np.minimum(ratios[:, 1], 1)
    inner = np.delete(np.arange(len(tags)), gaps[:-1])
    closing = np.bincount(tags[inner], closes[tags[inner - 1]], t)
    after_close = closing / (np.bincount(tags[inner], minlength=t) + 1)
    linkers = verbs | (closes < 0.4) & (after_close > 0.6) & syntax
    return Roles(verbs, linkers, opens > 1, np.log(ratios, dtype=np.float32))


def finite_verbs(texts: Texts, tags: np.ndarray, t: int) -> Verbs:
    """The tags that follow a subject, and of which nearly every sentence has one.

    Each common tag in turn is supposed to be a verb. The words that open sentences and
    usually precede it are then subjects, and all tags that follow those are verbs too.
    Of the sets so grown, the best is most often second and not first, and least often
    missing from a sentence. If even that is doubtful, there are none.
    """
    owner, place = columns.owners(texts.offsets), columns.positions(texts.offsets)
    counts, (later,) = np.bincount(tags, minlength=t), np.nonzero(place)
    first, second, last = (
        np.bincount(tags[at], minlength=t) / max(at.mean(), 1e-9)
        for at in (place == 0, place == 1, place == texts.lengths[owner] - 1)
    )
    clauses = _clauses(texts)
    held = _table(owner[later], tags[later], clauses, t)
    words, v = texts.words.ids, len(texts.words.table)
    opening, leading = (
        np.bincount(words[at], minlength=v) for at in (place == 0, later - 1)
    )
    opens = opening >= np.maximum(3, 0.5 * (place == 0).mean() * leading)
    follows = _table(words[later - 1], tags[later], opens, t)

    def rate(totals: np.ndarray, verbs: np.ndarray) -> float:
        return float(totals[verbs].sum() / max(counts[verbs].sum(), 1))

    def grown(verbs: np.ndarray) -> np.ndarray:
        hits, usual = follows @ verbs, min(4 * counts[verbs].sum() / len(tags), 0.45)
        subjects = hits > np.maximum(2, usual * (follows.sum(1) + 10))
        rates = subjects @ follows / (counts + 20)
        known = rate(rates * counts, verbs)
        return (rates > _LIKE_A_VERB * known) & (first < 1.5 * counts)

    def evidence(verbs: np.ndarray) -> float:
        found, n = held @ verbs, held.sum(1)
        by_chance = ((1 - found.sum() / max(n.sum(), 1)) ** n).sum()
        missing = (np.sum(found == 0) + 10) / (by_chance + 10)
        return max(0, 1 - missing) * rate(second - first, verbs)

    candidates = [np.zeros(t, bool)]
    for tag in np.flatnonzero((first < counts) & (counts > _LEAST_SHARE * len(tags))):
        verbs = np.arange(t) == tag
        candidates += [verbs := grown(verbs) for _ in range(3)]
    best = max(candidates, key=evidence)
    clear = evidence(best) > _LEAST_EVIDENCE
    return Verbs(best & clear, clear and rate(last, best) < 1)


def _clauses(texts: Texts) -> np.ndarray:
    """Which texts are of middling length and, if the corpus has stops, end in one."""
    marks, lengths = texts.marks, texts.lengths
    middling, closed = (lengths >= 4) & (lengths <= 25), np.zeros(len(texts), bool)
    closed[marks.owners[marks.values == lengths[marks.owners]]] = True
    closed &= middling
    return closed if closed.sum() > middling.sum() / 5 else middling


def _table(rows: np.ndarray, tags: np.ndarray, kept: np.ndarray, t: int) -> np.ndarray:
    """How often each of the `kept` rows has each tag."""
    cells = ((np.cumsum(kept) - 1)[rows] * t + tags)[kept[rows]]
    return (
        np.bincount(cells, minlength=kept.sum() * t).reshape(-1, t).astype(np.float32)
    )
