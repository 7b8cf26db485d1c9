import pytest

from spectral_jax.corpus import lines, prose
from spectral_jax.progress import Run

TEXT = """\
Dr. Lee can’t see the owls (two,
e.g. barn owls). “They hunt—mice!” She paid $4.50.

A heading
"""


def test_prose_is_split_into_sentences_and_tokens(read):
    sentences = read(TEXT, "a.txt", format="prose")
    assert [" ".join(each.words) for each in sentences] == [
        "Dr. Lee ca n't see the owls ( two , e.g. barn owls ) .",
        "“ They hunt — mice ! ”",
        "She paid $ 4.50 .",
        "A heading",
    ]
    assert [each.place[-1] for each in sentences] == ["1", "2", "2", "4"]


def test_an_endless_paragraph_is_read_in_parts_to_the_same_result(read, monkeypatch):
    text = "Owls hunt\nmice. Mice hide. Then\nthey sleep.\n" * 7
    whole = read(text, "a.txt", format="prose")
    monkeypatch.setattr(lines, "_CHUNK", 25)
    assert read(text, "a.txt", format="prose") == whole
    assert len(whole) == 21


@pytest.mark.parametrize(
    ("text", "notes"),
    [
        ("At night, owls hunt\nmice and", 1),
        ("Owls hunt mice.\nA heading", 1),
        ("Owls hunt mice .\nin the U.S.", 0),
    ],
)
def test_prose_that_is_read_as_tokenised_text_is_noticed(read, text, notes):
    heard = []
    prose.note_if_unsplit(read(text, "a.txt"), Run(heard.append))
    assert len(heard) == notes


def test_dialogue_dates_and_numbers_stay_whole(read):
    text = "“Why?” she asked. He said _no._ Bring 12\u00a0500 on Jan. 3 to\u00a0me."
    first, _, last = read(text, "a.txt", format="prose")
    assert first.words == ("“", "Why", "?", "”", "she", "asked", ".")
    assert last.words == ("Bring", "12\u00a0500", "on", "Jan.", "3", "to", "me", ".")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("नाव किनारे पर है। शाम हो गई।", "नाव किनारे पर है । | शाम हो गई ।"),
        ("کشتی کنارے پر ہے۔ کیا ہیں؟ شام", "کشتی کنارے پر ہے ۔ | کیا ہیں ؟ | شام"),
        ("أين القارب؟ الشاطئ، والصياد نائم.", "أين القارب ؟ | الشاطئ ، والصياد نائم ."),
        ("猫。「猫！」", "猫 。 | 「 猫 ！ 」"),
        ("Alas! it was gone. So am I. Go.", "Alas ! it was gone . | So am I . | Go ."),
        ("He left.—Then. „Ja.“ Er ging.", "He left . — Then . | „ Ja . “ | Er ging ."),
        ("the owl hunts. it e.g. sleeps.", "the owl hunts . | it e.g. sleeps ."),
        ("It was filtered. p53 rose.", "It was filtered . | p53 rose ."),
        ('"J. Lee\'s well-known..."', "`` J. Lee 's well-known ... ''"),
        ('"Even the miller--" she said.', "`` Even the miller -- '' she said ."),
        ('He said--"Go—", and left.', "He said -- `` Go — '' , and left ."),
        ('"Say \'no\'" or " yes " now', "`` Say ' no ' '' or `` yes '' now"),
        ("Il dit : « Elle tourne. » Sa fille", "Il dit : « Elle tourne . » | Sa fille"),
        ("« Où\u202f?\u202f» dit-il. « Ici. »", "« Où ? » dit-il . | « Ici . »"),
        ("Er ging. »Komm«, rief sie.", "Er ging . | » Komm « , rief sie ."),
        ("Πού είναι; Είναι εδώ.", "Πού είναι ; | Είναι εδώ ."),
        ("It binds TCRαβ; CD4 does not.", "It binds TCRαβ ; CD4 does not ."),
        ("ཁྱི། །བྱ། ཆར།", "ཁྱི ། ། | བྱ ། | ཆར །"),
        ("სად არის? აქ არის.", "სად არის ? | აქ არის ."),
        ("A _very_ low snake_case.", "A _ very _ low snake_case ."),
        ("_It can't._ __Go__, _Dr. Lee_", "_ It ca n't . _ | __ Go __ , _ Dr. Lee _"),
        ("See http://a.org/b?c=1 at 3:30.", "See http://a.org/b?c=1 at 3:30 ."),
    ],
)
def test_sentences_and_words_end_as_their_script_has_it(read, text, expected):
    sentences = read(text, "a.txt", format="prose")
    assert " | ".join(" ".join(each.words) for each in sentences) == expected


def test_a_sentence_may_begin_with_a_number(read):
    text = "It did not. 32 hens left in 1990. (12 came back.) See p. 4 and Fig. 3 now."
    found = read(text, "a.txt", format="prose")
    assert [each.words[0] for each in found] == ["It", "32", "(", "See"]
