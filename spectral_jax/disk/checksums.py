"""Telling whether the files behind a fit have changed."""

import hashlib
from collections.abc import Iterable


def of(paths: Iterable[str]) -> str:
    """A file's SHA-256; for several files, that of their checksums, one to a line."""
    digests = []
    for path in paths:
        with open(path, "rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    if len(digests) == 1:
        return digests[0]
    return hashlib.sha256("".join(f"{each}\n" for each in digests).encode()).hexdigest()
