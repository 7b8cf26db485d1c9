"""Running text, split into sentences and words by Unicode's rules, as ICU has them.

The rules here add what the Penn Treebank does otherwise. Most work by showing ICU a
copy of the text, of the same length, in which a letter hides a break.
"""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, ragged
from spectral_jax.corpus.blocks import Block
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence

_ABBREVIATIONS = """
    al approx apr aug bzw ca cf co corp dec dept dr eq etc feb fig figs inc jan jr ltd
    mr mrs ms mt nov nr oct ph.d pp prof sept sr st usw vgl vol vs
"""
_ABBREVIATION = re.compile(
    rf"(?<![\w.'’°])(?:[^\W\d_](?:\.[^\W\d_])+|[A-HJ-ZÀ-ÞΑ-ΩА-Я]"
    rf"|(?i:{'|'.join(map(re.escape, _ABBREVIATIONS.split()))}))\.(?!\.)"
)
_ABBREVIATED = re.compile(rf"{_ABBREVIATION.pattern}\s*\Z")
_PARAGRAPH_END = re.compile(r"\n\s*\n")
_EMPHASIS = re.compile(r"_(?<!\w_)_*|_+(?!\w)")
"""The underscores of `_very_`, but not that of `snake_case`."""
_SPACE_BEFORE_CLOSER = re.compile(r"\s(?<=[.?!…»›]\s)\s*(?=[»›”](?![\w…]))")
_OTHER_STOPS = re.compile("[\u037e\u0f0d-\u0f12\u17d4\u17d5]")
"""The Greek question mark, and the Tibetan and Khmer stops."""
_GREEK = re.compile("[\u0386-\u03ce\u1f00-\u1fff]")
_OPENERS = "「『（《〈【“‘"
_STOP = re.compile(r"\.(?<=[^\W\d_]{2}\.|.\s\.)\s+(?=\S)")
_STOP_AFTER_WORD = re.compile(
    r"\.(?<=[^\W\dA-Z]{5}\.)\s+(?=\S)|\.(?<=[^\W\dA-Z]{3}\.|\d{3}\.)\s+(?=[^\w\s]*\d)"
)
_LAST_STOP = re.compile(r"\.(?<!\.\.)(?=(?:[^\w.]|_)*+\Z)")
_SPACE_IN_NUMBER = re.compile(r"[\u00a0\u202f](?<=\d.)(?=\d)")

_UNBROKEN = re.compile(
    rf"\b\w++://\S*[\w/]|{_ABBREVIATION.pattern}|(?<=[\w\u0300-\u0dff])[-‐/@+=~\0](?=\w)"
    r"|(?<=\d):(?=\d)|(?<!\w)[-+.](?<![-.]{2})(?=\d)|(?<=\w)\.(?=[,;:]|\Z)|(?<=\w)\.(?=\w)"
    r"|(?<!\w)['’](?=s\b)"
)
_CLITIC = re.compile(
    r"(?i)(.+?)(n't|'(?:s|m|d|ll|re|ve))|(can)(not)|(gon|wan)(na)|(got)(ta)"
)
_RUNS = ".-`'_"

_STUCK = re.compile(r"[^\W\d]{2}[,;?!]\Z|[^\W\dA-Z]{4}\.\Z")
_SENTENCES_CHECKED = 1000


def read(block: Block) -> tuple[Columns, int]:
    """Sentences in the Penn Treebank's tokens; a blank line ends a paragraph."""
    text = block.data.decode()
    ends = [match.end() for match in _PARAGRAPH_END.finditer(text)]
    whole = ends[-1] if ends else 0
    spans = [
        (start + first, start + last)
        for start, end in itertools.pairwise([0, *ends, len(text)])
        for first, last in _sentences(_shown(text[start:end]))
    ]
    used = len(text)
    for _ in range(2):  # Text to come may move the last break, and the last end.
        if spans and spans[-1][0] >= whole and not block.last:
            used = spans.pop()[0]
    rows = [_words(text[start:end]) for start, end in spans]
    starts = [0, *(start for start, _ in spans)]
    lines = np.cumsum(list(map(text.count, itertools.repeat("\n"), starts, starts[1:])))
    sentences = columns.make(
        ragged.offsets_of(list(map(len, rows))),
        columns.intern(itertools.chain.from_iterable(rows)),
        block.places(lines),
    )
    return sentences, len(text[:used].encode())


