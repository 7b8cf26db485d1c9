"""Trees, heads, tags and span marginals from a neural parser."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from spectral_jax import batching, columns, settings
from spectral_jax.batching import Batch
from spectral_jax.charts import spans
from spectral_jax.columns import Columns
from spectral_jax.corpus.punctuation import Words
from spectral_jax.discriminative import analyses, decoding, features
from spectral_jax.discriminative.analyses import Analysis
from spectral_jax.discriminative.network import Inputs, Weights
from spectral_jax.distillation import ensemble, prior
from spectral_jax.embeddings import encoder
from spectral_jax.models import Model, inference, labelling, preparation
from spectral_jax.progress import Run
from spectral_jax.sentence import Phrase, Sentence
from spectral_jax.text import priors

_BUCKETS = (20, 40, 80, 200, batching.MAX_TOKENS)
_BATCH_SIZE = batching.fitting(1 << 15, 2, at_most=32)


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Sequence[Sentence]:
    """Parses in the scheme of the gold trees, or binary trees if there were none."""
    config, names, given = model.config, model.vocabularies, columns.of(sentences)
    if not names["labels"]:
        settings.refuse(config, "bracket_cost", because="without gold phrases")
    if not names["tags"]:
        settings.refuse(config, "retag", because="without gold tags")
    if config.gold:
        found = predict(model, _read(model, given, run), run)
        return [_annotated(model, each, *own) for each, own in zip(given, found)]
    words, results = _binary(model, given, run)
    stateless = ((batch, (*found, None)) for batch, found in results)
    return labelling.parses(config, given, words, stateless, categories=0)


def marginals(
    model: Model, sentences: Sequence[Sentence], run: Run
) -> list[np.ndarray]:
    """Each span's probability of being a phrase or a token, at `[start, width - 1]`."""
    given = columns.of(sentences)
    if not model.config.gold:
        words, results = _binary(model, given, run)
        return inference.over_tokens(words, ((b, found[1]) for b, found in results))
    charts = [chart for _, chart in predict(model, _read(model, given, run), run)]
    for chart in charts:
        chart[:, :1] = chart[:1, -1:] = 1
    return charts


def vectors(
    pretrained: encoder.Encoder | None, sentences: Columns, run: Run
) -> np.ndarray:
    """Each token's vector from the encoder, or one of no dimensions without it."""
    if pretrained:
        return encoder.vectors(pretrained, sentences, run)
    return np.zeros((sentences.offsets[-1], 0), np.float16)


def inputs(model: Model, sentences: Columns, vectors: np.ndarray) -> list[Inputs]:
    """What the network reads of each sentence. `vectors` are standardised in place."""
    values = features.of(sentences, preparation.of(model))
    numbers = features.numbers(values, model.vocabularies["features"])
    vectors -= model.params.mean
    vectors /= model.params.deviation
    bounds = zip(sentences.offsets, sentences.offsets[1:])
    return [Inputs(numbers[start:end], vectors[start:end]) for start, end in bounds]


def predict(
    model: Model, sentences: Sequence[Inputs], run: Run
) -> list[tuple[Analysis, np.ndarray]]:
    """Each sentence's analysis in the gold scheme, and its spans' probabilities."""
    weights, lengths = jax.device_put(model.params.weights), _lengths(sentences)
    cost, wrapped = model.config.bracket_cost, bool(model.vocabularies["wrapper"])

    def decode(batch: Batch) -> tuple:
        own = _padded(sentences, batch), batch.take(lengths)
        return decoding.like_gold(
            weights, *own, cost, wrapped, bool(model.params.crossing)
        )

    found = [(Analysis(), np.zeros((0, 0), np.float32))] * len(sentences)
    batches = batching.batches(lengths, _BATCH_SIZE, _BUCKETS)
    for batch, (analysis, charts) in inference.results(decode, batches, batches, run):
        for row, i in enumerate(batch.indices):
            own = Analysis(*(_unpadded(x, row, lengths[i]) for x in analysis))
            found[i] = own, _unpadded(charts, row, lengths[i])
    return found


