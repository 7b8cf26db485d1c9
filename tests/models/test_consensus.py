import pytest

from spectral_jax import InputError, Sentence, columns
from spectral_jax.corpus import brackets, tagsets
from spectral_jax.models import consensus


def vote(parses):
    return consensus.of(parses, tagsets.TagSet("", {}).word_mask(columns.of(parses[0])))


def test_the_majority_wins_span_by_span_and_the_first_model_breaks_ties(read):
    trees = read(
        "(((a b) c) , ((d e) f) .) ((a (b c)) , (d (e f)) .) ((((a b) c , d) (e f)) .)",
        format="unlabelled",
    )

    def merged(*order):
        (tree,) = vote([[trees[i]] for i in order])
        return brackets.write(tree).replace("(_ ", "").replace("(X ", "(")

    assert merged(0, 1, 2) == "(ROOT (((a) b)) c)) ,) (d) (e) f))) .)))\n"
    assert merged(0, 1) == merged(0, 0) != merged(1, 0) == merged(1, 1)


def test_heads_are_voted_on_when_every_model_has_them(read):
    sentence, blank = read("a b c .\n\n", "a.txt")
    votes = [(1, -1, 1, 2), (2, 2, -1, 2), (2, -1, 1, 2), (1, 2, -1, 2), (1, -1, 1, 2)]
    parses = [[sentence.with_parse((), h), blank.with_parse((), ())] for h in votes]
    assert [each.heads for each in vote(parses)] == [(1, -1, 1, 1), ()]
    assert vote([*parses, [sentence, blank]])[0].heads is None


def test_a_model_without_trees_abstains_and_other_tokens_are_refused(read):
    (tree,) = read("(S (A (N a) (N b)) (N c))")
    (merged,) = vote([[tree.with_parse()], [tree]])
    assert [phrase[1:3] for phrase in merged.tree] == [(0, 3), (0, 3), (0, 2)]
    with pytest.raises(InputError, match="differ in their sentences or tokens"):
        vote([[tree], [Sentence(("a", "b"))]])
