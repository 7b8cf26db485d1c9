"""However a corpus spells a token, it means the same to protocols and to models."""

import dataclasses

import pytest

import spectral_jax as sj
from spectral_jax import Sentence
from spectral_jax.corpus import tagsets, tokens
from spectral_jax.models import preparation
from spectral_jax.progress import Run
from spectral_jax.text.texts import Preparation

UNTAGGED = Preparation("induced", tagsets.TagSet("", {}), {" ": "C"})

# Trees with gaps, their clean and other spellings, a baseline and its score.
SPELLINGS = {
    "punctuation that only its tag tells": (
        "(IP (PON {}) (NP (D Li) (NCS pescheres)) (VJ dort) (PON {}) (PONFP {}))\n"
        "(IP (VBI kum) (ADVP (ADV aher) (ADV itst)) (PUNC {}))",
        "« » . !",
        "<< >> EOS %EXCL%",
        ("right-branching", 75.0),
    ),
    "spelled brackets": (
        "(S (NP (N Thuyền) ({0} {0}) (AP (R rất) (A cũ)) ({1} {1})) "
        "(VP (R đã) (V về)) (. .))",
        "-LRB- -RRB-",
        "LBKT RBKT",
        ("right-branching", 50.0),
    ),
    "features in the tag": (
        "(S (NP ({0} Der) (ADJA graue) ({1} Reiher)) ({2} fängt) "
        "(NP ({0} einen) ({1} Fisch)) ({3} .))",
        "ART NN VVFIN $.",
        "ART##lem=der## NN##case=nom|n=sg## VVFIN##lem=fangen## $.##lem=--##",
        ("top bracket, then right", 75.0),
    ),
    "roles in the tag": (
        "(S (NP (DT the) (JJ little) (NN duck)) "
        "(VP ({} found) (NP (DT a) (NN crust))) (. .))",
        "VBD",
        "VBD-<V1>",
        ("top bracket, then right", 88.9),
    ),
}


def text_of(line):
    return UNTAGGED.texts([Sentence(tuple(line.split()))])[0]


@pytest.mark.parametrize("kind", SPELLINGS)
def test_another_spelling_is_scored_and_prepared_as_the_clean_one(kind, read):
    trees, *spellings, (baseline, score) = SPELLINGS[kind]
    clean, other = (read(trees.format(*each.split())) for each in spellings)
    for gold in clean, other:
        assert sj.evaluate(gold, gold).score(system=baseline) == pytest.approx(
            score, abs=0.05
        )
    for tags in "fine", "universal", "induced":
        defaults = {"tags": tags, "tag_map": None, "max_length": None}
        fields = [(name, object, value) for name, value in defaults.items()]
        config = dataclasses.make_dataclass("Config", fields)()
        expected, found = (
            list(preparation.prepare(config, each, Run())[1]) for each in (clean, other)
        )
        assert found == expected


@pytest.mark.parametrize(
    "pair",
    ["-LRB- -RRB-", "*LRB* *RRB*", "-lrb- -rrb-", "-LSB- -RSB-", "LBKT RBKT", "{ }"],
)
def test_brackets_in_any_spelling_are_marks_and_enclose(pair):
    text = text_of("owls {} two hunters {} fly".format(*pair.split()))
    assert (text.marks, text.enclosed) == ([1, 3], [(1, 3)])
    assert text.words == ["owls", "two", "hunters", "fly"]


def test_words_that_only_resemble_escapes_are_left_alone():
    words = ["LRB", "pGBKT7", "ALBKT", "EOS", "Trip13RRB047", "C#"]
    assert list(map(tokens.unescaped, words)) == words
    assert not any(map(tokens.is_punctuation, words))


def test_a_decorated_participle_is_no_finite_verb(read):
    trees = read("(S (NN-OA##_## Eulen) (VVPP-HD##_## gesehen) (VAFIN-HD##_## hat))")
    (text,) = Preparation("fine", tagsets.recognise(trees)).texts(trees)
    assert text.tags == ["NN-OA", "VVPP-HD", "VAFIN-HD"]
    assert (text.universal, text.top) == (["NOUN", "VERB", "VERB"], 2)


@pytest.mark.parametrize(
    ("line", "quoted"),
    [
        (
            "the fox heard < the owl saw a mouse > in the barn .",
            ["the owl saw a mouse"],
        ),
        ("the < owl saw a > mouse .", ["owl saw a"]),
        ("< go home , > she said", ["go home"]),
        ("< go home ,> she said , < go now .>", ["go home", "go now"]),
        ("it means < big house > here", ["big house"]),
        ("she saw < two owls > and < two hens > there", ["two owls", "two hens"]),
        ("the owls > nest and the hens > eggs", []),
        ("the owls > nest held < a mouse > today", ["a mouse"]),
        ("< the owls > nest > is empty", ["the owls nest"]),
        ("don > t say < a word > now", ["a word"]),
        ("from 5 > - end to 3 > ( here ) and 5 > - end", ["here"]),
        ("a ( stray < quote here ) too", ["stray quote here"]),
        ('" she said < no more > twice "', ["no more", "she said no more twice"]),
    ],
)
@pytest.mark.parametrize("quotes", ["‘’", "''", "`'"])
def test_single_quotes_pair_and_apostrophes_do_not(line, quoted, quotes):
    text = text_of(line.translate(str.maketrans("<>", quotes)))
    assert [" ".join(text.words[i:j]) for i, j in text.enclosed] == quoted


def test_quotes_do_not_pair_across_sentences():
    lines = "she saw ' a big ( owl", "and a hen ) there ' too"
    texts = UNTAGGED.texts([Sentence(tuple(line.split())) for line in lines])
    assert [text.enclosed for text in texts] == [[], []]


def test_a_clitic_leans_on_the_word_before_unless_it_is_a_verb(read):
    assert text_of("'s the owl ’s nest , it 's warm , is n't it").clitics == [3, 9]
    trees = read("(S (NN owl) (VBZ 's) (IN in) (NNS hens) (POS ') (NN barn))")
    assert Preparation("fine", tagsets.recognise(trees)).texts(trees)[0].clitics == [4]


def test_a_double_quote_finds_another_spelling_on_its_own_side():
    assert tokens.numbers(['"', "”", "“"], ["``", "''", '"']).tolist() == [2, 1, 0]
    assert tokens.numbers(["''", "``"], ["“", "”", '"']).tolist() == [1, 0, 2]
    assert tokens.numbers(["owl", '"'], ["``", "”"]).tolist() == [1, 1]
