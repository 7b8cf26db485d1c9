"""What each tag does in a sentence, judged from its neighbours and from punctuation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Bool, Float

from spectral_jax.columns import ragged
from spectral_jax.text.texts import Texts

_PSEUDOCOUNT = 10
_LEAST_RATIO = 0.03
_LEAST_EVIDENCE = 0.4
_LEAST_SHARE = 0.003
_LIKE_A_VERB = 0.3
"""A tag is a verb if it follows subjects at this share of the known verbs' rate."""
_AGREED = 0.6
"""A word is a verb if more than this share of the views that show any say so."""


class Roles(NamedTuple):
    """For each tag or word: whether it is of each kind, and where it stands.

    Attributes:
      verb: A finite verb.
      linker: A word between phrases, such as a preposition, conjunction or verb.
      opener: A word that often begins a phrase, such as a determiner.
      closer: A word that often ends one, such as a noun.
      leaner: A word that ends phrases but begins none, such as a postposition.
      trailer: A word that tends to end a clause, such as a German participle.
      edges: The log of how much more often than others it follows and precedes a mark.
    """

    verb: Bool[ArrayLike, "*shape"]
    linker: Bool[ArrayLike, "*shape"]
    opener: Bool[ArrayLike, "*shape"]
    closer: Bool[ArrayLike, "*shape"]
    leaner: Bool[ArrayLike, "*shape"]
    trailer: Bool[ArrayLike, "*shape"]
    edges: Float[ArrayLike, "*shape 2"]

    @classmethod
    def of_edges(cls, edges: Float[ArrayLike, "*shape 2"]) -> "Roles":
        """Entries of no kind."""
        none = np.zeros(np.shape(edges)[:-1], bool)
        return cls(none, none, none, none, none, none, edges)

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
    tagged: bool = False,
) -> list[Roles]:
    """For the same texts under some sets of tags, the roles of each tag and of others.

    The views err differently, so they vote on which words are verbs, unless the first
    is `tagged` with the text's own tags and shows some. Head-final text has no verbs
    or leaners, and trailers need verbs. Without `syntax` there are only `edges`.
    """
    coded = [
        (v, v.encode(tags).values, len(tags) + 1)
        for v, tags in zip(views, vocabularies)
    ]
    agreed = np.zeros(len(coded[0][1]), bool)
    if syntax and not head_final:
        agreed = _agreed_verbs(coded, tagged)
    every = [_roles(*each, agreed, head_final) for each in coded]
    return every if syntax else [Roles.of_edges(each.edges) for each in every]


def _agreed_verbs(
    coded: Sequence[tuple[Texts, np.ndarray, int]], tagged: bool
) -> Bool[np.ndarray, " words"]:
    votes, medial = [], False
    for i, (texts, tags, t) in enumerate(coded):
        found = finite_verbs(texts, tags, t)
        if found.tags.any():
            if tagged and i == 0:
                return found.tags[tags]
            votes.append(found.tags[tags])
        medial |= found.medial
    if medial or len(votes) > len(coded) / 2:
        return np.mean(votes, 0) > _AGREED
    return np.zeros(len(tags), bool)


def _roles(
    texts: Texts, tags: np.ndarray, t: int, is_verb: np.ndarray, head_final: bool
) -> Roles:
    """Marks and sentence ends show how phrases begin and end, there and elsewhere.

    A linker ends no phrase, and follows words that do.
    """
    gaps, verbs = texts.boundaries, np.bincount(tags, is_verb - 0.5, t) > 0
    seen = np.bincount(tags, minlength=t)[:, None]
    beside = np.stack(
        [np.bincount(tags[at], minlength=t) for at in (gaps[:-1], gaps[1:] - 1)], 1
    )
    overall = beside.sum(0) / seen.sum()
    ratios = (beside / overall + _PSEUDOCOUNT) / (seen + _PSEUDOCOUNT) + _LEAST_RATIO
    opens, closes = ratios.T
    inner = np.delete(np.arange(len(tags)), gaps[:-1])
    closing = np.bincount(tags[inner], np.minimum(closes, 1)[tags[inner - 1]], t)
    after_close = closing / (np.bincount(tags[inner], minlength=t) + 1)
    often_last = beside[:, 1] > 0.4 * (seen[:, 0] + _PSEUDOCOUNT)
    return Roles(
        verbs,
        linker=verbs | (closes < 0.4) & (after_close > 0.6),
        opener=opens > 1,
        closer=closes > 0.73,
        leaner=(opens < 0.06) & (closes > 2 * opens) & ~verbs & (not head_final),
        trailer=often_last & (opens > 0.13) & (opens < 0.63) & verbs.any(),
        edges=np.log(ratios, dtype=np.float32),
    )


def finite_verbs(texts: Texts, tags: np.ndarray, t: int) -> Verbs:
    """The tags that follow a subject, and of which nearly every sentence has one.

    Each common tag in turn is supposed to be a verb. The words that open sentences and
    usually precede it are then subjects, and all tags that follow those are verbs too.
    Of the sets so grown, the best is most often second and not first, and least often
    missing from a sentence. If even that is doubtful, there are none.
    """
    owner, place = ragged.owners(texts.offsets), ragged.positions(texts.offsets)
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
