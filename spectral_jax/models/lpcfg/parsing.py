"""Trees, span marginals and sentence probabilities under latent-variable PCFGs."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from spectral_jax import columns, parallel
from spectral_jax.charts import tensors
from spectral_jax.columns import Columns, Strings, ragged
from spectral_jax.corpus import brackets
from spectral_jax.errors import InputError
from spectral_jax.latent_pcfg import binarisation, grammar, lexicon, parser, pruning
from spectral_jax.latent_pcfg.binarisation import Symbol
from spectral_jax.latent_pcfg.ensemble import Ensemble
from spectral_jax.models import Model
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence

_DECODERS = {"brackets": parser.by_brackets, "derivation": parser.by_derivation}


def parse(model: Model, sentences: Sequence[Sentence], run: Run) -> Columns:
    """Labelled trees. Given tags are kept; without any, the grammar supplies them."""
    given, config, names = columns.of(sentences), model.config, model.vocabularies
    decoder = functools.partial(_DECODERS[config.decoder], cost=config.bracket_cost)
    spans, symbols, tags = _decode(model, given, decoder, run)
    wrapper = next(iter(names["wrapper"]), None)
    trees = binarisation.debinarise(spans[:4], symbols, given.lengths, wrapper)

    predicted = Strings(tags, columns.objects(names["tags"]))
    blanks = ragged.totals(predicted.map(brackets.NO_TAG.__eq__, bool), given.offsets)
    retagged = ~_seen(model, given).has["tags"] & (blanks == 0) & (given.lengths > 0)
    chosen = np.arange(len(tags)) + len(tags) * np.repeat(retagged, given.lengths)
    return dataclasses.replace(
        given,
        tags=columns.join([given.tags, predicted]).take(chosen),
        has={**given.has, "tags": given.has["tags"] | retagged},
    ).with_parse(trees)


def marginals(
    model: Model, sentences: Sequence[Sentence], run: Run
) -> list[np.ndarray]:
    """Each span's probability of being a phrase or a token, at `[start, width - 1]`."""
    given = columns.of(sentences)
    spans, symbols, _ = _decode(model, given, parser.by_marginals, run)
    spans = spans.take(np.array([bool(each.labels) for each in symbols])[spans.symbol])
    charts = [np.zeros((n, n), np.float32) for n in given.lengths]
    for chart, own in zip(charts, ragged.members(spans.sentence, len(charts))):
        _, start, end, _, value = spans.take(own)
        np.add.at(chart, (start, end - start - 1), value)
        chart[:, :1] = chart[:1, -1:] = 1
    return [chart.clip(max=1) for chart in charts]


def score(model: Model, sentences: Sequence[Sentence]) -> tensors.Signed:
    """Each sentence's probability, with its tags, at `[model, sentence]`.

    The sum is over the trees that pruning leaves. A spectral estimate may be negative.
    """
    given = _seen(model, columns.of(sentences))
    if (long := (lengths := given.lengths) > parser.LONGEST).any():
        raise InputError(
            f"{given.places[long.argmax()]}: {lengths[long][0]} tokens, past the limit "
            f"of {parser.LONGEST} for scoring; split the sentence"
        )
    own, shape = _ensemble(model), (len(model.params.states.root), len(given))
    text, sign, logs = own.encode(given), np.zeros(shape), np.full(shape, -np.inf)

    def total(threshold: float, batch: np.ndarray) -> tuple[np.ndarray, ...]:
        found = own.posterior(text, given.offsets[batch], lengths[batch], threshold)
        return batch, found.sign, found.log_magnitude

    # A long sentence can spread its posterior so thinly that pruning leaves no tree.
    for threshold in model.config.prune / np.array([1, 30, 1000]):
        pending = np.flatnonzero((lengths > 0) & ~sign.all(axis=0))
        batches = (pending[each] for each in pruning.batches(lengths[pending]))
        for batch, *found in parallel.imap(
            functools.partial(total, threshold), batches
        ):
            sign[:, batch], logs[:, batch] = found
    return tensors.Signed(sign, logs)


def tensor_form(model: Model, words: Sequence[str], index: int = 0) -> tensors.Grammar:
    """One of the models, for `charts.tensors`; its word `i` is `words[i]`."""
    own, params = _ensemble(model), model.params
    skeleton = grammar.pick(params.skeletons, index % len(params.skeletons.rules))
    states, real = grammar.pick(params.states, index), skeleton.probability > 0
    tokens = lexicon.classify(own.words, words)
    emitted = own.lexicon.probabilities(tokens, own.tag_of)
    token, symbol = np.indices(emitted.shape).reshape(2, -1)
    vectors = own.vectors[index](tokens.take(token), symbol)
    return tensors.Grammar(
        skeleton.rules[real],
        skeleton.probability[real, None, None, None]
        * states.tensors[skeleton.tensor[real]],
        emitted[..., None] * vectors.reshape(*emitted.shape, -1),
        params.root[:, None] * states.root,
    )


def _decode(
    model: Model, sentences: Columns, decoder: parser.Decoder, run: Run
) -> tuple[pruning.Spans, list[Symbol], np.ndarray]:
    """The sentences' spans, the symbols that those number, and each token's tag."""
    own, given = _ensemble(model), _seen(model, sentences)
    text, tagged = own.encode(given), np.repeat(given.has["tags"], given.lengths)
    run.note(
        "Tokens parsed as untagged, because the treebank lacks their tag",
        int((text.tag[tagged] == len(own.tags)).sum()),
    )
    run.note(
        "Tokens scored by their spelling, because the treebank lacks their word",
        int((text.types.word[text.word] == len(own.words)).sum()),
    )
    decoding = parser.Parser(own, float(model.config.prune), decoder)
    spans, tags = decoding.parse(given, text, run)
    return spans, decoding.symbols, tags


def _seen(model: Model, sentences: Columns) -> Columns:
    """The sentences without the tags that the model is not to see."""
    untagged = model.config.retag or model.vocabularies["tags"] == (brackets.NO_TAG,)
    return sentences.replace(tags=None) if untagged else sentences


def _ensemble(model: Model) -> Ensemble:
    return Ensemble(
        model.params, model.vocabularies, float(model.config.word_smoothing)
    )
