"""spectral-jax parse MODEL_FILE[,MODEL_FILE...] FILE... > OUT

Writes a tree for each input sentence, in order and with every token, as the input
comes in. Several models give their consensus. `parse MODEL_FILE --help` also lists that
model's decoding flags.
"""

import dataclasses
import os
import sys
from collections.abc import Sequence

from spectral_jax import api, batching, settings, storage
from spectral_jax.cli import console, flags, inputs, streaming
from spectral_jax.corpus import files
from spectral_jax.errors import InputError
from spectral_jax.models import Model
from spectral_jax.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What to write."""

    output_format: str = setting(
        "brackets", "Phrases, or heads.", choices=("brackets", "conllu")
    )
    overlong: str = setting(
        "refuse",
        f"At a sentence of over {batching.MAX_TOKENS} tokens, stop with its line, or "
        "give it a flat tree and go on.",
        choices=api.OVERLONG,
    )

    def __post_init__(self) -> None:
        settings.check(self)


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    models = _load(flags.first_argument(arguments, Options, inputs.Options))
    own = [*dataclasses.fields(Options), *dataclasses.fields(inputs.Options)]
    decoding = {f.name: f for m in models for f in settings.decoding_fields(m.config)}
    positional, values = flags.given(arguments, __doc__, [*own, *decoding.values()])
    if len(positional) < 2:
        raise flags.usage_error(__doc__)
    options, reading = flags.fill(Options, values), flags.fill(inputs.Options, values)
    changed = {name: values[name] for name in decoding if name in values}
    with console.progress(bars=not sys.stdout.isatty()) as on_step:
        sentences = api.checked(reading.stream(positional[1:]), options.overlong)
        for chunk in streaming.chunks(console.counting(sentences, on_step, "Parsing")):
            parsed = api.parse(
                models, chunk, on_step=on_step, overlong=options.overlong, **changed
            )
            if options.output_format == "conllu" and parsed[0].heads is None:
                raise InputError(
                    "CoNLL-U needs heads, which only dmv and dmv-ccm find; use "
                    "--output_format=brackets"
                )
            console.write(map(files.WRITERS[options.output_format], parsed))


def _load(argument: str | None) -> list[Model]:
    if not argument:
        return []
    paths = [argument] if os.path.isfile(argument) else argument.split(",")
    return list(map(storage.load, paths))
