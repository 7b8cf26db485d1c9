"""Free treebanks, fetched at a fixed commit and checked against `downloads.tsv`."""

import concurrent.futures
import contextlib
import csv
import importlib.resources
import logging
import os
import pathlib
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spectral_jax.disk import atomic
from spectral_jax.errors import InputError
from spectral_jax.progress import Run
from spectral_jax.settings import setting

BASE_URL = "https://raw.githubusercontent.com"
SPLITS = ("train", "dev", "test")

_RETRIES = 2
"""How often a file that arrives broken is fetched again."""
_BUSY = (429, 500, 502, 503, 504)
_CONNECTIONS = 8


class Corpus(NamedTuple):
    """Where a treebank is published, and on what terms."""

    title: str
    repository: str
    commit: str
    extension: str
    licence: str
    credit: str


CORPORA = {
    "gum": Corpus(
        "GUM 11.1: English in 15 genres, with automatic trees over gold tags",
        "amir-zeldes/gum",
        "72ce5ac14978a324c2fd18d49484e65292cbe316",
        ".ptb",
        "annotations CC BY 4.0; texts CC BY, CC BY-SA or CC BY-NC-SA by genre, so "
        "some are not for commercial use",
        "Amir Zeldes and students of Georgetown University; Zeldes (2017)",
    ),
    "craft": Corpus(
        "CRAFT 5.0.2: English biomedical articles, with gold trees",
        "UCDenver-ccp/CRAFT",
        "2abe82b8bb8089448b84937d5f61d8c218011322",
        ".ptb",
        "annotations CC BY 3.0; articles from the PubMed Central Open Access subset",
        "University of Colorado; Verspoor et al. (2012)",
    ),
    "ud-en": Corpus(
        "UD English EWT: English web text, with gold dependencies",
        "UniversalDependencies/UD_English-EWT",
        "15d613d8447b3478787d4c278730a1e48a945efb",
        ".conllu",
        "CC BY-SA 4.0",
        "Stanford University; Silveira et al. (2014)",
    ),
}


class Pinned(NamedTuple):
    """One published file."""

    split: str
    path: str
    sha256: str


class _Refused(Exception):
    """An HTTP status that waiting has not mended."""


BASE_URL_SETTING = setting(
    BASE_URL,
    "Address or folder that holds OWNER/REPOSITORY/COMMIT/PATH, or the folder of "
    "a local clone of the corpus's repository.",
)


def fetch(
    name: str,
    folder: str | os.PathLike | None = None,
    *,
    base_url: str = BASE_URL,
    run: Run | None = None,
) -> pathlib.Path:
    """Returns a folder with the corpus's `train`, `dev` and `test` files.

    The published files stay in the user's cache, so each is fetched only once. The
    splits go there too, unless `folder` is given; no file in that is ever replaced.
    Licence and credit are reported to `run`.
    """
    import pooch

    if name not in CORPORA:
        raise InputError(f"no corpus {name!r}; choose from {', '.join(CORPORA)}")
    corpus, pinned, run = CORPORA[name], pinned_files(name), run or Run()
    cache = pooch.os_cache("spectral-jax")
    target = pathlib.Path(folder or cache / "corpora" / name)
    outputs = {split: target / f"{split}{corpus.extension}" for split in SPLITS}
    target.mkdir(parents=True, exist_ok=True)
    if not outputs["train"].exists():
        atomic.check_writable(outputs["train"])
    published = cache / "published" / name
    _download(corpus, pinned, base_url, published, run)
    changed = {}
    for split, path in outputs.items():
        parts = [published / each.path for each in pinned if each.split == split]
        content = b"".join(_tidied(part.read_bytes(), corpus) for part in parts)
        if path.exists() and path.read_bytes() == content:
            continue
        if folder and path.exists():
            raise InputError(f"{path} holds something else; move it, or change --out")
        changed[path] = content
    for path, content in changed.items():
        atomic.write(path, content)
    run.note(f"{corpus.title} (https://github.com/{corpus.repository})")
    run.note(f"Licence: {corpus.licence}")
    run.note(f"Credit: {corpus.credit}")
    return target


def pinned_files(name: str) -> list[Pinned]:
    """A corpus's published files, in the order in which its splits join them."""
    table = importlib.resources.files("spectral_jax.corpus") / "downloads.tsv"
    rows = csv.reader(table.read_text("utf-8").splitlines(), delimiter="\t")
    return [Pinned(*row) for corpus, *row in rows if corpus == name]


def _tidied(content: bytes, corpus: Corpus) -> bytes:
    """The content with each tree on one line, like the lines that `parse` writes."""
    if corpus.extension != ".ptb":
        return content
    joined = re.sub(rb"\s*\n[ \t]+", b" ", content)
    return b"".join(
        line.strip() + b"\n" for line in joined.splitlines() if line.strip()
    )


def _download(
    corpus: Corpus,
    pinned: Sequence[Pinned],
    base_url: str,
    into: pathlib.Path,
    run: Run,
) -> None:
    import pooch
    import requests
    import urllib3

    remote = base_url.startswith(("http://", "https://"))
    source = f"{base_url.rstrip('/')}/{corpus.repository}/{corpus.commit}/"
    if not remote:
        mirror, clone = os.path.expanduser(source), os.path.expanduser(base_url)
        source = mirror if os.path.isdir(mirror) else os.path.join(clone, "")
    registry = {each.path: each.sha256 for each in pinned}
    store = pooch.Pooch(into, source, registry, retry_if_failed=_RETRIES * remote)
    local_copy = (
        f"clone https://github.com/{corpus.repository}, check out "
        f"{corpus.commit[:12]}, and point at that local copy with --base_url=FOLDER"
    )

    def copy(path: str, draft: str, _: object) -> None:
        if not os.path.isfile(path):
            raise InputError(f"{path}: no such file; {local_copy}")
        shutil.copyfile(path, draft)

    patience = urllib3.Retry(
        3,
        connect=1,
        status_forcelist=_BUSY,
        backoff_factor=1,
        raise_on_status=False,
        retry_after_max=300,
    )

    def request(url: str, draft: str, _: object) -> None:
        with requests.Session() as session:
            for scheme in "http://", "https://":
                session.mount(
                    scheme, requests.adapters.HTTPAdapter(max_retries=patience)
                )
            response = session.get(url, timeout=30)
        if not response.ok:  # Not a `RequestException`, which pooch would retry.
            raise _Refused(response.status_code)
        pathlib.Path(draft).write_bytes(response.content)

    def get(path: str) -> None:
        (into / path).parent.mkdir(parents=True, exist_ok=True)
        try:
            store.fetch(path, downloader=request if remote else copy)
            return
        except InputError:
            raise
        except _Refused as status:
            problem = f"the server answered {status}; try again later"
        except requests.exceptions.ChunkedEncodingError:
            problem = "the transfer broke off; try again"
        except requests.RequestException:
            problem = "no connection; check the network"
        except ValueError:
            problem = "wrong checksum, so the file was not kept; try again"
        raise InputError(f"{source}{path}: {problem}, or {local_copy}")

    pool = concurrent.futures.ThreadPoolExecutor(_CONNECTIONS)
    with _silenced(pooch.get_logger()):
        try:
            for done, _ in enumerate(pool.map(get, registry), 1):
                run.step("Downloading", done, len(registry))
        finally:  # Ctrl-C need not wait for a busy server.
            pool.shutdown(
                not isinstance(sys.exception(), KeyboardInterrupt), cancel_futures=True
            )


@contextlib.contextmanager
def _silenced(logger: logging.Logger) -> Iterator[None]:
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before
