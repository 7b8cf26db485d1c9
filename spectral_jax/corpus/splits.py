"""The `train.*`, `dev.*` and `test.*` files of a corpus folder."""

import os
import pathlib

from spectral_jax.corpus import files
from spectral_jax.errors import InputError


def find(folder: str | os.PathLike, split: str) -> str:
    """The file of one split; where it comes in several formats, the bracketed one."""
    if not os.path.isdir(folder):
        raise InputError(f"{folder}: no such folder")
    found = sorted(map(str, pathlib.Path(folder).glob(f"{split}.*")))
    known = [
        path
        for extension in files.EXTENSIONS
        for path in found
        if files.extension(path) == extension
    ]
    if not found:
        raise InputError(f"{folder}: no {split}.* file, such as {split}.ptb")
    return (known or found)[0]
