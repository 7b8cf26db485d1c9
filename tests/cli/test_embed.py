import itertools
import subprocess
import sys

import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax.embeddings import brown, sources, vector_files, vectors
from spectral_jax.progress import Run

NOUNS, VERBS = ["owl", "cat", "fox"], ["sees", "hears"]
TEXT = "".join(
    f"The {a} {verb} a {b} .\n" for a, verb, b in itertools.product(NOUNS, VERBS, NOUNS)
)


@pytest.fixture
def text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_text(TEXT + "The quokka sees\n")
    return "text.txt"


def by_word(embeddings, words):
    known = dict(zip(*embeddings))
    return np.stack([known.get(word, embeddings.vectors[-1]) for word in words])


@pytest.mark.parametrize(
    ("source", "out"), [("cca", "v.vec"), ("tscca", "v.bin"), ("brown:4", "v.paths")]
)
def test_a_written_file_gives_what_its_source_gives(cli, text, source, out):
    size = ["--dimension=3"] * (source in sources.CCA)
    result = cli("embed", text, f"--embeddings={source}", *size, f"--out={out}")
    assert result.status == 0 and "Wrote 8" in result.err
    rows = sources.rows_of(sj.read(text))
    words = rows.vocabulary()
    direct, reread = (sources.embed(each, 3, rows, Run()) for each in (source, out))
    np.testing.assert_allclose(
        by_word(reread, words), by_word(direct, words), atol=1e-6
    )


def test_clusters_group_the_nouns(cli, text):
    result = cli("embed", text, "--embeddings=brown:4", "--out=v.paths")
    found = brown.read_paths("v.paths")
    path = dict(zip(found.words, found.paths))
    assert {w for w in path if path[w] == path["owl"]} == {*NOUNS, "quokka"}
    assert "mutual information" in result.err


@pytest.mark.parametrize("source", ["cca", "tscca", "brown:4"])
def test_extra_text_shapes_the_vectors(text, source):
    rows = [["owl", "cat", "sees"]]
    embeddings = sources.embed(source, 4, rows, Run(), sources.rows_of(sj.read(text)))
    owl, cat, sees = by_word(embeddings, rows[0])
    assert np.linalg.norm(owl - cat) < np.linalg.norm(owl - sees) / 2


def test_extra_text_adds_no_words_to_the_vectors_written(cli, text, tmp_path):
    (tmp_path / "few.txt").write_text("owl sees\n")
    cli("embed", "few.txt", f"--extra_text={text}", "--out=v.vec")
    assert vector_files.read("v.vec", [*NOUNS, *VERBS]).keys() == {"owl", "sees"}


def test_fit_learns_from_the_source_that_it_is_given(cli, text, tmp_path):
    tagged = "the/DT owl/NN sees/VBZ a/DT cat/NN\na/DT fox/NN hears/VBZ the/DT owl/NN\n"
    (tmp_path / "tagged").write_text(tagged * 20)
    cli("embed", text, "--dimension=6", "--out=v.vec")
    choices = (
        ["cca", "--dimension=6"],
        ["cca", "--dimension=6", f"--extra_text={text}"],
        ["tscca", "--dimension=6"],
        ["brown:4"],
        ["v.vec"],
    )
    fit = "fit spectral tagged --format=tagged --m=2 --out=model"
    learned = set()
    for source, *flags in choices:
        assert cli(*fit.split(), f"--embeddings={source}", *flags).status == 0
        distances = sj.load("model").params.distances
        assert np.isfinite(distances).all()
        learned.add(distances.tobytes())
    assert len(learned) == len(choices)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
