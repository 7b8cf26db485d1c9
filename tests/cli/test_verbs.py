import json
import signal
import subprocess
import sys
import xml.etree.ElementTree as ElementTree

import conllu
import pytest

import spectral_jax as sj
from spectral_jax.cli import main, streaming
from spectral_jax.corpus import heads, sample

pytestmark = pytest.mark.xdist_group("spectral")

TREES = [each for each in sample.treebank(300) if len(each.words) <= 20]
# A test run in the background inherits an ignored SIGINT, so restore the usual handler.
SCRIPT = """
import signal
from spectral_jax.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
main.main()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    sj.write(TREES, folder / "train.ptb")
    sj.write(TREES[:20], folder / "dev.ptb")
    sj.save(sj.fit(sj.spectral.Config(m=3), TREES), folder / "model")
    return folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_fit_parse_and_evaluate_agree_with_the_library(cli, tmp_path):
    (tmp_path / "flags").write_text("--m=3\n# a comment\n--gamma=0.4\n")
    out, flagfile = tmp_path / "fitted", f"--flagfile={tmp_path / 'flags'}"
    assert cli("fit", "--out", out, "spectral", "train.ptb", flagfile).status == 0
    (tmp_path / "parsed").write_text(cli("parse", out, "dev.ptb").out)
    result = json.loads(cli("evaluate", "dev.ptb", tmp_path / "parsed", "--json").out)
    expected = sj.evaluate(TREES[:20], sj.parse(sj.load("model"), TREES[:20]))
    assert result["scores"][0]["corpus_f1"] == expected.score(10)
    assert "right-branching" in cli("evaluate", "dev.ptb", tmp_path / "parsed").out


def test_parse_replaces_its_output_file_only_on_success(cli, tmp_path):
    out, bad = tmp_path / "parsed", tmp_path / "bad.ptb"
    assert cli("parse", "model", "dev.ptb", f"--out={out}")[:2] == (0, "")
    bad.write_text("(S")
    assert cli("parse", "model", "train.ptb", bad, f"--out={out}").status == 2
    assert out.read_text() == cli("parse", "model", "dev.ptb").out


def test_the_consensus_of_a_model_with_itself_is_its_own_parse(cli):
    alone = cli("parse", "model", "dev.ptb")
    assert cli("parse", "model,model", "dev.ptb") == alone
    assert alone.out.count("\n") == 20


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("grow", "no verb 'grow'"),
        ("fit nonsense train.ptb --out=x", "no model 'nonsense'"),
        ("fit spectral train.ptb", "usage: "),
        ("fit spectral train.ptb --out=x --gama=1", "gamma"),
        ("fit spectral train.ptb --out=x --m=many", "many"),
        ("fit spectral absent.ptb --out=no/such/folder", "absent.ptb: no such file"),
        ("fit spectral train.ptb --out=no/such/folder", "cannot write no/such/folder"),
        ("fit spectral train.ptb --out=train.ptb", "is an input file"),
        ("fit spectral train.ptb --out=new/", "cannot write new/"),
        ("fit spectral --out dev.ptb train.ptb", "named like a corpus"),
        ("fit spectral train.ptb --extra_text=d*.ptb --out=dev.ptb", "is an input"),
        ("parse train.ptb dev.ptb", "not a model file"),
        ("parse model dev.ptb --out=model", "is an input file"),
        ("parse model dev.ptb --out=a.conllu", "needs heads"),
        ("parse model dev.ptb --m=2", "Unknown command line flag 'm'"),
        ("parse model dev.ptb --output_format=conllu", "needs heads"),
        ("evaluate dev.ptb train.ptb", "train.ptb:21: .*no counterpart"),
        ("evaluate dev.ptb dev.ptb --max_length=ten", "numbers separated by commas"),
        ("draw dev.ptb --sentence=21", "fewer than 21"),
        ("draw dev.ptb --out=tree.doc", "must end in .svg"),
        ("score model dev.ptb", "distilled"),
        ("demo nowhere", "no such folder"),
    ],
)
def test_bad_input_is_one_line_and_status_2(cli, command, message):
    status, out, err = cli(*command.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert all(part in err for part in message.split(".*"))


def test_help_lists_a_verbs_own_flags_and_does_not_wait_for_jax(cli):
    assert "--gamma=0.4" in cli("fit", "spectral", "--help").out
    assert "--decoder" in cli("parse", "model", "--help").out
    assert "--gamma" not in cli("parse", "model", "--help").out
    script = f"""
import sys
from spectral_jax.cli import main
for verb in {sorted(main.VERBS, key="fit".__eq__)}:
    try:
        main.run([verb, "--help"])
    except SystemExit:
        assert "jax" not in sys.modules or verb == "fit", verb  # It lists models.
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("Flags (") == len(main.VERBS)


@pytest.mark.parametrize("corpus", [[], ["."]])
def test_demo_prints_the_table_and_writes_pictures(cli, tmp_path, corpus):
    status, out, _ = cli("demo", *corpus, f"--out={tmp_path}")
    assert (status, "SYNTHETIC" in out) == (0, not corpus)
    assert "top bracket, then right" in out
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")


def test_demo_scores_dependencies_with_a_model_that_finds_them(cli, tmp_path):
    short = [each for each in TREES if len(each.words) <= 10]
    for split in "train", "dev":
        sj.write(heads.add(short), tmp_path / f"{split}.conllu")
    out = f"--out={tmp_path / 'out'}"
    assert "dmv or dmv-ccm or" in cli("demo", tmp_path, out).err
    assert not (tmp_path / "out").exists()
    assert "next word" in cli("demo", tmp_path, out, "--model=dmv").out
    assert sj.read(tmp_path / "out/demo.parsed.conllu")[0].heads


