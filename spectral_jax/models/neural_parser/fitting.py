"""Fits the neural parser: reads the gold trees, runs the teachers, and trains."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from spectral_jax import batching, columns, models, settings
from spectral_jax.columns import Columns
from spectral_jax.corpus import files, heads, limits
from spectral_jax.corpus.punctuation import Words
from spectral_jax.discriminative import analyses, features, learning, network
from spectral_jax.discriminative.analyses import Analysis
from spectral_jax.discriminative.network import Weights
from spectral_jax.embeddings import encoder
from spectral_jax.errors import InputError
from spectral_jax.models import Model, inference, preparation, teachers
from spectral_jax.models.neural_parser import parsing
from spectral_jax.models.neural_parser.definition import Config, Params
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.text.texts import Preparation, Texts
from spectral_jax.training import loop

_INDUCTIONS = 6
_MOST_TOKENS = 200_000
"""Of the text, for the network to learn from. Teachers and word classes get it all."""
_SELF_PARSED = 3000
"""The sentences of the text that a round of self-training learns from."""
_CROSSING = 0.1
"""Arcs may cross in parses if they do in more than this share of the gold trees."""


def fit(config: Config, sentences: Sequence[Sentence], run: Run) -> Model:
    """A parser that has learned from the teachers' trees, and then from gold ones."""
    _check(config)
    gold = _read_gold(config.gold, run) if config.gold else columns.of([])
    pretrained = encoder.load(config.encoder) if config.encoder else None
    given = columns.of(sentences)
    known = {each.words for each in given}
    every = given + gold.take([each.words not in known for each in gold])
    prepared = preparation.with_tagger(
        preparation.UNTAGGED, every, run, _INDUCTIONS, config.seed
    )
    texts = _sample(config, prepared.texts(given), run)
    text = given.take(texts.origin)
    with_heads = bool(gold.has["heads"].any())
    taught = _taught(config, given, prepared, texts, with_heads, run)

    names = analyses.vocabularies(list(gold)) | {
        "features": features.vocabulary(features.of(every, prepared)),
        "encoder": (pretrained.checksum,) if pretrained else (),
    }
    # A gold sentence that is also in the text is encoded once, and not parsed.
    annotated = {each.words for each in gold}
    raw = [i for i, each in enumerate(text) if each.words not in annotated]
    both = gold + text.take(raw)
    vectors = parsing.vectors(pretrained, both, run)
    some = vectors[:: 1 + len(vectors) // 20_000].astype(np.float32)
    crossing = [analyses.crosses(each.heads) for each in gold if each.heads]
    params = Params(
        {},
        some.mean(0),
        some.std(0) + 1e-3,
        np.array(sum(crossing) > _CROSSING * len(crossing)),
    )
    model = Model(config, names, params, prepared)
    inputs = parsing.inputs(model, both, vectors)
    by_words = dict(zip((each.words for each in both), inputs))
    from_teachers = [(by_words[each.words], own) for each, own in zip(text, taught)]
    from_gold = [(x, analyses.of_gold(each, names)) for x, each in zip(inputs, gold)]
    unannotated = inputs[len(gold) :]

    tokens = int(gold.offsets[-1])
    rounds = learning.schedule(
        bool(taught), tokens, int(both.offsets[-1]) - tokens, bool(pretrained)
    )

    def with_weights(weights: Weights) -> Model:
        return dataclasses.replace(model, params=params._replace(weights=weights))

    def one_round(state: tuple[int, Weights]) -> tuple[float, tuple[int, Weights]]:
        done, weights = int(state[0]), state[1]
        plan, random = rounds[done], np.random.default_rng([config.seed, done])
        order = random.permutation(len(unannotated))[: _SELF_PARSED if plan.own else 0]
        chosen = [unannotated[i] for i in order]
        parses = parsing.predict(with_weights(weights), chosen, Run())
        own = [(x, analysis) for x, (analysis, _) in zip(chosen, parses)]
        examples = from_teachers, from_gold, own
        objective, weights = learning.train(
            weights, plan, examples, config.steps, random
        )
        return objective, (done + 1, weights)

    large = tokens >= learning.TREEBANK
    start = network.initial(
        config.seed,
        width=config.width or (192 if large else 128),
        layers=2 if large else 1,
        features=batching.rounded_up(len(names["features"]) + 2, digits=2),
        vector_size=vectors.shape[1],
        classes={name: len(names[name]) for name in ("labels", *analyses.COLUMNS)},
        heads=with_heads,
    )
    result = loop.train(
        one_round, [(0, start)], iterations=len(rounds), run=run, task="Rounds"
    )
    return with_weights(result.state[1])


def _check(config: Config) -> None:
    if not (config.teachers or config.gold):
        raise InputError("nothing to learn from: give --teachers, --gold or both")
    teachers.check(config.teachers)
    if len(config.teachers) == 1:
        settings.refuse(config, "weights", because="with one teacher")
    if not config.gold:
        settings.refuse(config, "bracket_cost", "retag", because="without --gold")


def _read_gold(path: str, run: Run) -> Columns:
    """The sentences of a file that have words, and phrases or heads."""
    try:
        every = limits.checked(next(files.readings(path, run.encoding)))
    except InputError as error:
        raise InputError(f"{error} (in --gold, which takes trees)") from error
    every = every.take(every.lengths > 0)
    gold = every.take(every.has["tree"] | every.has["heads"])
    if not len(gold):
        raise InputError(f"{path}: no trees or heads in it, which --gold needs")
    run.note("Gold sentences left out, for having no tree", len(every) - len(gold))
    headed = gold.take(gold.has["heads"])
    tokens = Words.where(np.ones(headed.offsets[-1], bool), headed.offsets)
    heads.from_column(headed, tokens)  # Refuses cycles.
    return gold


def _sample(config: Config, texts: Texts, run: Run) -> Texts:
    """The texts to learn from: all that are short enough, or a random part of them."""
    texts = preparation.select(texts, config, run)
    order = np.random.default_rng(config.seed).permutation(len(texts))
    return texts.take(order[np.cumsum(texts.tokens[order]) <= _MOST_TOKENS])


def _taught(
    config: Config,
    given: Columns,
    prepared: Preparation,
    texts: Texts,
    with_heads: bool,
    run: Run,
) -> list[Analysis]:
    """For each text, the teachers' vote on its spans, and the first one's heads."""
    if not config.teachers:
        return []
    (votes,) = teachers.vote(
        config.teachers, given, prepared, [texts], run, weights=config.weights
    )
    batches = batching.batches(texts.lengths, batching.fitting(1 << 20, 2))
    charts = inference.over_tokens(texts.kept, ((b, votes.padded(b)) for b in batches))
    found: Iterable[np.ndarray | None] = itertools.repeat(None)
    for teacher in votes.fitted:
        if with_heads and models.has(teacher, "HEADS"):
            parses = models.module(teacher.name).parse(
                teacher, given.take(texts.origin), Run()
            )
            found = (np.array(each.heads) for each in parses)
            break
    return [Analysis(chart, heads=own) for chart, own in zip(charts, found)]
