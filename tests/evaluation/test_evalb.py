import json
import random

import pytest

import spectral_jax as sj
from spectral_jax.evaluation import prm
from tests.oracles import brackets as oracle

GOLD = "(S (NP (DT the) (NN owl)) (VP (VBD flew) (PRT (RP off))) (. .))"


@pytest.fixture
def evaluate(tmp_path, read):
    def run(gold, predicted, settings=None, **options):
        if settings is not None:
            (tmp_path / "own.prm").write_text(settings)
            options["prm"] = str(tmp_path / "own.prm")
        return sj.evaluate(read(gold), read(predicted, "b.ptb"), "evalb", **options)

    return run


@pytest.mark.parametrize(
    ("predicted", "precision", "recall"),
    [
        (GOLD.replace("PRT", "ADVP").replace("NP", "NP-SBJ=2"), 100, 100),
        (f"(TOP {GOLD})", 100, 100),
        (f"(ROOT {GOLD})", 100, 100),
        (f"(S {GOLD})", 80, 100),
        (GOLD.replace("NP", "PP"), 75, 75),
        (GOLD.replace(")) (. .)", ") (X (. .)))"), 100, 100),
        ("(S (DT the) (NN owl) (VBD flew) (RP off) (. .))", 100, 25),
        ("(X (DT the) (NN owl) (VBD flew) (RP off) (. .))", 0, 0),
    ],
)
def test_brackets_are_a_labelled_multiset_without_punctuation(
    evaluate, predicted, precision, recall
):
    report = evaluate(GOLD, predicted)
    assert report.score(metric="precision") == precision
    assert report.score(metric="recall") == recall


@pytest.mark.parametrize("gold", ["(TOP {})", "(ROOT {})", "( {})", "{}"])
def test_the_predictions_wrapper_matters_only_with_a_parameter_file(evaluate, gold):
    both = [GOLD, GOLD.replace("NP", "PP")]

    def scored(wrapper, settings=None):
        predicted = "\n".join(map(wrapper.format, both))
        return evaluate(f"{gold.format(GOLD)}\n" * 2, predicted, settings).scores[-3]

    assert scored(gold).metrics["complete_match"] == 50
    for wrapper in "(TOP {})", "(ROOT {})", "(VROOT {})", "( {})", "{}":
        assert scored(wrapper) == scored(gold)
    assert scored("(VROOT {})", "DELETE_LABEL TOP").metrics["complete_match"] == 0


def test_the_other_figures_of_the_summary(evaluate):
    crossed = "(ROOT (S (DT the) (NP (NN owl) (NN flew)) (RP off) (. .)))"
    report = evaluate(f"(ROOT {GOLD})\n{GOLD}", f"{crossed}\n{GOLD}")
    assert report.scores[-3].metrics == pytest.approx(
        {
            "f1": 100 * 2 * 6 / (9 + 7),
            "precision": 100 * 6 / 7,
            "recall": 100 * 6 / 9,
            "f1_without_wrapper": 100 * 2 * 5 / (8 + 6),
            "complete_match": 50,
            "average_crossing": 0.5,
            "no_crossing": 50,
            "two_or_less_crossing": 100,
            "tagging_accuracy": 100 * 7 / 8,
        }
    )
    assert report.details["NP"] == {"phrases": 2, "precision": 50, "recall": 50}
    assert [score.max_length for score in report.scores[::3]] == [40, None]


def test_lengths_count_punctuation(evaluate):
    both = f"{GOLD}\n(NP (NN owl))"
    report = evaluate(both, both, max_length=[4, 5])
    assert [score.sentences for score in report.scores[::3]] == [1, 2]


def test_by_default_no_mistake_takes_a_sentence_out_of_the_test(evaluate):
    assert evaluate(GOLD, GOLD.replace("(. .)", "(NN .)")).score() == 100
    with pytest.raises(sj.InputError, match="token 2 is 'cat'"):
        evaluate(GOLD, GOLD.replace("owl", "cat"))


def test_a_parameter_file_brings_errors_skips_and_fragments(evaluate):
    fragments = "(NP (DT the) (NN owl)) (VBD flew) (RP off) (. .)"
    lines = [GOLD.replace("(. .)", "(NN .)"), "", fragments, GOLD.replace("the", "The")]
    report = evaluate(
        f"{GOLD}\n" * 4, "\n".join(lines), "DELETE_LABEL .\nEQ_WORD the The"
    )
    assert list(report.counts.values()) == [4, 1, 1, 2]
    assert (report.score(metric="precision"), report.score(metric="recall")) == (
        100,
        62.5,
    )


