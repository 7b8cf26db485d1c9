import pytest

from spectral_jax import InputError, Sentence
from spectral_jax.corpus import brackets, tagsets
from spectral_jax.models import consensus

NO_TAGS = tagsets.TagSet("", {})


def test_the_majority_wins_span_by_span_and_the_first_model_breaks_ties(read):
    trees = read(
        "(((a b) c) , ((d e) f) .) ((a (b c)) , (d (e f)) .) ((((a b) c , d) (e f)) .)",
        format="unlabelled",
    )

    def merged(*order):
        (tree,) = consensus.of([[trees[i]] for i in order], NO_TAGS)
        return brackets.write(tree).replace("(_ ", "").replace("(X ", "(")

    assert merged(0, 1, 2) == "(ROOT (((a) b)) c)) ,) (d) (e) f))) .)))\n"
    assert merged(0, 1) == merged(0, 0) != merged(1, 0) == merged(1, 1)


def test_heads_are_voted_on_when_every_model_has_them(read):
    sentence, blank = read("a b c .\n\n", "a.txt")
    votes = [(1, -1, 1, 2), (2, 2, -1, 2), (2, -1, 1, 2), (1, 2, -1, 2), (1, -1, 1, 2)]
    parses = [[sentence.with_parse((), h), blank.with_parse((), ())] for h in votes]
    assert [each.heads for each in consensus.of(parses, NO_TAGS)] == [(1, -1, 1, 2), ()]
    assert consensus.of([*parses, [sentence, blank]], NO_TAGS)[0].heads is None


def test_a_model_without_trees_abstains_and_other_tokens_are_refused(read):
    (tree,) = read("(S (A (N a) (N b)) (N c))")
    (merged,) = consensus.of([[tree.with_parse()], [tree]], NO_TAGS)
    assert [phrase[1:3] for phrase in merged.tree] == [(0, 3), (0, 3), (0, 2)]
    with pytest.raises(InputError, match="differ in their sentences or tokens"):
        consensus.of([[tree], [Sentence(("a", "b"))]], NO_TAGS)
