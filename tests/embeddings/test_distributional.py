import collections

import numpy as np

from spectral_jax.embeddings import contexts, distributional, word_classes
from spectral_jax.text.classes import look_up


def planted(count):
    """Sentences by a chain over five classes; a word's first letter is its class."""
    random, follows = np.random.default_rng(0), ["bc", "c", "de", "a", "ab"]
    for _ in range(count):
        kinds = ["a"]
        for _ in range(random.integers(2, 9)):
            kinds.append(random.choice(list(follows["abcde".index(kinds[-1])])))
        yield [f"{kind}{random.integers(6)}" for kind in kinds]


def test_vectors_are_the_roots_of_each_sides_distribution(monkeypatch):
    monkeypatch.setattr(distributional, "FEATURES", 7)
    rows = [[], *planted(30), []]
    corpus = contexts.of(rows)
    words = corpus.vocabulary()
    vectors = distributional.context_vectors(corpus, words).toarray()
    for word, vector in zip(words, vectors, strict=True):
        for step, half in zip((-1, 1), np.split(vector, 2)):
            seen = collections.Counter(
                [*row, None][i + step]
                for row in rows
                for i in range(len(row))
                if row[i] == word
            )
            counts = np.array([seen[each] for each in (None, *words[:7])])
            np.testing.assert_allclose(half**2, counts / max(counts.sum(), 1))


def test_planted_classes_are_recovered_for_words_beyond_the_seeds_too(monkeypatch):
    monkeypatch.setattr(distributional, "SEEDS", 27)
    found = distributional.cluster(contexts.of(list(planted(400))), 5)
    pairs = {(word[0], number) for word, number in found.items()}
    assert len(found) == 30 and len(pairs) == len(set(found.values())) == 5


def test_a_tiny_text_gives_every_word_a_class():
    classes = word_classes.distributional(*contexts.of([["owls", "hunt"]]))
    assert look_up(classes, "owls") == look_up(classes, "quokka") == "C0"


def test_common_words_are_their_own_classes_and_the_rest_share_by_ending(monkeypatch):
    monkeypatch.setattr(word_classes, "WORDS", 2)
    rows = [["is", f"{a}{b}ing"] for a in "bcdfg" for b in "aeiou"] + [["owl"] * 3]
    classes = word_classes.lexical(*contexts.of(rows))
    found = [look_up(classes, word) for word in ("is", "zooming", "owl")]
    assert found == ["is", "(-ing)", "(rare)"]