def test_too_many_errors_and_missing_lines_are_refused(evaluate):
    with pytest.raises(sj.InputError, match=r"b.ptb:1: .*MAX_ERROR"):
        evaluate(f"{GOLD}\n" * 2, f"{GOLD}\n".replace("owl", "cat") * 2, "MAX_ERROR 0")
    with pytest.raises(sj.InputError, match="no counterpart"):
        evaluate(f"{GOLD}\n" * 2, GOLD, "")


def test_unlabelled_scoring_and_quotes(evaluate):
    gold, predicted = (
        "(NP (NP (NNS owls) (POS ')) (NN barn))",
        "(X (X (NNS owls) ('' ')) (NN barn))",
    )
    settings = "LABELED 0\nDELETE_LABEL ''\nQUOTE_LABEL ''\nQUOTE_LABEL POS"
    assert evaluate(gold, predicted, settings).score() == 100


@pytest.mark.parametrize("pairs", [[], ["AB"], ["AB", "BC"], ["AB", "BC", "CA"]])
def test_matches_and_crossings_equal_those_of_a_bracket_by_bracket_search(
    tmp_path, pairs
):
    draw, path = random.Random(0), tmp_path / "own.prm"
    path.write_text("".join(f"EQ_LABEL {a} {b}\n" for a, b in pairs))
    lengths = [draw.randint(1, 20) for _ in range(150)]
    gold, guess = ([oracle.grow(draw, n) for n in lengths] for _ in range(2))
    report = sj.evaluate(gold, guess, "evalb", prm=str(path))
    trees = [(a.tree, b.tree) for a, b in zip(gold, guess)]
    matched = sum(oracle.matched(*each, pairs) for each in trees)
    crossing = sum(oracle.crossing(*each) for each in trees)
    recall = 100 * matched / sum(len(each.tree) for each in gold)
    assert report.score(metric="recall") == pytest.approx(recall)
    assert report.score(metric="average_crossing") == pytest.approx(crossing / 150)


def test_a_tree_of_twelve_thousand_words_is_scored(evaluate):
    tree = "(S (NN owl) " * 11_999 + "(NN owl)" + ")" * 11_999
    report = evaluate(tree, tree)
    assert report.score() == report.score(system="right-branching") == 100
    assert report.score(None, "left-branching", "average_crossing") == 11_998


def test_features_in_tags_and_labels_are_cut(evaluate):
    decorated = GOLD.replace("(. ", "(.##lem=--## ").replace("(NP", "(NP##case=nom##")
    report = evaluate(decorated, GOLD.replace(")) (. .)", ") (. .))"))
    assert report.score() == report.score(metric="tagging_accuracy") == 100


@pytest.mark.parametrize("line", ["CUTOFF_LEN forty", "EQ_LABEL ADVP", "DELETE TOP"])
def test_a_bad_parameter_line_is_named(evaluate, line):
    with pytest.raises(sj.InputError, match=r"own\.prm:2: not an EVALB setting"):
        evaluate(GOLD, GOLD, f"# A comment\n{line}")


def test_the_defaults_are_those_of_collins_prm(corpora):
    assert prm.read(str(corpora / "formats/evalb/COLLINS.prm")) == prm.COLLINS


def test_evalbs_own_sample_gives_its_numbers(corpora, cli):
    sample = corpora / "formats/evalb/sample"
    flags = "--protocol=evalb", f"--prm={sample}.prm", "--format=brackets", "--json"
    report = json.loads(cli("evaluate", f"{sample}.gld", f"{sample}.tst", *flags).out)
    assert list(report["counts"].values()) == [24, 5, 2, 17]
    names = "recall precision complete_match average_crossing no_crossing"
    names += " two_or_less_crossing tagging_accuracy"
    summaries = sample.with_suffix(".rsl").read_text().split("\n-- ")[:0:-1]
    for score, summary in zip(report["scores"][::3], summaries, strict=True):
        expected = [
            float(line.split("=")[1]) for line in summary.strip().splitlines()[5:]
        ]
        assert [round(score[name], 2) for name in names.split()] == expected
