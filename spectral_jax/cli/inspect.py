"""spectral-jax inspect MODEL_FILE

Prints a model's settings and what it has learned.
"""

import dataclasses
from collections.abc import Mapping, Sequence

from spectral_jax import models, storage
from spectral_jax.cli import console, flags
from spectral_jax.tables import Table

_SHOWN = 10


def run(arguments: Sequence[str]) -> None:
    """Runs the verb."""
    paths, _ = flags.parse(arguments, __doc__)
    if len(paths) != 1:
        raise flags.usage_error(__doc__)
    model = storage.load(paths[0])
    rows = [
        [name, ",".join(map(str, value)) if isinstance(value, tuple) else str(value)]
        for name, value in dataclasses.asdict(model.config).items()
    ]
    console.show([Table(f"A {model.name} model", ["setting", "value"], rows)])
    prepared = model.preparation
    members = _members(
        prepared.lexicon if prepared and prepared.tags == "induced" else {}
    )
    if members and "tags" in model.vocabularies:
        names = (
            f"{tag}:{members[tag][0]}" if tag in members else tag
            for tag in model.vocabularies["tags"]
        )
        vocabularies = {**model.vocabularies, "tags": tuple(names)}
        model = dataclasses.replace(model, vocabularies=vocabularies)
        rows = [[name, " ".join(words[:_SHOWN])] for name, words in members.items()]
        console.show([Table("Induced classes", ["class", "commonest words"], rows)])
    console.show(models.module(model.name).describe(model))


def _members(classes: Mapping[str, str]) -> dict[str, list[str]]:
    """Each class's words, which are stored commonest first, then its rare groups."""
    members: dict[str, list[str]] = {}
    for word in sorted(classes, key=lambda key: key.startswith(" ")):
        group = "(rare)" if word == " " else f"({word.strip()})"
        members.setdefault(classes[word], []).append(group if word[0] == " " else word)
    return members
