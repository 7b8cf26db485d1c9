import random
import shutil
import subprocess

import numpy as np
import pytest

from spectral_jax import Sentence, columns
from spectral_jax.corpus import conllu, files
from spectral_jax.corpus.punctuation import Words


def restored(tokens, heads):
    """The sentences of some tokens, with the given heads among the words."""
    given = columns.of([Sentence(tuple(each)) for each in tokens])
    words = Words.where(given.words.map(str.isalpha, bool), given.offsets)
    found = words.restore_heads(np.concatenate(heads).astype(int), given.words)
    own = np.split(found, given.offsets[1:-1])
    return [Sentence(tuple(x), heads=tuple(y.tolist())) for x, y in zip(tokens, own)]


@pytest.mark.parametrize(
    ("text", "heads", "hosts"),
    [
        ("owls hunt mice .", [1, -1, 1], "hunt"),
        ("eat figs , ripe plums , and nuts", [-1, 0, 3, 1, 5, 1], "plums nuts"),
        ("if it rains hard , we stay", [2, 2, 5, 2, 5, -1], "rains"),
        ("Ada , who wrote it , left", [4, 2, 0, 2, -1], "wrote wrote"),
        ("owls ( small birds ) of prey hunt", [5, 2, 0, 4, 0, -1], "birds birds"),
        ("she said , “ go home ! ” .", [1, -1, 1, 2], "go go go go said"),
        ("-LRB- `` big owls '' hunt -RRB-", [1, 2, -1], "hunt owls owls hunt"),
        ("well - known owls", [1, 2, -1], "well"),
    ],
)
def test_marks_attach_as_the_guidelines_of_ud_say(text, heads, hosts):
    *_, found = restored([["(", "a", ","], text.split()], [[-1], heads])
    marks = [head for word, head in zip(found.words, found.heads) if not word.isalpha()]
    assert [found.words[head] for head in marks] == hosts.split()


def test_heads_that_form_no_tree_are_kept():
    assert restored([["a", ",", "b", "."]], [[1, 0]])[0].heads[::2] == (2, 0)


@pytest.mark.skipif(not shutil.which("udvalidate"), reason="needs udtools")
def test_the_validator_finds_no_fault_with_marks_even_among_crossing_arcs(tmp_path):
    draw, tokens, heads = random.Random(0), [], []
    for _ in range(400):
        tokens.append(draw.choices('aaaaaaa,,()"', k=draw.randint(1, 14)))
        order = list(range(tokens[-1].count("a")))
        draw.shuffle(order)
        heads.append([-1] * len(order))
        for i, word in enumerate(order[1:], 1):
            near = sorted(order[:i], key=lambda head: abs(head - word))
            heads[-1][word] = near[0] if draw.random() < 0.8 else draw.choice(near)
    parsed = restored(tokens, heads)
    for sentence, own in zip(parsed, heads):
        at = [i for i, word in enumerate(sentence.words) if word == "a"]
        assert [sentence.heads[i] for i in at] == [[*at, -1][head] for head in own]
    files.write_blocks([columns.of(parsed)], tmp_path / "a.conllu")
    command = ["udvalidate", "--lang=ud", "--level=3", tmp_path / "a.conllu"]
    report = subprocess.run(command, capture_output=True, text=True).stderr
    assert "PASSED" in report, report


def test_a_symbol_with_dependents_is_not_written_as_punctuation():
    sentence = Sentence(("a", "/", "."), ("NN", "SYM", "."), heads=(1, -1, 1))
    rows = [line.split("\t") for line in conllu.write([sentence]).splitlines()]
    assert [row[3] for row in rows if len(row) == 10] == ["X", "X", "PUNCT"]
