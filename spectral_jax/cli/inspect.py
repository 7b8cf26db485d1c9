"""spectral-jax inspect MODEL_FILE [--out=GRAMMAR.pcfg]

Prints a model's settings and what it has learned, or writes its grammar in NLTK's
notation, which `fit pcfg --grammar` reads.
"""

import dataclasses
from collections.abc import Sequence

from spectral_jax import api, models, settings, storage
from spectral_jax.cli import console, flags
from spectral_jax.corpus import files, lines
from spectral_jax.errors import InputError
from spectral_jax.models import Model
from spectral_jax.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Where a grammar goes, and how much of it."""

    out: str | None = setting(None, "A file for the grammar.")
    min_probability: float = setting(
        1e-6, "Leave less likely rules out of that file.", at_least=0, at_most=1
    )

    def __post_init__(self) -> None:
        if not self.out:
            settings.refuse(self, "min_probability", because="without --out")
        elif files.named_format(self.out) or self.out.endswith(".safetensors"):
            raise InputError(f"--out={self.out} is named like other data; use .pcfg")


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    paths, (options,) = flags.parse(arguments, __doc__, Options, most=1)
    model = storage.load(paths[0])
    if options.out:
        files.check_output(options.out, paths)
        _write_grammar(model, options.out, options.min_probability)
    else:
        console.show(api.describe(model))


def _write_grammar(model: Model, out: str, min_probability: float) -> None:
    from spectral_jax.grammars import notation, summary  # These import JAX.

    pcfg, caveat = models.require(model.name, "as_pcfg", "write a grammar")(model)
    pcfg, loss = summary.pruned(pcfg, min_probability)
    remarks = [each for each in (caveat, loss) if each]
    with lines.writing(out) as file:
        file.write("".join(f"# {each}\n" for each in remarks).encode())
        file.write(notation.write(pcfg).encode())
    for each in remarks:
        console.say(each)
