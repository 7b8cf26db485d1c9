"""The one EM driver, and the settings of the models that it trains."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from spectral_jax import devices
from spectral_jax.progress import Run
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.training import loop

ITERATIONS = setting(40, "The most passes over the sentences.", at_least=0)
TOLERANCE = setting(
    1e-7,
    "Stop once a pass changes the objective by less than this fraction.",
    at_least=0,
)
RESTARTS = setting(
    0,
    "Random starts to train beside the first; the likeliest is kept.",
    at_least=0,
    at_most=1000,
)

_SHARES = 8
"""The fewest parts that a corpus is cut into. Each has a table of counts to itself."""


def expectations(e_step: Callable, params: Any, batches: Sequence[Any]) -> Any:
    """The sum of `e_step` over the batches, from all cores, devices and hosts."""
    count = min(len(batches), max(_SHARES, jax.device_count()))
    shares = [batches[i::count] for i in range(count)]
    return devices.total(lambda share: e_step(params, *share), shares)


def step(
    e_step: Callable,
    m_step: Callable,
    log_prior: Callable,
    batches: Sequence[Any],
    words: int,
) -> Callable[[Any], tuple[float, Any]]:
    """A `step` for `train`: one EM iteration, with the log posterior per word."""

    def em_round(params: Any) -> tuple[float, Any]:
        log_likelihood, counts = expectations(e_step, params, batches)
        objective = float(log_likelihood) + float(log_prior(params))
        return objective / words, m_step(counts)

    return em_round


def train(
    config: Any, init: Callable[..., Any], step: Callable, run: Run, task: str = "EM"
) -> loop.Result:
    """The likeliest result from `init(config.init, key=...)` and random restarts."""
    kinds = [config.init, *["random"] * config.restarts]

    def key(i: int) -> jax.Array:
        return jax.random.split(jax.random.key(config.seed), len(kinds))[i]

    starts = [
        init(kind, key=key(i) if kind == "random" else None)
        for i, kind in enumerate(kinds)
    ]
    limits = {"iterations": config.iterations, "tolerance": config.tolerance}
    result = loop.train(step, starts, run=run, task=task, **limits)
    if config.restarts:
        run.note(
            f"Kept start {result.restart} of 0 to {config.restarts}, the likeliest"
        )
    return result


def curve_table(curve: Any) -> Table:
    """A table of the objective at iterations 1, 2, 4, 8 and so on, and at the last."""
    shown = [i for i in range(1, len(curve) + 1) if i == len(curve) or not i & i - 1]
    return Table(
        "Training curve",
        ["Iteration", "Objective per word"],
        [[str(i), f"{np.asarray(curve)[i - 1]:.4f}"] for i in shown],
    )
