"""Times every verb and its Python call, for every model, with peak memory.

python -m experiments.benchmarks.verbs --corpora=DIR [--name=gum] [--jobs=REGEX]
    [--sizes=one,usual,tenfold] [--cold] [--baseline=PYTHON] [--nopython]

The usual size is a corpus's train split for fit, convert and embed, and dev for the
rest. Tenfold is ten copies of it, and one is a single sentence. Commands are timed
whole, and calls in a new process that has read their input. With --baseline, the
release installed for that interpreter runs by turns with this one.
"""

import collections
import itertools
import pathlib
import re
import shutil
import statistics
import sys
import tempfile
from typing import NamedTuple

from absl import flags

import spectral_jax as sj
from experiments import harness, planted
from spectral_jax import models
from spectral_jax.tables import Table

_NAME = flags.DEFINE_string("name", "gum", "The corpus, which has bracketed trees.")
_JOBS = flags.DEFINE_string("jobs", "", "Only the jobs whose names match this.")
_SIZES = flags.DEFINE_list("sizes", "one,usual,tenfold", "Which inputs.")
_ROUNDS = flags.DEFINE_integer("rounds", 1, "Runs to take the median of.", 1)
_COLD = flags.DEFINE_bool("cold", False, "Empty the compilation cache for every run.")
_BASELINE = flags.DEFINE_string("baseline", None, "Python with another release.")
_PYTHON = flags.DEFINE_bool("python", True, "Time the Python calls too.")

_COPIES = {"one": 1, "usual": 1, "tenfold": 10}
_FORMATS = {"brackets": "ptb", "conllu": "conllu", "text": "txt", "tagged": "tagged"}
_CALL = """import time, spectral_jax as sj
{}
start = time.perf_counter()
{}
print(time.perf_counter() - start)"""


class Job(NamedTuple):
    """A command, and the statements that prepare and make the same call in Python.

    `{train}`, `{dev}` and `{model}` stand for files, and `{out}` for a new name.
    """

    command: str
    setup: str = ""
    call: str = ""
    model: str = ""
    sized: bool = True


