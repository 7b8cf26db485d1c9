"""Reads bracketed trees: Penn, Chinese Treebank and CorpusSearch files.

Every atom becomes a label, a word, or one of the non-words that `labels` lists. What
fits none of these is refused.
"""

import itertools
import operator
import re
from typing import NamedTuple, TypeVar

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Phrases, Strings, ragged
from spectral_jax.corpus import blocks, brackets, labels, nesting
from spectral_jax.corpus.blocks import Block
from spectral_jax.sentence import WRAPPERS

_CGEL = re.compile(rb':[A-Z][\w+/-]*\s+\(|:t\s+"')
_OTHER_LAYOUTS = {
    "words with layers, as in {turkish=Kuşlar}{english=Birds}": re.compile(
        rb"\{\w+=[^{}\n]*\}\{\w+="
    ),
    "morphemes joined by +": re.compile(rb"/[A-Z]+ \+ [^\s()]+/[A-Z]+[\s)]"),
    "word/TAG leaves": re.compile(rb"/(?<=[a-z\x80-\xff]/)[A-Z]+ [^\s()]+/[A-Z]+\)"),
}
_EXPORT_ADVICE = "export Penn-style trees, with (TAG word) leaves"


class _Text(NamedTuple):
    """A block with its tokens."""

    block: Block
    tokens: nesting.Lexemes

    def strings(self, at: np.ndarray) -> Strings:
        starts, ends = self.tokens.start[at], self.tokens.end[at]
        return self.block.strings(starts, ends, brackets.unescape)

    def quote(self, first: np.integer, last: np.integer) -> str:
        text = self.block.data[self.tokens.start[first] : self.tokens.end[last]]
        return " ".join(text.decode().split())[:80]

    def fault(self, at: np.integer, message: str) -> blocks.Fault:
        return blocks.Fault(self.block.line_of(self.tokens.start[at]), message)

    def before(self, at: np.ndarray) -> np.ndarray:
        """For each token, how many of the tokens `at` come no later."""
        edges = np.diff(at, prepend=0, append=len(self.tokens.step))
        return np.repeat(np.arange(len(edges), dtype=np.int32), edges)


class _Nodes(NamedTuple):
    """Pairs of brackets in the order they open; `open` and `close` index tokens."""

    open: np.ndarray
    close: np.ndarray
    tree: np.ndarray
    is_root: np.ndarray
    label: Strings
    roles: np.ndarray

    def having(self, role: int) -> np.ndarray:
        return self.roles & role != 0

    def innermost(self) -> np.ndarray:
        return np.append(self.open[1:] > self.close[:-1], True)

    def per_tree(self, nodes: np.ndarray) -> np.ndarray:
        """How many of some nodes each tree has."""
        return np.bincount(self.tree[nodes], minlength=self.tree[-1] + 1)

    def cover(self, mask: np.ndarray, at: np.ndarray) -> np.ndarray:
        """Which of some tokens, in order, lie within the nodes under `mask`."""
        ranges = np.searchsorted(at, [self.open[mask], self.close[mask]])
        starts, ends = (np.bincount(each, minlength=len(at) + 1) for each in ranges)
        return np.cumsum(starts - ends)[:-1] > 0


class _Words(NamedTuple):
    """Atoms that are not labels, each with the node that opened last before it."""

    at: np.ndarray
    text: Strings
    node: np.ndarray
    inside: np.ndarray
    """Whether that node holds the atom, and no other node."""
    tagged: np.ndarray
    """Whether it holds nothing else at all."""


_Table = TypeVar("_Table", _Nodes, _Words)


