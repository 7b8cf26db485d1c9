"""What the labels of bracketed treebanks mean, and which leaves are not words."""

import functools
import re

from spectral_jax.sentence import WRAPPERS

_CATEGORY = (
    r"(?:(?:WH?)?(?:N|V|P|A|Q|X|ADJ|ADV|NUM|CONJ)P|[IC]P|S|SBARQ?|SINV|SQ|NML|NX|UCP"
    r"|PRN|FRAG|QTP|RRC|NAC)"
)
_SUFFIX = r"[-=;].*"
_ROLES = (
    r"CODE|METADATA|LEMMA|lemma|exp_seg|exp_abbrev",
    r"(?:ALT-)?ORTHO",
    r"META",
    r"(?:ALT-)?ORTHO|LEMMA|lemma|ID-[A-Z]+",
    r"ID",
    r"-NONE-.*|-DFL-",
    rf"(?:{_CATEGORY}|X|NT|PRT|INTJ|LST|SMAIN|{'|'.join(WRAPPERS)})(?:{_SUFFIX})?",
)
(
    NOTE,  # Nothing under it is text.
    ORTHO,  # It holds the word of the node above.
    META,  # It holds a heading, or else something that stands beside the text.
    FEATURE,  # Its tree keeps features or identifiers in nodes of their own.
    ID,  # It may name a CorpusSearch tree.
    EMPTY,  # Its leaf is an empty element, however that is spelled.
    PHRASE,  # It is a phrase's label, so it does not show that a tree has tags.
) = (1 << bit for bit in range(len(_ROLES)))

_STARRED = r"\*(?![LR]RB\*).*\*(?:-.*)?"
_COMMENT = r"\{[A-Z]+:.*\}"
_SIGNS = r"(?:[A-Z]*NUM|CD|CARD|SYM|LS|FW|PU|PUNCT?|PON[A-Z]*)(?![A-Z])"
_EMPTY_LEAVES = (
    # In any tree. The label is "" for an atom that is not alone in its brackets.
    (
        rf"|{_CATEGORY}(?:{_SUFFIX})?",
        rf"\*(?:T|PRO|ICH|EXP|RNR|PPA|NOT|OP|U|\?)\*|\*(?:\w+\*)?-\d+|{_COMMENT}",
    ),
    (r"", r"\*(?:pro|exp|con|arb)\*"),
    (rf"{_CATEGORY}{_SUFFIX}", _STARRED),
    (rf"NP|{_CATEGORY}{_SUFFIX}", r"\*"),
    (r"WH[A-Z]+P.*", r"0"),
    # In CorpusSearch trees.
    (r".*", rf"{_STARRED}|\*-\d+|{_COMMENT}"),
    (rf"(?!{_SIGNS}).+", r"0|\*"),
)
EMPTY_INITIALS = b"*0{"
"""The bytes with which those words begin."""
IN_ANY_TREE = 0b11111
"""The kinds of empty leaf that are recognised outside CorpusSearch trees too."""

_LABEL = re.compile(r"(NT-\d+|-[^-]+-|.[^-=;]*|)(.*)", re.DOTALL)


@functools.lru_cache(maxsize=1 << 14)
def roles(label: str) -> int:
    """A label's roles, as a sum of the flags from `NOTE` to `PHRASE`."""
    return _matching(_ROLES, label.strip())


@functools.lru_cache(maxsize=1 << 14)
def empty_by_label(label: str) -> int:
    """The kinds of empty leaf that may have this label, one bit for each."""
    return _matching(tuple(pattern for pattern, _ in _EMPTY_LEAVES), label)


@functools.lru_cache(maxsize=1 << 14)
def empty_by_word(word: str) -> int:
    """The kinds of empty leaf that are spelled so. Label and word must both fit.

    >>> [bool(empty_by_label(each) & empty_by_word("0")) for each in ("C", "NUM-N")]
    [True, False]
    """
    return _matching(tuple(pattern for _, pattern in _EMPTY_LEAVES), word)


@functools.lru_cache(maxsize=1 << 14)
def parts(label: str) -> tuple[str, str]:
    """A phrase's label and its suffix: `NP` and `-SBJ-2`."""
    match = _LABEL.fullmatch(unescape(label.strip()))
    assert match
    return match[1], match[2]


def escape(label: str) -> str:
    """The label, within hyphens if it would hide a real word: `-CODE-`."""
    return f"-{label}-" if roles(label) & (NOTE | ORTHO | ID | EMPTY) else label


def unescape(label: str) -> str:
    """The label as it was before `escape`."""
    return label[1:-1] if label[:1] == "-" and escape(label[1:-1]) == label else label


def _matching(patterns: tuple[str, ...], text: str) -> int:
    return sum(1 << i for i, each in enumerate(patterns) if re.fullmatch(each, text))
