import nltk
import pytest

import spectral_jax as sj
from spectral_jax import Phrase, Sentence
from spectral_jax.corpus import sample


def test_trees_go_to_nltk_and_back():
    odd = Sentence(
        ("(", "Da Nang"), ("-LRB-", "NNP"), tree=(Phrase("NP", 0, 2, "-SBJ"),)
    )
    for sentence in [odd, *sample.treebank(20)]:
        tree = sj.to_nltk(sentence)
        assert tree.pos() == list(zip(sentence.words, sentence.tags))
        assert sj.from_nltk(tree) == sentence
    text = "(S (NP (DT the) (NN owl)) (VP (VBZ hunts)))"
    assert sj.to_nltk(sj.loads(text)[0]) == nltk.Tree.fromstring(text)


def test_untagged_trees_and_chunks_keep_their_words():
    bare = Sentence(("a", "b", "c"), tree=(Phrase("X", 0, 3), Phrase("X", 1, 3)))
    assert sj.from_nltk(sj.to_nltk(bare)) == bare
    chunks = nltk.Tree(
        "S", [nltk.Tree("NP", [("the", "DT"), ("owl", "NN")]), ("is", "V")]
    )
    assert sj.from_nltk(chunks) == sj.loads("(S (NP (DT the) (NN owl)) (V is))")[0]
    with pytest.raises(sj.InputError, match=r"one nltk\.Tree"):
        sj.from_nltk("(S (N owls))")


class Token:
    def __init__(self, i, text, tag, ancestors=()):
        self.i, self.text, self.tag_, self.ancestors = i, text, tag, ancestors
        self.pos_, self.dep_, self.morph = "", "dep", ""


class Doc(list):
    """As much of the class in spaCy as is read."""

    doc = property(lambda self: self)
    sents = property(lambda self: [self[:3], self[3:]])

    def has_annotation(self, name):
        return name == "SENT_START"


def test_spacy_documents_give_their_sentences_without_white_space():
    hunt = Token(2, "hunt", "VBP")
    space = Token(1, "\n", "_SP", [hunt])
    doc = Doc(
        [Token(0, "owls", "NNS", [space, hunt]), space, hunt, Token(3, "Hush", "UH")]
    )
    first, second = sj.from_spacy(doc)
    assert (first.words, first.tags, first.heads) == (
        ("owls", "hunt"),
        ("NNS", "VBP"),
        (1, -1),
    )
    assert second.words == ("Hush",)
    for given in doc, [doc], iter([doc]):
        assert [s.words for s in sj.api.training_data("ccm", given)] == [
            first.words,
            second.words,
        ]
