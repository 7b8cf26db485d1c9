"""Trees, heads, tags and span marginals from a neural parser."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from spectral_jax import batching, columns, settings
from spectral_jax.batching import Batch
from spectral_jax.charts import spans
from spectral_jax.columns import Columns
from spectral_jax.corpus.punctuation import Words
from spectral_jax.discriminative import cohesion, decoding, examples, features
from spectral_jax.discriminative.examples import Example
from spectral_jax.distillation import ensemble
from spectral_jax.embeddings import encoder
from spectral_jax.models import Model, distilled, inference, labelling, preparation
from spectral_jax.models.neural_parser import definition
from spectral_jax.progress import Run
from spectral_jax.sentence import Phrase, Sentence, in_bracket_order
from spectral_jax.text import priors

_BUCKETS = (20, 40, 80, 200, batching.MAX_TOKENS)
_BATCH_SIZE = batching.fitting(1 << 15, 2, at_most=32)
_TEACHER_SHARE = 0.6


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Sequence[Sentence]:
    """Parses in the scheme of the gold trees, or binary trees if there were none."""
    config, names, given = model.config, model.vocabularies, columns.of(sentences)
    if not names["labels"]:
        settings.refuse(config, "bracket_cost", because="without gold phrases")
    if not names["tags"]:
        settings.refuse(config, "retag", because="without gold tags")
    found, charts = _analyses(model, given, run)
    if config.gold:
        return [_annotated(model, *each) for each in zip(given, found, charts)]
    words, results = _binary(model, given, charts)
    return labelling.parses(config, given, words, results, categories=0)


def marginals(
    model: Model, sentences: Sequence[Sentence], run: Run
) -> list[np.ndarray]:
    """Each span's probability of being a phrase or a token, at `[start, width - 1]`."""
    given = columns.of(sentences)
    _, charts = _analyses(model, given, run)
    if not model.config.gold:
        words, results = _binary(model, given, charts)
        return inference.over_tokens(words, ((b, own[1]) for b, own in results))
    for chart in charts:
        chart[:, :1] = chart[:1, -1:] = 1
    return charts


def encoded(
    pretrained: encoder.Encoder | None, sentences: Columns, run: Run
) -> encoder.Encoded:
    """What the encoder makes of sentences; without one, vectors of no dimensions."""
    if pretrained:
        return encoder.encode(pretrained, sentences, run)
    return encoder.Encoded(np.zeros((sentences.offsets[-1], 0), np.float16), [])


def inputs(model: Model, sentences: Columns, vectors: np.ndarray) -> list[Example]:
    """What the network reads of each sentence. `vectors` are standardised in place."""
    values = features.of(sentences, preparation.of(model))
    numbers = features.numbers(values, model.vocabularies["features"])
    vectors -= model.params.mean
    vectors /= model.params.deviation
    bounds = zip(sentences.offsets, sentences.offsets[1:])
    return [{"features": numbers[i:j], "vectors": vectors[i:j]} for i, j in bounds]


def predict(
    model: Model, sentences: Sequence[Example], run: Run
) -> tuple[list[Example], list[np.ndarray]]:
    """The sentences with what gold trees taught, and their spans' probabilities."""
    weights, cost = jax.device_put(model.params.weights), model.config.bracket_cost
    wrapped, crossing = bool(model.vocabularies["wrapper"]), bool(model.params.crossing)
    lengths = np.array([len(each["features"]) for each in sentences], int)

    def decode(batch: Batch) -> dict:
        shape = batch.size, batch.n
        padded = {
            k: np.zeros((*shape, x.shape[1]), x.dtype) for k, x in sentences[0].items()
        }
        for (row, i), name in itertools.product(enumerate(batch.indices), padded):
            padded[name][row, : lengths[i]] = sentences[i][name]
        return decoding.predict(
            weights, padded, batch.take(lengths), cost, wrapped, crossing
        )

    found = [each | {"probabilities": np.zeros((0, 0))} for each in sentences]
    batches = batching.batches(lengths, _BATCH_SIZE, _BUCKETS)
    for batch, arrays in inference.results(decode, batches, batches, run):
        for row, i in enumerate(batch.indices):
            n = lengths[i]
            inside = np.arange(n)[:, None] + np.arange(n) < n
            for name, x in arrays.items():
                found[i][name] = x[row, :n, :n] * inside if x.ndim == 3 else x[row, :n]
    return found, [each.pop("probabilities") for each in found]


