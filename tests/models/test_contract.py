"""What every model promises, whatever its method."""

import dataclasses

import jax
import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import InputError, Phrase, Sentence, api, models
from spectral_jax.corpus import brackets
from tests.models.quick import DEV, INCREMENTAL, TRAIN

AWKWARD = [
    Sentence(("Hush",), ("UH",)),
    Sentence(("owls", "hunt"), ("NNS", "VBP")),
    Sentence(()),
    Sentence(("?", "!"), (".", ".")),
    Sentence(("quokka", "owl(s)", "Da Nang", "\\"), ("NEW", "NN", "NNP", "SYM")),
    Sentence(("_", "<unk>", "ROOT", "#", "*"), ("NN", "NN", "VBZ", "NN", "NN")),
]


def assert_whole_tree(sentence, parsed, read):
    assert parsed.words == sentence.words
    assert parsed.tree[0] == Phrase("ROOT", 0, len(sentence.words))
    (again,) = read(brackets.write(parsed))
    assert (again.words, again.tree) == (parsed.words, parsed.tree)
    if parsed.heads is not None and parsed.words:
        assert parsed.heads.count(-1) == 1
        assert max(parsed.heads) < len(parsed.words)


def test_every_sentence_gets_a_tree_over_all_its_tokens(model, read):
    sentences = AWKWARD + DEV
    for sentence, parsed in zip(sentences, sj.parse(model, sentences), strict=True):
        assert_whole_tree(sentence, parsed, read)
    assert sj.parse(model, []) == []


def test_a_very_long_sentence_gets_a_tree_and_leaves_the_rest_alone(model, read):
    words, tags = (
        sum(column, ())[:400] for column in zip(*((s.words, s.tags) for s in TRAIN))
    )
    long = Sentence(words, tags)
    first, *rest = sj.parse(model, [long, *DEV])
    assert_whole_tree(long, first, read)
    assert len(first.tree) > 100
    assert rest == sj.parse(model, DEV)


def test_trees_do_not_depend_on_batch_or_order(model, monkeypatch):
    together = sj.parse(model, DEV)
    assert sj.parse(model, DEV[::-1]) == together[::-1]
    assert [sj.parse(model, [each])[0] for each in DEV[:5]] == together[:5]
    monkeypatch.setattr(api, "_MOST_CELLS", 300)
    assert sj.parse(model, DEV) == together


def test_equal_weights_give_one_whole_tree_whatever_the_batch(model, read):
    def equal(array):
        array = np.asarray(array)
        return np.where(array, 0.25, array) if array.dtype.kind == "f" else array

    tied = dataclasses.replace(model, params=jax.tree.map(equal, model.params))
    parsed = sj.parse(tied, DEV)
    for sentence, result in zip(DEV, parsed):
        assert_whole_tree(sentence, result, read)
        words = len(sentence.words) - sum(tag in ",." for tag in sentence.tags)
        if not (models.has(model.name, "SUPERVISED") or model.name in INCREMENTAL):
            assert len(result.tree) == 1 + words - 1
    assert sj.parse(tied, DEV[::-1]) == parsed[::-1]


def test_the_inputs_gold_trees_do_not_affect_parsing(model):
    assert sj.parse(model, [each.with_parse() for each in DEV]) == sj.parse(model, DEV)


def test_neither_gold_trees_nor_order_affect_an_unsupervised_fit(model):
    step = 1 if model.name in INCREMENTAL else -1
    bare = [each.with_parse() for each in TRAIN[::step]]
    if models.has(model.name, "SUPERVISED"):
        with pytest.raises(InputError, match="tree"):
            sj.fit(model.config, bare)
        return
    again = sj.fit(model.config, bare)
    jax.tree.map(np.testing.assert_array_equal, again.params, model.params)


def test_a_saved_model_parses_alike_and_describes_itself(model, tmp_path, cli):
    sj.save(model, tmp_path / "model")
    loaded = sj.load(tmp_path / "model")
    assert loaded.config == model.config
    assert sj.parse(loaded, DEV) == sj.parse(model, DEV)
    status, out, _ = cli("inspect", tmp_path / "model")
    assert status == 0
    assert out.count("\n\n") >= 2


def test_untagged_text_is_learned_from_or_refused_with_a_remedy(model, read, tmp_path):
    untagged = [Sentence(each.words) for each in AWKWARD + DEV]
    if model.name == "universal":
        for call in (sj.parse, lambda model, text: sj.fit(model.config, text)):
            with pytest.raises(InputError, match=r"no tags here.*distilled"):
                call(model, untagged)
        return
    if hasattr(model.config, "tags") and not models.has(model.name, "SUPERVISED"):
        with pytest.raises(InputError, match="--tags=induced"):
            sj.parse(model, untagged)
        sj.save(
            sj.fit(model.config, [Sentence(s.words) for s in TRAIN]), tmp_path / "m"
        )
        model = sj.load(tmp_path / "m")
    for sentence, parsed in zip(untagged, sj.parse(model, untagged), strict=True):
        assert_whole_tree(sentence, parsed, read)


def test_bad_corpora_are_refused_with_their_cause(model):
    with pytest.raises(InputError, match="no words"):
        sj.fit(model.config, [])
    longer = [each for each in TRAIN if len(each.words) > 6]
    with pytest.raises(InputError, match="max_length"):
        sj.fit(dataclasses.replace(model.config, max_length=2), longer)
    endless = Sentence(("a",) * 50_000, ("DT",) * 50_000, place="a.txt:7")
    for call in (lambda s: sj.fit(model.config, s), lambda s: sj.parse(model, s)):
        with pytest.raises(InputError, match=r"a\.txt:7: 50,000 tokens.*600"):
            call([endless])


def test_marginals_are_those_of_binary_trees_over_all_tokens(model):
    if not models.has(model.name, "marginals"):
        with pytest.raises(InputError, match="cannot give span marginals"):
            sj.marginals(model, DEV)
        return
    sentences = AWKWARD + DEV
    charts = sj.marginals(model, sentences)
    for sentence, chart in zip(sentences, charts, strict=True):
        n = len(sentence.words)
        assert chart.shape == (n, n) and ((chart > -1e-4) & (chart < 1.001)).all()
        assert not chart[np.add.outer(range(n), range(n)) >= n].any()
    if not models.has(model.name, "SUPERVISED"):
        for sentence, chart in zip(DEV, charts[len(AWKWARD) :]):
            words = sum(tag not in ",." for tag in sentence.tags)
            assert chart[:, 1:].sum() == pytest.approx(words - 1, abs=0.01)
