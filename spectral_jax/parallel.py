"""Using every core of a CPU: one batch on each, not all of them on one batch.

A chart is thousands of small steps. XLA spreads each step over its threads, and the
handovers cost as much as the work; whole batches side by side scale almost perfectly.
"""

import collections
import concurrent.futures
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import jax

Item = TypeVar("Item")
Result = TypeVar("Result")

_ONE_THREAD = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_enable_concurrency_optimized_scheduler": False,
}
_MOST_THREADS = 8
"""Each holds one batch's chart, so this bounds memory on a machine with many cores."""


def jit(function: Callable, **options: Any) -> Callable:
    """`jax.jit` for a function given to `imap`. It cannot go inside another `jit`."""
    return jax.jit(function, compiler_options=_ONE_THREAD, **options)


def imap(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, in order, with each call finished on a thread of its own."""
    threads = min(_MOST_THREADS, _cores())
    pool = concurrent.futures.ThreadPoolExecutor(threads)
    pending: collections.deque[concurrent.futures.Future] = collections.deque()
    try:
        for item in items:
            pending.append(
                pool.submit(lambda x: jax.block_until_ready(function(x)), item)
            )
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C need not wait.


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
