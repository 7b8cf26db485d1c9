"""spectral-jax unmix FAMILY FILE... [--states=K] [--json]

Estimates a small model from moments: in closed form from the shortest sentences, then
refined by moment matching on all sentences of up to --max_length words.

FAMILY is pcfg-ie (needs sentences of 3 words; gives pi, T[child][parent] and
O[word][state]) or dep-ies (needs 2 and 3 words; gives pi and A[dependent][head]).
"""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

from spectral_jax import settings
from spectral_jax.cli import console, flags, inputs
from spectral_jax.settings import setting
from spectral_jax.tables import Table


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What to estimate, and from which sentences."""

    states: int | None = setting(
        None,
        "Latent states of pcfg-ie; by default as many as stand out from the noise.",
        at_least=1,
    )
    max_length: int = setting(6, "Longest sentence used in refinement.")
    seed: int = settings.seed()
    json: bool = setting(False, "Print JSON in place of tables.")


def run(arguments: Sequence[str]) -> None:
    """Prints the estimate and its diagnostics; doubts go to standard error."""
    positional, (options, reading) = flags.parse(
        arguments, __doc__, Options, inputs.Options, least=2
    )
    from spectral_jax import identifiability  # `--help` needs no JAX.

    family, *paths = positional
    with console.progress() as on_step:
        estimate = identifiability.unmix(
            family,
            reading.stream(paths),
            states=options.states,
            max_length=options.max_length,
            seed=options.seed,
            on_step=on_step,
        )
    params: dict[str, Any] = dict(estimate.params)
    if "A" in params:
        params = {"pi": identifiability.stationary(params["A"]), **params}
    diagnostics = dataclasses.asdict(estimate.diagnostics)
    if options.json:
        result = {
            "family": family,
            "words": estimate.words,
            **params,
            "standard_errors": estimate.standard_errors,
            "unmixed": estimate.unmixed,
            "diagnostics": diagnostics,
        }
        print(json.dumps(result, indent=2, default=lambda array: array.tolist()))
    else:
        console.show([*_estimates(params, estimate.words), _diagnostics(diagnostics)])
    for warning in estimate.diagnostics.warnings:
        console.say(f"warning: {warning}")


def _estimates(params: dict[str, Any], words: Sequence[str]) -> list[Table]:
    states = [f"state {state}" for state in range(len(params["pi"]))]
    labels = words if "A" in params else states
    layouts = {
        "pi": ("pi: the root", [""]),
        "A": ("A: the dependent (row) given its head (column)", words),
        "T": ("T: the child (row) given its parent (column)", states),
        "O": ("O: the word (row) given its state (column)", words),
    }
    tables = []
    for name, table in params.items():
        title, row_labels = layouts[name]
        rows = [
            [label, *(f"{entry:.4f}" for entry in row)]
            for label, row in zip(row_labels, table.reshape(-1, len(labels)))
        ]
        tables.append(Table(title, ["", *labels], rows))
    return tables


def _diagnostics(diagnostics: dict[str, Any]) -> Table:
    rows = [
        [f"sentences of length {length}", f"{count:,}"]
        for length, count in diagnostics["sentences"].items()
    ] + [
        [name.replace("_", " "), f"{value:.3g}"]
        for name, value in diagnostics.items()
        if isinstance(value, int | float)
    ]
    return Table("Diagnostics", ["", "value"], rows)
