"""Sentences as columns of integers: strings are interned once, and looked up by type.

The tokens of all sentences lie end to end, and so do their phrases; offsets say where
each sentence begins. Heads and the ends of phrases count from their sentence's start.
"""

import collections
import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from spectral_jax import sentence
from spectral_jax.columns import ragged
from spectral_jax.sentence import Phrase, Sentence, Tree

STRINGS = ("words", "tags", "universal", "features", "edges")
OPTIONAL = (*STRINGS[1:], "heads", "tree")
"""The fields of a `Sentence` that may be `None`."""

_AT_A_TIME = 4096
_phrase = functools.lru_cache(maxsize=1 << 15)(Phrase)
"""Most phrases recur, and sharing them saves time and memory."""


class Strings(NamedTuple):
    """The strings `table[ids]`. A table's entries differ, but some may be unused.

    >>> words = intern(["a", "B", "a", "b"])
    >>> words.ids.tolist(), words.rewrite(str.lower).ids.tolist()
    ([0, 1, 0, 2], [0, 1, 0, 1])
    """

    ids: np.ndarray
    table: np.ndarray

    def tolist(self) -> list[str]:
        """The strings themselves."""
        return self.table[self.ids].tolist()

    def take(self, index: Any) -> "Strings":
        """The strings at some positions, or under a mask or slice."""
        return Strings(self.ids[index], self.table)

    def map(self, function: Callable[[str], Any], dtype: DTypeLike) -> np.ndarray:
        """An array of `function` of each string, computed once for each table entry."""
        ids, table = self.compact() if len(self.table) > len(self.ids) else self
        return np.fromiter(map(function, table), dtype, len(table)).take(ids)

    def rewrite(self, function: Callable[[str], str]) -> "Strings":
        """The strings that `function` makes of these."""
        return intern(map(function, self.table)).take(self.ids)

    def where(self, mask: np.ndarray) -> "Strings":
        """The same strings under `mask`, and "" elsewhere."""
        if mask.all():
            return self
        index = np.where(mask, self.ids, len(self.table))
        return intern([*self.table, ""]).take(index)

    def replaced(self, mask: np.ndarray, others: "Strings") -> "Strings":
        """A copy with `others`, in order, in place of the strings under `mask`."""
        at = np.where(mask, len(mask) + np.cumsum(mask) - 1, np.arange(len(mask)))
        return join([self, others]).take(at)

    def compact(self) -> "Strings":
        """The same strings over a table of just those used, in order of first use."""
        first = np.full(len(self.table), len(self.ids))
        np.minimum.at(first, self.ids, np.arange(len(self.ids)))
        used = self.ids[np.sort(first[first < len(self.ids)])]
        renumbered = np.zeros(len(self.table), np.int32)
        renumbered[used] = np.arange(len(used))
        return Strings(renumbered[self.ids], self.table[used])


