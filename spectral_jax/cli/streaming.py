"""Working through input of any size, whether it comes in a flood or a trickle."""

import queue
import threading
from collections.abc import Iterable, Iterator

from spectral_jax.sentence import Sentence

_CHUNK = 4096
_PAUSE = 0.5
"""Seconds without input after which what has come so far is handed on."""


def chunks(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    """Yields the sentences in lists, while a thread reads at most one list ahead.

    Bad input ends it before the first list, or else after every sentence before it.
    """
    waiting: queue.Queue[Sentence | Exception | None] = queue.Queue(_CHUNK)

    def read() -> None:
        try:
            for sentence in sentences:
                waiting.put(sentence)
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=read, daemon=True).start()
    chunk: list[Sentence] = []
    begun = False
    while True:
        try:
            item = waiting.get(timeout=_PAUSE if chunk else None)
            if not isinstance(item, Sentence):
                break
            chunk.append(item)
            if len(chunk) < _CHUNK:
                continue
        except queue.Empty:
            pass
        yield chunk
        chunk, begun = [], True
    if chunk and (begun or item is None):
        yield chunk
    if item:
        raise item
