import collections
import itertools
import pathlib

import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax.charts.factored import Grammar
from spectral_jax.distillation import heads
from spectral_jax.grammars import sampling

STORED = sorted(pathlib.Path(__file__).parents[1].glob("format_1/distilled*.model"))


def agrees(sentence):
    """Whether one word of each phrase, and no more, has its head outside it."""
    words = [i for i, word in enumerate(sentence.words) if word[0].isalnum()]
    return all(
        sum(not start <= sentence.heads[i] < end for i in words if start <= i < end)
        == 1
        for _, start, end, _ in sentence.tree
    )


def test_expected_bigrams_are_those_of_sampled_sentences():
    random = np.random.default_rng(0)
    children = random.random((5, 2, 2)) ** 2 * np.array([1, 1, 3, 3, 3])[:, None, None]
    phrases, words = np.split(children / children.sum(0), [2])
    sampler = sampling.of_tables(Grammar(np.array([1.0, 0.0]), phrases, words), random)
    rows = [each.words for each in sampling.draws(sampler, 4000)]
    seen = collections.Counter(pair for row in rows for pair in itertools.pairwise(row))
    uses = sum(np.linalg.matrix_power(phrases.sum(1), i)[:, 0] for i in range(200))
    expected = [[seen[a, b] / len(rows) for b in range(3)] for a in range(3)]
    np.testing.assert_allclose(heads.bigrams(phrases, words, uses), expected, atol=0.03)


def test_content_words_head_function_words_and_a_verb_heads_its_clause():
    # (the (old miller)) (slept (at (the mill))), and then a sentence of one word.
    content = np.array([0, 1, 1, 1, 0, 0, 1, 1.0])
    alone = np.array([0, 0.1, 0.5, 0.5, 0, 0, 0.5, 1])
    verb = 1.0 * (np.arange(8) == 3)
    starts, ends = np.array([(0, 7), (0, 7), (0, 3), (1, 3), (3, 7), (4, 7), (5, 7)]).T
    found = heads.choose(starts, ends, heads.Traits(content, alone), verb, False)
    assert found.tolist() == [2, 2, 3, -1, 6, 6, 3, -1]


@pytest.mark.parametrize(
    "stored",
    [pytest.param(p, id=p.stem, marks=pytest.mark.xdist_group(p.stem)) for p in STORED],
)
def test_models_of_earlier_releases_give_heads_that_agree_with_their_trees(stored):
    parsed = sj.parse(sj.load(stored), sj.read(stored.with_suffix(".ptb")))
    assert all(map(agrees, parsed))
    articles = [
        each.tags[each.heads[i]][0] == "N"
        for each in parsed
        for i, tag in enumerate(each.tags)
        if tag == "DT"
    ]
    assert np.mean(articles) > 0.7
