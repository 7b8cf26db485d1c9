import collections
import dataclasses
import io

import jax
import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax.corpus import brackets, files
from spectral_jax.latent_pcfg import parser
from spectral_jax.models import lpcfg
from spectral_jax.settings import decoding_fields
from tests import dispatches

# Only the preposition tells whether its phrase belongs to the verb or to the noun.
HIGH = "(VP (VBP {v}) (NP (DT the) (NNS {o})) (PP (IN at) (NP (NNS {n}))))"
LOW = "(VP (VBP {v}) (NP (NP (DT the) (NNS {o})) (PP (IN of) (NP (NNS {n})))))"
CLAUSE = "(ROOT (S (NP-SBJ (NNS {n})) {} (. .)))"
UNSEEN = "Tokens scored by their spelling, because the treebank lacks their word"
NOUNS = ["owls", "mice", "voles", "barns"]


def read(lines):
    return files.read(io.StringIO("\n".join(lines)), "brackets")


def clause(phrase, v="hunt", o="mice", n="owls"):
    return CLAUSE.format(phrase.format(v=v, o=o, n=n), n=n)


TREEBANK = read(
    [
        clause(p, v, o, n)
        for p in (HIGH, LOW)
        for v in ("hunt", "see")
        for o in NOUNS
        for n in NOUNS
    ]
    + [
        "(ROOT (NP (NP (NNS owls)) (CC and) (NP (NNS mice))))",
        "(ROOT (INTJ (UH Hush)))",
    ]
    + [
        "(ROOT (NP (NP (DT the) (NNS owls)) (CC and) "
        "(NP (NP (NNS mice)) (CC and) (NP (NNS voles)))))"
    ]
)
FLAT = read(f"(X (A{i} a) (B b))" for i in range(20))
TESTS = read([clause(HIGH, "see", "quokkas"), clause(LOW, "see", "quokkas")])


@pytest.fixture(scope="module")
def model():
    return sj.fit(lpcfg.Config(m=2), TREEBANK)


def parse(model, sentences, **decoding):
    notes = collections.Counter()

    def on_step(event):
        if isinstance(event, sj.Note):
            notes[event.message] += event.count

    return sj.parse(model, sentences, on_step=on_step, **decoding), notes


def written(sentences):
    return [brackets.write(each).replace("-SBJ", "") for each in sentences]


@pytest.mark.parametrize("decoder", ["brackets", "derivation"])
@pytest.mark.parametrize("tagged", [True, False])
def test_states_attach_phrases_by_their_words(model, decoder, tagged):
    given = [sj.Sentence(s.words, s.tags if tagged else None) for s in TESTS]
    parsed, notes = parse(model, given, decoder=decoder)
    assert written(parsed) == written(TESTS)
    assert notes == {UNSEEN: 2}


@pytest.mark.parametrize(
    ("settings", "correct"),
    [
        ({"estimator": "counts", "m": 16}, 1),
        ({"estimator": "em"}, 2),
        ({"models": 6, "binarisations": ("head",)}, 2),
    ],
)
def test_every_estimator_with_states_beats_counting(settings, correct):
    parsed = sj.parse(sj.fit(lpcfg.Config(**{"m": 2} | settings), TREEBANK), TESTS)
    assert sum(a == b for a, b in zip(written(parsed), written(TESTS))) == correct


def test_given_tags_are_kept_unless_retagging(model):
    wrong = dataclasses.replace(TESTS[0], tags=("NNS", "ODD", *TESTS[0].tags[2:]))
    (kept,), notes = parse(model, [wrong])
    assert kept.tags == wrong.tags
    assert kept.tree == parse(model, TESTS)[0][0].tree
    assert notes == {
        "Tokens parsed as untagged, because the treebank lacks their tag": 1,
        UNSEEN: 1,
    }
    assert sj.parse(model, [wrong], retag=True)[0].tags == TESTS[0].tags


