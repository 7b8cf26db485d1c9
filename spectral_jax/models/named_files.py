"""The files that a model's settings name, which are input as much as its corpus is."""

import dataclasses
import os
import pathlib
from typing import Any

from spectral_jax.corpus import files
from spectral_jax.embeddings import sources
from spectral_jax.errors import InputError


def of(field: dataclasses.Field, value: Any) -> list[str]:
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
