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
_UNDERLINED_STOP = re.compile(r"_(?<=[.?!]_)")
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
_RUNS = ".-`'"

_STUCK = re.compile(r"[^\W\d]{2}[,;?!]\Z|[^\W\dA-Z]{4}\.\Z")
_SENTENCES_CHECKED = 1000


def read(block: Block) -> tuple[Columns, int]:
    """Sentences in the Penn Treebank's tokens; a blank line ends a paragraph."""
    text = block.data.decode()
    ends = [match.end() for match in _PARAGRAPH_END.finditer(text)]
    whole = ends[-1] if ends else 0
    spans = [
        span
        for start, end in itertools.pairwise([0, *ends, len(text)])
        for span in _sentences(text, start, end)
    ]
    used = len(text)
    for _ in range(2):  # Text to come may move the last break, and the last end.
        if spans and spans[-1][0] >= whole and not block.last:
            used = spans.pop()[0]
    rows = [_pieces(text[start:end]) for start, end in spans]
    pieces = columns.intern(itertools.chain.from_iterable(rows))
    parts = list(map(_tokens, pieces.table))
    bounds, at = ragged.gather(ragged.offsets_of(list(map(len, parts))), pieces.ids)
    starts = [0, *(start for start, _ in spans)]
    lines = np.cumsum(list(map(text.count, itertools.repeat("\n"), starts, starts[1:])))
    sentences = columns.make(
        bounds[ragged.offsets_of(list(map(len, rows)))],
        columns.intern(itertools.chain.from_iterable(parts)).take(at),
        block.places(lines),
    )
    return sentences, len(text[:used].encode())


def note_if_unsplit(sentences: Sequence[Sentence], run: Run) -> None:
    """Speaks up if a fifth of the first sentences have an untagged `mice.` or such."""
    first = columns.of(sentences[:_SENTENCES_CHECKED])
    untagged = first.take(~first.has["tags"])
    stuck = untagged.words.map(_STUCK.search, bool)
    if 5 * np.count_nonzero(ragged.totals(stuck, untagged.offsets)) > len(first):
        run.note("Punctuation is stuck to words here; --format=prose splits it off")


def _sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The spans of a paragraph's sentences."""
    from icu4py import breakers

    paragraph = text[start:end].lstrip()
    shown = _UNDERLINED_STOP.sub('"', paragraph.replace("\n", " "))
    start = at = end - len(paragraph)
    for segment in breakers.SentenceBreaker(shown, "und"):
        at += len(segment)
        # `"Why?" she asked`, `Alas! it was gone` and `Dr. Lee` go on.
        if at < end and (text[at].islower() or _is_abbreviated(text, at)):
            continue
        cut = at - (at < end and text[at - 1] in _OPENERS and text[at - 2] in "。！？")
        # Unicode takes any stop before a small letter, even past a number, for an
        # abbreviation's. That is unlikely after a long word, and in a sentence that
        # began with a small letter.
        stops = _STOP if text[start].islower() else _STOP_AFTER_WORD
        for stop in stops.finditer(text, start, cut):
            if not _is_abbreviated(text, stop.end()):
                yield start, stop.end()
                start = stop.end()
        if text[start:cut].strip():
            yield start, cut
        start = cut


def _is_abbreviated(text: str, end: int) -> bool:
    return bool(_ABBREVIATED.search(text, max(0, end - 16), end))


def _pieces(sentence: str) -> list[str]:
    """What lies between spaces, once the final stop is set apart."""
    if not sentence.isascii():
        sentence = _SPACE_IN_NUMBER.sub("\0", sentence)  # No input holds a NUL.
    return _LAST_STOP.sub(" .", sentence).split()


@functools.lru_cache(maxsize=1 << 16)
def _tokens(piece: str) -> tuple[str, ...]:
    from icu4py import breakers

    if piece.isascii() and piece.isalnum():
        words = [piece]
    else:
        shown = _UNBROKEN.sub(lambda match: "x" * len(match[0]), piece)
        ends = itertools.accumulate(map(len, breakers.WordBreaker(shown, "und")))
        words = [piece[start:end] for start, end in itertools.pairwise([0, *ends])]
    tokens: list[str] = []
    for word in words:
        word = word.replace("\0", "\u00a0").replace("’", "'") if len(word) > 1 else word
        if word == '"':
            tokens.append("''" if tokens and tokens[-1] not in "([{<—--`'" else "``")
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
