"""The constituent-context model (Klein and Manning 2002)."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, Float

from spectral_jax import batching, devices, parallel, settings
from spectral_jax.charts import spans
from spectral_jax.em import ccm, yields
from spectral_jax.em.ccm import CONSTITUENT, DISTITUENT
from spectral_jax.models import Model, inference, iterative, preparation
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table
from spectral_jax.text import priors
from spectral_jax.text.texts import Text

_BATCH_SIZE = batching.fitting(cells=110_000, power=2, at_most=1024)
_SHOWN = 15

accumulate = parallel.jit(ccm.accumulate, donate_argnames="counts")
_scores = parallel.jit(ccm.scores)
_expectations = parallel.jit(spans.expectations)
_best = parallel.jit(spans.best)


def smoothing_setting(kind: int) -> Any:
    """The `constituent_smoothing` or the `distituent_smoothing` setting."""
    name = "constituent" if kind == CONSTITUENT else "distituent"
    description = f"Added to each yield's and context's count as a {name}."
    return setting(ccm.SMOOTHING[kind], description, at_least=1e-9, at_most=1e9)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """CCM's settings; the defaults are those of Klein and Manning."""

    init: str = setting("split", "Where EM starts.", choices=ccm.STARTS)
    constituent_smoothing: float = smoothing_setting(CONSTITUENT)
    distituent_smoothing: float = smoothing_setting(DISTITUENT)
    punctuation: bool = iterative.punctuation_setting()
    iterations: int = iterative.iterations_setting(40)
    tolerance: float = iterative.tolerance_setting(1e-7)
    restarts: int = iterative.restarts_setting()
    tags: str = preparation.tags_setting("fine")
    tag_map: str | None = preparation.tag_map_setting()
    max_length: int | None = preparation.max_length_setting(10)
    seed: int = settings.seed()
    decoder: str = iterative.decoder_setting("best")

    def __post_init__(self) -> None:
        settings.check(self)


class Params(NamedTuple):
    """The tables, the yields that they number, and the objective at each iteration."""

    ccm: ccm.Params
    trie: yields.Trie
    curve: Float[ArrayLike, " iterations"]


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """Runs EM."""
    prepared, texts = preparation.prepare(config, sentences, run)
    tags, rows = iterative.number_tags(texts)
    trie = yields.collect(rows)
    _, batches = lay_out(config, texts, rows, trie)
    smoothing = config.constituent_smoothing, config.distituent_smoothing

    def init(start: str, key: jax.Array) -> ccm.Params:
        return ccm.init(
            start, batches, np.size(trie.last), len(tags) + 1, smoothing, key
        )

    def step(params: ccm.Params) -> tuple[float, ccm.Params]:
        log_likelihood, counts = e_step(params, batches)
        objective = log_likelihood + float(ccm.log_prior(params, smoothing))
        return objective, ccm.m_step(counts, smoothing)

    params, curve, _ = iterative.train(config, texts, init, step, run)
    return Model(config, {"tags": tags}, Params(params, trie, curve), prepared)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> list[Sentence]:
    """Gives each sentence a binary tree; equal trees yield to the right-branching."""
    texts, rows = inference.read(model, sentences, run)
    groups, batches = lay_out(
        model.config, texts, rows, model.params.trie, parsing=True
    )
    return bracket(model, model.params.ccm, sentences, texts, groups, batches, run)


def describe(model: Model) -> list[Table]:
    """The likeliest constituents and their contexts, and the training curve."""
    params, tags = model.params, model.vocabularies["tags"]
    return [*tables(params.ccm, params.trie, tags), iterative.curve_table(params.curve)]


def lay_out(
    config: Any,
    texts: Sequence[Text],
    rows: Sequence[Sequence[int]],
    trie: yields.Trie,
    parsing: bool = False,
) -> tuple[list[batching.Batch], list[ccm.Batch]]:
    """Groups the texts by length, and makes each group's arrays."""
    buckets = inference.BUCKETS if parsing else batching.BUCKETS
    groups = batching.batches(list(map(len, rows)), _BATCH_SIZE, buckets)
    batches = arrays(rows, trie, groups)
    if config.punctuation:
        batches = [
            batch._replace(prior=priors.log_prior(priors.cues(texts, group)))
            for batch, group in zip(batches, groups)
        ]
    return groups, batches


def arrays(
    rows: Sequence[Sequence[int]], trie: yields.Trie, groups: Sequence[batching.Batch]
) -> list[ccm.Batch]:
    """What CCM sees of each group of sentences."""
    lengths = list(map(len, rows))
    return [
        jax.device_put(ccm.Batch(group.pad(rows), group.take(lengths), numbers))
        for group, numbers in zip(groups, yields.number(trie, rows, groups))
    ]


def e_step(
    params: ccm.Params, batches: Sequence[ccm.Batch]
) -> tuple[float, ccm.Params]:
    """`ccm.e_step` over a whole corpus, with one table of counts for all batches."""

    def posterior(batch: ccm.Batch) -> tuple:
        shared, ratios = _scores(params, batch)
        return shared, *_expectations(ratios, batch.lengths)

    log_likelihood, counts = 0.0, ccm.zeros(params)
    for batch, (*parts, marginals) in zip(batches, devices.imap(posterior, batches)):
        log_likelihood += float(np.sum(parts, dtype=float))
        counts = accumulate(counts, batch, marginals)
    return log_likelihood, counts


def bracket(
    model: Model,
    params: ccm.Params,
    sentences: Sequence[Sentence],
    texts: Sequence[Text],
    groups: Sequence[batching.Batch],
    batches: Sequence[ccm.Batch],
    run: Run,
) -> list[Sentence]:
    """The sentences with the trees that CCM's tables give them."""
    params = jax.device_put(params)

    def decode(batch: ccm.Batch) -> jax.Array:
        _, scores = _scores(params, batch)
        if model.config.decoder == "minimum-risk":
            _, scores = _expectations(scores, batch.lengths)
        return _best(scores, batch.lengths)

    charts = inference.decode(decode, groups, batches, run)
    return [
        preparation.restore(
            sentence, text, preparation.phrases_of(charts[i]) if i in charts else ()
        )
        for i, (sentence, text) in enumerate(zip(sentences, texts))
    ]


def tables(params: ccm.Params, trie: yields.Trie, tags: Sequence[str]) -> list[Table]:
    """The likeliest yields of two or more tags, and contexts, of constituents."""
    names = [*tags, iterative.UNKNOWN_TAG, "◇"]
    of_yields, of_contexts = map(np.asarray, params)
    phrases = np.flatnonzero(np.asarray(trie.prefix) > yields.EMPTY)

    def name_yield(i: int) -> str:
        return " ".join(names[tag] for tag in yields.spell(trie, int(phrases[i])))

    def name_context(i: int) -> str:
        return " _ ".join(names[tag] for tag in divmod(i, len(names)))

    return [
        _likeliest("Yield", of_yields[phrases], name_yield),
        _likeliest("Context", of_contexts.reshape(-1, 2), name_context)._replace(
            caption="◇ is the sentence's edge."
        ),
    ]


def _likeliest(kind: str, table: np.ndarray, name: Callable[[int], str]) -> Table:
    order = np.argsort(-table[:, CONSTITUENT], kind="stable")[:_SHOWN].tolist()
    return Table(
        f"Likeliest {kind.lower()}s of a constituent",
        [kind, "P(· | constituent)", "P(· | distituent)"],
        [
            [
                name(i),
                *(f"{p:.2g}" for p in np.exp(table[i, [CONSTITUENT, DISTITUENT]])),
            ]
            for i in order
        ],
    )
