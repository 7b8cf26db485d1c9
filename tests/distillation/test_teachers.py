import dataclasses
import pathlib
import sys
import types

import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import Phrase, Sentence, batching, columns, models, settings
from spectral_jax.distillation.voting import vote, weights_by_agreement
from spectral_jax.models import Model, distilled, preparation, teachers
from spectral_jax.progress import Note, Run

TREES = """\
(S (`` ``) (NP (DT The) (NN Owl)) (, ,) (VP (VBD ate) (NP (CD 5) (NN %))) (. .))
(S (NP (NN Hens)) (VP (VBD saw) (NP (DT a) (NN fox))) (. .))
(S (NP (DT A) (JJ red) (NN fox)) (VBD ran))
"""
SPANS = [{(0, 5), (0, 2), (2, 5), (3, 5)}, {(0, 4), (1, 4), (2, 4)}, {(0, 4), (0, 3)}]


@pytest.fixture
def spans(read):
    """Each sentence's phrases, over its words, in the vote of some teachers."""
    sentences = columns.of(read(TREES)).with_parse()

    def voted(*names, mirrored=False, tags="fine", run=None, **options):
        teachers.check(names)
        prepared, texts = preparation.prepare(distilled.Config(), sentences, Run())
        prepared = dataclasses.replace(prepared, tags=tags)
        texts = texts.mirrored() if mirrored else texts
        (votes,) = teachers.vote(
            names,
            sentences,
            prepared,
            [texts],
            run or Run(),
            mirrored=mirrored,
            **options,
        )
        texts, found = texts.take(votes.chosen), [None] * len(sentences)
        charts = votes.padded(batching.Batch(np.arange(len(texts)), 6, 4))
        for i, n, chart in zip(texts.origin, texts.lengths, charts):
            own = {(s, s + w + 2) for s, w in np.argwhere(chart[:, 1:] > 0.6).tolist()}
            found[i] = {(n - end, n - start) for start, end in own} if mirrored else own
        return found

    return voted


@pytest.fixture
def plug_in(monkeypatch, read):
    """A registered model that parses the sentences of `TREES` as they are there."""
    gold, module = {s.words: s for s in read(TREES)}, types.ModuleType("oracle")
    module.Config = dataclasses.make_dataclass("Config", [], frozen=True)
    module.seen = []
    module.fit = lambda config, given, run: (
        module.seen.extend(given) or Model(config, {}, ())
    )
    module.parse = lambda model, given, run: [gold[each.words] for each in given]
    registry = models.registry() | {"mine": {"oracle"}}
    monkeypatch.setitem(sys.modules, "oracle", module)
    monkeypatch.setattr(models, "registry", lambda: registry)
    return module


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_model_teaches_through_its_marginals_or_else_its_trees(
    spans, plug_in, mirrored
):
    assert spans("mine", mirrored=mirrored) == SPANS
    assert all(each.tags and each.tree is None for each in plug_in.seen)

    def marginals(model, given, run):
        charts = [np.zeros((len(each.words),) * 2) for each in given]
        for chart, each in zip(charts, plug_in.parse(model, given, run)):
            for _, start, end, _ in each.tree:
                chart[start, end - start - 1] = 0.9 if start else 0.5
        return charts

    plug_in.marginals = marginals
    expected = [{(0, 2), (2, 5), (3, 5)}, {(1, 4), (2, 4)}, set()]
    assert spans("mine", mirrored=mirrored) == expected
    plug_in.marginals = lambda model, given, run: [np.zeros((2, 2))] * len(given)
    with pytest.raises(sj.InputError, match="the teacher mine must give"):
        spans("mine")


def test_a_teacher_sees_no_tags_that_the_student_does_not(spans, plug_in):
    assert spans("mine", tags="induced") == SPANS
    assert [each.tags for each in plug_in.seen] == [None] * 3


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_file_is_matched_by_its_words(spans, tmp_path, mirrored):
    path, events = tmp_path / "parses.txt", []
    path.write_text(
        "(X (X (T hens) (X (T saw) (X (T a) (T FOX)))) (T !))\n"
        "(X (T not) (T here))\n"
        "(X (X (T the) (T owl)) (X (T ate) (X (T 5) (T %))))\n"
    )
    found = spans(str(path), mirrored=mirrored, run=Run(events.append))
    assert found == [*SPANS[:2], set()]
    assert Note(f"Sentences without a tree in {path}", 1) in events
    assert spans(str(path), most=2) == [*SPANS[:2], None]
    path.write_text("(X (X (T the) (T owl)) (X (T ate) (T 5)))\n")
    assert spans(str(path))[0] == {(0, 5), (0, 2), (2, 4)}
    with pytest.raises(sj.InputError, match="needs trees of at most 4 words"):
        spans(str(path), longest=4)


@pytest.mark.parametrize(
    "trees",
    [
        "((hens) (saw (a fox)))\n((a red fox) ran)\n",
        "(S (NP hens) (VP saw (NP a fox)))\n(S (NP a red fox) ran)\n",
    ],
)
def test_a_file_needs_no_labels_or_tags(spans, tmp_path, trees):
    (tmp_path / "bare.ptb").write_text(trees)
    assert spans(str(tmp_path / "bare.ptb")) == [set(), *SPANS[1:]]


def test_a_saved_model_teaches_what_it_parses(spans, plug_in, tmp_path):
    sj.save(Model(plug_in.Config(), {}, ()), tmp_path / "saved")
    assert spans(str(tmp_path / "saved")) == SPANS and not plug_in.seen


def test_a_saved_model_that_needs_tags_is_refused_without_a_flag(tmp_path):
    words = [Sentence(("the", "owls", "hunt"))] * 3
    stored = pathlib.Path(__file__).parents[1] / "format_1" / "ccm.model"
    with pytest.raises(sj.InputError, match=r"needs tags; give one fitted on words$"):
        sj.fit(distilled.Config(students=1, teachers=(stored,)), words)


def test_only_files_are_declared_as_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = "rule", "ccm", "a.ptb"
    for name in names:
        (tmp_path / name).write_text(TREES)
    assert settings.named_files(teachers.TEACHERS, names) == ["a.ptb"]


@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        ("rules", "no teacher 'rules'"),
        ("lpcfg", "lpcfg is supervised"),
        ("other.ptb", "other.ptb: none of its 1 trees"),
        ("other.conllu", "other.conllu: no phrase trees"),
    ],
)
def test_a_wrong_teacher_gets_one_line(cli, tmp_path, monkeypatch, teacher, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.ptb").write_text(TREES)
    sj.write([Sentence(("a", "b"), tree=(Phrase("X", 0, 2),))], "other.ptb")
    sj.write([Sentence(("a", "b"), heads=(-1, 0))], "other.conllu")
    done = cli("fit", "distilled", "train.ptb", f"--teachers={teacher}", "--out=model")
    assert done.status == 2 and message in done.err.splitlines()[-1]


def test_a_teacher_that_agrees_with_nobody_is_dropped_unlike_one_that_abstains():
    left, right, silent = np.zeros((3, 6, 6))
    left[0] = right[np.arange(6), 5 - np.arange(6)] = 1
    weights = weights_by_agreement([[right], [left], [right], [0.8 * right]])
    assert weights[1] == 0 < weights[3] < weights[0] == weights[2]
    assert weights_by_agreement([[left]]) == [1]
    both = [[right] * 4, [right] * 4, [right, silent, silent, silent]]
    np.testing.assert_allclose(weights_by_agreement(both), 1 / 3)
    assert list(vote(both, np.array([1, 1, 2]))) == [right.ravel().tolist()] * 4
