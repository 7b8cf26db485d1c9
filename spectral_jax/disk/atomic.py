"""Writing a file so that a full disk or a kill leaves the old one untouched."""

import contextlib
import os
import pathlib
from collections.abc import Iterator
from typing import IO

from spectral_jax.errors import InputError

_drafts: set[pathlib.Path] = set()


@contextlib.contextmanager
def writing(path: str | os.PathLike) -> Iterator[IO[bytes]]:
    """Yields a file that takes the place of `path` once the block has succeeded."""
    with replacing(path) as draft, draft.open("wb") as file:
        yield file


@contextlib.contextmanager
def replacing(path: str | os.PathLike) -> Iterator[pathlib.Path]:
    """The same for a writer that wants a name, and may put a new file under it."""
    target = pathlib.Path(path).resolve()
    _drafts.add(draft := _draft(path))
    try:
        draft.touch(exist_ok=False)
        draft.chmod(mode := (target if target.exists() else draft).stat().st_mode)
        yield draft
        draft.chmod(mode)
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename not in (None, str(draft)):
            raise
        raise _cannot_write(path, error) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
        _drafts.discard(draft)


def abandon() -> None:
    """Removes unfinished files, for a process that is about to end abruptly."""
    for draft in list(_drafts):
        draft.unlink(missing_ok=True)


def write(path: str | os.PathLike, content: str | bytes) -> None:
    """Replaces `path` with `content`, text as UTF-8, or leaves it as it was."""
    with writing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def check_writable(path: str | os.PathLike) -> None:
    """Fails now if `writing(path)` would, so that no work is done in vain."""
    draft = _draft(path)
    try:
        draft.touch(exist_ok=False)
        draft.unlink()
    except OSError as error:
        raise _cannot_write(path, error) from error


def _draft(path: str | os.PathLike) -> pathlib.Path:
    target = pathlib.Path(path).resolve()
    if os.fspath(path).endswith(os.sep) or (target.exists() and not target.is_file()):
        raise InputError(f"cannot write {path}: it is a folder or device; name a file")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only; name another file")
    return target.with_name(f".{target.name[:64]}.{os.urandom(4).hex()}.part")


def _cannot_write(path: str | os.PathLike, error: OSError) -> InputError:
    return InputError(f"cannot write {path}: {error.strerror}")