def test_sentences_without_a_derivation_get_trees_and_are_counted(model):
    mistagged = dataclasses.replace(TESTS[0], tags=("NNS", "DT", *TESTS[0].tags[2:]))
    impossible = sj.Sentence(("hunt", "hunt"), ("VBP", "VBP"))
    parsed, notes = parse(model, [mistagged, TESTS[1], impossible, sj.Sentence(())])
    assert notes["Sentences that the grammar cannot derive as they are"] == 2
    assert parsed[0].tree == parse(model, TESTS)[0][0].tree
    assert [each.tree[0] for each in parsed] == [
        sj.Phrase("ROOT", 0, n) for n in (7, 7, 2, 0)
    ]


def test_a_grammar_without_binary_rules_parses_in_pieces():
    model = sj.fit(lpcfg.Config(m=2), read(["(X (UH Hush))"]))
    (parsed,), notes = parse(model, [sj.Sentence(("Hush", "now", "please"))])
    assert parsed.tags == ("UH",) * 3
    assert parsed.tree[0] == sj.Phrase("X", 0, 3)
    assert notes["Sentences parsed in pieces, for lack of a derivation"] == 1


def coordination(nouns):
    return sj.Sentence(tuple(" and ".join(["owls"] * nouns).split()))


def test_a_long_sentence_has_finite_scores_and_a_whole_tree(model):
    sentence = coordination(55)
    sign, log_magnitude = lpcfg.score(model, [sentence])
    assert sign.all()
    assert np.all((log_magnitude > -1e4) & (log_magnitude < np.log(1e-45)))
    (parsed,), notes = parse(model, [sentence], decoder="derivation")
    assert len(parsed.tree) == 1 + 55 + 54
    assert not notes


def test_a_sentence_past_the_limit_is_parsed_in_pieces(model, monkeypatch):
    monkeypatch.setattr(parser, "LONGEST", 10)
    twice = sj.Sentence(TESTS[0].words + TESTS[1].words)
    (parsed,), notes = parse(model, [twice])
    halves = [line[len("(ROOT ") : -2] for line in written(TESTS)]
    assert written([parsed]) == [f"(ROOT (S {halves[0]} {halves[1]}))\n"]
    assert notes == {
        "Sentences parsed in pieces, for having over 10 tokens": 1,
        UNSEEN: 2,
    }
    with pytest.raises(sj.InputError, match="past the limit of 10"):
        lpcfg.score(model, [twice])


def test_pruning_away_every_tree_falls_back_on_the_pcfg(model):
    (parsed,), notes = parse(model, [coordination(40)], prune=0.1)
    assert notes == {
        "Sentences parsed by the plain PCFG, because pruning left no tree": 1
    }
    assert sj.Phrase("NP", 0, 1) in parsed.tree
    coarse = dataclasses.replace(model, config=lpcfg.Config(m=2, prune=0.1))
    assert np.isfinite(lpcfg.score(coarse, [coordination(40)]).log_magnitude).all()


def with_phrases(*spans):
    return TESTS[0].with_parse(tuple(sj.Phrase("X", *span) for span in spans))


def aside(left, right, decoration=""):
    words = "owls", left, "mice", right, "hunt"
    tags = "NNS", left, "NNS", right, "VBP"
    tree = sj.Phrase("S", 0, 5), sj.Phrase("NP", 0, 4), sj.Phrase("PRN", 1, 4)
    return sj.Sentence(words, tuple(tag + decoration for tag in tags), tree=tree)


@pytest.mark.parametrize("stored", [("(", ")"), ("*LRB*", "*RRB*")])
@pytest.mark.parametrize("retag", [False, True])
def test_escaped_brackets_and_decorated_tags_parse_like_plain_ones(stored, retag):
    model = sj.fit(lpcfg.Config(m=2), [aside("-LRB-", "-RRB-", "##x##"), *TREEBANK])
    assert {"(", "VBP"} <= set(model.vocabularies["words"] + model.vocabularies["tags"])
    # Older models hold words as their treebank spelled them.
    spelled = dict(zip("()", stored))
    words = tuple(spelled.get(word, word) for word in model.vocabularies["words"])
    model = dataclasses.replace(
        model, vocabularies=model.vocabularies | {"words": words}
    )
    given = [aside("(", ")"), aside("-LRB-", "-RRB-"), aside("*LRB*", "*RRB*", "##y##")]
    parsed, notes = parse(model, given, retag=retag)
    assert not notes
    assert [each.words for each in parsed] == [each.words for each in given]
    assert {each.tree[1:] for each in parsed} == {given[0].tree}
    logs = lpcfg.score(model, given).log_magnitude
    np.testing.assert_allclose(logs, logs[:, [0, 0, 0]], rtol=1e-5)


