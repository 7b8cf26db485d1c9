"""What unsupervised models share: choosing tags, and setting punctuation aside."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from spectral_jax import batching, columns, settings
from spectral_jax.columns import Columns
from spectral_jax.corpus import punctuation, tagsets, tokens
from spectral_jax.embeddings import word_classes
from spectral_jax.errors import InputError
from spectral_jax.progress import Run
from spectral_jax.sentence import Phrase, Sentence
from spectral_jax.settings import setting
from spectral_jax.text import classes
from spectral_jax.text.texts import Preparation, Text, Texts

UNTAGGED = Preparation("induced", tagsets.TagSet("", {}))
"""What a preparation of words alone starts from."""

_UNKNOWN_TAGS = "on an unknown tag set, unless --tag_map gives its universal tags"
_BY_LOOK_UP: dict[str, Callable[..., dict[str, str]]] = {
    "brown": word_classes.brown,
    "distributional": lambda *text, run: word_classes.distributional(*text),
    "words": lambda *text, run: word_classes.lexical(*text),
}


def tags_setting(default: str) -> Any:
    """The `tags` setting of an unsupervised model."""
    return setting(
        default,
        "The corpus's own tags, their universal forms, or classes from the words: "
        "`induced` from context and spelling, which untagged text gets by default, "
        "`brown` clusters, or `distributional` clusters of adjacent words.",
        choices=("fine", "universal", "induced", "brown", "distributional"),
    )


def tag_map_setting() -> Any:
    """The `tag_map` setting."""
    return settings.like(tagsets.TAG_MAP)


def max_length_setting(default: int | None) -> Any:
    """The `max_length` setting."""
    description = "Learn from sentences of at most this many words, punctuation aside."
    return setting(default, description, at_least=2)


def symbols_setting() -> Any:
    """The `symbols` setting."""
    return setting(
        False,
        "Take each token as itself, for input that is not ordinary text: no case "
        "folding, punctuation, tags, or classes of numbers and words.",
    )


def of_terminals(terminals: Iterable[str], symbols: bool) -> Preparation:
    """The preparation in which a word's tag is itself, or else its spelling's group."""
    tag_set = tagsets.SYMBOLS if symbols else UNTAGGED.tag_set
    return Preparation("induced", tag_set, {t: t for t in (*terminals, classes.ANY)})


def prepare(
    config: Any, sentences: Sequence[Sentence], run: Run, shortest: int = 2
) -> tuple[Preparation, Texts]:
    """The texts to learn from, under `config.tags`, `tag_map` and `max_length`."""
    given = columns.of(sentences)
    preparation = choose(config, given, run)
    texts = select(preparation.texts(given), config, run, shortest)
    if preparation.symbols:  # Those of the longer sentences alone stay unknown.
        preparation = of_terminals(batching.vocabulary(texts.words), symbols=True)
    return preparation, texts


def select(texts: Texts, config: Any, run: Run, shortest: int = 2) -> Texts:
    """The texts of `shortest` to `config.max_length` words, in a canonical order."""
    chosen = within(texts.lengths, shortest, config.max_length, run)
    order = texts.order()  # Sums of floats depend on it, and a model should not.
    return texts.take(order[chosen[order]])


def within(
    lengths: np.ndarray, shortest: int, longest: int | None, run: Run, of: str = "words"
) -> np.ndarray:
    """Which sentences have a length to learn from; counts the others for `run`."""
    short, long = lengths < shortest, lengths > (longest or np.inf)
    if (short | long).all():
        wanted = "any" if shortest == 1 else f"{shortest} or more"
        wanted = f"{shortest} to {longest} (--max_length)" if longest else wanted
        raise InputError(
            f"nothing to learn from: none of the {len(lengths)} sentences has "
            f"{wanted} {of}" + ", punctuation aside" * (of == "words")
        )
    too_few = "no words" if shortest == 1 else f"under {shortest} {of}"
    for reason, left_out in (f"over {longest} {of}", long), (too_few, short):
        run.note(
            f"Sentences not learned from, for having {reason}", int(left_out.sum())
        )
    return ~(short | long)


def choose(
    config: Any, sentences: Columns, run: Run, views: int = 1, seed: int = 0
) -> Preparation:
    """The preparation that `config` asks for, with up to `views` sets of tags."""
    if getattr(config, "symbols", False):
        settings.refuse(config, "tags", "tag_map", because="with --symbols")
        return of_terminals(batching.vocabulary(sentences.words), symbols=True)
    tagged = sentences.lengths[sentences.has["tags"]].any()
    reads_tags = config.tags in ("fine", "universal")
    if tagged and reads_tags:
        tag_set = tagsets.recognise(sentences, config.tag_map)
        if not tag_set.name:
            if config.tags == "universal":
                settings.refuse(config, "tags", because=_UNKNOWN_TAGS)
            run.note("Unknown tag set: its tags are used as they are (see --tag_map)")
        return with_tagger(
            Preparation(config.tags, tag_set), sentences, run, views - 1, seed
        )
    if reads_tags:
        settings.refuse(config, "tags", "tag_map", because="on text without tags")
    if getattr(config, "tag_map", None):
        settings.refuse(config, "tag_map", because=f"with --tags={config.tags}")
    if config.tags != "words":
        run.note("Word classes induced from the text stand in for tags")
    if config.tags not in _BY_LOOK_UP:
        return with_tagger(UNTAGGED, sentences, run, views, seed)
    words = tagsets.untagged(sentences).words.rewrite(tokens.folded)
    found = _BY_LOOK_UP[config.tags](words, sentences.offsets, run=run)
    return dataclasses.replace(UNTAGGED, classes=found)


def with_tagger(
    preparation: Preparation,
    sentences: Columns,
    run: Run,
    count: int = 1,
    seed: int = 0,
) -> Preparation:
    """The preparation with a tagger that has `count` sets of induced word classes."""
    if not count:
        return preparation
    from spectral_jax.embeddings import induction

    text = preparation.tokens(sentences)
    if not text.is_word.any():
        raise InputError("nothing to learn from: the input has nothing but punctuation")
    return dataclasses.replace(
        preparation, tagger=induction.induce(text, run, count, seed)
    )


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
    """The sentence, punctuation and all, with the phrases and heads of its text.

    `inference.parses` does the same for whole batches, in far less time.
    """
    n = len(sentence.words)
    tree = punctuation.restore_tree(phrases, text.positions, n)
    if heads is None:
        return sentence.with_parse(tree)
    words, own = punctuation.Words.of_one(text.positions, n), len(text.positions)
    restored = words.restore_heads(
        np.array(heads[:own], int), columns.intern(sentence.words)
    )
    return sentence.with_parse(tree, tuple(restored.tolist()))


def phrases_of(chart: np.ndarray) -> list[Phrase]:
    """The spans of two or more words in a boolean `[start, width - 1]` chart."""
    starts, widths = np.nonzero(chart[:, 1:])
    return [
        Phrase("X", start, start + width + 2)
        for start, width in zip(starts.tolist(), widths.tolist())
    ]
