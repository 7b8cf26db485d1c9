"""spectral-jax download CORPUS [--out=DIR]

Fetches a free treebank, checks every file, builds its train, dev and test files, and
prints their folder. Licence and credit go to standard error.
"""

import dataclasses
from collections.abc import Sequence

from spectral_jax import settings
from spectral_jax.cli import console, flags
from spectral_jax.corpus import downloads
from spectral_jax.progress import Run
from spectral_jax.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Where the corpus comes from and where it goes."""

    out: str | None = setting(None, "Folder for the splits; by default in your cache.")
    base_url: str = settings.like(downloads.BASE_URL_SETTING)


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    listing = (f"  {name:7}{each.title}" for name, each in downloads.CORPORA.items())
    usage = "\n".join([f"{__doc__}\nCorpora:", *listing])
    names, (options,) = flags.parse(arguments, usage, Options, most=1)
    with console.progress() as on_step:
        folder = downloads.fetch(
            names[0], options.out, base_url=options.base_url, run=Run(on_step)
        )
    print(folder)
