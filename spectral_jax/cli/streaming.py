"""Working through input of any size, whether it comes in a flood or a trickle."""

import queue
import threading
from collections.abc import Iterable, Iterator

from spectral_jax import columns
from spectral_jax.columns import Columns

_CHUNK = 4096
_PAUSE = 0.5
"""Seconds without input after which what has come so far is handed on."""


def chunks(blocks: Iterable[Columns]) -> Iterator[Columns]:
    """Yields the sentences in chunks of one size, while a thread reads the next block.

    Bad input ends it before the first chunk, or else after every sentence before it.
    """
    waiting: queue.Queue[Columns | Exception | None] = queue.Queue(1)

    def read() -> None:
        try:
            for block in blocks:
                waiting.put(block)
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=read, daemon=True).start()
    held: list[Columns] = []
    size, begun = 0, False
    while True:
        try:
            item = waiting.get(timeout=_PAUSE if size else None)
            if not isinstance(item, Columns):
                break
            held.append(item)
            size += len(item)
            ready = size - size % _CHUNK
        except queue.Empty:
            ready = size
        if ready:
            sentences = columns.concatenate(held)
            for start in range(0, ready, _CHUNK):
                yield sentences[start : start + _CHUNK].compact()
            held, size, begun = [sentences[ready:].compact()], size - ready, True
    if size and (begun or item is None):
        yield columns.concatenate(held)
    if item:
        raise item
