"""From a model's `embeddings` setting to the vectors themselves.

The modules that do the work load on first use, so that `--help` need not wait for them.
"""

import os
import pathlib
import re
import sys
from collections.abc import Iterable, Sequence

from spectral_jax import batching
from spectral_jax.corpus import files, tagsets
from spectral_jax.embeddings.vectors import Embeddings
from spectral_jax.errors import InputError
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting

Rows = Sequence[Sequence[str]]

CCA = ("cca", "oscca", "tscca")
_BROWN = re.compile(r"brown(?::(\d+))?")
_CLUSTERS = 256


def _files(source: str) -> list[str]:
    if source in CCA or _BROWN.fullmatch(source):
        return []
    if os.path.isdir(source):
        return sorted(map(str, pathlib.Path(source).iterdir()))
    return files.expand(source)


EMBEDDINGS = setting(
    "cca",
    "Word vectors: cca (or oscca) and tscca for one- and two-step CCA; brown, or "
    f"brown:C for C clusters in place of {_CLUSTERS}; a GloVe, word2vec or paths "
    "file; or a Hugging Face model, as owner/name or a folder.",
    files=_files,
)


DIMENSION = setting(
    50, "Size of CCA vectors, and the size that neural vectors are cut to.", at_least=1
)


EXTRA_TEXT = setting(
    None,
    "A file, folder or pattern of more sentences for CCA or Brown clustering.",
    files=files.expand,
)


def brown_clusters(source: str) -> int | None:
    """The number of clusters, if `source` asks for Brown clustering."""
    match = _BROWN.fullmatch(source)
    return int(match[1] or _CLUSTERS) if match else None


def embed(
    source: str, dimension: int, rows: Rows, run: Run, extra_text: str | None = None
) -> Embeddings:
    """Vectors for the words of `rows`, which are in lower case."""
    from spectral_jax.embeddings import brown, cca, pretrained

    if not any(rows):
        raise InputError("nothing to embed: there are no words, punctuation aside")
    if (clusters := brown_clusters(source)) is not None:
        found = brown.cluster(with_extra(rows, extra_text), clusters, run=run)
        return brown.features(brown.restricted(found, batching.vocabulary(rows)))
    if source in CCA:
        run.step("Embedding words", 0, 1)
        method = cca.two_step if source == "tscca" else cca.one_step
        embeddings = method(with_extra(rows, extra_text), dimension)
        run.step("Embedding words", 1, 1)
        return embeddings.restricted(batching.vocabulary(rows))
    if not pretrained.exists(source):
        raise InputError(
            f"no embeddings {source!r}; choose cca, tscca, brown or brown:C, a file, "
            "or a Hugging Face model as owner/name"
        )
    if extra_text:
        raise InputError(f"{source} is already trained; leave out --extra_text")
    return pretrained.load(source, dimension, rows, run)


def rows_of(sentences: Iterable[Sentence], tag_map: str | None = None) -> Rows:
    """Sentences as the models see them: in lower case, without punctuation."""
    sentences = list(sentences)
    tag_set = tagsets.recognise(sentences, tag_map)
    return [
        [sys.intern(each.words[i].lower()) for i in tag_set.word_positions(each)]
        for each in sentences
    ]


def with_extra(rows: Rows, extra_text: str | None) -> Rows:
    """`rows`, followed by those of the files that `extra_text` names."""
    return [*rows, *rows_of(files.stream(extra_text))] if extra_text else rows
