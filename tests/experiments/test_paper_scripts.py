"""Each script with its flagfile, cut down to a few sentences."""

import pathlib
import re
import runpy

import pytest
from absl.flags import FLAGS
from absl.testing import flagsaver

import spectral_jax as sj
from experiments import papers  # Its flags outlive every script's own.
from spectral_jax.corpus import tagsets, tokens
from spectral_jax.embeddings import brown, sources

ROOT = pathlib.Path(__file__).parents[2]


@pytest.fixture
def train(corpora, tmp_path):
    """The training sentences of a small copy of a treebank."""
    sentences = [s for s in sj.read(corpora / "gum/dev.ptb") if len(s.words) <= 20]
    (tmp_path / "gum").mkdir()
    sj.write(sentences[:300], tmp_path / "gum/train.ptb")
    sj.write(sentences[300:400], tmp_path / "gum/test.ptb")
    return sentences[:300]


@pytest.fixture
def script(train, tmp_path, capsys):
    """Runs a script, and returns the figures of each row by its first cell."""

    def run(name, *flags):
        given = [f"--flagfile={ROOT}/experiments/flags/{name}.flags", "--markdown"]
        given += [f"--corpora={tmp_path}", "--english=gum", "--german=", "--chinese="]
        given += ["--lengths=10", "--clusters=8", f"--picture={tmp_path}/a.png"]
        # In this process, the scripts share what the other tests have compiled.
        with flagsaver.flagsaver():
            module = runpy.run_module(f"experiments.{name}")
            FLAGS(["script", *given, *flags])
            module["experiment"]()
        rows = (
            line[2:].partition(" | ") for line in capsys.readouterr().out.splitlines()
        )
        return {
            first: [float(x) for x in re.findall(r"\d+\.?\d*", rest)]
            for first, _, rest in rows
        }

    return run


def f1(config, gold, seen=None):
    """The score that a script should print for one fit, up to 10 words."""
    parsed = sj.parse(sj.fit(config, seen or gold), seen or gold)
    return pytest.approx(sj.evaluate(gold, parsed, max_length=10).score(), abs=0.051)


def test_each_column_of_table_1_is_ccm_on_the_tags_that_it_names(script, train):
    gold, tag_set = papers.within(train, 10), tagsets.recognise(train)
    found = brown.cluster(sources.rows_of(train), 8)
    path = dict(zip(found.words, found.paths))

    def with_clusters(sentence, tags):
        pairs = zip(tags, sentence.words)
        joined = (f"{tag}+{path.get(word.lower(), '')}" for tag, word in pairs)
        kinds = ("PUNCT" if t == "." else "X" for t in tag_set.coarse_tags(sentence))
        return sj.Sentence(sentence.words, tuple(joined), universal=tuple(kinds))

    fine = sj.ccm.Config(max_length=10, tags="fine")
    assert script("parikh_table1")["≤10"][:4] == [
        f1(fine, gold),
        f1(sj.ccm.Config(max_length=10, tags="universal"), gold),
        f1(fine, gold, [with_clusters(s, s.tags) for s in gold]),
        f1(fine, gold, [with_clusters(s, tag_set.coarse_tags(s)) for s in gold]),
    ]


def test_table_2_scores_another_parser_as_it_does_its_own_baseline(
    script, train, tmp_path
):
    script("parikh_table2", f"--write_text={tmp_path}")
    with (tmp_path / "right").open("w") as file:
        for sentence in sj.read(tmp_path / "gum.test.txt"):
            words = [w for w in sentence.words if not tokens.is_punctuation(w)]
            print(*(f"({word.lower()}" for word in words), ")" * len(words), file=file)
    theirs = f"--other=gum.test={tmp_path}/right"
    row = script("parikh_table2", "--neural=", "--encoder=", "--counts=2,8", theirs)
    oracle, rule, *_, other, right, _ = row["≤10"]
    assert len(row["≤10"]) == 10
    counts = sj.ccm.Config(constituent_smoothing=8, distituent_smoothing=2)
    assert row["8"][0] == f1(counts, papers.within(train, 10))
    assert oracle > rule and other == pytest.approx(right, abs=1)


def test_restarts_differ(script, tmp_path):
    row = script("parikh_restarts", "--restarts=3")["gum"]
    gold = papers.within(sj.read(tmp_path / "gum/train.ptb"), 10)
    fits = [sj.fit(sj.ccm.Config(init="random", seed=i), gold) for i in range(3)]
    scores = [sj.evaluate(gold, sj.parse(m, gold), max_length=10).score() for m in fits]
    lowest, median, highest, _, likeliest, *_ = row
    assert lowest < highest and len({each.params.curve[-1] for each in fits}) == 3
    assert [lowest, median, highest] == pytest.approx(sorted(scores), abs=0.051)
    best = max(range(3), key=lambda i: fits[i].params.curve[-1])
    assert likeliest == pytest.approx(scores[best], abs=0.051)


def test_each_cell_of_the_grid_is_the_fit_with_its_settings(script, train):
    rows = script("parikh_settings", "--m=1,7", "--gamma=0.1,0.8", "--back_off=0")
    for m in 1, 7:
        configs = (sj.spectral.Config(m=m, gamma=g, back_off=0) for g in (0.1, 0.8))
        assert rows[str(m)] == [f1(config, train) for config in configs]


def test_enough_sentences_recover_the_planted_trees(script):
    rows = script("parikh_recovery", "--trials=5", "--sizes=3,3000")
    few, _, many, _ = rows["m = 2, correlation 0.9"]
    assert few < many == 100


def test_klein_and_manning_stay_under_the_upper_bound(script):
    rows = script("klein_manning", "--starts=1")
    systems = [name for name in rows if re.match("Paskin|Dependency|CCM|DMV", name)]
    assert len(systems) == 10
    for name in systems:
        pairs = zip(rows[name], rows["Upper bound"], strict=True)
        assert all(0 < score < bound for score, bound in pairs)
