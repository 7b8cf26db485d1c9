"""Reading, pruning and writing grammars, against NLTK."""

import collections

import nltk
import numpy as np
import pytest

from spectral_jax import InputError
from spectral_jax.grammars import derivations, notation, sampling, summary

GRAMMAR = r"""
# Rules of any length, unary chains, and words among symbols.
%start S
NP -> 'the' N [0.5] | N [0.2] | NP "'s" N '#' [0.25] | '"' [0.0499] | '|' [0.0001]
S -> NP VP/x [0.9] \
   | VP/x [.1]
VP/x -> 'see' NP [0.7] | 'see' [0.2] | S [0.1]
N -> 'Owl' [0.6] | N N [0.3] | 'see' [0.1]
"""


@pytest.fixture
def load(tmp_path):
    def read(text):
        (tmp_path / "g.pcfg").write_bytes(text.encode())
        return notation.read(str(tmp_path / "g.pcfg"))

    return read


def by_nltk(text):
    grammar = nltk.PCFG.fromstring(text)
    found = {(r.lhs(), r.rhs()): r.prob() for r in grammar.productions()}
    return found | {grammar.start(): 1}


@pytest.mark.parametrize(
    "text",
    [
        GRAMMAR,
        "\ufeff" + GRAMMAR.replace("\n", " \r\n"),
        GRAMMAR.replace("0.0001]", " 1e-4 ]  # a remark").replace(" -> ", "->"),
        GRAMMAR.replace("N N [0.3]", "N N [0.1] | N N [0.2]"),
        GRAMMAR.replace("start S", "start S # top").replace("01]", "01] # C:\\"),
    ],
    ids=["as it is", "from Windows", "as people type", "with a rule twice", "remarks"],
)
def test_a_grammar_comes_back_as_nltk_reads_it(load, text):
    assert by_nltk(notation.write(load(text))) == pytest.approx(by_nltk(GRAMMAR))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("A 'a' [1.0]", "expected a symbol and ->"),
        ("A -> 'a'", "no probability"),
        ("A -> 'a' [0.5] | [0.5]", "1 to 200 children"),
        ("A -> 'a' [0.5] 'b' [0.5]", r"expected \|"),
        ("A -> 'a [1.0]", "'a is not a symbol"),
        ("A -> ‘a’ [1.0]", "straight quotes"),
        ("A -> '' [1.0]", "is not a symbol"),
        ("A -> 'a' [-1]", r"\[-1\] is not"),
        ("A -> 'a' [0,5] | 'b' [0,5]", r"\[0,5\] is not"),
        ("A -> 'a' [0.5] | 'b' [0.48]", "A sum to 0.98"),
        ("A -> owl [1.0]", "owl has no rules; .*quotes"),
        ("A -> A [1.0]", "A never ends"),
        ("A -> 'a' A [1.0] | 'a' [0]", "A never ends"),
        ("%start B", "A has no rules|B has no rules"),
    ],
)
def test_a_malformed_grammar_is_refused_with_its_line(load, line, message):
    last = "\nA -> 'a' [1.0]" * line.startswith("%")
    with pytest.raises(InputError, match=rf"g\.pcfg:3: .*({message})"):
        load(f"S -> A A [1.0]\n\n{line}{last}")


def test_pruning_says_what_went_and_leaves_a_whole_grammar(load):
    pcfg = load("S -> 'a' [0.8] | B [0.2]\nB -> 'b' B [0.95] | 'b' [0.05]")
    assert summary.pruned(pcfg, 0.01)[1] == ""
    small, message = summary.pruned(pcfg, 0.1)
    assert notation.write(small) == "S -> 'a' [1.0]\n"
    # S is used once and loses a fifth; B is used four times and loses all.
    assert "3 rules, which had 83.9% of the probability" in message
    with pytest.raises(InputError, match="lower --min_probability"):
        summary.pruned(pcfg, 0.9)


def test_the_table_has_each_rule_as_written_with_its_uses(load):
    table = summary.table(load("S -> 'a' S 'b' [0.75] | 'c' [0.25]"))
    assert table.rows == [["S -> 'a' S 'b'", "0.750", "3"], ["S -> 'c'", "0.250", "1"]]


def test_the_best_derivation_is_nltks(load):
    text = GRAMMAR.replace("N N [0.3]", "'Owl' N [0.3]")  # No ties.
    pcfg, parser = load(text), nltk.ViterbiParser(nltk.PCFG.fromstring(text))
    drawn = sampling.draws(sampling.of_rules(pcfg, np.random.default_rng(0)), 10**6)
    for words in (next(drawn).words for _ in range(40)):
        (tree,) = parser.parse([pcfg.terminals[i] for i in words])
        found = derivations.best(pcfg, words)
        ours = [(label, end - start) for label, start, end, _ in found.phrases]
        ours += [(tag, 1) for tag in found.tags if tag]
        theirs = [(each.label(), len(each.leaves())) for each in tree.subtrees()]
        assert found.words == words and sorted(ours) == sorted(theirs)
    assert derivations.best(pcfg, [pcfg.terminals.index("the")]) is None


def test_samples_are_as_frequent_as_the_grammar_says(load):
    pcfg = load("S -> 'a' S 'b' [0.25] | T [0.75]\nT -> 'c' [0.8] | 'a' [0.2]")
    drawn = sampling.draws(sampling.of_rules(pcfg, np.random.default_rng(0)), 10**6)
    words = (next(drawn).words for _ in range(3000))
    seen = collections.Counter("".join(pcfg.terminals[i] for i in w) for w in words)
    shares = [seen[each] / 3000 for each in ("c", "a", "acb", "aab")]
    assert shares == pytest.approx([0.6, 0.15, 0.15, 0.0375], abs=0.02)
