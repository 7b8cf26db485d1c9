"""Bracketed trees: Penn, Chinese Treebank and CorpusSearch files."""

import functools
import itertools
import re
import sys
from collections.abc import Iterator, Sequence

from spectral_jax.corpus import lines as text_lines
from spectral_jax.corpus.lines import SPACE, Lines
from spectral_jax.errors import InputError
from spectral_jax.sentence import Phrase, Sentence

NO_TAG = "_"
"""Written in place of the tags of an untagged sentence."""

_ESCAPES = {"(": "-LRB-", ")": "-RRB-", " ": "-SPC-"}
_ESCAPE = str.maketrans(dict.fromkeys(SPACE, "-SPC-") | _ESCAPES)
_TAG_ESCAPES = {"-NONE-": "--NONE--", "CODE": "-CODE-", "ID": "-ID-"}
"""On a real word, these tags would make a reader take it for an empty element."""
_TAG_UNESCAPES = {spelling: tag for tag, spelling in _TAG_ESCAPES.items()}

_ATOM, _GAP = f"[^(){SPACE}]", f"[{SPACE}]"
# A whole leaf; or an opening bracket with its label; or a closing one; or a bare word.
_LABELLED = re.compile(
    rf"\({_GAP}*+{_ATOM}*+(?:{_GAP}++{_ATOM}++{_GAP}*+\))?|\)|{_ATOM}++"
)
_UNLABELLED = re.compile(rf"[()]|{_ATOM}++")
_OPEN, _LEAF, _MAYBE_EMPTY, _BARE, _NOTHING = range(5)
_UNFINISHED = Phrase("", 0, 0)
_NEW_TREE = re.compile(r"\( ?\(|\((?:ROOT|TOP|VROOT)\b")
_MARKED_UP_TREE = re.compile(r"(\s*<[^<>]*>)+\s*(?=\()")
_END_TAGS = re.compile(r"(\s*</[^<>]*>)+\s*")
_WORD_AS_LABEL = re.compile(r"\(\s*+[a-z\x80-\U0010ffff]")
_WRAPPER = re.compile(r"\A\s*+\((?=\s*+\(\s*+[^\s()]++\s*+(\(|$))")
_LABEL_MISSING = re.compile(r"\(\s*+\(|\)\s*+[^\s()<]")
_LINES_CHECKED = 100
_LABEL = re.compile(r"(NT-\d+|-[^-]+-|.[^-=;]*|)(.*)", re.DOTALL)
_CORPUS_SEARCH_EMPTY = re.compile(r"0|\*(-\d+)?|\*(?![LR]RB\*).*\*(-.*)?")
_CORPUS_SEARCH_ID = re.compile(rf"\(ID{_GAP}+{_ATOM}+\){_GAP}*\)\s*$")


def read(lines: Lines, *, corpus_search: bool = False) -> Iterator[Sentence]:
    """Yields the trees of a file, without empty elements and the phrases they empty.

    CorpusSearch files mark empty elements by their spelling alone (`*pro*`, `0`). That
    reading starts at the first tree that ends with an `ID` node, if not asked for.
    """
    for place, text in _balanced(lines):
        if "(ID" in text and _CORPUS_SEARCH_ID.search(text):
            corpus_search = True
        yield from _trees(_LABELLED.findall(text), place, corpus_search)


def read_unlabelled(lines: Lines) -> Iterator[Sentence]:
    """Yields trees that are only brackets and words: `((barn owls) hunt)`."""
    for place, text in _balanced(lines, unlabelled=True):
        yield from _trees(_UNLABELLED.findall(text), place, corpus_search=False)


def unless_unlabelled(lines: Lines) -> Iterator[tuple[str, str]]:
    """Refuses to take `barn` and `hunt` for tags in `((barn owls) (hunt mice))`."""
    lines = iter(lines)
    for place, line in itertools.islice(lines, _LINES_CHECKED):
        tree = _WRAPPER.sub("", line) if line.lstrip().startswith("(") else ""
        if _WORD_AS_LABEL.search(tree) and _LABEL_MISSING.search(tree):
            raise InputError(
                f"{place}: this looks like brackets and words alone; give "
                "--format=unlabelled, or --format=brackets if it has labels"
            )
        yield place, line
    yield from lines


