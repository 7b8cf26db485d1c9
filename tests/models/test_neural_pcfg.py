import collections
import dataclasses
import doctest
import itertools
import pathlib
import runpy

import jax
import numpy as np
import pytest
from absl.testing import flagsaver

import spectral_jax as sj
from experiments import harness  # noqa: F401  Its flags outlive the script's own.
from spectral_jax import InputError, Phrase, Sentence, neural
from spectral_jax.cli import flags
from spectral_jax.grammars import sampling
from spectral_jax.models import neural_pcfg
from spectral_jax.models.neural_pcfg import fitting, parsing
from spectral_jax.neural import lexicon
from spectral_jax.progress import Run
from tests import dispatches, lowering
from tests.models import quick
from tests.neural.test_likelihood import V, random_weights
from tests.oracles import neural as oracle

pytestmark = pytest.mark.xdist_group("neural-pcfg")
ROOT = pathlib.Path(__file__).parents[2]
PLANTED = {
    "S": [("NP", "VP")],
    "NP": [("D", "N")] * 3 + [("D", "NB")],
    "NB": [("A", "N")],
    "VP": [("V", "NP"), ("V", "NP"), ("C", "S")],
}


def settings(**changes):
    """The sizes of the quick model, whose programs are compiled already."""
    return dataclasses.replace(quick.fitted("neural-pcfg").config, **changes)


def planted(count, seed, mirrored=False):
    random = np.random.default_rng(seed)

    def expand(symbol, words):
        if symbol not in PLANTED:
            words.append(symbol.lower() + "abcd"[random.integers(4)])
            return []
        start, pair = len(words), PLANTED[symbol][random.integers(len(PLANTED[symbol]))]
        below = [
            p for child in pair[:: -1 if mirrored else 1] for p in expand(child, words)
        ]
        return [Phrase(symbol, start, len(words)), *below]

    drawn = ((expand("S", words := []), words) for _ in itertools.count())
    short = (Sentence(tuple(w), tree=tuple(t)) for t, w in drawn if len(w) <= 20)
    return list(itertools.islice(short, count))


def f1(model, gold):
    return sj.evaluate(gold, sj.parse(model, gold), "kim", [20]).score(20)


@pytest.mark.parametrize("head_final", [False, True])
def test_a_teachers_trees_are_learned_even_if_they_are_not_the_likeliest(
    head_final, tmp_path, monkeypatch
):
    monkeypatch.setattr(fitting.direction, "is_head_final", lambda texts: head_final)

    def left_branching(each):
        n = len(each.words)
        return each.with_parse(tuple(Phrase("X", 0, n - i) for i in range(n - 1)))

    train, gold = (list(map(left_branching, planted(n, n))) for n in (400, 30))
    sj.write(train[20:], tmp_path / "left.ptb")
    model = sj.fit(settings(teachers=(str(tmp_path / "left.ptb"),)), train)
    assert f1(model, gold) > 95
    assert "left.ptb" in str(neural_pcfg.describe(model)[1])


def test_a_killed_fit_resumes_to_the_same_model(tmp_path):
    def kill(event):
        if isinstance(event, sj.Step):
            raise KeyboardInterrupt

    model, path, events = quick.fitted("neural-pcfg"), tmp_path / "state", []
    with pytest.raises(KeyboardInterrupt):
        sj.fit(model.config, quick.TRAIN, on_step=kill, checkpoint=path)
    again = sj.fit(model.config, quick.TRAIN, on_step=events.append, checkpoint=path)
    jax.tree.map(np.testing.assert_array_equal, again.params, model.params)
    assert [each.done for each in events if isinstance(each, sj.Step)] == [2]


