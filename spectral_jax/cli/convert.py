"""spectral-jax convert FILE... [--output_format=FORMAT] [--out=FILE]

Writes sentences in another format, with every token and as much of their annotation as
that format holds. From brackets to CoNLL-U, the treebank's head rules supply the heads.
"""

import dataclasses
import sys
from collections.abc import Iterable, Sequence

from spectral_jax import settings
from spectral_jax.cli import console, flags, inputs
from spectral_jax.corpus import files, head_rules, heads, tagsets
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting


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

    def __post_init__(self) -> None:
        settings.check(self)


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    paths, (options, reading) = flags.parse(arguments, __doc__, Options, inputs.Options)
    if not paths:
        raise flags.usage_error(__doc__)
    format = options.output_format or "brackets"
    if options.out:
        format = options.output_format or files.written_format(options.out)
        files.check_output(options.out, files.expand(paths, reading.format))
    with console.progress(bars=not sys.stdout.isatty()) as on_step:
        sentences: Iterable[Sentence] = console.counting(reading.stream(paths), on_step)
        if format == "conllu":
            sentences = _with_heads(list(sentences), options.head_rules, Run(on_step))
        if options.out:
            files.write(sentences, options.out, format)
        else:
            console.write(map(files.WRITERS[format], sentences))


def _with_heads(
    sentences: list[Sentence], rules: str | None, run: Run
) -> list[Sentence]:
    trees = [each for each in sentences if each.tree and each.tags]
    if trees and not rules and not _rules_fit(trees):
        run.note("No head rules fit these trees, so heads are blank; see --head_rules")
        return sentences
    headed = iter(heads.add(trees, rules))
    return [next(headed) if each.tree and each.tags else each for each in sentences]


def _rules_fit(trees: Sequence[Sentence]) -> bool:
    known = tagsets.recognise(trees).name in head_rules.BY_TAG_SET
    return known and heads.are_labelled(trees)
