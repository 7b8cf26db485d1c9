import pytest

import spectral_jax as sj
from experiments import treebanks


def first_words(sentences):
    return [sentence.words[0] for sentence in sentences]


def test_the_penn_treebank_splits_by_section_and_counts_each_file_once(tmp_path):
    for release in ("parsed/mrg/wsj", "combined"):
        for section in ("00", "02", "21", "22", "23", "24"):
            folder = tmp_path / release / section
            folder.mkdir(parents=True)
            (folder / f"WSJ_{section}01.MRG").write_text(f"( (S (CD {section})) )")
    (tmp_path / "cf01.mrg").write_text("( (S (NN brown)) )")
    splits = map(first_words, treebanks.penn(str(tmp_path))[1:])
    assert list(splits) == [["02", "21"], ["23"], ["00", "22", "24"]]
    with pytest.raises(sj.InputError, match="sections"):
        treebanks.penn(str(tmp_path / "combined/02"))


def test_the_chinese_treebank_gives_its_last_fifth_to_test(tmp_path):
    for kind in ("bracketed", "raw"):
        (tmp_path / "data" / kind).mkdir(parents=True)
    (tmp_path / "data/raw/chtb_0000.nw").write_text("no trees here")
    for i in range(10):
        text = f"<S ID={i}>\n( (IP (NN 猫{i})) )\n</S>\n"
        (tmp_path / f"data/bracketed/chtb_000{i}.nw").write_text(text, "gb18030")
    found = treebanks.chinese(str(tmp_path), "gb18030")
    assert len(found.train) == 8 and first_words(found.test) == ["猫8", "猫9"]


def test_negra_is_read_from_its_export_file_alone(tmp_path):
    lines = (f"#BOS {i} 0 0 0\nBär{i}\tNN\t--\t--\t0\n#EOS {i}\n" for i in range(5))
    (tmp_path / "negra-corpus.export").write_text("".join(lines), "latin-1")
    (tmp_path / "negra-corpus.txt").write_text("the same text again")
    found = treebanks.negra(str(tmp_path), "latin-1")
    assert len(found.train) == 4 and first_words(found.test) == ["Bär4"]
