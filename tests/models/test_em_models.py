import collections
import dataclasses

import jax
import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import InputError, Phrase, Sentence
from spectral_jax.corpus import sample
from spectral_jax.em import decoding
from spectral_jax.models import ccm, dmv, dmv_ccm, em_adapter, loglinear_ccm
from spectral_jax.text import priors
from tests import dispatches
from tests.oracles import em as oracle
from tests.oracles import trees

TRAIN = [each for each in sample.treebank(400) if len(each.words) <= 10]


def tagged(line):
    return Sentence(*zip(*(token.split("/") for token in line.split())))


def spans_of(sentence):
    return {(phrase.start, phrase.end) for phrase in sentence.tree}


def quick(config):
    return dataclasses.replace(config, iterations=8, tolerance=0.0)


@pytest.mark.parametrize(
    "config",
    [
        ccm.Config(),
        ccm.Config(init="uniform", punctuation=True),
        ccm.Config(init="random", constituent_smoothing=0.1),
        dmv.Config(),
        dmv.Config(init="uniform", valence=False),
        dmv.Config(init="random", smoothing=0.0),
        dmv.Config(em="hard"),
        dmv.Config(leaves="function-words", rules=2.0, distance_penalty=0.1),
        dmv.Config(punctuation=True),
        dmv_ccm.Config(),
        dmv_ccm.Config(init="random", punctuation=True),
        loglinear_ccm.Config(),
        loglinear_ccm.Config(init="random", l2=1.0),
    ],
)
def test_the_objective_never_falls(config):
    curve = sj.fit(quick(config), TRAIN).params.curve
    rounding = 1e-6 * abs(curve[0])
    assert len(curve) == 8 and curve[-1] > curve[0] + 10 * rounding
    assert np.diff(curve).min() > -rounding


@pytest.mark.parametrize("module", [ccm, dmv, dmv_ccm, loglinear_ccm])
def test_a_killed_fit_resumes_to_the_same_model(module, tmp_path):
    config, seen = quick(module.Config(restarts=1)), []

    def die_midway(event):
        if isinstance(event, sj.Step) and event.total == 8:
            seen.append(event.done)
            if event.done == 3:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sj.fit(config, TRAIN, on_step=die_midway, checkpoint=tmp_path / "state")
    resumed = sj.fit(config, TRAIN, on_step=die_midway, checkpoint=tmp_path / "state")
    assert seen == [1, 2, 3, 4, 5, 6, 7, 8]
    whole = sj.fit(config, TRAIN)
    jax.tree.map(np.testing.assert_array_equal, resumed.params, whole.params)
    with pytest.raises(InputError, match="other settings or sentences"):
        sj.fit(config, TRAIN[1:], checkpoint=tmp_path / "state")


@pytest.mark.parametrize(
    ("config", "first", "each_further"),
    [
        (ccm.Config(), (10, 4), (6, 4)),
        (dmv.Config(), (8, 5), (5, 5)),
        (dmv_ccm.Config(), (13, 7), (6, 7)),
        (loglinear_ccm.Config(init="uniform"), (95, 20), (25, 18)),
    ],
)
def test_a_pass_takes_few_dispatches_and_transfers(
    config, first, each_further, monkeypatch
):
    # One batch, as on an accelerator, but of a size that a CPU gets through quickly.
    train = TRAIN[:32]
    for chart in em_adapter._SIZES:
        monkeypatch.setitem(em_adapter._SIZES, chart, lambda n: len(train))

    def counted(iterations):
        with dispatches.as_accelerator(), dispatches.counted() as counts:
            sj.fit(dataclasses.replace(config, iterations=iterations), train)
        return np.array([counts.dispatches, counts.transfers])

    with dispatches.as_accelerator():  # Tracing makes calls of its own.
        sj.fit(dataclasses.replace(config, iterations=2), train)
    one, three = counted(1), counted(3)
    assert (one <= first).all()
    assert (one < three).all() and ((three - one) / 2 <= each_further).all()


def test_restarts_beat_a_poor_start_and_follow_the_seed():
    def reached(**settings):
        return sj.fit(quick(dmv.Config(init="random", **settings)), TRAIN).params.curve[
            -1
        ]

    assert reached(restarts=6) > reached() != reached(seed=1)


@pytest.mark.parametrize("module", [ccm, loglinear_ccm, dmv_ccm])
def test_planted_subjects_are_recovered_which_right_branching_misses(module):
    parsed = sj.parse(sj.fit(module.Config(), TRAIN), TRAIN)
    subjects = [
        (0, 2) in spans_of(found)
        for gold, found in zip(TRAIN, parsed)
        if (0, 2) in spans_of(gold) and gold.tags[0] == "DT"
    ]
    assert len(subjects) > 30 and np.mean(subjects) > 0.9


