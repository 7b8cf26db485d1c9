"""Running text, split into sentences and tokens by NLTK's rules, with no download."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence

from spectral_jax.corpus.lines import Lines
from spectral_jax.sentence import Sentence

# Punkt normally learns these from a large text; a short one has too few to learn from.
_ABBREVIATIONS = """
    a.m al approx bzw ca cf co corp dept dr e.g eq etc fig figs i.e inc jr ltd mr mrs ms
    mt nr p.m pp prof sr st u.k u.s usw vgl vol vs z.b
"""
_CURLY_APOSTROPHE = re.compile(r"(?<=\w)’(?=\w)")
_DASH_OR_ELLIPSIS = re.compile("([—…])")
_STUCK = re.compile(r"[^\W\d]{2}[,;?!]( |$)|[^\W\dA-Z]{4}\.( |$)")
_MOST_LINES = 1000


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
            spans = list(splitter.span_tokenize(re.sub("[“”„«»]", '"', text)))
            more, rest = len(block) >= _MOST_LINES, []
            breaks = [match.start() for match in re.finditer("\n", text)]
            for start, end in spans:
                line = bisect.bisect(breaks, start)
                if more and start > 0 and (start, end) == spans[-1]:
                    rest = list(zip(places[line:], text[start:].split("\n")))
                    break
                spaced = _DASH_OR_ELLIPSIS.sub(r" \1 ", text[start:end])
                words = tokeniser.tokenize(_CURLY_APOSTROPHE.sub("'", spaced))
                yield Sentence(tuple(words), place=places[line])


def looks_untokenised(sentences: Sequence[Sentence]) -> bool:
    """Whether a fifth of the first sentences are bare text with a word like `mice.`."""
    first = sentences[:_MOST_LINES]
    texts = (" ".join(each.words) for each in first if not each.tags)
    return 5 * sum(bool(_STUCK.search(text)) for text in texts) > len(first)