def test_a_tilde_in_a_flag_is_the_home_folder(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cli("convert", "dev.ptb", "--out=~/a.ptb").status == 0
    assert sj.read(tmp_path / "a.ptb") == TREES[:20]
    assert cli("convert", "~/*.ptb") == cli("convert", "dev.ptb")


def test_a_file_that_a_setting_names_is_not_replaced(cli, tmp_path):
    (path := tmp_path / "map").write_text("NN\tNOUN\n")
    flags = f"--tag_map={path}", f"--out={path}"
    assert "is an input file" in cli("fit", "spectral", "train.ptb", *flags).err
    assert "is an input file" in cli("embed", "train.ptb", *flags).err


def test_only_a_terminal_gets_control_characters_spelled_out(
    cli, tmp_path, monkeypatch
):
    (tmp_path / "a.txt").write_text("\x1b[2J <b>\n")
    arguments = "convert", tmp_path / "a.txt", "--output_format=conllu"
    assert cli(*arguments).out.count("1\t\x1b[2J\t") == 1
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert cli(*arguments).out.count("1\t\\x1b[2J\t") == 1


@pytest.mark.parametrize(("good", "written"), [(3, 0), (10, 10)])
def test_output_is_empty_or_whole_up_to_a_bad_line(
    cli, tmp_path, monkeypatch, good, written
):
    monkeypatch.setattr(streaming, "_CHUNK", 4)
    (tmp_path / "a.ptb").write_text("(S (NNS owls) (VBP hunt))\n" * good + "(S")
    status, out, err = cli("parse", "model", tmp_path / "a.ptb")
    assert (status, out.count("\n")) == (2, written)
    assert f"a.ptb:{good + 1}: " in err


def test_drawn_words_stay_text(cli, tmp_path):
    words = ("$x$", "<b>", "%", "=1+1", "[red]", "$\\frac$", "名詞", "\x1b[2J")
    path, picture = tmp_path / "a.ptb", tmp_path / "a.svg"
    sj.write([sj.Sentence(words, ("NN",) * len(words))], path)
    shown = [*words[:-1], "\\x1b[2J"]
    assert cli("draw", path).out.strip().splitlines()[-1].split() == shown
    options = ["--model=model", f"--gold={path}", f"--out={picture}"]
    assert cli("draw", path, *options).status == 0
    texts = [each.text for each in ElementTree.parse(picture).findall(".//{*}text")]
    assert [texts.count(word) for word in shown] == [4] * len(words)


def test_convert_makes_no_heads_up_for_unlabelled_phrases(cli, tmp_path):
    cli("parse", "model", "dev.ptb", f"--out={tmp_path / 'a.ptb'}")
    _, out, err = cli("convert", tmp_path / "a.ptb", "--output_format=conllu")
    assert {token["head"] for each in conllu.parse(out) for token in each} == {None}
    assert "heads are blank" in err


def test_the_gold_tree_may_have_its_own_format_and_encoding(cli, tmp_path):
    tree = "(S (NN café) (NN owl))"
    (tmp_path / "a.ptb").write_bytes(tree.encode())
    (tmp_path / "gold").write_bytes(tree.encode("latin-1"))
    gold = f"--gold={tmp_path / 'gold'}", "--gold_encoding=latin-1"
    for flag in "--format=brackets", "--gold_format=brackets":
        assert cli("draw", tmp_path / "a.ptb", *gold, flag).out.count("café") == 2


def test_ctrl_c_ends_quietly_inside_an_import_and_leaves_no_draft(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import os, signal, time\nfrom spectral_jax.disk import atomic\n"
        "with atomic.writing('out'):\n"
        "    os.kill(os.getpid(), signal.SIGINT), time.sleep(60)"
    )
    verb = "main._dispatch = lambda _: __import__('slow')"
    script = SCRIPT.replace("main.main()", f"{verb}\nmain.main()")
    done = subprocess.run(
        [sys.executable, "-B", "-c", script], cwd=tmp_path, capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"")
    assert [path.name for path in tmp_path.iterdir()] == ["slow.py"]


def test_convert_keeps_every_token_through_every_format(cli, tmp_path):
    steps = [
        "dev.ptb",
        *(tmp_path / name for name in ("a.conllu.gz", "b.mrg", "c.txt")),
    ]
    for source, target in zip(steps, steps[1:], strict=False):  # noqa: RUF007
        assert cli("convert", source, f"--out={target}").status == 0
        assert [each.words for each in sj.read(target)] == [s.words for s in TREES[:20]]
    assert sj.read(steps[2])[0].tags == TREES[0].tags
    for tokens in conllu.parse(cli("convert", "dev.ptb", "--output_format=conllu").out):
        assert tokens.to_tree().token["xpos"].startswith("VB")


@pytest.mark.parametrize(("ending", "status"), [("interrupt", 130), ("close", 141)])
def test_parse_answers_in_a_pipe_and_ends_quietly(ending, status):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT, "parse", "model", "-", "--format=tagged"],
        bufsize=0,
        **pipes,
    ) as process:
        process.stdin.write(b"owls/NNS hunt/VBP\n")
        assert process.stdout.readline() == b"(ROOT (X (NNS owls) (VBP hunt)))\n"
        if ending == "interrupt":
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
            process.stdin.write(b"owls/NNS hunt/VBP\n")
        assert (process.wait(60), process.stderr.read()) == (status, b"")
