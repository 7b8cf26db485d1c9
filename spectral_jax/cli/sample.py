"""spectral-jax sample MODEL_FILE [--count=N]

Generates sentences from a grammar. One that was learned without --symbols gives them in
lower case and without punctuation.
"""

import dataclasses
from collections.abc import Sequence

from spectral_jax import api, settings, storage
from spectral_jax.cli import console, flags
from spectral_jax.corpus import files
from spectral_jax.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What to generate."""

    count: int = setting(10, "How many sentences.", at_least=0, at_most=1_000_000)
    output_format: str = setting(
        "text",
        "Words, with tags, or with trees.",
        choices=("text", "tagged", "brackets"),
    )
    seed: int = settings.seed()


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    paths, (options,) = flags.parse(arguments, __doc__, Options, most=1)
    model = storage.load(paths[0])
    sentences = api.sample(model, options.count, options.seed)
    console.write(files.formatted(files.in_blocks(sentences), options.output_format))
