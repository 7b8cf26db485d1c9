"""The flags of every verb that reads sentences."""

import dataclasses
from collections.abc import Iterator, Sequence

from spectral_jax import columns
from spectral_jax.columns import Columns
from spectral_jax.corpus import files
from spectral_jax.progress import OnStep, Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """How to read the input files."""

    format: str | None = setting(
        None,
        "Input format, if not what the file's name says.",
        choices=tuple(files.READERS),
    )
    encoding: str = setting("utf-8", "Text encoding of the input.")

    def stream(self, paths: Sequence[str]) -> Iterator[Sentence]:
        """The sentences of some files, folders or patterns."""
        return files.stream(paths, self.format, self.encoding)

    def check_output(
        self, out: str | None, paths: Sequence[str], *others: str | None
    ) -> None:
        """Fails now if `out` cannot be written, or is among the files that are read."""
        if out:
            read = [*files.expand(paths, self.format), *filter(None, others)]
            files.check_output(out, read)

    def read(
        self,
        paths: Sequence[str],
        on_step: OnStep | None = None,
        *,
        limited: bool = False,
    ) -> Columns:
        """All the sentences; if `limited`, one that no model takes is refused early."""
        return columns.concatenate(self.blocks(paths, on_step, limited=limited))

    def blocks(
        self,
        paths: Sequence[str],
        on_step: OnStep | None = None,
        task: str = "Reading",
        *,
        limited: bool = False,
    ) -> Iterator[Columns]:
        """`read`, a block at a time, with a count of the sentences so far."""
        run, done = Run(on_step), 0
        for block in files.blocks(paths, self.format, self.encoding, limited=limited):
            done += len(block)
            run.step(task, done, None)
            yield block
        run.step(task, done, done)
