"""Dependency heads over the words of sentences, from head columns or from trees.

Heads lie end to end like the words, and count from their sentence's first word.
"""

from collections.abc import Iterable

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Strings, ragged
from spectral_jax.corpus import head_rules, tagsets, tokens
from spectral_jax.corpus.punctuation import Words
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence

_TOKENS_AT_A_TIME = 1 << 17


def rules_for(trees: Columns, tag_set: tagsets.TagSet) -> str:
    """The head rules that go with a corpus's edge labels or else with its tags."""
    if trees.edges.map(head_rules.HEAD_EDGES.__contains__, bool).any():
        return "negra"
    name = tagsets.recognise(trees).name if tag_set.name == "custom" else tag_set.name
    if name not in head_rules.BY_TAG_SET:
        raise InputError(
            f"{trees.places[0]}: no head rules fit {name or 'these'} tags; "
            f"use a CoNLL file, or give --head_rules={'|'.join(head_rules.RULES)}"
        )
    return head_rules.BY_TAG_SET[name]


def usual_rules(sentences: Columns) -> str | None:
    """The head rules of the treebank whose tags and labels some trees have, if any."""
    trees = sentences.take(tagged_trees(sentences))
    tag_set = tagsets.recognise(trees)
    fit = tag_set.name in head_rules.BY_TAG_SET and are_labelled(trees)
    return rules_for(trees, tag_set) if fit else None


def are_labelled(sentences: Iterable[Sentence]) -> bool:
    """Whether trees have a treebank's labels; head rules mean nothing on `X`s."""
    labels = columns.of(sentences).phrases.label.rewrite(tokens.bare)
    return bool(labels.map(head_rules.LABELS.__contains__, bool).any())


def tagged_trees(sentences: Columns) -> np.ndarray:
    """Which sentences head rules apply to: those with words, tags and a tree."""
    return sentences.has["tree"] & sentences.has["tags"] & (sentences.lengths > 0)


def add(sentences: Iterable[Sentence], rules: str | None = None) -> Columns:
    """The sentences with heads for tagged trees; marks attach as in UD."""
    every = columns.of(sentences)
    chosen = tagged_trees(every)
    if not chosen.any():
        return every
    trees = every.take(chosen)
    tag_set = tagsets.recognise(trees)
    words = Words.where(tag_set.word_mask(trees), trees.offsets)
    found = from_trees(trees, words, rules or rules_for(trees, tag_set))
    heads = every.heads.copy()
    heads[np.repeat(chosen, every.lengths)] = words.restore_heads(found, trees.words)
    headed = every.with_some("heads", heads, every.has["heads"] | chosen)
    return headed.with_some("edges", every.edges, every.has["edges"] & ~chosen)