def write(sentence: Sentence) -> str:
    """One line with `(TAG word)` leaves; a sentence without a tree comes out flat.

    >>> write(Sentence(("owl(s)",), ("NNS",)))
    '(ROOT (NNS owl-LRB-s-RRB-))\\n'
    """
    n = len(sentence.words)
    tree = sentence.tree or (Phrase("ROOT", 0, n),)
    opening, closing = [""] * (n + 1), [0] * (n + 1)
    for phrase in tree:
        opening[phrase.start] += f"({escape(phrase.label + phrase.suffix)} "
        closing[phrase.end] += 1
    if n == 0:
        return opening[0].rstrip() + ")" * closing[0] + "\n"
    leaves = []
    for i, (word, tag) in enumerate(zip(sentence.words, tags_of(sentence))):
        # Other readers take a backslash before a bracket for an escape.
        guard = " " if word.endswith("\\") else ""
        leaf = f"({escape(_TAG_ESCAPES.get(tag, tag))} {escape(word)}{guard})"
        leaves.append(opening[i] + leaf + ")" * closing[i + 1])
    return " ".join(leaves) + "\n"


def tags_of(sentence: Sentence) -> Sequence[str]:
    """The tags of a sentence's leaves, which are all `NO_TAG` if it is untagged."""
    return sentence.tags or [NO_TAG] * len(sentence.words)


def escape(token: str) -> str:
    """Spells out the characters that would end a token."""
    return token.translate(_ESCAPE)


def unescape(token: str) -> str:
    """Undoes `escape`."""
    if "-" in token:
        for character, spelling in _ESCAPES.items():
            token = token.replace(spelling, character)
    return token


def _balanced(lines: Lines, unlabelled: bool = False) -> Iterator[tuple[str, str]]:
    """Joins lines until their brackets balance, and skips markup between trees."""
    pending: list[str] = []
    depth, first = 0, ""
    for place, line in lines:
        if not pending:
            if tree := _MARKED_UP_TREE.match(line):
                line = line[tree.end() :]
            elif not line.strip() or line.lstrip().startswith(("<", "*x*")):
                continue
            first = place
        elif not unlabelled and _NEW_TREE.match(line):
            break
        pending.append(line)
        depth += line.count("(") - line.count(")")
        if depth < 0:
            raise InputError(f"{place}: a closing bracket too many")
        if depth == 0:
            pending[-1] = _without_end_tags(line)
            yield first, "\n".join(pending)
            pending.clear()
    if pending:
        raise InputError(f"{first}: the tree that begins here lacks a closing bracket")


def _without_end_tags(line: str) -> str:
    tree, bracket, rest = line.rpartition(")")
    return tree + bracket if _END_TAGS.fullmatch(rest) else line


def _trees(tokens: list[str], place: str, corpus_search: bool) -> Iterator[Sentence]:
    words: list[str] = []
    tags: list[str] = []
    phrases: list[Phrase] = []
    unclosed: list[tuple[str, str, int, int]] = []
    for token in tokens:
        if token == ")" and unclosed:
            label, suffix, start, slot = unclosed.pop()
            if start < len(words) or not unclosed:
                phrases[slot] = Phrase(label, start, len(words), suffix)
            else:
                del phrases[slot:]
        else:
            kind, label, rest = _classify(token)
            if kind == _OPEN:
                unclosed.append((label, rest, len(words), len(phrases)))
                phrases.append(_UNFINISHED)
            elif kind == _BARE and not unclosed:
                raise InputError(
                    f"{place}: {token!r} stands outside any tree; if the file is not "
                    "bracketed, give its --format"
                )
            elif kind != _NOTHING and not (kind == _MAYBE_EMPTY and corpus_search):
                tags.append(label)
                words.append(rest)
        if not unclosed and not token.isspace():
            yield Sentence(
                tuple(words),
                None if NO_TAG in tags else tuple(tags),
                tree=tuple(phrases) or (Phrase("", 0, len(words)),),
                place=place,
            )
            words, tags, phrases = [], [], []


@functools.lru_cache(maxsize=1 << 17)
def _classify(token: str) -> tuple[int, str, str]:
    """A token's kind, with its label and suffix or its tag and word.

    The cache halves the time to read a treebank, and lets equal words share a string.
    """
    if not token.startswith("("):
        return _NOTHING if token.isspace() else _BARE, NO_TAG, unescape(token)
    if not token.endswith(")"):
        match = _LABEL.fullmatch(token[1:].strip())
        assert match
        return _OPEN, match[1], match[2]
    tag, word = text_lines.split(token[1:-1])
    if tag in ("-NONE-", "CODE"):
        return _NOTHING, tag, word
    marker = tag == "ID" or (tag != "NUM" and _CORPUS_SEARCH_EMPTY.fullmatch(word))
    tag = sys.intern(_TAG_UNESCAPES.get(tag, tag))
    return _MAYBE_EMPTY if marker else _LEAF, tag, unescape(word)
