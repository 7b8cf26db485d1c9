import dataclasses
import itertools

import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import batching, columns
from spectral_jax.corpus import tagsets
from spectral_jax.models.spectral import fitting
from spectral_jax.text import priors, roles
from spectral_jax.text.texts import Preparation


def language(order, count=2000, adjectives_follow=False):
    """Tagged clauses of a subject, a verb, an object and perhaps a preposition."""
    random = np.random.default_rng(0)

    def noun_phrase(pronouns):
        if random.random() < pronouns:
            return [(random.choice(["he", "we", "it"]), "pronoun")]
        group = [(f"a{random.integers(200)}", "adjective")] * random.poisson(0.5)
        group.append((f"n{random.integers(300)}", "noun"))
        return [("the", "article"), *group[:: -1 if adjectives_follow else 1]]

    for _ in range(count):
        kind = random.choice(["past", "present"])
        extra = (
            [("of", "preposition"), *noun_phrase(0)] for _ in range(random.poisson(1))
        )
        parts = {
            "S": noun_phrase(0.6),
            "V": [(f"{kind}{random.integers(9)}", kind)],
            "O": noun_phrase(0) + sum(extra, []),  # noqa: RUF017
        }
        pairs = [pair for part in random.choice(order) for pair in parts[part]]
        words, tags = zip(*pairs, (".", "."))
        yield sj.Sentence(tuple(map(str, words)), tuple(map(str, tags)))


def prepare(sentences, tags="fine"):
    given = columns.of(list(sentences))
    prepared = Preparation(tags, tagsets.recognise(given))
    return prepared, given, prepared.texts(given)


def named(texts, **options):
    tags = batching.vocabulary(texts.tags)
    (found,) = roles.find([texts], [tags], False, **options)
    return [set(itertools.compress(tags, each)) for each in found[:3]]


def test_verbs_connectives_and_phrase_initial_tags_are_found_from_order_alone():
    texts = prepare(language(["SVO"]))[2]
    verbs, connectives, initials = named(texts)
    assert verbs == {"past", "present"} and connectives == verbs | {"preposition"}
    assert "pronoun" in initials and "noun" not in initials
    assert named(texts, syntax=False)[:2] == [set(), set()]


def test_a_view_that_shows_no_verbs_borrows_them():
    texts = prepare(language(["SVO"]))[2]
    too_fine = columns.intern(
        f"{tag}{i % 400}" if tag in ("past", "present") else "other"
        for i, tag in enumerate(texts.tags.tolist())
    )
    views = [texts, dataclasses.replace(texts, tags=too_fine)]
    tags = [batching.vocabulary(view.tags) for view in views]
    assert not roles.find(views[1:], tags[1:], False)[0].verb.any()
    borrowed = roles.find(views, tags, False)[1].verb
    assert borrowed[:-1].tolist() == [tag[-1].isdigit() for tag in tags[1]]


def test_views_outvote_one_that_takes_other_words_for_verbs_unless_it_is_the_texts():
    texts = prepare(language(["SVO"]))[2]
    merged = texts.tags.rewrite(lambda tag: "past" if tag == "adjective" else tag)
    views = [dataclasses.replace(texts, tags=merged), texts, texts]
    views.append(dataclasses.replace(texts, tags=texts.words))
    tags = [batching.vocabulary(view.tags) for view in views]

    def verbs(**options):
        found = roles.find(views, tags, False, **options)[-1].verb
        return set(itertools.compress(tags[-1], found))

    assert verbs() == {f"{kind}{i}" for kind in ("past", "present") for i in range(9)}
    assert verbs(tagged=True) == verbs() | {w for w in tags[-1] if w[0] == "a"}


@pytest.mark.parametrize("adjectives_follow", [False, True])
def test_prepositions_divide_chunks_only_if_nouns_end_them(adjectives_follow):
    texts = prepare(language(["SVO"], adjectives_follow=adjectives_follow))[2]
    verbs, connectives, _ = named(texts)
    assert verbs == {"past", "present"}
    assert connectives - verbs == (set() if adjectives_follow else {"preposition"})


