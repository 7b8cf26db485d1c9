"""spectral-jax parse MODEL_FILE[,MODEL_FILE...] FILE... [--out=FILE]

Writes a tree for each input sentence, in order and with every token, as the input
comes in. Several models give their consensus. `parse MODEL_FILE --help` also lists that
model's decoding flags.
"""

import dataclasses
import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Sequence

from spectral_jax import api, batching, models, settings, storage
from spectral_jax.cli import console, flags, inputs, streaming
from spectral_jax.columns import Columns
from spectral_jax.corpus import files, heads
from spectral_jax.errors import InputError
from spectral_jax.models import known_brackets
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


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    model_files = _model_files(flags.first_argument(arguments, Options, inputs.Options))
    voters = list(map(storage.load, model_files))
    own = flags.fields_of([Options, inputs.Options])
    decoding = {f.name: f for m in voters for f in settings.decoding_fields(m.config)}
    positional, values = flags.given(arguments, __doc__, [*own, *decoding.values()])
    if len(positional) < 2:
        raise flags.usage_error(__doc__)
    options, reading = flags.fill(Options, values), flags.fill(inputs.Options, values)
    changed = {name: values[name] for name in decoding if name in values}
    paths = files.expand(positional[1:], reading.format)
    reading.check_output(
        options.out, paths, *model_files, *files.expand(options.known or [])
    )
    names_conll = files.named_format(options.out or "").startswith("conll")
    format = options.output_format or ("conllu" if names_conll else "brackets")
    with_heads = format == "conllu"
    is_supervised = api.is_supervised(voters)
    by_head_rules = is_supervised and not models.has(voters[0], "HEADS")
    if options.known and with_heads and not by_head_rules:
        raise InputError("--known constrains phrases, not heads; write brackets")

    def parsed(chunk: Columns, known: Columns | None) -> Columns:
        found = api.parse_columns(
            voters, chunk, Run(on_step), options.overlong, known, **changed
        )
        if with_heads and is_supervised and not found.has["heads"].all():
            rules = heads.usual_rules(found)
            found = heads.add(found, rules) if rules else found
        if with_heads and not (found.has["heads"] | (found.lengths == 0)).all():
            raise InputError("CoNLL-U needs heads; use --output_format=brackets")
        return found

    with console.progress(bars=bool(options.out) or not sys.stdout.isatty()) as on_step:
        limited = options.overlong == "refuse"
        blocks = reading.blocks(paths, on_step, "Parsing", limited=limited)
        chunks = _beside_known(
            streaming.chunks(blocks), options.known, reading.encoding
        )
        results = itertools.starmap(parsed, chunks)
        is_piped = not all(map(os.path.isfile, paths))
        console.write_blocks(results, options.out, format, prompt=is_piped)


def _beside_known(
    chunks: Iterable[Columns], path: str | None, encoding: str
) -> Iterator[tuple[Columns, Columns | None]]:
    """Each chunk of the input with its known brackets, if there is a file of them."""
    known, done = None, 0
    for chunk in chunks:
        if path and known is None:
            known = known_brackets.read(path, chunk, encoding)
        yield chunk, None if known is None else known[done : done + len(chunk)]
        done += len(chunk)
    if known and len(known) > done:
        place = known.places[done]
        raise InputError(f"{place}: known brackets past the end of the input")


def _model_files(argument: str | None) -> list[str]:
    if not argument:
        return []
    return [argument] if os.path.isfile(argument) else argument.split(",")