def note_if_unsplit(sentences: Sequence[Sentence], run: Run) -> None:
    """Reports to `run` if a fifth of the first sentences have a word like `mice.`."""
    first = columns.of(sentences[:_SENTENCES_CHECKED])
    untagged = first.take(~(first.has["tags"] | first.has["tree"]))
    stuck = untagged.words.map(_STUCK.search, bool)
    if 5 * np.count_nonzero(ragged.totals(stuck, untagged.offsets)) > len(first):
        run.note("Punctuation is stuck to words here; --format=prose splits it off")


def _shown(paragraph: str) -> str:
    """A copy of equal length, in which Unicode's rules find the right sentences."""
    text = paragraph.replace("\n", " ")
    for joiner in _EMPHASIS, _SPACE_BEFORE_CLOSER:
        text = joiner.sub(lambda match: '"' * len(match[0]), text)
    if text.isascii():
        return text
    if ";" in text and 3 * len(_GREEK.findall(text)) > len(text):
        text = text.replace(";", "?")
    return _OTHER_STOPS.sub("?", text)


def _sentences(text: str) -> Iterator[tuple[int, int]]:
    """Yields the spans of a paragraph's sentences."""
    from icu4py import breakers

    end = len(text)
    start = at = end - len(text.lstrip())
    for segment in breakers.SentenceBreaker(text[start:], "und"):
        at += len(segment)
        # `"Why?" she asked`, `Alas! it was gone` and `Dr. Lee` go on.
        if at < end and (_is_small(text[at]) or _is_abbreviated(text, at)):
            continue
        cut = at - (at < end and text[at - 1] in _OPENERS and text[at - 2] in "。！？")
        # Unicode takes any stop before a small letter, even past a number, for an
        # abbreviation's. That is unlikely after a long word, and in a sentence that
        # began with a small letter.
        stops = _STOP if _is_small(text[start]) else _STOP_AFTER_WORD
        for stop in stops.finditer(text, start, cut):
            if not _is_abbreviated(text, stop.end()):
                yield start, stop.end()
                start = stop.end()
        if text[start:cut].strip():
            yield start, cut
        start = cut


def _is_small(letter: str) -> bool:
    """Whether a letter has a capital that would begin a sentence. Georgian has none."""
    return letter.islower() and letter.title() != letter


def _is_abbreviated(text: str, end: int) -> bool:
    return bool(_ABBREVIATED.search(text, max(0, end - 16), end))


def _words(sentence: str) -> list[str]:
    """A sentence's tokens."""
    if not sentence.isascii():
        sentence = _SPACE_IN_NUMBER.sub("\0", sentence)  # No input holds a NUL.
    words: list[str] = []
    for piece in _LAST_STOP.sub(" .", sentence).split():
        # A quote between spaces closes if one is open.
        closes = piece == '"' and words.count("``") > words.count("''")
        words += ("''",) if closes else _tokens(piece)
    return words


@functools.lru_cache(maxsize=1 << 16)
def _tokens(piece: str) -> tuple[str, ...]:
    from icu4py import breakers

    if piece.isascii() and piece.isalnum():
        words = [piece]
    else:
        shown = _EMPHASIS.sub(lambda match: "*" * len(match[0]), piece)
        shown = _UNBROKEN.sub(lambda match: "x" * len(match[0]), shown)
        ends = itertools.accumulate(map(len, breakers.WordBreaker(shown, "und")))
        words = [piece[start:end] for start, end in itertools.pairwise([0, *ends])]
    tokens: list[str] = []
    for i, word in enumerate(words):
        word = word.replace("\0", "\u00a0").replace("’", "'") if len(word) > 1 else word
        if word == '"':
            # After a dash, a quote opens in `said--"Go` and closes in `the miller--"`.
            may_open = tokens and tokens[-1][-1] in "([{<—–-`':"
            rest = "".join(words[i:])
            opens = not tokens or (may_open and any(map(str.isalnum, rest)))
            tokens.append("``" if opens else "''")
        elif (
            tokens
            and word in _RUNS
            and not tokens[-1].strip(word)
            and tokens[-1] != "''"
        ):
            tokens[-1] += word
        elif clitic := _CLITIC.fullmatch(word):
            tokens += filter(None, clitic.groups())
        else:
            tokens.append(word)
    return tuple(tokens)
