"""Ordinary but awkward files, through the command, with every model."""

import json
import math
import pathlib
import re

import conllu
import jax
import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import models
from tests.models import quick

OWLS = "(S (NP (DT the) (NNS owls)) (VP (VBP feed) (NP (DT the) (NN wren))) (. .))"
WORDS = "the owls feed the wren ."


def rows(*words):
    """A CoNLL-U sentence, from the id, form, tag and head of each row."""
    lines = (f"{i}\t{w}\t_\t_\t{t}\t_\t{h}\tdep\t_\t_\n" for i, w, t, h in words)
    return "".join(lines) + "\n"


# For each case, a file and its sentences; a ~ stands for a space within a word.
TREES = {
    "one word": ("(UH Hush)", ["Hush"]),
    "two words": ("(S (NNS owls) (VBP hunt))", ["owls hunt"]),
    "only punctuation": ("(X (. ?) (. !))", ["? !"]),
    "backslash": ("(S (NN a) (SYM \\))", ["a \\"]),
    "no-break space": ("(NP (CD 12\u00a0500) (NNS owls))", ["12\u00a0500 owls"]),
    "ideographic space": ("(S (NN a) (PU \u3000) (NN b))", ["a \u3000 b"]),
    "no-break space between brackets": (OWLS.replace(") (", ")\u00a0("), [WORDS]),
    "saved on Windows": (f"\ufeff{OWLS}\r\n{OWLS}", [WORDS] * 2),
    "wrappers": (f"( {OWLS})\n(TOP {OWLS})\n(ROOT {OWLS})", [WORDS] * 3),
    "layout": (OWLS.replace(" (", "\n (") + f"\n{OWLS} {OWLS}", [WORDS] * 3),
    "trace": ("(S (NP (-NONE- *)) (VP (VB Go)))", ["Go"]),
    "function tags": ("(NT-7 (NP-SBJ-2 (NN a)) (NP=1 (-LRB- -LRB-)))", ["a ("]),
    "unary chain": ("(S (VP (VB Feed) (NNS owls)))", ["Feed owls"]),
    "flat": ("(NP (DT a) (JJ grey) (NN owl))", ["a grey owl"]),
    "apostrophe": ("(S (NNS owls) (POS ') (NN food) ('' '))", ["owls ' food '"]),
    "currency": ("(NP ($ $) (CD 4))", ["$ 4"]),
    "other tags": ("(S (NOUN a) (PUNCT ,) (PU 。) ($*LRB* *LRB*))", ["a , 。 *LRB*"]),
    "reserved": ("(S (NN _) (NN #) (NN <unk>) (NN ROOT))", ["_ # <unk> ROOT"]),
    "Penn extensions": ("(S (AFX e) (HYPH -) (GW mail) (NFP **))", ["e - mail **"]),
    "no words": (f"( (CODE <x>) )\n{OWLS}", ["", WORDS]),
    "SGML": (f"<S ID=12>\n{OWLS}\n</S>\n<S ID=13>( {OWLS})</S>", [WORDS] * 2),
    "deep": ("(X " * 1200 + OWLS + ")" * 1200, [WORDS]),
    "CorpusSearch": (
        "( (IP (NP-SBJ *pro*) (CODE x) (VB ran) (P *LRB*)) (ID 12_x))",
        ["ran *LRB*"],
    ),
}
HEADS = {
    "space in a form": (rows((1, "Da Nang", "NNP", 0)), ["Da~Nang"]),
    "bracket in a form": (
        rows((1, "owl(s)", "NNS", 0), (2, ":)", "NFP", 1)),
        ["owl(s) :)"],
    ),
    "multiword token and empty node": (
        rows(
            ("1-2", "can't", "_", "_"),
            (1, "ca", "MD", 0),
            (2, "n't", "RB", 1),
            ("2.1", "go", "VB", "_"),
        ),
        ["ca n't"],
    ),
    "punctuation with dependents": (
        rows((1, "owls", "NNS", 2), (2, "-", ":", 3), (3, "hunt", "VBP", 0)),
        ["owls - hunt"],
    ),
    "several roots": (rows((1, "a", "NN", 0), (2, "b", "NN", 0)), ["a b"]),
    "crossing arcs": (
        rows(*zip((1, 2, 3, 4), "abcd", ["NN"] * 4, (3, 4, 0, 3))),
        ["a b c d"],
    ),
}
NOT_GOLD = {
    "missing heads": (rows((1, "a", "NN", "_"), (2, "b", "NN", 0)), ["a b"]),
    "cycle": (rows((1, "a", "NN", 2), (2, "b", "NN", 1)), ["a b"]),
}
CASES = {"a.ptb": TREES, "a.conllu": HEADS | NOT_GOLD}


