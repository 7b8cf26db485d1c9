"""The table of models, and the contract that each one's module keeps.

A module defines:

- `Config`, a frozen dataclass of `settings.setting`s;
- `Params`, a `NamedTuple` of arrays, or of further such tuples;
- `fit(config, sentences, run) -> Model`;
- `parse(model, sentences, run) -> list[Sentence]`, one for each input, in order;
- `describe(model) -> list[Table]`, what `inspect` prints.

Modules are imported on first use, because importing JAX takes most of a second.
"""

import dataclasses
import importlib
import types
from collections.abc import Mapping
from typing import Any

from spectral_jax.errors import InputError
from spectral_jax.models.preparation import Preparation

MODELS = {
    "spectral": "Additive tree metrics (Parikh, Cohen and Xing 2014)",
    "ccm": "The constituent-context model (Klein and Manning 2002)",
    "loglinear-ccm": "CCM with features (Golland, DeNero and Uszkoreit 2012)",
    "dmv": "The dependency model with valence (Klein and Manning 2004)",
    "dmv-ccm": "The product of DMV and CCM (Klein and Manning 2004)",
    "distilled": "A grammar taught by the models above; the best unsupervised trees",
    "lpcfg": "A supervised latent-variable PCFG (Cohen et al. 2012)",
}

FIND_HEADS = ("dmv", "dmv-ccm")


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """Everything that parsing needs, and that a model file holds.

    Attributes:
      config: The model's `Config`, whose class tells which model this is.
      vocabularies: The strings that the parameters' axes stand for, by name.
      params: The model's `Params`, a pytree.
      preparation: How an unsupervised model sees a sentence.
    """

    config: Any
    vocabularies: Mapping[str, tuple[str, ...]] = dataclasses.field(repr=False)
    params: Any = dataclasses.field(repr=False)
    preparation: Preparation | None = dataclasses.field(default=None, repr=False)

    @property
    def name(self) -> str:
        """The model's name on the command line."""
        return name_of(self.config)


def module(name: str) -> types.ModuleType:
    """The module that implements a model."""
    if name not in MODELS:
        raise InputError(f"no model {name!r}; choose from {', '.join(MODELS)}")
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}")


def name_of(config: Any) -> str:
    """The name of the model that a `Config` belongs to."""
    if isinstance(config, type) or not dataclasses.is_dataclass(config):
        raise InputError(f"expected settings such as spectral.Config(), got {config!r}")
    return type(config).__module__.rpartition(".")[2].replace("_", "-")
