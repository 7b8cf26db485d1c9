"""The dependency model with valence (Klein and Manning 2004)."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, Float

from spectral_jax import batching, devices, settings, training
from spectral_jax.charts.dependencies import LEFT, RIGHT
from spectral_jax.em import dmv
from spectral_jax.models import Model, head_decoding, inference, iterative, preparation
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.text import arc_priors
from spectral_jax.text.texts import Text

HEADS = True
_SHOWN = 15


def smoothing_setting() -> Any:
    """The `smoothing` setting."""
    return setting(0.1, "Added to each of DMV's counts.", at_least=0, at_most=1e9)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """DMV's settings; the defaults are those of Klein and Manning, lightly smoothed."""

    init: str = setting("harmonic", "Where EM starts.", choices=dmv.STARTS)
    em: str = setting(
        "soft", "Count all trees, or only the best one.", choices=("soft", "hard")
    )
    valence: bool = setting(
        True, "Learn when to stop; without it, the model of Carroll and Charniak."
    )
    smoothing: float = smoothing_setting()
    punctuation: bool = iterative.punctuation_setting()
    leaves: str = settings.like(arc_priors.LEAVES)
    rules: float = settings.like(arc_priors.RULES)
    distance_penalty: float = settings.like(arc_priors.DISTANCE_PENALTY)
    iterations: int = iterative.iterations_setting(40)
    tolerance: float = iterative.tolerance_setting(1e-5)
    restarts: int = iterative.restarts_setting()
    tags: str = preparation.tags_setting("fine")
    tag_map: str | None = preparation.tag_map_setting()
    max_length: int | None = preparation.max_length_setting(10)
    seed: int = settings.seed()
    decoder: str = iterative.decoder_setting("minimum-risk")
    order: str = setting(
        "both",
        "The side on which a head takes its dependents first, which decides the "
        "brackets; `both` gives each side even odds.",
        choices=("both", "right-first", "left-first"),
        decoding=True,
    )

    def __post_init__(self) -> None:
        settings.check(self)
        if self.punctuation:
            head_decoding.check_length(self.max_length, "dmv with punctuation")


class Params(NamedTuple):
    """The tables, whose last tag is any other, and the objective at each iteration."""

    dmv: dmv.Params
    curve: Float[ArrayLike, " iterations"]


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """Runs EM, in cubic time unless `punctuation` has to score whole phrases."""
    prepared, texts = preparation.prepare(config, sentences, run)
    tags, rows = iterative.number_tags(texts)
    batches = arrays(config, texts, rows, head_decoding.group(rows, config.punctuation))
    # Always both orders, since `order` is for decoding alone.
    chart = head_decoding.chart(
        "both" if config.punctuation else None, config.em == "hard"
    )
    params, curve, _ = train(config, texts, batches, len(tags) + 1, chart, run)
    return Model(config, {"tags": tags}, Params(params, curve), prepared)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> list[Sentence]:
    """Gives each sentence its heads, and a binary tree."""
    config, params = model.config, jax.device_put(model.params.dmv)
    texts, rows = inference.read(model, sentences, run)
    groups = head_decoding.group(rows, config.punctuation, parsing=True)
    return head_decoding.parse(
        config,
        lambda batch: (dmv.scores(params, batch), batch.lengths),
        config.order if config.punctuation else None,
        sentences,
        texts,
        groups,
        arrays(config, texts, rows, groups),
        run,
    )


def describe(model: Model) -> list[Table]:
    """The likeliest roots and attachments, and the training curve."""
    params, tags = model.params, model.vocabularies["tags"]
    return [*tables(params.dmv, tags), iterative.curve_table(params.curve)]


def arrays(
    config: Any,
    texts: Sequence[Text],
    rows: Sequence[Sequence[int]],
    groups: Sequence[batching.Batch],
) -> list[dmv.Batch]:
    """What DMV sees of each group of sentences, with the priors asked for."""
    lengths = list(map(len, rows))
    return [
        dmv.Batch(
            jax.device_put(group.pad(rows)),
            jax.device_put(group.take(lengths)),
            arc_priors.log_prior(config, texts, group),
        )
        for group in groups
    ]


def train(
    config: Config,
    texts: Sequence[Text],
    batches: Sequence[dmv.Batch],
    tags: int,
    chart: dmv.Chart,
    run: Run,
) -> training.Result:
    """Runs EM on prepared batches, with any chart."""

    def init(start: str, key: jax.Array) -> dmv.Params:
        params = dmv.init(start, batches, tags, config.smoothing, key)
        return params if config.valence else dmv.m_step(params, valence=False)

    def step(params: dmv.Params) -> tuple[float, dmv.Params]:
        e_step = functools.partial(dmv.e_step, params, chart=chart)
        log_likelihood, counts = iterative.total(devices.imap(e_step, batches))
        objective = float(log_likelihood) + float(
            dmv.log_prior(params, config.smoothing)
        )
        return objective, dmv.m_step(counts, config.smoothing, config.valence)

    return iterative.train(config, texts, init, step, run)


def tables(params: dmv.Params, tags: Sequence[str]) -> list[Table]:
    """The likeliest roots, and what the commonest tags take on each side."""
    root, attach, valence = map(np.asarray, params)
    names = [*tags, iterative.UNKNOWN_TAG]

    def likeliest(distribution: np.ndarray, count: int) -> list[list[str]]:
        order = np.argsort(-distribution, kind="stable")[:count]
        return [[names[tag], f"{distribution[tag]:.2f}"] for tag in order]

    attachments = [
        [
            name,
            side_name,
            *(f"{p:.2f}" for p in valence[head, side, :, dmv.GO]),
            ", ".join(map(" ".join, likeliest(attach[head, side], 3))),
        ]
        for head, name in enumerate(tags[:_SHOWN])
        for side, side_name in ((LEFT, "left"), (RIGHT, "right"))
    ]
    return [
        Table("Likeliest roots", ["Tag", "Probability"], likeliest(root, 5)),
        Table(
            "Likeliest attachments of the commonest tags",
            ["Head", "Side", "P(takes one)", "P(takes more)", "Dependents"],
            attachments,
        ),
    ]
