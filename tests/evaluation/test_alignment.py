import json
import random
import re

import pytest

import spectral_jax as sj
from spectral_jax.evaluation import alignment
from spectral_jax.progress import Run

GOLD = """\
(S (NP (DT The) (NN ferry)) (VP (VBD carried) (NP (CD 1,200) (NNS crates))
  (PP (IN in) (NP (NNP March)))) (. .))
(S (PP (IN At) (NP (NN dawn))) (, ,) (NP (DT the) (NN river))
  (VP (VBD rose) (NP (CD 2.5) (NNS metres))) (. .))
"""
GUESS = """\
(X (X (X The) (X ferry))
  (X (X carried) (X (X 1,200) (X (X crates) (X (X in) (X March))))) (X .))
(X (X (X At) (X dawn)) (X ,)
  (X (X (X (X the) (X river)) (X rose)) (X (X 2.5) (X metres))) (X .))
"""
PROTOCOLS = ["klein", "kim", "li", "evalb"]


def lower(text):
    return re.sub(r"[^ ()]+\)", lambda word: word[0].lower(), text)


def numbers(text):
    return text.replace("1,200", "1200").replace("2.5", "N.N")


def bare(text):
    return re.sub(r" \(\S+ [,.]\)", "", text)


def scored(gold, predicted, protocol="klein"):
    notes = []
    report = sj.evaluate(gold, predicted, protocol, on_step=notes.append)
    return report, [note.count for note in notes]


@pytest.mark.parametrize(
    ("predicted", "forgiven"),
    [
        (GUESS, []),
        (lower(GUESS), ["only in case: 3"]),
        (numbers(GUESS), ["numbers are rewritten: 2"]),
        (bare(GUESS).replace("X", "."), ["the prediction lacks: 3"]),
        (lower(numbers(bare(GUESS))), ["case: 3", "rewritten: 2", "lacks: 3"]),
    ],
)
def test_other_parsers_output_scores_as_the_clean_file(
    cli, tmp_path, predicted, forgiven
):
    (gold := tmp_path / "gold.mrg").write_text(GOLD)
    (path := tmp_path / "predicted.mrg").write_text(predicted)
    result = cli("evaluate", gold, path, "--json")
    assert round(json.loads(result.out)["scores"][0]["corpus_f1"], 1) == 72.7
    for line, ending in zip(result.err.splitlines(), forgiven, strict=True):
        assert line.endswith(ending)
    drawn = cli("draw", path, f"--gold={gold}", "--sentence=2")
    assert drawn.status == 0 and drawn.out.count("2.5") == 2


@pytest.mark.parametrize("protocol", [*PROTOCOLS, "attachment"])
def test_every_protocol_forgives_all_three_together(read, protocol):
    labelled = GOLD.replace("(NP (DT the) (NN river))", "(DT the) (ADVP (NN river))")
    changed = read(lower(numbers(bare(labelled))))
    report, forgiven = scored(read(GOLD), changed, protocol)
    assert report == sj.evaluate(read(GOLD), read(labelled), protocol)
    assert report.score() < 100 and forgiven == [3, 2, 3]


def test_a_number_that_is_folded_and_loses_its_commas_is_counted_once(read):
    gold = read("(S (NP (NN hive)) (VP (VBD held) (NP (CD 40,000) (NNS bees))))")
    report, forgiven = scored(
        gold, read("(X (X hive) (X (X held) (X (X NN) (X bees))))")
    )
    assert (report.score(), forgiven[0]) == (100, 1)


def test_heads_count_the_predictions_own_tokens():
    words, tags = ("“", "Owls", ",", "hunt", "."), ("``", "NNS", ",", "VBP", ".")
    gold = [sj.Sentence(words, tags, heads=(3, 3, 3, -1, 3))]
    for heads, directed in ((1, -1), 100), ((-1, 0), 0):
        guess = [sj.Sentence(("owls", "hunt"), heads=heads)]
        assert sj.evaluate(gold, guess, "attachment").score() == directed


