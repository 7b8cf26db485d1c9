"""The entry to every protocol."""

import importlib
from collections.abc import Iterable, Sequence
from typing import Any

from spectral_jax import sentence
from spectral_jax.evaluation.options import PROTOCOLS, Options
from spectral_jax.evaluation.report import Report
from spectral_jax.progress import OnStep, Run
from spectral_jax.sentence import Sentence


def evaluate(
    gold: Iterable[Sentence],
    predicted: Iterable[Sentence],
    protocol: str = "klein",
    max_length: int | Sequence[int] = (),
    *,
    on_step: OnStep | None = None,
    **options: Any,
) -> Report:
    """Scores predictions beside the baselines; `options` are those of `Options`."""
    limits = tuple(max_length) if isinstance(max_length, Iterable) else (max_length,)
    chosen = Options(protocol=protocol, max_length=limits, **options)
    module = importlib.import_module(f"{__package__}.{PROTOCOLS[protocol]}")
    gold, predicted = list(sentence.only(gold)), list(sentence.only(predicted))
    return module.evaluate(gold, predicted, chosen, Run(on_step))


def usual(supervised: bool, gold_has_heads: bool) -> str:
    """The protocol by which the literature scores such a model on such data."""
    return "attachment" if gold_has_heads else "evalb" if supervised else "klein"
