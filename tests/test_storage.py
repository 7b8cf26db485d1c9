import errno
import os
import pathlib

import jax
import numpy as np
import pytest
import safetensors.numpy

import spectral_jax as sj
from spectral_jax import InputError, batching, storage
from spectral_jax.corpus import tagsets
from spectral_jax.disk import archives
from spectral_jax.models import spectral
from spectral_jax.text.texts import Preparation

MODEL = sj.Model(
    spectral.Config(m=3, max_length=9),
    {"tags": ("NOUN", "名詞")},
    spectral.Params(np.arange(18, dtype=np.float32).reshape(3, 3, 2).T),
    Preparation("induced", tagsets.TagSet("x", {"a": "b"}), {" ": "C0"}),
)


@pytest.fixture
def path(tmp_path):
    sj.save(MODEL, tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def test_everything_comes_back_even_an_array_in_fortran_order(path):
    loaded = sj.load(path)
    np.testing.assert_array_equal(loaded.params.distances, MODEL.params.distances)
    for name in ("config", "vocabularies", "preparation"):
        assert getattr(loaded, name) == getattr(MODEL, name)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content[:-5], "truncated"),
        (lambda content: b"", "truncated"),
        (lambda content: b"(S (N owls) (V hunt))", "not a model file"),
        (lambda content: content[:-1] + b"\x01", "damaged"),
        (
            lambda _: safetensors.numpy.save({"w": np.ones(1)}),
            "not a spectral_jax model",
        ),
    ],
)
def test_a_bad_file_gets_a_clear_error(path, spoil, message):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        sj.load(path)


def test_a_newer_file_asks_for_an_upgrade(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", storage.FORMAT_VERSION + 1)
        sj.save(MODEL, path)
    with pytest.raises(InputError, match=r"is newer.*upgrade"):
        sj.load(path)


def test_a_full_disk_leaves_the_old_file_and_no_other(path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path.write_text("the old model")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match=r"cannot write .*No space left"):
        sj.save(MODEL, path)
    assert path.read_text() == "the old model"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "stored",
    [
        pytest.param(path, id=path.stem, marks=pytest.mark.xdist_group(path.stem))
        for path in sorted(pathlib.Path(__file__).parent.glob("format_1/*.model"))
    ],
)
def test_files_of_format_1_still_give_the_trees_they_gave(stored):
    """These files were fitted on the synthetic treebank. Never write them again."""
    before = sj.read(stored.with_suffix(".ptb"))
    now = sj.parse(sj.load(stored), [each.with_parse() for each in before])
    # Another processor may round a near tie the other way.
    assert sj.evaluate(before, now).score() > 97


@pytest.mark.parametrize("name", ["ccl", "ccm", "dmv", "spectral", "lpcfg"])
def test_a_file_that_passes_its_checksum_but_is_no_whole_model_is_refused(
    name, cli, tmp_path
):
    stored = pathlib.Path(__file__).parent / f"format_1/{name}.model"
    header, (content, arrays) = archives.header(stored), archives.read(stored)
    largest = max(arrays, key=lambda key: arrays[key].size)
    others = {key: array for key, array in arrays.items() if key != largest}
    spoiled = [
        (content, others),
        (content, others | {largest: np.zeros((0, 2**62), np.uint8)}),
        *((content | {key: 7}, arrays) for key in content),
        *(({k: v for k, v in content.items() if k != key}, arrays) for key in content),
    ]
    for each in spoiled:
        archives.write(tmp_path / "m", header, *each)
        status, _, err = cli("inspect", tmp_path / "m")
        assert (status, err.count("\n")) == (2, 1)


@pytest.mark.skipif(not os.path.exists("/proc/self/maps"), reason="a limit of Linux")
def test_a_new_model_drops_compiled_programs_only_near_the_limit(tmp_path, monkeypatch):
    dropped, path = [], tmp_path / "model.safetensors"
    monkeypatch.setattr(jax, "clear_caches", lambda: dropped.append(True))
    for limit, expected in (10**9, 0), (10, 2):
        monkeypatch.setattr(batching, "_MOST_MAPS", limit)
        sj.save(sj.fit(sj.ccl.Config(), [sj.Sentence(("owls", "hunt"))]), path)
        sj.load(path)
        assert len(dropped) == expected
