"""What the models that are trained by iteration share: settings, starts, the curve."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np

from spectral_jax import batching, training
from spectral_jax.errors import InputError
from spectral_jax.progress import Run
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.text.texts import Text

MOST_TAGS = 2000
"""Tables over pairs of tags grow with the square of this."""

UNKNOWN_TAG = "(other)"


def iterations_setting(default: int) -> Any:
    """The `iterations` setting."""
    return setting(default, "The most passes over the sentences.", at_least=0)


def tolerance_setting(default: float) -> Any:
    """The `tolerance` setting."""
    description = "Stop once a pass changes the objective by less than this fraction."
    return setting(default, description, at_least=0)


def restarts_setting() -> Any:
    """The `restarts` setting."""
    description = "Random starts to train beside the first; the likeliest is kept."
    return setting(0, description, at_least=0, at_most=1000)


def punctuation_setting() -> Any:
    """The `punctuation` setting."""
    return setting(
        False,
        "Penalise phrases that run over a comma or the like, or across the split "
        "between subject and verb, in training and in parsing.",
    )


def decoder_setting(default: str) -> Any:
    """The `decoder` setting."""
    return setting(
        default,
        "The likeliest tree, or the one with the most correct parts in expectation.",
        choices=("best", "minimum-risk"),
        decoding=True,
    )


def number_tags(texts: Sequence[Text]) -> tuple[tuple[str, ...], list[list[int]]]:
    """The tags of the training texts, and each text as their numbers."""
    tags = batching.vocabulary(text.tags for text in texts)
    if len(tags) > MOST_TAGS:
        raise InputError(
            f"{len(tags):,} different tags, past the limit of {MOST_TAGS:,}; "
            "use --tags=universal or --tags=induced"
        )
    return tags, batching.encode(tags, (text.tags for text in texts))


def train(
    config: Any,
    texts: Sequence[Text],
    init: Callable[[str, jax.Array], Any],
    step: Callable[[Any], tuple[float, Any]],
    run: Run,
    task: str = "EM",
) -> training.Result:
    """Trains from `config.init` and its random restarts; objectives are per word."""
    words = sum(len(text.tags) for text in texts)
    keys = jax.random.split(jax.random.key(config.seed), 1 + config.restarts)
    starts = [init("random" if i else config.init, key) for i, key in enumerate(keys)]

    def step_per_word(state: Any) -> tuple[float, Any]:
        objective, state = step(state)
        return objective / words, state

    result = training.train(
        step_per_word,
        starts,
        iterations=config.iterations,
        tolerance=config.tolerance,
        run=run,
        task=task,
    )
    if config.restarts:
        run.note(
            f"Kept start {result.restart} of 0 to {config.restarts}, the likeliest"
        )
    return result


def total(results: Iterable[Any]) -> Any:
    """Adds up pytrees in float64, where small counts are not lost among large ones."""
    doubles = (jax.tree.map(lambda x: np.asarray(x, float), each) for each in results)
    return functools.reduce(functools.partial(jax.tree.map, np.add), doubles)


def curve_table(curve: Any) -> Table:
    """The objective at iterations 1, 2, 4, 8 and so on, and at the last."""
    shown = [i for i in range(1, len(curve) + 1) if i == len(curve) or not i & i - 1]
    return Table(
        "Training curve",
        ["Iteration", "Objective per word"],
        [[str(i), f"{np.asarray(curve)[i - 1]:.4f}"] for i in shown],
    )


def fingerprint(config: Any, texts: Sequence[Text]) -> str:
    """Tells one fit from another, so that none resumes from the wrong checkpoint."""
    digest = hashlib.sha256(f"{type(config)} {dataclasses.astuple(config)}".encode())
    for text in texts:
        digest.update(repr(text).encode())
    return digest.hexdigest()
