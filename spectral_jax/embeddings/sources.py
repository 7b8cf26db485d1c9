"""From a model's `embeddings` setting to the vectors themselves.

The modules that do the work load on first use, so that `--help` need not wait for them.
"""

import os
import pathlib
import re
from collections.abc import Iterable

from spectral_jax import columns
from spectral_jax.columns import ragged
from spectral_jax.corpus import files, tagsets, tokens
from spectral_jax.embeddings import contexts
from spectral_jax.embeddings.contexts import Corpus, Rows
from spectral_jax.embeddings.vectors import Embeddings
from spectral_jax.errors import InputError
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting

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
    corpus = contexts.of(rows)
    if not corpus.offsets[-1]:
        raise InputError("nothing to embed: there are no words, punctuation aside")
    if source in CCA:
        from spectral_jax.embeddings import cca

        run.step("Embedding words", 0, 1)
        method = cca.two_step if source == "tscca" else cca.one_step
        embeddings = method(with_extra(corpus, extra_text, run), dimension)
        run.step("Embedding words", 1, 1)
        return (
            embeddings.restricted(corpus.words.compact().table)
            if extra_text
            else embeddings
        )
    from spectral_jax.embeddings import brown, pretrained

    if (clusters := brown_clusters(source)) is not None:
        words = corpus.vocabulary()
        brown.check_features(min(clusters, len(words)))
        found = brown.cluster(with_extra(corpus, extra_text, run), clusters, run=run)
        return brown.features(brown.restricted(found, words))
    if not pretrained.exists(source):
        raise InputError(
            f"no embeddings {source!r}; choose cca, tscca, brown or brown:C, a file, "
            "or a Hugging Face model as owner/name"
        )
    if extra_text:
        raise InputError(f"{source} is already trained; leave out --extra_text")
    return pretrained.load(source, dimension, corpus, run)


def rows_of(sentences: Iterable[Sentence], tag_map: str | None = None) -> Corpus:
    """Sentences as the models see them: in lower case, without punctuation."""
    given = columns.of(sentences)
    is_word = tagsets.recognise(given, tag_map).word_mask(given)
    words = given.words.take(is_word).compact().rewrite(tokens.folded)
    return Corpus(words, ragged.offsets_of(is_word)[given.offsets])


def with_extra(corpus: Corpus, extra_text: str | None, run: Run) -> Corpus:
    """`corpus`, followed by the sentences of the files that `extra_text` names."""
    if not extra_text:
        return corpus
    return corpus.followed_by(
        rows_of(files.read_columns(extra_text, None, run.encoding))
    )
