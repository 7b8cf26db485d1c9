"""What the scripts for the papers' experiments share: treebanks and scoring."""

import pathlib
from collections.abc import Iterator, Mapping, Sequence

from absl import flags

import spectral_jax as sj
from experiments import harness, treebanks
from experiments.treebanks import Treebank
from spectral_jax import columns
from spectral_jax.columns import ragged
from spectral_jax.corpus import tagsets
from spectral_jax.evaluation.report import PREDICTED, Report
from spectral_jax.tables import Table

_PTB = flags.DEFINE_string("ptb", None, "Your Penn Treebank folder.")
_NEGRA = flags.DEFINE_string("negra", None, "Your Negra file or folder.")
_NEGRA_ENCODING = flags.DEFINE_string("negra_encoding", "latin-1", "Its encoding.")
_CTB = flags.DEFINE_string("ctb", None, "Your Chinese Treebank folder.")
_CTB_ENCODING = flags.DEFINE_string(
    "ctb_encoding", "utf-8", "Or gb18030, if it is old."
)
_OPEN = {
    language: flags.DEFINE_list(language.lower(), name, "Folders under --corpora.")
    for language, name in treebanks.OPEN.items()
}

LENGTHS = flags.DEFINE_list("lengths", "10,15,20,25,30,40", "Limits in Tables 1 and 2.")
CLUSTERS = flags.DEFINE_integer(
    "clusters", 64, "Brown clusters; unstated in the paper."
)
PICTURE = flags.DEFINE_string("picture", None, "Where a script's figure goes, if any.")

BASELINES = {"Right": "right-branching", "Top, right": "top bracket, then right"}


def load(*languages: str) -> Iterator[tuple[str, Treebank]]:
    """For each language, the user's treebank, or else the open corpora."""
    own = {"English": _PTB.value, "German": _NEGRA.value, "Chinese": _CTB.value}
    languages = languages or tuple(own)
    if not harness.CORPORA.value and not any(own[language] for language in languages):
        raise sj.InputError(
            f"give --corpora, or a treebank of {' or '.join(languages)} (--helpfull)"
        )
    for language in languages:
        if not own[language]:
            for name in _OPEN[language].value if harness.CORPORA.value else ():
                yield (
                    language,
                    treebanks.open_corpus(pathlib.Path(harness.CORPORA.value, name)),
                )
        elif language == "English":
            yield language, treebanks.penn(own[language])
        elif language == "German":
            yield language, treebanks.negra(own[language], _NEGRA_ENCODING.value)
        else:
            yield language, treebanks.chinese(own[language], _CTB_ENCODING.value)


def limits() -> list[int]:
    """The length limits, in order."""
    return sorted(set(map(int, LENGTHS.value)))


def within(sentences: Sequence[sj.Sentence], limit: int) -> list[sj.Sentence]:
    """The sentences of 2 to `limit` words, punctuation aside."""
    every = columns.of(sentences)
    words = ragged.totals(tagsets.recognise(every).word_mask(every), every.offsets)
    return list(every.take((words >= 2) & (words <= limit)))


def by_limit(report: Report, system: str = PREDICTED) -> dict[int, float]:
    """One system's F1 at each limit of a report."""
    return {
        score.max_length: score.metrics["corpus_f1"]
        for score in report.scores
        if score.system == system
    }


def length_table(title: str, columns: Mapping[str, Mapping[int, float]]) -> Table:
    """A row for each length limit and a column for each system, as in the paper."""
    rows = [
        [f"≤{n}", *(f"{f1[n]:.1f}" if n in f1 else "" for f1 in columns.values())]
        for n in limits()
    ]
    return Table(title, ["Words", *columns], rows)
