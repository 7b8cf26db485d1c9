"""One fit on all cores, local devices and `jax.distributed` hosts.

Moments and expected counts are sums over batches. Whole batches go to the devices in
turn, so no kernel needs to know of them. Every host runs the same program and gets the
same result.
"""

import contextlib
import functools
import hashlib
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from spectral_jax import batching, parallel
from spectral_jax.errors import InputError

Item = TypeVar("Item")
Tree = TypeVar("Tree")

_ROUND = 64
"""Items for each host between two exchanges, which bounds the results held at once."""


def total(function: Callable[[Item], Tree], items: Sequence[Item]) -> Tree:
    """The sum of `function` over one or more items, as NumPy arrays of float64.

    A CPU adds in float64, which keeps small counts among large ones. An accelerator
    adds in the results' own type, and sends the host just the sum.

    >>> float(total(jax.numpy.square, [1, 2, 3]))
    14.0
    """
    results = _on_local_devices(function, _own(items))
    if batching.on_accelerator():
        add = functools.partial(jax.tree.map, operator.add)
        results = iter([functools.reduce(add, results)])
    sums = jax.tree.map(lambda first: np.array(first, float), next(results))
    for result in results:
        jax.tree.map(lambda a, x: np.add(a, x, out=a), sums, result)
    if jax.process_count() == 1:
        return sums
    by_host = _all_gather(sums)[: len(items)]
    return jax.tree.map(lambda *each: np.asarray(sum(each)), *by_host)


def imap(function: Callable[[Item], Tree], items: Sequence[Item]) -> Iterator[Tree]:
    """The results of `function` in order, from all devices and hosts, on every host.

    Results must be pytrees of one structure and of the same types, and the arrays that
    `function` uses must not be committed to a device of their own.

    >>> [int(square) for square in imap(jax.numpy.square, [1, 2, 3])]
    [1, 4, 9]
    """
    hosts = jax.process_count()
    if hosts == 1:
        yield from _on_local_devices(function, items)
        return
    for first in range(0, len(items), hosts * _ROUND):
        some = items[first : first + hosts * _ROUND]
        results = list(_on_local_devices(function, _own(some)))
        results += results[:1] * (-(-len(some) // hosts) - len(results))
        gathered = itertools.chain.from_iterable(map(_all_gather, results))
        yield from itertools.islice(gathered, len(some))


def mesh() -> jax.sharding.Mesh:
    """All hosts' devices along the axis `rows`, or just `jax.default_device`'s."""
    chosen = jax.default_device.value
    found = [chosen] if isinstance(chosen, jax.Device) else jax.devices(chosen)
    return jax.sharding.Mesh(found, ("rows",))


@contextlib.contextmanager
def float64_on_cpu() -> Iterator[None]:
    """A context in which JAX computes in float64, on the CPU since a TPU has none."""
    with jax.enable_x64(True), jax.default_device("cpu"):
        yield


def from_first_host(array: np.ndarray) -> np.ndarray:
    """Host 0's array. Eigenvectors, for one, may differ in sign from host to host."""
    return array if jax.process_count() == 1 else _all_gather(array)[0]


def check_same(description: str, content: bytes) -> None:
    """Raises `InputError` on every host unless all of them have the same `content`."""
    digests = _all_gather(np.frombuffer(hashlib.sha256(content).digest(), np.uint8))
    for host, digest in enumerate(digests):
        if not np.array_equal(digest, digests[0]):
            raise InputError(f"processes 0 and {host} differ in {description}")


def _own(items: Sequence[Item]) -> Sequence[Item]:
    """This host's items. One that gets none repeats the first, to learn the shapes."""
    return items[jax.process_index() :: jax.process_count()] or items[:1]


def _on_local_devices(
    function: Callable[[Item], Tree], items: Sequence[Item]
) -> Iterator[Tree]:
    if jax.local_device_count() == 1:
        return parallel.imap(function, items)

    def on_device(task: tuple[Item, Any]) -> Tree:
        with jax.default_device(task[1]):
            return function(task[0])

    return parallel.imap(on_device, zip(items, itertools.cycle(jax.local_devices())))


def _all_gather(tree: Tree) -> list[Tree]:
    """Each host's pytree. Their leaves may differ in size."""

    def gather(leaf: Any) -> list[Any]:
        own = np.asarray(leaf)
        shapes = multihost_utils.process_allgather(np.array([1, *own.shape], np.int32))
        sizes = shapes.prod(1) * own.itemsize
        # As bytes, float64 is neither rounded nor seen by a device that lacks it.
        raw = np.pad(own.ravel().view(np.uint8), (0, max(1, *sizes) - own.nbytes))
        rows = zip(multihost_utils.process_allgather(raw), sizes, shapes[:, 1:])
        found = [row[:size].view(own.dtype).reshape(shape) for row, size, shape in rows]
        return jax.device_put(found) if isinstance(leaf, jax.Array) else found

    leaves, structure = jax.tree.flatten(tree)
    gathered = list(map(gather, leaves))
    return [
        jax.tree.unflatten(structure, [each[host] for each in gathered])
        for host in range(jax.process_count())
    ]
