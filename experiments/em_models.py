"""Scores CCM, DMV and their relatives on the open corpora, beside trivial baselines.

python -m experiments.em_models --corpora=DIR [--split=dev] [--tables=short,long,heads]
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

from absl import flags

import spectral_jax as sj
from experiments import harness
from spectral_jax.corpus import tagsets
from spectral_jax.evaluation.report import PREDICTED
from spectral_jax.tables import Table

_SPLIT = flags.DEFINE_string("split", "test", "What to score; models fit on `train`.")
_TABLES = flags.DEFINE_list("tables", ["short", "long", "heads"], "Which to print.")

_PRIORS = {"leaves": "function-words", "rules": 2.0}
_BRANCHING = "right-branching", "left-branching"


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Models and baselines, each scored on some corpora up to some lengths."""

    title: str
    protocol: str
    corpora: tuple[str, ...]
    lengths: tuple[int, ...]
    baselines: tuple[str, ...]
    configs: dict[str, Any]


COMPARISONS = {
    "short": Comparison(
        "Bracket F1, fitted and scored up to 10 words",
        "klein",
        ("gum", "craft"),
        (10,),
        _BRANCHING,
        {
            "ccm": sj.ccm.Config(),
            "loglinear-ccm": sj.loglinear_ccm.Config(max_length=10),
            "dmv": sj.dmv.Config(),
            "dmv --order=right-first": sj.dmv.Config(order="right-first"),
            "dmv --punctuation": sj.dmv.Config(punctuation=True),
            "dmv-ccm": sj.dmv_ccm.Config(),
            "dmv-ccm --punctuation": sj.dmv_ccm.Config(punctuation=True),
        },
    ),
    "long": Comparison(
        "Bracket F1, fitted and scored up to 40 words",
        "klein",
        ("gum", "craft"),
        (40,),
        _BRANCHING,
        {
            "ccm": sj.ccm.Config(max_length=40),
            "loglinear-ccm": sj.loglinear_ccm.Config(),
        },
    ),
    "heads": Comparison(
        "Directed / undirected accuracy",
        "attachment",
        ("ud-en", "udt-de", "ud-zh"),
        (10, 40),
        ("next word", "previous word"),
        {
            "dmv --novalence": sj.dmv.Config(valence=False),
            "dmv": sj.dmv.Config(),
            "dmv --leaves": sj.dmv.Config(leaves="function-words"),
            "dmv --leaves --rules=2": sj.dmv.Config(**_PRIORS),
            "... --tags=universal --distance_penalty=0.1": sj.dmv.Config(
                tags="universal", distance_penalty=0.1, **_PRIORS
            ),
            "Those priors with no learning": sj.dmv.Config(
                iterations=0, init="uniform", distance_penalty=0.1, **_PRIORS
            ),
        },
    ),
}


def columns(comparison: Comparison, corpus: str) -> Iterator[list[str]]:
    """For each length, the corpus's name and every system's score."""
    train, gold = (harness.read(corpus, x) for x in ("train", _SPLIT.value))
    gold = tagsets.recognise(gold).within(gold, max(comparison.lengths))
    systems = []
    for config in comparison.configs.values():
        if corpus == "udt-de" and config.leaves != "none":  # Its adpositions are heads.
            config = dataclasses.replace(config, leaves="except-adpositions")
        parsed = sj.parse(sj.fit(config, train), gold)
        report = sj.evaluate(gold, parsed, comparison.protocol, comparison.lengths)
        systems.append((report, PREDICTED))
    systems += [(report, name) for name in comparison.baselines]
    metrics = (
        ["corpus_f1"] if comparison.protocol == "klein" else ["directed", "undirected"]
    )
    for length in comparison.lengths:
        yield [f"{corpus} ≤{length}"] + [
            " / ".join(f"{report.score(length, name, each):.1f}" for each in metrics)
            for report, name in systems
        ]


def experiment() -> None:
    for comparison in map(COMPARISONS.__getitem__, _TABLES.value):
        names = ["", *comparison.configs, *comparison.baselines]
        figures = [each for c in comparison.corpora for each in columns(comparison, c)]
        header, *rows = zip(names, *figures)
        title = f"{comparison.title}, on {_SPLIT.value}"
        harness.show(Table(title, header, rows))


if __name__ == "__main__":
    harness.run(experiment)
