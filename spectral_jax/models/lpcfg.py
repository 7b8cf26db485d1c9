"""A supervised parser: latent-variable PCFGs, learned by SVD (Cohen et al. 2012)."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from spectral_jax import settings
from spectral_jax.charts import tensors
from spectral_jax.corpus import brackets
from spectral_jax.errors import InputError
from spectral_jax.latent_pcfg import (
    binarisation,
    description,
    ensemble,
    features,
    fitting,
    grammar,
    lexicon,
    parser,
)
from spectral_jax.latent_pcfg.binarisation import Symbol
from spectral_jax.latent_pcfg.features import View
from spectral_jax.latent_pcfg.grammar import Params
from spectral_jax.models import Model
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.settings import setting
from spectral_jax.tables import Table

__all__ = [
    "Config",
    "Params",
    "View",
    "describe",
    "fit",
    "parse",
    "score",
    "symbols",
    "tensor_form",
]

SUPERVISED = True


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config:
    """Settings of the latent-variable PCFG."""

    estimator: str = setting(
        "spectral",
        "The paper's method of moments, EM, or the treebank's PCFG without states.",
        choices=("spectral", "em", "counts"),
    )
    m: int = setting(16, "Latent states per symbol.", at_least=1, at_most=64)
    models: int | None = setting(
        None,
        "Models whose marginals are averaged; by default 3 if spectral, or else 1. "
        "They take the binarisations in turn, and other features with each round.",
        at_least=1,
        at_most=64,
    )
    binarisations: tuple[str, ...] = setting(
        binarisation.BINARISATIONS,
        "Which child a phrase grows from; `head` adds right siblings before left ones.",
        choices=binarisation.BINARISATIONS,
    )
    smoothing: float = setting(1.0, "Strength of the priors on rules.", at_least=0)
    word_smoothing: float = setting(1.0, "Strength of the priors on words.", at_least=0)
    min_rule_count: int = setting(
        5, "Rarer rules ignore the latent states.", at_least=0
    )
    noise: float = setting(
        0.5,
        "Random scaling of features that an earlier model has used.",
        at_least=0,
        at_most=5,
    )
    iterations: int = setting(30, "Rounds of EM, for that estimator.", at_least=1)
    max_length: int | None = setting(
        None, "Learn from sentences of at most this many tokens.", at_least=1
    )
    seed: int = settings.seed()
    prune: float = setting(
        1e-4,
        "The posterior that a rule application needs under the plain PCFG.",
        at_least=1e-8,
        at_most=0.1,
        decoding=True,
    )
    decoder: str = setting(
        "brackets",
        "The most correct brackets, or the best tree made of the treebank's rules.",
        choices=("brackets", "derivation"),
        decoding=True,
    )
    bracket_cost: float = setting(
        0.4,
        "The marginal that a bracket needs; higher trades recall for precision.",
        at_least=0.01,
        at_most=1,
        decoding=True,
    )
    retag: bool = setting(
        False, "Ignore the input's tags, and predict them.", decoding=True
    )

    def __post_init__(self) -> None:
        settings.check(self)
        if not self.binarisations:
            raise InputError("binarisations must name at least one, such as head")


def fit(
    config: Config,
    sentences: Sequence[Sentence],
    run: Run | None = None,
    *,
    views: Sequence[View] = features.VIEWS,
    weights: Sequence[float] | np.ndarray | None = None,
) -> Model:
    """Learns from trees.

    Args:
      config: The settings.
      sentences: Sentences with trees.
      run: Hears of progress.
      views: The spectral estimator's feature functions; see `latent_pcfg.features`.
      weights: How many times each sentence counts; by default, once.
    """
    vocabularies, params = fitting.fit(config, sentences, views, weights, run or Run())
    return Model(config, vocabularies, params)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> list[Sentence]:
    """Labelled trees. Given tags are kept; without any, the grammar supplies them."""
    config, known = model.config, set(model.vocabularies["tags"])
    inputs = _inputs(model, sentences)
    run.note(
        "Tokens parsed as untagged, because the treebank lacks their tag",
        sum(tag not in known for each in inputs for tag in each.tags or ()),
    )
    words = set(model.vocabularies["words"])
    run.note(
        "Tokens scored by their spelling, because the treebank lacks their word",
        sum(word not in words for each in inputs for word in each.words),
    )
    reader = parser.Parser(_ensemble(model), config.decoder, float(config.bracket_cost))
    wrapper = next(iter(model.vocabularies["wrapper"]), None)
    parsed = []
    for sentence, given, (spans, tags) in zip(
        sentences, inputs, reader.parse(inputs, run)
    ):
        if given.tags is None and tags and brackets.NO_TAG not in tags:
            sentence = dataclasses.replace(sentence, tags=tuple(tags))
        tree = binarisation.debinarise(spans, len(sentence.words), wrapper)
        parsed.append(sentence.with_parse(tree))
    return parsed


def score(model: Model, sentences: Sequence[Sentence]) -> tensors.Signed:
    """Each sentence's probability, with its tags, at `[model, sentence]`.

    The sum is over the trees that pruning leaves. A spectral estimate may be negative.
    """
    for each in sentences:
        if len(each.words) > parser.LONGEST:
            raise InputError(
                f"{each.place}: {len(each.words)} tokens, past the limit of "
                f"{parser.LONGEST} for scoring; split the sentence"
            )
    shape = len(model.params.states.root), len(sentences)
    sign, log_magnitude = np.zeros(shape), np.full(shape, -np.inf)
    own, pending = _ensemble(model), np.flatnonzero([len(s.words) for s in sentences])
    # A long sentence can spread its posterior so thinly that pruning leaves no tree.
    for threshold in own.threshold, own.threshold / 30, own.threshold / 1000:
        finer = dataclasses.replace(own, threshold=threshold)
        for pool in finer.analyse(
            _inputs(model, [sentences[i] for i in pending.tolist()])
        ):
            sign[:, pending[pool.indices]] = pool.sign
            log_magnitude[:, pending[pool.indices]] = pool.log_magnitude
        pending = pending[~sign[:, pending].all(axis=0)]
    return tensors.Signed(sign, log_magnitude)


def tensor_form(model: Model, words: Sequence[str], index: int = 0) -> tensors.Grammar:
    """One of the models, for `charts.tensors`; its word `i` is `words[i]`."""
    own, params = _ensemble(model), model.params
    skeleton = grammar.pick(params.skeletons, index % len(params.skeletons.rules))
    states, real = grammar.pick(params.states, index), skeleton.probability > 0
    tokens = lexicon.classify(own.words, words)
    emitted = own.known.probabilities(tokens, own.tag_of)
    token, symbol = np.indices(emitted.shape).reshape(2, -1)
    vectors = own.known.vectors(
        tokens.take(token), symbol, states.words, states.neutral
    )
    return tensors.Grammar(
        skeleton.rules[real],
        skeleton.probability[real, None, None, None]
        * states.tensors[skeleton.tensor[real]],
        emitted[..., None] * vectors.reshape(*emitted.shape, -1),
        params.root[:, None] * states.root,
    )


def symbols(model: Model) -> list[Symbol]:
    """What the symbol axes of the parameters stand for."""
    return [Symbol.decode(each) for each in model.vocabularies["symbols"]]


def describe(model: Model) -> list[Table]:
    """The sizes of the grammars, and the first one's likeliest rules."""
    first = grammar.pick(model.params.skeletons, 0)
    names = list(map(str, symbols(model)))
    return [
        description.sizes(model.params, model.config.binarisations),
        description.likeliest_rules(first, names),
    ]


def _inputs(model: Model, sentences: Sequence[Sentence]) -> list[Sentence]:
    untagged = model.config.retag or model.vocabularies["tags"] == (brackets.NO_TAG,)
    return [Sentence(each.words) if untagged else each for each in sentences]


def _ensemble(model: Model) -> ensemble.Ensemble:
    config, names = model.config, model.vocabularies
    smoothing, threshold = float(config.word_smoothing), float(config.prune)
    return ensemble.Ensemble(
        model.params,
        symbols(model),
        names["words"],
        names["tags"],
        smoothing,
        threshold,
    )
