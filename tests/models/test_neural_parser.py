import dataclasses
import functools

import jax
import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import InputError, Sentence, models
from spectral_jax.discriminative import cohesion, learning
from spectral_jax.models.neural_parser import Config, parsing
from tests.models import quick

oracle = pytest.importorskip("tests.oracles.encoder")
pytestmark = pytest.mark.xdist_group("neural-parser")

TEXT = [Sentence(each.words) for each in quick.TRAIN[:160]]
DEV = [Sentence(each.words) for each in quick.DEV]
CROSSING = [
    Sentence(
        (noun, "hunts", "that", verb),
        ("NN", "VBZ", "WDT", "VBZ"),
        ("NOUN", "VERB", "PRON", "VERB"),
        heads=(1, -1, 3, 0),
        edges=("nsubj", "root", "nsubj", "acl"),
    )
    for noun in ("owl", "fox", "wren")
    for verb in ("sees", "hides")
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("gold")
    sj.write(quick.TRAIN[:50], path / "few.ptb")
    sj.write(CROSSING, path / "few.conllu")
    oracle.save(path / "encoder")
    return path


@functools.cache
def fitted(gold, encoder=None):
    """With the encoder, the text is large enough for self-training."""
    config = Config(gold=gold, encoder=encoder, teachers=(), width=16, steps=120)
    return sj.fit(config, TEXT if encoder else TEXT[:2])


@pytest.fixture
def phrases(folder):
    return fitted(folder / "few.ptb", folder / "encoder")


def test_fifty_trees_teach_their_labels_flatness_and_tags(phrases):
    parsed = sj.parse(phrases, DEV)
    report = sj.evaluate(quick.DEV, parsed, "evalb")
    assert report.score(metric="f1_without_wrapper") > 75
    assert report.score(metric="tagging_accuracy") > 70
    assert models.has(phrases, "SUPERVISED") and not models.has(phrases, "HEADS")
    sparse = sj.parse(phrases, DEV, bracket_cost=1.0)
    assert all(len(each.tree) <= 2 for each in sparse)


def test_given_tags_are_kept_unless_retagged_and_never_read(phrases):
    tagged = [Sentence(each.words, ("T",) * len(each.words)) for each in DEV]
    plain, kept = sj.parse(phrases, DEV), sj.parse(phrases, tagged)
    assert kept == [dataclasses.replace(p, tags=t.tags) for p, t in zip(plain, tagged)]
    assert sj.parse(phrases, tagged, retag=True) == plain


def test_confidence_is_the_marginal_in_any_batch(phrases):
    sentences = [Sentence(()), Sentence(("\N{SOFT HYPHEN}",)), *DEV]
    parsed = sj.parse(phrases, sentences, confidence=True)
    assert sj.parse(phrases, sentences[::-1], confidence=True) == parsed[::-1]
    pairs = [
        (phrase.suffix, f"={chart[phrase.start, phrase.end - phrase.start - 1]:.2f}")
        for each, chart in zip(parsed, sj.marginals(phrases, sentences))
        for phrase in each.tree
        if 1 < phrase.end - phrase.start < len(each.words)
    ]
    assert len(set(pairs)) > 5 and all(a == b for a, b in pairs)


def test_a_changed_or_missing_encoder_is_one_line(phrases, tmp_path, cli):
    config = dataclasses.replace(phrases.config, encoder=tmp_path / "encoder")
    sj.save(dataclasses.replace(phrases, config=config), model := tmp_path / "model")
    sj.write(DEV, text := tmp_path / "a.txt")
    status, _, err = cli("parse", model, text)
    assert (status, err.count("\n"), "no such folder" in err) == (2, 1, True)
    oracle.save(tmp_path / "encoder", seed=1)
    status, _, err = cli("parse", model, text)
    assert (status, err.count("\n"), "checksum differs" in err) == (2, 1, True)
    oracle.save(tmp_path / "encoder")
    assert cli("parse", model, text).out == sj.dumps(sj.parse(phrases, DEV))
    assert phrases.vocabularies["encoder"][0][:20] in cli("inspect", model).out


def test_gold_conllu_teaches_crossing_heads_relations_and_tags(folder):
    model = fitted(folder / "few.conllu")
    (parsed,) = sj.parse(model, [Sentence(CROSSING[0].words)])
    assert dataclasses.replace(parsed, tree=None) == CROSSING[0]
    assert [phrase[:3] for phrase in parsed.tree[1:]] == [("X", 0, 4), ("X", 2, 4)]
    assert models.has(model, "HEADS")


def test_a_killed_fit_resumes_to_the_same_weights(tmp_path, monkeypatch):
    whole, rounds, train = quick.fitted("neural-parser"), [], learning.train
    monkeypatch.setattr(learning, "train", lambda *x: rounds.append(x) or train(*x))

    def kill(event):
        if isinstance(event, sj.Step) and event[:2] == ("Rounds", 2):
            raise KeyboardInterrupt

    fit = functools.partial(
        sj.fit, whole.config, quick.TRAIN, checkpoint=tmp_path / "c"
    )
    with pytest.raises(KeyboardInterrupt):
        fit(on_step=kill)
    jax.tree.map(np.testing.assert_array_equal, fit().params, whole.params)
    assert len(rounds) == 3


@pytest.mark.xdist_group("distilled")
def test_without_gold_trees_a_distilled_teacher_is_kept_and_votes(
    tmp_path, monkeypatch
):
    text = [Sentence(each.words) for each in quick.TRAIN]
    teacher = sj.fit(sj.distilled.Config(**quick.settings("distilled")), text)
    sj.save(teacher, tmp_path / "teacher")
    settings = quick.settings("neural-parser") | {"teachers": tmp_path / "teacher"}
    sj.save(sj.fit(Config(**settings), text), tmp_path / "model")
    (tmp_path / "teacher").unlink()
    model, taught = (
        sj.load(tmp_path / "model"),
        [x.tree for x in sj.parse(teacher, DEV)],
    )
    for share in 0, 1:
        monkeypatch.setattr(parsing, "_TEACHER_SHARE", share)
        assert ([each.tree for each in sj.parse(model, DEV)] == taught) == share


def test_with_an_encoder_and_no_gold_trees_a_probe_learns_binary_trees(
    folder, monkeypatch
):
    config = Config(encoder=folder / "encoder", teachers="rule", width=16, steps=56)
    model = sj.fit(config, TEXT)
    sentences = [Sentence(()), Sentence(("owl",)), Sentence(("owls", "hunt")), *DEV]
    parsed = sj.parse(model, sentences)
    assert sj.parse(model, sentences[::-1]) == parsed[::-1]
    assert not model.vocabularies["features"] and not models.has(model, "SUPERVISED")
    report = sj.evaluate(quick.DEV, parsed[3:], "kim")
    assert report.score() > report.score(system="random") + 10
    monkeypatch.setattr(cohesion, "_WEIGHT", 0)
    assert sj.parse(model, sentences) != parsed


def test_a_sweep_with_gold_trees_is_scored_with_labels(folder, tmp_path, cli):
    sj.write(TEXT[:2], text := tmp_path / "text.txt")
    gold, sizes = folder / "few.ptb", ("--width=16", "--steps=120", "--teachers=")
    flags = f"--gold={gold}", f"--dev={gold}", f"--out={tmp_path / 'sweep'}", *sizes
    status, out, _ = cli("sweep", "neural-parser", text, *flags)
    assert (status, "evalb" in out) == (0, True)


def test_a_saved_teacher_gives_its_heads(folder, tmp_path, monkeypatch):
    sj.save(teacher := quick.fitted("dmv"), tmp_path / "dmv")
    shown = []

    def train(weights, plan, examples, *_):
        shown.extend(each["heads"].tolist() for each in examples[0])
        raise KeyboardInterrupt

    monkeypatch.setattr(learning, "train", train)
    with pytest.raises(KeyboardInterrupt):
        sj.fit(Config(teachers=tmp_path / "dmv", gold=folder / "few.conllu"), quick.DEV)
    expected = {
        tuple(i if head < 0 else head for i, head in enumerate(each.heads))
        for each in sj.parse(teacher, quick.DEV)
    }
    assert set(map(tuple, shown)) == expected


@pytest.mark.parametrize(
    ("gold", "settings", "message"),
    [
        (None, {"teachers": ()}, "give --teachers, --gold or both"),
        (None, {"weights": 2.0}, "--weights has no effect"),
        (None, {"retag": True}, "--retag has no effect"),
        (("a.txt", "owls hunt"), {}, r"a\.txt.*--gold"),
        (("a.conllu", "1\ta" + "\t_" * 8), {}, "no trees or heads"),
        (("a.conllu", "1\ta\t_\t_\t_\t_\t1\tdep\t_\t_"), {}, "cycle|own head"),
    ],
)
def test_what_cannot_be_learned_from_is_refused(tmp_path, gold, settings, message):
    if gold:
        (tmp_path / gold[0]).write_text(gold[1])
    with pytest.raises(InputError, match=message):
        sj.fit(Config(gold=gold and tmp_path / gold[0], **settings), TEXT)


def test_known_brackets_are_refused_for_learned_heads(folder, tmp_path, cli):
    sj.save(fitted(folder / "few.conllu"), model := tmp_path / "model")
    flags = f"--known={folder / 'few.ptb'}", "--output_format=conllu"
    status, _, err = cli("parse", model, folder / "few.ptb", *flags)
    assert (status, "constrains phrases, not heads" in err) == (2, True)
