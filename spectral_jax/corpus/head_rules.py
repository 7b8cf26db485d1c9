"""Which child of a phrase is its head, in the Penn, Chinese and German treebanks.

A rule lists labels from the most to the least wanted, and labels joined by `|` rank
alike. `>` makes the searches after it run left to right, and `<` right to left. If
no label is found, the head is the first child in the rule's last direction.
"""

import functools
from collections.abc import Sequence

from spectral_jax.corpus import lines
from spectral_jax.errors import InputError
from spectral_jax.settings import setting

# Collins (1999), with the labels that later English treebanks added.
_PENN_NOUN = "< NN|NNP|NNPS|NNS|NX|NML|POS|JJR > NP < $|ADJP|PRN CD JJ|JJS|RB|QP"
_PENN = {
    "ADJP JJP": "> NNS QP NN $ ADVP JJ VBN VBG ADJP JJP JJR NP JJS DT FW RBR RBS SBAR "
    "RB",
    "ADVP": "< RB RBR RBS FW ADVP TO CD JJR JJ IN NP JJS NN",
    "CONJP": "< CC RB IN",
    "FRAG UCP": "<",
    "LST": "< LS :",
    "NAC": "> NN NNS NNP NNPS NP NAC EX $ CD QP PRP VBG JJ JJS JJR ADJP FW",
    "NP NML NX": _PENN_NOUN,
    "PP": "< IN TO VBG VBN RP FW > PP <",
    "PRT": "< RP",
    "QP": "> $ IN NNS NN JJ RB DT CD NCD QP JJR JJS",
    "RRC": "< VP NP ADVP ADJP PP",
    "S": "> TO IN VP S SBAR ADJP UCP NP",
    "SBAR": "> WHNP WHPP WHADVP WHADJP IN DT S SQ SINV SBAR FRAG",
    "SBARQ": "> SQ S SINV SBARQ FRAG",
    "SINV": "> VBZ VBD VBP VB MD VP S SINV ADJP NP",
    "SQ": "> VBZ VBD VBP VB MD VP SQ",
    "VP": "> TO VBD VBN MD VBZ VB VBG VBP VP ADJP NN NNS NP",
    "WHADJP": "> CC WRB JJ ADJP",
    "WHADVP": "< CC WRB",
    "WHNP": "> WDT WP WP$ WHADJP WHPP WHNP",
    "WHPP": "< IN TO FW",
    "*": ">",
}

_CHINESE = {
    "ADJP": "< ADJP|JJ AD|NN|CS",
    "ADVP": "< ADVP|AD CS",
    "CLP": "< CLP|M",
    "CP": "< DEC|SP > ADVP|CS < CP|IP",
    "DNP": "< DNP|DEG DEC",
    "DP": "> DP|DT",
    "DVP": "< DVP|DEV",
    "FRAG": "< VV|NR|NN",
    "INTJ": "< INTJ|IJ",
    "IP": "< IP|VP VV",
    "LCP": "< LCP|LC",
    "LST": "> LST|CD|OD",
    "NP": "< NP|NN|NT|NR|QP",
    "PP": "> PP|P",
    "PRN": "< NP|IP|VP|NT|NR|NN",
    "QP": "< QP|CLP|CD|OD",
    "VP": "> VP|VA|VC|VE|VV|BA|LB|VCD|VSB|VRD|VNV|VCP|VPT",
    "VCD VCP VNV VSB": "< VV|VA|VC|VE",
    "VPT VRD": "> VV|VA|VC|VE",
    "*": "<",
}

