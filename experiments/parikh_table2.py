"""Parikh et al. (2014), Table 2: embeddings × top bracket × length, CCM and CCL.

python -m experiments.parikh_table2 --corpora=DIR | --ptb=DIR --negra=FILE --ctb=DIR

For a further column, write the sentences with --write_text=DIR, run another parser on
a file such as DIR/gum.train.txt, and give its trees as --other=gum.train=FILE.
"""

import itertools
import pathlib

from absl import flags

import spectral_jax as sj
from experiments import harness, papers
from experiments.treebanks import Treebank
from spectral_jax.tables import Table

SYSTEMS = ["spectral", "ccm", "ccm-tuned", "ccl"]

_SYSTEMS = flags.DEFINE_list("systems", SYSTEMS, "Which columns to run.")
_COUNTS = flags.DEFINE_list(
    "counts", "0.5,2,8,32", "What ccm-tuned tries for each of CCM's smoothing counts."
)
flags.register_validator(
    _SYSTEMS, set(SYSTEMS).issuperset, f"choose from {', '.join(SYSTEMS)}"
)
_NEURAL = flags.DEFINE_string(
    "neural",
    None,
    "English vectors for the NN columns: a file or a Hugging Face model.",
)
_ENCODER = flags.DEFINE_string(
    "encoder", None, "A pretrained encoder for the ENC columns, in every language."
)
_OTHER = flags.DEFINE_multi_string(
    "other", [], "TREEBANK.SPLIT=FILE: another parser's trees for that split."
)
_FORMAT = flags.DEFINE_enum(
    "format", "unlabelled", ["unlabelled", "brackets"], "The format of those trees."
)
_WRITE_TEXT = flags.DEFINE_string(
    "write_text", None, "Only write each split to this folder, a sentence to a line."
)


def spectral_columns(
    language: str, treebank: Treebank, gold: dict[str, list[sj.Sentence]]
) -> dict[str, dict]:
    """One fit on all lengths for each embedding, decoded with either top bracket."""
    embeddings = {"CC": "cca", "BC": f"brown:{papers.CLUSTERS.value}"}
    if language == "English" and _NEURAL.value:
        embeddings = {"NN": _NEURAL.value} | embeddings
    vectors = {name: {"embeddings": source} for name, source in embeddings.items()}
    if _ENCODER.value:
        vectors["ENC"] = {"encoder": _ENCODER.value}
    columns = {split: {} for split in gold}
    for name, source in vectors.items():
        config = sj.spectral.Config(m=7, gamma=0.4, tags="universal", **source)
        model = sj.fit(config, treebank.train)
        for split, sentences in gold.items():
            for column, top in {f"{name}-O": "oracle", name: "rule"}.items():
                parsed = sj.parse(model, sentences, top_bracket=top)
                report = sj.evaluate(sentences, parsed, max_length=papers.limits())
                columns[split][column] = papers.by_limit(report)
    return columns


def ccm_column(
    gold: dict[str, list[sj.Sentence]], **smoothing: float
) -> dict[str, dict[int, float]]:
    """One fit for each limit, on the sentences within it."""
    column = {split: {} for split in gold}
    for limit in papers.limits():
        model = sj.fit(sj.ccm.Config(max_length=limit, **smoothing), gold["train"])
        for split, sentences in gold.items():
            if short := papers.within(sentences, limit):
                report = sj.evaluate(short, sj.parse(model, short), max_length=limit)
                column[split][limit] = report.score()
    return column


def best_smoothing(treebank: Treebank) -> dict[str, float]:
    """Shows the search for CCM's two counts, and returns the pair with the best F1.

    As in the paper, this is judged on the gold training trees of up to 10 words.
    """
    gold, counts = papers.within(treebank.train, 10), list(map(float, _COUNTS.value))
    names, f1 = ("constituent_smoothing", "distituent_smoothing"), {}
    for pair in itertools.product(counts, repeat=2):
        model = sj.fit(sj.ccm.Config(**dict(zip(names, pair))), gold)
        f1[pair] = sj.evaluate(gold, sj.parse(model, gold), max_length=10).score()
    rows = [[f"{c:g}", *(f"{f1[c, d]:.1f}" for d in counts)] for c in counts]
    header = ["Constituent", *(f"distituent {d:g}" for d in counts)]
    harness.show(Table(f"CCM's added counts on {treebank.name}, train", header, rows))
    return dict(zip(names, max(f1, key=f1.get)))


def ccl_column(
    treebank: Treebank, gold: dict[str, list[sj.Sentence]]
) -> dict[str, dict[int, float]]:
    """One pass over the training sentences of all lengths, without their tags."""
    model = sj.fit(sj.ccl.Config(marks="unicode"), treebank.train)
    return {
        split: papers.by_limit(
            sj.evaluate(each, sj.parse(model, each), max_length=papers.limits())
        )
        for split, each in gold.items()
    }


def other_column(sentences: list[sj.Sentence], path: str) -> dict[int, float]:
    """Another parser's scores."""
    parsed = sj.read(path, _FORMAT.value)
    return papers.by_limit(sj.evaluate(sentences, parsed, max_length=papers.limits()))


def experiment() -> None:
    """Prints a table for each treebank and split."""
    loaded = list(papers.load())
    splits = {
        f"{treebank.name}.{split}": getattr(treebank, split)
        for _, treebank in loaded
        for split in ("train", "test")
    }
    if _WRITE_TEXT.value:
        pathlib.Path(_WRITE_TEXT.value).mkdir(parents=True, exist_ok=True)
        for key, sentences in splits.items():
            sj.write(sentences, pathlib.Path(_WRITE_TEXT.value, f"{key}.txt"))
        return
    others = {key: {} for key in splits}
    for key, _, path in (each.partition("=") for each in _OTHER.value):
        if key not in splits or not path:
            raise sj.InputError(f"--other takes {'|'.join(splits)}=FILE, got {key!r}")
        others[key][path] = other_column(splits[key], path)
    # The first treebank, which is English if any is, decides for them all.
    tuned = best_smoothing(loaded[0][1]) if "ccm-tuned" in _SYSTEMS.value else {}
    for language, treebank in loaded:
        gold = {
            split: papers.within(getattr(treebank, split), max(papers.limits()))
            for split in ("train", "test")
        }
        spectral, found = {}, {}
        if "spectral" in _SYSTEMS.value:
            spectral = spectral_columns(language, treebank, gold)
        if "ccm" in _SYSTEMS.value:
            found["CCM"] = ccm_column(gold)
        if tuned:
            found["CCM, tuned"] = ccm_column(gold, **tuned)
        if "ccl" in _SYSTEMS.value:
            found["CCL"] = ccl_column(treebank, gold)
        for split, sentences in gold.items():
            columns = spectral.get(split, {}) | {k: v[split] for k, v in found.items()}
            columns |= others[f"{treebank.name}.{split}"]
            report = sj.evaluate(sentences, sentences, max_length=papers.limits())
            for name, system in papers.BASELINES.items():
                columns[name] = papers.by_limit(report, system)
            harness.show(
                papers.length_table(f"F1 on {treebank.name}, {split}", columns)
            )


if __name__ == "__main__":
    harness.run(experiment)
