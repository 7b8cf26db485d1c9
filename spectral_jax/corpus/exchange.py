"""Sentences to and from strings, NLTK's trees and spaCy's documents."""

import io
from collections.abc import Iterable
from typing import Any, cast

from spectral_jax import sentence as sentences
from spectral_jax.corpus import brackets, files
from spectral_jax.errors import InputError
from spectral_jax.sentence import Phrase, Sentence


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
        i: Tree(tag, [word]) if tag else word
        for i, (word, tag) in enumerate(zip(sentence.words, tags))
    }
    tree = sentence.tree or (Phrase("ROOT", 0, len(roots)),)
    for label, start, end, suffix in reversed(sentences.in_bracket_order(tree)):
        children = [roots.pop(i) for i in range(start, end) if i in roots]
        roots[start] = Tree(label + suffix, children)
    return roots[0]


def from_nltk(tree: Any) -> Sentence:
    """The sentence of an `nltk.Tree`, read as its brackets would be from a file.

    A leaf may also be a pair of word and tag, as NLTK's chunkers give them.
    """
    if not hasattr(tree, "label"):
        raise InputError(f"from_nltk takes one nltk.Tree, not a {type(tree).__name__}")
    pieces: list[str] = []
    agenda: list[Any] = [tree]
    while agenda:
        match agenda.pop():
            case None:
                pieces.append(")")
            case str(word):
                pieces.append(brackets.escape(word))
            case tuple((word, tag)):
                pieces.append(f"({brackets.escape(tag)} {brackets.escape(word)})")
            case node:
                label = brackets.escape(str(cast(Any, node).label()))
                pieces.append(f"({label or 'ROOT'}")
                agenda += [None, *reversed(node)]
    (found,) = loads(" ".join(pieces))
    return found


def from_spacy(documents: Any) -> list[Sentence]:
    """The sentences of a spaCy `Doc` or `Span`, or of several, with their annotation.

    A document without sentence boundaries is one sentence. White space is no token.
    """
    found: list[Sentence] = []
    for each in [documents] if is_spacy(documents) else documents:
        if not is_spacy(each):
            raise InputError(
                f"from_spacy takes spaCy Docs, not a {type(each).__name__}"
            )
        is_split = each is each.doc and each.has_annotation("SENT_START")
        found += map(_from_span, each.sents if is_split else [each])
    return found


def is_spacy(item: Any) -> bool:
    """Whether something is a spaCy `Doc` or `Span`, judged without importing spaCy."""
    return hasattr(type(item), "sents") and hasattr(item, "doc")


def _from_span(span: Any) -> Sentence:
    tokens = [token for token in span if token.text.strip()]
    number = {token.i: i for i, token in enumerate(tokens)}

    def column(name: str) -> tuple[str, ...] | None:
        values = tuple(getattr(token, name) for token in tokens)
        return values if values and all(values) else None

    def head(token: Any) -> int:
        return next((number[a.i] for a in token.ancestors if a.i in number), -1)

    features, edges = tuple(str(token.morph) or "_" for token in tokens), column("dep_")
    return Sentence(
        column("text") or (),
        column("tag_") or column("pos_"),
        column("pos_"),
        features if set(features) - {"_"} else None,
        heads=tuple(map(head, tokens)) if edges else None,
        edges=edges,
    )