def read(
    block: Block,
    *,
    labelled: bool = True,
    tagged: bool = True,
    corpus_search: bool = False,
) -> tuple[Columns, int]:
    """The trees of a block, without non-words and the phrases that they leave empty.

    CorpusSearch marks empty elements by their spelling alone (`*pro*`, `0`). A tree
    with an `ID` node is read so, even if that is not asked for. Unless `tagged`, every
    node but `(_ word)` is a phrase, and every atom but a label is a word.
    """
    tokens, used = nesting.whole_trees(block, labelled)
    if not len(tokens.step):
        return columns.of([]), used
    text = _Text(block, tokens)
    nodes, at = _nodes(text, labelled)
    if not (labelled and tagged):
        _refuse_childless(text, nodes, at, np.zeros_like(nodes.is_root), labelled)
        words = _words(text, nodes, at)
        is_leaf = nodes.label.map(brackets.NO_TAG.__eq__, bool)[words.node]
        words = words._replace(tagged=words.tagged & is_leaf)
        return _sentences(text, nodes, words), used
    for layout, sign in _OTHER_LAYOUTS.items():
        if found := sign.search(block.data, tokens.start[0], tokens.end[-1]):
            why = f"this tree has {layout}; {_EXPORT_ADVICE}"
            raise blocks.Fault(block.line_of(found.start()), why)
    identifiers = _identifiers(nodes, corpus_search)
    by_spelling = (nodes.per_tree(identifiers) > 0) | corpus_search
    with_features = nodes.per_tree(nodes.having(labels.FEATURE)) > 0
    notes = nodes.having(labels.NOTE) | identifiers
    notes |= _asides(text, nodes, at, notes, by_spelling, with_features)
    _refuse_childless(text, nodes, at, notes, True)
    _refuse_filled(text, nodes, notes)
    if notes.any() or with_features.any():
        at = at[~nodes.cover(notes, at)]
        hidden = nodes.cover(notes, nodes.open) | nodes.having(labels.ORTHO)
        nodes = _where(~hidden | nodes.is_root, nodes)
    words = _words(text, nodes, at)
    words = _where(~_is_empty(text, nodes, words, by_spelling), words)
    if not words.tagged.all():
        _refuse_lemmas(text, nodes, words)
        words = _with_long_leaves(text, nodes, words, with_features)
    return _sentences(text, nodes, words), used


def _nodes(text: _Text, labelled: bool) -> tuple[_Nodes, np.ndarray]:
    """The nodes, and the atoms that are not their labels."""
    step, start, end = text.tokens
    at = np.flatnonzero(step != 0)
    steps = step[at]
    depth = np.cumsum(steps, dtype=np.int32)
    opening = np.flatnonzero(steps > 0)
    opens, is_root = at[opening], depth[opening] == 1
    closes = at[nesting.partners(depth + (steps < 0))[opening]]
    is_label = np.append(False, step[:-1] > 0) & (step == 0) & labelled
    first = start[1:][opens]
    label = text.block.strings(
        first, np.where(is_label[1:][opens], end[1:][opens], first)
    )
    tree = np.cumsum(is_root, dtype=np.int32) - 1
    roles = label.map(labels.roles, np.uint8)
    nodes = _Nodes(opens, closes, tree, is_root, label, roles)
    return nodes, np.flatnonzero((step == 0) & ~is_label)


def _identifiers(nodes: _Nodes, corpus_search: bool) -> np.ndarray:
    """The `ID` leaves that name a tree: it is then their last or first child."""
    mask = nodes.having(labels.ID) & nodes.innermost()
    at = np.flatnonzero(mask)
    root = np.flatnonzero(nodes.is_root)[nodes.tree[at]]
    naming = nodes.close[at] + 1 == nodes.close[root]
    naming |= nodes.open[at] - 1 == nodes.open[root]
    mask[at] = (nodes.per_tree(at[naming]) > 0)[nodes.tree[at]] | corpus_search
    return mask


def _asides(
    text: _Text,
    nodes: _Nodes,
    at: np.ndarray,
    notes: np.ndarray,
    by_spelling: np.ndarray,
    with_features: np.ndarray,
) -> np.ndarray:
    """The `META` nodes that stand beside the text. Those of a Penn tree hold words."""
    meta = nodes.having(labels.META)
    if not meta.any():
        return meta
    others = at[~nodes.cover(meta | notes, at)]
    others = others[text.strings(others).map(labels.empty_by_word, np.uint8) == 0]
    has_text = nodes.per_tree(np.searchsorted(nodes.open, others) - 1) > 0
    return meta & (with_features | by_spelling & has_text)[nodes.tree]


def _refuse_childless(
    text: _Text, nodes: _Nodes, at: np.ndarray, notes: np.ndarray, labelled: bool
) -> None:
    """Refuses brackets around a label alone, unless the tree has no words."""
    size = nodes.close - nodes.open - 1
    short = np.flatnonzero(size <= labelled)
    if not len(short):
        return
    wordless = nodes.per_tree(np.searchsorted(nodes.open, at) - 1) == 0
    wrapper = nodes.label.map(WRAPPERS.__contains__, bool)
    fine = nodes.cover(notes, nodes.open) | wordless[nodes.tree] & wrapper
    for i in short[~fine[short]]:
        quoted = text.quote(nodes.open[i], nodes.close[i])
        if not (nodes.is_root[i] and brackets.WORDLESS.fullmatch(quoted)):
            raise text.fault(
                nodes.open[i],
                f"the node {quoted} has no child; write a leaf as (TAG word), and "
                f"{nesting.ESCAPE_ADVICE}",
            )


