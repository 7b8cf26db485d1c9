"""What a token is, however its corpus spells it: brackets, punctuation, quotes, tags.

Each function judges one type. Apply it to a corpus with `Strings.map` or `rewrite`.
Whether a token is punctuation also depends on its tag, for which see `tagsets`.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import numpy as np

_ESCAPED = re.compile(r"[-*]([LR][RSC]B)[-*]|\A[-*]?([LR]BKT)[-*]?\Z", re.IGNORECASE)
_BRACKETS = dict(
    zip(["LRB", "RRB", "LSB", "RSB", "LCB", "RCB", "LBKT", "RBKT"], "()[]{}()")
)
_DECORATION = re.compile(r"(?<=.)(#|-<).*", re.DOTALL)
_FUNCTION = re.compile(r"(?<=.)[-=].+", re.DOTALL)

_READ_ALOUD = set("%‰&§@％＆")
_NAME = re.compile(r"(?:[-*%_]|yy)?([A-Za-z]+)[-*%_]?")
_NAMED = {
    name: mark
    for mark, names in {
        ".": "EOS PERIOD FULLSTOP STOP DOT",
        ",": "COMMA CM",
        ":": "COLON CLN",
        ";": "SEMICOLON SEMI SCLN",
        "!": "EXCL",
        "?": "QUESTION QUEST QM",
        "—": "DASH",
        "…": "ELLIPSIS ELPS",
        '"': "QUOTE QUOT",
        "(": "LPAREN LPAR LRB",
        ")": "RPAREN RPAR RRB",
    }.items()
    for name in names.split()
}
_TYPED_QUOTES = {"``": "“", "''": "”", "`": "‘", "<<": "«", ">>": "»"}
_DOUBLE_QUOTES = ("``", "“", '"'), ("''", "”", '"')
_MARK = re.compile(r"[,;:.!?…()\[\]{}–—―、。，；：．！？（）【】،؛؟۔।॥]|--|\A-\Z")
_CLAUSE_BREAK = re.compile(r"[,;:、，；：،؛](-.)?")

CLOSED_BY = {"„": "“”", "»": "«", "‘": "’'", "'": "’'", "‚": "‘’'"} | dict(
    zip('([{（【《「『“«‹"', ')]}）】》」』”»›"', strict=True)
)
"""Each opening bracket or quote, and the characters that may close it."""
_QUOTES = frozenset("\"'“”„‘’‚«»‹›「」『』《》")
SINGLE_QUOTES = frozenset("'‘’‚")
APOSTROPHES = frozenset("'’")
CLITICS = frozenset({"'s", "’s", "'", "’", "n't", "n’t"})
"""Folded words that are written as part of the word before them."""

_MARK_AND_QUOTE = re.compile(r"[,;.!?]+['’]-*")
_BEFORE_APOSTROPHE = re.compile(r".*[s\d]|[cdjlmnot]|qu")
_AFTER_APOSTROPHE = frozenset({"s", "t", "d", "m", "re", "ve", "ll"})
_BEFORE_VERB = re.compile(r"it|s?he|that|t?here|wh(at|o|ere|en|y)|how|let")


def unescaped(word: str) -> str:
    """The word with its brackets as characters.

    >>> [unescaped(word) for word in ["-LRB-", "*RRB*", "-lsb-", "LBKT", "a-RRB-"]]
    ['(', ')', '[', '(', 'a)']
    """
    return _ESCAPED.sub(_bracket, word) if "B" in word or "b" in word else word


def folded(word: str) -> str:
    """The word as unsupervised models and embeddings see it: unescaped, lower case."""
    return unescaped(word).lower()


def bare(tag: str) -> str:
    """The tag without features or semantic roles.

    >>> [bare(tag) for tag in ["VVFIN##lem=sein##", "VBD-<V1>", "#", "-LRB-", "N-A"]]
    ['VVFIN', 'VBD', '#', '-LRB-', 'N-A']
    """
    return _DECORATION.sub("", tag)


def stem(tag: str) -> str:
    """The `bare` tag without a function either: `NN` for `NN-HD`."""
    return bare(tag) if tag.startswith("-") else _FUNCTION.sub("", bare(tag))


def standard_tag(tag: str) -> str:
    """One form for all spellings of a tag: `$(` for `$*LRB*` and `$-LRB-##_##`."""
    return unescaped(bare(tag))


def numbers(
    vocabulary: Sequence[str],
    types: Iterable[str],
    standard: Callable[[str], str] = unescaped,
) -> np.ndarray:
    """Each type's index in a model's vocabulary, or `len(vocabulary)` if it has none.

    Failing its own spelling, a type finds the first entry of the same standard form.
    Failing that, a double quote finds another spelling of itself: `''` finds `”`.

    >>> numbers(["owl", "*LRB*", "a", "a"], ["(", "-LRB-", "owl", "hen"]).tolist()
    [1, 1, 0, 4]
    """
    own = {entry: i for i, entry in enumerate(vocabulary)}
    alike = {standard(entry): i for entry, i in reversed(own.items())}
    unknown = len(vocabulary)
    for spellings in _DOUBLE_QUOTES:
        for known in (alike[each] for each in spellings if each in own):
            alike = dict.fromkeys(spellings[:2], known) | alike
    found = (own[t] if t in own else alike.get(standard(t), unknown) for t in types)
    return np.fromiter(found, np.int32)


def is_punctuation(word: str) -> bool:
    """Whether a token is all punctuation or currency signs, escaped or not.

    >>> [is_punctuation(word) for word in ["?!", "-LRB-", "``", "%", "n't"]]
    [True, True, True, False, False]
    """
    for character in unescaped(word):
        kind = unicodedata.category(character)
        silent = kind[0] == "P" and character not in _READ_ALOUD
        if not (silent or kind == "Sc" or character == "`"):
            return False
    return True


def symbol(word: str) -> str:
    """The characters that a token stands for, given that it is punctuation.

    >>> [symbol(word) for word in ["EOS", "%EXCL%", "<<", "``", "RBKT", ";"]]
    ['.', '!', '«', '“', ')', ';']
    """
    word = unescaped(word)
    if name := _NAME.fullmatch(word):
        return _NAMED.get(name[1].upper(), word)
    return _TYPED_QUOTES.get(word, word)


def is_hyphen(symbol: str, tag: str) -> bool:
    """Whether punctuation joins two words. A tag set with a tag for dashes tells."""
    ambiguous = stem(tag) in ("", "PUNCT") and symbol in ("-", "‐", "/")
    return ambiguous or stem(tag) == "HYPH" or symbol == "・"


def is_mark(symbol: str, tag: str) -> bool:
    """Whether punctuation separates phrases, as hyphens and quotes do not."""
    return bool(_MARK.search(symbol)) and not is_hyphen(symbol, tag)


def is_quote(symbol: str) -> bool:
    """Whether punctuation is a quotation mark of any kind."""
    return symbol in _QUOTES


def is_clause_break(symbol: str) -> bool:
    """Whether punctuation is a comma, semicolon or colon."""
    return bool(_CLAUSE_BREAK.fullmatch(symbol))


def delimiter(symbol: str) -> str:
    """The character by which punctuation may open or close a span.

    >>> [delimiter(symbol) for symbol in ["(", "),", ",'"]]
    ['(', ')', '’']
    """
    return "’" if _MARK_AND_QUOTE.fullmatch(symbol) else symbol[0]


def may_be_apostrophe(before: str, after: str) -> bool:
    """Whether a `'` between two folded words may be a part of them, and not a quote.

    >>> [may_be_apostrophe(*pair) for pair in [("owls", "nest"), ("saw", "a")]]
    [True, False]
    """
    return bool(_BEFORE_APOSTROPHE.fullmatch(before)) or after in _AFTER_APOSTROPHE


def contracts(word: str) -> bool:
    """Whether an `'s` after a folded word is a verb, which begins a phrase: `it 's`."""
    return bool(_BEFORE_VERB.fullmatch(word))


def _bracket(match: re.Match[str]) -> str:
    return _BRACKETS[(match[1] or match[2]).upper()]
