"""spectral-jax evaluate GOLD PREDICTED

Scores predicted trees by sentence length, with bootstrap intervals and beside trivial
baselines. The two files must hold the same sentences and words, though PREDICTED may
be in lower case, have its numbers folded or lack punctuation.
"""

import concurrent.futures
import dataclasses
import json
from collections.abc import Sequence
from typing import Any

from spectral_jax import settings
from spectral_jax.cli import console, flags, inputs
from spectral_jax.columns import Columns
from spectral_jax.corpus import files
from spectral_jax.disk import atomic
from spectral_jax.errors import InputError
from spectral_jax.evaluation import analysis, markup, protocols, report
from spectral_jax.evaluation import options as scoring
from spectral_jax.progress import Run
from spectral_jax.settings import setting
from spectral_jax.tables import Table


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """How to read predictions and print results, here and in `compare`."""

    predicted_format: str | None = setting(
        None,
        "Format of the predictions, if not --format or what their name says. Any other "
        "name is taken for the output of `parse`.",
        choices=tuple(files.READERS),
    )
    predicted_encoding: str = setting(
        "utf-8", "Text encoding of the predictions; --encoding is for GOLD."
    )
    json: bool = setting(False, "Print JSON in place of tables.")
    latex: bool = setting(False, "Print the tables as LaTeX, for booktabs.")

    def __post_init__(self) -> None:
        if self.json and self.latex:
            raise InputError("give --json or --latex, not both")

    def read(self, path: str, reading: inputs.Options, protocol: str) -> Columns:
        """The sentences of one prediction."""
        format = self.predicted_format or reading.format
        if not format and not files.names_trees(path):
            format = "conllu" if protocol == "attachment" else "brackets"
        with scoring.advising("--predicted_format", "--predicted_encoding"):
            return files.read_columns(path, format, self.predicted_encoding)

    def show(self, tables: Sequence[Table], plain: dict[str, Any]) -> None:
        """Prints a result's tables, or its plain form as JSON."""
        if self.json:
            print(json.dumps(plain, indent=2))
        elif self.latex:
            print(
                *(markup.to_latex(t, booktabs=True) for t in tables), sep="\n", end=""
            )
        else:
            console.show(tables)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Errors:
    """What to say about the errors."""

    errors: bool = setting(
        False,
        "Add scores by sentence length and span width, the commonest wrong and missed "
        "tag sequences, and the worst sentences.",
    )
    top: int = setting(10, "Entries in each list of --errors.", at_least=1)
    per_sentence: str | None = setting(None, "A TSV file for each sentence's counts.")
    plot: str | None = setting(
        None, "An SVG, PNG or PDF file for the scores by length and width."
    )

    def __post_init__(self) -> None:
        if not self.errors:
            settings.refuse(self, "top", because="without --errors")


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    paths, (chosen, reading, options, asked) = flags.parse(
        arguments, __doc__, scoring.Options, inputs.Options, Options, Errors
    )
    if len(paths) != 2 or paths == ["-", "-"]:
        raise flags.usage_error(__doc__)
    outputs = list(filter(None, [asked.per_sentence, asked.plot]))
    for i, out in enumerate(outputs):
        reading.check_output(out, paths, chosen.tag_map, chosen.prm, *outputs[:i])
    # NumPy lets two files be read at once, and an error in gold need not wait.
    pool = concurrent.futures.ThreadPoolExecutor(1)
    reader = pool.submit(options.read, paths[1], reading, chosen.protocol)
    pool.shutdown(wait=False)
    gold = files.read_columns(paths[0], reading.format, reading.encoding)
    predicted = reader.result()
    if gold.has["heads"].all() and predicted.has["heads"].all():
        settings.refuse(chosen, "head_rules", because="where both files have heads")
    with console.progress(bars=False) as on_step:
        counts = protocols.count(gold, predicted, chosen, Run(on_step))
    scores = report.summarise(counts, chosen.seed)
    tables, plain = scores.tables(), scores.to_json()
    if asked.errors or outputs:
        found = analysis.of(counts, asked.top)
        if asked.plot:
            from spectral_jax.plots import errors  # Matplotlib is slow to import.

            errors.save(asked.plot, found)
        if asked.per_sentence:
            atomic.write(asked.per_sentence, found.to_tsv())
        if asked.errors:
            tables, plain["errors"] = tables + found.tables(), found.to_json()
    options.show(tables, plain)
