"""spectral-jax draw FILE [--sentence=N] [--gold=FILE] [--out=PICTURE]

Shows one tree of a file, in the terminal, as an SVG, PNG or PDF picture, or as LaTeX
(.tex). A sentence with heads and no tree gets its arcs. With --model it shows that
model's parse, and any distances between words.
"""

import dataclasses
import itertools
from collections.abc import Sequence

from spectral_jax import settings, storage
from spectral_jax.cli import console, flags, inputs
from spectral_jax.corpus import files
from spectral_jax.errors import InputError
from spectral_jax.evaluation import options as scoring
from spectral_jax.plots import picture
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What to show, and where."""

    sentence: int = setting(1, "Which sentence, counted from 1.", at_least=1)
    gold: str | None = setting(None, "A file of gold trees, to show beside it.")
    gold_format: str | None = setting(
        None, "Its format, if its name does not say.", choices=tuple(files.READERS)
    )
    gold_encoding: str | None = setting(None, "Its encoding, if not --encoding.")
    model: str | None = setting(None, "A model file, to parse the sentence with.")
    out: str | None = setting(None, "The picture to write, in place of printing.")
    arcs: bool = setting(False, "Show dependencies, even if there is a tree.")
    marginals: bool = setting(False, "Add a heat map of the model's span marginals.")

    def __post_init__(self) -> None:
        if not self.gold:
            settings.refuse(
                self, "gold_format", "gold_encoding", because="without --gold"
            )


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    paths, (options, reading) = flags.parse(
        arguments, __doc__, Options, inputs.Options, most=1
    )
    sentence, gold = _pick(reading, paths[0], options.sentence), None
    if options.gold:
        named = files.named_format(options.gold) not in ("", "text")
        of_gold = inputs.Options(
            format=options.gold_format or (None if named else reading.format),
            encoding=options.gold_encoding or reading.encoding,
        )
        with scoring.advising("--gold_format", "--gold_encoding"):
            gold = _pick(of_gold, options.gold, options.sentence)
    reading.check_output(options.out, paths, options.gold, options.model)
    with console.progress(bars=False) as on_step:
        drawn = picture.draw(
            sentence,
            options.out,
            gold=gold,
            model=storage.load(options.model) if options.model else None,
            marginals=options.marginals,
            arcs=options.arcs,
            on_step=on_step,
        )
    if not options.out:
        print(drawn, end="\n\n")


def _pick(reading: inputs.Options, path: str, number: int) -> Sentence:
    for sentence in itertools.islice(reading.stream([path]), number - 1, None):
        return sentence
    raise InputError(f"{path}: it has fewer than {number} sentences; lower --sentence")