class Phrases(NamedTuple):
    """The `Tree`s of some sentences; sentence `i` has `offsets[i]:offsets[i + 1]`."""

    offsets: np.ndarray
    label: Strings
    start: np.ndarray
    end: np.ndarray
    suffix: Strings

    def take(self, indices: np.ndarray) -> "Phrases":
        """The phrases of the sentences at `indices`."""
        offsets, at = ragged.gather(self.offsets, indices)
        label, suffix = self.label.take(at), self.suffix.take(at)
        return Phrases(offsets, label, self.start[at], self.end[at], suffix)

    @property
    def owners(self) -> np.ndarray:
        """Each phrase's sentence."""
        return ragged.owners(self.offsets)

    def trees(self) -> Iterator[Tree]:
        """Each sentence's phrases as objects."""
        phrases = map(_phrase, *(field.tolist() for field in self[1:]))
        return ragged.split(phrases, self.offsets)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Columns(Sequence[Sentence]):
    """A sequence of sentences that makes `Sentence` objects only when asked for one.

    Attributes:
      offsets: Sentence `i` has the tokens `offsets[i]:offsets[i + 1]`.
      words, tags, universal, features, edges, heads: An entry for every token. Where
        a sentence lacks the column, its strings are "" and its heads mean nothing.
      phrases: None for a sentence without a tree.
      has: For each name in `OPTIONAL`, which sentences have it.
      conll: For each sentence, its CoNLL lines as one string, or `None`.
      places: For each sentence, `file:line`.
    """

    offsets: np.ndarray
    words: Strings
    tags: Strings
    universal: Strings
    features: Strings
    edges: Strings
    heads: np.ndarray
    phrases: Phrases
    has: Mapping[str, np.ndarray]
    conll: np.ndarray
    places: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        """The number of tokens in each sentence."""
        return np.diff(self.offsets)

    def take(self, indices: ArrayLike) -> "Columns":
        """The sentences at some indices, or under a mask. The tables are shared."""
        chosen = np.asarray(indices)
        if chosen.dtype == bool and chosen.all():
            return self
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(int)
        offsets, at = ragged.gather(self.offsets, chosen)
        return Columns(
            offsets,
            **{name: getattr(self, name).take(at) for name in STRINGS},
            heads=self.heads[at],
            phrases=self.phrases.take(chosen),
            has={name: mask[chosen] for name, mask in self.has.items()},
            conll=self.conll[chosen],
            places=self.places[chosen],
        )

    def replace(self, **given: Any) -> "Columns":
        """A copy with the given columns for every sentence; `None` removes one.

        The names are those of `Sentence`; `tree` is given as `Phrases`.
        """
        n, tokens = len(self), len(self.words.ids)
        fields, has = {}, dict(self.has)
        for name, column in given.items():
            if name in has:
                has[name] = np.full(n, column is not None)
            column = _absent(name, n, tokens) if column is None else column
            fields["phrases" if name == "tree" else name] = column
        return dataclasses.replace(self, has=has, **fields)

    def with_some(self, name: str, column: Any, mask: np.ndarray) -> "Columns":
        """A copy with a column that only the sentences under `mask` have."""
        if name in STRINGS:
            column = column.where(np.repeat(mask, self.lengths))
        return dataclasses.replace(self, has={**self.has, name: mask}, **{name: column})

    def compact(self) -> "Columns":
        """The same sentences without unused strings, which slices would pile up."""
        label, suffix = self.phrases.label.compact(), self.phrases.suffix.compact()
        return dataclasses.replace(
            self,
            **{name: getattr(self, name).compact() for name in STRINGS},
            phrases=self.phrases._replace(label=label, suffix=suffix),
        )

    def with_parse(
        self, tree: Phrases | None = None, heads: np.ndarray | None = None
    ) -> "Columns":
        """The same tokens with this analysis, or none, in place of all they had."""
        return self.replace(tree=tree, heads=heads, edges=None)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, index: int) -> Sentence: ...
    @overload
    def __getitem__(self, index: slice) -> "Columns": ...
    def __getitem__(self, index: int | slice) -> "Sentence | Columns":
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return self.take(np.arange(chosen.start, chosen.stop, chosen.step))
        return next(self.take([chosen])._sentences())

    def __iter__(self) -> Iterator[Sentence]:
        for start in range(0, len(self), _AT_A_TIME):
            yield from self[start : start + _AT_A_TIME]._sentences()

    def __add__(self, other: Iterable[Sentence]) -> "Columns":
        return concatenate([self, of(other)])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | Columns) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self)} sentences of {self.offsets[-1]} tokens>"

    def _sentences(self) -> Iterator[Sentence]:
        def field(name: str) -> Iterable[Any]:
            if not self.has[name].any():
                return itertools.repeat(None)
            if name == "tree":
                rows = self.phrases.trees()
            else:
                rows = ragged.split(getattr(self, name).tolist(), self.offsets)
            return (row if has else None for row, has in zip(rows, self.has[name]))

        return map(
            Sentence,
            ragged.split(self.words.tolist(), self.offsets),
            *map(field, ("tags", "universal", "features", "tree", "heads", "edges")),
            (lines and tuple(lines.split("\n")) for lines in self.conll),
            self.places,
        )


def make(
    offsets: np.ndarray, words: Strings, places: Iterable[str], **given: Any
) -> Columns:
    """Sentences of these words, with any further columns as `replace` takes them."""
    n, tokens = len(offsets) - 1, len(words.ids)
    blank = {name: _absent(name, n, tokens) for name in (*OPTIONAL, "conll")}
    has = dict.fromkeys(OPTIONAL, np.zeros(n, bool))
    blank |= {"phrases": blank.pop("tree"), "places": objects(places), "has": has}
    return Columns(offsets, words, **blank).replace(**given)


