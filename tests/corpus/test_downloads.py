import csv
import gzip
import hashlib
import http.server
import io
import pathlib
import re
import socket
import tarfile
import threading

import pytest

import spectral_jax as sj
from spectral_jax.corpus import brackets, downloads, sample

PUBLISHED = {
    "const/a.ptb": ("train", b"(ROOT\n  (NP (NN a)\n    (NN b)))\n\n(ROOT (NN c))"),
    "const/b.ptb": ("dev", b"(ROOT (NN d))\n"),
    "const/c.ptb": ("train", b"(ROOT (CD 1\xc2\xa02))\n"),
    "const/d.ptb": ("test", b"(ROOT (NN e))\n"),
}
TRAIN = b"(ROOT (NP (NN a) (NN b)))\n(ROOT (NN c))\n(ROOT (CD 1\xc2\xa02))\n"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.split("/", 4)[4]
        self.server.asked.append(self.path)
        if path not in self.server.files:
            return self.send_error(404)
        if statuses := self.server.busy.get(path):
            self.send_response(status := statuses.pop(0))
            if status == 429:
                self.send_header("Retry-After", "7")
            return self.end_headers()
        content = self.server.files[path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        broken = self.server.asked.count(self.path) <= self.server.breaks.get(path, 0)
        self.wfile.write(content[:5] if broken else content)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {path: content for path, (_, content) in PUBLISHED.items()}
        server.asked, server.breaks, server.busy = [], {}, {}
        server.flag = f"--base_url=http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def tiny(monkeypatch):
    pinned = [
        downloads.Pinned(split, path, hashlib.sha256(content).hexdigest())
        for path, (split, content) in PUBLISHED.items()
    ]
    monkeypatch.setattr(downloads, "pinned_files", lambda name: pinned)


def test_splits_are_built_credited_and_fetched_once(cli, server, tiny, cache):
    result = cli("download", "gum", server.flag)
    folder, gum = cache / "corpora/gum", downloads.CORPORA["gum"]
    assert (result.status, result.out) == (0, f"{folder}\n")
    assert "CC BY-NC-SA" in result.err and "Zeldes" in result.err
    assert (folder / "train.ptb").read_bytes() == TRAIN
    assert [each.words for each in sj.read(folder / "dev.ptb")] == [("d",)]
    (folder / "train.ptb").write_text("damaged")
    assert cli("download", "gum", server.flag) == result
    assert (folder / "train.ptb").read_bytes() == TRAIN
    assert sorted(server.asked) == [
        f"/{gum.repository}/{gum.commit}/{path}" for path in PUBLISHED
    ]


@pytest.mark.parametrize("fault", ["wrong checksum", "broke off", "answered 404"])
def test_a_failure_keeps_nothing_bad_and_resumes(cli, server, tiny, cache, fault):
    path, good = "const/d.ptb", dict(server.files)
    if fault == "wrong checksum":
        server.files[path] = b"(ROOT (NN x))\n"
    elif fault == "broke off":
        server.breaks[path] = 99
    else:
        del server.files[path]
    result = cli("download", "gum", server.flag)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert fault in result.err and path in result.err
    kept = {each.name for each in cache.rglob("*") if each.is_file()}
    assert kept == {"a.ptb", "b.ptb", "c.ptb"}
    server.files, server.breaks, server.asked = good, {}, []
    assert cli("download", "gum", server.flag).status == 0
    assert len(server.asked) == 1


def test_one_broken_transfer_is_retried(cli, server, tiny):
    server.breaks["const/a.ptb"] = 1
    assert cli("download", "gum", server.flag).status == 0


@pytest.mark.parametrize(
    ("statuses", "waits", "status"),
    [([429, 429], [7, 7], 0), ([500, 503], [2], 0), ([429] * 9, [7, 7, 7], 2)],
)
def test_a_busy_server_is_given_time(
    cli, server, tiny, monkeypatch, statuses, waits, status
):
    slept = []
    monkeypatch.setattr("time.sleep", slept.append)
    server.busy["const/a.ptb"] = list(statuses)
    result = cli("download", "gum", server.flag)
    assert (result.status, slept) == (status, waits)
    if status:
        assert result.err.count("\n") == 1 and "answered 429" in result.err


def test_without_a_network_the_message_offers_a_local_copy(cli, tiny):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        result = cli("download", "gum", f"--base_url={address}")
    assert result.status == 2
    assert "no connection" in result.err and "--base_url=FOLDER" in result.err


@pytest.mark.parametrize("layout", ["", "{0.repository}/{0.commit}"])
def test_a_local_copy_serves_as_well(tiny, tmp_path, layout):
    copy = tmp_path / "copy"
    with pytest.raises(sj.InputError, match="no such file"):
        downloads.fetch("gum", base_url=str(copy))
    root = copy / layout.format(downloads.CORPORA["gum"])
    (root / "const").mkdir(parents=True)
    for path, (_, content) in PUBLISHED.items():
        (root / path).write_bytes(content)
    folder = downloads.fetch("gum", tmp_path / "out", base_url=str(copy))
    assert (folder / "train.ptb").read_bytes() == TRAIN


def test_a_users_own_file_is_never_replaced(cli, server, tiny, tmp_path):
    (tmp_path / "test.ptb").write_text("mine")
    result = cli("download", "gum", server.flag, f"--out={tmp_path}")
    assert result.status == 2 and "holds something else" in result.err
    assert [each.read_text() for each in tmp_path.glob("*.ptb")] == ["mine"]


@pytest.mark.xdist_group("spectral")
def test_demo_downloads_and_runs(cli, server, monkeypatch, tmp_path):
    trees = [each for each in sample.treebank(60) if len(each.words) <= 10]
    content = brackets.write(trees).encode()
    server.files = dict.fromkeys(downloads.SPLITS, content)
    digest = hashlib.sha256(content).hexdigest()
    pinned = [downloads.Pinned(split, split, digest) for split in server.files]
    monkeypatch.setattr(downloads, "pinned_files", lambda name: pinned)
    monkeypatch.chdir(tmp_path)
    status, out, err = cli("demo", "gum", server.flag)
    assert (status, "Zeldes" in err) == (0, True)
    assert f"on {len(trees)} sentences of gum" in out and "right-branching" in out
    assert len(sj.read("demo/demo.parsed.ptb")) == len(trees)


def test_an_unknown_corpus_lists_the_known(cli, server):
    assert "gum, craft, ud-en" in cli("download", "wsj", server.flag).err


@pytest.mark.parametrize(("name", "files"), [("gum", 237), ("craft", 97), ("ud-en", 3)])
def test_every_corpus_pins_all_its_splits(name, files):
    splits, paths, sums = zip(*downloads.pinned_files(name))
    assert set(splits) == set(downloads.SPLITS) and len(set(paths)) == files
    assert all(re.fullmatch("[0-9a-f]{64}", each) for each in sums)


def test_published_gum_gives_the_reference_splits(cli, server, corpora, tmp_path):
    with tarfile.open(corpora / "gum/upstream-const.tar.gz") as archive:
        server.files = {each.name: archive.extractfile(each).read() for each in archive}
    assert cli("download", "gum", server.flag, f"--out={tmp_path}").status == 0
    for name in "train.ptb", "dev.ptb", "test.ptb":
        same = (tmp_path / name).read_bytes() == (corpora / "gum" / name).read_bytes()
        assert same, name


def test_published_ewt_gives_the_reference_splits(cli, server, corpora, tmp_path):
    for split in downloads.SPLITS:
        zipped = (corpora / f"ud-en/{split}.conllu.gz").read_bytes()
        server.files[f"en_ewt-ud-{split}.conllu"] = gzip.decompress(zipped)
    assert cli("download", "ud-en", server.flag, f"--out={tmp_path}").status == 0
    for split in downloads.SPLITS:
        built = (tmp_path / f"{split}.conllu").read_bytes()
        same = built == server.files[f"en_ewt-ud-{split}.conllu"]
        assert same, split


def test_published_craft_gives_the_reference_splits(cli, server, corpora, tmp_path):
    """The splits, cut up again, have the published checksums but for three spaces."""
    spare = {
        "12546709": (61465, b" "),
        "14624252": (151067, b"\n"),
        "14691534": (88839, b" "),
    }
    splits = {s: (corpora / f"craft/{s}.ptb").read_bytes() for s in downloads.SPLITS}
    unread = {split: io.BytesIO(content) for split, content in splits.items()}
    with (corpora / "upstream.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            if row["corpus"] == "craft":
                at, space = spare.get(pathlib.Path(row["path"]).stem, (0, b""))
                trees = unread[row["split"]].read(int(row["bytes"]) - len(space))
                server.files[row["path"]] = trees[:at] + space + trees[at:]
    assert cli("download", "craft", server.flag, f"--out={tmp_path}").status == 0
    for split, content in splits.items():
        same = (tmp_path / f"{split}.ptb").read_bytes() == content
        assert same, split
