"""Teachers for any model: built-in ones, unsupervised models, and files of trees.

A model declares the settings `TEACHERS` and `WEIGHTS`, and its `fit` calls `check` and
then `vote`. Nothing else looks a teacher up, so a fitted model needs none of them.
"""

import glob
import os
from collections.abc import Sequence

import lazy_loader

from spectral_jax import models
from spectral_jax.corpus import files
from spectral_jax.errors import InputError
from spectral_jax.settings import setting

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, submod_attrs={"voting": ["Votes", "reflected", "vote"]}
)

BUILT_IN = ("rule", "edges", "spectral", "dmv", "dmv-ccm")


def is_file(name: str) -> bool:
    """Whether a teacher is a file. Names come first; `./ccm` is a file."""
    return name not in BUILT_IN and name not in models.registry()


TEACHERS = setting(
    (),
    f"The parsers whose vote guides learning: {', '.join(BUILT_IN)}, any other "
    "unsupervised model, or a file of another parser's trees for the training text.",
    files=lambda name: files.expand(name) if is_file(name) else [],
)
WEIGHTS = setting(
    (), "One for each teacher; by default, their agreement decides.", above=0
)


def check(names: Sequence[str]) -> None:
    """Raises `InputError` for a teacher that is unknown or supervised."""
    for name in names:
        if is_file(name):
            if not (os.path.exists(name) or glob.glob(name, recursive=True)):
                others = (m for m in models.summaries() if m not in BUILT_IN)
                able = [m for m in others if not models.has(m, "SUPERVISED")]
                raise InputError(
                    f"no teacher {name!r}; teachers must be files of trees, or among "
                    f"{', '.join([*BUILT_IN, *able])}"
                )
        elif name not in BUILT_IN and models.has(name, "SUPERVISED"):
            raise InputError(
                f"{name} is supervised, and teachers see no gold trees; to learn from "
                "its parses, write them to a file and give that in --teachers"
            )
