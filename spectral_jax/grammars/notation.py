"""NLTK's notation for PCFGs, in which a line is `NP -> Det N [0.8] | 'she' [0.2]`."""

import collections
import re
from collections.abc import Iterator

import numpy as np

from spectral_jax.corpus import lines
from spectral_jax.errors import InputError
from spectral_jax.grammars import rules
from spectral_jax.grammars.rules import NONE, PCFG, Terminal

_NAME = r"[\w/](?:(?!->)[\w/^<>-])*"
_TOKEN = re.compile(
    rf"""(?P<symbol>{_NAME})|(?P<word>'[^']*'|"[^"]*")|(?P<arrow>->)|(?P<bar>\|)"""
    r"|\[\s*(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*\]"
    r"|(?P<other>\S+)"
)
_COMMENT = re.compile(r"""('[^']*'|"[^"]*")|#.*""")
"""A comment, or in its group a word, whose `#` begins none."""
_TOLERANCE = 0.01
"""How far from 1 NLTK lets the probabilities of a symbol's rules sum."""
_LONGEST_RULE = 200


def read(path: str, encoding: str = "utf-8") -> PCFG:
    """The grammar in a file, with each symbol's rules scaled to sum to exactly 1."""
    found: dict[tuple, float] = collections.defaultdict(float)
    start, defined, used = None, dict[str, str](), dict[str, str]()
    for place, line in _joined_lines(path, encoding):
        if directive := re.fullmatch(rf"%\s*start\s+({_NAME})", line):
            used.setdefault(start := directive[1], place)
            continue
        for rule, probability in _rules(place, line):
            found[rule] += probability
            defined.setdefault(rule[0], place)
            used |= {x: place for x in rule if isinstance(x, str) and x not in used}
    if not found:
        raise InputError(f"{path}: no rules; write lines such as S -> 'a' S [0.5]")
    for name in (each for each in used if each not in defined):
        raise InputError(
            f"{used[name]}: {name} has no rules; if it is a word, put it in quotes"
        )
    pcfg = rules.binarise(found, start or next(iter(defined)))
    totals, ends = pcfg.sums(pcfg.rules.probability), pcfg.sums(rules.productive(pcfg))
    for name, total in zip(pcfg.symbols, totals):
        if round(abs(total - 1), 9) > _TOLERANCE:
            raise InputError(
                f"{defined[name]}: the rules of {name} sum to {total:.4g}, and not to 1"
            )
    # The last, since a grammar's later symbols are usually the earlier ones' parts.
    for name in reversed([x for x, n in zip(pcfg.symbols, ends) if x and not n]):
        raise InputError(
            f"{defined[name]}: {name} never ends in words; give it a rule that does"
        )
    return pcfg.normalised(pcfg.rules.probability)


def _joined_lines(path: str, encoding: str) -> Iterator[tuple[str, str]]:
    """The lines without comments, each with any that a final backslash joins to it."""
    begun, place = "", ""
    for place, line in lines.read(path, encoding):
        begun += _COMMENT.sub(r"\1", line).strip()
        if begun.endswith("\\"):
            begun = begun[:-1] + " "
        elif begun:
            yield place, begun
            begun = ""
    if begun:
        yield place, begun


def _rules(place: str, line: str) -> Iterator[tuple[tuple, float]]:
    """A line's rules, as `(parent, *children)`, with their probabilities."""
    tokens = [(m.lastgroup, m[str(m.lastgroup)]) for m in _TOKEN.finditer(line)]
    if [kind for kind, _ in tokens[:2]] != ["symbol", "arrow"]:
        raise InputError(f"{place}: expected a symbol and ->, as in S -> NP VP [1.0]")
    rule: list = [parent := tokens[0][1]]
    probability = None
    for kind, text in [*tokens[2:], ("bar", "|")]:
        if kind == "bar":
            if probability is None:
                raise InputError(f"{place}: a rule has no probability, such as [0.5]")
            if not 1 < len(rule) <= 1 + _LONGEST_RULE:
                raise InputError(f"{place}: a rule needs 1 to {_LONGEST_RULE} children")
            yield tuple(rule), probability
            rule, probability = [parent], None
        elif probability is not None:
            raise InputError(f"{place}: expected | or a new line before {text}")
        elif kind == "number":
            probability = float(text)
        elif kind == "symbol" or (kind == "word" and text[1:-1][:1].strip()):
            rule.append(text if kind == "symbol" else Terminal(text[1:-1]))
        else:
            raise InputError(
                f"{place}: {text[:40]} is not a symbol, a 'word' in straight quotes "
                "or a probability such as [0.5]"
            )


def spelled(pcfg: PCFG, chosen: np.ndarray) -> Iterator[str]:
    """Some rules, by number, as they were before binarising: `NP -> 'the' N`."""
    parent, left, right, _ = pcfg.rules
    names = [
        *pcfg.symbols,
        *(f'"{w}"' if "'" in w else f"'{w}'" for w in pcfg.terminals),
    ]
    only_rule = np.zeros(len(pcfg.symbols), int)
    only_rule[parent] = np.arange(len(parent))

    def children(rule: int) -> str:
        own = (each for each in (left[rule], right[rule]) if each != NONE)
        return " ".join(names[each] or children(only_rule[each]) for each in own)

    return (f"{names[parent[rule]]} -> {children(rule)}" for rule in chosen)


def write(pcfg: PCFG) -> str:
    """The grammar's text: each symbol's rules together, the likeliest first."""
    parent, _, _, probability = pcfg.rules
    order = np.lexsort((-probability, parent))
    order = order[np.array(pcfg.symbols, bool)[parent[order]]]
    # NLTK reads no exponents.
    numbers = (
        np.format_float_positional(each, 7, fractional=False, trim="0")
        for each in probability[order]
    )
    return "".join(f"{r} [{p}]\n" for r, p in zip(spelled(pcfg, order), numbers))
