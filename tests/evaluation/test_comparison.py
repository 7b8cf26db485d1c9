import doctest
import itertools
import json
import pathlib
import random

import numpy as np
import pytest
import scipy.stats

import spectral_jax as sj
from spectral_jax.corpus import sample
from spectral_jax.evaluation import bootstrap, significance
from spectral_jax.evaluation.counts import Ratio

GOLD = list(sample.treebank(60))


def damaged(share, seed):
    """The gold trees, each inner phrase dropped with probability `share`."""
    draw = random.Random(seed)
    return [
        s.with_parse(s.tree[:2] + tuple(p for p in s.tree[2:] if draw.random() > share))
        for s in GOLD
    ]


def noisy(draw, skill, sizes):
    return Ratio(100.0 * draw.binomial(sizes, skill), sizes)


def test_false_positives_and_missed_intervals_are_as_rare_as_stated():
    draw, tests = np.random.default_rng(0), []
    for seed in range(400):
        sizes, difficulty = draw.integers(2, 30, 100), draw.uniform(0.2, 0.9, 100)
        a, b = ([noisy(draw, difficulty, sizes)] for _ in range(2))
        tests.append(significance.difference(a, b, seed, permutations=199))
    p_values = np.array([test.p_value for test in tests])
    missed = sum(not low <= 0 <= high for _, (low, high), *_ in tests)
    rates = [(p_values <= 0.05).sum(), (p_values <= 0.25).sum(), missed]
    for count, stated in zip(rates, [0.05, 0.25, 0.05]):
        assert scipy.stats.binomtest(count, 400, stated).pvalue > 0.01


def test_the_interval_of_ten_sentences_holds_the_true_score_as_often_as_stated():
    draw, missed = np.random.default_rng(0), 0
    for seed in range(600):
        counts = noisy(draw, draw.beta(3, 2, 10), draw.integers(10, 20, 10))
        ((low, high),) = bootstrap.intervals([counts], seed)
        missed += not low <= 60 <= high
    assert scipy.stats.binomtest(missed, 600, 0.05).pvalue > 0.01


@pytest.mark.parametrize("seeds", [(3, 3), (2, 10)])
def test_seed_p_errs_no_more_often_than_stated(seeds):
    draw, wrong = np.random.default_rng(0), 0
    for _ in range(600):
        a, b = (
            [Ratio(draw.normal(size=1), np.ones(1)) for _ in range(n)] for n in seeds
        )
        wrong += significance._seed_p_value(a, b) < 0.05
    assert wrong <= 0.05 * 600


def test_the_bound_lies_a_little_above_the_sign_tests_p():
    wins = np.arange(100) < 85
    a, b = (Ratio(100.0 * each, np.ones(100)) for each in (wins, ~wins))
    exact = scipy.stats.binomtest(85, 100).pvalue
    assert exact < significance.p_value_bound([a], [b]) < 1000 * exact < 1e-9


def test_the_p_value_is_that_of_all_swaps():
    draw = np.random.default_rng(1)
    a, b = (noisy(draw, skill, draw.integers(2, 9, 9)) for skill in (0.6, 0.4))

    def gap(swaps):
        pairs = [((a, b)[s], (b, a)[s]) for s in swaps]
        scores = [
            sum(pair[side].part[i] for i, pair in enumerate(pairs))
            / sum(pair[side].whole[i] for i, pair in enumerate(pairs))
            for side in (0, 1)
        ]
        return abs(scores[0] - scores[1])

    gaps = np.array(list(map(gap, itertools.product((0, 1), repeat=9))))
    exact = np.mean(gaps >= gaps[0] - 1e-9)
    assert 0.02 < exact < 0.5
    assert significance.difference([a], [b]).p_value == pytest.approx(exact, abs=0.012)


