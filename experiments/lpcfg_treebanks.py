"""Labelled F1 of latent-variable PCFGs, on sentences of 2 to 40 tokens.

python -m experiments.lpcfg_treebanks --corpora=DIR --treebanks=gum --splits=dev,test
"""

from absl import flags

import spectral_jax as sj
from experiments import harness
from spectral_jax.tables import Table

TREEBANKS = flags.DEFINE_list("treebanks", "gum,craft,squoia-de,sinica-zh", "Names.")
SPLITS = flags.DEFINE_list("splits", "dev", "What to score.")


def row(model, gold):
    events = []
    parsed = sj.parse(model, gold, on_step=events.append)
    report = sj.evaluate(gold, parsed, "evalb", 40)
    underived = sum(
        event.count
        for event in events
        if isinstance(event, sj.Note) and "cannot derive" in event.message
    )
    figures = [
        report.score(metric="f1_without_wrapper"),
        report.score(),
        *report.scores[0].interval,
        report.score(system="right-branching", metric="f1_without_wrapper"),
        report.score(metric="tagging_accuracy"),
    ]
    return [f"{len(gold):,}", *(f"{each:.2f}" for each in figures), str(underived)]


def main():
    header = ["split", "estimator", "sentences", "F1 without wrapper", "F1", "2.5%"]
    header += ["97.5%", "right-branching", "tags", "underived"]
    for name in TREEBANKS.value:
        train, rows = harness.read(name, "train"), []
        for estimator in "counts", "spectral":
            model = sj.fit(sj.lpcfg.Config(estimator=estimator), train)
            for split in SPLITS.value:
                gold = [s for s in harness.read(name, split) if 2 <= len(s.words) <= 40]
                rows.append([split, estimator, *row(model, gold)])
        harness.show(Table(name, header, rows))


if __name__ == "__main__":
    harness.run(main)
