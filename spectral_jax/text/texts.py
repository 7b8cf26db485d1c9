"""What an unsupervised model sees of a sentence: no punctuation and no gold trees."""

import bisect
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from spectral_jax.corpus import punctuation, tagsets, top_bracket
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence, Span
from spectral_jax.text import classes


class Text(NamedTuple):
    """A sentence's `n` words.

    Attributes:
      words: The words, in lower case.
      tags: Their tags, of the kind that the `tags` setting asks for.
      universal: Their Universal Dependencies tags, or failing that their coarse tags.
      positions: Where each word stands among the sentence's tokens.
      marks: The gaps, from 0 to `n`, that hold a comma, dash, bracket or the like.
      top: The top bracket's split by the paper's rule, if the rule finds a verb.
      hyphens: The gaps that hold a hyphen and no mark.
      enclosed: The spans between paired brackets or quotes, inner ones first.
    """

    words: Sequence[str]
    tags: Sequence[str]
    universal: Sequence[str]
    positions: Sequence[int]
    marks: Sequence[int]
    top: int | None
    hyphens: Sequence[int] = ()
    enclosed: Sequence[Span] = ()


@dataclasses.dataclass(frozen=True)
class Preparation:
    """Turns `Sentence`s into `Text`s, in the same way for fitting and for parsing."""

    tags: str
    tag_set: tagsets.TagSet
    classes: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def texts(self, sentences: Iterable[Sentence]) -> list[Text]:
        """One `Text` for each sentence, even one without words."""
        lower = _Lower()
        return [self._text(sentence, lower) for sentence in sentences]

    def _text(self, sentence: Sentence, lower: "_Lower") -> Text:
        if self.tags == "induced":
            sentence = Sentence(sentence.words)
        elif sentence.tags is None and sentence.words:
            raise InputError(
                f"{sentence.place}: no tags here, and the model uses them; "
                "give tagged text (--format=tagged), or fit with --tags=induced"
            )
        coarse = self.tag_set.coarse_tags(sentence)
        positions = [i for i, tag in enumerate(coarse) if tag != tagsets.PUNCTUATION]
        words = [lower[sentence.words[i]] for i in positions]
        tags = universal = [coarse[i] for i in positions]
        if self.tags == "induced":
            tags = universal = [classes.look_up(self.classes, w) for w in words]
        if self.tags == "fine" and sentence.tags:
            tags = [sentence.tags[i] for i in positions]
        if sentence.universal:
            universal = [sentence.universal[i] for i in positions]
        aside = [
            (bisect.bisect_left(positions, i), sentence.words[i], fine)
            for i, (tag, fine) in enumerate(
                zip(coarse, sentence.tags or [None] * len(coarse))
            )
            if tag == tagsets.PUNCTUATION
        ]
        marks = {gap for gap, word, tag in aside if punctuation.is_mark(word, tag)}
        hyphens = {gap for gap, word, tag in aside if punctuation.is_hyphen(word, tag)}
        return Text(
            words,
            tags,
            universal,
            positions,
            sorted(marks),
            top_bracket.by_rule(sentence, coarse, positions),
            sorted(hyphens - marks - {0, len(words)}),
            punctuation.enclosures((gap, word) for gap, word, _ in aside),
        )


class _Lower(dict):
    """Lower-cases each word type once, so that a large corpus shares the strings."""

    def __missing__(self, word: str) -> str:
        self[word] = word.lower()
        return self[word]
