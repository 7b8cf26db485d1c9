import collections
import itertools
import math

import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import Sentence, columns
from spectral_jax.columns.ragged import Rows
from spectral_jax.corpus import sample
from spectral_jax.models import preparation
from spectral_jax.progress import Run
from spectral_jax.text import spelling, tagger

TRAIN = sample.treebank(1500)


def induced(sentences, count=1, seed=0):
    given = columns.of(sentences)
    return preparation.with_tagger(preparation.UNTAGGED, given, Run(), count, seed)


def test_each_token_gets_the_state_that_enumeration_finds_likeliest():
    random = np.random.default_rng(0)
    table, ratios = random.random((5, 4)) ** 3, random.random((4, 4)) ** 3
    table[0], table[1:, 0] = [1, 0, 0, 0], 0
    rows = [random.integers(1, 5, n).tolist() for n in (3, 0, 1, 6, 5, 2, 6)]
    expected = []
    for row in rows:
        mass = np.zeros((len(row), 4))
        for path in itertools.product(range(4), repeat=len(row)):
            steps = itertools.pairwise([0, *path, 0])
            weight = math.prod(ratios[step] for step in steps)
            for i, state in enumerate(path):
                mass[i, state] += weight * math.prod(table[row, list(path)])
        expected += mass.argmax(1).tolist()
    assert tagger.likeliest_states(Rows.of(rows), table, ratios).tolist() == expected


def test_a_word_is_no_evidence_for_its_own_spelling():
    values = spelling.features(["Ann", "Bob", "went", "sent", "Kent", "bent"])
    in_first, in_second = (
        spelling.log_joint(values, np.array([0, 0, 1, 1, own]), 2, np.array([4, 5]))
        for own in (0, 1)
    )
    np.testing.assert_allclose(in_first[0], in_second[0], rtol=1e-5)
    assert in_first[1, 1] > in_first[1, 0]
    assert in_first[1, 0] > in_second[1, 0]


def test_classes_recover_the_tags_of_the_sample_grammar():
    pairs = collections.Counter(
        pair
        for gold, found in zip(TRAIN, sj.tag(TRAIN), strict=True)
        for pair in zip(found.tags, gold.tags, strict=True)
        if pair[0] != "PUNCT"
    )
    best = {found: n for (found, _), n in reversed(pairs.most_common())}
    assert sum(best.values()) > 0.9 * pairs.total()


def test_a_new_word_is_tagged_by_its_context_and_by_its_spelling():
    stems = [a + b + c for a in "bcdfghjk" for b in "aeiou" for c in "lmnp"]
    lines = [f"we are {stem}ing ." for stem in stems]
    lines += [f"we are {stem.title()} ." for stem in stems]
    lines += [f"see the {stem}tion again ." for stem in stems]
    prepared = induced([Sentence(tuple(line.split())) for line in lines])

    def tag(line):
        return prepared.texts([Sentence(tuple(line.split()))])[0].tags[2]

    def classes(words):
        return {prepared.lexicon[word] for word in words}

    assert tag("we are zorping .") in classes(s + "ing" for s in stems)
    assert tag("We are Zorp .") in classes(s.title() for s in stems)
    assert tag("we are zorp .") != tag("see the zorp again .")
    assert tag("see the zorp again .") in classes(s + "tion" for s in stems)


def test_order_is_no_matter_and_only_later_inductions_follow_the_seed():
    first, second = induced(TRAIN, 2).tagger, induced(TRAIN[::-1], 2, seed=1).tagger
    assert first.classes[0] == second.classes[0]
    assert first.classes[1] != second.classes[1]


@pytest.mark.xdist_group("spectral")
def test_the_command_writes_the_classes_that_a_model_holds(cli, tmp_path):
    sj.write(TRAIN[:200], text := tmp_path / "a.txt")
    status, out, _ = cli("tag", text)
    tagged = sj.loads(out, "tagged")
    assert status == 0 and [s.words for s in tagged] == [s.words for s in TRAIN[:200]]
    model = sj.Model(sj.ccm.Config(), {}, (), induced(TRAIN[:200]))
    sj.save(model, tmp_path / "model")
    assert cli("tag", text, f"--model={tmp_path}/model").out == out
    cli("tag", text, f"--model={tmp_path}/model", f"--out={tmp_path}/b.conllu")
    assert [s.tags for s in sj.read(tmp_path / "b.conllu")] == [s.tags for s in tagged]
    with pytest.raises(sj.InputError, match="has no word classes"):
        sj.tag(TRAIN, sj.Model(sj.ccl.Config(), {}, ()))
    with pytest.raises(sj.InputError, match="nothing but punctuation"):
        sj.tag([Sentence(("?", "!"))])
