"""Klein and Manning (2004), the main table: brackets and dependencies up to 10 words.

python -m experiments.klein_manning --corpora=DIR | --ptb=DIR --negra=FILE --ctb=DIR

As in the paper, the models are fitted and scored on the same sentences, of every split.
"""

import spectral_jax as sj
from experiments import harness, papers
from spectral_jax.corpus import head_rules, tagsets
from spectral_jax.evaluation.report import PREDICTED
from spectral_jax.tables import Table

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


def cells(
    gold: list[sj.Sentence], parsed: list[sj.Sentence], systems: dict[str, tuple]
) -> dict[str, dict[str, str]]:
    """Each system's figures by column; a system has one name for each protocol."""
    found = {name: {} for name in systems}
    for scoring in scorings(gold):
        heads = scoring["protocol"] == "attachment"
        if heads and parsed[0].heads is None:
            continue
        report = sj.evaluate(gold, parsed, max_length=10, **scoring)
        suffix = " (det.)" if "head_rules" in scoring else ""
        for name, system in systems.items():
            for column, metric in COLUMNS[scoring["protocol"]].items():
                score = report.score(10, system[heads], metric)
                found[name][column + suffix] = f"{score:.1f}"
    return found


def experiment() -> None:
    """Prints a table for each treebank."""
    configs = {
        "CCM": sj.ccm.Config(tags="fine", max_length=10),
        "DMV": sj.dmv.Config(tags="fine", max_length=10),
        "DMV+CCM": sj.dmv_ccm.Config(tags="fine", max_length=10),
        "DMV+CCM, induced tags": sj.dmv_ccm.Config(tags="induced", max_length=10),
    }
    for _, treebank in papers.load():
        # Word classes are induced from sentences of every length.
        whole = [*treebank.train, *treebank.test, *treebank.rest]
        gold, found = papers.within(whole, 10), {}
        for name, config in configs.items():
            parsed = sj.parse(sj.fit(config, whole), gold)
            found |= cells(gold, parsed, {name: (PREDICTED, PREDICTED)})
        found |= cells(gold, parsed, BASELINES)
        header = list(found["DMV"])
        rows = [
            [name, *(row.get(c, "") for c in header)] for name, row in found.items()
        ]
        title = f"{treebank.name}: {len(gold):,} sentences of 2 to 10 words"
        harness.show(Table(title, ["", *header], rows))


if __name__ == "__main__":
    harness.run(experiment)
