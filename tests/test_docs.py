"""Runs the manual's examples, and checks that its links lead somewhere."""

import doctest
import io
import pathlib
import re
import shlex
import sys

import pytest

import spectral_jax as sj
from spectral_jax.cli import main
from spectral_jax.corpus import sample

ROOT = pathlib.Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def commands(page):
    """The page's shell lines, with its loops written out for two seeds."""
    return re.sub(
        r"for seed in .*?; do\n(.*?)done\n",
        lambda loop: "".join(loop[1].replace("$seed", seed) for seed in "01"),
        "".join(blocks(page, "sh")),
        flags=re.DOTALL,
    ).splitlines()


@pytest.fixture
def follow(cli, monkeypatch):
    """Runs a page's commands on a small book, and returns what each printed."""
    trees = [each for each in sample.treebank(300) if len(each.words) <= 12]
    prose = " ".join(" ".join(each.words[:-1]).capitalize() + "." for each in trees)
    pathlib.Path("book.txt").write_text(prose.replace(" ,", ","))
    sj.write(trees[:30], "gold.ptb")

    def run(line):
        words = shlex.split(line)
        if words[0] == "echo":
            typed = io.TextIOWrapper(io.BytesIO(words[1].encode()))
            monkeypatch.setattr(sys, "stdin", typed)
            words = words[3:]
        target = words[-1] if words[-2] == ">" else None
        quick = ["--states=8", "--epochs=2"] * (words[1:3] == ["fit", "distilled"])
        if words[1:3] == ["fit", "neural-parser"]:
            quick = ["--width=16", "--steps=64"]
        if words[1:3] == ["fit", "pcfg"] and "--symbols" in words:
            quick = ["--states=8", "--preterminals=16", "--steps=60"]
        status, out, err = cli(*words[1 : -2 if target else None], *quick)
        assert status == 0, (line, err)
        if target:
            pathlib.Path(target).write_text(out)
        return out

    return lambda page: (list(map(run, commands(page))), len(trees))


@pytest.mark.xdist_group("distilled")
def test_the_tutorial_runs(follow):
    printed, sentences = follow("docs/tutorial.md")
    assert len(sj.read("trees.ptb")) == sentences
    assert "Sentence F1" in printed[-1]


@pytest.mark.xdist_group("distilled")
def test_the_few_trees_tutorial_runs(follow):
    sj.write(sample.treebank(10, seed=1), "few.ptb")
    printed, sentences = follow("docs/few-trees.md")
    assert len(sj.read("trees.ptb")) == sentences
    assert any(re.search(r"\(\w+=[01]\.\d\d ", each) for each in printed)
    assert "evalb protocol" in printed[-1]
    assert sj.evaluate(sj.read("gold.ptb"), sj.read("parsed.ptb"), "evalb").score() > 60


@pytest.mark.xdist_group("distilled")
def test_the_study_runs(follow):
    printed, _ = follow("docs/study.md")
    assert any("seed p" in each for each in printed)
    assert pathlib.Path("tables.tex").read_text().count(r"\toprule") >= 2
    assert r"\begin{forest}" in pathlib.Path("tree.tex").read_text()
    for name in "errors.pdf", "marginals.pdf":
        assert pathlib.Path(name).read_bytes().startswith(b"%PDF")


@pytest.mark.xdist_group("pcfg")
def test_the_grammars_page_recovers_its_grammar(follow):
    page = "docs/grammars.md"
    pathlib.Path("song.pcfg").write_text(*blocks(page, "pcfg"))
    printed, _ = follow(page)
    assert all(each in printed for each in blocks(page, "text"))
    planted, learned = (
        sum(map(float, pathlib.Path(f"{name}.tsv").read_text().split()[::2]))
        for name in ("planted", "learned")
    )
    assert learned == pytest.approx(planted, rel=0.02)
    assert all(f"-> '{w}' [" in pathlib.Path("learned.pcfg").read_text() for w in "Aa#")


@pytest.mark.xdist_group("spectral")
def test_the_python_page_runs():
    result = doctest.testfile(str(ROOT / "docs/python.md"), module_relative=False)
    assert result.attempted > 10
    assert not result.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [each for each in targets if not (page.parent / each).exists()] == []


def test_every_verb_is_on_the_commands_page():
    text = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    assert [verb for verb in main.VERBS if f"`{verb} " not in text] == []
