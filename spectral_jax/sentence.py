"""The one record that every reader produces and every model consumes."""

import bisect
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from spectral_jax.errors import InputError

Span = tuple[int, int]
"""Words `start` up to but not including `end`, counted from 0."""

WRAPPERS = frozenset({"", "ROOT", "TOP", "VROOT"})
"""Labels of an outermost bracket that only wraps the tree."""


class Phrase(NamedTuple):
    """A labelled span. `NP-SBJ-2` has the label `NP` and the suffix `-SBJ-2`."""

    label: str
    start: int
    end: int
    suffix: str = ""

    def among(self, positions: Sequence[int]) -> Span:
        """The span, perhaps empty, once only the tokens at `positions` are left."""
        start = bisect.bisect_left(positions, self.start)
        return start, bisect.bisect_left(positions, self.end)


Tree = tuple[Phrase, ...]
"""Phrases in the order their brackets open, wrapper included and tags left out.

A flat tuple needs no recursion, so a tree may be as deep as its file makes it.
"""


@dataclasses.dataclass(frozen=True, slots=True)
class Sentence:
    """Tokens, punctuation included, with whatever annotation came with them.

    Attributes:
      words: The tokens; none for a blank line or a tree without words.
      tags: The corpus's own finest part-of-speech tags.
      universal: Universal Dependencies tags, where the file has a column for them.
      features: Morphological features, such as `VerbForm=Part`.
      tree: Phrase structure.
      heads: Each word's head, counted from 0; the root's is -1.
      edges: Each word's relation to its head, or its edge label in Negra and TIGER.
      conll: The lines of a CoNLL sentence, so that writing can keep every column.
      place: `file:line`, for messages.
    """

    words: tuple[str, ...]
    tags: tuple[str, ...] | None = None
    universal: tuple[str, ...] | None = None
    features: tuple[str, ...] | None = None
    tree: Tree | None = None
    heads: tuple[int, ...] | None = None
    edges: tuple[str, ...] | None = None
    conll: tuple[str, ...] | None = dataclasses.field(default=None, repr=False)
    place: str = dataclasses.field(default="sentence", compare=False)

    def __post_init__(self) -> None:
        if isinstance(self.words, str):
            raise InputError(f"{self.place}: the words are one string; split it")
        if "" in self.words or "" in (self.tags or ()):
            raise InputError(f"{self.place}: an empty word or tag; leave it out")
        for name in ("tags", "universal", "features", "heads", "edges"):
            column = getattr(self, name)
            if column is not None and len(column) != len(self.words):
                raise InputError(
                    f"{self.place}: {len(self.words)} words but {len(column)} {name}"
                )

    def with_parse(
        self, tree: Tree | None = None, heads: tuple[int, ...] | None = None
    ) -> "Sentence":
        """The same tokens with this analysis in place of all they had before."""
        return dataclasses.replace(self, tree=tree, heads=heads, edges=None)

    def _repr_svg_(self) -> str | None:
        """The picture that a notebook shows, if there is an analysis."""
        import spectral_jax

        has_one = self.words and (self.tree or self.heads)
        return spectral_jax.draw(self)._repr_svg_() if has_one else None


def only(items: Any) -> Iterator[Sentence]:
    """Yields a caller's sentences, and refuses anything else."""
    remedy = "give a list of `Sentence`s, as `read` returns and `Sentence(words)` makes"
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise InputError(f"the sentences are one {type(items).__name__}; {remedy}")
    for number, item in enumerate(items, 1):
        if not isinstance(item, Sentence):
            raise InputError(f"sentence {number} is a {type(item).__name__}; {remedy}")
        yield item


def in_bracket_order(phrases: Iterable[Phrase]) -> Tree:
    """Nested phrases as a `Tree`; of equal spans, the first is outermost."""
    return tuple(sorted(phrases, key=lambda phrase: (phrase.start, -phrase.end)))