def test_verbs_that_often_end_a_sentence_cost_the_text_all_its_roles():
    texts = prepare(language(["SVO", "SOV"]))[2]
    tags = batching.vocabulary(texts.tags)
    assert roles.finite_verbs(texts, texts.encode(tags).values, len(tags)).tags.any()
    assert named(texts) == [set(), set(), set()]


def test_a_class_of_placeholders_is_no_verb():
    def hidden(sentence):
        pairs = zip(sentence.words, sentence.tags)
        words = tuple("<unk>" if tag == "past" else word for word, tag in pairs)
        return sj.Sentence(words, sentence.tags)

    assert named(prepare(map(hidden, language(["SVO"])))[2])[0] == {"present"}


def test_shuffled_words_have_no_verbs():
    def shuffled(sentence):
        pairs = list(zip(sentence.words, sentence.tags))[:-1]
        order = random.permutation(len(pairs))
        return sj.Sentence(*zip(*(pairs[i] for i in order), (".", ".")))

    random = np.random.default_rng(0)
    assert named(prepare(map(shuffled, language(["SVO"])))[2])[0] == set()


def test_the_spans_that_cut_clauses_and_chunks_are_those_of_their_definitions():
    random, n = np.random.default_rng(0), 7
    verb, connective, initial, postposition = random.random((4, 40, n)) < 0.25
    final, clause_final = random.random((2, 40, n)) < 0.6
    marks, never = random.random((40, n + 1)) < 0.15, np.zeros((40, n + 1), bool)
    marks[:, [0, n]] = True
    lengths, within = np.full(40, n), np.zeros((40, n + 1, 2), int)
    cues = priors.Cues(lengths, marks, 0 * lengths, never, within, never, 0 * lengths)
    words = roles.Roles(
        verb, connective, initial, final, postposition, clause_final, None
    )
    clause, chunk = priors.cuts_clause(cues, words), priors.cuts_chunk(cues, words)
    starting = priors.starts_at_postposition(cues, words)
    split = priors.splits_clause_final(cues, words)
    for row, (i, j) in itertools.product(
        range(40), itertools.combinations(range(8), 2)
    ):
        ends_clause = marks[row, j] or verb[row, j]
        assert clause[row, i, j - i - 1] == (
            any(verb[row, i + 1 : j]) and not ends_clause
        )
        assert starting[row, i, j - i - 1] == (postposition[row, i] and j > i + 1)
        trails = j > i + 1 and clause_final[row, j - 1] and final[row, j - 2]
        whole = marks[row, i] or verb[row, i]
        assert split[row, i, j - i - 1] == (trails and marks[row, j] and not whole)
        for found, gap in zip(chunk, (i, j)):
            edge = (
                marks[row, gap]
                or initial[row, gap]
                or any(connective[row, gap - 1 : gap + 1])
            )
            assert found[row, i, j - i - 1] == (
                any(connective[row, i + 1 : j]) and not edge
            )


@pytest.mark.parametrize(("order", "bonus"), [(["SVO"], True), (["SVO", "SOV"], False)])
def test_only_a_verb_medial_text_gets_the_spectral_parsers_bonus(order, bonus):
    assert (fitting.punctuation_costs(*prepare(language(order)))[3] < 0) == bonus


@pytest.mark.parametrize(
    ("name", "verbs", "bonus"),
    [
        ("gum", {"MD", "VBD", "VBP", "VBZ"}, True),
        ("pcc-de", set(), False),
        ("sinica-zh", set(), False),
    ],
)
def test_on_real_text(corpora, name, verbs, bonus):
    sentences = sj.read(corpora / name / "train.ptb")
    found = named(prepare(sentences)[2])[0]
    assert verbs <= found and len(found) <= 1.5 * len(verbs)
    costs = fitting.punctuation_costs(*prepare(sentences, "universal"))
    assert (costs[3] < 0) == bonus
