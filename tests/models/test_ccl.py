import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import InputError, Sentence
from spectral_jax.cover_links import lexicon
from spectral_jax.models import ccl, preparation, teachers
from spectral_jax.progress import Run
from tests.models.quick import DEV, TRAIN

LINES = 2 * [
    "the owl sees a mouse .",
    "a fox hears the owl .",
    "the mouse hides in the barn .",
    "it sleeps .",
    "at night , it hears a fox in the barn .",
]


def text(*lines):
    return [Sentence(tuple(line.split())) for line in lines]


def bracketed(model, line):
    """The parse, without the bracket round the whole sentence."""
    (parsed,) = sj.parse(model, text(line))
    words = list(parsed.words)
    for phrase in parsed.tree[2:]:
        words[phrase.start] = "[" + words[phrase.start]
        words[phrase.end - 1] += "]"
    return " ".join(words)


@pytest.fixture(scope="module")
def owls():
    return sj.fit(ccl.Config(), text(*LINES))


def test_the_lexicon_of_a_worked_example(owls):
    words = owls.vocabularies["words"]
    point = lexicon.Lexicon(owls.params)[words.index("the")][lexicon.RIGHT][0]
    assert (point.visits, point.stops, point.alpha) == (10, 0, 6)
    assert (point.beta, point.gamma) == pytest.approx((4.833, 0.485), abs=1e-3)
    assert [(words[x >> 1], round(point.mass[x], 3)) for x in point.leaders] == [
        *(("owl", 6.821), ("the", 6.333), ("barn", 4.133)),
        *(("mouse", 2.326), ("a", 1.942), ("fox", 0.222)),
    ]
    _, right = ccl.describe(owls)
    assert right.rows[0] == ["the", "0.00", "0.48", "0.05", "owl barn mouse", "the a"]


@pytest.mark.parametrize(
    "expected",
    [
        "[the owl] sees [a mouse] .",
        "a fox [hears [the owl]] .",
        "[at night] , [it hears [a fox [in [the barn]]]] .",
        "[The fox] sees [the mouse] [in a barn] .",
        "the quokka hears it",
        "`` [the - owl] sees : [a mouse] ''",
    ],
)
def test_the_parses_of_a_worked_example(owls, expected):
    assert bracketed(owls, expected.replace("[", "").replace("]", "")) == expected


def test_unicode_marks_are_stops_or_ignored_as_their_ascii_forms_are(owls):
    def translated(line):
        return "“ " + line.replace(",", "，").replace(".", "。 …").replace("o", "Ö")

    lines = text(*map(translated, LINES))
    model = sj.fit(ccl.Config(marks="unicode"), lines)
    np.testing.assert_equal(tuple(model.params), tuple(owls.params))
    assert "öwl" in model.vocabularies["words"]
    assert {"。", "Öwl"} <= set(sj.fit(ccl.Config(), lines).vocabularies["words"])


def test_tags_are_not_read_and_the_order_follows_the_seed():
    def learned(sentences, **settings):
        return sj.fit(ccl.Config(**settings), sentences).params.masses.tolist()

    tagged, plain = TRAIN[:40], [Sentence(each.words) for each in TRAIN[:40]]
    assert learned(tagged) == learned(plain, seed=1) != learned(plain, shuffle=True)
    shuffled = [learned(plain, shuffle=True, seed=seed) for seed in (0, 0, 1)]
    assert shuffled[0] == shuffled[1] != shuffled[2]


def test_long_sentences_are_left_out_and_a_text_without_words_is_refused():
    notes = []
    model = sj.fit(ccl.Config(max_length=2), text(*LINES), on_step=notes.append)
    assert model.vocabularies["words"] == ("it", "sleeps")
    assert [note.count for note in notes if isinstance(note, sj.Note)] == [8]
    with pytest.raises(InputError, match="has any words"):
        sj.fit(ccl.Config(), text("? !"))


def test_it_teaches_its_brackets_to_the_distilled_parser():
    config = sj.ccm.Config(max_length=None)
    prepared, texts = preparation.prepare(config, DEV, Run())
    (votes,) = teachers.vote(["ccl"], DEV, prepared, [texts], Run())
    parsed = sj.parse(sj.fit(ccl.Config(), DEV), DEV)
    for i, chart in zip(texts.origin[votes.chosen], votes.charts, strict=True):
        assert sum(chart) == len(parsed[i].tree) - 1


def test_it_scores_as_seginers_program_does(corpora):
    train, dev = (sj.read(corpora / f"gum/{x}.ptb") for x in ("train", "dev"))
    report = sj.evaluate(dev, sj.parse(sj.fit(ccl.Config(), train), dev), "kim", 40)
    assert report.score() == pytest.approx(41.5, abs=0.1)
