"""spectral-jax parse MODEL_FILE[,MODEL_FILE...] FILE... [--out=FILE]

Writes a tree for each input sentence, in order and with every token, as the input
comes in. Several models give their consensus. `parse MODEL_FILE --help` also lists that
model's decoding flags.
"""

import dataclasses
import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from spectral_jax import api, batching, settings, storage
from spectral_jax.cli import console, flags, inputs, streaming
from spectral_jax.columns import Columns
from spectral_jax.corpus import files
from spectral_jax.errors import InputError
from spectral_jax.progress import Run
from spectral_jax.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What to write."""

    out: str | None = setting(
        None, "The file to write once all is parsed, in place of standard output."
    )
    output_format: str | None = setting(
        None,
        "Phrases or heads; by default brackets, unless --out names a CoNLL-U file.",
        choices=("brackets", "conllu"),
    )
    overlong: str = setting(
        "refuse",
        f"At a sentence of over {batching.MAX_TOKENS} tokens, stop with its line, or "
        "give it a flat tree and go on.",
        choices=api.OVERLONG,
    )
    known: str | None = setting(
        None, "A file of the same sentences, with brackets that their trees must have."
    )

    def __post_init__(self) -> None:
        settings.check(self)


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    model_files = _model_files(flags.first_argument(arguments, Options, inputs.Options))
    models = list(map(storage.load, model_files))
    own = [*dataclasses.fields(Options), *dataclasses.fields(inputs.Options)]
    decoding = {f.name: f for m in models for f in settings.decoding_fields(m.config)}
    positional, values = flags.given(arguments, __doc__, [*own, *decoding.values()])
    if len(positional) < 2:
        raise flags.usage_error(__doc__)
    options, reading = flags.fill(Options, values), flags.fill(inputs.Options, values)
    changed = {name: values[name] for name in decoding if name in values}
    format = options.output_format or "brackets"
    if options.out:
        read = [*model_files, *files.expand(positional[1:], reading.format)]
        read += files.expand(options.known or [])
        files.check_output(options.out, read)
        if files.named_format(options.out).startswith("conll"):
            format = options.output_format or "conllu"

    known = options.known and files.stream(options.known, encoding=reading.encoding)
    if known and format == "conllu":
        raise InputError("--known constrains phrases, not heads; write brackets")

    def parsed(chunk: Columns) -> Columns:
        own = itertools.islice(known, len(chunk)) if known else None
        found = api.parse_columns(
            models, chunk, Run(on_step), options.overlong, own, **changed
        )
        if format == "conllu" and not found.has["heads"].all():
            raise InputError("CoNLL-U needs heads; use --output_format=brackets")
        return found

    with console.progress(bars=bool(options.out) or not sys.stdout.isatty()) as on_step:
        limited = options.overlong == "refuse"
        blocks = reading.blocks(positional[1:], on_step, "Parsing", limited=limited)
        results = itertools.chain(
            map(parsed, streaming.chunks(blocks)), _no_more(known)
        )
        if options.out:
            files.write_blocks(results, options.out, format)
        else:
            for text in files.formatted(results, format):
                console.write([text])


def _no_more(known: Any) -> Iterator[Columns]:
    for extra in known or ():
        raise InputError(f"{extra.place}: known brackets past the end of the input")
    yield from ()


def _model_files(argument: str | None) -> list[str]:
    if not argument:
        return []
    return [argument] if os.path.isfile(argument) else argument.split(",")
