"""Scoring a run without gold trees, by the perplexity of held-out text."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from spectral_jax import api
from spectral_jax.columns import Columns
from spectral_jax.errors import InputError
from spectral_jax.evaluation import report
from spectral_jax.models import Model
from spectral_jax.progress import Run
from spectral_jax.sweep.folder import Record
from spectral_jax.text import classes

NAME = "perplexity"
"""That of the protocol, and of its one metric."""


def scores(model: Model, text: Columns, limits: list[int], run: Run) -> list[dict]:
    """At each limit that some sentence is within, the perplexity per word and end."""
    logs, lengths = np.array(api.score(model, text, on_step=run.on_step)).T
    for place in text.places[~np.isfinite(logs)]:
        raise InputError(f"{place}: outside the grammar, so the perplexity is infinite")
    found, vocabulary = [], _vocabulary(model, text)
    for limit in limits:
        if (own := (lengths > 0) & (lengths <= limit)).any():
            value = float(np.exp(-logs[own].sum() / (lengths[own] + 1).sum()))
            score = report.PREDICTED, limit, int(own.sum()), {NAME: value}
            found.append(dict(zip(report.Score._fields, score), vocabulary=vocabulary))
    if not found:
        raise InputError(f"nothing to score: no sentence has 1 to {limits[-1]} words")
    return found


def vocabulary_of(record: Record) -> str | None:
    """The checksum of a scored run's vocabulary, if it was scored by perplexity."""
    return record.scores["dev"][0].get("vocabulary")


def check_comparable(records: Sequence[Record]) -> None:
    """Raises `InputError` if some scored runs differ in their vocabularies."""
    for other in records:
        if vocabulary_of(other) != vocabulary_of(first := records[0]):
            causes = (
                n for n, v in first.settings.items() if other.settings.get(n) != v
            )
            raise InputError(
                "perplexities over different vocabularies cannot be compared; give one "
                f"value of --{' or --'.join(causes)}, or gold trees as --dev"
            )


def _vocabulary(model: Model, text: Columns) -> str:
    """A checksum of the events the model tells apart, and of the text as those."""
    names = ["tags"] if getattr(model.config, "symbols", False) else ["tags", "words"]
    own = (model.vocabularies.get(name, ()) for name in names)
    events: list[Any] = [sorted(set(each) - {classes.ANY}) for each in own]
    if model.preparation:
        events.append(model.preparation.texts(text).tags.tolist())
    return hashlib.sha256(json.dumps(events).encode()).hexdigest()[:16]