def jobs() -> dict[str, Job]:
    """Every job, by name."""
    found = {}
    loaded = "model, dev = sj.load('{model}'), sj.read('{dev}')"
    for name in models.names():
        train = (
            f"train, config = sj.read('{{train}}'), sj.models.module('{name}').Config"
        )
        found[f"fit {name}"] = Job(
            f"fit {name} {{train}} --out={{out}}", train, "sj.fit(config(), train)"
        )
        found[f"parse {name}"] = Job(
            "parse {model} {dev}", loaded, "sj.parse(model, dev)", name
        )
        found[f"inspect {name}"] = Job(
            "inspect {model}", "", "sj.describe(sj.load('{model}'))", name, False
        )
        found[f"help {name}"] = Job(f"fit {name} --help", sized=False)
        if models.has(name, "log_probabilities"):
            found[f"score {name}"] = Job(
                "score {model} {dev}", loaded, "sj.score(model, dev)", name
            )
        if models.has(name, "surprisal"):
            command, call = "score {model} {dev} --per_word", "sj.surprisal(model, dev)"
            found[f"score {name} per word"] = Job(command, loaded, call, name)
        if models.has(name, "as_pcfg"):
            command = "inspect {model} --out={out}.pcfg"
            found[f"inspect {name} to a file"] = Job(command, model=name, sized=False)
        if models.has(name, "sample"):
            call = "list(sj.sample(model, 1000))"
            command = "sample {model} --count=1000"
            found[f"sample {name}"] = Job(command, loaded, call, name, False)
    for protocol in "klein", "kim", "li", "evalb", "attachment":
        gold = "{train}.conllu" if protocol == "attachment" else "{train}"
        found[f"evaluate {protocol}"] = Job(
            f"evaluate {gold} {gold} --protocol={protocol}",
            f"gold = sj.read('{gold}')",
            f"sj.evaluate(gold, gold, '{protocol}')",
        )
    for format, extension in (_FORMATS | {"prose": "txt"}).items():
        source = f"{{train}}.{extension}"
        found[f"convert from {format}"] = Job(
            f"convert {source} --format={format}",
            call=f"sj.write(sj.read('{source}', '{format}'), '{{out}}.ptb')",
        )
    sweep = "sj.sweep.run('spectral', {{'m': [3, 7]}}, data, '{out}')"
    return found | {
        "convert to conllu": Job("convert {train} --output_format=conllu"),
        "compare": Job(
            "compare {train} {train} {train}",
            "gold = sj.read('{train}')",
            "sj.compare(gold, gold, gold)",
        ),
        "tag": Job("tag {train}", "text = sj.read('{train}')", "sj.tag(text)"),
        "embed": Job("embed {train} --out={out}.vec"),
        "sweep": Job(
            "sweep spectral {train} --dev={dev} --m=3,7 --out={out}",
            "data = sj.sweep.Data(train='{train}', dev='{dev}')",
            sweep,
        ),
        "sweep by perplexity": Job(
            "sweep pcfg {songs} --dev={songs} --symbols --states=4,8 --out={out}",
            sized=False,
        ),
        "fit pcfg on symbols": Job(
            "fit pcfg {songs} --symbols --out={out}", sized=False
        ),
        "fit pcfg from a grammar": Job(
            "fit pcfg {songs} --grammar={songs}.pcfg --out={out}", sized=False
        ),
        "parse with a grammar": Job("parse {songs}.model {songs}", sized=False),
        "fit neural-pcfg with restarts": Job(
            "fit neural-pcfg {songs} --symbols --restarts=3 --epochs=2 --out={out}",
            sized=False,
        ),
        "evaluate symbols": Job("evaluate {train} {train} --symbols"),
        "report": Job(
            "report {model}", "", "sj.sweep.summarise('{model}')", "sweep", False
        ),
        "draw": Job("draw {dev} --out={out}.svg", sized=False),
        "demo": Job("demo --out={out}", sized=False),
        "identify": Job("identify pcfg-ie", sized=False),
        "unmix": Job("unmix dep-ies {short}", sized=False),
        "help": Job("--help", sized=False),
    }


class Bench:
    """The inputs, and each release's models and cache, in one scratch folder."""

    def __init__(self, folder: pathlib.Path) -> None:
        self.folder, self.names = folder, itertools.count()
        for split in "train", "dev":
            shutil.copy(harness.path(_NAME.value, split), folder / f"usual.{split}.ptb")
        # A child's peak memory counts from its parent's, so this process reads little.
        dev = list(itertools.islice(sj.stream(folder / "usual.dev.ptb"), 2000))
        for split, n in ("train", 10), ("dev", 18):  # The EM models learn up to 10.
            one = min(dev, key=lambda each: abs(len(each.words) - n))
            sj.write([one], folder / f"one.{split}.ptb")
        short = (
            sj.Sentence(tuple("ab"[len(word) > 3] for word in each.words[:n]))
            for each, n in itertools.product(dev, (2, 3))
        )
        sj.write(short, folder / "short.txt")
        songs = folder / "songs.txt"
        pathlib.Path(f"{songs}.pcfg").write_text(planted.GRAMMARS["birdsong"])
        given = f"--grammar={songs}.pcfg", "--iterations=0", f"--out={songs}.model"
        harness.command("fit", "pcfg", *given)
        drawn = harness.command("sample", f"{songs}.model", "--count=2000")
        songs.write_bytes(drawn.output)

    def file(self, size: str, name: str) -> pathlib.Path:
        """An input such as `train.ptb.conllu`, made on first use."""
        path, (split, _, *converted) = self.folder / f"{size}.{name}", name.split(".")
        if not path.exists():
            source = self.file("usual" if size == "tenfold" else size, f"{split}.ptb")
            formats = [f for f, end in _FORMATS.items() if [end] == converted]
            if formats in ([], ["brackets"]):
                path.write_bytes(source.read_bytes() * _COPIES[size])
            else:
                flags = f"--output_format={formats[0]}", f"--out={path}"
                harness.command("convert", *[source] * _COPIES[size], *flags)
        return path

    def filled(self, text: str, job: Job, size: str, python: str) -> str:
        """A job's command or statements, with the names of files."""
        home = self.folder / f"release-{python != sys.executable:d}"
        home.mkdir(exist_ok=True)
        model = home / job.model
        if job.model and not model.exists():
            maker = jobs()["sweep" if job.model == "sweep" else f"fit {job.model}"]
            line = maker.command.replace("{out}", str(model))
            self.command(maker._replace(command=line), "usual", python)
        text = re.sub(
            r"\{(train|dev)\}(\.\w+)?",
            lambda m: str(self.file(size, f"{m[1]}.ptb{m[2] or ''}")),
            text,
        )
        out = home / f"out-{next(self.names)}"
        texts = {name: self.folder / f"{name}.txt" for name in ("short", "songs")}
        return text.format(model=model, out=out, **texts)

    def command(self, job: Job, size: str, python: str) -> harness.Cost:
        """Times a job's command."""
        line = self.filled(job.command, job, size, python).split()
        return harness.command(*line, cache=self.cache(python), python=python)

    def call(self, job: Job, size: str) -> harness.Cost:
        """Times a job's Python call."""
        script = self.filled(_CALL.format("\0", "\1"), job, size, sys.executable)
        for mark, text in ("\0", job.setup), ("\1", job.call):
            script = script.replace(mark, self.filled(text, job, size, sys.executable))
        cost = harness.process(
            [sys.executable, "-c", script], self.cache(sys.executable)
        )
        return cost._replace(seconds=float(cost.output))

    def cache(self, python: str) -> pathlib.Path:
        """The compilation cache for a run."""
        name = next(self.names) if _COLD.value else python != sys.executable
        return self.folder / f"cache-{name}"


