import collections
import dataclasses
import functools
import math
import pathlib
import re
from unittest import mock

import jax
import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import Phrase, Sentence, Step, batching
from spectral_jax.corpus import sample, splits
from spectral_jax.disk import archives
from spectral_jax.distillation import ensemble, student, terminals, training
from spectral_jax.models import distilled, preparation
from spectral_jax.progress import Run
from spectral_jax.text import priors
from tests import dispatches
from tests.distillation.test_tree_heads import agrees

pytestmark = pytest.mark.xdist_group("distilled")

TRAIN = [each for each in sample.treebank(900) if len(each.words) <= 12]
DEV = [each for each in sample.treebank(150, seed=1) if len(each.words) <= 12]
CONFIG = distilled.Config(states=8, students=2, epochs=6, teachers=("rule", "edges"))


@pytest.fixture(scope="module")
def model():
    return sj.fit(CONFIG, TRAIN)


def backwards(sentence):
    n = len(sentence.words)
    tree = [Phrase(p.label, n - p.end, n - p.start) for p in sentence.tree]
    tree.sort(key=lambda phrase: (phrase.start, -phrase.end))
    return Sentence(sentence.words[::-1], sentence.tags[::-1], tree=tuple(tree))


def test_it_beats_every_baseline_on_the_sample_grammar(model):
    report = sj.evaluate(DEV, sj.parse(model, DEV), "kim")
    assert report.score() > report.score(system="top bracket, then right") + 3


def test_a_head_final_language_is_noticed_unless_a_flag_says_otherwise(model):
    train, dev = list(map(backwards, TRAIN)), list(map(backwards, DEV))
    final = sj.fit(CONFIG, train)
    assert final.params.head_final and not model.params.head_final
    report = sj.evaluate(dev, sj.parse(final, dev), "kim")
    assert report.score() > report.score(system="left-branching") + 5
    assert all(map(agrees, sj.parse(final, dev)))
    last_tags = [each.tags[-1] for each in distilled.sample(final, 100)]
    assert collections.Counter(last_tags).most_common(1)[0][0] == "DT"
    forced = dataclasses.replace(CONFIG, direction="head-initial", epochs=1)
    assert not sj.fit(forced, train).params.head_final


def test_an_interrupted_fit_resumes_to_the_same_model(model, tmp_path):
    seen = []

    def interrupt(event):
        if isinstance(event, Step) and event.task == "Students":
            seen.append(event.done)
            if event.done == 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sj.fit(CONFIG, TRAIN, on_step=interrupt, checkpoint=tmp_path / "state")
    resumed = sj.fit(CONFIG, TRAIN, on_step=interrupt, checkpoint=tmp_path / "state")
    assert seen == [1, 2, 3, 4, 5, 6]
    jax.tree.map(np.testing.assert_array_equal, resumed.params, model.params)


def test_an_accelerator_trains_the_same_students_in_one_call_an_epoch():
    def fitted(epochs):
        with dispatches.counted() as counts:
            params = sj.fit(dataclasses.replace(config, epochs=epochs), train).params
        return params, counts

    config = dataclasses.replace(CONFIG, students=3, views=2, epochs=2)
    train = [each for each in TRAIN if len(each.words) <= 6][:40]
    expected = sj.fit(config, train).params
    with mock.patch.object(training, "batching", wraps=batching) as platform:
        platform.on_accelerator.return_value = True
        (found, short), (_, long) = fitted(2), fitted(4)
    close = functools.partial(np.testing.assert_allclose, rtol=1e-2, atol=1e-5)
    jax.tree.map(close, found, expected)
    assert long.dispatches - short.dispatches == 2
    assert long.transfers - short.transfers == 2 * config.students
    assert short.dispatches < 60 and short.transfers < 80


@pytest.mark.parametrize(
    ("changes", "flag"),
    [
        ({"views": 3}, "views"),
        ({"views": 2, "tags": "brown"}, "views"),
        ({"teachers": ("rule",), "weights": (2,)}, "weights"),
        ({"syntax": False, "prior": False, "teachers": ()}, "syntax"),
        ({"syntax": False, "direction": "head-final", "teachers": ()}, "syntax"),
    ],
)
def test_a_setting_that_cannot_act_is_refused(changes, flag):
    with pytest.raises(sj.InputError, match=f"--{flag} has no effect"):
        sj.fit(dataclasses.replace(CONFIG, **changes), TRAIN)


