"""What an unsupervised model sees of a sentence: no punctuation and no gold trees."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from spectral_jax import columns
from spectral_jax.columns import Columns, Strings, ragged
from spectral_jax.columns.ragged import Rows
from spectral_jax.corpus import punctuation, tagsets, tokens, top_bracket
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence, Span
from spectral_jax.text import classes, gaps
from spectral_jax.text.tagger import Tagger, Tokens

_STRINGS = ("words", "tags", "universal")
_NUMBERS = ("positions", "marks", "hyphens", "clitics")


class Text(NamedTuple):
    """A sentence's `n` words.

    Attributes:
      words: The words, in lower case and with brackets unescaped.
      tags: Their tags, of the kind that the `tags` setting asks for.
      universal: Their Universal Dependencies tags, or failing that their coarse tags.
      positions: Where each word stands among the sentence's tokens.
      marks: The gaps, from 0 to `n`, that hold a comma, dash, bracket or the like.
      top: The top bracket's split by the paper's rule, if the rule finds a verb.
      hyphens: The gaps that hold a hyphen and no mark.
      enclosed: The spans between paired brackets or quotes, inner ones first.
      clitics: The gaps before a word, such as `'s`, that attaches to the one before it.
    """

    words: Sequence[str]
    tags: Sequence[str]
    universal: Sequence[str]
    positions: Sequence[int]
    marks: Sequence[int]
    top: int | None
    hyphens: Sequence[int] = ()
    enclosed: Sequence[Span] = ()
    clitics: Sequence[int] = ()


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Texts(Sequence[Text]):
    """The fields of many `Text`s as columns, with their words end to end.

    Attributes:
      top: 0 where a `Text` has `None`.
      tokens: The number of tokens in each sentence, punctuation included.
      origin: Each text's index among the sentences that were prepared.
    """

    words: Strings
    tags: Strings
    universal: Strings
    positions: Rows
    marks: Rows
    top: np.ndarray
    hyphens: Rows
    enclosed: Rows
    clitics: Rows
    tokens: np.ndarray
    origin: np.ndarray

    @property
    def offsets(self) -> np.ndarray:
        """Where each text begins: text `i` has words `offsets[i]:offsets[i + 1]`."""
        return self.positions.offsets

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        """The number of words in each text."""
        return self.positions.lengths

    @property
    def boundaries(self) -> np.ndarray:
        """The gaps among all the words that hold a mark, or lie between two texts."""
        marks = self.offsets[self.marks.owners] + self.marks.values
        return np.union1d(self.offsets, marks)

    @property
    def kept(self) -> punctuation.Words:
        """Which of the sentences' tokens these words are, unless they are mirrored."""
        tokens = ragged.offsets_of(self.tokens)
        return punctuation.Words(self.offsets, self.positions.values, tokens)

    def encode(self, vocabulary: Sequence[str], column: str = "tags") -> Rows:
        """The index of each word or tag; an unknown one gets `len(vocabulary)`."""
        strings: Strings = getattr(self, column)
        standard = tokens.unescaped if column == "words" else tokens.standard_tag
        numbers = tokens.numbers(vocabulary, strings.table, standard)
        return Rows(numbers.take(strings.ids), self.offsets)

    def take(self, indices: ArrayLike) -> "Texts":
        """The texts at some indices, or under a mask."""
        chosen = np.asarray(indices)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(int)
        _, at = ragged.gather(self.offsets, chosen)
        fields = {
            field.name: getattr(self, field.name) for field in dataclasses.fields(self)
        }
        return Texts(
            **{
                name: field.take(at if name in _STRINGS else chosen)
                for name, field in fields.items()
            }
        )

    def mirrored(self) -> "Texts":
        """The texts from right to left, which makes head-final ones head-initial.

        The top bracket and the clitics are dropped: the rule assumes a verb before its
        object, and a clitic would attach the other way.
        """

        def reflected(rows: Rows) -> Rows:
            values = (self.lengths[rows.owners] - rows.values.T).T.astype(np.int32)
            return Rows(values, rows.offsets)

        at = Rows(np.arange(self.offsets[-1]), self.offsets).reversed().values
        spans = reflected(self.enclosed)
        return dataclasses.replace(
            self,
            **{name: getattr(self, name).take(at) for name in _STRINGS},
            marks=reflected(self.marks).reversed(),
            hyphens=reflected(self.hyphens).reversed(),
            clitics=Rows(self.clitics.values[:0], np.zeros_like(self.offsets)),
            positions=self.positions.reversed(),
            top=np.zeros_like(self.top),
            enclosed=Rows(spans.values[:, ::-1], spans.offsets),
        )

    def order(self) -> np.ndarray:
        """The indices that sort the texts: by their words, then by other fields."""
        keys = zip(*map(self._sort_keys, Text._fields))
        return np.array(sorted(range(len(self)), key=list(keys).__getitem__), int)

    def __len__(self) -> int:
        return len(self.top)

    @overload
    def __getitem__(self, index: int) -> Text: ...
    @overload
    def __getitem__(self, index: slice) -> "Texts": ...
    def __getitem__(self, index: int | slice) -> "Text | Texts":
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return self.take(chosen)
        own = slice(*self.offsets[chosen : chosen + 2])
        return Text(
            **{name: getattr(self, name).take(own).tolist() for name in _STRINGS},
            **{name: getattr(self, name)[chosen] for name in _NUMBERS},
            top=int(self.top[chosen]) or None,
            enclosed=list(map(tuple, self.enclosed[chosen])),
        )

    def __repr__(self) -> str:
        return f"<{len(self)} texts of {self.offsets[-1]} words>"

    def _sort_keys(self, name: str) -> list[Any]:
        """One field of each text, as bytes that sort as it does, but faster."""
        field = getattr(self, name)
        if isinstance(field, np.ndarray):
            return field.tolist()
        if isinstance(field, Strings):
            table = field.table.tolist()
            ranks = np.argsort(sorted(range(len(table)), key=table.__getitem__))
            field = Rows(ranks.astype(">u4").take(field.ids), self.offsets)
        return Rows(field.values.astype(">u4", copy=False), field.offsets).keys()


