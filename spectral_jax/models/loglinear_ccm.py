"""CCM with features, for long sentences (Golland, DeNero and Uszkoreit 2012)."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float

from spectral_jax import batching, settings, training
from spectral_jax.em import ccm, lbfgs, loglinear, yields
from spectral_jax.models import Model, inference, iterative, preparation
from spectral_jax.models import ccm as ccm_model
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.text.texts import Text

_SHORT = (10, 20)
_SPLIT_STEPS, _SHORT_STEPS = 100, 20


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """The log-linear CCM's settings."""

    init: str = setting(
        "short-first",
        "Where training starts. `short-first` fits the split start on sentences of up "
        "to 10 words, and trains on those and then on those of up to 20.",
        choices=("short-first", *ccm.STARTS),
    )
    min_count: int = setting(
        2, "A yield seen this often gets a feature of its own.", at_least=1
    )
    l2: float = setting(
        0.0, "Penalty on half the sum of squared weights.", at_least=0, at_most=1e9
    )
    punctuation: bool = iterative.punctuation_setting()
    iterations: int = iterative.iterations_setting(40)
    tolerance: float = iterative.tolerance_setting(1e-7)
    restarts: int = iterative.restarts_setting()
    tags: str = preparation.tags_setting("fine")
    tag_map: str | None = preparation.tag_map_setting()
    max_length: int | None = preparation.max_length_setting(40)
    seed: int = settings.seed()
    decoder: str = iterative.decoder_setting("minimum-risk")

    def __post_init__(self) -> None:
        settings.check(self)


class Params(NamedTuple):
    """The weights, the yields that they range over, and each step's objective."""

    weights: loglinear.Weights
    support: loglinear.Support
    trie: yields.Trie
    curve: Float[ArrayLike, " iterations"]


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """Climbs the marginal likelihood with L-BFGS."""
    prepared, texts = preparation.prepare(config, sentences, run)
    tags, rows = iterative.number_tags(texts)
    trie = yields.collect(rows, config.min_count)
    _, batches = _lay_out(config, texts, rows, trie, len(tags) + 1)
    frequent, edge = np.size(trie.last), len(tags) + 2
    split_counts = functools.partial(
        ccm.split_counts, yields=frequent + edge**2, tags=len(tags) + 1
    )
    lumped = np.asarray(split_counts(batches).yields)[frequent:].sum(1).round()
    support = loglinear.support(trie, lumped.reshape(edge, edge))
    words = sum(map(len, rows))

    def objective(e_step: Callable, weights: loglinear.Weights) -> tuple:
        log_likelihood, counts = e_step(loglinear.tables(weights, support))
        penalty, gradient = _slope(weights, support, counts, config.l2, words)
        return (float(log_likelihood) - float(penalty)) / words, gradient

    def marginal(batches: Sequence[ccm.Batch]) -> lbfgs.Objective:
        return functools.partial(objective, lambda at: ccm_model.e_step(at, batches))

    def of_counts(counts: ccm.Params) -> lbfgs.Objective:
        return functools.partial(
            objective, lambda at: (ccm.log_joint(at, counts), counts)
        )

    def init(start: str, key: jax.Array) -> lbfgs.Ascent:
        weights = loglinear.init(support, key if start == "random" else None)
        limits = _SHORT if start == "short-first" else ()
        lessons = {n: [b for b in batches if np.shape(b.tags)[1] <= n] for n in limits}
        if start in ("short-first", "split"):
            guess = of_counts(
                split_counts(next(filter(None, lessons.values()), batches))
            )
            weights = _climb(
                guess, weights, _SPLIT_STEPS, "Fitting the split start", run
            )
        for n, some in lessons.items():
            if 0 < len(some) < len(batches):
                task = f"L-BFGS up to {n} words"
                weights = _climb(marginal(some), weights, _SHORT_STEPS, task, run)
        return lbfgs.begin(marginal(batches), weights)

    def step(state: lbfgs.Ascent) -> tuple[float, lbfgs.Ascent]:
        per_word, state = lbfgs.ascend(marginal(batches), state)
        return per_word * words, state

    state, curve, _ = iterative.train(config, texts, init, step, run, "L-BFGS")
    params = Params(state.weights, support, trie, curve)
    return Model(config, {"tags": tags}, params, prepared)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> list[Sentence]:
    """Gives each sentence a binary tree."""
    params, tags = model.params, len(model.vocabularies["tags"]) + 1
    texts, rows = inference.read(model, sentences, run)
    groups, batches = _lay_out(
        model.config, texts, rows, params.trie, tags, parsing=True
    )
    tables = loglinear.tables(params.weights, params.support)
    return ccm_model.bracket(model, tables, sentences, texts, groups, batches, run)


def describe(model: Model) -> list[Table]:
    """The likeliest constituents and their contexts, and the training curve."""
    params, tags = model.params, model.vocabularies["tags"]
    tables = loglinear.tables(params.weights, params.support)
    return [
        *ccm_model.tables(tables, params.trie, tags),
        iterative.curve_table(params.curve),
    ]


def _lay_out(
    config: Config,
    texts: Sequence[Text],
    rows: Sequence[Sequence[int]],
    trie: yields.Trie,
    tags: int,
    parsing: bool = False,
) -> tuple[list[batching.Batch], list[ccm.Batch]]:
    groups, batches = ccm_model.lay_out(config, texts, rows, trie, parsing)
    return groups, [loglinear.lump(each, np.size(trie.last), tags) for each in batches]


def _climb(
    objective: lbfgs.Objective,
    weights: loglinear.Weights,
    steps: int,
    task: str,
    run: Run,
) -> loglinear.Weights:
    return training.train(
        functools.partial(lbfgs.ascend, objective),
        [lbfgs.begin(objective, weights)],
        iterations=steps,
        tolerance=1e-9,
        run=Run(run.on_step),
        task=task,
    ).state.weights


@jax.jit
def _slope(
    weights: loglinear.Weights,
    support: loglinear.Support,
    counts: ccm.Params,
    l2: ArrayLike,
    words: ArrayLike,
) -> tuple[jax.Array, loglinear.Weights]:
    """The penalty, and the penalised objective's gradient per word."""
    gradient = loglinear.gradient(weights, support, counts)
    return (
        jnp.stack([jnp.vdot(each, each) for each in weights]).sum() * l2 / 2,
        jax.tree.map(lambda g, w: (g - l2 * w) / words, gradient, weights),
    )