@pytest.mark.parametrize("out", ["v.paths", "v.vec"])
def test_the_encoding_holds_for_every_text_file(cli, text, tmp_path, encoding, out):
    tagged = "the/DT owl/NN saw/VBD a/DT café/NN\n" * 2
    (tmp_path / "tagged").write_text(tagged, encoding)
    (tmp_path / "more.txt").write_text("a café saw the owl\n", encoding)
    common = "tagged", "--format=tagged", f"--encoding={encoding}"
    source = "--embeddings=" + ("brown:4" if out == "v.paths" else "cca")
    made = cli("embed", *common, source, "--extra_text=more.txt", f"--out={out}")
    assert made.status == 0 and "café" in (tmp_path / out).read_text(encoding)
    fit = cli("fit", "spectral", *common, "--m=2", f"--embeddings={out}", "--out=model")
    assert fit.status == 0 and "covers 100.0% of the tokens" in fit.err


TREE = "(S (NNS Owls) (VBP hunt) (. .))\n"
CONLLU = "".join(
    f"{i}\t{word}\t_\t{tag}\t_\t_\t0\troot\t_\t_\n"
    for i, (word, tag) in enumerate([("Owls", "NOUN"), ("hunt", "VERB")], 1)
)
TRAINING = {
    "prose": "Owls hunt.\n",
    "text": "Owls hunt .\n",
    "tagged": "Owls/NNS hunt/VBP ./.\n",
    "brackets": TREE,
    "corpussearch": f"( {TREE} (ID 1))\n",
    "unlabelled": "((Owls hunt) .)\n",
    "conllu": CONLLU,
    "export": "#BOS 1\nOwls\tNN\t--\t--\t0\nhunt\tVVFIN\t--\t--\t0\n#EOS 1\n",
    "tiger": '<corpus><body><s id="s"><graph root="1"><terminals>'
    '<t id="1" word="Owls" pos="NN"/><t id="2" word="hunt" pos="VVFIN"/>'
    "</terminals></graph></s></body></corpus>",
}


def clustered(cli, *flags):
    """The count of each word that `embed` sees."""
    result = cli("embed", *flags, "--embeddings=brown:2", "--out=v.paths")
    assert result.status == 0, result.err
    found = brown.read_paths("v.paths")
    return dict(zip(found.words, found.counts))


@pytest.mark.parametrize("format", TRAINING)
def test_extra_files_share_the_format_unless_they_are_not_in_it(
    cli, text, tmp_path, format
):
    extra = {"a.txt": TRAINING[format], "b": TRAINING[format], "c.txt": "Owls hunt .\n"}
    extra |= {"d.conllu": CONLLU} | ({} if format == "unlabelled" else {"e.ptb": TREE})
    (tmp_path / text).write_text(TRAINING[format])
    for name, content in extra.items():
        (tmp_path / name).write_text(content)
        counts = clustered(cli, text, f"--format={format}", f"--extra_text={name}")
        assert counts == {"owls": 2, "hunt": 2}, name


def test_the_tag_map_holds_for_extra_text(cli, text, tmp_path):
    (tmp_path / "tagged").write_text("owls/n hunt/v stop/z\n")
    (tmp_path / "map").write_text("n\tNOUN\nv\tVERB\nz\t.\n")
    flags = "tagged", "--format=tagged", "--tag_map=map"
    assert clustered(cli, *flags, "--extra_text=tagged") == {"owls": 2, "hunt": 2}
    assert clustered(cli, *flags, f"--extra_text={text}")["quokka"] == 1


def test_fit_reads_extra_text_as_it_does_the_training_text(cli, text, tmp_path):
    tagged = "the/d owl/n sees/v a/d cat/n stop/z\na/d cat/n hears/v the/d owl/n\n"
    (tmp_path / "tagged.txt").write_text(tagged * 3)
    (tmp_path / "map").write_text("z\t.\n")
    (tmp_path / "plain.txt").write_text("the owl sees a cat\na cat hears the owl\n" * 3)
    fit = "fit spectral tagged.txt --format=tagged --tag_map=map --m=2 --dimension=3"
    learned = []
    for extra in "tagged.txt", "plain.txt", text:
        flags = f"--extra_text={extra}", "--back_off=0", "--out=model"
        assert cli(*fit.split(), *flags).status == 0
        learned.append(sj.load("model").params.distances.tobytes())
    assert learned[0] == learned[1] != learned[2]


