"""The neural parser's settings and parameters, and what `inspect` shows of them."""

import dataclasses
import json
from typing import NamedTuple

from jaxtyping import ArrayLike, Bool, Float

from spectral_jax import settings
from spectral_jax.corpus import files
from spectral_jax.discriminative.network import Weights
from spectral_jax.embeddings import encoder
from spectral_jax.errors import InputError
from spectral_jax.models import Model, distilled, labelling
from spectral_jax.models.teachers import TEACHERS, WEIGHTS
from spectral_jax.settings import setting
from spectral_jax.tables import Table


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """Neural parser settings. The schedule follows from the number of gold trees."""

    gold: str | None = setting(
        None,
        "Gold trees or dependencies, whose scheme the parser then follows.",
        files=files.expand,
    )
    encoder: str | None = setting(
        None,
        "A pretrained BERT, RoBERTa or XLM-R, by its Hugging Face name or folder, such "
        "as FacebookAI/xlm-roberta-base.",
        files=encoder.files,
    )
    teachers: tuple[str, ...] = settings.like(TEACHERS, ("distilled",))
    weights: tuple[float, ...] = settings.like(WEIGHTS)
    width: int | None = setting(
        None,
        "The size of the network's layers; by default 128, or 192 for a treebank.",
        at_least=1,
        at_most=1024,
    )
    steps: int = setting(400, "Training steps in each round.", at_least=1)
    max_length: int = setting(
        60,
        "Learn from the text's sentences of at most this many words. Gold trees may "
        "have any length.",
        at_least=2,
        at_most=100,
    )
    seed: int = settings.seed()
    bracket_cost: float = setting(
        0.45,
        "The probability that a phrase needs, after --gold; higher trades recall for "
        "precision.",
        at_least=0.01,
        at_most=1,
        decoding=True,
    )
    retag: bool = setting(
        False, "Replace the input's tags by predicted ones.", decoding=True
    )
    confidence: bool = settings.like(labelling.CONFIDENCE)

    def __post_init__(self) -> None:
        settings.check(self)
        if self.weights and len(self.weights) != len(self.teachers):
            raise InputError(f"give one weight for each of {','.join(self.teachers)}")


class Params(NamedTuple):
    """What the fit learned.

    Attributes:
      weights: The network's.
      mean: That of each entry of the encoder's vectors, on the training text.
      deviation: Their standard deviation.
      crossing: Whether heads are decoded as trees whose arcs may cross.
      teacher: Those of a `distilled` teacher that also votes in parsing, if any.
    """

    weights: Weights
    mean: Float[ArrayLike, " e"]
    deviation: Float[ArrayLike, " e"]
    crossing: Bool[ArrayLike, ""]
    teacher: distilled.Params = None  # type: ignore[assignment]


def with_teacher(model: Model, teacher: Model) -> Model:
    """The model with a `distilled` one inside it, whose word classes it shares."""
    names = {f"teacher's {name}": own for name, own in teacher.vocabularies.items()}
    names["teacher"] = (json.dumps(dataclasses.asdict(teacher.config)),)
    params = model.params._replace(teacher=teacher.params)
    return Model(
        model.config, {**model.vocabularies, **names}, params, model.preparation
    )


def teacher_of(model: Model) -> Model:
    """The model that `with_teacher` put inside."""
    names = {k.removeprefix("teacher's "): x for k, x in model.vocabularies.items()}
    config = distilled.Config(**json.loads(names["teacher"][0]))
    return Model(config, names, model.params.teacher, model.preparation)


def abilities(model: Model) -> set[str]:
    """Those of `SUPERVISED` and `HEADS` that hold for this fitted model."""
    found = {
        "SUPERVISED": model.config.gold,
        "HEADS": "biaffine" in model.params.weights,
    }
    return {name for name, holds in found.items() if holds}


def describe(model: Model) -> list[Table]:
    """The network's size and encoder, and the scheme of its gold trees."""
    names, weights = model.vocabularies, model.params.weights
    heads = "non-projective" if model.params.crossing else "projective"
    facts = [
        ["weights", f"{sum(each.size for each in weights.values()):,}"],
        ["feature values", f"{len(names['features']):,}"],
        ["heads", heads if "HEADS" in abilities(model) else "none"],
        *(["encoder's SHA-256", checksum] for checksum in names["encoder"]),
    ]
    scheme = {
        "labels": ["+".join(json.loads(chain)) for chain in names["labels"]],
        "tags": names["tags"],
        "universal tags": names["universal"],
        "relations": names["root"] + names["edges"],
    }
    rows = [
        [kind, str(len(own)), " ".join(own[:12])] for kind, own in scheme.items() if own
    ]
    tables = [Table("The network", ["part", "value"], facts)]
    if rows:
        tables.append(Table("The gold scheme", ["kind", "number", "commonest"], rows))
    return tables
