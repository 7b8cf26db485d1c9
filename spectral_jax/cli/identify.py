"""spectral-jax identify FAMILY|table [--observe=all --length=4 --states=3 --words=4]

Asks whether exact moments determine a family's parameters, up to finitely many
alternatives. The deficiency is the number of directions they leave undetermined.

FAMILY is pcfg, pcfg-i, pcfg-ie, dep-i, dep-ie, dep-ies, hmm or latent-class. `table`
checks each of them under each observation function, as in Figure 2 of Hsu, Kakade and
Liang (2012).
"""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

from spectral_jax import settings
from spectral_jax.cli import console, flags
from spectral_jax.settings import setting
from spectral_jax.tables import Table


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What is observed, and how large the model is."""

    observe: tuple[str, ...] = setting(
        (),
        "Observation functions, pooled: first-pair, pairs, first-sliced-triple, "
        "first-triple, sliced-triples, triples or all (whole sentences; the default).",
    )
    length: tuple[int, ...] = setting(
        (),
        "Sentence lengths, pooled; by default 4. `table` takes them one at a time, by "
        "default 2,3,4,5.",
        at_least=1,
    )
    states: int = setting(
        3, "Latent states; dependency families have none.", at_least=1
    )
    words: int = setting(4, "Word types.", at_least=2)
    eta: tuple[float, ...] = setting(
        (), "Weight of each word in a sliced position; by default 1,0,...,0."
    )
    seed: int = settings.seed()
    json: bool = setting(False, "Print JSON, with the unidentified directions in full.")


def run(arguments: Sequence[str]) -> None:
    """Checks one case, or all of them."""
    positional, (options,) = flags.parse(arguments, __doc__, Options, most=1)
    if positional == ["table"]:
        result, tables = _every_case(options)
    else:
        result, tables = _one_case(positional[0], options)
    if options.json:
        print(json.dumps(result, indent=2, default=lambda array: array.tolist()))
    else:
        console.show(tables)


def _one_case(family: str, options: Options) -> tuple[Any, list[Table]]:
    from spectral_jax import identifiability  # `--help` needs no JAX.

    if not (has_states := identifiability.families.named(family).has_states):
        settings.refuse(options, "states", because=f"on {family}, which has none")
    observe, length = options.observe or ("all",), options.length or (4,)
    verdict = identifiability.identify(
        family,
        observe,
        length,
        states=options.states,
        words=options.words,
        eta=options.eta or None,
        seed=options.seed,
    )
    result = {
        "family": family,
        "observe": observe,
        "length": length,
        "states": options.states if has_states else None,
        "words": options.words,
        **_summary(verdict),
        "unidentified": verdict.unidentified,
        "singular_values": verdict.singular_values,
        "point": verdict.point,
        "directions": verdict.directions,
    }
    title = (
        f"{family} with {f'{options.states} states and ' * has_states}{options.words} "
        f"words, observing {'+'.join(observe)} at length {','.join(map(str, length))}"
    )
    return result, _tables(title, verdict)


def _tables(title: str, verdict: Any) -> list[Table]:
    answer = "locally identifiable" if verdict.identifiable else "not identifiable"
    doubt = "The gap is narrow, so rounding may hide some rank; try a smaller model."
    rows = [
        ["free parameters", str(verdict.parameters)],
        ["rank", str(verdict.rank)],
        ["deficiency", str(verdict.deficiency)],
        ["singular-value gap", f"{verdict.gap:.1e}"],
    ]
    caption = "" if verdict.clear else doubt
    tables = [
        Table(title, ["verdict", answer if verdict.clear else "unclear"], rows, caption)
    ]
    if verdict.deficiency:
        shares = [[name, f"{n:.2f}"] for name, n in verdict.unidentified.items()]
        where = "Where the unidentified directions lie"
        tables.append(Table(where, ["table", "directions"], shares))
    return tables


def _every_case(options: Options) -> tuple[Any, list[Table]]:
    from spectral_jax.identifiability import survey

    settings.refuse(options, "observe", "eta", because="on the table's own columns")
    with console.progress() as on_step:
        found = survey.figure(
            options.length or survey.LENGTHS,
            states=options.states,
            words=options.words,
            seed=options.seed,
            on_step=on_step,
        )
    cells = [
        {"family": family, "observe": column, "length": length, **_summary(verdict)}
        for family, row in found.items()
        for column, verdicts in row.items()
        for length, verdict in verdicts.items()
        if verdict
    ]
    result = {"states": options.states, "words": options.words, "cells": cells}
    return result, [survey.tabulate(found)]


def _summary(verdict: Any) -> dict[str, Any]:
    names = "identifiable", "parameters", "rank", "deficiency", "gap", "clear"
    return {name: getattr(verdict, name) for name in names}