def test_epochs_take_turns_through_a_long_text_and_follow_the_curriculum():
    lengths = np.random.default_rng(0).integers(2, 40, 500)
    config = neural_pcfg.Config(epoch_words=int(lengths.sum()) // 3 + 40)

    def taken(config, epoch):
        return np.concatenate(
            [b.indices for b in fitting.epoch(config, lengths, epoch)]
        )

    epochs = [taken(config, epoch) for epoch in range(3)]
    assert all(len(set(each)) == len(each) < 200 for each in epochs)
    assert set(np.concatenate(epochs)) == set(range(500))
    assert lengths[taken(dataclasses.replace(config, curriculum=10), 2)].max() == 12


def test_scores_are_probabilities_of_one_word_and_unknown_words_too():
    model = quick.fitted("neural-pcfg")
    terminals = model.vocabularies["tags"]
    texts = [terminals[:3], ("Quokka", "!"), ("Quokka", "zzz"), ("?",)]
    three, one, two, none = sj.score(model, map(Sentence, texts))
    assert (one[1], two[1], none) == (1, 2, (0, 0))
    assert two[0] < one[0] == np.log(model.params.single[terminals.index(" ")])
    weights = jax.tree.map(np.float64, model.params.networks)
    root, rules, emissions = oracle.grammar(weights)
    assert emissions[: len(terminals)].sum(0) == pytest.approx(1)
    x, y, z = np.pad(emissions[:3], [(0, 0), (len(root), 0)])
    xy, yz = (
        np.pad(rules @ b @ a, (0, emissions.shape[1])) for a, b in [(x, y), (y, z)]
    )
    total = root @ (rules @ z @ xy + rules @ yz @ x) * (1 - model.params.single.sum())
    assert three == (pytest.approx(np.log(total), abs=1e-4), 3)


def test_labels_and_confidences_decorate_the_same_trees():
    model = quick.fitted("neural-pcfg")
    parsed = sj.parse(model, quick.DEV, labels=True, confidence=True)
    for plain, full in zip(sj.parse(model, quick.DEV), parsed):
        assert [p[1:3] for p in plain.tree] == [p[1:3] for p in full.tree]
        assert all(p.label.startswith("NT-") for p in full.tree[1:])
        assert full.tree[1].suffix == "=1.00"


@pytest.mark.parametrize("rules", ["dense", "low-rank"])
def test_samples_are_as_frequent_as_they_are_likely(rules):
    weights, random = random_weights(0, rules, False), np.random.default_rng(0)
    grammar = jax.device_get(jax.jit(neural.grammar)(weights))
    # Longer derivations are cut short, as they would be at the limit on length.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling.batching, "MAX_TOKENS", 2)
        derivation = sampling.of_tables(grammar, random)
        drawn = [derivation() for _ in range(4000)]
    counts = collections.Counter(tuple(each[0]) for each in drawn if each)
    for pair in itertools.product(range(V), repeat=2):
        total = oracle.log_partition(oracle.grammar(weights), pair, np.zeros((2, 2)))
        expected = 4000 * np.exp(total)
        assert abs(counts[pair] - expected) < 4 * np.sqrt(expected) + 2


def test_a_compound_model_scores_a_sentence_alike_in_any_company(tmp_path):
    plain = quick.fitted("neural-pcfg")
    config = settings(rules="independent", compound=True, dimension=4, encoder=4)
    weights = fitting._init(
        0,
        np.float32(-1e30) * (np.arange(128) >= len(plain.params.single)),
        form=config.architecture,
    )
    params = plain.params._replace(networks=jax.device_get(weights))
    sj.save(dataclasses.replace(plain, config=config, params=params), tmp_path / "m")
    model = sj.load(tmp_path / "m")
    scores = sj.score(model, quick.DEV)
    np.testing.assert_allclose(sj.score(model, quick.DEV[::-2]), scores[::-2], 1e-6)
    samples = list(sj.sample(model, 5, seed=1))
    assert samples == list(sj.sample(model, 5, seed=1))
    assert all(len(each.tree) == max(2, len(each.words)) for each in samples)
    assert sj.parse(model, quick.DEV[::-2]) == sj.parse(model, quick.DEV)[::-2]


def test_rare_words_and_numbers_are_grouped():
    rare = [f"{first}{second}ing" for first in "abcd" for second in "abcd"]
    words = sj.columns.intern(["owl"] * 3 + ["hen"] * 2 + ["1,000"] * 20 + rare)
    assert lexicon.collect(words, 9, 2, True) == ("owl", "hen", " ", " -ing", " 0")
    assert lexicon.collect(words, 1, 2, False) == ("owl", " ", " 0")


def test_impossible_settings_are_refused_with_a_remedy():
    for changes, remedy in [
        ({"states": 10**6}, "GB or more.*--states"),
        ({"batch_size": 10**9}, "--batch_size"),
        ({"teachers": ("lpcfg",)}, "supervised"),
        ({"rules": "independent"}, "--rank has no effect without --rules=low-rank"),
        ({"latent": 3}, "--latent has no effect without --compound"),
        ({"encoder": 3}, "--encoder has no effect without --compound"),
        ({"focus": 1.0}, "--focus has no effect without --teachers"),
        ({"teachers": ("ccl",), "weights": (2.0,)}, "--weights has no effect"),
        ({"vocabulary": 0, "min_count": 5}, "--min_count has no effect"),
    ]:
        with pytest.raises(InputError, match=remedy):
            sj.fit(settings(**changes), quick.TRAIN)
    with pytest.raises(InputError, match="no sentence has 2"):
        sj.fit(settings(), [Sentence(("Hush",))])
    with pytest.raises(InputError, match=r"600 words needs .* --gigabytes=0.01"):
        sj.parse(quick.fitted("neural-pcfg"), [Sentence(("a",) * 500)], gigabytes=0.01)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("experiments/flags/neural_*")), ids=lambda path: path.stem
)
def test_the_papers_sizes_are_within_their_own_limit(path):
    config = flags.read([f"--flagfile={path}"], neural_pcfg.Config)
    assert config.vocabulary == 10_000
    fitting._refuse_idle_settings(config, Run())
    fitting._check_size(config, 10_112, config.max_length)


