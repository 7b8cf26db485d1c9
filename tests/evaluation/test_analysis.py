import csv
import html.parser
import json

import pytest

import spectral_jax as sj
from spectral_jax.evaluation.analysis import Error

GOLD = """\
(S (UH Hush) (. !))
(S (NP (DT the) (NN owl)) (VP (VBZ sees) (NP (DT a) (NN mouse))) (. .))
(S (NP (DT a) (NN hen)) (, ,) (VP (VBZ naps)))
(S (NP (DT a) (NN fox)) (VP (VBZ naps)))
"""
GUESS = """\
(S (UH Hush) (. !))
(S (DT the) (NP (NN owl) (VBZ sees)) (NP (DT a) (NN mouse)) (. .))
(S (DT a) (NP (NN hen) (, ,) (VBZ naps)))
(S (NP (DT a) (NN fox)) (VP (VBZ naps)))
"""
ODD = "=<b>$x_1$&amp;\\emph{%}\x1b"


@pytest.fixture
def paths(tmp_path):
    (tmp_path / "gold.ptb").write_text(GOLD)
    (tmp_path / "guess.ptb").write_text(GUESS)
    return tmp_path / "gold.ptb", tmp_path / "guess.ptb"


def test_errors_worked_by_hand(read):
    found = sj.analyse(read(GOLD), read(GUESS))
    assert found.wrong == [Error("NN VBZ", 2, "owl sees", 2)]
    assert found.missed == [
        Error("DT NN", 2, "the owl", 2),
        Error("VBZ DT NN", 1, "sees a mouse", 2),
    ]
    assert [each[:4] for each in found.worst] == [
        (3, 3, 50, 2),
        (2, 5, pytest.approx(400 / 7), 3),
    ]
    assert found.by_length["3-5"]["predicted"] == pytest.approx(100 * 10 / 15)
    assert {width: list(row.values()) for width, row in found.by_width.items()} == {
        "2": [4, 4, 50, 50, 50],
        "3": [3, 2, 100, pytest.approx(200 / 3), 80],
        "5": [1, 1, 100, 100, 100],
    }
    short = sj.analyse(read(GOLD), read(GUESS), max_length=3, top=1)
    assert short.missed == [Error("DT NN", 1, "a hen", 3)]


def test_labels_and_arcs_tell_errors_under_their_protocols(read):
    labelled = sj.analyse(read(GOLD), read(GUESS), "evalb")
    assert labelled.wrong == [Error("NP: NN VBZ", 2, "owl sees", 2)]
    gold = sj.Sentence(("a", "hen", "naps"), ("DT", "NN", "VBZ"), heads=(1, 2, -1))
    arcs = sj.analyse([gold], [gold.with_parse(heads=(-1, 2, 0))], "attachment")
    assert [each[::2] for each in arcs.wrong + arcs.missed] == [
        ("root: DT", "root: a"),
        ("DT -> VBZ", "a -> naps"),
        ("DT <- NN", "a <- hen"),
        ("root: VBZ", "root: naps"),
    ]
    assert [row["recall"] for row in arcs.by_width.values()] == [0, 50, 0]
    assert arcs.worst[0].errors == 2


@pytest.mark.parametrize("protocol", ["klein", "kim", "li", "evalb", "attachment"])
def test_the_rows_of_sentences_add_up_to_the_report(cli, paths, tmp_path, protocol):
    out = tmp_path / "counts.tsv"
    flags = f"--protocol={protocol}", f"--per_sentence={out}", "--errors", "--json"
    result = json.loads(cli("evaluate", *paths, *flags).out)
    with out.open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    metric, whole = ("directed", "arcs") if "arcs" in rows[0] else ("recall", "gold")
    matched, gold = (sum(int(row[key]) for row in rows) for key in ("matched", whole))
    assert 100 * matched / gold == pytest.approx(result["scores"][0][metric])
    assert (rows[-1]["sentence"], rows[-1]["text"]) == ("4", "a fox naps")
    worst = result["errors"]["worst"][0]
    drawn = cli("draw", paths[1], f"--sentence={worst['sentence']}").out
    assert all(word in drawn for word in worst["text"].split())


def test_the_plot_shows_both_panels_and_a_perfect_parse_has_no_lists(cli, paths):
    picture = paths[0].with_suffix(".svg")
    result = cli("evaluate", paths[0], paths[0], "--errors", f"--plot={picture}")
    assert "by span width" in result.out and "Worst" not in result.out
    for text in "Sentence length", "Span width", "right-branching":
        assert text in picture.read_text()


@pytest.mark.parametrize(
    "flags",
    [
        ["--per_sentence=gold.ptb"],
        ["--per_sentence=missing/counts.tsv"],
        ["--per_sentence=both.svg", "--plot=both.svg"],
        ["--per_sentence=counts.tsv", "--plot=picture.doc"],
        ["--errors", "--top=0"],
    ],
)
def test_a_bad_output_gets_one_line_and_writes_nothing(cli, paths, monkeypatch, flags):
    monkeypatch.chdir(paths[0].parent)
    status, out, err = cli("evaluate", *paths, *flags)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert sorted(paths[0].parent.iterdir()) == list(paths)
    assert paths[0].read_text() == GOLD


@pytest.mark.parametrize(
    "flags",
    [
        ["--top=3"],
        ["--prm=own.prm"],
        ["--head_rules=penn"],
        ["--tag_map=own.map", "--prm=own.prm", "--protocol=evalb"],
    ],
)
def test_a_flag_that_cannot_act_is_refused(cli, paths, flags):
    status, out, err = cli("evaluate", *paths, *flags)
    assert (status, out) == (2, "")
    assert f"{flags[0].partition('=')[0]} has no effect" in err


def test_a_fault_in_the_prediction_advises_the_flag_that_helps(cli, paths):
    paths[1].write_bytes(GUESS.encode("utf-16-le"))
    assert "its --predicted_encoding" in cli("evaluate", *paths).err
    assert cli("evaluate", *paths, "--predicted_encoding=utf-16-le").status == 0


def test_words_labels_and_names_stay_text(read):
    gold = read(f"(S (N{ODD} (DT {ODD}) (NN b)) (NN c) (. .))" * 2)
    guess = read(f"(S (DT {ODD}) (X (NN b) (NN c)) (. .))" * 2)
    found, shown = sj.analyse(gold, guess), ODD.replace("\x1b", r"\x1b")
    assert found.to_tsv().splitlines()[1].endswith(f"\t'{shown} b c .")
    for result in found, sj.compare(gold, {ODD: gold, "other": guess}):
        texts, parser = [], html.parser.HTMLParser()
        parser.handle_data = texts.append
        parser.feed(result._repr_html_())
        assert any(text.startswith(shown) for text in texts)
        latex = r"=\textless{}b\textgreater{}\$x\_1\$\&amp;\textbackslash{}emph\{\%\}"
        assert latex in result.to_latex()


def test_tables_as_booktabs(cli, paths):
    scores = cli("evaluate", *paths, "--latex").out
    report = sj.evaluate(*map(sj.read, paths))
    assert scores == report.to_latex() and report._repr_html_().count("<table>") == 3
    assert scores.count(r"\toprule") == scores.count(r"\bottomrule") == 3
    assert "predicted & 66.7 (" in scores and r"\hline" not in scores
    assert "& $-$33.33 &" in cli("compare", *paths, paths[0], "--latex").out