def of(sentences: Any) -> Columns:
    """Any sentences as columns, at no cost if they already are."""
    if isinstance(sentences, Columns):
        return sentences
    every = list(sentence.only(sentences))
    rows = {
        name: list(map(operator.attrgetter(name), every))
        for name in ("words", *OPTIONAL)
    }
    lengths = list(map(len, rows["words"]))
    has = {
        name: np.array([r is not None for r in rows[name]], bool) for name in OPTIONAL
    }

    def flat(name: str, blank: Any) -> Iterator[Any]:
        return itertools.chain.from_iterable(
            (blank,) * n if row is None else row for row, n in zip(rows[name], lengths)
        )

    def column(name: str) -> Any:
        if name in has and not has[name].any():
            return _absent(name, len(every), sum(lengths))
        if name == "heads":
            return np.fromiter(flat(name, -1), np.int32)
        return intern(flat(name, ""))

    return Columns(
        ragged.offsets_of(lengths),
        **{name: column(name) for name in (*STRINGS, "heads")},
        phrases=phrases_of([tree or () for tree in rows["tree"]]),
        has=has,
        conll=objects("\n".join(each.conll or ()) or None for each in every),
        places=objects(map(operator.attrgetter("place"), every)),
    )


def phrases_of(trees: Sequence[Sequence[Phrase]]) -> Phrases:
    """Trees as columns."""
    flat = list(itertools.chain.from_iterable(trees))
    label, start, end, suffix = (map(operator.itemgetter(i), flat) for i in range(4))
    return Phrases(
        ragged.offsets_of(list(map(len, trees))),
        intern(label),
        np.fromiter(start, np.int32),
        np.fromiter(end, np.int32),
        intern(suffix),
    )


def phrases_from(
    count: int,
    owner: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    label: Strings | None = None,
    suffix: Strings | None = None,
) -> Phrases:
    """The trees of `count` sentences, from phrases of the sentences `owner`.

    They may come in any order. Of equal spans, the first is outermost.
    """
    room, blank = np.int64(end.max(initial=0) + 1), constant("", len(owner))
    order = np.argsort((owner * room + start) * room - end, kind="stable")
    start, end = (each[order].astype(np.int32) for each in (start, end))
    label, suffix = ((each or blank).take(order) for each in (label, suffix))
    offsets = ragged.offsets_of(np.bincount(owner, minlength=count))
    return Phrases(offsets, label, start, end, suffix)


def concatenate(parts: Iterable[Columns]) -> Columns:
    """The sentences of all the parts, in order."""
    every = list(parts) or [of([])]
    if len(every) == 1:
        return every[0]

    def gathered(path: str) -> Any:
        pieces = list(map(operator.attrgetter(path), every))
        if path.endswith("offsets"):
            return ragged.offsets_of(np.concatenate(list(map(np.diff, pieces))))
        return (join if isinstance(pieces[0], Strings) else np.concatenate)(pieces)

    return Columns(
        **{n: gathered(n) for n in ("offsets", *STRINGS, "heads", "conll", "places")},
        phrases=Phrases(*(gathered(f"phrases.{name}") for name in Phrases._fields)),
        has={n: np.concatenate([each.has[n] for each in every]) for n in OPTIONAL},
    )


def intern(strings: Iterable[str]) -> Strings:
    """The strings as a column, numbered in order of first use."""
    numbers: dict[str, int] = collections.defaultdict(itertools.count().__next__)
    ids = np.fromiter(map(numbers.__getitem__, strings), np.int32)
    return Strings(ids, objects(numbers))


def constant(string: str, size: int | np.integer) -> Strings:
    """One string, `size` times."""
    return Strings(np.zeros(size, np.int32), objects([string]))


def join(parts: Sequence[Strings]) -> Strings:
    """Several columns end to end, over one table."""
    tables = {id(part.table): part.table for part in parts}
    merged = intern(itertools.chain.from_iterable(tables.values()))
    starts = dict(zip(tables, ragged.offsets_of(list(map(len, tables.values())))))
    ids = [merged.ids[starts[id(part.table)] :][part.ids] for part in parts]
    return Strings(np.concatenate(ids), merged.table)


def objects(items: Iterable[Any]) -> np.ndarray:
    """A flat array of Python objects."""
    return np.fromiter(items, object)


def _absent(name: str, sentences: int, tokens: int) -> Any:
    if name == "tree":
        nothing, ends = constant("", 0), np.zeros(0, np.int32)
        return Phrases(np.zeros(sentences + 1, np.int64), nothing, ends, ends, nothing)
    if name == "conll":
        return np.full(sentences, None)
    return np.zeros(tokens, np.int32) if name == "heads" else constant("", tokens)
