"""The limit on a sentence's length, which every model shares."""

from collections.abc import Iterable

from spectral_jax import batching, columns
from spectral_jax.columns import Columns
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence


def checked(sentences: Iterable[Sentence], overlong: str = "refuse") -> Columns:
    """The sentences as columns, unless one is longer than any model takes."""
    given = columns.of(sentences)
    if overlong == "refuse" and (long := given.lengths > batching.MAX_TOKENS).any():
        first = given[int(long.argmax())]
        how = "" if first.tags else " (--format=prose does, at full stops)"
        raise InputError(
            f"{first.place}: {len(first.words):,} tokens in one sentence, past the "
            f"limit of {batching.MAX_TOKENS}; split it{how}, or parse with "
            "--overlong=flat"
        )
    return given