def test_a_file_of_0_2_gets_a_view_at_load_and_is_saved_with_it(tmp_path):
    stored = pathlib.Path(__file__).parents[1] / "format_1"
    old, arrays = (
        sj.load(stored / "distilled.model"),
        archives.read(stored / "distilled.model")[1],
    )
    roles, tags = old.params.views.roles, arrays["terminals.tags"]
    np.testing.assert_array_equal(roles.edges, [arrays["edges"][tags]])
    assert not np.any(roles[:-1]) and not old.params.decodes_marks
    sj.save(old, tmp_path / "model")
    again = sj.load(tmp_path / "model").params
    jax.tree.map(np.testing.assert_array_equal, again, old.params)
    assert sj.load(stored / "distilled-0.3.model").params.decodes_marks


def test_labels_and_confidence_annotate_the_same_tree(model):
    for plain, rich in zip(
        sj.parse(model, DEV), sj.parse(model, DEV, labels=True, confidence=True)
    ):
        assert [p[1:3] for p in plain.tree] == [p[1:3] for p in rich.tree]
        assert rich.tree[1].suffix == "=1.00"
        for phrase in rich.tree[1:]:
            assert re.fullmatch(
                r"NT-[0-7]=(0\.\d\d|1\.00)", phrase.label + phrase.suffix
            )


def test_samples_occur_as_often_as_score_says():
    words = [("a", "b"), ("a", "b", "b"), ("b",), ("a", "b"), ("b", "a")] * 30
    corpus = [Sentence(each, tuple(map(str.upper, each))) for each in words]
    model = sj.fit(dataclasses.replace(CONFIG, teachers=()), corpus)
    drawn = collections.Counter(s.words for s in distilled.sample(model, 5000))
    for sentence, (score, n) in zip(corpus[:5], distilled.score(model, corpus[:5])):
        assert n == len(sentence.words)
        assert math.exp(score) == pytest.approx(drawn[sentence.words] / 5000, abs=0.025)
        assert math.exp(score) > 0.05


def test_score_and_sample_on_the_command_line(model, cli, tmp_path):
    sj.save(model, tmp_path / "model")
    perplexities = []
    for name, corpus in [("a.ptb", DEV), ("b.ptb", map(backwards, DEV))]:
        sj.write([*corpus, Sentence(())], tmp_path / name)
        _, out, err = cli("score", tmp_path / "model", tmp_path / name)
        assert out.splitlines()[len(DEV) :] == ["0.0000\t0"]
        perplexities.append(float(err.split()[1]))
    assert perplexities[0] < perplexities[1] / 3
    samples = [cli("sample", tmp_path / "model", f"--seed={s}").out for s in (1, 1, 2)]
    assert samples[0] == samples[1] != samples[2]
    assert samples[0].count("\n") == 10


def test_marginals_are_the_confidences_of_the_parse(model):
    rich = sj.parse(model, DEV, confidence=True)
    for sentence, chart in zip(rich, sj.marginals(model, DEV), strict=True):
        assert chart.shape == (len(sentence.words),) * 2
        for _, start, end, suffix in sentence.tree[1:]:
            assert suffix == f"={chart[start, end - start - 1]:.2f}"


def test_straight_quotes_parse_as_curly_ones_and_a_clitic_keeps_its_host(model):
    def spans(line):
        words, tags = zip(*(token.split("/") for token in line.split()))
        return [p[1:3] for p in sj.parse(model, [Sentence(words, tags)])[0].tree]

    line = "the/DT {}/`` owl/NN saw/VBD a/DT {}/'' mouse/NN"
    assert spans(line.format("'", "'")) == spans(line.format("‘", "’"))
    owned = spans("the/DT owl/NN 's/POS mouse/NN saw/VBD a/DT fox/NN")
    assert 2 not in [start for start, _ in owned]


def test_a_terminal_is_a_common_word_under_one_tag_or_else_its_tag():
    pairs = [("saw", "NN")] * 23 + [("saw", "VBD")] * 22 + [("the", "DT")] * 21
    pairs += [("owl", "NN"), ("a", "DT"), ("saw", "DT")]
    corpus = [Sentence((word,), (tag,)) for word, tag in pairs]
    prepared, texts = preparation.prepare(CONFIG, corpus, Run(), shortest=1)
    tables = terminals.collect(texts, 10)
    found = terminals.encode(tables[0], tables[1].tags, prepared.texts(corpus)).values
    tags = [f"<{tag}>" for tag in (*tables[0]["tags"], "?")]
    names = [[*tags, *tables[0]["words"]][i] for i in found]
    assert names == ["saw"] * 45 + ["the"] * 21 + ["<NN>", "<DT>", "<DT>"]
    assert len(set(found[:45])) == 2


