"""Dependency heads over a sentence's words, from its head column or from its tree."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from spectral_jax.corpus import head_rules, punctuation, tagsets
from spectral_jax.errors import InputError
from spectral_jax.sentence import Phrase, Sentence

Heads = tuple[int, ...]


class _Child(NamedTuple):
    label: str
    edge: str
    head: int


def rules_for(sentences: Sequence[Sentence], tag_set: tagsets.TagSet) -> str:
    """The head rules that go with a corpus's edge labels or else with its tags."""
    if any(
        each.tree and not head_rules.HEAD_EDGES.isdisjoint(each.edges or ())
        for each in sentences
    ):
        return "negra"
    name = (
        tagsets.recognise(sentences).name if tag_set.name == "custom" else tag_set.name
    )
    if name not in head_rules.BY_TAG_SET:
        raise InputError(
            f"{sentences[0].place}: no head rules fit {name or 'these'} tags; "
            f"use a CoNLL file, or give --head_rules={'|'.join(head_rules.RULES)}"
        )
    return head_rules.BY_TAG_SET[name]


def are_labelled(sentences: Sequence[Sentence]) -> bool:
    """Whether trees have a treebank's labels; head rules mean nothing on `X`s."""
    labels = (phrase.label for each in sentences for phrase in each.tree or ())
    return not head_rules.LABELS.isdisjoint(labels)


def add(sentences: Sequence[Sentence], rules: str | None = None) -> list[Sentence]:
    """The same trees with a head for every token; punctuation joins the word before."""
    tag_set = tagsets.recognise(sentences)
    headed = []
    for sentence in sentences:
        rules = rules or rules_for(sentences, tag_set)
        positions = tag_set.word_positions(sentence)
        found = from_tree(sentence, positions, rules)
        heads = punctuation.restore_heads(found, positions, len(sentence.words))
        headed.append(dataclasses.replace(sentence, heads=heads, edges=None))
    return headed


def from_tree(sentence: Sentence, positions: Sequence[int], rules: str) -> Heads:
    """Heads among the words at `positions`: each child depends on its head sibling.

    The other tokens are deleted first, so punctuation never heads a phrase.
    """
    if sentence.tree is None or (positions and sentence.tags is None):
        raise InputError(f"{sentence.place}: head rules need a tree with tags")
    number = {position: i for i, position in enumerate(positions)}
    heads = [-1] * len(positions)
    unclosed: list[tuple[Phrase, list[_Child]]] = [
        (Phrase("", 0, len(sentence.words)), [])
    ]
    opening = {
        start: list(group)
        for start, group in itertools.groupby(sentence.tree, lambda each: each.start)
    }
    for i, tag in enumerate(sentence.tags or ()):
        unclosed += [(phrase, []) for phrase in opening.get(i, ())]
        if i in number:
            edge = sentence.edges[i] if sentence.edges else ""
            unclosed[-1][1].append(_Child(tag, edge, number[i]))
        while unclosed and unclosed[-1][0].end == i + 1:
            phrase, children = unclosed.pop()
            if not children:
                continue
            labels, edges, words = zip(*children)
            head = words[
                head_rules.head_child(phrase.label, labels, rules=rules, edges=edges)
            ]
            for word in words:
                heads[word] = -1 if word == head else head
            if unclosed:
                unclosed[-1][1].append(_Child(phrase.label, phrase.suffix[1:], head))
    return tuple(heads)


def from_column(sentence: Sentence, positions: Sequence[int]) -> tuple[Heads, int]:
    """Heads among the words at `positions`, and how many of them had to move.

    A word whose head is left out moves up to its nearest ancestor that is not.
    """
    if sentence.heads is None:
        raise InputError(
            f"{sentence.place}: not every word of this sentence has a head; "
            "fill in the HEAD column"
        )
    _check_acyclic(sentence.heads, sentence)
    number = {position: i for i, position in enumerate(positions)} | {-1: -1}
    heads, moved = [], 0
    for position in positions:
        head = sentence.heads[position]
        moved += head not in number
        while head not in number:
            head = sentence.heads[head]
        heads.append(number[head])
    return tuple(heads), moved


def _check_acyclic(heads: Heads, sentence: Sentence) -> None:
    rooted = {-1}
    for word in range(len(heads)):
        path = set()
        while word not in rooted:
            if word in path:
                raise InputError(
                    f"{sentence.place}: heads form a cycle through word {word + 1}, "
                    f"{sentence.words[word]!r}; every word must lead to head 0"
                )
            path.add(word)
            word = heads[word]
        rooted |= path
