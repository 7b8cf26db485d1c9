"""Fits the neural parser: reads the gold trees, runs the teachers, and trains."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from spectral_jax import batching, columns, models, settings
from spectral_jax.columns import Columns
from spectral_jax.corpus import files, heads, limits
from spectral_jax.corpus.punctuation import Words
from spectral_jax.discriminative import examples, features, learning, network
from spectral_jax.discriminative.examples import Example
from spectral_jax.discriminative.network import Weights
from spectral_jax.embeddings import encoder
from spectral_jax.errors import InputError
from spectral_jax.models import Model, inference, preparation, teachers
from spectral_jax.models.neural_parser import definition, parsing
from spectral_jax.models.neural_parser.definition import Config, Params
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence
from spectral_jax.text.texts import Preparation, Texts
from spectral_jax.training import loop

_INDUCTIONS = 6
_MOST_TOKENS = 200_000
"""Of the text, for the network to learn from. Teachers and word classes get it all."""
_SENTENCES_PER_STEP = 7.5
"""Sets the number of own parses, and of recombined gold trees, that a round gets."""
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
    texts = preparation.select(prepared.texts(given), config, run)
    order = np.random.default_rng(config.seed).permutation(len(texts))
    texts = texts.take(order[np.cumsum(texts.tokens[order]) <= _MOST_TOKENS])
    text, with_heads = given.take(texts.origin), bool(gold.has["heads"].any())
    taught, kept = _taught(config, given, prepared, texts, with_heads, run)
    prepared = preparation.of(kept) if kept else prepared

    # A probe of the encoder's vectors alone copies fewest of the teachers' mistakes.
    probe = pretrained and not config.gold
    names = examples.vocabularies(list(gold)) | {
        "features": () if probe else features.vocabulary(features.of(every, prepared)),
        "encoder": (pretrained.checksum,) if pretrained else (),
    }
    # A gold sentence that is also in the text is encoded once, and not parsed.
    annotated = {each.words for each in gold}
    both = gold + text.take([each.words not in annotated for each in text])
    vectors = parsing.encoded(pretrained, both, run).vectors
    some = vectors[:: 1 + len(vectors) // 20_000].astype(np.float32)
    crossing = [examples.crosses(each.heads) for each in gold if each.heads]
    may_cross = np.array(sum(crossing) > _CROSSING * len(crossing))
    params = Params({}, some.mean(0), some.std(0) + 1e-3, may_cross)
    model = Model(config, names, params, prepared)
    inputs = parsing.inputs(model, both, vectors)
    by_words = dict(zip((each.words for each in both), inputs))
    from_teachers = [by_words[each.words] | own for each, own in zip(text, taught)]
    from_gold = [x | examples.annotation(each, names) for x, each in zip(inputs, gold)]
    raw, tokens = inputs[len(gold) :], int(gold.offsets[-1])
    large = tokens >= learning.TREEBANK
    rounds = learning.schedule(
        bool(taught), tokens, len(vectors) - tokens, bool(pretrained)
    )

    def with_weights(weights: Weights) -> Model:
        return dataclasses.replace(model, params=params._replace(weights=weights))

    def source(name: str, weights: Weights, random: np.random.Generator) -> list:
        size = int(_SENTENCES_PER_STEP * config.steps)
        if name == "own":
            chosen = [raw[i] for i in random.permutation(len(raw))[:size]]
            return parsing.predict(with_weights(weights), chosen, Run())[0]
        if name == "gold" and names["labels"] and not large:
            return list(itertools.islice(examples.recombined(from_gold, random), size))
        return from_gold if name == "gold" else from_teachers

    def one_round(state: tuple[int, Weights]) -> tuple[float, tuple[int, Weights]]:
        done, weights = int(state[0]), state[1]
        plan, random = rounds[done], np.random.default_rng([config.seed, done])
        own = [source(name, weights, random) for name in plan.sources]
        objective, weights = learning.train(weights, plan, own, config.steps, random)
        return objective, (done + 1, weights)

    start = network.initial(
        config.seed,
        width=config.width or (192 if large else 128),
        layers=0 if probe else 2 if large else 1,
        features=batching.rounded_up(len(names["features"]) + 2, digits=2),
        vector_size=vectors.shape[1],
        classes={name: len(names[name]) for name in ("labels", *examples.COLUMNS)},
        heads=with_heads,
    )
    result = loop.train(
        one_round, [(0, start)], iterations=len(rounds), run=run, task="Rounds"
    )
    fitted = with_weights(result.state[1])
    return definition.with_teacher(fitted, kept) if kept else fitted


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


def _taught(
    config: Config,
    given: Columns,
    prepared: Preparation,
    texts: Texts,
    with_heads: bool,
    run: Run,
) -> tuple[list[Example], Model | None]:
    """Each text's `phrases` and `heads` by the teachers, and the one to keep, if any.

    Without gold trees or an encoder, the network is no better than `distilled`, but
    their mean is better than either. So a lone one is kept, if it reads words alone.
    """
    if not config.teachers:
        return [], None
    (votes,) = teachers.vote(
        config.teachers, given, prepared, [texts], run, weights=config.weights
    )
    batches = batching.batches(texts.lengths, batching.fitting(1 << 20, 2))
    charts = inference.over_tokens(texts.kept, ((b, votes.padded(b)) for b in batches))
    taught = [{"phrases": chart} for chart in charts]
    if able := [x for x in votes.fitted if with_heads and models.has(x, "HEADS")]:
        text = given.take(texts.origin)
        parses = models.module(able[0].name).parse(able[0], text, Run())
        for example, each in zip(taught, parses):
            example["heads"] = examples.pointers(each.heads)
    lone = len(config.teachers) == 1 and not (config.gold or config.encoder)
    for each in votes.fitted if lone else ():
        own = each.preparation
        if each.name == "distilled" and own and own.tagger and own.tags == "induced":
            return taught, each
    return taught, None
