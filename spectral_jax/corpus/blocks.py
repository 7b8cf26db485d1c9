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
from spectral_jax.columns import Columns, Strings, ragged
from spectral_jax.errors import InputError

NEWLINE, TAB = b"\n\t"

LARGE = 1 << 20
_BYTES_PER_TOKEN = 4096
"""More than a token takes with all its annotation, in any format."""
_MULTIPLIERS = np.uint64(0x9E3779B97F4A7C15) ** np.arange(1, 9, dtype=np.uint64)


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
        """The offset of each line's end."""
        return np.flatnonzero(self.codes == NEWLINE)

    def holding(self, data: bytes) -> "Block":
        """A block of other text, at the same place in the file."""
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

        Most pieces recur, so a hash table finds the repeats, and few are decoded. With
        `np.unique` in its place `evaluate` takes 11% longer, and with a `dict` 40%.
        """
        n, lengths = len(starts), ends - starts
        width = 8 * min(8, 1 + int(3 * lengths.sum() // (8 * n + 1)))
        # Each piece as a row of 64-bit integers, with zeros after its end.
        padded = self.data + bytes(width)
        windows = np.ndarray(len(self.data) + 1, f"V{width}", padded, strides=(1,))
        rows = windows[starts].view(np.uint64).reshape(n, width // 8)
        rows &= _masks(width).take(lengths, axis=0, mode="clip")
        # The last piece to claim a slot holds it, and is the twin of all who claim it.
        bits = n.bit_length() + 1
        slots = rows @ _MULTIPLIERS[: width // 8]
        slots = (slots >> np.uint64(64 - bits)).view(np.int64)
        index, holders = np.arange(n), np.empty(1 << bits, np.intp)
        holders[slots] = index
        twins = holders[slots]
        # No text holds a zero byte, so equal rows that end in one are equal pieces.
        alone = (lengths >= width) | (twins == index)
        for column in (rows != rows.take(twins, axis=0)).T:
            alone |= column
        # The pieces that stand for themselves are decoded at once, parted by zeros.
        own = np.flatnonzero(alone)
        sizes = lengths[own] + 1
        bounds = ragged.offsets_of(sizes)
        at = np.repeat(starts[own] - bounds[:-1], sizes) + np.arange(bounds[-1])
        at[bounds[1:] - 1] = -1
        text = np.frombuffer(padded, np.uint8)[at].tobytes().decode()
        found = columns.intern(edit(text).split("\0")[:-1])
        ids = np.empty(n, np.int32)
        ids[own], twins[own] = found.ids, own
        return Strings(ids[twins], found.table)


Format = Callable[[Block], tuple[Columns, int]]


def read(
    chunks: Iterable[bytes],
    name: str,
    parse: Format,
    max_tokens: int | None = None,
    advice: str = "split it",
) -> Iterator[Columns]:
    """Yields every sentence before the first fault, in blocks, and then raises it.

    With `max_tokens`, a sentence far past that limit is refused before it has ended.
    """
    # Once it has freed an array this large, glibc's malloc keeps each block's scratch
    # memory for the next. Without that, `evaluate` takes a sixth longer.
    np.empty(16 * LARGE, np.uint8)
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
                f"far past the limit of {max_tokens} tokens; close it, or {advice}"
            )


def is_space(codes: np.ndarray) -> np.ndarray:
    """Which bytes are ASCII white space."""
    return (codes == 32) | (codes - np.uint8(9) < 5)


def refuse(wrong: np.ndarray, lines: Any, message: str | Callable[[int], str]) -> None:
    """Raises a `Fault` for the first item that is `wrong`, at its entry of `lines`."""
    if wrong.any():
        first = int(wrong.argmax())
        text = message if isinstance(message, str) else message(first)
        raise Fault(lines(first) if callable(lines) else lines[first], text)


@functools.cache
def _masks(width: int) -> np.ndarray:
    """Bit masks, of which row `n` keeps the first `n` of `width` bytes."""
    return (np.tri(width + 1, width, -1, np.uint8) * np.uint8(255)).view(np.uint64)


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
