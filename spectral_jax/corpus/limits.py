"""The limit on a sentence's length, which every model shares."""

from collections.abc import Iterable

from spectral_jax import batching, columns
from spectral_jax.columns import Columns
from spectral_jax.errors import InputError
from spectral_jax.sentence import Sentence


def checked(
    sentences: Iterable[Sentence], overlong: str = "refuse", format: str = ""
) -> Columns:
    """The sentences as columns, unless one is longer than any model takes."""
    given = columns.of(sentences)
    if overlong == "refuse" and (long := given.lengths > batching.MAX_TOKENS).any():
        first = given[int(long.argmax())]
        raise InputError(
            f"{first.place}: {len(first.words):,} tokens in one sentence, past the "
            f"limit of {batching.MAX_TOKENS}; {how_to_split(format)}, or parse with "
            "--overlong=flat"
        )
    return given


def how_to_split(format: str) -> str:
    """Advice on a sentence that is too long, in a file of this format."""
    return "split it" + " (--format=prose does, at full stops)" * (format == "text")
