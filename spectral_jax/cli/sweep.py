"""spectral-jax sweep MODEL FILE... --dev=FILE --out=DIR [--SETTING=VALUE,VALUE...]

Fits and scores a model for every combination of the listed values, such as --m=3,5,7
--gamma=0.2,0.4 --seed=0,1. The same command resumes a sweep that was killed, and
`report DIR` makes its tables and plots. `sweep MODEL --help` lists a model's settings.
"""

import collections
import dataclasses
import sys
from collections.abc import Sequence
from typing import Any

from absl import flags as absl_flags

from spectral_jax import models, settings, sweep
from spectral_jax.cli import console, flags, hosts, inputs
from spectral_jax.corpus import files, head_rules
from spectral_jax.errors import InputError
from spectral_jax.evaluation.options import PROTOCOLS
from spectral_jax.settings import setting
from spectral_jax.sweep import data, perplexity, provenance


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What to score on, and where the results go."""

    out: str | None = setting(None, "The sweep's folder.")
    dev: str | None = setting(
        None, "Gold analyses, or else plain text, that choose the best setting."
    )
    test: str | None = setting(None, "More of the same, which is only scored.")
    gold_format: str | None = setting(
        None,
        "Format of --dev and --test, if not --format or what their names say.",
        choices=tuple(files.READERS),
    )
    protocol: str | None = setting(
        None,
        "What to count; by default perplexity if --dev has no trees, attachment if it "
        "is a CoNLL file, else evalb for a supervised model and klein for the others.",
        choices=(*PROTOCOLS, perplexity.NAME),
    )
    lengths: tuple[int, ...] = setting(
        data.LENGTHS, "Length limits to score at; 600 takes every sentence.", at_least=1
    )
    head_rules: str | None = settings.like(head_rules.HEAD_RULES)
    shard: str = setting("0/1", "As i/n: run only part i, counted from 0, of n.")
    save_models: bool = setting(False, "Keep each run's model file.")


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    name = flags.first_argument(arguments, Options, inputs.Options)
    if name is None:
        usage = f"{__doc__}\nModels: {', '.join(models.names())}"
        flags.parse(arguments, usage, Options, inputs.Options)
        raise flags.usage_error(__doc__)
    own = flags.fields_of([Options, inputs.Options])
    fields = dataclasses.fields(models.module(name).Config)
    (_, *paths), values = flags.given(
        _with_booleans_spelled(arguments, fields),
        __doc__,
        [*own, *map(_listed, fields)],
    )
    options, reading = flags.fill(Options, values), flags.fill(inputs.Options, values)
    if not paths or not options.out or not options.dev:
        raise flags.usage_error(__doc__)
    axes = {f.name: _values(f, values[f.name]) for f in fields if f.name in values}
    shard = hosts.part("shard", options.shard)
    scored = {k: v for k, v in vars(options).items() if k in sweep.Data.__annotations__}

    def announce(record: sweep.Record) -> None:
        varied = {name: record.settings[name] for name in axes if axes[name][1:]}
        kind = "refused" if record.refused_setting else "failed"
        outcome = f"{kind}: {record.error}" if record.error else "done"
        console.say(f"{provenance.described(record.name, varied)} {outcome}")

    with console.progress() as on_step:
        records = sweep.run(
            name,
            axes,
            sweep.Data(train=paths, **vars(reading), **scored),
            options.out,
            shard=shard,
            save_models=options.save_models,
            on_step=on_step,
            on_record=announce,
        )
    if shard[1] == 1 and any(record.scores for record in records):
        print(sweep.summarise(options.out))
    _exit_if_failed(records, options.out)


def _listed(field: dataclasses.Field) -> dataclasses.Field:
    """A model's setting as a flag that takes several values, still as text."""
    description, nested = field.metadata["description"], settings.is_list(field)
    if nested:
        description += " Put ; between the lists to try."
    spelled = provenance.spelled(field.default)
    listed: Any = dataclasses.field(
        default=spelled if nested else (spelled,),
        metadata={**field.metadata, "description": description},
    )
    listed.name, listed.type = field.name, str if nested else tuple[str, ...]
    return listed


def _with_booleans_spelled(
    arguments: Sequence[str], fields: Sequence[dataclasses.Field]
) -> list[str]:
    """The arguments with `--name` and `--noname` as `--name=true` and `false`."""
    spellings: dict[str, str] = {}
    for name in (field.name for field in fields if field.type is bool):
        spellings |= {f"--{name}": f"--{name}=true", f"--no{name}": f"--{name}=false"}
    expanded = absl_flags.FlagValues().read_flags_from_files(arguments)
    return [spellings.get(argument, argument) for argument in expanded]


def _values(field: dataclasses.Field, given: str | Sequence[str]) -> list[Any]:
    if isinstance(given, str):
        lists = (filter(None, each.split(",")) for each in given.split(";"))
        return [tuple(_value(field, item) for item in each) for each in lists]
    return [_value(field, item) for item in given]


def _value(field: dataclasses.Field, text: str) -> Any:
    if text.lower() == "none" and field.default is None:
        return None
    kind = settings.item_type(field)
    try:
        return absl_flags.BooleanParser().parse(text) if kind is bool else kind(text)
    except ValueError as error:
        wanted = {bool: "true or false", int: "whole numbers"}.get(kind, "numbers")
        raise InputError(
            f"--{field.name} takes {wanted}, separated by commas; got {text!r}"
        ) from error


def _exit_if_failed(records: Sequence[sweep.Record], out: str) -> None:
    """Exits with status 2 if the input is to blame for every failure, or else 1."""
    failed = [record for record in records if record.error]
    if not failed:
        return
    message = f"{len(failed)} of {len(records)} runs failed"
    crashed = next((record for record in failed if record.traceback), None)
    if not crashed:
        errors = collections.Counter(record.error for record in failed)
        raise InputError(f"{message}: {errors.most_common(1)[0][0]}")
    console.say(f"spectral-jax: {message}; see {out}/runs/{crashed.name}/result.json")
    sys.exit(1)
