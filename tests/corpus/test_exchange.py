import nltk
import pytest

import spectral_jax as sj
from spectral_jax import Phrase, Sentence
from spectral_jax.corpus import exchange, sample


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


@pytest.mark.parametrize("tags", [None, ("NP", "-NONE-", "WHNP", "CODE")])
def test_a_round_trip_keeps_words_like_traces_and_phrases_of_one_word(tags):
    tree = Phrase("", 0, 4), Phrase("NP", 0, 1), Phrase("ID", 1, 3), Phrase("VP", 3, 4)
    sentence = Sentence(("*NOT*", "-LRB-", "0", "hunt"), tags, tree=tree)
    assert sj.from_nltk(sj.to_nltk(sentence).copy(deep=True)) == sentence


def test_a_tree_from_elsewhere_loses_its_traces():
    tree = nltk.Tree.fromstring("(S (NP (-NONE- *)) (VB Go))")
    assert sj.from_nltk(tree).words == ("Go",)


@pytest.mark.parametrize("leaf", [3, None, "", ("a", None), ("a", "N", "O"), ["a"]])
def test_a_leaf_that_is_no_word_is_refused(leaf):
    with pytest.raises(sj.InputError, match="neither a word nor"):
        sj.from_nltk(nltk.Tree("S", ["owls", leaf]))


def test_real_spacy_documents_keep_their_rows_and_their_spans_mark_the_right_words():
    spacy = pytest.importorskip("spacy")
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    docs = list(nlp.pipe(["", "Hush. The  owls of Dunmore Quay hunt", " "]))
    assert [len(each.words) for each in sj.from_spacy(docs)] == [0, 2, 6, 0]
    name = spacy.tokens.Span(docs[1], 6, 8, "LOC")
    assert exchange.known_brackets(docs, [[name], docs[1][:1]]) == [
        [],
        [Phrase("X", 0, 1)],
        [Phrase("LOC", 3, 5)],
        [],
    ]
    for wrong in docs[1][1:3], nlp("Hush")[:1]:
        with pytest.raises(sj.InputError, match="not words of one sentence"):
            exchange.known_brackets(docs, [wrong])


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


def test_an_empty_document_is_a_sentence_without_words():
    assert sj.from_spacy([Doc()]) == [Sentence(())]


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
