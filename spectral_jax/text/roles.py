"""What each tag does in a sentence, judged from its neighbours and from punctuation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Bool, Float

from spectral_jax.columns import ragged
from spectral_jax.text import placeholders
from spectral_jax.text.constants import CONSTANTS
from spectral_jax.text.texts import Texts


class Roles(NamedTuple):
    """For each tag or word: whether it has each role, and where it stands.

    Only models of release 0.3.0 have the three roles before `edges`. Each served one
    language, so no fit looks for them.

    Attributes:
      verb: A finite verb.
      connective: A word between phrases, such as a preposition, conjunction or verb.
      phrase_initial: A word that often begins a phrase, such as a determiner.
      phrase_final: A word that often ends one, such as a noun.
      postposition_like: A word that ends phrases but begins none, such as Chinese 的.
      clause_final: A word that tends to end a clause, such as a German participle.
      edges: The log of how much more often than others it follows and precedes a mark.
    """

    verb: Bool[ArrayLike, "*shape"]
    connective: Bool[ArrayLike, "*shape"]
    phrase_initial: Bool[ArrayLike, "*shape"]
    phrase_final: Bool[ArrayLike, "*shape"]
    postposition_like: Bool[ArrayLike, "*shape"]
    clause_final: Bool[ArrayLike, "*shape"]
    edges: Float[ArrayLike, "*shape 2"]

    @classmethod
    def of_edges(cls, edges: Float[ArrayLike, "*shape 2"]) -> "Roles":
        """Roles with boundary scores only."""
        none = np.zeros(np.shape(edges)[:-1], bool)
        return cls(none, none, none, none, none, none, edges)

    def take(self, index: ArrayLike) -> "Roles":
        """The roles of the entries at some indices."""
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
    """For each view of the texts, the roles of its tags and then of an unknown tag.

    A role that is in doubt is withheld. Verbs are not sought in head-final text, and
    only verbs are connectives unless noun groups end in their noun. If what looks like
    verbs often ends a sentence, or without `syntax`, there are only `edges`.
    """
    coded = [
        (view, view.encode(tags).values, len(tags) + 1)
        for view, tags in zip(views, vocabularies)
    ]
    verbs, misleading = np.zeros(len(coded[0][1]), bool), False
    if syntax and not head_final:
        verbs, misleading = _agreed_verbs(coded, tagged)
    every = [_roles(*each, verbs) for each in coded]
    if misleading or not syntax:
        return [Roles.of_edges(each.edges) for each in every]
    if np.mean([_noun_last(*each) for each in coded]) > CONSTANTS.noun_last_margin:
        return every
    return [each._replace(connective=each.verb) for each in every]


def _agreed_verbs(
    coded: Sequence[tuple[Texts, np.ndarray, int]], tagged: bool
) -> tuple[Bool[np.ndarray, " words"], bool]:
    """Whether each word is a finite verb, and whether those found would mislead.

    The views err differently, so they vote, unless the first is `tagged` with the
    text's own tags and shows some verbs. The priors suit verbs that precede their
    objects. Those that often end a sentence do not, or are not verbs at all: after the
    verb of a verb-initial language come its pronouns.
    """
    votes, doubts = [], 0
    for i, (texts, tags, t) in enumerate(coded):
        found = finite_verbs(texts, tags, t)
        if found.medial:
            votes.append(found.tags[tags])
        elif found.tags.any():
            doubts += 1
        if tagged and i == 0 and found.tags.any():
            break
    if len(votes) > doubts:
        return np.mean(votes, 0) > CONSTANTS.verb_majority, False
    return np.zeros(len(tags), bool), doubts > 0


def _noun_last(texts: Texts, tags: np.ndarray, t: int) -> float:
    """Above 0 if the second of two content words can better do without the other.

    In "old mill", the tag of "mill" often begins a run of content words, and that of
    "old" seldom ends one. Where adjectives follow their noun, it is the other way.
    """
    words = texts.words.ids
    content = np.log(len(words) / np.bincount(words)[words])
    content = content > CONSTANTS.content_surprisal
    joined = np.pad(content[:-1] & content[1:], 1)
    joined[texts.boundaries] = False
    seen = np.bincount(tags, content, t) + 1
    begins = np.bincount(tags, content & ~joined[:-1], t) / seen
    ends = np.bincount(tags, content & ~joined[1:], t) / seen
    (second,) = np.nonzero(joined)
    return np.sum(begins[tags[second]] - ends[tags[second - 1]]) / (len(second) + 1)


def _roles(texts: Texts, tags: np.ndarray, t: int, is_verb: np.ndarray) -> Roles:
    """Each tag's roles, from how often it stands beside a mark or sentence boundary."""
    gaps, verbs = texts.boundaries, np.bincount(tags, is_verb - 0.5, t) > 0
    seen = np.bincount(tags, minlength=t)[:, None] + CONSTANTS.rate_pseudocount
    beside = np.stack(
        [np.bincount(tags[at], minlength=t) for at in (gaps[:-1], gaps[1:] - 1)], 1
    )
    chance = beside.sum(0) / len(tags)
    rates = (beside / chance + CONSTANTS.rate_pseudocount) / seen + CONSTANTS.rate_floor
    starts, ends = rates.T
    inner = np.delete(np.arange(len(tags)), gaps[:-1])
    before = np.bincount(tags[inner], np.minimum(ends, 1)[tags[inner - 1]], t)
    context = before / (np.bincount(tags[inner], minlength=t) + 1)
    seldom_ends = ends < CONSTANTS.connective_end_rate
    return Roles.of_edges(np.log(rates, dtype=np.float32))._replace(
        verb=verbs,
        connective=verbs | seldom_ends & (context > CONSTANTS.connective_context),
        phrase_initial=starts > 1,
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
    clauses, least_evidence = _clauses(texts)
    held = _table(owner[later], tags[later], clauses, t)
    words, v = texts.words.ids, len(texts.words.table)
    replaced = placeholders.find(texts)
    opening = np.bincount(words[(place == 0) & ~replaced], minlength=v)
    leading = np.bincount(words[later - 1], minlength=v)
    opens = opening >= np.maximum(3, 0.5 * (place == 0).mean() * leading)
    follows = _table(words[later - 1], tags[later], opens, t)
    eligible = first < CONSTANTS.verb_start_rate * counts
    eligible &= np.bincount(tags, replaced, t) < CONSTANTS.placeholder_class * counts

    def rate(totals: np.ndarray, verbs: np.ndarray) -> float:
        return float(totals[verbs].sum() / max(counts[verbs].sum(), 1))

    def grown(verbs: np.ndarray) -> np.ndarray:
        chance = counts[verbs].sum() / len(tags)
        least = min(CONSTANTS.subject_lift * chance, CONSTANTS.subject_share)
        seen = follows.sum(1) + CONSTANTS.rate_pseudocount
        subjects = follows @ verbs > np.maximum(2, least * seen)
        rates = subjects @ follows / (counts + CONSTANTS.verb_pseudocount)
        known = rate(rates * counts, verbs)
        return (rates > CONSTANTS.verb_likeness * known) & eligible

    def evidence(verbs: np.ndarray) -> float:
        found, n, extra = held @ verbs, held.sum(1), CONSTANTS.rate_pseudocount
        by_chance = ((1 - found.sum() / max(n.sum(), 1)) ** n).sum()
        missing = (np.sum(found == 0) + extra) / (by_chance + extra)
        return max(0, 1 - missing) * rate(second - first, verbs)

    candidates, common = [np.zeros(t, bool)], counts > CONSTANTS.verb_share * len(tags)
    for tag in np.flatnonzero((first < counts) & common):
        verbs = np.arange(t) == tag
        candidates += [verbs := grown(verbs) for _ in range(3)]
    best = max(candidates, key=evidence)
    clear = evidence(best) > least_evidence
    return Verbs(best & clear, clear and rate(last, best) < 1)


def _clauses(texts: Texts) -> tuple[np.ndarray, float]:
    """Which texts should have a finite verb, and the evidence that verbs need in them.

    Without full stops, headings cannot be left out, so less evidence has to do.
    """
    marks, lengths, (low, high) = texts.marks, texts.lengths, CONSTANTS.clause_lengths
    middling, closed = (lengths >= low) & (lengths <= high), np.zeros(len(texts), bool)
    closed[marks.owners[marks.values == lengths[marks.owners]]] = True
    if (closed & middling).sum() > middling.sum() / 5:
        return closed & middling, CONSTANTS.verb_evidence
    return middling, CONSTANTS.verb_evidence_without_stops


def _table(rows: np.ndarray, tags: np.ndarray, kept: np.ndarray, t: int) -> np.ndarray:
    """How often each of the `kept` rows has each tag."""
    cells = ((np.cumsum(kept) - 1)[rows] * t + tags)[kept[rows]]
    return (
        np.bincount(cells, minlength=kept.sum() * t).reshape(-1, t).astype(np.float32)
    )
