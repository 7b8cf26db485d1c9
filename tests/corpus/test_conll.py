import dataclasses
import io
import shutil
import subprocess

import conllu
import pytest

from spectral_jax import InputError, Sentence, columns
from spectral_jax.corpus import files, heads, sample

TEXT = """\
# sent_id = a
# text = Da Nang's #1
1\tDa Nang\tDa Nang\tPROPN\tNNP\tNumber=Sing\t3\tnsubj\t3:nsubj\tSpaceAfter=No
2-3\t's#1\t_\t_\t_\t_\t_\t_\t_\t_
2\t_\tbe\tAUX\t_\t_\t3\tcop\t_\t_
2.1\tghost\t_\t_\t_\t_\t_\t_\t_\t_
3\t#1\t#1\t_\tCD\t_\t0\troot\t_\t_

"""


def write(*sentences):
    file = io.StringIO()
    files.write(sentences, file, "conllu")
    return file.getvalue()


def test_words_exclude_multiword_tokens_and_tags_fall_back_on_each_other(read):
    (sentence,) = read(TEXT, "a.conllu")
    assert sentence.words == ("Da Nang", "_", "#1")
    assert sentence.tags == ("NNP", "AUX", "CD")
    assert sentence.universal == ("PROPN", "AUX", "CD")
    assert sentence.heads == (2, 2, -1)
    assert read(TEXT.replace("\n# text", "\n\n# text"), "a.conllu") == [sentence]
    assert read("\ufeff" + TEXT.replace("\n", "\r\n").strip(), "a.conll") == [sentence]


def test_writing_keeps_everything_but_the_analysis(read):
    (sentence,) = read(TEXT, "a.conllu")
    assert write(sentence) == TEXT
    (before,) = conllu.parse(TEXT)
    (after,) = conllu.parse(write(sentence.with_parse(heads=(-1, 0, 0))))
    assert [token["head"] for token in after] == [0, None, 1, 1]
    assert [token["deprel"] for token in after] == ["root", "_", "dep", "dep"]
    del before[3]  # The empty node belongs to the old enhanced graph.
    assert after.metadata == before.metadata
    for column in ("id", "form", "lemma", "upos", "xpos", "feats", "misc"):
        assert [token[column] for token in after] == [token[column] for token in before]


def test_a_parse_without_heads_does_not_show_the_gold_ones(read):
    (sentence,) = read(TEXT, "a.conllu")
    (after,) = conllu.parse(write(sentence.with_parse()))
    assert {(t["head"], t["deprel"], t["deps"]) for t in after} == {(None, "_", None)}


def test_changed_words_and_tags_are_written(read):
    (sentence,) = read(TEXT, "a.conllu")
    changed = dataclasses.replace(
        sentence, words=("a\tb", "c", "d"), tags=("A", "B", "C")
    )
    (again,) = read(write(changed), "a.conllu")
    assert (again.words, again.tags) == (("a b", "c", "d"), changed.tags)


def test_sentences_from_other_formats_round_trip_even_without_words(read):
    sentences = [
        Sentence(("a", "#"), heads=(1, -1)),
        Sentence(()),
        Sentence(("b",), ("N",)),
    ]
    again = read(write(*sentences), "a.conllu")
    assert [each.words for each in again] == [each.words for each in sentences]
    assert [again[0].heads, again[0].tags] == [(1, -1), None]
    assert [again[2].heads, again[2].tags] == [None, ("N",)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("\t", " "), ":3: expected 10 columns separated by tabs"),
        (TEXT.rstrip() + "\n" + TEXT, ":10: expected word 4.*blank line"),
        (TEXT.replace("\t3\tcop", "\t9\tcop"), ":5: head '9' is not a word"),
    ],
)
def test_broken_rows_name_their_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, "a.conllu")


def test_a_parse_has_what_ud_requires():
    words, tags = ("Owls", "hunt", "."), ("NOUN", "VERB", "PUNCT")
    assert write(Sentence(()), Sentence(words, tags, heads=(1, -1, 1))) == (
        "# sent_id = 2\n# text = Owls hunt .\n# wordless_before = 1\n"
        "1\tOwls\t_\tNOUN\tNOUN\t_\t2\tdep\t_\t_\n"
        "2\thunt\t_\tVERB\tVERB\t_\t0\troot\t_\t_\n"
        "3\t.\t_\tPUNCT\tPUNCT\t_\t2\tpunct\t_\t_\n\n"
    )


def test_sentences_without_words_are_kept_when_they_come_last_and_alone(read):
    parts = [Sentence(("owls",))], [Sentence(())] * 2
    text = "".join(files.formatted(map(columns.of, parts), "conllu"))
    assert [each.words for each in read(text, "a.conllu")] == [("owls",), (), ()]
    assert text.count("\n\n") == 1


def test_a_missing_text_is_made_from_tokens_and_their_spacing(read):
    (sentence,) = read(TEXT.split("\n", 2)[2], "a.conllu")
    assert write(sentence).startswith("# sent_id = 1\n# text = Da Nang's#1\n1\t")