def _refuse_filled(text: _Text, nodes: _Nodes, notes: np.ndarray) -> None:
    """Refuses an empty element of several atoms, which would hide real words."""
    filled = np.flatnonzero(nodes.having(labels.EMPTY) & (nodes.close > nodes.open + 3))
    for i in filled[~nodes.cover(notes, nodes.open[filled])]:
        raise text.fault(
            nodes.open[i],
            f"the empty element {text.quote(nodes.open[i], nodes.close[i])} holds more "
            "than a trace; close its bracket",
        )


def _words(text: _Text, nodes: _Nodes, at: np.ndarray) -> _Words:
    node = text.before(nodes.open)[at].astype(np.intp) - 1
    inside = nodes.innermost()[node] & (at < nodes.close[node])
    shared = np.append(inside[1:] & (node[1:] == node[:-1]), False)[: len(at)]
    tagged = inside & ~shared & ~np.roll(shared, 1)
    return _Words(at, text.strings(at), node, inside, tagged)


def _is_empty(
    text: _Text, nodes: _Nodes, words: _Words, by_spelling: np.ndarray
) -> np.ndarray:
    empty = words.inside & nodes.having(labels.EMPTY)[words.node]
    initial = text.block.codes[text.tokens.start[words.at]]
    odd = np.flatnonzero(np.isin(initial, list(labels.EMPTY_INITIALS)) & ~empty)
    label = nodes.label.take(words.node[odd]).where(words.tagged[odd])
    kinds = words.text.take(odd).map(labels.empty_by_word, np.uint8)
    kinds &= label.map(labels.empty_by_label, np.uint8)
    kinds[~by_spelling[nodes.tree[words.node[odd]]]] &= labels.IN_ANY_TREE
    empty[odd] |= kinds != 0
    zero = odd[words.text.take(odd).map("0".__eq__, bool)]
    if len(zero):
        empty[zero] |= _is_null_complementiser(nodes, words.at[zero], words.node[zero])
    return empty


def _is_null_complementiser(
    nodes: _Nodes, at: np.ndarray, node: np.ndarray
) -> np.ndarray:
    """Which untagged `0`s open an `SBAR`, or precede a clause and are in no `NP`.

    A tree without a treebank's phrases is one of symbols, such as `(S 0 (S 0 1) 1)`.
    """

    def is_a(which: np.ndarray | slice, *names: str) -> np.ndarray:
        return nodes.label.take(which).map(lambda n: labels.parts(n)[0] in names, bool)

    opens_sbar = is_a(node, "SBAR", "CP") & (at == nodes.open[node] + 2)
    after = np.minimum(node + 1, len(nodes.open) - 1)
    before_clause = is_a(after, "S", "SQ", "SINV", "IP") & (nodes.open[after] == at + 1)
    is_number = is_a(node, "NP", "QP") & (at < nodes.close[node])
    of_language = nodes.per_tree(is_a(slice(None), "VP", "NP", "SBAR")) > 0
    return opens_sbar | before_clause & ~is_number & of_language[nodes.tree[node]]


def _refuse_lemmas(text: _Text, nodes: _Nodes, words: _Words) -> None:
    """Refuses a tree if half its leaves hold two atoms that begin alike."""
    initials = words.text.rewrite(lambda word: word[:2].casefold()).ids
    is_pair = words.inside & (nodes.close - nodes.open == 4)[words.node]
    is_pair &= ~nodes.having(labels.PHRASE)[words.node]
    alike = (np.diff(words.node) == 0) & (np.diff(initials) == 0)
    pairs = words.node[:-1][is_pair[:-1] & alike]
    many = nodes.per_tree(pairs) >= np.maximum(2, nodes.per_tree(words.node) / 4)
    for i in pairs[many[nodes.tree[pairs]]]:
        quoted = text.quote(nodes.open[i], nodes.close[i])
        why = f"{quoted} looks like (TAG word lemma); {_EXPORT_ADVICE}"
        raise text.fault(nodes.open[i], why)


