"""A user's own grammar, through the command and in Python."""

import csv
import itertools
import math
import pathlib

import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import InputError, Sentence
from tests.oracles import grammars as oracle

pytestmark = pytest.mark.xdist_group("pcfg")

GRAMMAR = """
S -> S '#' T [0.2] | T [0.8]
T -> 'A' T 'A' [0.1] | 'a' [0.5] | S [0.1] | 'A' 'a' [0.3]
"""
STRINGS = [w for n in (1, 2, 3) for w in itertools.product("Aa#", repeat=n)]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pathlib.Path("a.txt").write_text("a # A a\nA b a\n\na\n")


def given(text=GRAMMAR, sentences=(), iterations=0):
    pathlib.Path("g.pcfg").write_text(text)
    model = sj.fit(sj.pcfg.Config(grammar="g.pcfg", iterations=iterations), sentences)
    sj.save(model, "model")
    return model


def test_scores_and_surprisals_are_those_of_enumeration():
    strings, model = oracle.beginnings(oracle.rules_of(GRAMMAR), 4), given()
    sentences = list(map(Sentence, STRINGS))
    found = zip(STRINGS, sj.score(model, sentences), sj.surprisal(model, sentences))
    for words, (total, _), values in found:
        assert math.exp(total) == pytest.approx(strings[words], rel=1e-6)
        np.testing.assert_allclose(values, oracle.surprisals(strings, words), atol=1e-5)


def test_an_em_step_gives_each_rule_its_share_of_the_expected_counts():
    def likelihood(rules):
        strings = oracle.beginnings(rules, 4, depth=16)
        return sum(math.log(strings[each]) for each in text)

    text, rules = (
        [tuple(w) for w in ("a#a", "Aa", "Aa", "AaA", "a")],
        oracle.rules_of(GRAMMAR),
    )
    counts = [
        likelihood([(*r[:2], r[2] * (1 + 1e-6 * (r is rule))) for r in rules])
        - likelihood(rules)
        for rule in rules
    ]
    shares = [
        count / sum(c for other, c in zip(rules, counts) if other[0] == rule[0])
        for rule, count in zip(rules, counts)
    ]
    model = given(sentences=list(map(Sentence, [*text, ("#",)])), iterations=1)
    found = [float(row[1]) for row in sj.describe(model)[1].rows]
    assert sorted(found) == pytest.approx(sorted(shares), abs=1e-3)
    assert model.params.curve == pytest.approx([likelihood(rules) / 11])


def test_a_sentence_outside_the_grammar_is_counted_and_keeps_its_place(cli):
    given()
    _, out, err = cli("parse", "model", "a.txt")
    assert out.splitlines() == [
        "(ROOT (S (S (T a)) (_ #) (T (_ A) (_ a))))",
        "(ROOT (X (_ A) (_ b) (_ a)))",
        "(ROOT)",
        "(ROOT (S (T a)))",
    ]
    assert "outside the grammar, given a flat tree: 1\n" in err
    _, out, err = cli("score", "model", "a.txt")
    assert out.splitlines()[1:3] == ["-inf\t3", "0.0000\t0"]
    assert "outside the grammar: 1\n" in err and "over 5 words and 2 sentence" in err
    _, table, same = cli("score", "model", "a.txt", "--per_word")
    rows = list(csv.DictReader(table.splitlines(), delimiter="\t"))
    assert " ".join(row["word"] for row in rows[:9]) == "a # A a </s> A b a </s>"
    assert [row["token"] for row in rows[:6]] == list("123451") and same == err
    for i, line in enumerate(out.splitlines(), 1):
        total = sum(
            float(row["surprisal"]) for row in rows if row["sentence"] == str(i)
        )
        assert -total == pytest.approx(float(line.split()[0]), abs=1e-4)


