from xml.etree import ElementTree

import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import Phrase, Sentence, tables
from tests.models import quick

WORDS = ("<b>", "R&D", "$5_%", "[a,b=c]", "\\input{x}", "猫")
TREE = Sentence(WORDS, tree=(Phrase("S", 0, 6), Phrase("N&P", 0, 2)))
ARCS = Sentence(WORDS, heads=(1, -1, 4, 1, 1, 3), edges=("a<b", *["x&y"] * 5))


@pytest.mark.parametrize("sentence", [TREE, ARCS])
def test_words_stay_text_in_a_notebook(sentence):
    texts = ElementTree.fromstring(sentence._repr_svg_()).findall(".//{*}text")
    assert {*WORDS, "N&P" if sentence.tree else "a<b"} <= {each.text for each in texts}
    assert Sentence(WORDS)._repr_svg_() is None


@pytest.mark.parametrize("odd", ["\ufffe", "\uffff", "\ud800", "\x0b"])
def test_what_xml_cannot_hold_is_spelled_out(odd):
    words = f"a{odd}", "b"
    tree = Sentence(words, words, tree=(Phrase(f"S{odd}", 0, 2),))
    picture, shown = sj.draw(tree, gold=tree, marginals=np.eye(2)), ascii(odd)[1:-1]
    texts = list(ElementTree.fromstring(picture._repr_svg_()).itertext())
    assert {f"a{shown}", f"S{shown}"} <= set(texts)
    html = tables.Table(odd, words, [words])._repr_html_()
    assert odd not in picture.to_latex() + str(picture) + html


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--gold_format=brackets"], "no effect without --gold"),
        (["--gold_encoding=latin-1"], "no effect without --gold"),
        (["--marginals", "--out=a.tex"], "LaTeX gets no --marginals"),
        (["--gold=trees.txt"], "give --gold_format=brackets"),
    ],
)
def test_a_refusal_names_the_flag_at_fault(cli, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    for name in "trees.ptb", "trees.txt":
        (tmp_path / name).write_text("(S (NNS owls) (VBP hunt))")
    result = cli("draw", "trees.ptb", *flags)
    assert result.status == 2 and message in result.err
    assert (
        "Gold" in cli("draw", "trees.txt", "--gold=trees.txt", "--format=brackets").out
    )


def test_latex_has_every_phrase_and_arc_and_no_users_command(tmp_path):
    sj.draw(TREE, tmp_path / "a.tex")
    forest, arcs = (tmp_path / "a.tex").read_text(), sj.draw(ARCS).to_latex()
    assert r"[{S} [{N\&P} [{\textless{}b\textgreater{}}, tier=word] [{R\&D}," in forest
    assert (arcs.count(r"\depedge"), arcs.count(r"\deproot")) == (5, 1)
    assert r"]{5}{3}{" in arcs and arcs.count(r"\&") == 5
    assert r"\input" not in forest + arcs


def test_a_long_tree_fits_the_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    words = tuple(f"word{i}" for i in range(30))
    tree = tuple(Phrase("X", i, 30) for i in range(29))
    lines = str(sj.draw(Sentence(words, ("NN",) * 30, tree=tree))).splitlines()
    assert max(map(tables.width, lines)) <= 80
    assert tuple(line.split()[-1] for line in lines if "NN" in line) == words


def test_conllu_is_drawn_as_arcs(cli, tmp_path):
    sj.write([ARCS], tmp_path / "a.conllu")
    lines = cli("draw", tmp_path / "a.conllu").out.strip("\n").splitlines()
    assert [line.split(">", 1)[1].split()[0] for line in lines] == list(WORDS)
    assert lines[1].startswith("──")


@pytest.mark.xdist_group("ccm")
def test_the_heat_map_has_each_span_at_its_first_and_last_word():
    model, sentence = quick.fitted("ccm"), quick.DEV[0]
    (chart,) = sj.marginals(model, [sentence])
    values = sj.draw(sentence, model=model, marginals=True).heat_map.values
    assert values[1, 3] == chart[1, 2] and np.isnan(values[3, 1])
    with pytest.raises(sj.InputError, match="--model"):
        sj.draw(sentence, marginals=True)


@pytest.mark.xdist_group("ccm")
def test_inspect_shows_induced_classes_by_their_words(cli, tmp_path):
    text = [Sentence(each.words) for each in quick.TRAIN]
    sj.save(sj.fit(sj.ccm.Config(iterations=1), text), tmp_path / "m")
    out = cli("inspect", tmp_path / "m").out
    (name,) = (
        line.split()[0] for line in out.splitlines() if line.split()[1:2] == ["the"]
    )
    assert f"{name}:the" in out


@pytest.mark.parametrize("span", [(1, 1), (2, 3), (-1, 2)])
def test_a_phrase_outside_the_words_is_refused(span):
    with pytest.raises(sj.InputError, match="empty, or lies past"):
        str(sj.draw(sj.Sentence(("a", "b"), tree=(sj.Phrase("X", *span),))))


def test_a_sentence_too_long_to_picture_is_refused():
    with pytest.raises(sj.InputError, match="past the limit of 2,000"):
        sj.draw(sj.Sentence(("a",) * 2001, heads=(-1, *range(2000))))
