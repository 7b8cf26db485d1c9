import pytest

import spectral_jax as sj
from spectral_jax import InputError
from spectral_jax.corpus import sample


def test_text_splits_on_ascii_space_only_and_keeps_blank_lines(read):
    sentences = read("owls\t hunt \n\n12\u00a0500 \u3000 a\u2028b", "a.txt")
    assert [each.words for each in sentences] == [
        ("owls", "hunt"),
        (),
        ("12\u00a0500", "\u3000", "a\u2028b"),
    ]


@pytest.mark.parametrize("mark", "/_")
def test_the_tag_follows_the_last_separator(read, mark):
    words, tags = ("and/or", "a_b", "/", "_"), ("CC", "NN", "SYM", "SYM")
    line = " ".join(map(mark.join, zip(words, tags)))
    assert read(line, "a.txt", format="tagged") == [sj.Sentence(words, tags)]
    with pytest.raises(InputError, match=":2: 'owls' is not word"):
        read(line + "\nowls", "a.txt", format="tagged")


@pytest.mark.parametrize(
    ("line", "format"),
    [
        ("( (S (NP (NNS owls)) (VBP hunt)))", "brackets"),
        ("( (IP-MAT (NP-SBJ", "brackets"),
        ("(S", "brackets"),
        ("The/at Owl/np-tl hunts/vbz", "tagged"),
        ("the/DT owls/NNS hunt/VBP ./.", "tagged"),
        ("1\towls" + "\t_" * 8, "conllu"),
    ],
)
def test_annotation_in_a_txt_file_is_not_taken_for_words(read, line, format):
    with pytest.raises(InputError, match=f"a.txt:1: .*--format={format}"):
        read(line, "a.txt")
    assert read(line, "a.txt", format="text")[0].words == tuple(line.split())


def test_folders_and_patterns_are_read_in_name_order(tmp_path):
    trees = sample.treebank(3)
    (tmp_path / "00").mkdir()
    for name, tree in zip(["00/a.mrg", "00/b.mrg.gz", "c[1].mrg"], trees):
        sj.write([tree], tmp_path / name)
    (tmp_path / "README.txt").write_text("not a corpus")
    assert sj.read(tmp_path) == trees
    assert sj.read([tmp_path / "*" / "*.mrg*", tmp_path / "c[1].mrg"]) == trees
    sj.write(trees, tmp_path / "same.conllu")
    with pytest.raises(InputError, match=r"holds \.conllu and \.mrg files"):
        sj.read(tmp_path)


def test_unknown_names_and_missing_files_are_refused(read):
    with pytest.raises(InputError, match=r"cannot tell the format.*--format"):
        read("owls", "a.dat")
    with pytest.raises(InputError, match=r"nowhere\.ptb: no such file"):
        sj.read("nowhere.ptb")


@pytest.mark.parametrize(
    "text",
    ["owls\nthe/DT owls/NNS hunt/VBP", "(See (a) below)", "and/or\nw/o x", "( 1"],
)
def test_words_that_resemble_annotation_are_still_words(read, text):
    words = [each.words for each in read(text, "a.txt")]
    assert words == [tuple(line.split()) for line in text.splitlines()]


def test_a_folder_gives_each_text_once(tmp_path):
    for name in "Licence_to_Kill.txt", "LICENSE.txt", "readme.txt", "a.txt", "a.txt~":
        (tmp_path / name).write_text(name)
    words = [each.words for each in sj.read(tmp_path, "text")]
    assert words == [("Licence_to_Kill.txt",), ("a.txt",)]
    sj.write([], tmp_path / "a.txt.gz")
    with pytest.raises(InputError, match="also here unzipped"):
        sj.read(tmp_path)


def test_a_pattern_may_match_folders(tmp_path):
    trees = sample.treebank(3)
    for section, tree in zip(["01", "02", "03"], trees):
        (tmp_path / section).mkdir()
        sj.write([tree], tmp_path / section / "a.mrg")
    assert sj.read(tmp_path / "0[2-9]") == trees[1:]
    assert sj.read(tmp_path / "**") == trees