def from_trees(trees: Columns, words: Words, rules: str) -> np.ndarray:
    """Heads among the `words` by rule: each child depends on its head sibling.

    The other tokens are deleted first, so punctuation never heads a phrase.
    """
    for place in trees.places[~trees.has["tags"] & (words.lengths > 0)]:
        raise InputError(f"{place}: head rules need a tree with tags")
    cuts = np.flatnonzero(np.diff(trees.offsets[:-1] // _TOKENS_AT_A_TIME)) + 1
    blocks = np.split(np.arange(len(trees)), cuts)
    return np.concatenate(
        [_by_rule(trees.take(at), words.take(at), rules) for at in blocks]
    )


def from_column(sentences: Columns, words: Words) -> tuple[np.ndarray, int]:
    """Heads among the `words`, and how many of them had to move.

    A word whose head is left out moves up to its nearest ancestor that is not.
    """
    for place in sentences.places[~sentences.has["heads"] & (sentences.lengths > 0)]:
        raise InputError(
            f"{place}: not every word of this sentence has a head; "
            "fill in the HEAD column"
        )
    root, owner = len(sentences.heads), ragged.owners(sentences.offsets)
    above = sentences.heads + sentences.offsets[owner]
    above = np.append(np.where(sentences.heads < 0, root, above), root)
    ends = _fixed_points(above)
    for token in ends[ends != root]:
        sentence = sentences[int(owner[token])]
        word = _first_in_cycle(above, int(token)) - sentences.offsets[owner[token]]
        raise InputError(
            f"{sentence.place}: heads form a cycle through word {word + 1}, "
            f"{sentence.words[word]!r}; every word must lead to head 0"
        )
    kept, nearest, number = words.indices, above.copy(), np.full(root + 1, -1)
    nearest[kept], number[kept] = kept, ragged.positions(words.offsets)
    heads = _fixed_points(nearest)[above[kept]]
    return number[heads], int((heads != above[kept]).sum())


def _by_rule(trees: Columns, words: Words, rules: str) -> np.ndarray:
    start, end, label, edge = _nodes(trees, words)
    phrases = len(start) - len(words.positions)
    children, offsets, parents = _families(start, end, phrases)
    parent = np.repeat(parents, np.diff(offsets))
    for word in start[children[end[children] > end[parent]]]:
        place = trees.places[ragged.owners(words.offsets)[word]]
        raise InputError(f"{place}: phrases cross; head rules need a tree")
    chosen = _head_children(label, edge, children, offsets, parents, rules)
    head_child = np.arange(len(start))
    head_child[parents] = children[offsets[:-1] + chosen]
    head_word = _fixed_points(head_child) - phrases
    dependent = children != head_child[parent]
    heads = np.full(len(words.positions), -1)
    heads[head_word[children[dependent]]] = head_word[parent[dependent]]
    return np.maximum(heads - np.repeat(words.offsets[:-1], words.lengths), -1)


def _nodes(
    trees: Columns, words: Words
) -> tuple[np.ndarray, np.ndarray, Strings, Strings]:
    """The start, end, label and edge of each sentence, then phrase, then word."""
    phrases, kept = words.among(trees.phrases), words.indices
    filled, full = phrases.start < phrases.end, words.lengths > 0
    first = np.repeat(words.offsets[:-1], np.diff(phrases.offsets))
    each, blank = np.arange(len(kept)), columns.constant("", full.sum())
    labels = phrases.label.rewrite(tokens.bare), trees.tags.rewrite(tokens.stem)
    functions = phrases.suffix.rewrite(lambda suffix: suffix[1:])
    return (
        np.r_[words.offsets[:-1][full], (first + phrases.start)[filled], each],
        np.r_[words.offsets[1:][full], (first + phrases.end)[filled], each + 1],
        columns.join([blank, labels[0].take(filled), labels[1].take(kept)]),
        columns.join([blank, functions.take(filled), trees.edges.take(kept)]),
    )


def _families(
    start: np.ndarray, end: np.ndarray, phrases: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows of siblings, their offsets and their parents; the first nodes are phrases.

    Sorting a preorder by depth puts siblings side by side, in their parents' order.
    """
    size = end.max(initial=0) + 1
    preorder = np.argsort(start * size - end, kind="stable")
    closed = np.cumsum(np.bincount(end, minlength=size))
    depth = np.arange(len(start)) - closed[start[preorder]]
    below = np.argsort(depth, kind="stable")[np.count_nonzero(depth == 0) :]
    before = preorder[below - 1]
    firsts = np.flatnonzero(before < phrases)
    return preorder[below], np.append(firsts, len(below)), before[firsts]


def _head_children(
    label: Strings,
    edge: Strings,
    children: np.ndarray,
    offsets: np.ndarray,
    parents: np.ndarray,
    rules: str,
) -> np.ndarray:
    """Which of each parent's children is its head. Each production is judged once."""
    edges = edge.ids[children] if rules == "negra" else np.zeros_like(children)
    above = np.repeat(label.ids[parents], np.diff(offsets))
    rows = ragged.Rows(np.stack([above, label.ids[children], edges], axis=1), offsets)
    branching, chosen = rows.lengths > 1, np.zeros(len(parents), int)
    number, productions = rows.take(branching).distinct()
    labels, edge_labels = label.table.tolist(), edge.table.tolist()
    found = [
        head_rules.head_child(
            labels[production[0][0]],
            [labels[child] for _, child, _ in production],
            rules=rules,
            edges=[edge_labels[each] for _, _, each in production],
        )
        for production in productions
    ]
    chosen[branching] = np.array(found, int)[number]
    return chosen


def _fixed_points(step: np.ndarray) -> np.ndarray:
    """Where following `step` ends from each index, or a place on the cycle it joins."""
    for _ in range(len(step).bit_length()):
        step, before = step[step], step
        if np.array_equal(step, before):
            break
    return step


def _first_in_cycle(step: np.ndarray, start: int) -> int:
    cycle = [start]
    while step[cycle[-1]] != start:
        cycle.append(step[cycle[-1]])
    return int(min(cycle))
