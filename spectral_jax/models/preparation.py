"""What an unsupervised model sees of a sentence: no punctuation and no gold trees."""

import bisect
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from spectral_jax.corpus import punctuation, tagsets, top_bracket
from spectral_jax.embeddings import word_classes
from spectral_jax.errors import InputError
from spectral_jax.progress import Run
from spectral_jax.sentence import Phrase, Sentence, Span
from spectral_jax.settings import setting


def tags_setting(default: str) -> Any:
    """The `tags` setting of an unsupervised model."""
    return setting(
        default,
        "The corpus's own tags, their universal forms, or classes induced from the "
        "words. Untagged text always gets induced classes.",
        choices=("fine", "universal", "induced"),
    )


tag_map_setting = tagsets.map_setting


def max_length_setting(default: int | None) -> Any:
    """The `max_length` setting."""
    description = "Learn from sentences of at most this many words, punctuation aside."
    return setting(default, description, at_least=2)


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
            tags = universal = [word_classes.look_up(self.classes, w) for w in words]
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


def prepare(
    config: Any, sentences: Sequence[Sentence], run: Run, shortest: int = 2
) -> tuple[Preparation, list[Text]]:
    """The texts to learn from, under `config.tags`, `tag_map` and `max_length`."""
    preparation = _choose(config, sentences, run)
    texts = preparation.texts(sentences)
    longest = config.max_length or np.inf
    kept = [text for text in texts if shortest <= len(text.words) <= longest]
    if not kept:
        wanted = f"{shortest} or more"
        if config.max_length:
            wanted = f"{shortest} to {longest} (--max_length)"
        raise InputError(
            f"nothing to learn from: none of the {len(texts)} sentences has {wanted} "
            "words, punctuation aside"
        )
    too_long = sum(len(text.words) > longest for text in texts)
    run.note(f"Sentences not learned from, for having over {longest} words", too_long)
    run.note(
        f"Sentences not learned from, for having under {shortest} words",
        len(texts) - len(kept) - too_long,
    )
    # Sums of floats depend on their order, and a model should not.
    kept.sort(key=lambda text: text._replace(top=text.top or 0))
    return preparation, kept


def _choose(config: Any, sentences: Sequence[Sentence], run: Run) -> Preparation:
    if config.tags == "induced" or not any(sentence.tags for sentence in sentences):
        run.note("Word classes induced from the text stand in for tags")
        rows = [[word.lower() for word in sentence.words] for sentence in sentences]
        classes = word_classes.induce(rows, run)
        return Preparation("induced", tagsets.TagSet("", {}), classes)
    tag_set = tagsets.recognise(sentences, config.tag_map)
    if not tag_set.name:
        run.note("Unknown tag set: its tags are used as they are (see --tag_map)")
    return Preparation(config.tags, tag_set)


def of(model: Any) -> Preparation:
    """An unsupervised model's preparation."""
    assert model.preparation is not None
    return model.preparation


def restore(
    sentence: Sentence,
    text: Text,
    phrases: Iterable[Phrase] = (),
    heads: Sequence[int] | None = None,
) -> Sentence:
    """The sentence, punctuation and all, with the phrases and heads of its text."""
    n = len(sentence.words)
    return sentence.with_parse(
        punctuation.restore_tree(phrases, text.positions, n),
        None if heads is None else punctuation.restore_heads(heads, text.positions, n),
    )


def phrases_of(chart: np.ndarray) -> list[Phrase]:
    """The spans of two or more words in a boolean `[start, width - 1]` chart."""
    starts, widths = np.nonzero(chart[:, 1:])
    return [
        Phrase("X", start, start + width + 2)
        for start, width in zip(starts.tolist(), widths.tolist())
    ]
