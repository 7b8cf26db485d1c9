"""What UD's guidelines and the word order say of each arc, as weighted rules.

A rule is a weight and an array of how far it applies. An arc's score is their weighted
sum. All languages share the weights, which `experiments.universal_weights` sets.
"""

from types import SimpleNamespace

import numpy as np

from spectral_jax.models.universal.word_order import (
    MARK,
    TAGS,
    WordOrder,
    among,
    neighbours,
)
from spectral_jax.text.texts import Texts

Cues = dict[str, np.ndarray]
Rules = list[tuple[float, np.ndarray]]

_MODIFIERS = "DET ADJ NUM ADV"


def cues(tags: np.ndarray, rare: np.ndarray, texts: Texts, order: WordOrder) -> Cues:
    """What the rules ask about each word."""

    def marked(names: str, skip: str) -> np.ndarray:
        """Whether one of the `names` stands before and after a word, and faces it."""
        near = neighbours(tags, texts.boundaries, skip)
        side = np.pad(order.tags, (0, 1))[near] * [[1], [-1]]
        return among(near, names) & (side > 0)

    before, after = neighbours(tags, texts.boundaries)
    preposition, postposition = marked("ADP", _MODIFIERS)
    start = neighbours(tags, texts.boundaries, f"{_MODIFIERS} AUX PRON PART ADP")[0]
    clause = f"{_MODIFIERS} NOUN PROPN PRON AUX PART ADP"
    return {tag.lower(): among(tags, tag) for tag in TAGS} | {
        "tag": tags,
        "rare": rare,
        "precedes": order.tags[tags].astype(np.float32),
        "noun": among(tags, "NOUN PROPN"),
        "nominal": among(tags, "NOUN PROPN PRON NUM SYM X"),
        "content": among(tags, "NOUN PROPN VERB ADJ"),
        "function": among(tags, "DET ADP AUX SCONJ CCONJ PART"),
        "modifier": among(tags, "DET ADJ NUM"),
        "after_mark": before == MARK,
        "before_noun": among(after, "NOUN PROPN"),
        "preposition": preposition,
        "postposition": postposition,
        "coordinated": among(start, "CCONJ"),
        "subordinated": marked("SCONJ", clause)[0] | marked("SCONJ", "AUX PART")[1],
        "copula": marked("AUX", f"{_MODIFIERS} PART").any(0),
    }


def for_arcs(words: Cues, order: WordOrder) -> Rules:
    """The rules for `[sentence, head, dependent]`, from cues by `[sentence, word]`.

    `h` is the head and `d` the dependent, which stands `before` or `after` it.
    """
    h = SimpleNamespace(**{name: cue[:, :, None] for name, cue in words.items()})
    d = SimpleNamespace(**{name: cue[:, None, :] for name, cue in words.items()})
    at = np.arange(words["tag"].shape[1], dtype=np.float32)
    offset = at[:, None] - at
    before, after, side = offset > 0, offset < 0, np.sign(offset)

    def between(name: str) -> np.ndarray:
        """How many of the words under each arc have a cue."""
        upto = words[name].cumsum(1, dtype=np.float32)
        count = np.maximum((upto - words[name])[:, None, :] - upto[:, :, None], 0)
        return count + count.mT

    stretch = words["after_mark"].cumsum(1)
    over_mark = stretch[:, :, None] != stretch[:, None, :]
    adjacent, alike = (abs(offset) == 1) & ~over_mark, h.tag == d.tag
    arguments, phrases, nouns = map(float, order[1:])
    usual_side, predicate = side * d.precedes, h.nominal | h.adj
    return [
        # Content words are heads, and function words are leaves.
        (-2.5, h.function),
        (-0.8, ~h.content & ~h.function),
        (1.7, h.part),  # The tag also covers affixes that head a compound.
        (1.4, h.function & h.rare),
        (1.0, h.verb & d.nominal),
        (1.0, h.verb & (d.adv | d.adj | d.aux | d.sconj | d.part)),
        (1.3, h.noun & d.modifier),
        (0.6, h.noun & d.noun),
        (-0.7, h.propn & d.noun & ~alike),
        (0.7, h.nominal & d.adp),
        (1.0, h.adj & (d.adv | d.aux)),
        (0.8, predicate & h.copula & (d.nominal | d.verb)),
        # Dependents stand on the side that the word order gives them.
        (0.5, (d.function | d.adv | d.pron) * usual_side),
        (1.2, (h.nominal & d.adp) * usual_side),
        (1.1, (h.noun & (d.adj | d.num)) * usual_side),
        (0.9, ((h.verb | h.adj) & d.nominal) * side * arguments),
        (0.8, (h.verb & d.verb) * side * phrases),
        (1.0, (h.nominal & d.verb) * side * phrases),
        (-0.5, d.function * side * phrases),
        (1.3, (h.noun & (d.noun | d.pron) & adjacent) * side * nouns),
        (0.6, (h.noun & d.noun & ~adjacent) * side * nouns),
        (2.0, (h.part & d.noun & adjacent) * side * phrases),
        (-1.1, h.verb & d.part & after),
        (0.5, (d.det | d.cconj) & before),
        (1.1, h.noun & d.modifier & adjacent & before),
        # Flat names, fixed expressions and coordinations have their head first.
        (0.7, alike & adjacent & after),
        (1.0, h.function & d.function & adjacent & after),
        (1.9, alike & d.coordinated & after),
        (-1.4, h.coordinated & d.content & before),
        (1.0, h.verb & (h.verb.cumsum(1) > 1) & d.cconj),
        # An adposition stands at the edge of its phrase, towards the phrase's head.
        (0.7, d.nominal & np.where(before, d.postposition, d.preposition)),
        (-1.2, h.nominal & h.preposition & before & (between("adp") > 0)),
        # Arcs are short, and seldom leave a phrase or a clause.
        (-0.2, (d.content | d.pron) * np.log(np.maximum(abs(offset), 1))),
        (-1.2, over_mark),
        (1.3, h.verb & d.verb & over_mark),
        (-0.9, h.verb & d.nominal & after & over_mark),
        (0.8, h.verb & d.verb & after & ~over_mark),
        (-1.4, h.nominal & h.after_mark & before),
        (-0.4, np.log1p(between("verb"))),
        (-1.1, h.content & d.nominal & (between("sconj") > 0)),
        (-1.2, h.noun & d.modifier & (between("function") > 0)),
        # A word that may modify the next noun takes little itself.
        (-1.1, (h.noun & h.before_noun & before) * max(nouns, 0)),
        (-1.0, (h.verb & d.nominal & d.before_noun) * max(nouns, 0)),
        (-1.1, h.adj & h.before_noun & d.function),
    ]


def for_roots(words: Cues, order: WordOrder) -> Rules:
    """The rules for the root, by `[sentence, word]`."""
    w = SimpleNamespace(**words)
    return [
        (1.7, w.verb | w.adj),
        (0.8, w.content & w.copula),
        (-0.5, w.preposition | w.postposition),
        (-1.0, w.subordinated),
        (-0.2, (w.verb.cumsum(1) > w.verb) * (1 - float(order.phrases))),
    ]
