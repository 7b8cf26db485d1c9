"""What `inspect` shows of any model: its settings, word classes and own tables."""

import dataclasses
from collections.abc import Mapping

from spectral_jax import models
from spectral_jax.models import Model
from spectral_jax.tables import Table, Tables

_SHOWN = 10


def tables(model: Model) -> Tables:
    """The model's tables, with each induced class named by its commonest word."""
    rows = [
        [name, ",".join(map(str, value)) if isinstance(value, tuple) else str(value)]
        for name, value in dataclasses.asdict(model.config).items()
    ]
    found = Tables([Table(f"A {model.name} model", ["setting", "value"], rows)])
    prepared = model.preparation
    is_induced = prepared and prepared.tags == "induced"
    members = _members(prepared.lexicon) if prepared and is_induced else {}
    if members and "tags" in model.vocabularies:
        names = (
            f"{tag}:{members[tag][0]}" if tag in members else tag
            for tag in model.vocabularies["tags"]
        )
        vocabularies = {**model.vocabularies, "tags": tuple(names)}
        model = dataclasses.replace(model, vocabularies=vocabularies)
        rows = [[name, " ".join(words[:_SHOWN])] for name, words in members.items()]
        found.append(Table("Induced classes", ["class", "commonest words"], rows))
    found.extend(models.module(model.name).describe(model))
    return found


def _members(classes: Mapping[str, str]) -> dict[str, list[str]]:
    """Each class's words, which are stored commonest first, then its rare groups."""
    if all(word == name for word, name in classes.items()):
        return {}
    members: dict[str, list[str]] = {}
    for word in sorted(classes, key=lambda key: key.startswith(" ")):
        group = "(rare)" if word == " " else f"({word.strip()})"
        members.setdefault(classes[word], []).append(group if word[0] == " " else word)
    return members