def _read(model: Model, sentences: Columns, run: Run) -> list[Inputs]:
    """The network's inputs, with the encoder that the model was fitted with, if any."""
    name, checksum = model.config.encoder, model.vocabularies["encoder"]
    pretrained = encoder.load(name, *checksum) if name else None
    if not pretrained:
        prepared = preparation.of(model)
        words, seen = prepared.tokens(sentences).words(), prepared.lexicon
        unseen = words.map(lambda x: x not in seen and x.lower() not in seen, bool)
        run.note("Unseen words, classed by their spelling", int(unseen.sum()))
    return inputs(model, sentences, vectors(pretrained, sentences, run))


def _binary(
    model: Model, sentences: Columns, run: Run
) -> tuple[Words, Iterator[tuple[Batch, Any]]]:
    """Which tokens are words, and each batch's trees and span marginals over those."""
    given, weights = _read(model, sentences, run), jax.device_put(model.params.weights)
    texts = preparation.of(model).texts(sentences)

    def decode(batch: Batch) -> tuple:
        own = _padded(given, batch), batch.pad(texts.positions)
        return _binary_trees(weights, *own, priors.cues(texts, batch))

    lengths = np.where(texts.lengths > 1, sentences.lengths, 0)
    batches = batching.batches(lengths, _BATCH_SIZE, _BUCKETS)
    return texts.kept, inference.results(decode, batches, batches, run)


@jax.jit
def _binary_trees(
    weights: Weights, inputs: Inputs, words: Any, cues: priors.Cues
) -> tuple:
    """Trees and marginals, with punctuation and width weighed as `distilled` does.

    The network has learned part of the prior from its teacher, so half is added.
    """
    scores = (
        decoding.word_spans(weights, inputs, words) + prior.from_punctuation(cues) / 2
    )
    return ensemble.best_tree(spans.marginals(scores, cues.lengths), cues)


def _annotated(
    model: Model, sentence: Sentence, analysis: Analysis, probabilities: np.ndarray
) -> Sentence:
    """The sentence with an analysis. Without gold phrases, the heads make its tree."""
    names, n = model.vocabularies, len(sentence.words)
    if not n:
        return sentence.with_parse(
            (Phrase(next(iter(names["wrapper"]), "ROOT"), 0, 0),)
        )
    heads = None if analysis.heads is None else tuple(analysis.heads.tolist())
    wrapper = names["wrapper"]
    if heads and analysis.phrases is None:
        chart = analyses.chart_of([(0, n), *analyses.subtrees(heads)], n)
        analysis, wrapper = analysis._replace(phrases=chart), ("ROOT",)
    phrases = analyses.phrases(analysis, names)
    if model.config.confidence:
        shares = (probabilities[p.start, p.end - p.start - 1] for p in phrases)
        phrases = tuple(p._replace(suffix=f"={x:.2f}") for p, x in zip(phrases, shares))
    found: dict[str, Any] = {}
    for name in "tags", "universal":
        if names[name] and (model.config.retag or not getattr(sentence, name)):
            found[name] = tuple(names[name][i] for i in getattr(analysis, name))
    if heads and names["edges"]:
        found["edges"] = tuple(
            names["edges"][i] if head >= 0 else names["root"][0]
            for i, head in zip(analysis.edges, heads)
        )
    tree = (*(Phrase(label, 0, n) for label in wrapper), *phrases)
    return dataclasses.replace(sentence.with_parse(tree, heads), **found)


def _lengths(sentences: Sequence[Inputs]) -> np.ndarray:
    return np.array([len(each.features) for each in sentences], int)


def _padded(sentences: Sequence[Inputs], batch: Batch) -> Inputs:
    shape = batch.size, batch.n
    padded = Inputs(*(np.zeros((*shape, x.shape[1]), x.dtype) for x in sentences[0]))
    for row, i in enumerate(batch.indices):
        n = len(sentences[i].features)
        padded.features[row, :n], padded.vectors[row, :n] = sentences[i]
    return padded


def _unpadded(array: np.ndarray | None, row: int, n: int) -> Any:
    """A sentence's part of a batch's columns or charts, which are 0 past its end."""
    if array is None:
        return None
    if array.ndim == 2:
        return array[row, :n]
    return array[row, :n, :n] * (np.add.outer(range(n), range(n)) < n)
