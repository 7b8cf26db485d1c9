"""Tag sets, and their coarse forms: the universal tags of Petrov et al. (2012)."""

import collections
import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Strings, ragged
from spectral_jax.corpus import lines, tokens
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting

PUNCTUATION = "."
VERBS = frozenset({"VERB", "AUX"})
NOUNS = frozenset({"NOUN", "PROPN"})

_PARTICIPLES = frozenset({"VBG", "VBN", "VVPP", "VAPP", "VMPP"})
_PARTICIPLE_FEATURE = re.compile(r"VerbForm=(Part|Ger)")
_OTHER_PUNCTUATION = re.compile(
    r"(?i:PON(FP|CT)?|PUN(C|CT|CTUATION|KT|T)?|PNCT|INTERP)([-_+.:#].*)?"
    r"|PU[LQR]|[LR]BKT|yy[A-Z]+|[A-Z]+CATEGORY"
)
"""The tags for punctuation in sets that are not otherwise known."""


def _table(punctuation: str = "", **tags: str) -> dict[str, str]:
    groups = {PUNCTUATION: punctuation, **tags}
    return {tag: coarse for coarse, group in groups.items() for tag in group.split()}


_KNOWN = {
    "Penn": _table(
        ", . : # $ `` '' \" ! ? ( ) -LRB- -RRB- -LSB- -RSB- -LCB- -RCB- HYPH NFP",
        ADJ="JJ JJR JJS AFX",
        ADP="IN",
        ADV="RB RBR RBS WRB",
        CONJ="CC",
        DET="DT EX PDT WDT",
        NOUN="NN NNS NNP NNPS",
        NUM="CD",
        PRON="PRP PRP$ WP WP$",
        PRT="POS RP TO",
        VERB="MD VB VBD VBG VBN VBP VBZ",
        X="ADD FW GW LS SYM UH XX",
    ),
    "STTS": _table(
        "$, $. $( $[ $*LRB* $-LRB- $LRB",
        ADJ="ADJA ADJD",
        ADP="APPO APPR APPRART APZR",
        ADV="ADV",
        CONJ="KOKOM KON KOUI KOUS",
        DET="ART",
        NOUN="NE NN NNE",
        NUM="CARD",
        PRON="PAV PDAT PDS PIAT PIDAT PIS PPER PPOSAT PPOSS PRELAT PRELS PRF PROAV "
        "PWAT PWAV PWS",
        PRT="PTKA PTKANT PTKNEG PTKVZ PTKZU",
        VERB="VAFIN VAIMP VAINF VAPP VMFIN VMINF VMPP VVFIN VVIMP VVINF VVIZU VVPP",
        X="FM ITJ TRUNC XY",
    ),
    "Chinese Treebank": _table(
        "PU",
        ADJ="JJ",
        ADP="P",
        ADV="AD",
        CONJ="CC CS",
        DET="DT",
        NOUN="NN NR NT",
        NUM="CD M OD",
        PRON="PN",
        PRT="AS DEC DEG DER DEV ETC LC MSP SP",
        VERB="VA VC VE VV",
        X="BA FW IJ LB ON SB URL X",
    ),
    "Universal Dependencies": _table(
        ". PUNCT",
        ADJ="ADJ",
        ADP="ADP SCONJ",
        ADV="ADV",
        CONJ="CCONJ CONJ",
        DET="DET",
        NOUN="NOUN PROPN",
        NUM="NUM",
        PRON="PRON",
        PRT="PART PRT",
        VERB="AUX VERB",
        X="INTJ SYM X",
    ),
}
# The sets agree wherever they share a tag, so one table serves them all, and a model
# fitted on one can read another.
_ALL = {tag: coarse for table in _KNOWN.values() for tag, coarse in table.items()}

# Sinica's several hundred tags form a hierarchy, in which a prefix gives the class.
_SINICA = re.compile(
    r"(?P<X>DE$|I$|Str$)|(?P<NUM>DM$)|(?P<ADJ>A$)|(?P<CONJ>C[ab])|(?P<ADV>D[a-k])"
    r"|(?P<DET>Ne)|(?P<ADP>Ng|P\d)|(?P<PRON>Nh)|(?P<NOUN>N[a-dfv])|(?P<PRT>T[a-d])"
    r"|(?P<VERB>V[A-L_]\d)"
)


