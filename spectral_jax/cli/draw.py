"""spectral-jax draw FILE [--sentence=N] [--gold=FILE] [--out=PICTURE]

Shows one tree of a file, in the terminal or as an SVG, PNG or PDF picture. With
--model it shows that model's parse; a spectral model adds its distances.
"""

import dataclasses
import itertools
from collections.abc import Sequence

from spectral_jax import api, models, settings, storage
from spectral_jax.cli import console, flags, inputs
from spectral_jax.corpus import files
from spectral_jax.errors import InputError
from spectral_jax.evaluation import alignment
from spectral_jax.plots import terminal
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table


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

    def __post_init__(self) -> None:
        settings.check(self)


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    paths, (options, reading) = flags.parse(arguments, __doc__, Options, inputs.Options)
    if len(paths) != 1:
        raise flags.usage_error(__doc__)
    sentence, gold, distances = _pick(reading, paths[0], options.sentence), None, None
    if options.gold:
        named = files.named_format(options.gold)
        of_gold = inputs.Options(
            format=options.gold_format or (None if named else reading.format),
            encoding=options.gold_encoding or reading.encoding,
        )
        gold = _pick(of_gold, options.gold, options.sentence)
        with console.progress(bars=False) as on_step:
            (sentence,) = alignment.align([gold], [sentence], Run(on_step))
    if options.model:
        model = storage.load(options.model)
        with console.progress(bars=False) as on_step:
            (sentence,) = api.parse(model, [sentence], on_step=on_step)
        if models.has(model.name, "word_distances"):
            words, matrix = models.module(model.name).word_distances(model, sentence)
            distances = (words, matrix) if len(words) > 1 else None
    if options.out:
        from spectral_jax.plots import trees

        trees.save(options.out, sentence, gold, distances)
        return
    print(terminal.tree(sentence), end="\n\n")
    if gold:
        print("Gold", terminal.tree(gold), sep="\n", end="\n\n")
    if distances:
        rows = [[word, *(f"{d:.1f}" for d in row)] for word, row in zip(*distances)]
        console.show([Table("Distances", ["", *distances[0]], rows)])


def _pick(reading: inputs.Options, path: str, number: int) -> Sentence:
    for sentence in itertools.islice(reading.stream([path]), number - 1, None):
        return sentence
    raise InputError(f"{path}: it has fewer than {number} sentences; lower --sentence")
