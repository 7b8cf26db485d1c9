"""Texts as columns, against one sentence at a time."""

import subprocess
import sys
import types

import pytest

from spectral_jax import InputError, Sentence, batching
from spectral_jax.corpus import tagsets
from spectral_jax.models import preparation
from spectral_jax.progress import Run
from spectral_jax.text import direction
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


def test_what_a_models_settings_need_loads_without_jax():
    code = (
        "import sys, spectral_jax.models.inference, spectral_jax.text.arc_priors\n"
        "assert not {'jax', 'jaxtyping', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
