"""The model contract, and the registry of the modules that keep it.

A model is a module, named in the entry-point group `spectral_jax.models`. It defines:

- `Config`, a frozen dataclass of `settings.setting`s;
- `fit(config, sentences, run) -> Model`;
- `parse(model, sentences, run) -> list[Sentence]`, one for each input, in order;
- `describe(model) -> list[Table]`, what `inspect` prints.

It may also declare:

- `SUPERVISED = True`, to be shown gold trees by `fit`;
- `HEADS = True`, if its parses have heads;
- `abilities(model)`: which of those two names hold for a fitted model, if that depends
  on its settings. It does not make `fit` see the sentences' gold trees;
- `marginals(model, sentences, run)`: each sentence's span posteriors, as a
  `[start, width - 1]` array over all its tokens;
- `log_probabilities(model, sentences, run)`: each sentence's, with its word count;
- `surprisal(model, sentences, run)`: each sentence's array, over its words and end;
- `as_pcfg(model)`: its `grammars.rules.PCFG`, and a line on what that leaves out;
- `sample(model, count, seed)`: an iterator of sentences;
- `word_mask(model, sentences)`: for each token, whether it is a word to a model that
  sets punctuation aside without a `preparation`;
- `word_distances(model, sentence)`: some of its words, and a matrix over them;
- `fit_many(configs, sentences, run)`: an iterator of models, for settings that differ
  only in those declared `shared` or `decoding`;
- `Params`, the `NamedTuple` class of `params`;
- `upgrade(model)`: a model that was just loaded, in the form that today's code takes.
"""

import dataclasses
import functools
import importlib
import importlib.metadata
import sys
import types
from collections.abc import Mapping
from typing import Any

from spectral_jax.errors import InputError
from spectral_jax.models import plugins
from spectral_jax.text.texts import Preparation

GROUP = "spectral_jax.models"


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """Everything that parsing needs, and that a model file holds.

    Attributes:
      config: The model's `Config`, whose class tells which model this is.
      vocabularies: The strings that the parameters' axes stand for, by name.
      params: Any pytree of arrays.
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


@functools.cache
def registry() -> dict[str, set[str]]:
    """Each installed model's name, and the modules that claim it. Imports none."""
    found: dict[str, set[str]] = {}
    for entry in importlib.metadata.entry_points(group=GROUP):
        found.setdefault(entry.name, set()).add(entry.value)
    return found


def names() -> list[str]:
    """The installed models, in alphabetical order."""
    return sorted(registry())


def module(name: str) -> types.ModuleType:
    """The module that implements a model."""
    if name not in registry():
        raise InputError(
            f"no model {name!r} is installed; choose from {', '.join(names())}"
        )
    path, *rivals = sorted(registry()[name])
    if rivals:
        raise InputError(
            f"{path} and {rivals[0]} both register the model {name}; rename one"
        )
    try:
        found = importlib.import_module(path)
    except ImportError as error:
        raise InputError(f"the model {name} cannot be imported: {error}") from error
    if not dataclasses.is_dataclass(config := getattr(found, "Config", None)):
        raise InputError(f"{path}, the model {name}, has no dataclass named Config")
    for field in dataclasses.fields(config):
        if "description" not in field.metadata:
            raise InputError(f"{path}: declare {field.name} with `settings.setting`")
    plugins.remember(found)
    return found


def source_digest(name: str) -> str:
    """A checksum of a plug-in model's source, or "" for a built-in model."""
    return plugins.digest(module(name))


def involved(name: str, settings: Mapping[str, Any]) -> list[str]:
    """A model, those that its settings name as teachers, and their own teachers."""
    found = [name]
    for each in found:
        defaults = (field.default for field in dataclasses.fields(module(each).Config))
        for value in settings.values() if each == name else defaults:
            items = value if isinstance(value, tuple | list) else [value]
            found += [x for x in items if x in registry() and x not in found]
    return found


def name_of(config: Any) -> str:
    """The name of the model that a `Config` belongs to."""
    if isinstance(config, type) or not dataclasses.is_dataclass(config):
        raise InputError(f"expected settings such as spectral.Config(), got {config!r}")
    kind = type(config)
    owners = [
        (name, path)
        for name, paths in registry().items()
        for path in paths
        if getattr(sys.modules.get(path), "Config", None) is kind
    ]
    if len(owners) > 1:
        raise InputError(
            f"{owners[0][1]} and {owners[1][1]} have the same Config; give each its own"
        )
    if not owners:
        raise InputError(
            f"{kind.__module__}.{kind.__name__} is not the Config of a registered "
            f"model; name its module in the entry-point group {GROUP}, and import it"
        )
    return owners[0][0]


def has(model: str | Model, ability: str) -> bool:
    """Whether a model, named or fitted, has something optional, such as `HEADS`."""
    found = module(model.name if isinstance(model, Model) else model)
    asked = isinstance(model, Model) and hasattr(found, "abilities")
    declared = bool(getattr(found, ability, False))
    return declared or (asked and ability in found.abilities(model))


def require(name: str, ability: str, purpose: str) -> Any:
    """What a model declares as `ability`, or an error that lists those that do."""
    if has(name, ability):
        return getattr(module(name), ability)
    able = [each for each in summaries() if has(each, ability)]
    raise InputError(f"{name} cannot {purpose}; {' or '.join(able) or 'no model'} can")


def summaries() -> dict[str, str]:
    """The first line of each model's docstring. A broken plug-in hides only itself."""
    found = {}
    for name in names():
        try:
            found[name] = (module(name).__doc__ or "").strip().partition("\n")[0]
        except InputError:
            continue
    return found
