import itertools
import json

import nltk
import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import InputError, Phrase
from spectral_jax.corpus import brackets, sample
from spectral_jax.evaluation import protocols, unlabelled
from tests.oracles import topologies
from tests.oracles import tree_metric as oracle

GOLD = """
(S (NP (DT a) (JJ grey) (NN owl)) (VP (VBZ hunts) (NP (DT the) (NNS mice))) (. .))
(S (VP (VB Feed) (NNS owls)))
(NP (DT a) (JJ grey) (NN owl))
(S (UH Hush) (. !))
(S (. ?) (. !))
"""
GUESS = """
(X (X (DT a) (X (JJ grey) (NN owl))) (X (X (VBZ hunts) (DT the)) (NNS mice) (. .)))
(X (VB Feed) (NNS owls))
(X (DT a) (X (JJ grey) (NN owl)))
(X (UH Hush) (. !))
(X (. ?) (. !))
"""


def test_scores_worked_by_hand(read):
    # Without the sentence: 2 of 4 proposed and 3 gold spans; none; 0 of 1 and 0.
    klein = sj.evaluate(read(GOLD), read(GUESS))
    assert klein.score(metric="precision") == pytest.approx(100 * 5 / 8)
    assert klein.score(metric="recall") == pytest.approx(100 * 5 / 6)
    assert klein.score() == pytest.approx(100 * 10 / 14)
    assert klein.score(system="upper bound") == pytest.approx(100 * 12 / 14)
    assert klein.counts["unscored_for_under_two_words"] == 2
    assert klein.details["NP"]["phrases"] == 2
    assert klein.details["NP"]["recall: predicted"] == 50
    kim = sj.evaluate(read(GOLD), read(GUESS), "kim", (3, 40))
    assert kim.score(40) == pytest.approx(100 * (4 / 7 + 1 + 0) / 3)
    assert kim.score(40, metric="corpus_f1") == pytest.approx(100 * 4 / 8)
    assert kim.score(3) == 50


def nltk_spans(sentence):
    tree = nltk.Tree.fromstring(brackets.write(sentence))
    words = [p for p in tree.treepositions("leaves") if tree[p] not in ",."]
    runs = [
        [i for i, word in enumerate(words) if word[: len(node)] == node]
        for node in tree.treepositions()
    ]
    return {(run[0], run[-1]) for run in runs if len(run) > 1}


def test_a_baseline_scores_as_its_trees_do_under_an_independent_scorer():
    gold = sample.treebank(200)
    right = [
        each.with_parse(tuple(Phrase("X", i, n) for i in range(n - 1)))
        for each in gold
        for n in [len(each.words)]
    ]
    pairs = [(nltk_spans(a), nltk_spans(b)) for a, b in zip(gold, right)]
    f1 = (
        200 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)
    )
    report = sj.evaluate(gold, right)
    assert report.score() == report.score(system="right-branching") == pytest.approx(f1)
    low, high = report.scores[0].interval
    assert low < report.score(10) < high < low + 15
    assert json.loads(json.dumps(report.to_json()))["scores"][0]["max_length"] == 10


def test_the_random_baseline_is_the_mean_over_all_trees():
    trees = [oracle.spans(tree) for tree in topologies.binary_trees(0, 6)]
    for span in itertools.combinations(range(7), 2):
        expected = np.mean([span in tree for tree in trees])
        chance = unlabelled.random_chance(np.diff(span), np.array([6]))
        assert chance == pytest.approx([expected])


@pytest.mark.parametrize("protocol", ["klein", "kim"])
@pytest.mark.parametrize("wrapper", ["", "TOP", "ROOT"])
def test_root_wrappers_change_nothing(read, protocol, wrapper):
    wrapped = "".join(f"({wrapper} {line})\n" for line in GOLD.strip().splitlines())
    assert sj.evaluate(read(wrapped), read(GUESS), protocol) == sj.evaluate(
        read(GOLD), read(GUESS), protocol
    )


def test_both_trees_are_filtered_by_the_gold_tags(read):
    gold = read("(S (NP (NNS owls) (POS ')) (NN nest) ($ $) ('' '))")
    guess = read("(X (X (_ owls) (_ ')) (X (_ nest) (_ $) (_ ')))")
    assert sj.evaluate(gold, guess).score() == 100


