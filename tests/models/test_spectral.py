import dataclasses
import pathlib
import re
import textwrap

import jax
import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import InputError, Note, Sentence, batching, columns, tree_metric
from spectral_jax.corpus import sample
from spectral_jax.embeddings import cca, encoder
from spectral_jax.models import preparation
from spectral_jax.models.spectral import fitting
from spectral_jax.progress import Run
from tests import dispatches

ROOT = pathlib.Path(__file__).parents[2]
DEV = [each for each in sample.treebank(200, seed=1) if len(each.words) <= 20]


@pytest.fixture(scope="module")
def model():
    return sj.fit(sj.spectral.Config(), sample.treebank(2000))


@pytest.mark.parametrize("decoder", ["quartic", "cubic"])
def test_it_learns_the_sample_grammar(model, decoder):
    report = sj.evaluate(DEV, sj.parse(model, DEV, decoder=decoder))
    assert report.score() > report.score(system="right-branching") + 10


def test_the_stored_distances_are_those_of_the_pure_function():
    rare = Sentence(("oh", "owl"), ("UH", "NN")), Sentence(("owl",), ("NN",))
    sentences, config = [*sample.treebank(300), *rare], sj.spectral.Config(dimension=8)
    model = sj.fit(config, sentences)
    texts, tags = preparation.of(model).texts(sentences), model.vocabularies["tags"]
    words, vectors = cca.one_step([t.words for t in texts if len(t.words) > 1], 8)
    batch = batching.Batch(np.arange(len(texts)), texts.lengths.max(), len(texts))
    table = tree_metric.distance_table(
        batch.pad(texts.encode(words, "words")),
        batch.pad(texts.encode(tags)),
        texts.lengths,
        vectors,
        config.gamma,
        m=config.m,
        num_tags=len(tags),
        max_gap=config.max_gap,
    )
    np.testing.assert_allclose(model.params.distances[:, :-1, :-1], table, atol=1e-4)


def test_a_sweep_gives_what_single_fits_give():
    sentences = sample.treebank(300)
    configs = [
        sj.spectral.Config(dimension=8, m=m, gamma=gamma)
        for m, gamma in [(2, 0.9), (2, 0.1), (5, 0.9)]
    ]
    for config, model in zip(configs, sj.spectral.fit_many(configs, sentences, Run())):
        np.testing.assert_equal(model.params, sj.fit(config, sentences).params)


@pytest.mark.parametrize("points", [1, 12])
def test_a_fit_or_a_sweep_is_two_calls_on_an_accelerator(points):
    configs = [
        sj.spectral.Config(dimension=8, m=m, gamma=gamma)
        for m in (2, 3, 5, 7)
        for gamma in (0.2, 0.4, 0.8)
    ][:points]
    with dispatches.as_accelerator(), dispatches.counted() as counts:
        models = list(sj.spectral.fit_many(configs, DEV, Run()))
    # The moments and their decomposition; singular values and counts come back.
    assert (counts.dispatches, counts.transfers) == (2, 2)
    with dispatches.counted() as counts:
        on_cpu = sj.fit(configs[-1], DEV)
    assert (counts.dispatches, counts.transfers) == (0, 0)
    np.testing.assert_allclose(
        models[-1].params.distances, on_cpu.params.distances, atol=1e-3
    )


def test_only_a_file_of_0_2_0_is_given_the_costs_of_that_release(model):
    old = sj.load(ROOT / "tests/format_1/spectral.model")
    np.testing.assert_array_equal(old.params.costs, np.float32([10, 0, 0, -0.05]))
    assert sj.spectral.upgrade(model) is model


def test_the_manual_quotes_the_source_as_it_is():
    page = (ROOT / "docs/spectral-code.md").read_text(encoding="utf-8")
    quotes = re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.DOTALL)
    assert len(quotes) == page.count("```python") >= 8
    for path, code in quotes:
        source = (ROOT / "spectral_jax" / path).read_text(encoding="utf-8")
        indented = (textwrap.indent(code, " " * depth) for depth in (0, 4, 8))
        assert any(f"\n{each}" in source for each in indented), code


def test_a_model_with_nan_distances_gives_no_trees(model):
    table = np.full_like(model.params.distances, np.nan)
    with pytest.raises(InputError, match="NaN"):
        sj.parse(
            dataclasses.replace(model, params=model.params._replace(distances=table)),
            DEV,
        )