def test_a_grammar_on_the_verge_of_endless_trees_and_a_very_unlikely_sentence():
    text = "S -> S S [0.5] | 'a' [0.4999] | 'a' 'b' 'b' [0.0001]"
    (values,) = sj.surprisal(given(text), [Sentence(tuple("abb" * 13))])
    catalan = math.comb(24, 12) / 13
    assert values[[0, 2]] == pytest.approx([0, 0], abs=1e-4)
    assert values.sum() == pytest.approx(-math.log(catalan * 0.5**12 * 1e-52))


def test_what_cannot_be_done_gets_one_line(cli):
    given("S -> S S S S [0.999999] | 'a' [0.000001]")
    fit = "fit pcfg a.txt --out=new "
    for line, message in {
        "sample model": "in a row passed 600 words",
        "inspect model --out=a.txt": "named like other data",
        "inspect model --out=model": "model",
        "inspect model --min_probability=0.1": "without --out",
        fit + "--grammar=none.pcfg": "none.pcfg: No such file",
        fit + "--grammar=a.txt": "a.txt:1: expected a symbol and ->",
        fit + "--grammar=g.pcfg --restarts=2": "--restarts has no effect",
        fit + "--symbols --vocabulary=5": "--vocabulary has no effect",
        "fit pcfg --grammar=g.pcfg --out=new": "give some text, or --iterations=0",
        "fit pcfg --grammar=g.pcfg --iterations=0 --out=g.pcfg": "g.pcfg",
    }.items():
        status, out, err = cli(*line.split())
        assert (status, out, err.count("\n")) == (2, "", 1) and message in err, line


def test_a_word_with_a_space_is_read_back_from_samples(cli):
    model = given("S -> 'to' 'New York' [1.0]")
    pathlib.Path("b.txt").write_text(cli("sample", "model", "--count=1").out)
    status, out, err = cli("score", "model", "b.txt")
    assert (status, float(out.split()[0])) == (0, 0) and "lacks" not in err
    assert sj.score(model, sj.sample(model, 1)) == [(0, 2)]


def test_scoring_with_symbols_counts_marks_and_minds_case(read):
    gold = read("(S (P (_ A) (. #)) (Q (_ a) (_ b)))")
    other = read("(S (_ A) (P (. #) (Q (_ a) (_ b))))", "b.ptb")

    def f1(**options):
        return sj.evaluate(gold, other, "kim", **options).scores[0].metrics["corpus_f1"]

    assert (f1(), f1(symbols=True)) == (100, 50)
    folded = read("(S (_ a) (. #) (_ a) (_ b))", "c.ptb")
    for protocol in "klein", "li", "evalb":
        assert sj.evaluate(gold, folded, protocol).scores
        with pytest.raises(InputError, match="token 1 is 'a'"):
            sj.evaluate(gold, folded, protocol, symbols=True)


def test_a_sweep_on_plain_text_ranks_by_perplexity_within_one_vocabulary(cli):
    given()
    pathlib.Path("even.pcfg").write_text(
        "S -> W S [0.5] | W [0.5]\nW -> 'A' [0.25] | 'a' [0.5] | '#' [0.25]"
    )
    pathlib.Path("more.pcfg").write_text(GRAMMAR.replace("'A' T", "'b' T"))
    pathlib.Path("dev.txt").write_text("a # A a\n")
    line = "sweep", "pcfg", "a.txt", "--dev=dev.txt", "--iterations=0", "--out=runs"
    status, _, err = cli(*line, "--grammar=g.pcfg,more.pcfg,even.pcfg")
    assert status == 2 and "different vocabularies" in err and "of --grammar" in err
    assert "even.pcfg done" not in err and "more.pcfg done" in err
    status, out, _ = cli(*line, "--grammar=even.pcfg,g.pcfg")
    best, second = sj.sweep.summarise("runs").rows
    assert status == 0 and "another vocabulary: 1" in out
    assert best.settings["grammar"] == "g.pcfg"
    assert second.scores["dev", 10].mean == pytest.approx(2 ** (10 / 5))
    assert "4.000" in cli("report", "runs", "--noplots").out
    status, _, err = cli("sweep", "ccl", "a.txt", "--dev=dev.txt", "--out=runs")
    assert status == 2 and "ccl cannot be ranked without gold trees" in err
