"""Accuracy against the number of gold trees, from words alone, up to 40 words.

python -m experiments.few_trees --corpora=DIR --split=test --plot=few-trees.png
python -m experiments.few_trees --corpora=DIR --treebanks=gum --trees=0,all
"""

import pathlib
import statistics
import tempfile

import numpy as np
from absl import flags
from matplotlib import figure

import spectral_jax as sj
from experiments import harness
from spectral_jax import columns
from spectral_jax.corpus import tagsets
from spectral_jax.tables import Table

TREEBANKS = flags.DEFINE_list("treebanks", "masc,squoia-de,sinica-zh", "Names.")
TREES = flags.DEFINE_list("trees", "0,50,200", "Numbers of gold trees, or `all`.")
DRAWS = flags.DEFINE_integer("draws", 3, "Draws of the gold trees; without any, seeds.")
SPLIT = flags.DEFINE_string("split", "dev", "What to score.")
ENCODER = flags.DEFINE_string("encoder", "FacebookAI/xlm-roberta-base", "Or nothing.")
PLOT = flags.DEFINE_string("plot", None, "A picture to write.")

MEASURES = {
    "evalb": "labelled F1",
    "kim": "unlabelled sentence F1",
    "attachment": "directed accuracy",
}


def words_of(sentences):
    return [sj.Sentence(each.words) for each in sentences]


def scores(model, gold):
    """The model's score by each measure that applies to the gold analyses."""
    parsed = sj.parse(model, words_of(gold))
    parsed = [g.with_parse(p.tree, p.heads) for g, p in zip(gold, parsed)]
    if not gold[0].tree:
        return {"attachment": sj.evaluate(gold, parsed, "attachment", 40).score()}
    found = {"kim": sj.evaluate(gold, parsed, "kim", 40).score()}
    if sj.models.has(model, "SUPERVISED"):
        # EVALB deletes punctuation only by its Penn tags, so every mark gets one.
        given = columns.of(gold)
        marks = ~tagsets.recognise(given).word_mask(given)
        tags = given.tags.replaced(marks, columns.constant(",", marks.sum()))
        report = sj.evaluate(given.replace(tags=tags), parsed, "evalb", 40)
        found["evalb"] = report.score(metric="f1_without_wrapper")
    return found


def fits(train, folder):
    """Each parser's name, its number of gold trees, and its model, for every draw."""
    text, teacher = words_of(train), folder / "teacher.safetensors"
    sj.save(sj.fit(sj.distilled.Config(), text), teacher)
    yield "distilled", 0, sj.load(teacher)
    encoders = {"neural-parser": None}
    encoders |= {"neural-parser, encoder": ENCODER.value} if ENCODER.value else {}
    for count in (len(train) if each == "all" else int(each) for each in TREES.value):
        for draw in range(DRAWS.value if count < len(train) else 1):
            order = np.random.default_rng(draw).permutation(len(train))
            chosen, gold = [train[i] for i in order[:count]], None
            if chosen:
                gold = folder / ("gold.ptb" if chosen[0].tree else "gold.conllu")
                sj.write(chosen, gold)
            if chosen and chosen[0].tree:
                yield "lpcfg", count, sj.fit(sj.lpcfg.Config(), chosen)
            for name, encoder in encoders.items():
                config = sj.neural_parser.Config(
                    gold=gold,
                    encoder=encoder,
                    teachers=teacher,
                    seed=0 if gold else draw,
                )
                yield name, count, sj.fit(config, text)


def table(name, measure, found):
    """A row for each parser, from the scores at `[parser][number of trees]`."""
    counts = sorted({count for own in found.values() for count in own})
    rows = [
        [parser, *(harness.mean_and_range(own.get(count, [])) for count in counts)]
        for parser, own in found.items()
    ]
    return Table(f"{name}: {MEASURES[measure]}", ["trees", *map(str, counts)], rows)


def plot(results, path):
    """A panel for each treebank and measure, with `distilled` as a level line."""
    measures = [m for m in MEASURES if any(m == each for _, each in results)]
    names = {m: [name for name, each in results if each == m] for m in measures}
    width = max(map(len, names.values()))
    picture = figure.Figure((3.2 * width, 2.8 * len(measures)), layout="constrained")
    colours = {"neural-parser, encoder": "C3", "neural-parser": "C0", "lpcfg": "C2"}
    lines = {}
    for row, measure in enumerate(measures):
        for column, name in enumerate(names[measure]):
            axes = picture.add_subplot(len(measures), width, row * width + column + 1)
            found = results[name, measure]
            for parser, own in found.items():
                means = [statistics.mean(each) for each in own.values()]
                if parser == "distilled":
                    lines[parser] = axes.axhline(means[0], color="grey", linestyle="--")
                else:
                    (lines[parser],) = axes.plot(
                        list(own), means, "o-", c=colours[parser]
                    )
            counts = sorted({count for own in found.values() for count in own})
            axes.set_xscale("symlog", linthresh=50)
            axes.set_xticks(counts, map(str, counts))
            axes.minorticks_off()
            axes.set(title=name, xlabel="gold trees", ylabel=MEASURES[measure])
    picture.legend(lines.values(), lines, loc="outside upper center", ncols=4)
    picture.savefig(path, dpi=110)


def main():
    results = {}
    for name in TREEBANKS.value:
        train, gold = (
            [each for each in harness.read(name, split) if each.words]
            for split in ("train", SPLIT.value)
        )
        with tempfile.TemporaryDirectory() as folder:
            for parser, count, model in fits(train, pathlib.Path(folder)):
                for measure, score in scores(model, gold).items():
                    found = results.setdefault((name, measure), {})
                    found.setdefault(parser, {}).setdefault(count, []).append(score)
        for measure in MEASURES:
            if (name, measure) in results:
                harness.show(table(name, measure, results[name, measure]))
    if PLOT.value:
        plot(results, PLOT.value)


if __name__ == "__main__":
    harness.run(main)