def test_an_epoch_inside_jit_is_stepwise_em_on_batches_of_any_shapes():
    random = np.random.default_rng(0)
    nothing = np.zeros(0, np.int32), np.zeros(0, np.float32)
    table = terminals.Terminals(np.int32([0, 1, 1]), np.float32([5, 3, 9]), *nothing)
    batches = [
        student.Batch(
            random.integers(3, size=(2, n)),
            np.array([n, 3]),
            *random.random((2, 2, n, n), np.float32),
        )
        for n in (4, 4, 32, 4)
    ]
    counts = student.init(jax.random.key(0), table, 2)
    found = jax.jit(lambda c: student.epoch(c, table, batches, 2.0, 0.5))(counts)
    objective, e_step = 0, jax.jit(student.e_step)
    for group in batches[:3], batches[3:]:
        grammar = student.m_step(counts, table)
        totals, fresh = zip(*(e_step(grammar, batch, 2.0) for batch in group))
        counts = jax.tree.map(lambda old, *new: (old + sum(new)) / 2, counts, *fresh)
        objective += sum(totals)
    close = functools.partial(np.testing.assert_allclose, rtol=1e-4)
    jax.tree.map(close, found, (objective, counts))


def test_a_model_taught_by_a_file_needs_it_no_longer(tmp_path):
    def left_branching(sentence):
        n = len(sentence.words)
        return sentence.with_parse(tuple(Phrase("X", 0, i) for i in range(n, 1, -1)))

    trees = tmp_path / "left.ptb"
    sj.write(map(left_branching, TRAIN), trees)
    config = dataclasses.replace(CONFIG, teachers=(str(trees),), epochs=2, syntax=False)
    sj.save(sj.fit(config, TRAIN), tmp_path / "model")
    trees.unlink()
    parsed = sj.parse(sj.load(tmp_path / "model"), DEV)
    imitation = sj.evaluate(list(map(left_branching, DEV)), parsed, "kim")
    assert imitation.score() > imitation.score(system="right-branching") + 40


def test_sizes_past_the_limits_are_refused_before_any_work(model):
    events = []
    with pytest.raises(sj.InputError, match="parameters, past the limit"):
        sj.fit(distilled.Config(states=1024, students=64), TRAIN, on_step=events.append)
    long = [Sentence(("a",) * 90, ("DT",) * 90)]
    with pytest.raises(sj.InputError, match="90 words allow at most 200 states"):
        sj.fit(
            distilled.Config(states=512, max_length=100), long, on_step=events.append
        )
    assert not any(isinstance(event, Step) for event in events)
    large = dataclasses.replace(model, config=distilled.Config(states=1024))
    with pytest.raises(sj.InputError, match="400 words is past the limit of 300"):
        sj.parse(large, [Sentence(("a",) * 400, ("DT",) * 400)])


def test_it_is_accurate_on_real_text(corpora):
    train, dev = (sj.read(splits.find(corpora / "gum", s)) for s in ("train", "dev"))
    config = distilled.Config(states=32, students=2, epochs=6, max_length=20)
    model = sj.fit(config, train[::3])
    dev = model.preparation.tag_set.within(dev, 20)
    report = sj.evaluate(dev, sj.parse(model, dev), "kim")
    assert report.score() > 69
    assert report.score() > report.score(system="right-branching") + 10


def test_a_closing_parenthesis_moves_halfway_up_the_phrases_that_end_there():
    lines = ["a b c d e ( f ) .", "a b c d e ( f ) g .", 'a b c d e " f g "']
    texts = dataclasses.replace(preparation.UNTAGGED, classes={" ": ""}).texts(
        sj.Sentence(tuple(line.split())) for line in lines
    )
    cues = priors.cues(texts, batching.Batch(np.arange(3), 7, 3))
    right = np.add.outer(np.arange(7), np.arange(1, 8)) == texts.lengths[:, None, None]
    lifted = np.asarray(ensemble.raise_parenthesis(jax.numpy.float32(right), cues))
    assert cues.aside.tolist() == [5, 0, 0] and (lifted[1:] == right[1:]).all()
    including = [lifted[0, i, 5 - i] for i in range(5)]
    without = [lifted[0, i, 4 - i] for i in range(4)]
    assert including == pytest.approx([0.9, 0.7, 0.5, 0.3, 0.1])
    assert without == pytest.approx([0.1, 0.3, 0.5, 0.7])
