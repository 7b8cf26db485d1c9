"""spectral-jax convert FILE... [--output_format=FORMAT] [--out=FILE]

Writes sentences in another format, with every token and as much of their annotation as
that format holds. From brackets to CoNLL-U, the treebank's head rules supply the heads.
"""

import dataclasses
import sys
from collections.abc import Iterator, Sequence

import numpy as np

from spectral_jax import columns, settings
from spectral_jax.cli import console, flags, inputs
from spectral_jax.columns import Columns
from spectral_jax.corpus import files, head_rules, heads
from spectral_jax.progress import Run
from spectral_jax.settings import setting

_HEADED_AT_A_TIME = 2500


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What to write, and where."""

    output_format: str | None = setting(
        None,
        "By default what the name of --out says, or else brackets.",
        choices=tuple(files.WRITERS),
    )
    out: str | None = setting(None, "The file to write, in place of standard output.")
    head_rules: str | None = settings.like(head_rules.HEAD_RULES)


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    paths, (options, reading) = flags.parse(arguments, __doc__, Options, inputs.Options)
    format = options.output_format or "brackets"
    if options.out:
        format = options.output_format or files.written_format(options.out)
    reading.check_output(options.out, paths)
    with console.progress(bars=bool(options.out) or not sys.stdout.isatty()) as on_step:
        blocks: Iterator[Columns] = reading.blocks(paths, on_step)
        if format == "conllu":
            blocks = _with_heads(blocks, options.head_rules, Run(on_step))
        console.write_blocks(blocks, options.out, format)


def _with_heads(
    blocks: Iterator[Columns], rules: str | None, run: Run
) -> Iterator[Columns]:
    """Yields the blocks with heads, by rules chosen once for all their trees."""
    for block in blocks:
        if not heads.tagged_trees(block).any():
            yield block
            continue
        rest = columns.concatenate([block, *blocks])
        if not (rules := rules or heads.usual_rules(rest)):
            run.note(
                "No head rules fit these trees, so heads are blank; see --head_rules"
            )
        parts = np.array_split(range(len(rest)), 1 + len(rest) // _HEADED_AT_A_TIME)
        for part in map(rest.take, parts):
            yield from files.in_blocks(heads.add(part, rules) if rules else part)