@pytest.mark.parametrize("protocol", ["klein", "kim", "li", "evalb", "attachment"])
def test_differences_and_agreement_follow_from_evaluate(protocol):
    better, worse = damaged(0.1, 0), damaged(0.7, 1)
    result = sj.compare(GOLD, better, worse, better, protocol=protocol)
    scores = [sj.evaluate(GOLD, each, protocol).score() for each in (better, worse)]
    ahead, same, behind = result.comparisons
    assert ahead.difference == -behind.difference == pytest.approx(-np.diff(scores)[0])
    assert 0 < ahead.interval[0] < ahead.difference < ahead.interval[1]
    assert ahead.p_value < 0.001 and ahead.adjusted_p_value == 3 * ahead.p_value
    assert (same.difference, same.interval, same.p_value) == (0, (0, 0), 1)
    against = sj.evaluate(better, worse, protocol)
    expected = against.score(metric="corpus_f1" if protocol == "kim" else None)
    assert (ahead.agreement, same.agreement) == pytest.approx((expected, 100))


def test_a_system_of_several_seeds_scores_their_mean():
    seeds = {"a": [damaged(0.3, s) for s in (0, 1, 2)], "b": [GOLD, damaged(0.9, 3)]}
    result = sj.compare(GOLD, seeds, max_length=(8, 40))
    assert [pair.max_length for pair in result.comparisons] == [8, 40]
    scores = [[sj.evaluate(GOLD, r).score(40) for r in own] for own in seeds.values()]
    for system, own in zip(result.systems[2:], scores, strict=True):
        assert [system.score, *system.runs] == pytest.approx([np.mean(own), *own])
    welch = scipy.stats.ttest_ind(*scores, equal_var=False).pvalue
    assert result.comparisons[1].seed_p_value == pytest.approx(welch)
    assert result.systems[3].self_agreement == pytest.approx(scores[1][1])


def test_the_seed_alone_decides_the_random_choices():
    systems = [damaged(0.3, 0), damaged(0.3, 1)]
    first = sj.compare(GOLD, systems, seed=1)
    assert first == sj.compare(iter(GOLD), *map(iter, systems), seed=1)
    assert first != sj.compare(GOLD, systems, seed=2)


def test_a_parameter_file_leaves_a_sentence_out_for_every_system(tmp_path):
    (path := tmp_path / "own.prm").write_text("")
    failed = [sj.Sentence(("owl",), tree=()), *GOLD[1:]]
    result = sj.compare(GOLD, failed, GOLD, protocol="evalb", prm=str(path))
    (pair,) = result.comparisons
    assert (pair.sentences, pair.difference, pair.agreement) == (59, 0, 100)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([GOLD], "two or more systems, got 0"),
        ([GOLD, GOLD], "two or more systems, got 1"),
        ([GOLD, GOLD, "b.ptb"], "a system is one str"),
        ([GOLD, GOLD, GOLD[:-1]], "no counterpart"),
        ([GOLD, GOLD, []], "no counterpart"),
        ([GOLD[:1]] * 3, "two or more scored sentences"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(sj.InputError, match=message):
        sj.compare(*arguments)


def test_the_command_takes_lists_patterns_and_names(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sj.write(GOLD, "gold.ptb")
    for seed, name in enumerate(["a1", "a2", "m=7,b"]):
        sj.write(damaged(0.4, seed), f"{name}.ptb")
    systems = ["mine=a1.ptb,a2.ptb", "a?.ptb", "m=7,b.ptb", "m=7,b.ptb"]
    result = json.loads(cli("compare", "gold.ptb", *systems, "--json").out)
    assert [(each["system"], len(each["runs"])) for each in result["systems"]] == [
        ("mine", 2),
        ("a?.ptb", 2),
        ("m=7,b.ptb", 1),
        ("m=7,b.ptb (4)", 1),
    ]
    p_values = [each["p_value"] for each in result["comparisons"]]
    assert p_values[0] == p_values[5] == 1 > p_values[1] > 0
    assert "right-branching" in cli("compare", "gold.ptb", *systems[:3]).out
    for wrong in [], ["a3.ptb"], ["a2.ptb", "--json", "--latex"]:
        status, _, err = cli("compare", "gold.ptb", "a1.ptb", *wrong)
        assert (status, err.count("\n")) == (2, 1)


def test_the_manuals_example_runs():
    page = pathlib.Path(__file__).parents[2] / "docs/comparing.md"
    result = doctest.testfile(str(page), module_relative=False)
    assert result.attempted > 5 and not result.failed
