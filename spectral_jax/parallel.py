"""Using every core of a CPU: one batch on each, not all of them on one batch.

A chart is thousands of steps, each too small to share among threads; whole batches side
by side scale almost perfectly.
"""

import collections
import concurrent.futures
import os
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import jax
import jax.extend.core

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8
"""Each holds one batch's chart, so this bounds memory on a machine with many cores."""

with jax.core.eval_context():
    _UNTRACED = jax.extend.core.get_opaque_trace_state()

jit = jax.jit


def imap(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The results of `function` in order, each computed on a thread of its own."""
    if jax.extend.core.get_opaque_trace_state() != _UNTRACED:
        yield from map(function, items)  # A trace belongs to its thread.
        return
    workers = max(_threads(), jax.local_device_count())
    pool = concurrent.futures.ThreadPoolExecutor(workers)
    pending: collections.deque[concurrent.futures.Future] = collections.deque()
    x64, device = jax.enable_x64.value, jax.default_device.value

    def finish(item: Item) -> Result:
        with jax.enable_x64(x64), jax.default_device(device):  # The caller's settings.
            return jax.block_until_ready(function(item))

    try:
        for item in items:
            pending.append(pool.submit(finish, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C need not wait.


def _threads() -> int:
    """How many batches a CPU works on at once."""
    if hasattr(os, "sched_getaffinity"):
        return min(_MOST_THREADS, len(os.sched_getaffinity(0)))
    return min(_MOST_THREADS, os.cpu_count() or 1)
