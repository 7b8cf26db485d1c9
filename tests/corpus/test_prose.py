from spectral_jax.corpus import prose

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
    monkeypatch.setattr(prose, "_MOST_LINES", 4)
    assert read(text, "a.txt", format="prose") == whole
    assert len(whole) == 21


def test_prose_that_is_read_as_tokenised_text_is_recognised(read):
    assert prose.looks_untokenised(read("At night, owls hunt\nmice and", "a.txt"))
    assert prose.looks_untokenised(read("Owls hunt mice.\nA heading", "a.txt"))
    assert not prose.looks_untokenised(read("Owls hunt mice .\nin the U.S.", "a.txt"))
