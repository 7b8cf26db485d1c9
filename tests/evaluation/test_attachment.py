import json
import random

import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax.evaluation import projective
from tests.oracles import attachment as oracle

TREE = "(S (NP (DT The) (NN owl)) (VP (VBZ sees) (NP (NNS mice))) (. .))\n"


def sentence(heads, tags=None):
    tags = tuple(tags.split()) if tags else ("NOUN",) * len(heads)
    words = tuple("-" if tag == "PUNCT" else "owl" for tag in tags)
    return sj.Sentence(words, tags, heads=tuple(heads), place="gold.conllu:7")


def both(report, system="predicted", limit=None):
    return [report.score(limit, system, name) for name in ("directed", "undirected")]


def conllu(words, heads):
    rows = enumerate(zip(words.split(), heads), 1)
    return "".join(f"{i}\t{w}\t_\tX\t_\t_\t{h}\t_\t_\t_\n" for i, (w, h) in rows) + "\n"


def end_to_end(trees):
    return np.concatenate(trees), np.cumsum([0, *map(len, trees)])


def test_chance_and_ceiling_equal_enumeration(monkeypatch):
    monkeypatch.setattr(projective, "_CELLS", 500)
    draw = random.Random(0)
    gold = [draw.choice(oracle.forests(draw.randint(1, 6))) for _ in range(200)]
    chance = projective.random_matches(*end_to_end(gold))
    best = projective.best_matches(*end_to_end(gold))
    for i, heads in enumerate(gold):
        trees = oracle.projective_trees(len(heads))
        scores = [oracle.matches(heads, tree) for tree in trees]
        np.testing.assert_allclose(chance[:, i], np.mean(scores, axis=0))
        np.testing.assert_array_equal(best[:, i], np.max(scores, axis=0))


def test_a_word_has_one_head_in_expectation_at_any_length():
    n, chance = 400, projective.random_matches
    assert chance(*end_to_end([[-1] * n]))[0] == pytest.approx(1)
    # Over all stars, every possible arc and every possible root counts once.
    stars = [[-1 if i == hub else hub for i in range(n)] for hub in range(n)]
    assert chance(*end_to_end(stars))[0].sum() == pytest.approx(n)


def test_scores_sum_over_the_corpus_within_each_limit():
    draw = random.Random(0)
    lengths = [draw.randint(1, 5) for _ in range(80)]
    gold, guess = ([draw.choice(oracle.forests(n)) for n in lengths] for _ in range(2))
    report = sj.evaluate(
        map(sentence, gold), map(sentence, guess), "attachment", (3, 5)
    )
    systems = {
        "predicted": guess,
        "next word": [[*range(1, n), -1] for n in lengths],
        "previous word": [[-1, *range(n - 1)] for n in lengths],
    }
    for limit in 3, 5:
        kept = [i for i, n in enumerate(lengths) if 2 <= n <= limit]
        for name, trees in systems.items():
            right = np.sum([oracle.matches(gold[i], trees[i]) for i in kept], axis=0)
            expected = 100 * right / sum(lengths[i] for i in kept)
            np.testing.assert_allclose(both(report, name, limit), expected)
    assert report.counts["unscored_for_under_two_words"] == lengths.count(1)


def test_dependents_of_punctuation_move_to_the_nearest_word():
    tags = "NOUN PUNCT PUNCT VERB"
    gold, guess = sentence([1, 2, 3, -1], tags), sentence([3, 0, 0, -1], tags)
    report = sj.evaluate([gold], [guess], "attachment")
    assert both(report) == [100, 100]
    assert report.counts["gold_arcs_moved_off_punctuation"] == 1
    assert report.counts["predicted_arcs_moved_off_punctuation"] == 0


def test_several_roots_are_scored_as_given_and_lower_the_ceiling():
    gold = [sentence([1, -1, 1], "NOUN PUNCT NOUN")]
    report = sj.evaluate(gold, gold, "attachment")
    assert both(report) == [100, 100]
    assert both(report, "projective ceiling") == [50, 50]


@pytest.mark.parametrize(
    ("heads", "message"),
    [("21", "cycle through word 1"), ("10", "cycle"), ("_0", "HEAD column")],
)
@pytest.mark.parametrize("side", [1, -1])
def test_cycles_and_missing_heads_are_errors(cli, tmp_path, heads, message, side):
    bad, good = tmp_path / "bad.conllu", tmp_path / "good.conllu"
    bad.write_text(conllu("a b", "20") + conllu("owls hunt", heads))
    good.write_text(conllu("a b", "20") + conllu("owls hunt", "20"))
    result = cli("evaluate", *[bad, good][::side], "--protocol=attachment")
    assert result.status == 2
    assert "bad.conllu:4" in result.err and message in result.err


@pytest.mark.parametrize(
    ("flags", "directed", "undirected"),
    [([], 50, 75), (["--head_rules=penn-determiner"], 100, 100)],
)
def test_bracketed_gold(cli, tmp_path, flags, directed, undirected):
    gold, parsed = tmp_path / "gold.ptb", tmp_path / "parsed"
    gold.write_text(TREE + "( (CODE <x>) )\n")
    parsed.write_text(conllu("The owl sees mice .", "31033") + "# text =\n\n")
    result = cli("evaluate", gold, parsed, "--protocol=attachment", "--json", *flags)
    score = json.loads(result.out)["scores"][0]
    assert (score["directed"], score["undirected"]) == (directed, undirected)


def test_head_rules_are_refused_where_both_files_have_heads(cli, tmp_path):
    (path := tmp_path / "a.conllu").write_text(conllu("owls hunt", "20"))
    result = cli("evaluate", path, path, "--protocol=attachment", "--head_rules=penn")
    assert result.status == 2 and "--head_rules has no effect" in result.err


def test_predicted_trees_need_treebank_labels(cli, tmp_path):
    gold, induced = tmp_path / "gold.ptb", tmp_path / "induced.ptb"
    gold.write_text(TREE)
    induced.write_text("(X (DT The) (NN owl) (X (VBZ sees) (NNS mice)) (. .))")
    assert both(sj.evaluate(sj.read(gold), sj.read(gold), "attachment")) == [100, 100]
    result = cli("evaluate", gold, induced, "--protocol=attachment")
    assert result.status == 2 and "--output_format=conllu" in result.err


def test_an_overlong_sentence_is_refused_unless_left_out():
    gold = [sentence([-1, 0]), sentence(range(-1, 5000))]
    with pytest.raises(sj.InputError, match="past the limit"):
        sj.evaluate(gold, gold, "attachment")
    assert sj.evaluate(gold, gold, "attachment", 40).score() == 100
