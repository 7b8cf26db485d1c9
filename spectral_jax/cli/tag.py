"""spectral-jax tag FILE... [--model=MODEL_FILE] [--out=FILE]

Writes the sentences with a word class for each token, such as `owls/C7`, and `PUNCT`
for punctuation. The classes are induced from these files, unless a model has them.
"""

import dataclasses
from collections.abc import Sequence

from spectral_jax import api, storage
from spectral_jax.cli import console, flags, inputs
from spectral_jax.corpus import files
from spectral_jax.progress import Run
from spectral_jax.settings import setting

_BY_NAME = {"conllu": "conllu", "conll": "conllu", "brackets": "brackets"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Whose classes to write, and where."""

    model: str | None = setting(None, "A model that was fitted without tags.")
    out: str | None = setting(None, "The file to write, in place of standard output.")
    output_format: str | None = setting(
        None,
        "By default tagged text, unless --out names a CoNLL-U or bracket file.",
        choices=("tagged", "conllu", "brackets"),
    )


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    paths, (options, reading) = flags.parse(arguments, __doc__, Options, inputs.Options)
    model = storage.load(options.model) if options.model else None
    reading.check_output(options.out, paths, options.model)
    named = files.named_format(options.out or "")
    format = options.output_format or _BY_NAME.get(named, "tagged")
    with console.progress(bars=bool(options.out)) as on_step:
        given = reading.read(paths, on_step, limited=True)
        blocks = files.in_blocks(api.tag_columns(given, model, Run(on_step)))
        console.write_blocks(blocks, options.out, format)