@pytest.fixture(autouse=True)
def saved(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sj.save(model, "model")


def save(name, content):
    pathlib.Path(name).write_bytes(content.encode())
    return name


def spelled(sentences):
    return [" ".join(w.replace(" ", "~") for w in each.words) for each in sentences]


def parse(cli, name, content, *flags, model="model"):
    """Parses into the file `out.ptb`; returns its sentences and the messages."""
    status, out, err = cli("parse", model, save(name, content), *flags)
    assert status == 0, err
    parsed = sj.read(save("out.ptb", out))
    assert out.count("\n") == len(parsed)
    return parsed, err


def evaluate(cli, gold, *flags, predicted="out.ptb"):
    status, out, err = cli("evaluate", gold, predicted, "--json", *flags)
    assert status == 0, err
    report = json.loads(out)
    scores = [each for each in report["scores"] if each["system"] == "predicted"]
    return scores[-1] | {"counts": report["counts"], "all": report["scores"]}


def fit(cli, model, *arguments):
    flags = [f"--{k}={v}" for k, v in quick.settings(model.name).items()]
    return cli("fit", model.name, *flags, *arguments, "--out=new")


def test_every_token_comes_back_in_its_place(cli):
    for name, cases in CASES.items():
        for case, (content, expected) in cases.items():
            parsed, _ = parse(cli, name, content)
            assert spelled(parsed) == expected, case
            assert [s.tree[0][1:3] for s in parsed] == [
                (0, len(s.words)) for s in parsed
            ]


def test_all_of_them_can_be_learned_from(cli, model):
    names = ["a.ptb"] if models.has(model.name, "SUPERVISED") else CASES
    paths = [
        save(f"{i}{name}", content)
        for name in names
        for i, (content, _) in enumerate(CASES[name].values())
    ]
    assert fit(cli, model, *paths).status == 0
    assert all(
        np.isfinite(each).all() for each in jax.tree.leaves(sj.load("new").params)
    )
    assert spelled(parse(cli, "a.ptb", OWLS, model="new")[0]) == [WORDS]


def test_plain_text_trains_and_parses_or_names_the_remedy(cli, model):
    status, _, err = fit(cli, model, save("a.txt", "owls hunt mice"))
    if models.has(model.name, "SUPERVISED"):
        assert (status, "a.txt:1: no tree" in err) == (2, True)
        sj.save(model, "new")
    elif model.name == "universal":
        assert (status, "distilled" in err, "--format=tagged" in err) == (2, True, True)
        return
    elif not hasattr(model.config, "tags"):
        assert status == cli("parse", "model", "a.txt").status == 0
    else:
        assert (status, "induced" in err) == (0, True)
        assert "--format=tagged" in cli("parse", "model", "a.txt").err
    lines = ["owls hunt", "", "mice hide", "? !", "Hush", "owl(s) :) \\ _ # <unk> ROOT"]
    parsed, err = parse(cli, "b.txt", "\n".join(lines), model="new")
    assert spelled(parsed) == lines
    assert re.search("(by their spelling|Words that the model lacks).*: [1-9]", err)
    bare, _ = parse(cli, "b.ptb", "(S (NP barn owls) (V hunt))", model="new")
    assert spelled(bare) == ["barn owls hunt"]


def test_a_users_own_tag_set_is_used_and_reported(cli, model):
    trees = "(S (P (Art the) (Ding owl)) (Tun hunts) (Ende .))\n" * 3
    status, _, err = fit(cli, model, save("a.ptb", trees))
    if model.name == "universal":
        assert (status, "--tag_map" in err) == (2, True)
        return
    if not (hasattr(model.config, "tags") or models.has(model.name, "SUPERVISED")):
        assert status == 0 and "tag" not in err  # It reads the words alone.
        return
    assert status == 0 and re.search("Unknown tag set|No head rules fit", err)
    parsed, err = parse(cli, "a.ptb", trees, model="new")
    assert parsed[0].tags == ("Art", "Ding", "Tun", "Ende") and "tag" not in err
    _, err = parse(cli, "a.ptb", "(S (NEW quokka) (Tun hunts))", model="new")
    assert re.search(r"lacks.*: 1\n", err)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ptb", f"{OWLS}\n(NN café)".encode("latin-1"), "a.ptb:2: .*--encoding"),
        ("a.ptb", f"{OWLS}\n(S (N owls)\n(V hunt)".encode(), "a.ptb:2: .*closing"),
        ("a.txt", b"owls " * 50_000, "a.txt:1: 50,000 tokens.*600.*--format=prose"),
    ],
    ids=["not UTF-8", "missing bracket", "not split into sentences"],
)
def test_a_bad_file_gets_one_line_and_no_output(cli, model, name, content, message):
    pathlib.Path(name).write_bytes(content)
    for status, out, err in cli("parse", "model", name), fit(cli, model, name):
        assert (status, out, err.count("\n")) == (2, "", 1)
        assert re.search(message, err)
    assert sorted(each.name for each in pathlib.Path().iterdir()) == [name, "model"]


