import random

import nltk
import pytest

import spectral_jax as sj
from spectral_jax.corpus import brackets, heads
from tests.oracles import crossing as oracle

EXPORT = """\
%% word tag morph edge parent
#FORMAT 3
#BOT ORIGIN
1 a made-up newspaper
#EOT ORIGIN
#BOS 1 0 0 1 %% a comment
Darüber     PROAV  --        MO  500
muss        VMFIN  3.Sg      HD  501  %% another
(           $(     --        --  0
man         PIS    Nom(Sg)   SB  501  SB 500
nachdenken  VVINF  --        HD  500
.           $.     --        --  0
#500        VP     --        OC  501
#501        S      --        --  0
#EOS 1
"""
XML = """\
<?xml version="1.0" encoding="ISO-8859-1"?>
<corpus><body>
<s id="s1"><graph root="s1_VROOT"><terminals>
<t id="1" word="&#214;l" pos="NN"/><t id="2" word="fließt" pos="VVFIN"/>
</terminals><nonterminals>
<nt id="500" cat="S"><edge label="SB" idref="1"/><edge label="HD" idref="2"/></nt>
<nt id="s1_VROOT" cat="VROOT"><edge label="--" idref="500"/></nt>
</nonterminals></graph></s>
</body></corpus>
"""


def read(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_text(text, encoding)
    return sj.read(tmp_path / name, encoding=encoding)


def test_a_fronted_modifier_leaves_its_verb_phrase(tmp_path):
    (sentence,) = read(tmp_path, "a.export", EXPORT)
    assert brackets.write(sentence) == (
        "(VROOT (S (PROAV Darüber) (VMFIN muss) ($-LRB- -LRB-) (PIS man) "
        "(VP-OC (VVINF nachdenken))) ($. .))\n"
    )
    assert sentence.edges == ("MO", "HD", "--", "SB", "HD", "--")
    assert heads.add([sentence])[0].heads == (1, -1, 3, 1, 1, 1)


def test_edge_labels_give_heads_whatever_the_tags(tmp_path):
    text = "#BOS 1\nNew York\tx\teigen\t--\tsu\t500\nslaapt\tx\tww\t--\thd\t500\n"
    sentences = read(tmp_path, "a.export", text + "#500\t--\tSMAIN\t--\t--\t0\n#EOS 1")
    assert sentences[0].words == ("New York", "slaapt")
    assert heads.add(sentences)[0].heads == (1, -1)


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_tiger_has_one_root_and_its_own_characters(tmp_path, encoding):
    (sentence,) = read(tmp_path, "a.xml", XML, encoding)
    assert brackets.write(sentence) == "(VROOT (S (NN Öl) (VVFIN fließt)))\n"
    assert sentence.place.endswith("a.xml:3")


@pytest.mark.parametrize("format", ["export 3", "export 4", "xml"])
def test_random_graphs_resolve_as_by_naive_raising(tmp_path, format):
    draw = random.Random(0)
    graphs = [oracle.random_graph(draw) for _ in range(300)]
    if format == "xml":
        text = "".join(oracle.xml(*graph) for graph in graphs)
        sentences = read(tmp_path, "a.xml", f"<corpus><body>{text}</body></corpus>")
    else:
        text = "".join(oracle.export(*each, format == "export 4") for each in graphs)
        sentences = read(tmp_path, "a.export", text)
    lines = brackets.write(sentences).splitlines()
    for (tokens, phrases), sentence, line in zip(graphs, sentences, lines, strict=True):
        words = [token.word for token in tokens]
        assert nltk.Tree.fromstring(line).leaves() == words
        found = {phrase[:3] for phrase in sentence.tree[1:]}
        assert found == oracle.raised_spans(tokens, phrases)


def test_a_very_deep_graph_is_read(tmp_path):
    chain = "".join(f"#{i} NP -- NK {i + 1}\n" for i in range(500, 1700))
    text = f"#BOS 1\nÖl NN -- NK 500\n{chain}#1700 S -- -- 0\n#EOS 1\n"
    assert len(read(tmp_path, "a.export", text)[0].tree) == 1202


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("#EOS 1\n", "", ":6: .* lacks its #EOS"),
        ("#EOS 1\n", "#BOS 2\n#EOS 2\n", ":6: .* lacks its #EOS"),
        ("#EOT ORIGIN\n", "", ":3: .* lacks its #EOT"),
        ("#FORMAT 3", "(S (NN Öl))", ":2: expected #BOS"),
        ("VVINF  --", "VVINF", ":11: expected 5 columns"),
        ("OC  501", "OC  502", ":6: .* no node #502"),
        ("S      --        --  0", "S -- -- 500", ":6: .* cycle"),
        ("#EOS", "#502 NP -- -- 0\n#EOS", ":15: this phrase has no child"),
        ("#501 ", "#500 ", ":14: expected a new phrase"),
    ],
)
def test_damaged_export_is_named(tmp_path, old, new, message):
    with pytest.raises(sj.InputError, match=message):
        read(tmp_path, "a.export", EXPORT.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</body></corpus>", "", "not whole, valid XML"),
        ("&#214;", "&Ouml;", ":4: .*undefined entity"),
        ("corpus>", "html>", ":2: TIGER-XML begins with"),
        ('word="fließt"', "", ":4: <t> has no 'word'"),
        ('idref="2"', 'idref="9"', ":3: .* no node 9"),
        ('idref="2"', 'idref="1"', ":6: a second <edge>"),
        ('<t id="2"', '<t id="1"', ":4: a second <t>"),
        ("<body>", '<body><t word="a"/>', ":2: this <t> is outside any <s>"),
        ("<nonterminals>", "<nonterminals><s/>", ":5: this <s> is inside another"),
        ("terminals>", "words>", ":3: no <terminals>"),
        ("<body>", '<body><subcorpus external="more.xml"/>', "not followed"),
    ],
)
def test_damaged_xml_is_named(tmp_path, old, new, message):
    with pytest.raises(sj.InputError, match=message):
        read(tmp_path, "a.xml", XML.replace(old, new))


@pytest.mark.parametrize(
    "doctype",
    [
        '[<!ENTITY a "Öl"><!ENTITY e "&a;&a;">]',
        '[<!ENTITY e SYSTEM "e">]',
        'SYSTEM "e"',
    ],
)
def test_entities_are_neither_expanded_nor_fetched(tmp_path, doctype):
    (tmp_path / "e").write_text('<!ENTITY e "x">')
    text = XML.replace("<corpus>", f"<!DOCTYPE corpus {doctype}><corpus>")
    with pytest.raises(sj.InputError, match=":2: a DOCTYPE"):
        read(tmp_path, "a.xml", text.replace("&#214;", "&e;"))


def test_tiger_sample_equals_its_bracketed_copy(corpora):
    sample = sj.read(corpora / "formats/tiger.pcc.xml")
    copy = sj.read(corpora / "pcc-de/train.ptb")[: len(sample)]
    assert len(sample) > 10
    assert [each.tree for each in sample] == [each.tree for each in copy]