@pytest.mark.parametrize(
    ("guess", "message"),
    [
        (GUESS.replace("(NNS mice)", "(A mi) (B ce)"), ":2: token 6 is 'mi'.*'mice'"),
        (
            GUESS.replace("(NNS owls)", "(NNS owls) (. .)"),
            ":3: token 3 .*sentence's end",
        ),
        (GUESS + "(X (N a))", ":7: .*5 gold and 6 predicted"),
    ],
)
def test_disagreeing_files_fail_at_the_first_difference(read, guess, message):
    with pytest.raises(InputError, match=message):
        sj.evaluate(read(GOLD), read(guess))


def test_nothing_to_score_names_the_filter(read):
    trees = read(GOLD)[:1]
    with pytest.raises(InputError, match="max_length is 4, the shortest has 6"):
        sj.evaluate(trees, trees, max_length=4)
    with pytest.raises(InputError, match="nothing to score"):
        sj.evaluate([], [])


def test_a_filter_that_removes_nothing_is_reported(read):
    trees, notes = read("(S (a b) (c d))"), []
    sj.evaluate(trees, trees, on_step=notes.append)
    assert "--tag_map" in notes[0].message


@pytest.mark.parametrize(
    ("protocol", "shortest"), [("klein", 3), ("kim", 3), ("li", 2), ("evalb", 4)]
)
def test_currency_and_symbols_count_by_protocol(read, protocol, shortest):
    dollars = read("(S (NP ($ $) (CD 4)) (NP (SYM +) (LS a)))")
    assert sj.evaluate(dollars, dollars, protocol, shortest).score() == 100
    with pytest.raises(InputError, match=f"the shortest has {shortest}"):
        sj.evaluate(dollars, dollars, protocol, shortest - 1)


def test_li_gives_full_marks_to_one_and_two_words_and_sums_inner_spans(read):
    short = "(UH Hush) (S (NN a) (NN b))"
    gold = read(short + "(S (NP ($ $) (CD 4)) (NN c)) (S (NN a) (NP (NN b) (NN c)))")
    guess = read(short + "(S ($ $) (NP (CD 4) (NN c))) (S (NN a) (NP (NN b) (NN c)))")
    report = sj.evaluate(gold, guess, "li")
    assert (report.score(), report.score(metric="sentence_f1")) == (50, 75)
    assert report.score(system="random", metric="sentence_f1") == pytest.approx(75)


def test_li_takes_no_symbol_for_a_clause_break(read):
    gold = read("(S (NN a) (VP (VBZ is) (NN b) (SYM :) (NN c) (VBD d)))")
    report = sj.evaluate(gold, gold, "li")
    assert report.score(system="top bracket, then right", metric="recall") == 100


def test_intervals_are_percentiles_of_seeded_resamples_of_the_sentences(read):
    gold, guess = read(GOLD * 34), read(GUESS * 34)
    counts = np.array([(3, 5, 4), (1, 1, 1), (1, 2, 1)] * 34)
    random = np.random.default_rng(4)
    sums = np.array(
        [counts[random.integers(102, size=102)].sum(0) for _ in range(1000)]
    )
    expected = np.percentile(200 * sums[:, 0] / sums[:, 1:].sum(1), [2.5, 97.5])
    assert sj.evaluate(gold, guess, seed=4).scores[0].interval == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("text", "name", "protocol", "message"),
    [
        ("owls hunt\n", "a.txt", "klein", "no tree to score"),
        (GUESS, "a.ptb", "attachment", "neither heads nor"),
        ("(S (NN owls) (. .))", "a.ptb", "kim", "nothing to score"),
    ],
)
def test_gold_that_cannot_be_scored_is_known_beforehand(
    read, text, name, protocol, message
):
    protocols.check_gold(read(GOLD), protocol)
    with pytest.raises(InputError, match=message):
        protocols.check_gold(read(text, name), protocol)


@pytest.mark.parametrize(("tag", "notes"), [(".", 0), ("PU", 1)])
def test_evalb_reports_a_filter_that_removes_nothing(read, tag, notes):
    trees, heard = read(f"(S (NN a) (VV b) ({tag} .))"), []
    sj.evaluate(trees, trees, "evalb", on_step=heard.append)
    assert len(heard) == notes
