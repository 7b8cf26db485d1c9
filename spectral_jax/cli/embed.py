"""spectral-jax embed FILE... --out=VECTOR_FILE

Makes or extracts vectors for the words of some sentences, in lower case and without
punctuation, so that later runs can take --embeddings=VECTOR_FILE. Brown clusters are
written in the paths format. Vectors are written in word2vec's: binary if the name
ends in .bin, and otherwise text.
"""

import dataclasses
from collections.abc import Sequence

from spectral_jax import settings
from spectral_jax.cli import console, flags, inputs
from spectral_jax.corpus import files, tagsets
from spectral_jax.embeddings import sources, vector_files
from spectral_jax.embeddings.contexts import Corpus
from spectral_jax.errors import InputError
from spectral_jax.progress import Run
from spectral_jax.settings import setting
from spectral_jax.text.texts import Preparation


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Which vectors, and where they go."""

    out: str | None = setting(None, "The file to write.")
    embeddings: str = settings.like(sources.EMBEDDINGS)
    dimension: int = settings.like(sources.DIMENSION)
    extra_text: str | None = settings.like(sources.EXTRA_TEXT)
    tag_map: str | None = settings.like(tagsets.TAG_MAP)


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    paths, (options, reading) = flags.parse(arguments, __doc__, Options, inputs.Options)
    if not options.out:
        raise flags.usage_error(__doc__)
    clusters = sources.brown_clusters(options.embeddings)
    if clusters is None and files.extension(options.out) == ".paths":
        raise InputError(f"--out={options.out} names clusters; add --embeddings=brown")
    reading.check_output(options.out, paths, *settings.input_files(options))
    with console.progress() as on_step:
        run = Run(on_step, encoding=reading.encoding, format=reading.format)
        sources.check(options, run)
        given = reading.read(paths, on_step)
        prepared = Preparation("fine", tagsets.recognise(given, options.tag_map))
        rows = sources.rows_of(given, prepared.tag_set)
        extra = sources.read_extra(options.extra_text, prepared, run)
        if clusters is None:
            _write_vectors(rows, extra, options, run)
        else:
            _write_clusters(rows.followed_by(extra), clusters, options.out, run)


def _write_vectors(
    rows: Corpus, extra: Corpus | None, options: Options, run: Run
) -> None:
    source, dimension = options.embeddings, options.dimension
    words, vectors = sources.embed(source, dimension, rows, run, extra)
    found = dict(zip(words, vectors))
    if source in sources.CCA:
        # The format has no entry for "any other word", so each rare word gets its own.
        found = {w: found.get(w, vectors[-1]) for w in rows.vocabulary()}
    vector_files.write(found, str(options.out), run.encoding)
    run.note(f"Wrote {len(found):,} vectors of {vectors.shape[1]} numbers")


def _write_clusters(rows: Corpus, clusters: int, out: str, run: Run) -> None:
    from spectral_jax.embeddings import brown  # `--help` need not wait for SciPy.

    found = brown.cluster(rows, clusters, run=run)
    brown.write_paths(found, out, run.encoding)
    run.note(
        f"Wrote {len(found.words):,} words in {len(set(found.paths))} clusters; mutual "
        f"information {brown.mutual_information(found, rows):.3f} bits"
    )