def _with_long_leaves(
    text: _Text, nodes: _Nodes, words: _Words, with_features: np.ndarray
) -> _Words:
    """The words with `(NNP New York)` as one. Refuses untagged words among tagged.

    A tree with few tags or none stays as it is, and is then untagged.
    """
    at, node, tree = words.at, words.node, nodes.tree[words.node]
    for i in at[~words.tagged & words.text.map(lambda word: word[0] == ":", bool)]:
        if _CGEL.match(text.block.data, text.tokens.start[i]):
            why = f"is CGELBank's notation; {_EXPORT_ADVICE}"
            raise text.fault(i, f"{text.quote(i, i)} {why}")
    key = nodes.tree.astype(np.int64) * len(nodes.label.table) + nodes.label.ids
    is_tag = ~nodes.having(labels.PHRASE) & ~np.isin(key, key[~nodes.innermost()])
    is_tag &= nodes.label.map(brackets.NO_TAG.__ne__, bool)
    long = words.inside & ~words.tagged & is_tag[node]
    first = long & (np.diff(node, prepend=-1) != 0)
    leaves = nodes.per_tree(node[words.tagged & is_tag[node]])
    long_leaves = nodes.per_tree(node[first])
    loose = nodes.per_tree(node[~words.tagged & ~long])
    untagged = nodes.per_tree(node[~words.tagged])
    joins = (loose == 0) & ((leaves > long_leaves) | with_features)
    unclear = ~joins & ((leaves > untagged) | (loose == 0) & (leaves > 0))
    to_blame = unclear[tree] & ~words.tagged & ~(long & (loose > 0)[tree])
    for i in np.flatnonzero(to_blame):
        leaf = nodes.open[node[i]], nodes.close[node[i]]
        quoted = text.quote(*leaf if words.inside[i] else (at[i], at[i]))
        raise text.fault(
            at[i],
            f"{quoted} is no (TAG word) leaf, though this tree has tags; tag each "
            "word, or write a space in one as -SPC-",
        )
    long &= joins[tree]
    pieces = zip(node[long].tolist(), words.text.take(long).tolist())
    groups = itertools.groupby(pieces, operator.itemgetter(0))
    joined = columns.intern(" ".join(word for _, word in group) for _, group in groups)
    index = np.arange(len(at))
    index[first & long] = len(at) + np.arange(len(joined.ids))
    every = columns.join([words.text, joined]).take(index)
    return _where(first | ~long, words._replace(text=every, tagged=words.tagged | long))


def _sentences(text: _Text, nodes: _Nodes, words: _Words) -> Columns:
    offsets = ragged.offsets_of(nodes.per_tree(words.node))
    tags = nodes.label.take(words.node).compact().rewrite(labels.unescape)
    untagged = ~words.tagged | tags.map(brackets.NO_TAG.__eq__, bool)
    roots = text.tokens.start[nodes.open[nodes.is_root]]
    sentences = columns.make(
        offsets,
        words.text,
        text.block.places(text.block.line_of(roots)),
        tree=_phrases(text, nodes, words, offsets),
    )
    return sentences.with_some("tags", tags, nodes.per_tree(words.node[untagged]) == 0)


def _phrases(text: _Text, nodes: _Nodes, words: _Words, offsets: np.ndarray) -> Phrases:
    """The phrases: each root, and the nodes that hold words and are not tags."""
    is_phrase = ~nodes.having(labels.NOTE | labels.EMPTY) | ~nodes.is_root
    is_phrase[words.node[words.tagged]] = False
    at, before = np.flatnonzero(is_phrase | nodes.is_root), text.before(words.at)
    start, end = before[nodes.open[at]], before[nodes.close[at]]
    kept = np.flatnonzero((start < end) | nodes.is_root[at])
    at = at[kept]
    first = offsets.astype(np.int32)[nodes.tree[at]]
    names = nodes.label.take(at).where(is_phrase[at])
    return Phrases(
        ragged.offsets_of(nodes.per_tree(at)),
        names.rewrite(lambda name: labels.parts(name)[0]),
        start[kept] - first,
        end[kept] - first,
        names.rewrite(lambda name: labels.parts(name)[1]),
    )


def _where(mask: np.ndarray, table: _Table) -> _Table:
    at = np.flatnonzero(mask)
    return type(table)(*(field.take(at) for field in table))  # type: ignore[arg-type]