# For Negra and TIGER, where no edge says `HD`: the annotation leaves noun phrases and
# coordinations without a head, and bracketed copies often drop the edges of words.
_FINITE = "VVFIN|VAFIN|VMFIN|VVIMP|VAIMP"
_NONFINITE = "VVINF|VAINF|VMINF|VVIZU|VVPP|VAPP|VMPP|VZ|CVZ"
_GERMAN = {
    "AA AP MTA": "< ADJA|ADJD AP|CAP|AA|MTA CARD|NM PIAT|PIDAT|PIS",
    "AVP": "< ADV|PROAV|PAV|PWAV|PTKNEG AVP|CAVP",
    "NM": "< CARD|NN",
    "NP": "< NN NE|NNE|PN|MPN|NP|CNP PPER|PDS|PIS|PRELS|PWS|PRF|PPOSS FM|CARD|NM",
    "PN MPN": "<",
    "PP": "> APPR|APPRART|CAC APPO PROAV|PAV APZR KOKOM",
    "S": f"> {_FINITE} {_NONFINITE} VP|CVP S|CS",
    "VP VZ": f"< {_NONFINITE} VP|CVP",
    "VROOT DL": "> S|CS VP|CVP NP|CNP",
    "*": ">",
}
HEAD_EDGES = frozenset({"HD", "hd"})
_NEUTRAL_EDGES = frozenset({"", "--", "AC", "CJ", "DH", "NK", "NMC", "PH", "PNC"})
"""Edges that do not mark their child as an argument or modifier."""

_TABLES = {
    "penn": _PENN,
    "penn-determiner": _PENN | {"NP NML NX": f"> DT {_PENN_NOUN}"},
    "ctb": _CHINESE,
    "negra": _GERMAN,
}
RULES = tuple(_TABLES)
"""The names of the rule sets; `negra` also serves TIGER."""

LABELS = frozenset(
    label for table in _TABLES.values() for key in table for label in key.split()
) - {"*", "VROOT"}
"""The phrase labels that have a rule of their own."""

BY_TAG_SET = {"Penn": "penn", "Chinese Treebank": "ctb", "STTS": "negra"}
"""The rules that go with each name that `tagsets.recognise` gives."""

_LAST_RESORT = frozenset(
    lines.split(", . : `` '' -LRB- -RRB- HYPH NFP PU $, $. $( $[ $*LRB* $-LRB- KON")
)
"""Punctuation and German conjunctions, which head a phrase only if nothing else can."""

_Search = tuple[int, frozenset[str]]
"""A step through the children, 1 or -1, and the labels that end the search."""


HEAD_RULES = setting(
    None,
    "How to find heads in bracketed trees; by default, as the tags suggest.",
    choices=RULES,
)


def head_child(
    label: str,
    children: Sequence[str],
    *,
    rules: str = "penn",
    edges: Sequence[str] | None = None,
) -> int:
    """The index of a phrase's head among its children's labels or tags.

    Args:
      label: The phrase's label, without function tags. Any label has a head.
      children: At least one label, without function tags.
      rules: One of `RULES`.
      edges: Each child's edge label, or "" if it has none. Only `negra` reads them.

    >>> head_child("NP", ["DT", "JJ", "NN"])
    2
    >>> head_child("NP", ["DT", "JJ", "NN"], rules="penn-determiner")
    0
    """
    searches, last_step = _rule(rules, label)
    everyone = list(range(len(children)))
    pools = [everyone]
    if edges and rules == "negra":
        if marked := [i for i in everyone if edges[i] in HEAD_EDGES]:
            return marked[0]
        pools.insert(0, [i for i in everyone if edges[i] in _NEUTRAL_EDGES] or everyone)
    found = (
        i
        for pool in pools
        for step, wanted in searches
        for i in pool[::step]
        if children[i] in wanted
    )
    head = next(found, None)
    if head is None:
        head = min(pools[0][::last_step], key=lambda i: children[i] in _LAST_RESORT)
    return _first_conjunct(children, head) if rules.startswith("penn") else head


def _first_conjunct(children: Sequence[str], head: int) -> int:
    """The head or, if it follows a conjunction, the conjunct before (Collins 1999)."""
    if head > 1 and children[head - 1] == "CC":
        before = (i for i in range(head - 2, -1, -1) if children[i] not in _LAST_RESORT)
        return next(before, head)
    return head


@functools.lru_cache(maxsize=4096)
def _rule(rules: str, label: str) -> tuple[tuple[_Search, ...], int]:
    if rules not in _TABLES:
        raise InputError(f"no head rules {rules!r}; choose from {', '.join(RULES)}")
    table = _TABLES[rules]
    text = next((table[key] for key in table if label in key.split()), table["*"])
    searches, step = [], 1
    for token in text.split():
        if token in "<>":
            step = 1 if token == ">" else -1
        else:
            searches.append((step, frozenset(token.split("|"))))
    return tuple(searches), step
