import io

import pytest

import spectral_jax as sj
from spectral_jax import InputError
from spectral_jax.corpus import files, lines, sample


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
    [
        "owls\nthe/DT owls/NNS hunt/VBP",
        "(See (a) below)",
        "and/or\nw/o x",
        "( 1",
        "a ( b\na -LRB- b\na *LRB* b\na LBKT b",
        "Plan A\nPlan B\nPlan C\nPlan D",
        "THE OWL\nAN EEL\nNO FOX\nMY HEN",
    ],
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


ROWS = "1\tOwls" + "\t_" * 8 + "\n"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (f"# newdoc\n# newpar\n{ROWS}", "--format=conllu"),
        (
            "Chapter One\nThe/DT owl/NN hunts/VBZ ./.\nA/DT fox/NN ./.",
            "--format=tagged",
        ),
        ("Some trees\n\n(S (NP (NN owl)) (VBZ hunts))", "--format=brackets"),
        ("%% word tag\n#BOS 1\n", "--format=export"),
        ("The\tDT\nowl\tNN\n\nA\tDT\n", "columns"),
        ("The DT B-NP\nowl NN I-NP\nhunts VBZ B-VP\n. . O\n", "columns"),
    ],
)
def test_annotation_is_noticed_below_a_title_and_in_a_stream(read, text, named):
    with pytest.raises(InputError, match=named):
        read(text, "a.txt")
    with pytest.raises(InputError, match=named):
        sj.read(io.StringIO(text))


def test_linked_folders_are_read_once_and_loops_end(tmp_path):
    for folder in "corpus", "elsewhere":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.txt").write_text(folder)
    (tmp_path / "corpus/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "corpus")
    words = [each.words for each in sj.read(tmp_path / "corpus")]
    assert words == [("corpus",), ("elsewhere",)]


def test_the_advice_on_encodings_reads_a_windows_file(read):
    saved = "owls\nsaid “ hello ”".encode("cp1252")
    with pytest.raises(InputError, match=r"a.txt:2: .*such as cp1252"):
        read(saved, "a.txt")
    assert read(saved, "a.txt", encoding="cp1252")[1].words[1] == "“"


@pytest.mark.parametrize(
    ("spans", "message"),
    [
        ([(0, 4), (0, 2), (1, 3)], "crosses another"),
        ([(0, 4), (2, 9)], "from 2 to 9 is empty or past the words"),
        ([(0, 4), (-1, 2)], "from -1 to 2 is empty or past the words"),
        ([(0, 4), (2, 2)], "is empty"),
        ([(0, 2), (2, 4)], "is outermost"),
    ],
)
def test_phrases_that_are_no_tree_are_not_written(tmp_path, spans, message):
    tree = tuple(sj.Phrase("X", *span) for span in spans)
    sentences = [*sample.treebank(1), sj.Sentence(tuple("abcd"), tree=tree, place="p")]
    for target in tmp_path / "a.ptb", (file := io.StringIO()):
        with pytest.raises(InputError, match=f"p: the phrase .*{message}"):
            sj.write(sentences, target)
    assert not list(tmp_path.iterdir()) and not file.getvalue()


def test_open_files_and_standard_output_serve_as_paths(tmp_path, capsys):
    trees = sample.treebank(3)
    for file in io.StringIO(), io.BytesIO():
        sj.write(trees, file, "brackets")
        file.seek(0)
        assert sj.read(file, "brackets") == trees
    with open(tmp_path / "a.ptb", "w+") as file:
        sj.write(trees, file)
        file.seek(0)
        assert sj.read(file) == trees
    sj.write([sj.Sentence(("owls", "hunt"))], "-", "text")
    assert capsys.readouterr().out == "owls hunt\n"


@pytest.mark.parametrize(
    ("format", "piece"), [("text", "the owl "), ("brackets", "(S (NN barnowl) ")]
)
def test_a_huge_sentence_is_refused_before_it_is_read_whole(format, piece):
    file = io.StringIO(piece * (16_000_000 // len(piece)))
    with pytest.raises(InputError, match=r":1: .*past the limit of 600"):
        list(files.blocks(file, format, limited=True))
    assert file.tell() < 6_000_000


@pytest.mark.parametrize("format", ["text", "prose", "unlabelled"])
def test_only_tokenised_text_is_advised_to_be_read_as_prose(format):
    with pytest.raises(InputError, match="past the limit") as refusal:
        list(files.blocks(io.StringIO(f"({'owl ' * 700})"), format, limited=True))
    assert ("--format=prose" in str(refusal.value)) == (format == "text")


def test_a_file_without_an_encoding_flag_is_not_advised_one(tmp_path):
    (tmp_path / "map").write_bytes("é\tNOUN".encode("cp1252"))
    with pytest.raises(InputError, match=r"map:1: not UTF-8 text; save it as that$"):
        list(lines.read(tmp_path / "map"))


def test_a_treebank_on_one_line_is_no_huge_sentence():
    file = io.StringIO(f"(S (NN {'owl' * 100})) " * 20_000)
    assert sum(map(len, files.blocks(file, "brackets", limited=True))) == 20_000


@pytest.mark.parametrize(
    ("format", "good", "bad"),
    [
        ("brackets", "(S (NN a))\n", "(S (NN))\n"),
        ("tagged", "a/NN\n", "a\n"),
        ("conllu", f"{ROWS}\n", "2\n\n"),
        ("export", "#BOS 1\na NN -- -- 0\n#EOS 1\n", "#BOS 2\na\n#EOS 2\n"),
        ("tiger", '<s><terminals><t id="1" word="a"/></terminals></s>\n', "<s/>\n"),
    ],
)
def test_every_sentence_before_a_fault_is_read(monkeypatch, format, good, bad):
    monkeypatch.setattr(lines, "_CHUNK", 3 * len(good) + 1)
    text = "<corpus>" * (format == "tiger") + good * 7 + bad + good
    sentences = []
    with pytest.raises(InputError):
        sentences.extend(sj.stream(io.StringIO(text), format))
    assert len(sentences) == 7