def test_marginals_are_high_on_the_phrases_of_the_parse(model):
    charts = sj.marginals(model, [*TESTS, sj.Sentence(())])
    assert charts[2].shape == (0, 0)
    for chart, gold in zip(charts, TESTS):
        spans = {
            (i, i + w + 1) for i, w in np.argwhere(chart > model.config.bracket_cost)
        }
        assert spans == {p[1:3] for p in gold.tree} | {(i, i + 1) for i in range(7)}


@pytest.mark.parametrize("estimator", ["spectral", "em"])
def test_fitting_and_parsing_work_in_64_bits(estimator):
    with jax.enable_x64(True):
        model = sj.fit(lpcfg.Config(m=2, models=1, estimator=estimator), TREEBANK)
        assert written(sj.parse(model, TESTS)) == written(TESTS)


@pytest.mark.parametrize("part", ["root", "states"])
def test_a_model_with_nan_parameters_is_refused(model, part):
    broken = jax.tree.map(lambda each: each * np.nan, getattr(model.params, part))
    params = model.params._replace(**{part: broken})
    with pytest.raises(sj.InputError, match="not numbers"):
        sj.parse(dataclasses.replace(model, params=params), TESTS)


def test_trees_without_tags_are_enough():
    bare = [dataclasses.replace(each, tags=None) for each in TREEBANK]
    parsed = sj.parse(
        sj.fit(lpcfg.Config(m=2, models=1), bare), [sj.Sentence(TESTS[0].words)]
    )
    assert parsed[0].tags is None
    assert sj.Phrase("VP", 1, 6) in parsed[0].tree


@pytest.mark.parametrize(
    ("settings", "sentences", "message"),
    [
        ({}, [sj.Sentence(("owls",), place="a.txt:1")], "a.txt:1: no tree"),
        ({"max_length": 2}, TESTS, "--max_length"),
        (
            {"m": 64, "models": 64, "min_rule_count": 0},
            TREEBANK + FLAT,
            "past the limit",
        ),
        ({}, read(f"(X (A{i} a) (B b))" for i in range(5000)), "5,002 symbols"),
        ({}, [with_phrases((0, 7), (0, 3), (2, 5))], "phrases cross"),
        ({}, [with_phrases((0, 9))], "leave the sentence"),
    ],
)
def test_what_cannot_be_learned_is_refused(settings, sentences, message):
    with pytest.raises(sj.InputError, match=message):
        sj.fit(lpcfg.Config(**settings), sentences)


OTHER_VALUES = {
    "m": 3,
    "models": 2,
    "binarisations": ("left",),
    "smoothing": 3.0,
    "word_smoothing": 3.0,
    "min_rule_count": 50,
    "noise": 2.0,
    "iterations": 2,
    "max_length": 5,
}
OF_STATES = {"smoothing", "min_rule_count", "noise", "iterations"}


@pytest.mark.parametrize("tagged", [True, False])
@pytest.mark.parametrize(
    ("base", "unused"),
    [
        ({"m": 2}, {"noise", "iterations"}),
        ({"m": 2, "models": 5, "binarisations": ("head",)}, {"iterations"}),
        ({"m": 2, "estimator": "em", "iterations": 1}, {"noise"}),
        ({"m": 1}, OF_STATES),
        ({"estimator": "counts"}, {"m", *OF_STATES}),
    ],
)
def test_each_setting_of_a_fit_acts_or_is_refused(base, unused, tagged):
    def learned(**change):
        model = sj.fit(lpcfg.Config(**base | change), trees)
        # Smoothing of the words is applied in parsing, and so shows in this form.
        arrays = model.params, lpcfg.tensor_form(model, ["owls"]).lexical
        return [np.asarray(each).tobytes() for each in jax.tree.leaves(arrays)]

    trees = [dataclasses.replace(s, tags=s.tags if tagged else None) for s in TREEBANK]
    decoding = {field.name for field in decoding_fields(lpcfg.Config)}
    names = {field.name for field in dataclasses.fields(lpcfg.Config)} - decoding
    assert names == {*OTHER_VALUES, "estimator", "seed"}
    before = learned()
    for name, value in OTHER_VALUES.items():
        if name in unused:
            with pytest.raises(sj.InputError, match=f"--{name} has no effect"):
                learned(**{name: value})
        else:
            assert learned(**{name: value}) != before, name


