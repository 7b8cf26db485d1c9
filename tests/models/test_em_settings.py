"""Every setting of the EM models and of `ccl` changes a result or is refused."""

import dataclasses

import jax
import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import InputError, Sentence, models, settings
from spectral_jax.corpus import sample

TREES = [each for each in sample.treebank(150) if len(each.words) <= 10]
# An untagged sentence can be split by nothing but its punctuation.
TAGGED = [
    *TREES,
    Sentence(("Öwls", "，", "hunt", "mice"), ("NNS", ",", "VBP", "NNS"), tree=()),
]
UNTAGGED = [dataclasses.replace(each, tags=None) for each in TAGGED]

OTHER_VALUES = {
    "init": "random",
    "em": "hard",
    "valence": False,
    "smoothing": 5.0,
    "constituent_smoothing": 0.5,
    "distituent_smoothing": 0.5,
    "head_choice": True,
    "min_count": 5,
    "l2": 1.0,
    "punctuation": True,
    "leaves": "function-words",
    "rules": 2.0,
    "distance_penalty": 0.5,
    "iterations": 1,
    "tolerance": 0.9,
    "restarts": 1,
    "max_length": 5,
    "order": "left-first",
    "random_heads": True,
    "marks": "unicode",
    "shuffle": True,
}
NAMES = ["ccm", "loglinear-ccm", "dmv", "dmv-ccm", "ccl"]


def learned(config, sentences):
    """The bytes of all parameters, and the notes, which name the start that won."""
    events = []
    model = sj.fit(config, sentences, on_step=events.append)
    arrays = [np.asarray(each).tobytes() for each in jax.tree.leaves(model.params)]
    return model, (arrays, [each for each in events if isinstance(each, sj.Note)])


def refused_settings(base, sentences, values):
    """Changes each setting in turn, and asserts that it acts unless it is refused."""
    model, before = learned(base, sentences)
    # Decoders agree where the model is sure, so it parses sentences backwards.
    odd = [Sentence(s.words[::-1], s.tags and s.tags[::-1]) for s in sentences]
    parsed, refused = sj.parse(model, odd), set()
    for field in dataclasses.fields(base):
        # These four are the same for all models, and have tests of their own.
        if field.name in ("seed", "symbols", "tags", "tag_map"):
            continue
        change = {field.name: values[field.name]}
        try:
            if field.metadata["decoding"]:
                assert sj.parse(model, odd, **change) != parsed, change
            else:
                changed = dataclasses.replace(base, **change)
                assert learned(changed, sentences)[1] != before, change
        except InputError as error:
            assert f"--{field.name} has no effect" in str(error)
            refused.add(field.name)
    return refused


@pytest.fixture(scope="module")
def classes():
    """Induces the untagged text's word classes once, for all the fits."""
    return sj.fit(sj.ccm.Config(iterations=0), UNTAGGED).preparation


@pytest.mark.parametrize("tagged", [True, False])
@pytest.mark.parametrize("name", NAMES)
def test_each_setting_acts_or_is_refused(name, tagged, classes, monkeypatch):
    if not tagged:
        monkeypatch.setattr(models.preparation, "with_tagger", lambda *_: classes)
    base = models.module(name).Config()
    if name != "ccl":
        base = dataclasses.replace(base, iterations=3)
    decoder = "minimum-risk" if name == "ccm" else "best"
    values = OTHER_VALUES | {"decoder": decoder}
    refused = refused_settings(base, TAGGED if tagged else UNTAGGED, values)
    priors = {"leaves", "rules"} if "dmv" in name and not tagged else set()
    assert refused == priors


def retagged(rename):
    return [dataclasses.replace(s, tags=tuple(map(rename, s.tags))) for s in TREES]


@pytest.mark.parametrize("module", [sj.dmv, sj.dmv_ccm])
@pytest.mark.parametrize("prior", [{"leaves": "function-words"}, {"rules": 2.0}])
def test_priors_on_arcs_need_parts_of_speech(module, prior, tmp_path):
    def fit(sentences, **more):
        return sj.fit(module.Config(iterations=1, **prior, **more), sentences)

    with pytest.raises(InputError, match="no effect on untagged text or on word"):
        fit(TREES, tags="distributional")
    unknown, tag_map = retagged("my{}".format), tmp_path / "map"
    with pytest.raises(InputError, match="unknown tag set without --tag_map"):
        fit(unknown)
    tag_map.write_text("my.\t.\n")
    with pytest.raises(InputError, match="no effect where no word is tagged as"):
        fit(unknown, tag_map=tag_map)
    tag_map.write_text("myDT\tDET\nmyNN\tNOUN\nmyVBZ\tVERB\n")
    plain = sj.fit(module.Config(iterations=1, tag_map=tag_map), unknown)
    assert fit(unknown, tag_map=tag_map).params.curve[0] != plain.params.curve[0]


@pytest.mark.parametrize("name", NAMES[:-1])
def test_the_punctuation_prior_needs_inner_marks_or_verbs(name):
    config = models.module(name).Config(punctuation=True)
    with pytest.raises(InputError, match="--punctuation has no effect"):
        sj.fit(config, [Sentence(("a", "b", "c", "."), ("A", "B", "C", "."))])


@pytest.mark.parametrize(
    "unused", [{"restarts": 1}, {"tolerance": 0.1}, {"em": "hard"}, {"smoothing": 1.0}]
)
def test_without_iterations_the_settings_of_training_are_refused(unused):
    with pytest.raises(InputError, match="no effect with --iterations=0"):
        sj.fit(sj.dmv.Config(iterations=0, init="uniform", **unused), TREES)


def test_a_model_with_priors_that_never_acted_still_parses(classes, monkeypatch):
    monkeypatch.setattr(models.preparation, "with_tagger", lambda *_: classes)
    model = sj.fit(sj.dmv.Config(iterations=1), UNTAGGED)
    older = dataclasses.replace(model, config=sj.dmv.Config(rules=2.0))
    assert settings.changed(older.config) == {"rules": 2.0}
    assert sj.parse(older, UNTAGGED) == sj.parse(model, UNTAGGED)