def _analyses(
    model: Model, sentences: Columns, run: Run
) -> tuple[list[Example], list[np.ndarray]]:
    """`predict`, helped by the teacher or the encoder if there were no gold trees."""
    name, checksum = model.config.encoder, model.vocabularies["encoder"]
    pretrained = encoder.load(name, *checksum) if name else None
    if not pretrained:
        prepared = preparation.of(model)
        words, seen = prepared.tokens(sentences).words(), prepared.lexicon
        unseen = words.map(lambda x: x not in seen and x.lower() not in seen, bool)
        run.note("Unseen words, classed by their spelling", int(unseen.sum()))
    vectors, attention = encoded(pretrained, sentences, run)
    found, charts = predict(model, inputs(model, sentences, vectors), run)
    if model.params.teacher:
        votes = distilled.marginals(definition.teacher_of(model), sentences, Run())
        charts = [own + _TEACHER_SHARE * (x - own) for own, x in zip(charts, votes)]
    elif pretrained and not model.config.gold:
        charts = list(map(cohesion.reweighted, charts, attention))
    return found, charts


def _binary(
    model: Model, sentences: Columns, charts: list[np.ndarray]
) -> tuple[Words, Iterator[tuple[Batch, tuple]]]:
    """Which tokens are words, and each batch's trees and span marginals over those."""
    texts = preparation.of(model).texts(sentences)

    def decode(batch: Batch) -> tuple:
        probabilities = inference.over_words(charts, texts.kept, batch)
        return *_binary_trees(probabilities, priors.cues(texts, batch)), None

    batches = batching.batches(texts.lengths, _BATCH_SIZE, _BUCKETS, shortest=2)
    return texts.kept, inference.results(decode, batches, batches, Run())


@jax.jit
def _binary_trees(probabilities: Any, cues: priors.Cues) -> tuple:
    """Trees as `distilled` chooses them, and marginals given that spans form a tree."""
    odds = jax.scipy.special.logit(jnp.clip(probabilities, 1e-4, 1 - 1e-4))
    return ensemble.best_tree(probabilities, cues)[0], spans.marginals(
        odds, cues.lengths
    )


def _annotated(
    model: Model, sentence: Sentence, found: Example, probabilities: np.ndarray
) -> Sentence:
    """The sentence with a prediction. Without gold phrases, the heads make its tree."""
    names, n = model.vocabularies, len(sentence.words)
    if not n:
        return sentence.with_parse((Phrase((*names["wrapper"], "ROOT")[0], 0, 0),))
    heads = tuple(
        -1 if x == i else int(x) for i, x in enumerate(found.get("heads", ()))
    )
    if "labels" in found:
        wrapper, phrases = names["wrapper"], examples.phrases(found, names)
    else:
        own = {(0, n), *examples.subtrees(heads)}
        wrapper, phrases = ("ROOT",), in_bracket_order(Phrase("X", *x) for x in own)
    if model.config.confidence:
        shares = (probabilities[p.start, p.end - p.start - 1] for p in phrases)
        phrases = tuple(p._replace(suffix=f"={x:.2f}") for p, x in zip(phrases, shares))
    classes: dict[str, Any] = {}
    for name in "tags", "universal":
        if names[name] and (model.config.retag or not getattr(sentence, name)):
            classes[name] = tuple(names[name][i] for i in found[name])
    if heads and names["edges"]:
        classes["edges"] = tuple(
            names["edges"][i] if head >= 0 else names["root"][0]
            for i, head in zip(found["edges"], heads)
        )
    tree = (*(Phrase(label, 0, n) for label in wrapper), *phrases)
    return dataclasses.replace(sentence.with_parse(tree, heads or None), **classes)