@pytest.mark.parametrize(
    "change",
    [{"prune": 0.1}, {"decoder": "derivation"}, {"bracket_cost": 1.0}, {"retag": True}],
)
def test_each_setting_of_a_parse_acts(model, change):
    given = [coordination(40), sj.Sentence(("Hush",), ("ODD",))]
    assert parse(model, given, **change) != parse(model, given)


@pytest.mark.parametrize(
    ("unused", "name"),
    [
        ({"models": 1, "binarisations": ("head", "right")}, "binarisations"),
        ({"estimator": "counts", "models": 2, "binarisations": ("left",)}, "models"),
        ({"retag": True}, "retag"),
    ],
)
def test_settings_that_would_change_nothing_are_refused(unused, name):
    bare = [dataclasses.replace(each, tags=None) for each in TREEBANK]
    with pytest.raises(sj.InputError, match=f"--{name} has no effect"):
        sj.fit(lpcfg.Config(**unused), bare)


@pytest.mark.parametrize("stored", [("“", "”"), ('"', '"'), ("``", "''")])
def test_quotes_get_their_tags_however_the_treebank_spells_them(stored):
    quoted = "(ROOT (S (`` {}) (NP (NNS owls)) (VP (VBP hunt)) ('' {})))".format(
        *stored
    )
    # Rare marks in the same places, which an unknown quote would be taken for.
    marked = [
        f"(ROOT (S (: {x}) (NP (NNS owls)) (VP (VBP hunt)) (. {x})))" for x in "!?"
    ]
    model = sj.fit(lpcfg.Config(estimator="counts"), read(6 * [quoted] + 2 * marked))
    given = [sj.Sentence((a, "owls", "hunt", b)) for a, b in (("``", "''"), "“”")]
    for sentence, parsed in zip(given, sj.parse(model, given)):
        assert parsed.words == sentence.words
        assert parsed.tags == ("``", "NNS", "VBP", "''")


@pytest.mark.parametrize(("estimator", "each_round"), [("spectral", 0), ("em", 1)])
def test_a_fit_calls_the_device_only_for_each_round_of_em(estimator, each_round):
    own = {"iterations": 4} if estimator == "em" else {}
    config = lpcfg.Config(m=2, estimator=estimator, **own)
    sj.fit(config, TREEBANK)
    with dispatches.as_accelerator(), dispatches.counted() as counts:
        sj.fit(config, TREEBANK)
    assert counts.dispatches == 4 * each_round
    assert counts.transfers <= 4 * 3 * each_round


def test_the_command_fits_parses_scores_and_describes(cli, tmp_path):
    sj.write(TREEBANK, tmp_path / "train.ptb")
    sj.write(TESTS, gold := tmp_path / "test.ptb")
    out, predicted = tmp_path / "model", tmp_path / "parsed.ptb"
    assert (
        cli("fit", "lpcfg", tmp_path / "train.ptb", "--m=2", f"--out={out}").status == 0
    )
    predicted.write_text(cli("parse", out, gold, "--retag").out)
    assert sj.evaluate(TESTS, sj.read(predicted), "evalb").score() == 100
    assert "DT NNS" in cli("inspect", out).out


def test_accuracy_on_a_real_treebank(corpora):
    train, dev = (sj.read(corpora / "pcc-de" / f"{s}.ptb") for s in ("train", "dev"))
    dev = [each for each in dev if len(each.words) <= 20]
    scores = [
        sj.evaluate(dev, sj.parse(sj.fit(config, train), dev), "evalb").score()
        for config in (lpcfg.Config(models=1), lpcfg.Config(estimator="counts"))
    ]
    assert scores[0] > scores[1] + 3
