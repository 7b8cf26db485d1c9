import numpy as np
import pytest

from spectral_jax import InputError, Sentence, columns
from spectral_jax.corpus import punctuation, tagsets, top_bracket


def tagged(line):
    pairs = (token.rsplit("/", 1) for token in line.split())
    return columns.of([Sentence(*zip(*pairs))])


@pytest.mark.parametrize(
    ("line", "name", "coarse"),
    [
        ("$/$ 4/CD -/HYPH owls/NNS '/POS '/''", "Penn", ". NUM . NOUN PRT ."),
        ("(/$( die/ART Eulen/NN jagen/VVFIN", "STTS", ". DET NOUN VERB"),
        ("我/PN 来/VV 了/AS 。/PU", "Chinese Treebank", "PRON VERB PRT ."),
        ("Ann/PROPN is/AUX !/PUNCT", "Universal Dependencies", "NOUN VERB ."),
        ("我/Nhaa 看/VC2[+ASP] 書/Nab", "Sinica", "PRON VERB NOUN"),
        ("the/at owls/nns ;/sep -LRB-/br 5%/pct", "", "at nns . . pct"),
        ("a/DT##_## owl/NN-<X> #/# #/###_##", "Penn", "DET NOUN . ."),
        ("EOS/PONFP EOS/NPR x/punc y/yyCM z/PUNC-X", "", ". NPR . . ."),
    ],
)
def test_tag_sets_are_recognised(line, name, coarse):
    tag_set = tagsets.recognise(tagged(line))
    assert tag_set.name == name
    assert tag_set.coarse_column(tagged(line)).tolist() == coarse.split()


def test_a_tag_map_takes_any_other_set(tmp_path):
    sentence, path = tagged("the/at owls/nns STOP/end run/vb"), tmp_path / "own.map"
    path.write_text("at\tDET\r\nnns NOUN\n\nend\tPUNCT\n")
    coarse = tagsets.recognise(sentence, str(path)).coarse_column(sentence).tolist()
    assert coarse == ["DET", "NOUN", ".", "vb"]
    for content, message in [("at,DET", ":1: expected a tag"), ("A\tB", "none of")]:
        path.write_text(content)
        with pytest.raises(InputError, match=message):
            tagsets.recognise(sentence, str(path))


@pytest.mark.parametrize(
    ("line", "top"),
    [
        ("``/`` the/DT owls/NNS hunt/VBP mice/NNS", 2),
        ("owls/NNS seen/VBN here/RB hunt/VBP", 3),
        ("Eulen/NN gesehen/VVPP hat/VAFIN er/PPER", 2),
        ("go/VB home/NN now/RB", 1),
        ("a/NN is/VBZ ,/, b/NN is/VBZ ;/: c/NN is/VBZ ,/, sadly/RB", 4),
        ("today/NN ,/, owls/NNS hunt/VBP", 2),
        ("the/DT grey/JJ owl/NN", 0),
    ],
)
def test_the_top_bracket_rule(line, top):
    sentence = tagged(line)
    coarse = tagsets.recognise(sentence).coarse_column(sentence)
    assert top_bracket.rule_splits(sentence, coarse).tolist() == [top]


def test_the_oracle_top_bracket_cuts_no_gold_phrase(read):
    tree = "( (S (A (N a) (N b)) (, ,) (N c) (B (N d) (N e) (N f)) (. .)))\n"
    gold = columns.of(read(tree * 4 + "(S (A (N a) (N b)) (N c)) (S (N a)) (ROOT)"))
    mask = tagsets.recognise(gold).word_mask(gold)
    words, wanted = punctuation.Words.where(mask, gold.offsets), [0, 1, 3, 5, 1, 1, 0]
    splits = top_bracket.oracle_splits(gold, words, np.array(wanted))
    assert splits.tolist() == [2, 2, 3, 3, 2, 1, 1]
    with pytest.raises(InputError, match="needs gold trees"):
        top_bracket.oracle_splits(gold.with_parse(), words, np.array(wanted))
