"""Every piece of a file is a word, structure or a known non-word, or is refused."""

import io
import random
import re

import pytest

from spectral_jax import InputError
from spectral_jax.corpus import blocks, files, lines
from tests.oracles import crossing
from tests.oracles import treebanks as oracle

ROUNDS = 100


def read_or_refuse(text, format):
    try:
        return files.read(io.StringIO(text), format)
    except InputError as error:
        assert re.fullmatch(r"<stream>:\d+: [^\n]+", str(error))
        return None


@pytest.mark.parametrize("chunk", [300, 1 << 18])
def test_generated_trees_give_their_words_and_tags(monkeypatch, chunk):
    monkeypatch.setattr(lines, "_CHUNK", chunk)
    text, leaves = oracle.treebank(random.Random(chunk), 100)
    sentences = files.read(io.StringIO(text), "brackets")
    assert [list(zip(each.words, each.tags)) for each in sentences] == leaves


def test_damaged_trees_are_refused_or_lose_nothing():
    draw, refused = random.Random(0), 0
    for _ in range(ROUNDS):
        text, _ = oracle.treebank(draw, 2, between=["\n", " "])
        text = oracle.damaged(draw, text, ("(", ")", " ", "\n ", "()", " x "))
        sentences = read_or_refuse(text, "brackets")
        refused += sentences is None
        assert sentences is None or not oracle.unaccounted(text, sentences), text
    assert 0 < refused < ROUNDS


def conll(tokens, _):
    rows = (
        f"{i}\t{t.word}\t_\tX\tNN\t_\t0\tdep\t_\t_\n" for i, t in enumerate(tokens, 1)
    )
    return f"# c\n{''.join(rows)}\n"


FORMATS = {
    "conllu": (conll, "{}", r"(?m)^[ \t]*\d+\t([^\t]+)\t"),
    "export": (
        lambda *graph: crossing.export(*graph, False),
        "{}",
        r"(?m)^[ \t]*(?!#BOS\s|#EOS\s|#5\d\d\s|#\d{4,}\s)(\S+)",
    ),
    "tiger": (crossing.xml, "<corpus>{}</corpus>", r"<t\s[^>]*word\s*=(.)"),
}


@pytest.mark.parametrize("format", FORMATS)
def test_damaged_tables_and_graphs_are_refused_or_lose_nothing(format):
    write, frame, word = FORMATS[format]
    draw, refused = random.Random(0), 0
    for _ in range(ROUNDS // 2):
        text = "".join(write(*crossing.random_graph(draw)) for _ in range(2))
        text = oracle.damaged(draw, frame.format(text), '\t\n _#05<>"')
        sentences = read_or_refuse(text, format)
        refused += sentences is None
        if sentences is not None:
            found = sum(len(each.words) for each in sentences)
            assert found == len(re.findall(word, text + "\n")), text
    assert 0 < refused < ROUNDS // 2


def test_interning_bytes_agrees_with_splitting():
    draw = random.Random(0)
    sizes = [1, 2, 7, 8, 9, 15, 16, 17, 63, 64, 65]
    words = ["a" * draw.choice(sizes) + draw.choice("abé") for _ in range(300)]
    words += map(str, draw.choices(range(3000), k=5000))
    block = blocks.Block(" ".join(words).encode(), "")
    found = block.strings(*block.tokens())
    assert found.tolist() == words
    assert len(found.table) == len(set(words))
