"""Random sentences through `convert`, from each written format to each other."""

import itertools
import random

import conllu
import nltk
import pytest

import spectral_jax as sj
from spectral_jax import columns
from spectral_jax.corpus import brackets, files

PIECES = [*"ab()/_#*0\\<>%$=|:-'\"é名\u3000\u2028\x85", "12\u00a0500", "ROOT", "*pro*"]
TAGS = ["NN", "-LRB-", "$,", "V_11", "ID", "CODE", "-NONE-", "N-A", "#"]


def corpus(seed, pieces=PIECES):
    draw = random.Random(seed)

    def sentence(n):
        words = ("".join(draw.choices(pieces, k=draw.randint(1, 3))) for _ in range(n))
        heads = (draw.randrange(i) if i else -1 for i in range(n))
        tags = tuple(draw.choices(TAGS, k=n))
        return sj.Sentence(tuple(words), tags, heads=tuple(heads))

    return [sentence(draw.randint(0, 6)) for _ in range(60)]


@pytest.mark.parametrize(
    ("first", "second"), list(itertools.product(files.WRITERS, repeat=2))
)
def test_no_token_or_tag_is_lost(cli, tmp_path, first, second):
    keeps_tags = "text" not in (first, second)
    for seed in range(3):
        sentences = corpus(seed)
        sj.write(sentences, tmp_path / "a", first)
        flags = f"--format={first}", f"--output_format={second}"
        status, _, err = cli(
            "convert", tmp_path / "a", *flags, f"--out={tmp_path / 'b'}"
        )
        if (first, second) == ("text", "tagged"):
            assert (status, "no tags to write" in err) == (2, True)
            continue
        for before, after in zip(
            sentences, sj.read(tmp_path / "b", second), strict=True
        ):
            assert after.words == before.words
            assert (after.tags or ()) == (before.tags if keeps_tags else ())


@pytest.mark.parametrize("seed", range(3))
def test_other_readers_find_the_same_words(seed):
    sentences = corpus(seed, [*PIECES, "Da Nang"])
    theirs = conllu.parse(files.WRITERS["conllu"](columns.of(sentences)))
    for ours, tokens in zip([s for s in sentences if s.words], theirs, strict=True):
        assert [(t["form"], t["xpos"], t["head"] - 1) for t in tokens] == list(
            zip(ours.words, ours.tags, ours.heads)
        )
    # NLTK splits words at any Unicode space.
    sentences = corpus(seed, [each for each in PIECES if each.isprintable()])
    for ours, line in zip(
        sentences, brackets.write(sentences).splitlines(), strict=True
    ):
        tree = nltk.Tree.fromstring(line)
        assert tuple(map(brackets.unescape, tree.leaves())) == ours.words


def test_a_tag_that_the_tagged_format_cannot_hold_is_refused(tmp_path):
    sentence = sj.Sentence(("a",), ("N/V",))
    with pytest.raises(sj.InputError, match="N/V"):
        sj.write([sentence], tmp_path / "a", "tagged")
    assert not list(tmp_path.iterdir())
