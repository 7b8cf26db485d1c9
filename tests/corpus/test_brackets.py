import gzip
import random
import re

import nltk
import pytest

import spectral_jax as sj
from spectral_jax import InputError, Phrase, Sentence
from spectral_jax.corpus import brackets

CLEAN = "(S (NP (DT the) (NNS owls)) (VBP hunt))\n(S (VB Go) (NN café))\n"


def test_a_tree_becomes_words_tags_and_phrases(read):
    assert read(CLEAN)[0] == Sentence(
        ("the", "owls", "hunt"),
        ("DT", "NNS", "VBP"),
        tree=(Phrase("S", 0, 3), Phrase("NP", 0, 2)),
    )


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " "),
        CLEAN.replace(" ", "\n\t"),
        CLEAN.replace("(", "( ").replace(")", " )"),
        CLEAN.replace(") (", ")\u00a0("),
        "<DOC>\n<S ID=12>\n" + CLEAN.replace("\n", "\n</S>\n\n"),
        "*x* a (licence) header *x*\n" + CLEAN,
    ],
)
def test_layout_does_not_matter(read, saved):
    assert read(saved) == read(CLEAN)


def test_gzip_and_other_encodings(read):
    assert read(gzip.compress(CLEAN.encode()), "a.mrg.gz") == read(CLEAN)
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == read(CLEAN)
    with pytest.raises(InputError, match=r"a.ptb:2: not utf-8.*--encoding"):
        read(CLEAN.encode("latin-1"))
    with pytest.raises(InputError, match="not a whole gzip file"):
        read(gzip.compress(CLEAN.encode())[:-12], "a.ptb.gz")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "(S (N owls)\n (V hunt)\n" + CLEAN, ":3: .*lacks a closing bracket"),
        ("(ROOT (S (N a)\n(ROOT (N b))))\n", ":1: .*lacks a closing bracket"),
        (CLEAN + "(S (N owls)))", ":3: a closing bracket too many"),
        ("owls hunt mice", ":1: 'owls' stands outside any tree"),
    ],
)
def test_broken_brackets_name_their_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_traces_go_with_the_phrases_that_they_empty(read):
    (sentence,) = read("( (S (NP (NP (-NONE- *))) (VP (VB Go))))")
    assert sentence.words == ("Go",)
    assert [phrase.label for phrase in sentence.tree] == ["", "S", "VP"]


def test_function_tags_are_split_from_labels(read):
    (sentence,) = read("(NP-SBJ-2 (NP=1 (-LRB- (NT-7 (N-A a)))))")
    assert [phrase.label for phrase in sentence.tree] == ["NP", "NP", "-LRB-", "NT-7"]
    assert brackets.write(sentence) == "(NP-SBJ-2 (NP=1 (-LRB- (NT-7 (N-A a)))))\n"


def test_corpussearch_empty_elements_are_words_elsewhere(read):
    body = "(S (NP *pro*) (C 0) (W *T*-1) (NUM 0) (P *LRB*) (CODE x) (V ran))"
    words = ("0", "*LRB*", "ran")
    assert read(f"( {body} (ID 12_x))")[0].words == words
    assert read(body, "a.psd")[0].words == words
    assert read(body)[0].words == ("*pro*", "0", "*T*-1", *words)


def test_a_tree_without_words_keeps_its_place(read):
    sentences = read("( (CODE <x>) )\n(ROOT)\n" + CLEAN)
    assert [len(sentence.words) for sentence in sentences] == [0, 0, 3, 2]
    assert read(brackets.write(sentences)) == sentences


def test_leaves_without_tags_are_all_kept(read):
    (sentence,) = read("(S (NP barn owls) (V hunt))")
    assert (sentence.words, sentence.tags) == (("barn", "owls", "hunt"), None)
    (bare,) = read("((barn owls) (hunt))", format="unlabelled")
    assert bare.words == sentence.words
    assert [phrase[1:3] for phrase in bare.tree] == [(0, 3), (0, 2), (2, 3)]


@pytest.mark.parametrize(
    "text",
    [
        "((barn owls) (hunt mice))",
        "( ( The owl ) ( ( hunts ( small mice ) ) . ) )",
        "(the (owls hunt) mice)",
        "((猫头鹰 捕) (老鼠 了))",
    ],
)
def test_words_are_not_taken_for_labels(read, text):
    with pytest.raises(InputError, match=r":1: .*--format=unlabelled"):
        read(text)
    assert read(text, format="unlabelled")[0].words == tuple(
        re.findall(r"[\w.]+", text)
    )


def test_labels_in_lower_case_are_labels(read):
    trees = "( (smain (np (det de) (noun uil))\u00a0(verb jaagt)))\n"
    trees += "(np (noun uil))\n( (np\n (noun uil)))"
    assert [len(each.words) for each in read(trees)] == [3, 1, 1]


def test_any_tree_may_follow_markup(read):
    sentences = read(
        "<s>(UH Hush)</s>\n<DATE>May (or June)</DATE>\n<s> (NP barn owls) </s>"
    )
    assert [each.words for each in sentences] == [("Hush",), ("barn", "owls")]


def test_a_very_deep_tree_is_read_written_and_scored(read):
    text = "(X (N a) " * 1200 + "(N a)" + ")" * 1200 + "\n"
    deep = read(text)
    assert brackets.write(deep[0]) == text
    assert sj.evaluate(deep, deep).score(system="right-branching") == 100


def random_sentence(random, words):
    n = random.randint(1, 9)

    def phrases(start, end):
        yield Phrase(
            random.choice(["NP", "S"]), start, end, random.choice(["", "-SBJ"])
        )
        cuts = sorted({start, end, *random.choices(range(start, end), k=2)})
        for left, right in zip(cuts, cuts[1:], strict=False):  # noqa: RUF007
            if random.random() < 0.6:
                yield from phrases(left, right)

    tags = random.choices(["NN", "-LRB-", "$,"], k=n)
    tree = (Phrase("ROOT", 0, n), *phrases(0, n))
    return Sentence(tuple(random.choices(words, k=n)), tuple(tags), tree=tree)


def test_awkward_words_survive_a_round_trip(read):
    words = [
        "owl(s)",
        ":)",
        "\\",
        "12\u00a0500",
        "\u3000",
        "Da Nang",
        "_",
        "*",
        "0",
        "<s>",
    ]
    sentences = [random_sentence(random.Random(seed), words) for seed in range(300)]
    assert read(brackets.write(sentences)) == sentences


def test_nltk_reads_what_we_write():
    words = ["a(b)", "\\", "Da Nang", "#"]
    sentences = [random_sentence(random.Random(seed), words) for seed in range(100)]
    for sentence, line in zip(sentences, brackets.write(sentences).splitlines()):
        tree = nltk.Tree.fromstring(line)
        assert [(brackets.unescape(word), tag) for word, tag in tree.pos()] == list(
            zip(sentence.words, sentence.tags)
        )
        assert [
            (each.label(), len(each.leaves()))
            for each in tree.subtrees(lambda each: each.height() > 2)
        ] == [(p.label + p.suffix, p.end - p.start) for p in sentence.tree]
