"""Reading a file a block at a time, with array operations on the block's bytes.

A format is a function from a `Block` to the whole sentences at its front and the number
of bytes that they take. What it leaves over begins the next block.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

import numpy as np

from spectral_jax import columns
from spectral_jax.columns import Columns, Strings
from spectral_jax.errors import InputError

NEWLINE, TAB = b"\n\t"

LARGE = 1 << 20
_BYTES_PER_TOKEN = 4096
"""More than a token takes with all its annotation, in any format."""
_FIRST_BYTES = np.array([256**n - 1 for n in range(9)], np.uint64)


class WrongFormat(InputError):
    """A refusal in two parts: its place and cause, and advice that names `--format`.

    Whoever reads a file that this flag does not govern reports `args[0]` alone.
    """

    def __str__(self) -> str:
        return "; ".join(self.args)


class Fault(Exception):
    """What is wrong with a block, and on which of its lines, counted from 0."""

    def __init__(self, line: int | np.integer, message: str, advice: str = "") -> None:
        super().__init__(message)
        self.line, self.advice = int(line), advice


@dataclasses.dataclass(frozen=True)
class Block:
    """Some UTF-8 text of the file `name`, from its line number `line` on.

    Attributes:
      last: Whether the file ends here. If so, `data` ends with a newline.
      memory: What earlier blocks of the file have settled, such as its columns.
    """

    data: bytes
    name: str
    line: int = 1
    last: bool = True
    memory: dict[str, Any] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def codes(self) -> np.ndarray:
        """The bytes as an array."""
        return np.frombuffer(self.data, np.uint8)

    @functools.cached_property
    def newlines(self) -> np.ndarray:
        """Where each line ends."""
        return np.flatnonzero(self.codes == NEWLINE)

    def holding(self, data: bytes) -> "Block":
        """Other text at the same place."""
        return dataclasses.replace(self, data=data)

    def whole_lines(self) -> "Block":
        """The block without a last line that has yet to end."""
        return self.holding(self.data[: self.data.rfind(b"\n") + 1])

    def line_of(self, offsets: Any) -> Any:
        """The lines, counted from 0, on which some bytes stand."""
        return np.searchsorted(self.newlines, offsets)

    def places(self, lines: np.ndarray) -> list[str]:
        """`file:line` for lines counted from 0."""
        return [f"{self.name}:{line}" for line in (lines + self.line).tolist()]

    def tokens(self) -> tuple[np.ndarray, np.ndarray]:
        """The starts and ends of what lies between ASCII white space."""
        edges = np.flatnonzero(np.diff(is_space(self.codes), prepend=True, append=True))
        return edges[::2], edges[1::2]

    def strings(
        self, starts: np.ndarray, ends: np.ndarray, edit: Callable[[str], str] = str
    ) -> Strings:
        """The strings `edit(data[start:end])`, for each start and end.

        Most are short and recur, and decoding each would double the time of reading.
        So those of up to eight bytes are first compared as 64-bit integers.
        """
        lengths, padded = ends - starts, self.data + bytes(8)
        keys = np.ndarray(len(self.data) + 1, "<u8", padded, strides=1)[starts]
        keys &= _FIRST_BYTES.take(lengths, mode="clip")
        # Longer ones get keys of their own: no text begins with a zero byte.
        long = np.flatnonzero(lengths > 8)
        keys[long] = (long + 1) << 8
        distinct, ids = np.unique(keys, return_inverse=True)
        example = np.empty(len(distinct), int)
        example[ids] = np.arange(len(ids))
        pieces = map(slice, starts[example].tolist(), ends[example].tolist())
        text = b"\0".join([*map(padded.__getitem__, pieces), b""]).decode()
        return columns.intern(edit(text).split("\0")[:-1]).take(ids)


Format = Callable[[Block], tuple[Columns, int]]


def read(
    chunks: Iterable[bytes], name: str, parse: Format, max_tokens: int | None = None
) -> Iterator[Columns]:
    """Yields every sentence before the first fault, in blocks, and then raises it.

    With `max_tokens`, a sentence far past that limit is refused before it has ended.
    """
    block, tried = Block(b"", name), 0
    pending = bytearray()
    for chunk in itertools.chain(chunks, [None]):
        last = chunk is None
        if last and pending[-1:] not in (b"", b"\n"):
            pending += b"\n"
        pending += chunk or b""
        # Waiting for a long sentence's text to double keeps the time linear.
        if not pending or (not last and LARGE < len(pending) < 2 * tried):
            continue
        block = dataclasses.replace(block, data=bytes(pending), last=last)
        used = yield from _until_fault(parse, block)
        done = np.count_nonzero(block.codes[:used] == NEWLINE)
        block = dataclasses.replace(block, line=block.line + int(done))
        del pending[:used]
        tried = len(pending)
        if max_tokens and tried > max(LARGE, max_tokens * _BYTES_PER_TOKEN):
            raise InputError(
                f"{name}:{block.line}: no end to this sentence in {tried >> 20} MB, "
                f"far past the limit of {max_tokens} tokens; close it, or split it "
                "(--format=prose does, at full stops)"
            )


def is_space(codes: np.ndarray) -> np.ndarray:
    """Which bytes are ASCII white space."""
    return (codes == 32) | (codes - np.uint8(9) < 5)


def is_any(codes: np.ndarray, values: bytes) -> np.ndarray:
    """Which bytes are among a few values."""
    return functools.reduce(np.logical_or, (codes == value for value in values))


def refuse(wrong: np.ndarray, lines: Any, message: str | Callable[[int], str]) -> None:
    """Raises a `Fault` for the first item that is `wrong`, at its entry of `lines`."""
    if wrong.any():
        first = int(wrong.argmax())
        text = message if isinstance(message, str) else message(first)
        raise Fault(lines(first) if callable(lines) else lines[first], text)


def _until_fault(parse: Format, block: Block) -> Generator[Columns, None, int]:
    try:
        sentences, used = parse(block)
    except Fault as fault:
        if fault.line:  # The lines before may hold sentences, or an earlier fault.
            before = block.data[: block.newlines[fault.line - 1] + 1]
            yield from _until_fault(
                parse, dataclasses.replace(block, data=before, last=False)
            )
        cause = f"{block.name}:{block.line + fault.line}: {fault}"
        error = WrongFormat(cause, fault.advice) if fault.advice else InputError(cause)
        raise error from None
    if len(sentences):
        yield sentences
    return used