def test_an_overlong_sentence_can_keep_its_place(cli, model):
    content = f"{OWLS}\n(S {'(NN a) ' * 601})\n{OWLS}"
    (first, long, last), err = parse(cli, "a.ptb", content, "--overlong=flat")
    assert [first] == [last] == parse(cli, "b.ptb", OWLS)[0]
    assert {phrase[1:3] for phrase in long.tree} == {(0, 601)}
    assert "given a flat tree: 1\n" in err
    (flat,) = sj.parse(model, [long], overlong="flat")
    assert (flat.heads is not None) == (models.has(model.name, "HEADS"))


def test_short_and_wordless_sentences_are_scored_by_the_protocol(cli):
    cases = "one word", "two words", "only punctuation", "no words"
    parse(cli, "a.ptb", "\n".join(TREES[case][0] for case in cases).removesuffix(OWLS))
    kim, li = (evaluate(cli, "a.ptb", f"--protocol={each}") for each in ("kim", "li"))
    assert (kim["sentence_f1"], kim["counts"]["unscored_for_under_two_words"]) == (
        100,
        3,
    )
    assert (li["sentence_f1"], li["counts"]["unscored_for_no_words"]) == (100, 2)


def test_wrappers_unary_chains_and_flat_trees_in_gold(cli, model):
    parse(cli, "a.ptb", OWLS)
    forms = "{}", "( {})", "(TOP {})", "(ROOT {})", "(X " * 1200 + "{}" + ")" * 1200
    for protocol in "klein", "kim", "li":
        scores = [
            evaluate(cli, save("b.ptb", form.format(OWLS)), f"--protocol={protocol}")
            for form in forms
        ]
        assert all(each == scores[0] for each in scores)
    (guess,), _ = parse(cli, "a.ptb", TREES["flat"][0])
    is_flat = all(phrase.end - phrase.start != 2 for phrase in guess.tree)
    if not (models.has(model.name, "SUPERVISED") or model.name in quick.INCREMENTAL):
        assert not is_flat
    assert evaluate(cli, "a.ptb", "--protocol=kim")["sentence_f1"] == 100 * is_flat


def test_heads_are_written_in_place_and_scored(cli, model):
    content = "".join(content for content, _ in HEADS.values())
    flags = save("a.conllu", content), "--output_format=conllu"
    status, out, err = cli("parse", "model", *flags)
    if not (models.has(model.name, "HEADS") or model.name == "lpcfg"):
        assert (status, out, "needs heads" in err) == (2, "", True)
        return
    for before, after in zip(conllu.parse(content), conllu.parse(out), strict=True):
        kept = [t for t in before if "." not in str(t["id"])]  # Not the empty nodes.
        assert [(t["id"], t["form"]) for t in after] == [
            (t["id"], t["form"]) for t in kept
        ]
        assert [token["head"] for token in after].count(0) == 1
    report = evaluate(
        cli, "a.conllu", "--protocol=attachment", predicted=save("out", out)
    )
    assert math.isfinite(report["directed"])
    assert report["counts"]["gold_arcs_moved_off_punctuation"] == 1
    # Of ten arcs, a second root and one of two that cross are out of reach.
    assert report["all"][-1]["system"] == "projective ceiling"
    assert report["all"][-1]["directed"] == 80
    for content, _ in NOT_GOLD.values():
        out = cli("parse", "model", save("a.conllu", content), flags[1]).out
        status, _, err = cli(
            "evaluate", "a.conllu", save("out", out), "--protocol=attachment"
        )
        assert (status, "a.conllu:1: " in err) == (2, True)


def test_escaped_brackets_and_straight_quotes_parse_as_the_plain_ones(cli, model):
    if model.name == "universal":
        pytest.skip("it reads no plain text")
    aside = "(PRN (-LRB- -LRB-) (NP (DT a) (NN hunter)) (-RRB- -RRB-))"
    trees = OWLS + OWLS.replace("owls))", f"owls) {aside})")
    induced = ["--tags=induced"] if hasattr(model.config, "tags") else []
    marks = ["--marks=unicode"] if hasattr(model.config, "marks") else []
    assert fit(cli, model, save("a.ptb", trees * 3), *induced, *marks).status == 0

    def parsed(*lines):
        found, err = parse(cli, "a.txt", "\n".join(lines), "--format=text", model="new")
        return [(each.tree, each.tags) for each in found], err

    line = "the owls {} a hunter {} feed the wren ."
    pairs = "( )", "-LRB- -RRB-", "*LRB* *RRB*", "LBKT RBKT"
    (plain, *escaped), err = parsed(*(line.format(*each.split()) for each in pairs))
    assert escaped == [plain] * 3 and "by their spelling" not in err
    if models.has(model.name, "SUPERVISED"):
        return
    line = "the {} wren feed a {} hunter ."
    (curly, straight, clitic), _ = parsed(
        line.format(*"‘’"), line.format(*"''"), "feed the wren 's hunter ."
    )
    assert straight == curly
    if model.name == "distilled":
        assert (2, 5) in [phrase[1:3] for phrase in straight[0]]
        assert all(phrase.start != 3 for phrase in clitic[0])
