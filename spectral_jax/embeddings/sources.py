"""From a model's `embeddings` setting to the vectors themselves.

The modules that do the work need SciPy. They load on first use, since parsing does not.
"""

import os
import pathlib
import re
from collections.abc import Iterable
from typing import Any

from spectral_jax import columns, settings
from spectral_jax.columns import Columns, ragged
from spectral_jax.corpus import files, tagsets, tokens
from spectral_jax.corpus.tagsets import TagSet
from spectral_jax.embeddings import contexts
from spectral_jax.embeddings.contexts import Corpus, WordLists
from spectral_jax.embeddings.vectors import Embeddings
from spectral_jax.errors import InputError
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.text.texts import Preparation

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
    "A file, folder or pattern of more sentences for CCA or Brown clustering, read "
    "as the training text is.",
    files=lambda path: files.expand(path, "text"),  # With a format, any name counts.
)


def brown_clusters(source: str) -> int | None:
    """The number of clusters, if `source` asks for Brown clustering."""
    match = _BROWN.fullmatch(source)
    return int(match[1] or _CLUSTERS) if match else None


def check(config: Any, run: Run) -> None:
    """Refuses a `dimension` or `extra_text` that `config.embeddings` would ignore."""
    source = config.embeddings
    if source in CCA:
        return
    from spectral_jax.embeddings import pretrained

    is_learned = brown_clusters(source) is not None
    if is_learned or pretrained.is_paths(source, run.encoding):
        because = "on Brown clusters, whose number sets the size of the vectors"
        settings.refuse(config, "dimension", because=because)
    if not is_learned and pretrained.exists(source):
        because = f"on {source}, which is already trained"
        settings.refuse(config, "extra_text", because=because)


def embed(
    source: str, dimension: int, rows: WordLists, run: Run, extra: Corpus | None = None
) -> Embeddings:
    """Vectors that cover `rows`; CCA and Brown clusters also learn from `extra`."""
    corpus = contexts.of(rows)
    if not corpus.offsets[-1]:
        raise InputError("nothing to embed: there are no words, punctuation aside")
    if source in CCA:
        from spectral_jax.embeddings import cca

        run.step("Embedding words", 0, 1)
        method = cca.two_step if source == "tscca" else cca.one_step
        embeddings = method(corpus.followed_by(extra), dimension)
        run.step("Embedding words", 1, 1)
        return embeddings
    from spectral_jax.embeddings import brown, pretrained

    if (clusters := brown_clusters(source)) is not None:
        words = corpus.vocabulary()
        brown.check_features(min(clusters, len(words)))
        found = brown.cluster(corpus.followed_by(extra), clusters, run=run)
        return brown.features(brown.restricted(found, words))
    if not pretrained.exists(source):
        raise InputError(
            f"no embeddings {source!r}; choose cca, tscca, brown or brown:C, a file, "
            "or a Hugging Face model as owner/name"
        )
    return pretrained.load(source, dimension, corpus, run)


def rows_of(sentences: Iterable[Sentence], tag_set: TagSet | None = None) -> Corpus:
    """The words in lower case, without what `tag_set` takes for punctuation."""
    given = columns.of(sentences)
    is_word = (tag_set or tagsets.recognise(given)).word_mask(given)
    words = given.words.take(is_word).compact()
    words = words if tag_set == tagsets.SYMBOLS else words.rewrite(tokens.folded)
    return Corpus(words, ragged.offsets_of(is_word)[given.offsets])


def read_extra(text: str | None, prepared: Preparation, run: Run) -> Corpus | None:
    """The words of the files that `text` names, read as the training text was."""
    if not text:
        return None
    paths = files.expand(text, run.format)
    given = columns.concatenate(_read_file(path, run) for path in paths)
    given = tagsets.untagged(given) if prepared.tags == "induced" else given
    return rows_of(given, prepared.tag_set)


def _read_file(path: str, run: Run) -> Columns:
    """A file's sentences: in the training files' format, or failing that by name."""
    # Any file passes for prose or text, so those formats cannot overrule a name.
    overruled = run.format in ("text", "prose") and files.names_trees(path)
    refusal = None
    for format in dict.fromkeys([None if overruled else run.format, None]):
        try:
            sentences = files.read_columns(path, format, run.encoding)
        except InputError as error:
            refusal = refusal or error
        else:
            if refusal:
                run.note(f"Extra files that are not {run.format}, read by name", 1)
            return sentences
    if isinstance(refusal, files.WrongFormat):
        remedy = "extra text shares the training files' format, so `convert` it"
        raise InputError(f"{refusal.args[0]}; {remedy} to .conllu first") from refusal
    raise InputError(str(refusal)) from refusal
