"""Vectors and clusters made elsewhere, and how much of a corpus they cover."""

import os
import re
from collections.abc import Container

import numpy as np

from spectral_jax.corpus import lines
from spectral_jax.embeddings import brown, contexts, hub, vector_files, vectors
from spectral_jax.embeddings.contexts import WordLists
from spectral_jax.embeddings.vectors import Embeddings
from spectral_jax.errors import InputError
from spectral_jax.progress import Run

MIN_COVERAGE = 0.05
"""Vectors for a smaller share of the tokens were made for some other text."""

_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(?<!\.txt|\.vec|\.bin|\.zip)(?<!\.gz)")
_PATHS = re.compile(r"\ufeff?\s*[01]+(\t[^\t\n]+\t| +[^ \t\n]+ +)\d+[ \t]*(\r|\n|$)")


def exists(source: str) -> bool:
    """Whether `source` is a file, a folder, or spelled like `owner/model`."""
    return os.path.exists(source) or (
        bool(_HUB_NAME.fullmatch(source))
        and not source.endswith("paths")
        and not os.path.isdir(os.path.dirname(source))
    )


def load(source: str, dimension: int, rows: WordLists, run: Run) -> Embeddings:
    """The vectors of a file or a model for the words of `rows`.

    A `paths` file gives Brown features. Other vectors are cut down to `dimension` and
    scaled to length one, and words without one share the mean of the rest.
    """
    words = contexts.of(rows).vocabulary()
    if is_paths(source, run.encoding):
        clustering = brown.restricted(brown.read_paths(source, run.encoding), words)
        _report(source, set(clustering.words), rows, run)
        brown.check_features(len(set(clustering.paths)))
        return brown.features(clustering)
    if os.path.isfile(source):
        found = vector_files.read(source, words, run)
    else:
        found = hub.read(source, words)
    _report(source, found, rows, run)
    known = tuple(word for word in words if word in found)
    matrix = vectors.unit_rows(np.stack([found[word] for word in known]))
    matrix = np.vstack([matrix, matrix.mean(0)])
    return Embeddings(known, vectors.unit_rows(vectors.reduced(matrix, dimension)))


def is_paths(path: str, encoding: str) -> bool:
    """Whether `path` is a file of Brown clusters in the `paths` format."""
    if not os.path.isfile(path):
        return False
    with lines.open_binary(path) as file:
        return bool(_PATHS.match(file.read(4096).decode(encoding, "replace")))


def _report(source: str, known: Container[str], rows: WordLists, run: Run) -> None:
    """Notes how much of `rows` the `known` words cover, and refuses too little."""
    words = contexts.of(rows).words.compact()
    covered = np.fromiter(map(known.__contains__, words.table), bool)
    tokens, types = covered[words.ids].mean(), covered.mean()
    message = (
        f"{source} covers {tokens:.1%} of the tokens and {types:.1%} "
        "of the distinct words"
    )
    if tokens < MIN_COVERAGE:
        raise InputError(
            f"{message}; use vectors for this language, or --embeddings=cca"
        )
    run.note(message)