def row(bench: Bench, job: Job, size: str) -> list[str]:
    """Median seconds and peak memory: the command's, the call's and the baseline's."""
    runs = {"command": lambda: bench.command(job, size, sys.executable)}
    if _PYTHON.value and job.call:
        runs["call"] = lambda: bench.call(job, size)
    if _BASELINE.value:
        runs["baseline"] = lambda: bench.command(job, size, _BASELINE.value)
    costs = collections.defaultdict(list)
    compiles = re.match("fit|parse|score|embed|sweep|demo|identify|unmix", job.command)
    # The usual size has compiled all that ten copies of it need.
    warm_up = bool(compiles) and not _COLD.value and size != "tenfold"
    for turn in range(-warm_up, _ROUNDS.value):
        for name, run in runs.items():
            costs[name] += [run()][: turn >= 0]
    seconds = {n: statistics.median(c.seconds for c in costs[n]) for n in runs}
    cells = []
    for name in ["command", *["call"] * _PYTHON.value, *{"baseline"} & runs.keys()]:
        peak = max((each.gigabytes for each in costs[name]), default=None)
        cells += [f"{seconds[name]:.2f}", f"{peak:.2f}"] if peak else ["", ""]
    if _BASELINE.value:
        ours, theirs = (
            costs[n][0].output.splitlines() for n in ("command", "baseline")
        )
        differing = sum(a != b for a, b in itertools.zip_longest(ours, theirs))
        cells += [f"{seconds['baseline'] / seconds['command']:.1f}", str(differing)]
    return cells


def experiment() -> None:
    """Prints each row as it comes, on standard error, and then the table."""
    header = ["job", "size", "s", "GB", *["Python s", "GB"] * _PYTHON.value]
    header += ["baseline s", "GB", "ratio", "lines differ"] * bool(_BASELINE.value)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(pathlib.Path(folder))
        for name, job in jobs().items():
            sizes = _SIZES.value if job.sized else ["usual"]
            if name == "compare":  # A test needs two sentences.
                sizes = [size for size in sizes if size != "one"]
            for size in sizes if re.search(_JOBS.value, name) else ():
                rows.append([name, size * job.sized, *row(bench, job, size)])
                print(*rows[-1], sep="\t", file=sys.stderr, flush=True)
    harness.show(Table(f"Verbs on {_NAME.value}", header, rows))


if __name__ == "__main__":
    harness.run(experiment)
