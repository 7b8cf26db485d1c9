"""Texts as columns, against one sentence at a time."""

import collections
import dataclasses
import itertools
import subprocess
import sys
import types

import numpy as np
import pytest

from spectral_jax import InputError, Sentence, batching
from spectral_jax.corpus import files, tagsets
from spectral_jax.models import preparation
from spectral_jax.progress import Run
from spectral_jax.text import direction, placeholders
from spectral_jax.text.texts import Preparation
from tests.oracles import texts as oracle

SENTENCES = oracle.sentences(seed=0, count=300)
TEXTS = Preparation("fine", tagsets.recognise(SENTENCES)).texts(SENTENCES)


def settings(max_length=None):
    return types.SimpleNamespace(tags="fine", tag_map=None, max_length=max_length)


def test_each_text_is_what_its_sentence_alone_gives():
    assert list(TEXTS) == list(map(oracle.text, SENTENCES))
    assert all(any(getattr(text, name) for text in TEXTS) for name in TEXTS[0]._fields)


def test_texts_are_taken_by_index_slice_or_mask():
    every = list(TEXTS)
    assert [TEXTS[-1], *TEXTS[20:3:-2]] == [every[-1], *every[20:3:-2]]
    long = TEXTS.take(TEXTS.lengths > 5)
    assert list(long) == [text for text in every if len(text.words) > 5]
    assert [every[i] for i in long.origin] == list(long)
    assert list(TEXTS.take([]).mirrored()) == []


def test_mirroring_reverses_words_and_gaps():
    assert list(TEXTS.mirrored()) == list(map(oracle.mirrored, TEXTS))


def test_the_texts_to_learn_from_are_filtered_and_sorted():
    kept = [text for text in TEXTS if 2 <= len(text.words) <= 6]
    kept.sort(key=lambda text: text._replace(top=text.top or 0))
    for sentences in SENTENCES, SENTENCES[::-1]:
        assert list(preparation.prepare(settings(6), sentences, Run())[1]) == kept


def test_what_is_left_out_is_counted_in_plain_words(monkeypatch):
    notes = []
    monkeypatch.setattr(Run, "note", lambda _, *note: notes.append(note))
    preparation.prepare(settings(), SENTENCES, Run(), shortest=1)
    wordless = sum(not text.words for text in TEXTS)
    assert ("Sentences not learned from, for having no words", wordless) in notes
    with pytest.raises(InputError, match="none of the 300 sentences has 50 or more"):
        preparation.prepare(settings(), SENTENCES, Run(), shortest=50)


def test_a_sentence_has_its_own_universal_tags_or_else_coarse_ones():
    given = [Sentence(("Ann",), ("NNP",), ("PROPN",)), Sentence(("Ann",), ("NNP",))]
    prepared = Preparation("fine", tagsets.recognise(given))
    assert [text.universal for text in prepared.texts(given)] == [["PROPN"], ["NOUN"]]
    with pytest.raises(InputError, match=r"a\.txt:3: no tags"):
        prepared.texts([*given, Sentence(()), Sentence(("Ann",), place="a.txt:3")])


def test_encoding_gives_unknown_items_the_last_number():
    vocabulary = batching.vocabulary(TEXTS.tags)[:3]
    expected = batching.encode(vocabulary, (text.tags for text in TEXTS))
    assert list(TEXTS.encode(vocabulary)) == expected
    assert max(map(max, filter(None, expected))) == 3


@pytest.mark.parametrize(
    ("lines", "head_final"),
    [
        (["the owl , the hen", "the fox , the rat"], False),
        (["owl ga , hen ga", "fox ga , rat ga"], True),
    ],
)
def test_the_predictable_side_of_a_mark_tells_the_direction(lines, head_final):
    prepared = Preparation("induced", tagsets.TagSet("", {}), {" ": "C"})
    texts = prepared.texts([Sentence(tuple(line.split())) for line in lines])
    assert direction.is_head_final(texts) == head_final


def test_endings_tell_the_direction_where_no_word_is_common():
    stems = ["".join(each) for each in itertools.product("abcdefgh", repeat=2)]
    rows = [(f"x{a}", f"y{b}", f"{a}{b}di") for a in stems[:50] for b in stems[:2]]
    assert direction.is_head_final(prepared_words(rows))
    assert not direction.is_head_final(prepared_words(row[::-1] for row in rows))


def zipfian_text(head_final):
    """Phrases of one of twelve function words and one of very many nouns."""
    random = np.random.default_rng(0)
    for _ in range(400):
        phrases = [
            (f"f{random.integers(12)}", f"w{random.zipf(1.1)}") for _ in range(3)
        ]
        yield sum(phrases, ())[:: -1 if head_final else 1]


def prepared_words(rows):
    prepared = Preparation("induced", tagsets.TagSet("", {}), {" ": "C"})
    return prepared.texts(list(map(Sentence, rows)))


@pytest.mark.parametrize("head_final", [False, True])
@pytest.mark.parametrize("spelling", ["<unk>", "UNK", "UNK-LC-s", "N", "<num>", "00"])
def test_placeholders_leave_the_direction_as_it_was(head_final, spelling):
    rows = list(zipfian_text(head_final))
    counts = collections.Counter(word for row in rows for word in row)

    def replaced(by):
        return prepared_words(
            tuple(word if counts[word] > 20 else by for word in row) for row in rows
        )

    assert direction.is_head_final(prepared_words(rows)) == head_final
    assert direction.is_head_final(replaced("thing")) != head_final
    assert direction.is_head_final(replaced(spelling)) == head_final


def test_a_placeholder_of_any_spelling_is_known_by_following_itself():
    texts = prepared_words([("the", "xx", "xx", "of", "the", "xx", "unkind")] * 9)
    assert set(texts.words.take(placeholders.find(texts)).tolist()) == {"xx"}
    texts = prepared_words([("yes", "the", "owl", "yes")] * 9)
    assert not placeholders.find(texts).any()


@pytest.mark.parametrize(
    ("name", "head_final"), [("pcc-de", False), ("masc", False), ("keyaki-ja", True)]
)
def test_real_text_keeps_its_direction_under_a_small_vocabulary(
    corpora, name, head_final
):
    given = files.read_columns(corpora / name / "train.ptb")
    texts = Preparation("fine", tagsets.recognise(given)).texts(given)
    for size in 300, 1000:
        kept = set(batching.vocabulary(texts.words)[:size])
        words = texts.words.rewrite(lambda w, kept=kept: w if w in kept else "rare")
        cut = dataclasses.replace(texts, words=words)
        assert direction.is_head_final(cut) == head_final


def test_texts_are_prepared_without_jax():
    code = (
        "import sys, spectral_jax.text.direction, spectral_jax.text.arc_priors\n"
        "assert not {'jax', 'jaxtyping', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
