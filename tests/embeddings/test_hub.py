import json
import sys

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import spectral_jax as sj
from spectral_jax.embeddings import hub, sources
from spectral_jax.progress import Run

tokenizers = pytest.importorskip("tokenizers")
huggingface_hub = pytest.importorskip("huggingface_hub")

PIECES = ["[UNK]", "a", "owl", "##s", "hunt", "[mask]"]
TABLE = np.arange(24, dtype=np.float32).reshape(6, 4) ** 2 % 17
NAME = "bert.embeddings.word_embeddings.weight"


@pytest.fixture
def folder(tmp_path):
    vocabulary = {piece: i for i, piece in enumerate(PIECES)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocabulary))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(["[mask]"])
    tokenizer.enable_padding(length=8)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    weights = {NAME: TABLE, "bert.embeddings.position_embeddings.weight": -TABLE}
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    return tmp_path


def test_a_word_is_the_mean_of_its_pieces(folder):
    found = hub.read(str(folder), ["owls", "hunt", "quokka", "[mask]"])
    np.testing.assert_equal(found, {"owls": TABLE[2:4].mean(0), "hunt": TABLE[4]})


def test_words_are_spelled_as_after_a_space(folder):
    model = tokenizers.models.WordLevel({"?": 0, "a": 1, "owl": 2, "Ġowl": 3}, "?")
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(
        add_prefix_space=False
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    np.testing.assert_equal(hub.read(str(folder), ["owl"]), {"owl": TABLE[3]})


def test_sharded_bfloat16_weights_need_only_their_one_file(folder):
    (folder / "model.safetensors").unlink()
    name = "model.embed_tokens.weight"
    safetensors.numpy.save_file({name: TABLE.astype(ml_dtypes.bfloat16)}, folder / "1")
    index = {"weight_map": {"lm_head.weight": "2", name: "1"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    np.testing.assert_equal(hub.read(str(folder), ["owl"]), {"owl": TABLE[2]})


def test_a_name_gives_what_its_folder_gives(folder, monkeypatch):
    def download(model, name):
        assert model == "someone/tiny-v1.5"
        if not (folder / name).exists():
            raise huggingface_hub.errors.LocalEntryNotFoundError(name)
        return str(folder / name)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    rows = [["owls", "hunt", "a", "quokka"]]
    named = sources.embed("someone/tiny-v1.5", 2, rows, Run())
    np.testing.assert_equal(
        tuple(named), tuple(sources.embed(str(folder), 2, rows, Run()))
    )
    assert named.words == ("a", "hunt", "owls") and named.vectors.shape == (4, 2)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("tokenizer.json", None, "found no tokenizer.json"),
        ("tokenizer.json", b"{", "not a tokenizer"),
        ("model.safetensors", None, "found no model.safetensors"),
        ("model.safetensors", b"cut short", "damaged weights"),
        ("model.safetensors", safetensors.numpy.save({"x": TABLE}), "no input vectors"),
        (
            "model.safetensors",
            safetensors.numpy.save({NAME: TABLE[:2]}),
            "another model",
        ),
    ],
    ids=range(6),
)
def test_an_unusable_folder_is_explained(folder, name, content, message):
    (folder / name).unlink()
    if content:
        (folder / name).write_bytes(content)
    with pytest.raises(sj.InputError, match=message):
        hub.read(str(folder), ["owl"])


def test_without_the_extra_the_message_names_its_packages(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(sj.InputError, match="pip install huggingface-hub"):
        hub.read(str(folder), ["owl"])