@dataclasses.dataclass(frozen=True)
class Preparation:
    """Turns `Sentence`s into `Text`s, in the same way for fitting and for parsing.

    Attributes:
      tags: `fine`, `universal` or `induced`.
      tag_set: What tells punctuation, and the universal tags.
      classes: Induced tags by look-up, for words in lower case.
      tagger: Induced tags by context, which are used in place of `classes`.
    """

    tags: str
    tag_set: tagsets.TagSet
    classes: Mapping[str, str] = dataclasses.field(default_factory=dict)
    tagger: Tagger | None = None

    @property
    def symbols(self) -> bool:
        """Whether each token is itself: none is folded or set aside as punctuation."""
        return self.tag_set == tagsets.SYMBOLS

    @property
    def lexicon(self) -> Mapping[str, str]:
        """The usual induced tag of each known word, the commonest first."""
        return self.tagger.usual if self.tagger else self.classes

    def tokens(self, sentences: Columns) -> Tokens:
        """The sentences as a tagger reads them."""
        given = self._visible(sentences)
        return Tokens(given.words, self.tag_set.word_mask(given), given.offsets)

    def texts(self, sentences: Iterable[Sentence]) -> Texts:
        """One `Text` for each sentence, even one without words."""
        return next(self.views(sentences))

    def views(self, sentences: Iterable[Sentence]) -> Iterator[Texts]:
        """The `texts`, and then the same under the tags of each further induction."""
        given = self._visible(columns.of(sentences))
        coarse = self.tag_set.coarse_column(given)
        is_word = coarse.map(tagsets.PUNCTUATION.__ne__, bool)
        kept = punctuation.Words.where(is_word, given.offsets)
        at = np.flatnonzero(is_word)
        words = given.words.take(at).compact()
        words = words if self.symbols else words.rewrite(tokens.folded)
        tags = universal = of_words = coarse.take(at)
        look_up = functools.partial(classes.look_up, self.classes)
        read = Tokens(given.words, is_word, given.offsets)
        induced = self.tagger.tag(read) if self.tagger else iter(())
        if self.tags == "induced":
            tags = universal = next(induced) if self.tagger else words.rewrite(look_up)
        if self.tags == "fine":
            tags = given.tags.take(at).rewrite(tokens.bare)
        if given.has["universal"].any():
            both = columns.join([universal, given.universal.take(at)])
            own = np.repeat(given.has["universal"], kept.lengths)
            universal = both.take(np.arange(len(at)) + len(at) * own)
        first = Texts(
            words,
            tags,
            universal,
            Rows(kept.positions, kept.offsets),
            top=top_bracket.rule_splits(given, coarse),
            tokens=given.lengths,
            origin=np.arange(len(given)),
            clitics=gaps.clitics(words, of_words, kept),
            **gaps.punctuated(given, is_word, words, kept.offsets),
        )
        yield first
        yield from (dataclasses.replace(first, tags=each) for each in induced)

    def _visible(self, sentences: Columns) -> Columns:
        """The sentences with the annotation that the model reads."""
        if self.symbols:
            return sentences.replace(tags=None, universal=None, features=None)
        if self.tags == "induced":
            return tagsets.untagged(sentences)
        for place in sentences.places[~sentences.has["tags"] & (sentences.lengths > 0)]:
            raise InputError(
                f"{place}: no tags here, and the model uses them; "
                "give tagged text (--format=tagged), or fit with --tags=induced"
            )
        return sentences
