"""`universal` on a toy language, written out in each of several word orders."""

import random

import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import InputError, Sentence
from spectral_jax.models import universal
from spectral_jax.models.universal.word_order import TAGS


def treebank(verb, prepositions, adjectives_first):
    """Clauses whose verb comes after the number `verb` of its three dependents."""
    draw = random.Random(0)

    def phrase(tag, before=(), after=()):
        """Pairs of a tag and the offset of its head; the phrase's own head has None."""
        left, right = ([word for part in x for word in part] for x in (before, after))
        return [
            (name, len(left) - i if offset is None and i != len(left) else offset)
            for i, (name, offset) in enumerate([*left, (tag, None), *right])
        ]

    def noun(adposition=False):
        sides = [], []
        if draw.random() < 0.5:
            sides[not adjectives_first].append(phrase("ADJ"))
        if adposition:
            sides[not prepositions].insert(0 if prepositions else 1, phrase("ADP"))
        return phrase("NOUN", *sides)

    sentences = []
    for _ in range(60):
        parts = [phrase("PRON"), noun(), noun(adposition=True)]
        draw.shuffle(parts)
        tags, offsets = zip(*phrase("VERB", parts[:verb], parts[verb:]))
        heads = [
            -1 if offset is None else i + offset for i, offset in enumerate(offsets)
        ]
        tags, heads = (*tags, "PUNCT"), (*heads, heads.index(-1))
        words = (*map(str.lower, tags[:-1]), ".")
        sentences.append(Sentence(words, tags, universal=tags, heads=heads))
    return sentences


def fitted(sentences, **settings):
    return sj.fit(universal.Config(**settings), sentences)


def retagged(sentences, names):
    return [
        Sentence(each.words, tuple(names.get(tag, tag) for tag in each.tags))
        for each in sentences
    ]


@pytest.mark.parametrize(
    ("verb", "prepositions", "adjectives_first"),
    [(0, True, False), (1, True, True), (3, False, True), (3, True, False)],
)
def test_the_word_order_is_found_shown_and_used(verb, prepositions, adjectives_first):
    gold = treebank(verb, prepositions, adjectives_first)
    model = fitted(gold)
    (table,) = universal.describe(model)
    sides = {row[0]: row[1] for row in table.rows}
    assert sides["A verb's nouns"] == {0: "after", 1: "either", 3: "before"}[verb]
    assert sides["ADP"] == ("before" if prepositions else "after")
    assert sides["ADJ"] == ("before" if adjectives_first else "after")
    found, wanted = (
        np.concatenate([each.heads for each in x])
        for x in (sj.parse(model, gold), gold)
    )
    assert np.mean(found == wanted) > 0.8


def test_the_spelling_of_words_does_not_matter():
    gold = treebank(1, True, True)
    other = [
        Sentence(tuple(w[::-1] * 2 for w in each.words), each.tags) for each in gold
    ]
    first, second = (sj.parse(fitted(each), each) for each in (gold, other))
    assert [each.heads for each in first] == [each.heads for each in second]


def test_other_tag_sets_work_through_their_universal_forms_or_are_refused(tmp_path):
    gold = treebank(1, True, True)
    wanted = fitted(gold).params.tags
    penn = {"NOUN": "NN", "VERB": "VBZ", "ADJ": "JJ", "ADP": "IN", "PRON": "PRP"}
    np.testing.assert_array_equal(fitted(retagged(gold, penn)).params.tags, wanted)
    own = retagged(gold, {tag: f"q{tag}" for tag in TAGS})
    with pytest.raises(InputError, match="--tag_map"):
        fitted(own)
    (tmp_path / "map").write_text("".join(f"q{tag}\t{tag}\n" for tag in TAGS))
    mapped = fitted(own, tag_map=str(tmp_path / "map"))
    np.testing.assert_array_equal(mapped.params.tags, wanted)


def test_tagged_text_keeps_the_tags_that_only_ud_has():
    text = retagged(treebank(3, False, True), {"PRON": "AUX"})
    order = dict(zip(TAGS, fitted(text).params.tags))
    assert order["AUX"] > 0.9  # As a VERB, its coarse form, it would have no counts.


def test_max_length_chooses_the_text_that_is_counted():
    gold = treebank(1, True, True)
    adjectives = TAGS.index("ADJ")
    assert fitted(gold).params.tags[adjectives] > 0.9
    assert fitted(gold, max_length=5).params.tags[adjectives] == 0
