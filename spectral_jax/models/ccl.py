"""Common cover links (Seginer 2007): a fast incremental parser of plain words."""

import dataclasses
import re
import string
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from spectral_jax import columns, settings
from spectral_jax.columns import Columns, Strings
from spectral_jax.corpus import tokens
from spectral_jax.corpus.punctuation import Words
from spectral_jax.cover_links import lexicon, links, parser
from spectral_jax.models import Model, preparation
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table

Params = lexicon.Arrays

_WORD, _STOP, _IGNORED = range(3)
_PENN = dict.fromkeys([".", "?", "!", ";", ",", "--"], _STOP) | dict.fromkeys(
    [":", "...", "(", ")", "{", "}", "``", "''", "`", "'", "-", "$", "#"], _IGNORED
)
_ANY_STOP = re.compile(r"[.?!]\Z(?<!\.\.)|[,;–—―、。，；．！？،؛؟۔।॥]|--")
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_BETWEEN_REPORTS = 500
_WORDS_SHOWN, _LABELS_SHOWN = 20, 3


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """CCL's settings; the defaults are those of Seginer's program."""

    marks: str = setting(
        "penn",
        "What counts as punctuation: Seginer's list of Penn Treebank tokens, or the "
        "marks of every script.",
        choices=("penn", "unicode"),
    )
    shuffle: bool = setting(
        False, "Learn from the sentences in a random order, and not as they are given."
    )
    symbols: bool = preparation.symbols_setting()
    max_length: int | None = preparation.max_length_setting(None)
    seed: int = settings.seed()

    def __post_init__(self) -> None:
        settings.check(self)


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """The lexicon that one pass learns, by parsing each sentence in turn."""
    if config.symbols:
        settings.refuse(config, "marks", because="with --symbols")
    given = columns.of(sentences)
    lengths = _read(config, given)[0].lengths
    chosen = np.flatnonzero(preparation.within(lengths, 1, config.max_length, run))
    if config.shuffle:
        chosen = np.random.default_rng(config.seed).permutation(chosen)
    kept, words, stops = _read(config, given.take(chosen))
    learned = lexicon.Lexicon()
    for numbers, own_stops in _each(words.ids, stops, kept, "Learning", run):
        lexicon.update(learned, parser.parse(learned, numbers, own_stops).observations)
    params = lexicon.to_arrays(learned, len(words.table))
    return Model(config, {"words": tuple(words.table)}, params)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """The sentences with trees, which need not be binary. Nothing is learned."""
    given, vocabulary = columns.of(sentences), model.vocabularies["words"]
    kept, words, stops = _read(model.config, given)
    ids = tokens.numbers(vocabulary, words.table, str).take(words.ids)
    run.note("Words that the model lacks", int((ids == len(vocabulary)).sum()))
    learned = lexicon.Lexicon(model.params)
    trees = [
        links.brackets(parser.parse(learned, numbers, own_stops).links)
        for numbers, own_stops in _each(ids, stops, kept, "Decoding", run)
    ]
    owner = np.repeat(np.arange(len(trees)), list(map(len, trees)))
    start, end = np.array([s for tree in trees for s in tree], int).reshape(-1, 2).T
    label = columns.constant("X", len(owner))
    phrases = columns.phrases_from(len(trees), owner, start, end, label)
    return given.with_parse(kept.restore_trees(phrases))


def word_mask(model: Model, sentences: Columns) -> np.ndarray:
    """For each token, whether the model takes it as a word and not as punctuation."""
    kind, _ = _reading(model.config)
    return sentences.words.compact().map(kind, np.int8) == _WORD


def describe(model: Model) -> list[Table]:
    """Tables of the left and the right neighbours of the commonest words."""
    words, params = model.vocabularies["words"], model.params
    learned, visits = lexicon.Lexicon(params), params.counts[params.points[:-1:2], 0]
    commonest = np.argsort(-visits, kind="stable")[:_WORDS_SHOWN].tolist()

    def cells(word: int, side: int) -> list[str]:
        point = learned[word][side][0]
        shares = np.array([point.stops, point.beta, point.gamma]) / max(point.visits, 1)
        kinds = (
            [words[label >> 1] for label in point.leaders if label & 1 == kind]
            for kind in (side, 1 - side)
        )
        return [
            *(f"{share:.2f}" for share in shares),
            *(" ".join(labels[:_LABELS_SHOWN]) for labels in kinds),
        ]

    return [
        Table(
            f"The {name} side of the commonest words",
            ["Word", "Stop", "Out", "In", "Neighbours", "Similar words"],
            [[words[word], *cells(word, side)] for word in commonest],
            caption="Stop is the share of uses with no neighbour there. A positive "
            "Out favours links from the word, and a positive In links to it.",
        )
        for side, name in ((lexicon.LEFT, "left"), (lexicon.RIGHT, "right"))
    ]


def _read(config: Config, sentences: Columns) -> tuple[Words, Strings, np.ndarray]:
    """Which tokens are words, those in lower case, and which of them follow a stop."""
    kind, fold = _reading(config)
    spelled = sentences.words.compact()
    kinds = spelled.map(kind, np.int8)
    is_word = kinds == _WORD
    stops_before = np.cumsum(kinds == _STOP)[is_word]
    return (
        Words.where(is_word, sentences.offsets),
        spelled.take(is_word).compact().rewrite(fold),
        np.diff(stops_before, prepend=0) > 0,
    )


def _each(
    ids: np.ndarray, stops: np.ndarray, kept: Words, task: str, run: Run
) -> Iterator[tuple[list[int], list[bool]]]:
    """Each sentence's word numbers and stops, as lists; reports progress."""
    bounds, total = kept.offsets.tolist(), len(kept.lengths)
    for done, own in enumerate(map(slice, bounds, bounds[1:]), 1):
        yield ids[own].tolist(), stops[own].tolist()
        if done % _BETWEEN_REPORTS == 0 or done == total:
            run.step(task, done, total)


def _penn_kind(token: str) -> int:
    return _PENN.get(tokens.unescaped(token), _WORD)


def _penn_folded(word: str) -> str:
    return tokens.unescaped(word).translate(_LOWER)


def _unicode_kind(token: str) -> int:
    if not tokens.is_punctuation(token):
        return _WORD
    return _STOP if _ANY_STOP.search(token) else _IGNORED


def _reading(config: Config) -> tuple[Callable, Callable]:
    """The functions that give a token's kind, and a word's form in the lexicon."""
    if config.symbols:
        return lambda _: _WORD, str
    if config.marks == "penn":
        return _penn_kind, _penn_folded
    return _unicode_kind, tokens.folded
