"""spectral-jax evaluate GOLD PREDICTED

Scores predicted trees by sentence length, with bootstrap intervals and beside trivial
baselines. The two files must hold the same sentences, token for token.
"""

import dataclasses
import json
from collections.abc import Sequence

from spectral_jax import settings
from spectral_jax.cli import console, flags, inputs
from spectral_jax.corpus import files
from spectral_jax.evaluation import options as scoring
from spectral_jax.evaluation import protocols
from spectral_jax.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What to read and print."""

    predicted_format: str | None = setting(
        None,
        "Format of PREDICTED, if not --format or what its name says. Any other name is "
        "taken for the output of `parse`.",
        choices=tuple(files.READERS),
    )
    predicted_encoding: str = setting(
        "utf-8", "Text encoding of PREDICTED; --encoding is for GOLD."
    )
    json: bool = setting(False, "Print JSON in place of tables.")

    def __post_init__(self) -> None:
        settings.check(self)


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    paths, (chosen, reading, options) = flags.parse(
        arguments, __doc__, scoring.Options, inputs.Options, Options
    )
    if len(paths) != 2:
        raise flags.usage_error(__doc__)
    format = options.predicted_format or reading.format
    if not format and not files.names_trees(paths[1]):
        format = "conllu" if chosen.protocol == "attachment" else "brackets"
    with console.progress() as on_step:
        report = protocols.evaluate(
            files.read_columns(paths[0], reading.format, reading.encoding),
            files.read_columns(paths[1], format, options.predicted_encoding),
            on_step=on_step,
            **dataclasses.asdict(chosen),
        )
    if options.json:
        print(json.dumps(report.to_json(), indent=2))
    else:
        console.show(report.tables())
