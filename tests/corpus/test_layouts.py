"""Bracketed trees as the makers of treebanks and tools write them."""

import re

import pytest

from spectral_jax import InputError, Sentence
from spectral_jax.corpus import brackets, files, lines

READ = {
    "escaped brackets": (
        r"(S (N otters) (SYM :\)) (V left) (SYM :\() (N f\(x\)y))",
        "otters/N :)/SYM left/V :(/SYM f(x)y/N",
    ),
    "escaped brackets with lemmas": (
        r"(S (g \( (lemma \()) (N eel (lemma eel)) (g \) (lemma \))))",
        "(/g eel/N )/g",
    ),
    "a bare 0 before a clause": (
        "(S (NP We) (VP said (SBAR 0 (S (NP 0 degrees) (VP suit (NP us))))))\n"
        "(S (VP think 0 (S (NP it) (VP fell to (NP 0 (S or so)))) (NP 0)))\n"
        "(S (VBD said) (SBAR 0 (S (NN ice) (VBZ melts))))",
        "We said 0 degrees suit us | think it fell to 0 or so 0 | "
        "said/VBD ice/NN melts/VBZ",
    ),
    "a 0 among symbols": ("(S 0 (S 1 0 (S 0 1)) 1)", "0 1 0 0 1 1"),
    "backslashes": (r"(S (SYM \) (NP (SYM \)))", r"\/SYM \/SYM"),
    "bare brackets": (
        "(S (PRN (-LRB- () (CD two) (-RRB- ))))\n(S (LS a) (-RRB- )) (-LRB- ())",
        "(/-LRB- two/CD )/-RRB- | a/LS )/-RRB- (/-LRB-",
    ),
    "a leaf of two words": (
        "(S (NP (DT The) (NN ferry)) (VP (VBD left) (NP (NNP New York))))",
        "The/DT ferry/NN left/VBD New York/NNP",
    ),
    "no tags at all": (
        "(S (NP barn owls) (VP hunt (NP mice)))\n(T (T a b) (T c) (T d))",
        "barn owls hunt mice | a b c d",
    ),
    "kinds of -NONE-": ("(S (WP what) (NP (-NONE-ABAR-WH- *T*-1)))", "what/WP"),
    "disfluencies": (
        "( (CODE (SYM SpeakerA1) (. .) ))\n"
        r"( (S (EDITED (RM (-DFL- \[) ) (NP (PRP We) )) (PRP we) (-DFL- E_S) ))",
        " | We/PRP we/PRP",
    ),
    "bare traces": (
        "(S (NP-SBJ *PRO*-1) (VB bring) (NP *T*-1) (NP *) (SBAR (WHNP-1 0) (VB go)))\n"
        "(NP (SBAR *T* (S (NNS gulls))) (NNS shells))",
        "bring/VB go/VB | gulls/NNS shells/NNS",
    ),
    "words like traces": (
        "(S (SYM *) (CD 0) (P *LRB*) (UH *sigh*) (X *) (NN *P))",
        "*/SYM 0/CD *LRB*/P *sigh*/UH */X *P/NN",
    ),
    "a speaker": ("( (IP (META (NPR Miller:)) (N wheel)) (ID M,1.1))", "wheel/N"),
    "a heading": ("( (META (CODE <h>) (NP (N Kafli)) (C 0)) (ID M,1.2))", "Kafli/N"),
    "Penn's META": ("(S (META (NN Applause)) (VB Go))", "Applause/NN Go/VB"),
    "identifiers and lemmas": (
        "( (META (ID-LOCAL a.1)\n (URL https://example.org)\n (COMMENT ))\n"
        " (S0 (NP (person Jón Geir (lemma Jón Geir))) (so fer (lemma fara)) (grm .)))",
        "Jón Geir/person fer/so ./grm",
    ),
    "features": (
        "(IP (NP (DDARTA (META (CASE nom) (LEMMA dê)) (ORTHO De))) "
        "(VVFIN (ORTHO slep) (META (TENSE past))))",
        "De/DDARTA slep/VVFIN",
    ),
    "an editor's comment": (
        "( (IP (NS goods) (NP-PRN {COM:list_omitted}) (N {ED:x}) (P {um})) (ID C,1))",
        "goods/NS {um}/P",
    ),
    "one tree with an ID": (
        "( (S (NNS Owls) (C 0) (NUM-N 0) (SYM *)) (ID x7))\n( (NP (N 0) (N *)))",
        "Owls/NNS 0/NUM-N */SYM | 0/N */N",
    ),
    "comments": (
        "# text = Reeds bend :)\n(S (#\n#) (NN Ice))\n//v2 (\n/*\n1 (IP\n*/\n"
        "/~*\nReeds\n(REED,1.1)\n*~/ (S (NNS Reeds))\n  # (S (NN gone))",
        "#/# Ice/NN | Reeds/NNS",
    ),
    "no words": ("(ROOT)\n(())\n(S)\n(S (-NONE- *))", " |  |  | "),
}
REFUSED = {
    "(S (NP (-NONE- *T* owls)) (VB hunt))": "the empty element .* holds more",
    "(S (-NONE- * (NN owls)) (VB hunt))": "the empty element .* holds more",
    "(S (NN (Bangau)) (NN (ikan mas)))": r"the node \(Bangau\) has no child",
    "(S (DT The) (NN heron(s)))": r"the node \(s\) has no child",
    "(S (NN salt) (HYPH ) (NN marsh))": r"the node \(HYPH \) has no child",
    "(S (NN salt) (PU ()))": r"the node \(\) has no child",
    "(Hush)": r"the node \(Hush\) has no child",
    r"(S (SYM :\)) (NP (SYM \)))": "a closing bracket too many, or .* an escape",
    "(S (NNP New York) (VBZ sleeps))": r"\(NNP New York\) is no \(TAG word\) leaf",
    "(S (DT the) (NN owl) hunts)": r"hunts is no \(TAG word\) leaf",
    '(Clause :Head (NP :Head (N :t "ice")))': ":Head is CGELBank's notation",
    "(S (sn (da Las el) (nc garzas garza)) (Fp . .))": r".* \(TAG word lemma\)",
    "(S (NP {turkish=Kuşlar}{english=Birds}))": "this tree has words with layers",
    "(S (NP_SBJ 새/NNG + 가/JKS) (VP 날/VV))": "this tree has morphemes joined",
    "(S (NP the/DT owl/NN) (VP hunts/VBZ))": "this tree has word/TAG leaves",
    "(S (NN ice)) # melts": "'#' stands outside any tree",
    "#1:1.[4257] NP(Head:Neu:一)": "'#1:1.*' stands outside any tree",
    "<s> 7 (S (NN ice))": "'<s>' stands outside any tree",
    "/* (S (NN ice))": "the comment that begins here never ends",
}