@pytest.mark.parametrize("module", [ccm, dmv_ccm])
def test_punctuation_keeps_phrases_within_commas(module):
    def broken_spans(punctuation):
        parsed = sj.parse(sj.fit(module.Config(punctuation=punctuation), TRAIN), commas)
        return sum(
            start < 1 < end < len(each.words) - 1
            for each in parsed
            for start, end in spans_of(each)
        )

    commas = [
        Sentence((s.words[0], ",", *s.words[1:]), (s.tags[0], ",", *s.tags[1:]))
        for s in TRAIN
    ]
    assert broken_spans(True) < broken_spans(False)


def test_function_words_stay_leaves_unless_nothing_else_can_be_a_head():
    def function_heads(config):
        parsed = sj.parse(sj.fit(quick(config), TRAIN), sentences)
        assert parsed[0].heads.count(-1) == 1
        return sum(
            each.tags[head] in ("DT", "IN")
            for each in parsed[1:]
            for word, head in zip(each.words, each.heads)
            if head >= 0 and word.isalpha()
        )

    sentences = [tagged("of/IN the/DT"), *TRAIN]
    assert function_heads(dmv.Config()) > 0
    assert function_heads(dmv.Config(leaves="function-words")) == 0


def test_without_valence_every_word_stops_alike():
    model = sj.fit(quick(dmv.Config(valence=False, init="random")), TRAIN)
    assert np.ptp(np.asarray(model.params.dmv.valence), axis=(0, 1, 2)).max() == 0


@pytest.mark.parametrize("tags", ["words", "fine"])
def test_without_valence_em_is_paskins_over_words_and_the_pcfgs_over_tags(tags):
    lines = 3 * ["the/D owl/N sees/V a/D hen/N", "a/D hen/N sees/V", "the/D owl/N"]
    sentences = list(map(tagged, lines))
    rows = [each.words if tags == "words" else each.tags for each in sentences]
    config = dmv.Config(
        tags=tags, valence=False, init="uniform", smoothing=0.0, iterations=2
    )
    model = sj.fit(config, sentences)
    expected = oracle.paskin_step(rows, oracle.paskin_step(rows, lambda arc: 1).get)
    number, (root, attach, _) = model.vocabularies["tags"].index, model.params.dmv
    for (given, word), probability in expected.items():
        table = attach[number(given[0]), given[1]] if given else root
        assert table[number(word)] == pytest.approx(probability, abs=1e-5)


def test_random_heads_are_uniform_over_those_that_fit_the_brackets():
    spans = {(0, 1), (2, 1), (2, 2), (0, 4), *((i, 0) for i in range(5))}
    chart = np.zeros((1600, 6, 6), bool)
    chart[:, *zip(*spans)] = True
    heads = decoding.random_heads(chart, np.full(1600, 5), list(map(str, range(1600))))
    counts = collections.Counter(
        frozenset((h, d) for d, h in enumerate(row) if h >= 0) for row in heads.tolist()
    )
    assert counts.keys() == {
        frozenset(part[1:] for part in parts if part[0] == "arcs")
        for _, parts in trees.headed_trees(5, "free")
        if {part[1:] for part in parts if part[0] == "spans"} == spans
    }
    assert 65 < min(counts.values()) <= max(counts.values()) < 135


def test_ccms_random_heads_leave_its_trees_alone_whatever_the_batch():
    model, some = sj.fit(quick(ccm.Config()), TRAIN), [Sentence(()), *TRAIN[:20]]
    plain, headed = sj.parse(model, some), sj.parse(model, some, random_heads=True)
    assert [each.with_parse(each.tree) for each in headed] == plain
    assert all(each.heads.count(-1) == 1 for each in headed[1:])
    assert sj.parse(model, some[:9:-1], random_heads=True) == headed[:9:-1]


def test_the_head_choice_factor_reaches_training_parsing_and_marginals():
    some = [each for each in TRAIN if len(each.words) == 6]
    plain, chosen = (
        sj.fit(dmv_ccm.Config(init="uniform", iterations=1, head_choice=each), some)
        for each in (False, True)
    )
    assert chosen.params.curve[0] < plain.params.curve[0]
    chosen = dataclasses.replace(chosen, params=plain.params)
    assert sj.parse(chosen, some) != sj.parse(plain, some)
    assert not np.allclose(*(sj.marginals(m, some[:1]) for m in (plain, chosen)))


def test_distributional_tags_serve_untagged_text():
    plain = [Sentence(each.words) for each in TRAIN]
    config = quick(ccm.Config(tags="distributional"))
    model = sj.fit(config, TRAIN)
    assert model.preparation == sj.fit(config, plain[::-1]).preparation
    assert model.preparation != sj.fit(quick(ccm.Config()), plain).preparation
    assert all(each.tree for each in sj.parse(model, [*plain, Sentence(("quokka",))]))


