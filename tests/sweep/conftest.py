"""A model that takes no time, so that these tests are about sweeping alone."""

import dataclasses
import pathlib
import sys
import types

import pytest

import spectral_jax as sj
from spectral_jax import models, settings, sweep
from spectral_jax.corpus import sample
from spectral_jax.embeddings import sources
from spectral_jax.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """Gets `skill + seed` of every ten sentences right, and leaves the rest flat."""

    __module__ = "spectral_jax.models.toy"

    skill: int = setting(5, "Tenths.", at_least=0)
    embeddings: str = settings.like(sources.EMBEDDINGS)
    stages: tuple[int, ...] = setting((1, 2), "A list.")
    max_length: int | None = setting(None, "Optional.")
    seed: int = settings.seed()
    lucky: bool = setting(False, "One more.", decoding=True)

    def __post_init__(self):
        settings.check(self)
        if self.skill + self.seed > 10:
            raise sj.InputError("too good")


@pytest.fixture
def toy(monkeypatch):
    """The model's module. `fits` lists its fits, and `on_fit` is called in each."""
    module = types.ModuleType(Config.__module__)
    module.Config, module.fits, module.on_fit = Config, [], lambda config, run: None

    def fit(config, sentences, run):
        assert all(sentence.tree is None for sentence in sentences)
        module.fits.append(config)
        module.on_fit(config, run)
        return sj.Model(config, {}, ())

    def parse(model, sentences, run):
        right = model.config.skill + model.config.seed + model.config.lucky
        return [
            s if i % 10 < right else s.with_parse(()) for i, s in enumerate(sentences)
        ]

    module.fit, module.parse = fit, parse
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(models.registry(), "toy", {module.__name__})
    return module


@pytest.fixture
def data(tmp_path, monkeypatch):
    """`train.ptb`, `dev.ptb` and `test.ptb`, in the current folder."""
    monkeypatch.chdir(tmp_path)
    for seed, (split, size) in enumerate({"train": 300, "dev": 40, "test": 40}.items()):
        sj.write(sample.treebank(size, seed), pathlib.Path(f"{split}.ptb"))
    return sweep.Data(train="train.ptb", dev="dev.ptb", lengths=(8, 20))
