"""Tag sets, and their coarse forms: the universal tags of Petrov et al. (2012)."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Iterable, Mapping

from spectral_jax.corpus import lines, punctuation
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting

PUNCTUATION = "."
VERBS = frozenset({"VERB", "AUX"})
NOUNS = frozenset({"NOUN", "PROPN"})

_PARTICIPLES = frozenset({"VBG", "VBN", "VVPP", "VAPP", "VMPP"})
_PARTICIPLE_FEATURE = re.compile(r"VerbForm=(Part|Ger)")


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

    def coarse_tags(self, sentence: Sentence) -> list[str]:
        """Each token's coarse tag: `PUNCTUATION`, what the map says, or its own tag.

        Where the map is silent, or there are no tags, the characters tell punctuation.
        """
        first = sentence.universal or sentence.tags or [""] * len(sentence.words)
        return [
            self.coarse.get(tag) or self._unmapped(word, tag, fine)
            for word, tag, fine in zip(sentence.words, first, sentence.tags or first)
        ]

    def word_positions(self, sentence: Sentence) -> list[int]:
        """The positions of the tokens that are not punctuation."""
        tags = self.coarse_tags(sentence)
        return [i for i, tag in enumerate(tags) if tag != PUNCTUATION]

    def within(self, sentences: Iterable[Sentence], limit: int) -> list[Sentence]:
        """The sentences of at most `limit` words, punctuation aside."""
        return [each for each in sentences if len(self.word_positions(each)) <= limit]

    def _unmapped(self, word: str, tag: str, fine: str) -> str:
        if fine in self.coarse:
            return self.coarse[fine]
        if _ALL.get(tag) == PUNCTUATION or punctuation.is_punctuation(word):
            return PUNCTUATION
        return tag


TAG_MAP = setting(
    None,
    "File of lines `tag<TAB>universal tag`, for other tag sets.",
    files=lambda path: [path],
)


def recognise(sentences: Iterable[Sentence], tag_map: str | None = None) -> TagSet:
    """The known tag set that covers four fifths of the tokens, amended by a file."""
    fine: collections.Counter[str] = collections.Counter()
    universal: collections.Counter[str] = collections.Counter()
    for sentence in sentences:
        fine.update(sentence.tags or ())
        universal.update(sentence.universal or ())
    known = _recognise(universal) or _recognise(fine) or TagSet("", {})
    if not tag_map:
        return known
    own = read_map(tag_map)
    if own.keys().isdisjoint(itertools.chain(fine, universal)):
        raise InputError(f"{tag_map}: its first column has none of the corpus's tags")
    # The map may be for either column, and the universal one is looked up first.
    hidden = universal.keys() if own.keys() & (fine.keys() - universal.keys()) else ()
    kept = {tag: coarse for tag, coarse in known.coarse.items() if tag not in hidden}
    return TagSet("custom", kept | own)


def read_map(path: str) -> dict[str, str]:
    """Reads lines of a tag and its coarse tag; `.` or `PUNCT` marks punctuation."""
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


def is_participle(sentence: Sentence, position: int) -> bool:
    """Whether the token's tag or features say that it is a participle."""
    return bool(
        (sentence.tags and sentence.tags[position] in _PARTICIPLES)
        or (
            sentence.features
            and _PARTICIPLE_FEATURE.search(sentence.features[position])
        )
    )


def _recognise(counts: collections.Counter[str]) -> TagSet | None:
    sinica = {tag: str(m.lastgroup) for tag in counts if (m := _SINICA.match(tag))}
    tables = {**_KNOWN, "Sinica": sinica}
    covered = {
        name: sum(counts[tag] for tag in table) for name, table in tables.items()
    }
    name = max(covered, key=covered.__getitem__)
    if not counts or covered[name] < 0.8 * counts.total():
        return None
    return TagSet(name, _ALL | tables[name])
