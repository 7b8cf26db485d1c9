import gzip
import struct
import tracemalloc

import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax.embeddings import vector_files
from spectral_jax.progress import Run

# As float32, the first two numbers of `owl` begin with a newline and with a space.
ODD = struct.unpack("<2f", b"\n\x00\x80?" + b" \x00\x80?")
TABLE = {"owl": [*ODD, 3.0], "the": [0.5, -1.25, 2.0], "12\u00a0500": [7.0, 8.0, 9.0]}
GLOVE = "".join(f"{w} {' '.join(map(repr, v))}\n" for w, v in TABLE.items()).encode()


def binary(table, end=b"\n"):
    entries = [
        word.encode() + b" " + struct.pack(f"<{len(v)}f", *v) + end
        for word, v in table.items()
    ]
    return b"%d %d\n" % (len(table), len(table["owl"])) + b"".join(entries)


def read(tmp_path, content, words=TABLE, name="vectors"):
    (tmp_path / name).write_bytes(content)
    found = vector_files.read(tmp_path / name, words)
    return {word: vector.tolist() for word, vector in found.items()}


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        GLOVE.rstrip(),
        GLOVE.replace(b" ", b"\t"),
        b"\xef\xbb\xbf3 3\r\n" + GLOVE.replace(b"\n", b" \r\n\r\n"),
        GLOVE.replace(b"the ", b"the . . 1 2 3\n\xe9 1 2 3\nthe "),
    ],
    ids=["glove", "unended", "tabs", "windows", "odd words"],
)
def test_every_text_layout_gives_the_same_vectors(tmp_path, content):
    assert read(tmp_path, content) == TABLE
    assert read(tmp_path, gzip.compress(content), name="v.gz") == TABLE
    assert read(tmp_path, content, ["the", "quokka"]) == {"the": TABLE["the"]}


@pytest.mark.parametrize("content", [binary(TABLE), binary(TABLE, end=b"")])
def test_the_name_says_that_a_file_is_binary(tmp_path, content):
    assert read(tmp_path, content, name="v.bin") == TABLE
    assert read(tmp_path, gzip.compress(content), name="v.BIN.gz") == TABLE
    for wrong, name in (content, "v.w2v"), (GLOVE, "v.bin"), (content[:-5], "v.bin"):
        with pytest.raises(sj.InputError, match=r"name that ends in \.bin"):
            read(tmp_path, wrong, name=name)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_text_is_read_and_written_in_the_given_encoding(tmp_path, encoding):
    table = {"café": np.float32([1, 2]), "thé": np.float32([3, 4])}
    vector_files.write(table, tmp_path / "v.vec", encoding)
    assert (tmp_path / "v.vec").read_text(encoding) == "2 2\ncafé 1 2\nthé 3 4\n"
    found = vector_files.read(tmp_path / "v.vec", table, Run(encoding=encoding))
    np.testing.assert_equal(found, table)


def test_exact_case_wins_and_then_the_first_entry(tmp_path):
    content = "The 1 1\nthe 2 2\nÉté 3 3\nÉTÉ 4 4\nthe 5 5\n".encode()
    assert read(tmp_path, content, ["the", "été"]) == {"the": [2, 2], "été": [3, 3]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GLOVE + b"mice 1 2\n", "vectors:4: expected"),
        (GLOVE + b"mice 1 2 3 4\n", "vectors:4: expected"),
        (GLOVE + b"mice 1 2 three\n", "vectors:4: expected"),
        (GLOVE + b"mice 1 2 nan\n", "'mice' is not finite"),
        (b"owls hunt mice\n", "vectors:1: expected"),
        (b"4 3\n" + GLOVE, "announces 4 vectors, but it has 3"),
    ],
)
def test_damage_is_named(tmp_path, content, message):
    with pytest.raises(sj.InputError, match=message):
        read(tmp_path, content, ["mice"])


@pytest.mark.parametrize("name", ["big.vec", "big.bin"])
def test_memory_does_not_grow_with_the_file(tmp_path, name):
    numbers = b"0.25 " * 500 if name == "big.vec" else struct.pack("<f", 0.25) * 500
    with (tmp_path / name).open("wb") as file:
        file.write(b"10000 500\n")
        file.writelines(b"w%d %s\n" % (i, numbers) for i in range(10_000))
    words = [f"w{i}" for i in range(0, 10_000, 100)]
    tracemalloc.start()
    found = vector_files.read(tmp_path / name, words)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(found) == words and np.all(np.stack(list(found.values())) == 0.25)
    assert peak < (tmp_path / name).stat().st_size / 3


@pytest.mark.parametrize("name", ["out.vec", "out.bin", "out.bin.gz"])
def test_written_vectors_come_back_exactly(tmp_path, name):
    rows = np.random.default_rng(0).standard_normal((3, 4), np.float32)
    table = dict(zip(["owl", "da nang", "猫"], rows))
    vector_files.write(table, tmp_path / name)
    np.testing.assert_equal(vector_files.read(tmp_path / name, table), table)


def test_binary_output_is_the_word2vec_layout(tmp_path):
    vector_files.write({w: np.array(v) for w, v in TABLE.items()}, tmp_path / "v.bin")
    assert (tmp_path / "v.bin").read_bytes() == binary(TABLE)
