"""`evaluate`, and the choice of the module that counts for each protocol."""

from collections.abc import Iterable, Sequence
from typing import Any

from spectral_jax import columns
from spectral_jax.evaluation import attachment, evalb, report, unlabelled
from spectral_jax.evaluation.counts import Counts
from spectral_jax.evaluation.options import Options
from spectral_jax.evaluation.report import Report
from spectral_jax.progress import OnStep, Run
from spectral_jax.sentence import Sentence

_MODULES = {"attachment": attachment, "evalb": evalb}


def evaluate(
    gold: Iterable[Sentence],
    predicted: Iterable[Sentence],
    protocol: str = "klein",
    max_length: int | Sequence[int] = (),
    *,
    on_step: OnStep | None = None,
    **options: Any,
) -> Report:
    """The scores of a prediction and the baselines; `options` are as in `Options`."""
    chosen = choose(protocol, max_length, **options)
    return report.summarise(count(gold, predicted, chosen, Run(on_step)), chosen.seed)


def count(
    gold: Iterable[Sentence], predicted: Iterable[Sentence], options: Options, run: Run
) -> Counts:
    """The counts for each sentence, behind every score, comparison and analysis."""
    module = _MODULES.get(options.protocol, unlabelled)
    return module.count(columns.of(gold), columns.of(predicted), options, run)


def check_gold(gold: Iterable[Sentence], *scoring: Any, **options: Any) -> None:
    """Raises any `InputError` that `evaluate` would raise about the gold trees."""
    sentences = columns.of(gold)
    count(sentences, sentences, choose(*scoring, **options), Run())


def choose(
    protocol: str = "klein", max_length: int | Sequence[int] = (), **options: Any
) -> Options:
    """The `Options` that the arguments of `evaluate` stand for."""
    limits = tuple(max_length) if isinstance(max_length, Iterable) else (max_length,)
    return Options(protocol=protocol, max_length=limits, **options)


def usual(supervised: bool, gold_has_heads: bool) -> str:
    """The protocol by which the literature scores such a model on such data."""
    return "attachment" if gold_has_heads else "evalb" if supervised else "klein"
