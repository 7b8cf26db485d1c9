"""spectral-jax demo [CORPUS] [--out=DIR]

Fits a parser, parses held-out sentences, scores them and draws one. CORPUS is a folder
with train.* and dev.* treebanks, or gum, craft or ud-en, which are downloaded. With no
CORPUS, it makes a small synthetic treebank, and needs no network.
"""

import dataclasses
import pathlib
from collections.abc import Sequence

from spectral_jax import api, models, settings, storage
from spectral_jax.cli import console, flags, inputs
from spectral_jax.corpus import downloads, files, limits, sample, splits
from spectral_jax.disk import atomic
from spectral_jax.evaluation import protocols
from spectral_jax.models import Model
from spectral_jax.plots import picture, terminal
from spectral_jax.progress import OnStep, Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting

_SYNTHETIC_SIZES = 5000, 500
_DRAWN_LENGTH = 12


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What to run, and where the results go."""

    model: str = setting("spectral", "The model to fit.", choices=tuple(models.names()))
    out: str = setting("demo", "Folder for the model, its trees and the pictures.")
    base_url: str = settings.like(downloads.BASE_URL_SETTING)


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    corpus, (options, reading) = flags.parse(
        arguments, __doc__, Options, inputs.Options, least=0, most=1
    )
    out = pathlib.Path(options.out)
    with console.progress() as on_step:
        if corpus:
            train, dev = _real(corpus[0], options.base_url, reading, on_step)
        else:
            train, dev = _synthetic()
        protocol = _protocol(options.model, dev)
        out.mkdir(parents=True, exist_ok=True)
        atomic.check_writable(out / "demo.safetensors")
        model = api.fit(models.module(options.model).Config(), train, on_step=on_step)
        parsed = api.parse(model, dev, on_step=on_step)
        report = protocols.evaluate(dev, parsed, protocol, on_step=on_step)
    storage.save(model, out / "demo.safetensors")
    files.write(parsed, out / "demo.parsed.ptb")
    if protocol == "attachment":
        files.write(parsed, out / "demo.parsed.conllu")
    source = corpus[0] if corpus else "a SYNTHETIC treebank, far easier than real text"
    print(f"Fitted {model.name} on {len(train):,} sentences of {source}.\n")
    gold, guess = min(
        zip(dev, parsed), key=lambda p: abs(len(p[0].words) - _DRAWN_LENGTH)
    )
    print(terminal.tree(guess), end="\n\n")
    console.show([report.headline_table()])
    _draw(model, guess, gold, out)
    print(f"The model, its trees and the pictures are in {out}/demo.*")


def _synthetic() -> tuple[Sequence[Sentence], Sequence[Sentence]]:
    train, dev = _SYNTHETIC_SIZES
    return sample.treebank(train, seed=0), sample.treebank(dev, seed=1)


def _real(
    corpus: str, base_url: str, reading: inputs.Options, on_step: OnStep
) -> tuple[Sequence[Sentence], Sequence[Sentence]]:
    if corpus in downloads.CORPORA and not pathlib.Path(corpus).is_dir():
        corpus = str(downloads.fetch(corpus, base_url=base_url, run=Run(on_step)))
    paths = [splits.find(corpus, name) for name in ("train", "dev")]
    train, dev = (reading.read([p], on_step, limited=True) for p in paths)
    return train, dev


def _protocol(model: str, dev: Sequence[Sentence]) -> str:
    """How to score. Fails now, before the training, if scoring would."""
    with_heads = all(each.heads is not None for each in dev)
    protocol = protocols.usual(models.has(model, "SUPERVISED"), with_heads)
    protocols.check_gold(limits.checked(dev), protocol)
    if with_heads:
        models.require(model, "HEADS", "find the dependencies that this corpus has")
    return protocol


def _draw(model: Model, guess: Sentence, gold: Sentence, out: pathlib.Path) -> None:
    from spectral_jax.plots import figures

    drawn = picture.draw(guess, gold=gold if gold.tree else None, model=model)
    with console.progress(bars=False) as on_step:
        figures.as_svg_and_png(drawn.save, out / "demo", Run(on_step))