def test_a_refusal_of_extra_text_gives_advice_that_helps(cli, text, tmp_path):
    (tmp_path / "more.txt").write_text(TRAINING["tagged"])
    result = cli("embed", text, "--extra_text=more.txt", "--out=v.vec")
    assert "`convert` it to .conllu first" in result.err
    assert "--format" not in result.err
    cli("convert", "more.txt", "--format=tagged", "--out=more.conllu")
    assert clustered(cli, text, "--extra_text=more.conllu")["owls"] == 1

    (tmp_path / "broken.txt").write_text(TRAINING["tagged"] + "Owls/NNS hunt\n")
    flags = "--format=tagged", "--extra_text=broken.txt", "--out=v.vec"
    result = cli("embed", "more.txt", *flags)
    assert result.status == 2 and "broken.txt:2" in result.err


@pytest.mark.parametrize("source", ["cca", "tscca", "brown:600", "v.paths", "v.vec"])
def test_fit_refuses_vectors_past_the_limit(cli, text, tmp_path, source):
    words = [f"w{i}" for i in range(600)]
    (tmp_path / "tagged").write_text("".join(f"{w}/NN {w}/VB\n" for w in words))
    paths = (f"{i:b}\t{word}\t1\n" for i, word in enumerate(words))
    (tmp_path / "v.paths").write_text("".join(paths))
    (tmp_path / "v.vec").write_text("".join(w + " 1" * 600 + "\n" for w in words[:40]))
    fit = "fit spectral tagged --format=tagged --out=model"
    size = ["--dimension=1000"] * (source in ("cca", "tscca", "v.vec"))
    result = cli(*fit.split(), f"--embeddings={source}", *size)
    assert result.status == 2 and "past the limit of 521" in result.err


def test_coverage_is_reported(cli, text, tmp_path):
    (tmp_path / "glove.txt").write_text("THE 3 4\nowl 0 2\nunused 1 1\n")
    result = cli("embed", text, "--embeddings=glove.txt", "--out=v.vec")
    assert f"{31 / 93:.1%} of the tokens and 25.0% of the distinct" in result.err
    found = vector_files.read("v.vec", ["the", "owl", "unused", "cat"])
    np.testing.assert_equal(found, {"the": np.float32([0.6, 0.8]), "owl": [0, 1]})


def test_reduction_keeps_the_inner_products_of_a_low_rank_table():
    random = np.random.default_rng(0)
    table = random.standard_normal((30, 3)) @ random.standard_normal((3, 20))
    small = vectors.reduced(table, 3)
    assert small.shape == (30, 3)
    np.testing.assert_allclose(small @ small.T, table @ table.T, atol=1e-9)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--embeddings=other.vec"], "covers 0.0% of the tokens"),
        (["--embeddings=other.paths"], "covers 0.0% of the tokens"),
        (["--embeddings=browm"], "no embeddings 'browm'"),
        (["--embeddings=data/missing.txt"], "no embeddings"),
        (["--embeddings=brown:1"], "must number 2 to"),
        (["--embeddings=other.vec", "--extra_text=text.txt"], "already trained"),
        (["--embeddings=brown:4", "--dimension=3"], "--dimension has no effect"),
        (["--embeddings=other.paths", "--dimension=3"], "--dimension has no effect"),
        (["--extra_text=missing.txt"], "no such file"),
        (["--out=text.txt"], "is an input file"),
        (["--out=v.paths"], "--embeddings=brown"),
        (["--out=missing/v.vec"], "cannot write"),
    ],
)
def test_bad_requests_get_one_line_and_write_nothing(
    cli, text, tmp_path, flags, message
):
    (tmp_path / "other.vec").write_text("猫 1 2\n", encoding="utf-8")
    (tmp_path / "other.paths").write_text("0\t猫\t2\n", encoding="utf-8")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli("embed", text, "--out=v.vec", *flags)
    assert result.status == 2 and message in result.err
    assert result.err.count("\n") == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_help_needs_neither_jax_nor_scipy():
    code = (
        "import sys, spectral_jax.cli.embed\n"
        "print(sorted({'jax', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
