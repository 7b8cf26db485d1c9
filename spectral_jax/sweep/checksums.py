"""Telling whether the files behind a run have changed."""

import dataclasses
import hashlib
import os
import pathlib
from collections.abc import Iterable
from typing import Any

from spectral_jax.corpus import files
from spectral_jax.embeddings import sources
from spectral_jax.errors import InputError


def of(paths: Iterable[str]) -> str:
    """A file's SHA-256; for several files, that of their checksums, one to a line."""
    digests = []
    for path in paths:
        with open(path, "rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    if len(digests) == 1:
        return digests[0]
    return hashlib.sha256("".join(f"{each}\n" for each in digests).encode()).hexdigest()


def named_files(field: dataclasses.Field, value: Any) -> list[str]:
    """The files that a setting's value names, if it does."""
    if not isinstance(value, str) or field.metadata["choices"]:
        return []
    if field.name == "embeddings":
        if value in sources.CCA or sources.brown_clusters(value) is not None:
            return []
        if os.path.isdir(value):
            return [
                str(p) for p in sorted(pathlib.Path(value).iterdir()) if p.is_file()
            ]
    try:
        return list(filter(os.path.isfile, files.expand(value)))
    except InputError:
        return []  # Not a path; or a wrong one, which the run itself will report.
