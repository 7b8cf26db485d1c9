"""Klein and Manning (2004), the main table: brackets and dependencies up to 10 words.

python -m experiments.klein_manning --corpora=DIR | --ptb=DIR --negra=FILE --ctb=DIR

As in the paper, the models are fitted and scored on the same sentences, of every split.
"""

import collections
import dataclasses
import statistics
from collections.abc import Iterator

from absl import flags

import spectral_jax as sj
from experiments import harness, papers
from spectral_jax.corpus import head_rules, tagsets
from spectral_jax.evaluation.report import PREDICTED
from spectral_jax.tables import Table

SYSTEMS = {
    "Paskin": sj.dmv.Config(tags="words", valence=False, init="uniform"),
    "Dependency PCFG": sj.dmv.Config(valence=False, init="uniform"),
    "Dependency PCFG, random starts": sj.dmv.Config(valence=False, init="random"),
    "CCM": sj.ccm.Config(random_heads=True),
    "DMV": sj.dmv.Config(),
    "DMV+CCM": sj.dmv_ccm.Config(),
    "DMV+CCM, head choice": sj.dmv_ccm.Config(head_choice=True),
    "DMV+CCM, distributional tags": sj.dmv_ccm.Config(tags="distributional"),
    "DMV+CCM, Brown tags": sj.dmv_ccm.Config(tags="brown"),
    "DMV+CCM, induced tags": sj.dmv_ccm.Config(tags="induced"),
}
_SYSTEMS = flags.DEFINE_multi_enum(
    "system", list(SYSTEMS), list(SYSTEMS), "A row to run; repeat it for more."
)
_STARTS = flags.DEFINE_integer("starts", 5, "Random starts to average.", lower_bound=1)

COLUMNS = {
    "klein": {"P": "precision", "R": "recall", "F1": "corpus_f1"},
    "attachment": {"Dir.": "directed", "Undir.": "undirected"},
}
BASELINES = {
    "Left-branching, head on the right": ("left-branching", "next word"),
    "Right-branching, head on the left": ("right-branching", "previous word"),
    "Random": ("random", "random"),
    "Upper bound": ("upper bound", "projective ceiling"),
}


def scorings(gold: list[sj.Sentence]) -> list[dict[str, str]]:
    """The keywords for `evaluate`: brackets and heads, as far as the gold has them."""
    tag_set = tagsets.recognise(gold).name
    found = [{"protocol": "klein"}] if gold[0].tree else []
    if gold[0].heads or tag_set in head_rules.BY_TAG_SET:
        found.append({"protocol": "attachment"})
    if gold[0].tree and tag_set == "Penn":
        found.append({"protocol": "attachment", "head_rules": "penn-determiner"})
    return found


def scores(
    gold: list[sj.Sentence], parsed: list[sj.Sentence], systems: dict[str, tuple]
) -> Iterator[tuple[str, str, float]]:
    """Each system's figure in each column; a system has one name for each protocol."""
    for scoring in scorings(gold):
        heads = scoring["protocol"] == "attachment"
        report = sj.evaluate(gold, parsed, max_length=10, **scoring)
        suffix = " (det.)" if "head_rules" in scoring else ""
        for name, system in systems.items():
            for column, metric in COLUMNS[scoring["protocol"]].items():
                yield name, column + suffix, report.score(10, system[heads], metric)


def cell(runs: list[float]) -> str:
    """The mean, and the standard deviation if there are several runs."""
    spread = f" ± {statistics.stdev(runs):.1f}" if len(runs) > 1 else ""
    return f"{statistics.mean(runs):.1f}{spread}"


def experiment() -> None:
    """Prints a table for each treebank."""
    for _, treebank in papers.load():
        # Word classes are induced from sentences of every length.
        whole = [*treebank.train, *treebank.test, *treebank.rest]
        gold, found = papers.within(whole, 10), []
        for name in _SYSTEMS.value:
            for seed in range(_STARTS.value if SYSTEMS[name].init == "random" else 1):
                config = dataclasses.replace(SYSTEMS[name], seed=seed, max_length=10)
                parsed = sj.parse(sj.fit(config, whole), gold)
                found += scores(gold, parsed, {name: (PREDICTED, PREDICTED)})
        table = collections.defaultdict(lambda: collections.defaultdict(list))
        for name, column, score in [*found, *scores(gold, parsed, BASELINES)]:
            table[name][column].append(score)
        rows = [[name, *map(cell, row.values())] for name, row in table.items()]
        title = f"{treebank.name}: {len(gold):,} sentences of 2 to 10 words"
        harness.show(Table(title, ["", *table["Random"]], rows))


if __name__ == "__main__":
    harness.run(experiment)
