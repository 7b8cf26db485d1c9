"""From batches of charts back to sentences, against one sentence at a time."""

import itertools

import numpy as np
import pytest

from spectral_jax import Phrase, batching, columns
from spectral_jax.corpus import tagsets
from spectral_jax.models import inference, preparation
from spectral_jax.text.texts import Preparation
from tests.oracles import texts as oracle

SENTENCES = oracle.sentences(seed=1, count=60)
TEXTS = Preparation("fine", tagsets.recognise(SENTENCES)).texts(SENTENCES)
BATCHES = batching.batches(TEXTS.lengths, lambda n: 8, (5, 14), shortest=2)
LABELS, SUFFIXES = ["A", "B", "C"], ["", "=1"]


def slots(results):
    return {
        i: (result, row)
        for batch, result in results
        for row, i in enumerate(batch.indices)
    }


def cells(n, mirrored):
    """Each span of `n` words, and its cell."""
    for start, end in itertools.combinations(range(n + 1), 2):
        yield start, end, (n - end if mirrored else start, end - start - 1)


@pytest.mark.parametrize("mirrored", [False, True])
def test_phrases_and_heads_come_back_over_all_the_tokens(mirrored):
    random, results = np.random.default_rng(0), []
    for batch in BATCHES:
        shape, lengths = (batch.size, batch.n, batch.n), batch.take(TEXTS.lengths, 1)
        heads = random.integers(-1, lengths[:, None], shape[:2])
        names = random.integers(3, size=shape), random.integers(2, size=shape)
        spans = random.random(shape) < 0.3
        results.append((batch, inference.Decoded(spans, heads, *names)))
    options = {"heads": True, "labels": LABELS, "suffixes": SUFFIXES}
    parsed = inference.parses(
        SENTENCES, TEXTS.kept, results, mirrored=mirrored, **options
    )
    decoded = slots(results)
    for i, (sentence, text) in enumerate(zip(SENTENCES, TEXTS)):
        n, phrases = len(text.words), []
        heads = [-1] * n
        if i in decoded:
            spans, heads, labels, suffixes = (a[decoded[i][1]] for a in decoded[i][0])
            phrases = [
                Phrase(LABELS[labels[cell]], start, end, SUFFIXES[suffixes[cell]])
                for start, end, cell in cells(n, mirrored)
                if spans[cell] and end - start > 1
            ]
            heads = heads[:n].tolist()
            if mirrored:
                heads = [n - 1 - head if head >= 0 else -1 for head in heads[::-1]]
        tree = oracle.tree(phrases, text.positions, len(sentence.words))
        assert parsed[i] == sentence.with_parse(tree, parsed[i].heads)
        of_words = [parsed[i].heads[position] for position in text.positions]
        assert of_words == oracle.heads(heads, text.positions)
        assert parsed[i] == preparation.restore(sentence, text, phrases, heads)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_spans_marginal_goes_where_its_phrase_would_and_comes_back(mirrored):
    random = np.random.default_rng(0)
    results = [(b, random.random((b.size, b.n, b.n), np.float32)) for b in BATCHES]
    charts = inference.over_tokens(TEXTS.kept, results, mirrored=mirrored)
    back = slots((b, inference.over_words(charts, TEXTS.kept, b)) for b in BATCHES)
    decoded = slots(results)
    for i, (sentence, text) in enumerate(zip(SENTENCES, TEXTS)):
        n = len(sentence.words)
        expected = np.zeros((n, n), np.float32)
        expected[:1, -1:] = 1
        for start, end, cell in cells(len(text.words) * (i in decoded), mirrored):
            phrase = oracle.tree([Phrase("X", start, end)], text.positions, n)[-1]
            (given, row), (returned, _) = decoded[i], back[i]
            expected[phrase.start, phrase.end - phrase.start - 1] = given[row][cell]
            assert returned[row, start, end - start - 1] == given[row][cell]
        np.testing.assert_array_equal(charts[i], expected)


def test_spans_that_differ_only_in_punctuation_are_one_span_of_words(read):
    trees = columns.of(read("(S (A (B (NN a) (NN b)) (, ,)) (P (: -)) (NN c))"))
    words = Preparation("fine", tagsets.recognise(trees)).texts(trees).kept
    batch, chart = batching.Batch([0], 4, 2), np.zeros((5, 5), np.float32)
    chart[0, 1:3], chart[2, :2], chart[0, 3:] = 0.25, 0.5, (0.125, 1)
    found = inference.over_words([chart], words, batch)
    assert (found[0, 0].tolist(), found.sum()) == ([0, 0.625, 1, 0], 1.625)
    phrases = inference.tree_charts(words.among(trees.phrases), batch)
    np.testing.assert_array_equal(phrases, found > 0)