def test_the_largest_grammar_lowers_for_cuda_and_stays_within_its_gigabytes():
    with flagsaver.flagsaver():
        row = runpy.run_module("experiments.benchmarks.neural_memory")["row"]
    _, to_train, _, to_parse, estimate, at_once = row("independent")
    assert 1 < float(to_train) < 16 and int(at_once) > 1
    assert 1 < float(to_parse) <= float(estimate) <= 16


def test_sizes_follow_the_rules_unless_they_are_given():
    def sizes(**given):
        form = neural_pcfg.Config(**given).architecture
        return form.states, form.preterminals

    assert sizes() == sizes(rules="independent", compound=True) == (60, 120)
    assert sizes(rules="dense") == (30, 60)
    assert sizes(rules="dense", compound=True) == (15, 30)
    assert sizes(rules="dense", states=60) == (60, 60)


def test_parsing_batches_follow_the_platform_and_stay_within_the_memory():
    def size(gigabytes):
        config = neural_pcfg.Config(rank=1000, gigabytes=gigabytes)
        return parsing.batch_size(config, 3072, 48)

    assert size(8.0) == 1
    with dispatches.as_accelerator():
        assert size(16.0) == 64 > size(2.0) > 1


def test_a_fit_makes_few_calls_and_reads_little_back():
    config = quick.fitted("neural-pcfg").config
    with dispatches.counted() as few:
        sj.fit(config, quick.TRAIN)
    with dispatches.counted() as more:
        sj.fit(dataclasses.replace(config, epochs=4), quick.TRAIN)
    # An epoch of 15 steps is two calls, and one each for the copy of its state, the
    # grammar and the held-out text. Only the last result is read.
    assert len(quick.TRAIN) // 16 == 15
    assert 0 < more.dispatches - few.dispatches <= 2 * 5
    assert more.transfers - few.transfers <= 2
    assert few.dispatches < 40


@pytest.mark.parametrize("precision", ["highest", "default"])
def test_every_matrix_product_of_a_step_has_the_chosen_precision(precision):
    weights = jax.tree.map(np.float32, random_weights(0, "low-rank", True))
    batch = jax.random.key(0), np.zeros((2, 4), np.int32), np.array([4, 3], np.int32)
    gradient = jax.grad(fitting.loss(precision))
    text = lowering.lower(gradient, weights, *batch, platform="cuda").as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert {"HIGHEST" in line for line in products} == {precision == "highest"}


def test_the_manuals_own_training_loop_runs():
    result = doctest.testfile(str(ROOT / "docs/neural-pcfg.md"), module_relative=False)
    assert result.attempted > 8 and not result.failed
