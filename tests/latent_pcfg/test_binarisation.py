import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import columns
from spectral_jax.columns import ragged
from spectral_jax.corpus import head_rules
from spectral_jax.latent_pcfg import binarisation, features, heads, treebank
from spectral_jax.latent_pcfg.binarisation import BINARISATIONS, Symbol


def binarise(sentences, name):
    trees = binarisation.collapse(columns.of(sentences))
    found = [head_rules.head_child(label, below) for label, *below in trees.productions]
    head_child = np.array(found, int)[trees.production]
    return trees, binarisation.binarise(trees, head_child, name)


def round_trip(sentences, name, wrapper):
    given = columns.of(sentences)
    trees, nodes = binarise(given, name)
    assert len(nodes.symbol) == (2 * given.lengths - 1).sum()
    binary = nodes.left >= 0
    assert (nodes.start[nodes.left] == nodes.start)[binary].all()
    assert (nodes.end[nodes.left] == nodes.start[nodes.right])[binary].all()
    assert (nodes.end[nodes.right] == nodes.end)[binary].all()
    owner = ragged.owners(given.offsets)[nodes.start]
    ends = (each - given.offsets[owner] for each in (nodes.start, nodes.end))
    symbols = [Symbol.decode(symbol.encode()) for symbol in trees.symbols]
    spans = owner, *ends, nodes.symbol
    return list(binarisation.debinarise(spans, symbols, given.lengths, wrapper).trees())


def wrapper_of(sentence):
    label = sentence.tree[0].label
    return label if label in sj.sentence.WRAPPERS else None


@pytest.mark.parametrize("name", BINARISATIONS)
@pytest.mark.parametrize(
    "text",
    [
        "(ROOT (S (VP (VB Feed) (NP (NNS owls)) (ADVP (RB now)) (. !))))",
        "( (NP (NP (NP (DT a) (JJ grey) (NN barn) (NN owl)))))",
        "(VROOT (S (NN Eulen) (VVFIN jagen)) ($. .))",
        "(ROOT (UH Hush))",
        "(INTJ (UH Hush))",
        "(A|B (@A (| x) (@ y) (z z)) (A (B (C w))))",
        "(X " * 1200 + "(N deep) (N down)" + ")" * 1200,
    ],
    ids=lambda text: text[:12],
)
def test_binarising_can_be_undone(read, text, name):
    (sentence,) = read(text)
    assert round_trip([sentence], name, wrapper_of(sentence)) == [sentence.tree]


@pytest.mark.parametrize("corpus", ["masc", "pcc-de", "sinica-zh"])
def test_binarising_real_trees_can_be_undone(corpora, corpus):
    sentences = [s for s in sj.read(corpora / corpus / "dev.ptb")[:200] if s.words]
    plain = [tuple(phrase._replace(suffix="") for phrase in s.tree) for s in sentences]
    for name in BINARISATIONS:
        assert round_trip(sentences, name, wrapper_of(sentences[0])) == plain


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("left", [(0, 2), (0, 3), (0, 4)]),
        ("right", [(3, 5), (2, 5), (1, 5)]),
        ("head", [(2, 4), (2, 5), (1, 5)]),
        ("head-left", [(1, 3), (0, 3), (0, 4)]),
    ],
)
def test_each_binarisation_grows_from_its_own_child(read, name, parts):
    trees, nodes = binarise(read("(VP (RB a) (RB b) (VB c) (RP d) (RB e))"), name)
    part = nodes.symbol == trees.symbols.index(Symbol(part_of="VP"))
    assert list(zip(nodes.start[part], nodes.end[part])) == parts
    assert nodes.head[-1] == 2


def test_guessed_heads_are_the_children_that_belong_to_their_parent(read):
    given = read("(c (d x) (v x) (n x))\n(c (v x) (n x))\n(p (d x) (n x) (n x))")
    assert heads.guess(binarisation.collapse(columns.of(given)))[0] == 1


@pytest.mark.parametrize("view", features.VIEWS, ids=lambda view: view.inside.__name__)
def test_inside_features_ignore_the_context_and_outside_features_the_subtree(
    read, view
):
    owl, mice = "(NP (DT the) (NN owl))", "(NP (JJ small) (JJ grey) (NNS mice))"
    subject, under = "(S {} (VP (VBD fell)))", "(PP (IN under) {})"
    text = "\n".join([subject.format(owl), under.format(owl), subject.format(mice)])
    given = columns.of(read(text))
    bank = treebank.build(given, *binarise(given, "head"), np.ones(3))
    first, second, third = np.flatnonzero(
        bank.symbol == bank.symbols.index(Symbol(("NP",)))
    )
    inside, outside = (np.array(side(bank)).T.tolist() for side in view)
    assert inside[first] == inside[second] != inside[third]
    assert outside[first] == outside[third] != outside[second]
