"""Symbols, rules and surprisal, in every model that has them."""

import dataclasses
import pathlib

import nltk
import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import InputError, Sentence, api, columns
from tests.models import quick
from tests.models.quick import DEV, TRAIN


def each_model(*names):
    marked = [pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in names]
    return pytest.mark.parametrize("name", marked)


def assert_surprisals_add_up_and_never_look_ahead(model):
    first = DEV[0]
    begun = [Sentence(first.words[:n], first.tags[:n]) for n in (0, 1, 3)]
    sentences = [*begun, *DEV]
    found, scores = sj.surprisal(model, sentences), sj.score(model, sentences)
    assert [len(each) - 1 for each in found] == [n for _, n in scores]
    totals = [-each.sum() for each in found]
    np.testing.assert_allclose(totals, [total for total, _ in scores], atol=1e-3)
    np.testing.assert_allclose(found[2][:3], found[3][:3], atol=1e-4)
    return found


@each_model("pcfg", "neural-pcfg", "distilled")
def test_surprisals_add_up_to_the_score(name):
    assert_surprisals_add_up_and_never_look_ahead(quick.fitted(name))


@each_model("distilled")
def test_head_final_students_that_are_mixed_give_surprisals_from_the_left(name):
    model = quick.fitted(name)
    one_view = model.params.views._replace(tags=model.params.views.tags[:1])
    params = model.params._replace(head_final=np.True_, views=one_view)
    assert_surprisals_add_up_and_never_look_ahead(
        dataclasses.replace(model, params=params)
    )


@each_model("pcfg", "neural-pcfg", "distilled")
def test_a_written_grammar_is_read_by_nltk_and_taken_back(name, cli, tmp_path):
    model, path = quick.fitted(name), tmp_path / "x.pcfg"
    sj.save(model, tmp_path / "m")
    status, _, err = cli(
        "inspect", tmp_path / "m", f"--out={path}", "--min_probability=0"
    )
    assert status == 0 and "Pruned" not in err
    rules = nltk.PCFG.fromstring(path.read_text()).productions()
    written = {str(each).partition(" [")[0]: each.prob() for each in rules}
    (table,) = (each for each in sj.describe(model) if each.title == "Likeliest rules")
    for rule, probability, _ in table.rows:
        if name != "distilled" or "'<" not in rule:  # Its rare words are pooled.
            assert written[rule] == pytest.approx(float(probability), abs=1e-3)
    again = sj.fit(sj.pcfg.Config(grammar=str(path), iterations=0), [])
    assert np.isfinite(sj.score(again, DEV)).all()
    if name != "distilled":  # Whose score mixes students, and reads tags.
        np.testing.assert_allclose(
            sj.score(again, DEV), sj.score(model, DEV), atol=1e-3
        )


@each_model("ccl", "neural-pcfg", "spectral")
def test_with_symbols_each_token_is_itself(name, tmp_path):
    names = dict(
        zip(sorted({w for s in TRAIN for w in s.words if w.isalpha()}), "Aa#7")
    )
    text = [Sentence(tuple(names.get(w, w) for w in each.words)) for each in TRAIN]
    config = dataclasses.replace(quick.fitted(name).config, symbols=True)
    sj.save(sj.fit(config, text), tmp_path / "m")
    model, notes = sj.load(tmp_path / "m"), []
    known = model.vocabularies.get("tags") or model.vocabularies["words"]
    assert {"A", "a", "#", "7", "."} <= set(known)
    sentence = Sentence(("A", "#", "a", "THE", "."))
    assert api.word_mask([model], columns.of([sentence])).all()
    (parsed,) = sj.parse(model, [sentence], on_step=notes.append)
    assert name in quick.INCREMENTAL or len(parsed.tree) == 5
    assert [n.count for n in notes if "lacks" in getattr(n, "message", "")] == [1]
    if hasattr(config, "tags"):
        with pytest.raises(InputError, match="--tags has no effect with --symbols"):
            sj.fit(dataclasses.replace(config, tags="brown"), text)


@each_model("distilled")
def test_distilled_symbols_stay_themselves_in_rules_and_in_conllu(name):
    text = [Sentence(each.words) for each in TRAIN] + [Sentence(("Q", "#", "."))]
    config = quick.fitted(name).config
    model = sj.fit(dataclasses.replace(config, symbols=True, views=8), text)
    words = sj.distilled.as_pcfg(model)[0].terminals
    assert sorted(words) == sorted({"<unk>", *(w for s in text for w in s.words)})
    written = sj.dumps(sj.parse(model, text[-1:]), "conllu")
    assert "\tX\t" in written and "punct" not in written.lower()


@each_model("neural-pcfg")
def test_restarts_keep_the_start_of_lowest_held_out_perplexity(name):
    config = quick.fitted(name).config
    model = sj.fit(dataclasses.replace(config, restarts=2), TRAIN)
    assert model.params.curve.max() > quick.fitted(name).params.curve.max()


@pytest.mark.parametrize(
    ("stored", "flags", "message"),
    [
        ("lpcfg", ["inspect", "--out=x.pcfg"], "distilled or neural-pcfg or pcfg can"),
        (
            "neural-pcfg-compound",
            ["score", __file__, "--format=text", "--per_word"],
            "no exact surprisal",
        ),
    ],
)
def test_a_model_without_rules_or_surprisal_says_so(stored, flags, message, cli):
    path = pathlib.Path(__file__).parents[1] / "format_1" / f"{stored}.model"
    status, out, err = cli(flags[0], path, *flags[1:])
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err