@pytest.mark.parametrize(
    ("gold", "predicted", "agree"),
    [
        *[("1,200.50", each, True) for each in ["N", "N,N.N", "n.n", "0,000.00"]],
        *[("B52s", each, True) for each in ["bNs", "b00s", "b##s"]],
        *[("40,000", each, True) for each in ["NN", "00", "NNNNN", "40000", "##,###"]],
        *[("1,200.50", each, True) for each in ["NN.N", "N.N"]],
        ("40,000", "NNN", False),
        ("7", "<num>", True),
        ("Straße", "STRASSE", True),
        ("(", "-lrb-", True),
        ("1,200", "1,300", False),
        ("2.5", "25", False),
        ("N", "7", False),
        ("ten", "N", False),
        ("a,b", "ab", False),
        ("owl", "<unk>", False),
        (",", ";", False),
    ],
)
def test_what_counts_as_the_same_word(gold, predicted, agree):
    sides = [sj.Sentence((gold,))], [sj.Sentence((predicted,))]
    if agree:
        assert alignment.align(*sides, Run())[0].words == (gold,)
    else:
        with pytest.raises(sj.InputError, match="token 1 is"):
            alignment.align(*sides, Run())


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        (lower(bare(GUESS)).replace("river", "lake"), ":3: token 4 is 'lake'.*'river'"),
        (GUESS.replace("(X metres)", ""), r":3: token 8 is '\.'.*'metres'"),
        (bare(GUESS).replace(" (X March)", ""), ":1: token 7 is the sentence's end"),
        (GUESS.replace("(X ,)", "(X ,) (X ,)"), ":3: token 4 is ','.*'the'"),
    ],
)
def test_a_different_word_is_still_an_error(read, protocol, predicted, message):
    with pytest.raises(sj.InputError, match=message):
        sj.evaluate(read(GOLD), read(predicted), protocol)


def test_any_subset_of_the_punctuation_may_be_missing():
    draw, gold, guess, expected = random.Random(0), [], [], []
    leaves = [("owl", "NN"), ("Hen", "NN"), (",", ","), ("--", ":"), ("$", "$")]
    for _ in range(300):
        words, tags = zip(*draw.choices(leaves, k=draw.randint(1, 9)))
        kept = [i for i, t in enumerate(tags) if t == "NN" or draw.random() < 0.5]
        nouns = [at for at, i in enumerate(kept) if tags[i] == "NN"]
        tree = tuple(sj.Phrase("N", at, at + 1) for at in nouns if len(kept) > 1)
        gold.append(sj.Sentence(words, tags))
        guess.append(sj.Sentence(tuple(words[i].lower() for i in kept), tree=tree))
        expected.append([(kept[each.start], kept[each.start] + 1) for each in tree])
    aligned = alignment.align(gold, guess, Run())
    assert [[phrase[1:3] for phrase in each.tree] for each in aligned] == expected


def test_a_missing_quote_does_not_take_the_possessive(read):
    gold = read("(S (NP (NNS owls) ('' ') (POS ')) (NN nest))")
    assert sj.evaluate(gold, read("(. (. (. owls) (. ')) (. nest))")).score() == 100


@pytest.mark.parametrize("protocol", ["li", "evalb"])
def test_a_mark_that_the_protocol_keeps_goes_back_as_high_as_it_can(read, protocol):
    gold = read("(S (NP ($ $) (CD 4) (CD million)) (VP (VBD went) (RB by)))")
    guess = "(S {} (NP (CD 4) (CD million)) (VP (VBD went) (RB by)))"
    report, _ = scored(gold, read(guess.format("")), protocol)
    assert report == sj.evaluate(gold, read(guess.format("($ $)")), protocol)


@pytest.mark.parametrize("protocol", [*PROTOCOLS, "attachment"])
@pytest.mark.parametrize("stand_in", ["", "(ROOT)"])
def test_a_sentence_of_punctuation_may_vanish_with_it(read, protocol, stand_in):
    gold = read(f"(S (. ?) (. !))\n{GOLD}")
    report, forgiven = scored(gold, read(stand_in + bare(GOLD)), protocol)
    assert report.score() == 100 and 5 in forgiven
    with pytest.raises(sj.InputError):
        sj.evaluate(gold, read(GOLD), protocol)


@pytest.mark.parametrize(
    "wrong", [{"tree": (sj.Phrase("X", 1, 3),)}, {"heads": (2, -1)}]
)
def test_a_phrase_or_head_outside_its_sentence_is_refused(wrong):
    good = sj.Sentence(("owls", "hunt"), tree=(sj.Phrase("X", 0, 2),))
    with pytest.raises(sj.InputError):
        sj.evaluate([good, good], [good.with_parse(**wrong), good])


def test_a_possessive_that_was_dropped_for_its_spelling_is_put_back(read):
    gold = read("(S (NP (NP (NNS owls) (POS ')) (NN food)) (VP (VBZ rots)) (. .))")
    report = sj.evaluate(gold, read("((owls food) rots)", format="unlabelled"), "kim")
    assert (report.score(metric="precision"), report.score(metric="recall")) == (
        100,
        50,
    )
