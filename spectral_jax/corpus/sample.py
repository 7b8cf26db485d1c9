"""A synthetic treebank from a small English-like grammar, for the demo and the tests.

Subjects agree with their verbs and determiners with their nouns, and each noun belongs
to a topic that also picks its adjectives and verbs, so words are evidence of structure.
"""

import random
from collections.abc import Sequence
from typing import NamedTuple

from spectral_jax.corpus import trees
from spectral_jax.corpus.blocks import Block
from spectral_jax.sentence import Sentence


class _Topic(NamedTuple):
    nouns: str
    adjectives: str
    verbs: str
    """What such things do on their own."""
    verbs_taking: str
    """What is done to them."""
    prepositions: str


_TOPICS = (
    _Topic(
        "owl heron otter badger wren",
        "wild shy grey young",
        "hunt sleep hide",
        "feed follow spot",
        "with near",
    ),
    _Topic(
        "baker sailor poet farmer pilot",
        "kind tired clever busy",
        "laugh work sing",
        "greet help thank",
        "for with",
    ),
    _Topic(
        "garden river meadow harbour valley",
        "wide quiet green misty",
        "flood bloom shine",
        "visit leave explore",
        "in across",
    ),
    _Topic(
        "letter map song riddle poem",
        "long strange secret old",
        "fade spread survive",
        "read write learn",
        "about from",
    ),
    _Topic(
        "apple onion bun plum cake",
        "ripe sweet warm fresh",
        "rot cook cool",
        "eat sell slice",
        "of without",
    ),
)
_DETERMINERS = {False: "the this that every", True: "the these those some"}
_PRONOUNS = {False: "she he it", True: "they we"}


def treebank(size: int, seed: int = 0) -> list[Sentence]:
    """Samples sentences with Penn tags and trees.

    >>> treebank(3) == treebank(3)
    True
    """
    grammar = _Grammar(random.Random(seed))
    text = "".join(f"{grammar.sentence()}\n" for _ in range(size))
    return list(trees.read(Block(text.encode(), "sample"))[0])


class _Grammar(NamedTuple):
    random: random.Random

    def sentence(self) -> str:
        parts = self.clause(depth=0)
        if self.chance(0.15):
            opener = self.word("IN", "when because although")
            clause = _phrase("S", self.clause(depth=2))
            parts = [_phrase("SBAR", [opener, clause]), "(, ,)", *parts]
        return _phrase("ROOT", [_phrase("S", [*parts, "(. .)"])])

    def clause(self, depth: int) -> list[str]:
        topic, plural = self.random.choice(_TOPICS), self.chance(0.5)
        if self.chance(0.2):
            subject = _phrase("NP", [self.word("PRP", _PRONOUNS[plural])])
        else:
            subject = self.noun_phrase(topic, plural, depth)
        return [subject, self.verb_phrase(topic, plural, depth)]

    def verb_phrase(self, subject: _Topic, plural: bool, depth: int) -> str:
        tag, ending = ("VBP", "") if plural else ("VBZ", "s")
        if depth < 2 and self.chance(0.12):
            clause = _phrase("S", self.clause(depth + 1))
            return _phrase("VP", [self.word(tag, "think know hope", ending), clause])
        if self.chance(0.65):
            topic = self.random.choice(_TOPICS)
            verb = self.word(tag, topic.verbs_taking, ending)
            parts = [verb, self.noun_phrase(topic, self.chance(0.5), depth)]
        else:
            parts = [self.word(tag, subject.verbs, ending)]
            if self.chance(0.4):
                parts.append(self.word("RB", "slowly often quietly again"))
            if self.chance(0.5):
                parts.append(self.prepositional_phrase(depth))
        return _phrase("VP", parts)

    def noun_phrase(self, topic: _Topic, plural: bool, depth: int) -> str:
        parts = [self.word("DT", _DETERMINERS[plural])]
        while len(parts) < 3 and self.chance(0.35):
            parts.append(self.word("JJ", topic.adjectives))
        parts.append(self.word("NNS" if plural else "NN", topic.nouns, "s" * plural))
        phrase = _phrase("NP", parts)
        if depth < 3 and self.chance(0.25):
            return _phrase("NP", [phrase, self.prepositional_phrase(depth + 1)])
        return phrase

    def prepositional_phrase(self, depth: int) -> str:
        topic = self.random.choice(_TOPICS)
        complement = self.noun_phrase(topic, self.chance(0.5), depth + 1)
        return _phrase("PP", [self.word("IN", topic.prepositions), complement])

    def word(self, tag: str, choices: str, ending: str = "") -> str:
        return f"({tag} {self.random.choice(choices.split())}{ending})"

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability


def _phrase(label: str, children: Sequence[str]) -> str:
    return f"({label} {' '.join(children)})"