def test_projective_heads_are_not_written_as_an_enhanced_graph(read):
    (sentence,) = read("1\tGo\tgo\tVERB\tVB\t_\t0\troot\t0\troot\n", "a.conll")
    assert write(sentence).endswith("\t0\troot\t_\t_\n\n")


def test_conllu_plus_is_read_by_its_declared_columns(read):
    header = "# global.columns = ID FORM X:Y UPOS HEAD\n"
    (sentence,) = read(
        header + "1\tOwls\t*\tNOUN\t2\n2\thunt\t*\tVERB\t0\n", "a.conllu"
    )
    assert (sentence.words, sentence.heads) == (("Owls", "hunt"), (1, -1))
    assert read(write(sentence), "a.conllu")[0].tags == ("NOUN", "VERB")
    with pytest.raises(InputError, match=r":2: expected 5 columns.*CoNLL-U Plus"):
        read(header + "1\tOwls\n", "a.conllu")


def test_placeholders_are_not_read_as_annotation(read):
    text = write(Sentence(("Owls", "hunt", ".")), Sentence(("Go",), ("VB",)))
    assert text.startswith(
        "# sent_id = 1\n# text = Owls hunt .\n# placeholders = UPOS HEAD DEPREL\n"
        "1\tOwls\t_\tX\t_\t_\t0\troot\t_\t_\n"
        "2\thunt\t_\tX\t_\t_\t1\tdep\t_\t_\n"
        "3\t.\t_\tPUNCT\t_\t_\t1\tpunct\t_\t_\n\n"
    )
    first, second = read(text, "a.conllu")
    assert (first.tags, first.universal, first.heads) == (None, None, None)
    assert (second.tags, second.universal, second.heads) == (("VB",), None, None)
    assert write(first, second) == text
    assert "# placeholders = UPOS\n" in write(first.with_parse(heads=(1, -1, 1)))


def test_columns_that_another_program_filled_in_are_read_despite_the_comment(read):
    text = write(Sentence(("Hunt", "mice")))
    text = text.replace("\tX\t", "\tVERB\t", 1).replace("\tdep\t", "\tobj\t")
    (sentence,) = read(text, "a.conllu")
    assert (sentence.universal, sentence.heads) == (("VERB", "X"), (-1, 0))


def test_relations_that_ud_lacks_move_to_the_last_column():
    edges = ("nmod:poss", "ROOT", "dobj")
    (rows,) = conllu.parse(write(Sentence(tuple("abc"), heads=(1, -1, 1), edges=edges)))
    assert [row["deprel"] for row in rows] == ["nmod:poss", "root", "dep"]
    assert [row["misc"] for row in rows] == [None, None, {"Relation": "dobj"}]


def test_comments_cannot_count_millions_of_empty_sentences(read):
    sentence = "# wordless_after = 60000\n1\ta" + "\t_" * 8 + "\n\n"
    assert len(files.read_columns(io.StringIO(sentence), "conllu")) == 60_001
    with pytest.raises(InputError, match=r":5: the comments count over 100,000"):
        read(sentence * 200, "a.conllu")


@pytest.mark.parametrize("name", ["a.conllup", "a.cupt"])
def test_conllu_plus_is_known_by_its_names(read, name):
    text = "# global.columns = ID FORM PARSEME:MWE\n1\tOwls\t*\n2\thunt\t*\n"
    assert read(text, name)[0].words == ("Owls", "hunt")


def test_a_prompt_writer_holds_nothing_back():
    parts = iter([columns.of([Sentence((word,))]) for word in ("owls", "hunt")])
    assert "owls" in next(files.formatted(parts, "conllu", prompt=True))
    assert len(list(parts)) == 1


@pytest.mark.skipif(not shutil.which("udvalidate"), reason="needs udtools")
def test_the_validator_of_ud_accepts_text_trees_and_parses(tmp_path):
    text = Sentence(("Owls", "(", "#", "_", "hunt", "."))
    sentences = [
        Sentence(()),
        text,
        text.with_parse(heads=(4, 0, 0, 0, -1, 4)),
        Sentence(("Owls", "hunt"), ("NNS", "VBP")),
        Sentence(("Hunt", "mice"), heads=(-1, 0), edges=("ROOT", "dobj")),
        *heads.add(sample.treebank(5)),
        Sentence(()),
    ]
    parts = [columns.of([each]) for each in sentences]
    files.write_blocks(parts, tmp_path / "a.conllu")
    command = ["udvalidate", "--lang=ud", "--level=2", tmp_path / "a.conllu"]
    assert "PASSED" in subprocess.run(command, capture_output=True, text=True).stderr
    assert len(files.read(tmp_path / "a.conllu")) == len(sentences)


def test_a_head_that_is_no_word_is_not_written():
    with pytest.raises(InputError, match="the head 2 is not one of the words"):
        write(Sentence(("a", "b"), heads=(2, -1)))
