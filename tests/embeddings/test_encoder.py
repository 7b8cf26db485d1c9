import json
import sys

import numpy as np
import pytest
import safetensors.numpy

from spectral_jax import InputError, Sentence
from spectral_jax.embeddings import encoder

oracle = pytest.importorskip("tests.oracles.encoder")

BFLOAT16 = 0.04
"""How far the rounding of the weights may move a vector's entries."""


def encode(folder, *lines):
    sentences = [Sentence(tuple(line.split())) for line in lines]
    return encoder.encode(encoder.load(str(folder)), sentences)


def vectors(folder, *lines):
    return encode(folder, *lines).vectors


@pytest.mark.parametrize(("kind", "first_position"), [("bert", 0), ("xlm-roberta", 2)])
@pytest.mark.parametrize(
    ("matrices", "error"), [("bfloat16", BFLOAT16), ("float32", 0.003)]
)
def test_a_token_is_the_mean_of_its_pieces_two_thirds_of_the_way_up(
    tmp_path, monkeypatch, kind, first_position, matrices, error
):
    monkeypatch.setattr(encoder, "_matrix_type", lambda: np.dtype(matrices))
    weights = oracle.save(tmp_path, kind)
    first, a = oracle.forward(weights, ["the", "owl", "##s", "("], first_position, 2)
    second, b = oracle.forward(weights, ["[UNK]"], first_position, 2)
    expected = [first[0], first[1:3].mean(0), np.zeros(8), first[3], second[0]]
    found = encode(tmp_path, "the owls \N{SOFT HYPHEN} -LRB-", "", "Ω")
    np.testing.assert_allclose(found.vectors, expected, atol=error)
    tokens = [0], [1, 2], [], [3]
    a = [[a[i][:, j].sum() / max(len(i), 1) for j in tokens] for i in tokens]
    for own, slow in zip(found.attention, (a, np.zeros((0, 0)), b), strict=True):
        np.testing.assert_allclose(own, slow, atol=error / 4)


def test_a_long_sentence_is_read_in_windows_that_overlap_by_half(tmp_path):
    weights, letters = oracle.save(tmp_path), list(oracle.LETTERS)
    windows = [oracle.forward(weights, letters[i : i + 16], 0, 2) for i in (0, 8, 16)]
    (a, b, c), shares = zip(*windows)
    expected = [*a[:8], *(a[8:] + b[:8]) / 2, *(b[8:] + c[:8]) / 2, *c[8:]]
    found = encode(tmp_path, "the", " ".join(letters))
    np.testing.assert_allclose(found.vectors[1:], expected, atol=BFLOAT16)
    attention = sum(map(np.pad, shares, ((0, 10), (8, 2), (16, 0))))
    attention[8:24] /= 2
    np.testing.assert_allclose(found.attention[1], attention, atol=BFLOAT16 / 4)


def test_vectors_do_not_depend_on_the_other_sentences(tmp_path):
    oracle.save(tmp_path)
    together = vectors(tmp_path, "a b c d e", "the owl", "z")
    np.testing.assert_array_equal(together[5:7], vectors(tmp_path, "the owl"))
    assert vectors(tmp_path, "", "\N{SOFT HYPHEN}").tolist() == [[0] * 8]


def test_sentences_that_fill_many_batches_each_get_their_own_vectors(tmp_path):
    oracle.save(tmp_path)
    lines = [" ".join(oracle.LETTERS[n : 2 * n]) for n in range(1, 17)]
    order = np.random.default_rng(0).permutation(300 * [0] + 40 * list(range(16)))
    alone = [vectors(tmp_path, line) for line in lines]
    together = vectors(tmp_path, *(lines[i] for i in order))
    np.testing.assert_array_equal(together, np.concatenate([alone[i] for i in order]))


def test_the_layer_norms_of_early_bert_files_are_read(tmp_path):
    weights = oracle.save(tmp_path / "new")
    oracle.save(tmp_path / "old")
    renamed = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): x
        for name, x in weights.items()
    }
    safetensors.numpy.save_file(renamed, tmp_path / "old/model.safetensors")
    old, new = (vectors(tmp_path / each, "the owl") for each in ("old", "new"))
    np.testing.assert_array_equal(old, new)


def test_the_checksum_follows_the_content_and_not_the_place(tmp_path):
    for name in "ab":
        oracle.save(tmp_path / name)
    checksum = encoder.load(str(tmp_path / "a")).checksum
    assert encoder.load(str(tmp_path / "b"), checksum).checksum == checksum
    oracle.save(tmp_path / "b", seed=1)
    with pytest.raises(InputError, match="not the encoder that the model was fitted"):
        encoder.load(str(tmp_path / "b"), checksum)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("config.json", None, "found no config.json"),
        ("config.json", b"{", "damaged"),
        ("config.json", json.dumps({"model_type": "gpt2"}).encode(), "gpt2 model"),
        ("tokenizer.json", b"{", "not a tokenizer"),
        ("model.safetensors", b"cut short", "damaged"),
        ("model.safetensors", safetensors.numpy.save({"x": np.ones(1)}), "damaged"),
    ],
    ids=range(6),
)
def test_an_unusable_folder_is_explained(tmp_path, name, content, message):
    oracle.save(tmp_path)
    (tmp_path / name).unlink()
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        encoder.load(str(tmp_path))


def test_without_the_extra_the_message_says_what_to_install(tmp_path, monkeypatch):
    oracle.save(tmp_path)
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(InputError, match="pip install"):
        encoder.load(str(tmp_path))
