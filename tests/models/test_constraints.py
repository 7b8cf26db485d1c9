import random

import pytest

import spectral_jax as sj
from spectral_jax import InputError, Phrase, models
from tests.models import quick
from tests.models.conftest import model  # noqa: F401
from tests.models.quick import DEV


def spans(sentence):
    return {phrase[1:3] for phrase in sentence.tree}


def random_brackets(draw, start, end):
    if end - start < 2:
        return []
    cut = draw.randrange(start + 1, end)
    parts = [(start, cut), (cut, end)]
    inner = [each for part in parts for each in random_brackets(draw, *part)]
    return [part for part in parts if draw.random() < 0.3] + inner


def test_any_nested_brackets_come_back_in_a_whole_tree(model):  # noqa: F811
    draw, sentences = random.Random(0), DEV * 4
    known = [random_brackets(draw, 0, len(each.words)) for each in sentences]
    free = sj.parse(model, sentences)
    parsed = sj.loads(sj.dumps(sj.parse(model, sentences, known=known)))
    assert sum(not set(own) <= spans(each) for own, each in zip(known, free)) > 20
    for own, before, after in zip(known, free, parsed, strict=True):
        assert set(own) <= spans(after) and after.words == before.words
        assert own or after.tree == before.tree
        words = [i for i, tag in enumerate(after.tags) if tag not in ",."]
        wide = {(a, b) for a, b in (p.among(words) for p in after.tree) if b - a > 1}
        assert models.has(model.name, "SUPERVISED") or len(wide) == len(words) - 1


@pytest.mark.xdist_group("ccm")
def test_gaps_are_filled_by_the_models_marginals():
    fitted = quick.fitted("ccm")
    sentence = next(each for each in DEV if len(each.words) == 6)
    (free,), (chart,) = sj.parse(fitted, [sentence]), sj.marginals(fitted, [sentence])
    for start in range(3):
        (found,) = sj.parse(fitted, [sentence], known=[[(start, start + 3)]])
        inner = (start, start + 2), (start + 1, start + 3)
        best = max(inner, key=lambda s: (s in spans(free), chart[s[0], 1]))
        assert best in spans(found)


@pytest.mark.xdist_group("ccm")
def test_the_command_takes_a_file_and_keeps_its_labels(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sj.save(quick.fitted("ccm"), "m")
    sj.write(DEV, "a.ptb")
    partial = [
        each.with_parse((Phrase("ROOT", 0, len(each.words)), Phrase("PER", 1, 3)))
        for each in DEV
    ]
    sj.write(partial, "known.ptb")
    parsed = sj.loads(cli("parse", "m", "a.ptb", "--known=known.ptb").out)
    assert [Phrase("PER", 1, 3) in each.tree for each in parsed] == [True] * len(DEV)
    sj.write(partial[::-1], "known.ptb")
    assert "not the words" in cli("parse", "m", "a.ptb", "--known=known.ptb").err


@pytest.mark.xdist_group("ccm")
@pytest.mark.parametrize(
    ("known", "message"),
    [
        ([[(0, 2), (1, 3)]], "1 to 3 crosses that from 0 to 2"),
        ([[(2, 99)]], "past the"),
        ([(0, 2)], "pairs"),
        ([], "for 0 sentences, not 1"),
    ],
)
def test_bad_brackets_are_refused(known, message):
    with pytest.raises(InputError, match=message):
        sj.parse(quick.fitted("ccm"), DEV[:1], known=known)
