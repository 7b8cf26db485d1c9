import io
import random

import nltk
import pytest

import spectral_jax as sj
from spectral_jax.corpus import files, head_rules, heads
from tests.oracles import attachment as oracle


def trees(text):
    return files.read(io.StringIO(text), "brackets")


@pytest.mark.parametrize(
    ("rules", "label", "children", "expected"),
    [
        ("penn", "NP", "DT NN NNS", 2),
        ("penn", "NP", "NNP POS", 1),
        ("penn", "NP", "NP PP NP", 0),
        ("penn", "NP", "DT JJ", 1),
        ("penn", "NP", "NN CC NN", 0),
        ("penn", "NP", "NN , CC NN", 0),
        ("penn", "NP", "DT NML", 1),
        ("penn", "VP", "MD RB VP", 0),
        ("penn", "VP", "VBZ TO VP", 1),
        ("penn", "S", "NP VP .", 1),
        ("penn", "PP", "IN IN NP", 1),
        ("penn", "FRAG", "ADJP NP .", 1),
        ("penn", "CAPTION", "`` NP PP", 1),
        ("penn", "PRN", ", ,", 0),
        ("penn-determiner", "NP", "PDT DT JJ NN", 1),
        ("penn-determiner", "NP", "JJ NN", 1),
        ("ctb", "IP", "NP VP PU", 1),
        ("ctb", "VP", "ADVP VV NP", 1),
        ("ctb", "CP", "IP DEC", 1),
        ("ctb", "NP", "DNP NP NP", 2),
        ("ctb", "UCP", "NP IP PU", 1),
        ("negra", "S", "KOUS NP VP VAFIN", 3),
        ("negra", "PP", "APPR ART NN", 0),
        ("negra", "CNP", "KON NN KON NN", 1),
    ],
)
def test_head_child(rules, label, children, expected):
    assert head_rules.head_child(label, children.split(), rules=rules) == expected


def test_german_edges_outrank_labels():
    def head(label, children, edges):
        return head_rules.head_child(label, children, rules="negra", edges=edges)

    assert head("S", ["VVFIN", "ADV"], ["MO", "HD"]) == 1
    assert head("NP", ["ART", "NE", "NP"], ["", "", "AG"]) == 1
    assert head("NP", ["ART", "NE", "NP"], ["", "", "NK"]) == 2
    assert head("S", ["ADV", "VP"], ["", "OC"]) == 1


def test_unknown_rules_are_refused():
    with pytest.raises(sj.InputError, match="choose from penn"):
        head_rules.head_child("NP", ["NN"], rules="tiger")


@pytest.mark.parametrize(
    ("text", "rules", "expected"),
    [
        (
            "(S (NP-SBJ (DT The) (NN owl)) (VP (VBZ sees) (NP (NNS mice))) (. .))",
            None,
            (1, 2, -1, 2, 2),
        ),
        (
            "(S (NP (DT The) (NN owl)) (VP (VBZ sees) (NP (NNS mice))))",
            "penn-determiner",
            (2, 0, -1, 2),
        ),
        ("(NP (PRN (-LRB- -LRB-)) ($ $) (CD 4))", None, (2, 2, -1)),
        ("(IP (NP (PN 他)) (VP (VV 看) (AS 了) (NP (NR 北京))))", None, (1, -1, 1, 1)),
        (
            "(VROOT (S (NP-SB (ART Die) (NE Uta) (NP-AG (ART des) (NN Doms)))"
            " (VVFIN lacht)) ($. .))",
            None,
            (1, 4, 3, 1, -1, 4),
        ),
    ],
)
def test_rules_follow_the_tags(text, rules, expected):
    assert heads.add(trees(text), rules)[0].heads == expected


def test_heads_equal_those_of_a_recursive_walk():
    draw = random.Random(0)

    def grow(depth):
        if depth == 0 or (depth < 4 and draw.random() < 0.4):
            return f"({draw.choice(['DT', 'NN', 'VBZ', 'IN', 'CC', 'JJ'])} w)"
        children = " ".join(grow(depth - 1) for _ in range(draw.randint(1, 4)))
        return f"({draw.choice(['S', 'NP', 'VP', 'PP', 'FRAG'])} {children})"

    texts = [grow(4) for _ in range(100)]
    for text, headed in zip(texts, heads.add(trees(" ".join(texts))), strict=True):
        expected = oracle.percolate(nltk.Tree.fromstring(text), head_rules.head_child)
        assert headed.heads == expected


def test_a_very_deep_tree_has_heads():
    text = "(VP (VB go) " * 1200 + ")" * 1200
    assert heads.add(trees(text))[0].heads == tuple(range(-1, 1199))


def test_other_tag_sets_need_a_choice_of_rules():
    with pytest.raises(sj.InputError, match=r"<stream>:1: .*--head_rules"):
        heads.add(trees("(IP-MAT (N-N ugla) (VBPI sefur))"))


def test_sentences_without_a_tagged_tree_stay_as_they_are():
    (tree,) = trees("(S (NP (NNS owls)) (VP (VBP hunt)))")
    parsed = sj.Sentence(("a", "b"), heads=(-1, 0), edges=("root", "dep"))
    given = [sj.Sentence(()), parsed, tree, sj.Sentence(("c",))]
    given_heads = [each.heads for each in heads.add(given)]
    assert given_heads == [None, (-1, 0), (1, -1), None]
    assert heads.add(given)[1] == parsed


def test_crossing_phrases_are_refused():
    tree = sj.Phrase("NP", 0, 2), sj.Phrase("VP", 1, 3)
    with pytest.raises(sj.InputError, match="phrases cross"):
        heads.add([sj.Sentence(("a", "b", "c"), ("NN",) * 3, tree=tree)])