def shown(sentence):
    tags = (f"/{tag}" for tag in sentence.tags) if sentence.tags else [""] * 99
    return " ".join(map(str.__add__, sentence.words, tags))


@pytest.mark.parametrize("kind", READ)
def test_each_layout_gives_its_words_and_tags(read, kind):
    text, expected = READ[kind]
    assert " | ".join(map(shown, read(text))) == expected


def test_no_tree_and_no_cut_between_blocks_changes_how_another_is_read(
    read, monkeypatch
):
    monkeypatch.setattr(lines, "_CHUNK", 200)
    texts, expected = zip(*READ.values())
    sentences = read("\n".join(texts), format="brackets")
    assert " | ".join(map(shown, sentences)) == " | ".join(expected)
    assert read(brackets.write(sentences), format="brackets") == sentences


@pytest.mark.parametrize("text", REFUSED)
def test_what_is_unclear_is_refused_with_line_and_cause(read, text):
    with pytest.raises(InputError, match=f"a.ptb:2: {REFUSED[text]}"):
        read(f"(S (NN owl))\n{text}\n", format="brackets")


def test_a_numeral_is_a_word_in_corpussearch_files(read):
    (sentence,) = read("( (IP (NP-SBJ *con*) (C 0) (NP (NUM-N 0))))", "a.psd")
    assert sentence.words == ("0",)


@pytest.mark.parametrize(
    "text",
    [
        "(The (owl (saw (a (mouse (in (the barn)))))))",
        "(I\n (saw it))",
        "(That (heron (speared (two eels)) (after (the rain))))",
    ],
)
def test_words_that_open_brackets_are_not_taken_for_labels(read, text):
    with pytest.raises(InputError, match=r":1: .*--format=unlabelled"):
        read(text)
    assert list(read(text, format="unlabelled")[0].words) == re.findall(r"\w+", text)


def test_a_word_alone_on_its_line_is_an_unlabelled_tree(read):
    found = read("splash\n( it\nswam\n)\n<unk>\nend", format="unlabelled")
    assert list(map(shown, found)) == ["splash", "it swam", "<unk>", "end"]
    with pytest.raises(InputError, match="'splash' stands outside any tree"):
        read("(it swam) splash", format="unlabelled")


def test_brackets_over_known_words_can_be_read_in_each_way(tmp_path):
    path = tmp_path / "names.txt"
    path.write_text("(ROOT (PER Ada) met (loc Quay) -LRB- (CODE *) -RRB-)\n(ID (_ a))")
    phrases, unlabelled = list(files.readings(path))[-2:]
    assert list(map(shown, phrases)) == ["Ada met Quay ( * )", "a"]
    assert [each[:3] for each in phrases[0].tree] == [
        ("ROOT", 0, 6),
        ("PER", 0, 1),
        ("loc", 2, 3),
        ("CODE", 4, 5),
    ]
    assert len(phrases[1].tree) == 1
    assert shown(unlabelled[1]) == "ID _ a"
    path.write_text("owls hunt")
    with pytest.raises(InputError, match=r":1: 'owls' stands outside any tree$"):
        next(files.readings(path))


def test_real_words_with_the_tags_of_non_words_survive_writing(read):
    tags = ("-NONE-X", "-DFL-", "CODE", "lemma", "ORTHO", "META", "ID")
    (again,) = read(brackets.write(Sentence(tuple("abcdefg"), tags)))
    assert (again.words, again.tags) == (tuple("abcdefg"), tags)
