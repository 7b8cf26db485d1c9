"""Running text, split into sentences and tokens by NLTK's rules, with no download."""

import bisect
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from spectral_jax.corpus.lines import Lines
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence, Span

# Punkt normally learns these from a large text; a short one has too few to learn from.
_ABBREVIATIONS = """
    a.m al approx apr aug bzw ca cf co corp dec dept dr e.g eq etc feb fig figs i.e inc
    jan jr ltd mr mrs ms mt nov nr oct p.m pp prof sept sr st u.k u.s usw vgl vol vs z.b
"""
_CURLY_APOSTROPHE = re.compile(r"(?<=\w)’(?=\w)")
_DASH_OR_ELLIPSIS = re.compile("([—…])")
_LIKE_A_QUOTE = re.compile("[“”„«»]|(?<=[.?!])_")
_SPACE_IN_NUMBER = re.compile(r"(?<=\d)[\u00a0\u202f](?=\d)")
_STUCK = re.compile(r"[^\W\d]{2}[,;?!]( |$)|[^\W\dA-Z]{4}\.( |$)")
_MOST_LINES = 1000
_SENTENCES_CHECKED = 1000


def read(lines: Lines) -> Iterator[Sentence]:
    """Yields sentences in the Penn Treebank's tokens; a blank line ends a paragraph."""
    from nltk.tokenize import destructive, punkt

    parameters = punkt.PunktParameters()
    parameters.abbrev_types = set(_ABBREVIATIONS.split())
    splitter = punkt.PunktSentenceTokenizer(parameters)
    tokeniser = destructive.NLTKWordTokenizer()
    for filled, group in itertools.groupby(lines, lambda line: bool(line[1].strip())):
        rest: list[tuple[str, str]] = []
        while filled and (block := rest + list(itertools.islice(group, _MOST_LINES))):
            places, text = [place for place, _ in block], "\n".join(t for _, t in block)
            # Punkt knows only straight quotes; this keeps every offset.
            spans = _with_speakers(
                splitter.span_tokenize(_LIKE_A_QUOTE.sub('"', text)), text
            )
            more, rest = len(block) >= _MOST_LINES, []
            breaks = [match.start() for match in re.finditer("\n", text)]
            for start, end in spans:
                line = bisect.bisect(breaks, start)
                if more and start > 0 and (start, end) == spans[-1]:
                    rest = list(zip(places[line:], text[start:].split("\n")))
                    break
                words = _tokens(tokeniser.tokenize, text[start:end])
                yield Sentence(words, place=places[line])


def note_if_unsplit(sentences: Sequence[Sentence], run: Run) -> None:
    """Speaks up if a fifth of the first sentences have an untagged `mice.` or such."""
    first = sentences[:_SENTENCES_CHECKED]
    texts = (" ".join(each.words) for each in first if not each.tags)
    if 5 * sum(bool(_STUCK.search(text)) for text in texts) > len(first):
        run.note("Punctuation is stuck to words here; --format=prose splits it off")


def _with_speakers(spans: Iterable[Span], text: str) -> list[Span]:
    """Rejoins `"Why?" she asked.`, which Punkt cuts after the quotation."""
    joined: list[Span] = []
    for start, end in spans:
        if joined and text[joined[-1][1] - 1] in "\"'”“’«»)" and text[start].islower():
            start, _ = joined.pop()
        joined.append((start, end))
    return joined


def _tokens(tokenise: Callable[[str], list[str]], text: str) -> tuple[str, ...]:
    text = _CURLY_APOSTROPHE.sub("'", _DASH_OR_ELLIPSIS.sub(r" \1 ", text))
    # NLTK splits at every kind of space; no line of input holds a NUL.
    tokens = tokenise(_SPACE_IN_NUMBER.sub("\0", text))
    return tuple(token.replace("\0", "\u00a0") for token in tokens)
