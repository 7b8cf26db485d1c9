"""Sentences to and from strings, NLTK's trees and spaCy's documents."""

import collections
import dataclasses
import io
from collections.abc import Iterable, Iterator
from typing import Any

from spectral_jax import sentence as sentences
from spectral_jax.corpus import brackets, files, labels
from spectral_jax.errors import InputError
from spectral_jax.sentence import Phrase, Sentence


class _Word(str):
    """A leaf that `to_nltk` made, which is a word even if it looks like a trace."""


class _UntaggedWord(_Word):
    """Such a leaf under a phrase; NLTK writes `(NP owls)` and `(NNS owls)` alike."""


def loads(text: str, format: str = "brackets") -> list[Sentence]:
    """The sentences in a string of any format that `read` takes.

    >>> loads("owls/NNS hunt/VBP", "tagged")[0].tags
    ('NNS', 'VBP')
    """
    return files.read(io.StringIO(text), format)


def dumps(sentences: Iterable[Sentence], format: str = "brackets") -> str:
    """What `write` would put in a file.

    >>> dumps(loads("(S (NNS owls) (VBP hunt))"), "tagged")
    'owls/NNS hunt/VBP\\n'
    """
    files.write(sentences, text := io.StringIO(), format)
    return text.getvalue()


def to_nltk(sentence: Sentence) -> Any:
    """A sentence's `nltk.Tree`, whose leaves are its words, unescaped."""
    try:
        from nltk import Tree
    except ImportError as error:
        raise InputError("to_nltk needs NLTK: pip install nltk") from error
    (sentence,) = sentences.only([sentence])
    dumps([sentence])  # Refuses phrases that are not a tree.
    tags = sentence.tags or [None] * len(sentence.words)
    roots = {
        i: Tree(tag, [_Word(word)]) if tag else _UntaggedWord(word)
        for i, (word, tag) in enumerate(zip(sentence.words, tags))
    }
    tree = sentence.tree or (Phrase("ROOT", 0, len(roots)),)
    for label, start, end, suffix in reversed(sentences.in_bracket_order(tree)):
        children = [roots.pop(i) for i in range(start, end) if i in roots]
        roots[start] = Tree(label + suffix, children)
    return roots[0]


def from_nltk(tree: Any) -> Sentence:
    """The sentence of an `nltk.Tree`, read as its brackets would be from a file.

    A leaf may also be a pair of word and tag, as NLTK's chunkers give them. A tree
    that `to_nltk` made gives back exactly its words, tags and phrases.
    """
    if not hasattr(tree, "label"):
        raise InputError(f"from_nltk takes one nltk.Tree, not a {type(tree).__name__}")
    items = list(_walk(tree))
    words = [item for item in items if isinstance(item, str)]
    ours = bool(words) and all(isinstance(word, _Word) for word in words)
    pieces: list[str] = []
    for item in items:
        if item is None:
            pieces.append(")")
        elif not isinstance(item, str):
            label = labels.escape(item[0]) if ours else item[0]
            pieces.append("(" + brackets.escape(label or ("" if ours else "ROOT")))
        elif ours:  # A stand-in, which the reader cannot take for anything else.
            pieces.append("(_ word)" if isinstance(item, _UntaggedWord) else "word")
        else:
            pieces.append(brackets.escape(item))
    (found,) = loads(" ".join(pieces))
    return dataclasses.replace(found, words=tuple(map(str, words))) if ours else found


def from_spacy(documents: Any) -> list[Sentence]:
    """The sentences of a spaCy `Doc` or `Span`, or of several, with their annotation.

    A document without sentence boundaries is one sentence, even if it is empty. White
    space is no token.
    """
    return list(map(_from_span, _sentence_spans(documents)))


def known_brackets(documents: Any, spans: Iterable[Any]) -> list[list[Phrase]]:
    """spaCy `Span`s as labelled phrases, for each sentence of `from_spacy(documents)`.

    `spans` may be in any order, and grouped in lists of any kind, such as `doc.ents`.
    """
    parts = _sentence_spans(documents)
    positions = [[token.i for token in _words(part)] for part in parts]
    holders = collections.defaultdict(list)  # The sentences that hold each token.
    for i, part in enumerate(parts):
        for at in positions[i]:
            holders[id(part.doc), at].append(i)
    found: list[list[Phrase]] = [[] for _ in parts]
    for span in (s for each in spans for s in ([each] if is_spacy(each) else each)):
        if not is_spacy(span) or span is span.doc:
            raise InputError(f"expected spaCy Spans, not a {type(span).__name__}")
        own = [token.i for token in _words(span)]
        within = own and holders[id(span.doc), own[0]]
        if not (within := [i for i in within if own[-1] <= positions[i][-1]]):
            raise InputError(
                f"the known span {span.text!r} is not words of one sentence of these "
                "Docs; take it from them, and keep it within a sentence"
            )
        for i in within:
            start = positions[i].index(own[0])
            found[i].append(Phrase(span.label_ or "X", start, start + len(own)))
    return found


def is_spacy(item: Any) -> bool:
    """Whether something is a spaCy `Doc` or `Span`, judged without importing spaCy."""
    return hasattr(type(item), "sents") and hasattr(item, "doc")


def _walk(tree: Any) -> Iterator[tuple[str] | str | None]:
    """Yields `(label,)` where a node opens, each word, and `None` where one closes."""
    end = object()
    agenda = [tree]
    while agenda:
        match item := agenda.pop():
            case str() if item:
                yield item
            case tuple((str(word), str(tag))) if word and tag:
                yield from [(tag,), word, None]
            case list() if hasattr(item, "label"):
                yield (str(item.label()),)
                agenda += [end, *reversed(item)]
            case _ if item is end:
                yield None
            case _:
                raise InputError(
                    f"the leaf {item!r:.60} is neither a word nor a (word, tag) pair"
                )


def _sentence_spans(documents: Any) -> list[Any]:
    found: list[Any] = []
    several = isinstance(documents, Iterable) and not is_spacy(documents)
    for each in documents if several else [documents]:
        if not is_spacy(each):
            raise InputError(f"expected spaCy Docs, not a {type(each).__name__}")
        is_split = each is each.doc and len(each) and each.has_annotation("SENT_START")
        found += each.sents if is_split else [each]
    return found


def _words(span: Any) -> list[Any]:
    return [token for token in span if token.text.strip()]


def _from_span(span: Any) -> Sentence:
    tokens = _words(span)
    number = {token.i: i for i, token in enumerate(tokens)}

    def column(name: str) -> tuple[str, ...] | None:
        values = tuple(getattr(token, name) for token in tokens)
        return values if values and all(values) else None

    def head(token: Any) -> int:
        return next((number[a.i] for a in token.ancestors if a.i in number), -1)

    heads = list(map(head, tokens))
    # Where the root is white space or lies outside, the first of its children leads.
    for i in [i for i, above in enumerate(heads) if above < 0][1:]:
        heads[i] = heads.index(-1)
    # UD sorts features whatever their case, and spaCy does not.
    morphs = (sorted(str(token.morph).split("|"), key=str.lower) for token in tokens)
    features, edges = tuple("|".join(each) or "_" for each in morphs), column("dep_")
    return Sentence(
        column("text") or (),
        column("tag_") or column("pos_"),
        column("pos_"),
        features if set(features) - {"_"} else None,
        heads=tuple(heads) if edges else None,
        edges=edges,
    )