@dataclasses.dataclass(frozen=True)
class TagSet:
    """A map to coarse tags. An unrecognised set has no name and an empty map."""

    name: str
    coarse: Mapping[str, str]

    def coarse_column(self, sentences: Columns) -> Strings:
        """Each token's coarse tag: `PUNCTUATION`, what the map says, or its own tag.

        Where the map is silent, or there are no tags, the characters tell punctuation.
        """
        if self == SYMBOLS:
            return columns.constant("X", len(sentences.words.ids))
        number: dict[str, int] = collections.defaultdict(itertools.count().__next__)
        undecided, punctuation = number[""], number[PUNCTUATION]
        found = np.full(len(sentences.words.ids), undecided, np.int32)

        def decide(column: Strings, rule: Callable[[str], str]) -> None:
            ids = column.map(lambda tag: number[rule(tag)], np.int32)
            np.copyto(found, ids, where=found == undecided)

        given = [
            getattr(sentences, name)
            for name in ("universal", "tags")
            if sentences.has[name].any()
        ]
        for rule in functools.partial(_look_up, self.coarse), _as_punctuation:
            for column in given:
                decide(column, rule)
        rest = np.flatnonzero(found == undecided)
        spelled = sentences.words.take(rest).compact().map(tokens.is_punctuation, bool)
        found[rest[spelled]] = punctuation
        for column in given:
            decide(column, tokens.bare)
        return Strings(found, columns.objects(number))

    def word_mask(self, sentences: Columns) -> np.ndarray:
        """For each token, whether it is a word and not punctuation."""
        return self.coarse_column(sentences).map(PUNCTUATION.__ne__, bool)

    def coarse_tags(self, sentence: Sentence) -> list[str]:
        """The coarse tags of one sentence's tokens."""
        return self.coarse_column(columns.of([sentence])).tolist()

    def word_positions(self, sentence: Sentence) -> list[int]:
        """The positions of the words of one sentence. For many, use `word_mask`."""
        return np.flatnonzero(self.word_mask(columns.of([sentence]))).tolist()

    def within(self, sentences: Iterable[Sentence], limit: int) -> Columns:
        """The sentences of at most `limit` words, punctuation aside."""
        every = columns.of(sentences)
        return every.take(ragged.totals(self.word_mask(every), every.offsets) <= limit)


SYMBOLS = TagSet("symbols", {})
"""The tag set under which no token is punctuation, and all are of one class."""

TAG_MAP = setting(
    None,
    "File of lines `tag<TAB>universal tag`, for other tag sets.",
    files=lambda path: [path],
)


def recognise(
    sentences: Iterable[Sentence], tag_map: str | None = None, symbols: bool = False
) -> TagSet:
    """The known tag set that covers four fifths of the tokens, amended by a file."""
    if symbols:
        return SYMBOLS
    every = columns.of(sentences)
    fine, universal = _counts(every.tags), _counts(every.universal)
    known = _recognise(universal) or _recognise(fine) or TagSet("", {})
    if not tag_map:
        return known
    own = read_map(tag_map)
    if not any(_look_up(own, tag) for tag in itertools.chain(fine, universal)):
        raise InputError(f"{tag_map}: its first column has none of the corpus's tags")
    # The map may be for either column, and the universal one is looked up first.
    for_fine = any(_look_up(own, tag) for tag in fine.keys() - universal.keys())
    hidden = universal.keys() if for_fine else ()
    kept = {tag: coarse for tag, coarse in known.coarse.items() if tag not in hidden}
    return TagSet("custom", kept | own)


def read_map(path: str) -> dict[str, str]:
    """The map in a file of tags and coarse tags; `.` or `PUNCT` is punctuation."""
    table: dict[str, str] = {}
    for place, line in lines.read(path):
        match lines.split(line):
            case []:
                continue
            case [tag, coarse]:
                coarse = PUNCTUATION if coarse == "PUNCT" else coarse
                if table.setdefault(tag, coarse) != coarse:
                    raise InputError(
                        f"{place}: {tag} was already mapped to {table[tag]}"
                    )
            case _:
                raise InputError(f"{place}: expected a tag, a tab and its coarse tag")
    return table


def is_known(tag: str) -> bool:
    """Whether a tag is in the Penn, STTS, Chinese Treebank or universal set."""
    return tag in _ALL


def untagged(sentences: Columns) -> Columns:
    """The words alone, with punctuation that only its tag told (`EOS`) as symbols."""
    told = sentences.tags.map(_OTHER_PUNCTUATION.fullmatch, bool)
    marks = sentences.words.take(told).compact()
    marks = marks.rewrite(lambda w: w if tokens.is_punctuation(w) else tokens.symbol(w))
    words = sentences.words.replaced(told, marks)
    return sentences.replace(words=words, tags=None, universal=None, features=None)


def participles(sentences: Columns, at: np.ndarray) -> np.ndarray:
    """Whether the tag or features of the tokens `at` say that they are participles."""
    tags, features = sentences.tags.take(at), sentences.features.take(at)
    by_tag = tags.map(lambda tag: tokens.stem(tag) in _PARTICIPLES, bool)
    return by_tag | features.map(_PARTICIPLE_FEATURE.search, bool)


def _look_up(table: Mapping[str, str], tag: str) -> str:
    """A tag's entry, under the fullest form that has one; empty if none has."""
    return (
        table.get(tag) or table.get(tokens.bare(tag)) or table.get(tokens.stem(tag), "")
    )


def _as_punctuation(tag: str) -> str:
    known = _look_up(_ALL, tag) == PUNCTUATION
    other = _OTHER_PUNCTUATION.fullmatch(tokens.bare(tag))
    return PUNCTUATION if known or other else ""


def _counts(tags: Strings) -> dict[str, int]:
    counts = np.bincount(tags.ids, minlength=len(tags.table)).tolist()
    return {tag: count for tag, count in zip(tags.table, counts) if tag and count}


def _recognise(counts: Mapping[str, int]) -> TagSet | None:
    forms = map(tokens.bare, counts)
    sinica = {tag: str(m.lastgroup) for tag in forms if (m := _SINICA.match(tag))}
    tables = {**_KNOWN, "Sinica": sinica}
    covered = {
        name: sum(count for tag, count in counts.items() if _look_up(table, tag))
        for name, table in tables.items()
    }
    name = max(covered, key=covered.__getitem__)
    if not counts or covered[name] < 0.8 * sum(counts.values()):
        return None
    return TagSet(name, _ALL | tables[name])