def test_the_best_headed_tree_has_brackets_that_fit_its_heads():
    fitting = {
        (
            frozenset(part[1:] for part in parts if part[0] == "arcs"),
            frozenset(
                (p[1], p[1] + p[2] + 1) for p in parts if p[0] == "spans" and p[2]
            ),
        )
        for _, parts in trees.headed_trees(4, "free")
    }
    model = sj.fit(quick(dmv_ccm.Config()), TRAIN)
    (parsed,) = sj.parse(model, [tagged("a/DT b/VBZ c/IN d/NN")], decoder="best")
    arcs = frozenset((h, word) for word, h in enumerate(parsed.heads) if h >= 0)
    assert (arcs, frozenset(spans_of(parsed))) in fitting


def test_an_unsmoothed_model_parses_unseen_tags():
    model = sj.fit(quick(dmv.Config(smoothing=0.0)), TRAIN)
    for decoder in ("best", "minimum-risk"):
        (parsed,) = sj.parse(model, [tagged("a/NEW b/DT c/DT d/ODD")], decoder=decoder)
        assert parsed.heads in trees.projective(4)


@pytest.mark.parametrize("order", ["right-first", "left-first", "both"])
def test_brackets_from_heads_are_those_of_the_order(order):
    expected = {
        (
            frozenset(part[1:] for part in parts if part[0] == "arcs"),
            frozenset(p[1:] for p in parts if p[0] == "spans" and p[2]),
        )
        for _, parts in trees.headed_trees(5, order)
    }
    found = {
        (
            frozenset((head, word) for word, head in enumerate(heads) if head >= 0),
            frozenset(
                (start, end - start - 1)
                for start, end in decoding.phrases_of(heads, order, str(seed))
            ),
        )
        for heads in trees.projective(5)
        for seed in range(30)
    }
    assert found == expected


def test_sentences_past_the_quartic_limit_are_parsed_and_counted(monkeypatch):
    model, notes = sj.fit(quick(dmv_ccm.Config()), TRAIN), []
    monkeypatch.setattr(em_adapter, "QUARTIC_LIMIT", 2)
    model = dataclasses.replace(model, config=dmv_ccm.Config(max_length=2))
    (parsed,) = sj.parse(
        model, [tagged("the/DT owl/NN hunts/VBZ")], on_step=notes.append
    )
    assert parsed.heads in trees.projective(3) and len(parsed.tree) == 3
    assert Phrase("X", 0, 3) in parsed.tree
    assert [note.count for note in notes if isinstance(note, sj.Note)] == [1]


@pytest.mark.parametrize("limit", [None, 101])
def test_training_the_headed_chart_on_very_long_sentences_is_refused(limit):
    with pytest.raises(InputError, match="max_length must be at most 100"):
        dmv_ccm.Config(max_length=limit)
    with pytest.raises(InputError, match="max_length must be at most 100"):
        dmv.Config(max_length=limit, punctuation=True)


@pytest.mark.parametrize("with_ccm", [True, False])
def test_span_marginals_for_another_model_follow_its_prior(with_ccm):
    texts = sj.fit(ccm.Config(iterations=0), TRAIN).preparation.texts(TRAIN)

    def log_prior(batch):
        prior = priors.log_prior(priors.cues(texts, batch))
        prior[:, 1, 1] = -np.inf
        return prior

    found = dmv_ccm.span_marginals(texts, log_prior, with_ccm=with_ccm, iterations=2)
    for text, chart in zip(texts, found, strict=True):
        n = len(text.tags)
        assert chart.shape == (n, n) and chart[1, 1] == 0
        assert chart.sum() == pytest.approx(2 * n - 1, rel=1e-4)


def test_inspect_shows_the_likeliest_constituent_and_attachment():
    model = sj.fit(dmv_ccm.Config(leaves="function-words", rules=2.0), TRAIN)
    of_yields, _, roots, attachments, curve = dmv_ccm.describe(model)
    assert of_yields.rows[0][0] in ("DT NN", "DT NNS")
    assert roots.rows[0][0].startswith("VB")
    assert next(r for r in attachments.rows if r[:2] == ["NN", "left"])[-1][:2] == "DT"
    assert curve.rows[-1][0] == str(len(model.params.curve))


def test_dmv_with_priors_beats_the_next_word_on_english(corpora):
    train, dev = (sj.read(corpora / f"ud-en/{x}.conllu.gz") for x in ("train", "dev"))
    dev = [each for each in dev if len(each.words) <= 10]
    model = sj.fit(dmv.Config(leaves="function-words", rules=2.0), train)
    report = sj.evaluate(dev, sj.parse(model, dev), "attachment", 10)
    assert report.score(10) > report.score(10, "next word") + 15


@pytest.mark.parametrize("module", [ccm, dmv, dmv_ccm, loglinear_ccm])
def test_too_many_starts_are_refused_from_their_size(module):
    many = [Sentence(("a", "b"), (f"T{i}", f"U{i}")) for i in range(500)]
    with pytest.raises(InputError, match="lower --restarts"):
        sj.fit(module.Config(restarts=1000), many)
