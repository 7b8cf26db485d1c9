import random
import re

import pytest

import spectral_jax as sj
from spectral_jax import InputError, Phrase, Sentence, api, columns, models
from tests.models import quick
from tests.models.quick import DEV

MARKS = [
    (",", ","),
    ("$", "$"),
    ("%", "NN"),
    ("(", "-LRB-"),
    ("-", "HYPH"),
    ("/", "CC"),
]
"""Tokens on which the spelling, the tag and Seginer's list do not all agree."""


def spans(sentence):
    return {phrase[1:3] for phrase in sentence.tree}


def with_marks(draw, sentence):
    tokens = list(zip(sentence.words, sentence.tags))[: draw.randint(1, 12)]
    for _ in range(draw.randrange(5)):
        tokens.insert(draw.randint(0, len(tokens)), draw.choice(MARKS))
    return Sentence(*zip(*tokens))


def random_brackets(draw, start, end):
    """Nested phrases of any width, some of them over the same span."""
    labels = draw.sample(["PER", "loc", "X", "NP"], draw.choice([0, 0, 0, 1, 1, 2]))
    own = [Phrase(label, start, end) for label in labels]
    if end - start < 2:
        return own
    cut = draw.randrange(start + 1, end)
    return own + random_brackets(draw, start, cut) + random_brackets(draw, cut, end)


def crosses(one, other):
    (a, b), (c, d) = sorted([one, other])
    return a < c < b < d


def test_a_parse_is_a_tree_with_every_known_bracket_under_its_label(model):
    draw = random.Random(0)
    sentences = [with_marks(draw, each) for each in DEV * 8] + [Sentence((), ())]
    known = [random_brackets(draw, 0, len(each.words)) for each in sentences[:-2]]
    known += [[], []]
    decoding = {"labels": True} if hasattr(model.config, "labels") else {}
    free = sj.parse(model, sentences, **decoding)
    parsed = sj.parse(model, sentences, known=known, **decoding)
    assert sj.loads(sj.dumps(parsed)) == parsed
    for own, before, after in zip(known, free, parsed, strict=True):
        assert after.words == before.words and after.tree[0].label == "ROOT"
        remaining = iter(after.tree)
        assert all(each in remaining for each in own)  # In their order, too.
        assert own or after.tree == before.tree
        is_word = api.word_mask([model], columns.of([after]))
        words = [i for i, kept in enumerate(is_word) if kept]
        given, old, new = (
            {span for p in tree if (span := p.among(words))[1] - span[0] > 1}
            for tree in (own, before.tree, after.tree)
        )
        assert {a for a in old if not any(crosses(a, b) for b in given)} <= new
        if own and not models.has(model.name, "SUPERVISED"):
            assert len(new) == max(len(words) - 1, 0)
    assert sum(not {p[1:3] for p in k} <= spans(f) for k, f in zip(known, free)) > 50


@pytest.mark.xdist_group("lpcfg")
def test_a_pair_keeps_the_models_label_and_a_phrase_replaces_it():
    fitted = quick.fitted("lpcfg")
    (free,) = sj.parse(fitted, DEV[:1])
    pairs = [phrase[1:3] for phrase in free.tree]
    assert sj.parse(fitted, DEV[:1], known=[pairs]) == [free]
    (named,) = sj.parse(fitted, DEV[:1], known=[[Phrase("PER", *pairs[-1])]])
    assert [p.label for p in named.tree[1:] if p[1:3] == pairs[-1]] == ["PER"]


@pytest.mark.xdist_group("ccm")
def test_gaps_are_filled_by_the_models_marginals():
    fitted = quick.fitted("ccm")
    sentences = [each for each in DEV if len(each.words) > 5 and "," not in each.tags]
    free, charts = sj.parse(fitted, sentences), sj.marginals(fitted, sentences)
    chosen = set()
    for start in range(3):
        found = sj.parse(fitted, sentences, known=[[(start, start + 3)]] * len(free))
        inner = (start, start + 2), (start + 1, start + 3)
        for before, chart, after in zip(free, charts, found):
            best = max(inner, key=lambda s: (s in spans(before), chart[s[0], 1]))
            assert best in spans(after)
            chosen |= {inner.index(best)} if best not in spans(before) else set()
    assert 0 in chosen  # Branching to the right would not have done.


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
        ([[(0, 2**40)]], "whole numbers"),
        ([[(0, 1.5)]], "whole numbers"),
        ([(0, 2)], "pairs"),
        ([], "for 0 sentences, not 1"),
    ],
)
def test_bad_brackets_are_refused(known, message):
    with pytest.raises(InputError, match=message):
        sj.parse(quick.fitted("ccm"), DEV[:1], known=known)


NAMES = {
    "(PER Marta Quill) met (PER Osric) in (LOC Dunmore) .": {
        ("PER", 0, 2),
        ("PER", 3, 4),
        ("LOC", 5, 6),
    },
    "(PER Marta) met (PER Osric)": {("PER", 0, 1), ("PER", 2, 3)},
    "the (loc Dunmore Quay) office opened": {("loc", 1, 3)},
    "(PER Marta Quill) -LRB- 1901 -RRB- wrote": {("PER", 0, 2)},
    "(LOC Dunmore Quay)": {("LOC", 0, 2)},
    "(PER Marta)": {("PER", 0, 1)},
}


@pytest.mark.parametrize("lines", [*([line] for line in NAMES), list(NAMES)])
def test_a_file_of_names_over_plain_words_loses_none(lines, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sj.save(quick.fitted("ccl"), "m")
    words = (re.sub(r"\(\w+ |\)", "", line) for line in lines)
    (tmp_path / "a.txt").write_text("\n".join(words))
    (tmp_path / "names.txt").write_text("\n".join(f"(ROOT {line})" for line in lines))
    status, out, err = cli("parse", "m", "a.txt", "--known=names.txt")
    assert status == 0, err
    for line, parsed in zip(lines, sj.loads(out), strict=True):
        assert {p[:3] for p in parsed.tree[1:] if p.label != "X"} == NAMES[line]


def test_a_treebanks_tags_are_no_known_brackets(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sj.save(quick.fitted("ccl"), "m")
    sj.write(DEV, "a.txt"), sj.write(DEV, "a.ptb"), sj.write(DEV[:-1], "fewer.txt")
    parsed = sj.loads(cli("parse", "m", "a.txt", "--known=a.ptb").out)
    labels = {phrase.label for each in parsed for phrase in each.tree}
    assert labels == {phrase.label for each in DEV for phrase in each.tree} | {"X"}
    assert "past the end" in cli("parse", "m", "fewer.txt", "--known=a.ptb").err


def test_spacys_spans_are_known_brackets():
    spacy = pytest.importorskip("spacy")
    documents = list(spacy.blank("en").pipe(["The  owls of Dunmore Quay hunt", "Hush"]))
    name = spacy.tokens.Span(documents[0], 4, 6, "LOC")
    for known in [name], [[name], []]:
        first, _ = sj.parse(quick.fitted("ccl"), iter(documents), known=known)
        assert Phrase("LOC", 3, 5) in first.tree


@pytest.mark.xdist_group("lpcfg")
def test_a_supervised_parse_has_the_heads_that_convert_finds(
    cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    sj.save(quick.fitted("lpcfg"), "m")
    sj.write(DEV, "a.txt")
    assert cli("parse", "m", "a.txt", "--out=a.ptb").status == 0
    status, out, _ = cli("parse", "m", "a.txt", "--output_format=conllu")
    assert (status, out) == (0, cli("convert", "a.ptb", "--output_format=conllu").out)
    assert all(each.heads for each in sj.loads(out, "conllu"))