def test_the_oracle_top_bracket_follows_the_gold_tree_only_on_request(model, read):
    gold = read("(S (X (DT the) (NN owl) (VBZ reads) (DT the)) (NN map))")
    by_rule, by_oracle = (
        {phrase[1:3] for phrase in sj.parse(model, gold, top_bracket=how)[0].tree}
        for how in ("rule", "oracle")
    )
    assert {(0, 2), (2, 5)} <= by_rule
    assert (0, 4) in by_oracle
    with pytest.raises(InputError, match="needs gold trees"):
        sj.parse(model, [gold[0].with_parse()], top_bracket="oracle")


def test_the_punctuation_setting_keeps_phrases_from_breaking_at_a_comma(model):
    words, tags = "we read the , map slowly", "PRP VBP DT , NN RB"
    sentences = [Sentence(tuple(words.split()), tuple(tags.split()))]
    for punctuation in (False, True):
        (parsed,) = sj.parse(model, sentences, punctuation=punctuation)
        broken = any(start < 3 and end == 5 for _, start, end, _ in parsed.tree)
        assert broken != punctuation


def test_fallbacks_are_counted(model):
    events, n = [], 120
    sj.parse(model, [Sentence(("a",) * n, ("UH",) * n)], on_step=events.append)
    assert [event.count for event in events if isinstance(event, Note)] == [n, 1]


def test_sentences_of_one_bucket_share_one_compilation(model, caplog):
    sj.parse(model, DEV[:1])
    with jax.log_compiles():
        sj.parse(model, DEV)
        assert "Compiling" not in caplog.text
        jax.jit(lambda x: x + 1)(0)
        assert "Compiling" in caplog.text


@pytest.mark.parametrize(
    "settings", [{"m": 0}, {"gamma": float("nan")}, {"decoder": "x"}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=f"{next(iter(settings))} must be"):
        sj.spectral.Config(**settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"embeddings": "brown:4", "dimension": 20}, "--dimension has no effect"),
        ({"embeddings": "brown:4", "m": 8}, "at most the embeddings' size, 6"),
        ({"max_gap": 1, "gamma": 0.8}, "--gamma has no effect"),
    ],
)
def test_a_setting_that_cannot_act_is_refused_by_the_fit(settings, message):
    config = sj.spectral.Config(**settings)
    with pytest.raises(InputError, match=message):
        sj.fit(config, DEV)


def test_dimension_does_not_limit_m_for_brown_clusters():
    assert sj.spectral.Config(embeddings="brown", m=60).m == 60


@pytest.mark.parametrize(
    ("corpus", "floors"), [("gum", (68, 51, 41)), ("squoia-de", (61, 45, 40))]
)
def test_scores_on_real_treebanks(corpora, corpus, floors):
    train, dev = (
        sj.read(corpora / corpus / f"{name}.ptb") for name in ("train", "dev")
    )
    report = sj.evaluate(dev, sj.parse(sj.fit(sj.spectral.Config(), train), dev))
    for limit, floor in zip((10, 20, 40), floors):
        assert report.score(limit) >= floor


def test_an_encoder_gives_each_word_its_own_tokens_whitened_vector(tmp_path):
    pytest.importorskip("tests.oracles.encoder").save(tmp_path)
    train = sample.treebank(60)
    config = sj.spectral.Config(m=2, dimension=4, max_gap=3, encoder=str(tmp_path))
    given = columns.of(train)
    _, texts = preparation.prepare(config, given, Run())
    rows, found = fitting.contextual_vectors(config, given, texts, Run())
    loaded = encoder.load(str(tmp_path))
    alone = [encoder.encode(loaded, [train[i]]).vectors for i in texts.origin]
    words = np.concatenate(
        [x[text.positions] for x, text in zip(alone, texts)], dtype=float
    )
    expected = np.linalg.svd(words - words.mean(0), full_matrices=False)[0][:, :4]
    np.testing.assert_allclose(
        abs(found[rows]), abs(expected) * len(words) ** 0.5, atol=0.01
    )

    static = sj.fit(dataclasses.replace(config, encoder=""), train).params.distances
    assert not np.allclose(sj.fit(config, train).params.distances, static, atol=1e-3)
    with pytest.raises(InputError, match="--embeddings has no effect with --encoder"):
        sj.fit(dataclasses.replace(config, embeddings="tscca"), train)
