"""Times whole commands beside the Python libraries that do the same job.

python -m experiments.benchmarks.peers --corpora=DIR

Needs `pip install nltk conllu PYEVALB`, and the corpora gum and ud-en. Each side is a
new process, and the better of two runs counts, so compiled code is warm.
"""

import pathlib
import sys
import tempfile

import spectral_jax as sj
from experiments import harness
from spectral_jax.tables import Table

_GRAMMAR = """
S -> NP VP [1.0]
NP -> 'the' N [0.7] | NP PP [0.3]
VP -> V NP [0.7] | VP PP [0.3]
PP -> 'by' NP [1.0]
N -> 'owl' [0.5] | 'mill' [0.5]
V -> 'sees' [1.0]
"""
_JOBS = {
    ("Brackets to text, `gum`", "NLTK"): (
        "convert {trees} --output_format=text",
        "import nltk\n"
        "for line in open('{trees}'): print(*nltk.Tree.fromstring(line).leaves())",
    ),
    ("CoNLL-U to text, `ud-en`", "conllu"): (
        "convert {heads} --output_format=text",
        "import conllu\n"
        "for s in conllu.parse_incr(open('{heads}')): print(*(t['form'] for t in s))",
    ),
    ("Labelled F1, `gum`", "PYEVALB"): (
        "evaluate {trees} {trees} --protocol=evalb",
        "from PYEVALB import scorer\n"
        "scorer.Scorer().score_corpus(open('{trees}'), open('{trees}'))",
    ),
    ("Viterbi parses of 1,000 strings", "NLTK"): (
        "parse {model} {strings}",
        "import nltk\n"
        "parser = nltk.ViterbiParser(nltk.PCFG.fromstring(open('{grammar}').read()))\n"
        "for line in open('{strings}'): print(*parser.parse(line.split()))",
    ),
}


def inputs(folder: pathlib.Path) -> dict[str, pathlib.Path]:
    """The files that the jobs name, written into a folder."""
    names = {"trees": "a.ptb", "heads": "a.conllu", "strings": "a.txt"}
    names |= {"grammar": "a.pcfg", "model": "a.safetensors"}
    paths = {key: folder / name for key, name in names.items()}
    sj.write(harness.read("gum", "train"), paths["trees"])
    sj.write(harness.read("ud-en", "train"), paths["heads"])
    paths["grammar"].write_text(_GRAMMAR)
    model = sj.fit(sj.pcfg.Config(grammar=paths["grammar"], iterations=0), [])
    sj.save(model, paths["model"])
    short = [each for each in sj.sample(model, 1200) if len(each.words) <= 40]
    sj.write(short[:1000], paths["strings"])
    return paths


def experiment() -> None:
    """Prints a row for each job."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        paths = inputs(pathlib.Path(folder))
        for (job, peer), (command, script) in _JOBS.items():
            line, script = command.format(**paths).split(), script.format(**paths)
            runs = [
                (
                    harness.command(*line),
                    harness.process([sys.executable, "-c", script]),
                )
                for _ in range(2)
            ]
            ours, theirs = (min(each.seconds for each in side) for side in zip(*runs))
            cells = f"{ours:.2f}", peer, f"{theirs:.2f}", f"{theirs / ours:.1f}"
            rows.append([job, *cells])
    header = ["job", "seconds", "peer", "its seconds", "ratio"]
    harness.show(Table("Beside other libraries", header, rows))


if __name__ == "__main__":
    harness.run(experiment)
