"""Every open treebank and format sample, against counts from outside this package."""

import re

import conllu
import pytest

import spectral_jax as sj

SPLITS = {
    "gum/{}.ptb": [(10224, 177410), (1575, 28119), (1464, 28397)],
    "gum/{}.conllu.gz": [(10224, 177410), (1575, 28119), (1464, 28397)],
    # Five words of train hold a hair space; splitting there would give 645,764.
    "craft/{}.ptb": [(25090, 645759), (3128, 79775), (2612, 68117)],
    # One trace of train has no tag; as a word, it would make 80,267.
    "masc/{}.ptb": [(4962, 80266), (387, 8447), (439, 5667)],
    "pcc-de/{}.ptb": [(1768, 26643), (214, 3430), (211, 3149)],
    "squoia-de/{}.ptb": [(2916, 55099), (350, 6958), (350, 6629)],
    "sinica-zh/{}.ptb": [(8000, 72964), (1000, 8920), (1000, 9750)],
    "keyaki-ja/{}.ptb": [(3542, 86068), (633, 15544), (268, 5804)],
    "icepahc-is/{}.ptb": [(10377, 141874), (1300, 17333), (1200, 16017)],
    "ud-en/{}.conllu.gz": [(12544, 204577), (2001, 25147), (2077, 25094)],
    "ud-de/{}.conllu.gz": [None, (799, 12480), (977, 16499)],
    "udt-de/{}.conll.gz": [(14118, 264906), (800, 12215), (1000, 16339)],
    "ud-zh/{}.conllu.gz": [(3997, 98608), (500, 12663), (500, 12012)],
}
SIZES = {
    pattern.format(split): size
    for pattern, sizes in SPLITS.items()
    for split, size in zip(("train", "dev", "test"), sizes)
    if size
} | {
    "ud-de/pud.conllu.gz": (1000, 21332),
    "mctb-en/dialogue.ptb": (1000, 13509),
    "mctb-en/forum.ptb": (1000, 22012),
    "mctb-en/law.ptb": (1000, 25585),
    "mctb-en/literature.ptb": (1000, 23238),
    "mctb-en/review.ptb": (1000, 13297),
}


@pytest.mark.parametrize("name", SIZES)
def test_each_split_has_its_size(cli, corpora, name):
    text = cli("convert", "--output_format=text", corpora / name).out.encode()
    assert (text.count(b"\n"), len(text.split())) == SIZES[name]


def leaves(text, empty="(?!)"):
    pairs = re.findall(r"\(([^\s()]+)\s+([^\s()]+)\s*\)", text)
    return [
        word.replace("-LRB-", "(").replace("-RRB-", ")")
        for tag, word in pairs
        if tag not in ("-NONE-", "CODE", "ID")
        and (tag == "NUM" or not re.fullmatch(empty, word))
    ]


def forms(text):
    rows = (token for sentence in conllu.parse(text) for token in sentence)
    return [token["form"] for token in rows if isinstance(token["id"], int)]


def first_fields(text):
    bodies = re.findall(r"^#BOS[^\n]*\n(.*?)^#(?:500|EOS)", text, re.M | re.S)
    return [line.split()[0] for body in bodies for line in body.splitlines()]


SAMPLES = {
    "ptb-multiline.masc.mrg": leaves,
    "ptb-root.gum.ptb": leaves,
    "corpussearch.icepahc.psd": lambda text: leaves(text, r"0|\*.*"),
    "corpussearch.keyaki.psd": lambda text: leaves(text, r"0|\*.*"),
    "tiger.pcc.xml": lambda text: re.findall(r'(?m)^<t [^>]*word="([^"]*)"', text),
    "negra-export3.toy.export": first_fields,
    "negra-export4.alpino.export": first_fields,
    "conllu-mwt-empty.ewt.conllu": forms,
    "conllx.udt-de.conll": forms,
    "word-slash-tag.brown.txt": lambda text: re.findall(r"(\S+)/", text),
    "word_TAG.masc.txt": lambda text: re.findall(r"(\S+)_", text),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_gives_its_words_and_converts(corpora, cli, tmp_path, name):
    path, flags = corpora / "formats" / name, []
    expected = SAMPLES[name](path.read_text("utf-8").replace("&quot;", "\0"))
    if name.endswith(".txt"):
        flags = ["--format=tagged"]
        assert flags[0] in cli("convert", path).err
    for target in "a.ptb", "a.conllu", "a.txt":
        assert cli("convert", path, *flags, f"--out={tmp_path / target}").status == 0
        words = [word for each in sj.read(tmp_path / target) for word in each.words]
        assert words == [word.replace("\0", '"') for word in expected] != []
