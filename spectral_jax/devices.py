"""The executor: one fit on all cores and local devices, and on `jax.distributed` hosts.

Moments and expected counts are sums over batches. Whole batches are dealt out to the
devices of a mesh, so no kernel needs to know of it; collectives bring the results
together. Every host runs the same program and gets the same result.
"""

import functools
import hashlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import jax
import numpy as np

from spectral_jax import parallel
from spectral_jax.errors import InputError

Item = TypeVar("Item")
Tree = TypeVar("Tree")

_ROUND = 64
"""Items for each host between two exchanges, which bounds the results held at once."""


def total(function: Callable[[Item], Tree], items: Sequence[Item]) -> Tree:
    """The sum of `function` over one or more items, as NumPy arrays of float64.

    Double precision keeps small counts among large ones, and makes the sum all but
    independent of how many devices there are.

    >>> float(total(jax.numpy.square, [1, 2, 3]))
    14.0
    """
    own, count = _dealt(items), jax.local_device_count()
    sums: list[Any] = []
    for i, result in enumerate(_on_local_devices(function, own)):
        if i < count:
            sums.append(jax.tree.map(lambda x: np.array(x, float), result))
        else:
            jax.tree.map(lambda a, x: np.add(a, x, out=a), sums[i % count], result)
    if jax.device_count() == 1:
        return sums[0]
    idle = jax.tree.map(np.zeros_like, sums[0])
    used = sums if jax.process_index() < len(items) else []
    shards = itertools.islice(itertools.chain(used, itertools.repeat(idle)), count)
    return jax.tree.map(lambda *each: _all_reduce(np.stack(each)), *shards)


def imap(function: Callable[[Item], Tree], items: Sequence[Item]) -> Iterator[Tree]:
    """`parallel.imap` on all devices and hosts; each host gets every result, in order.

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
        results = list(_on_local_devices(function, _dealt(some)))
        results += results[:1] * (-(-len(some) // hosts) - len(results))
        gathered = (
            each for mine in results for each in _all_gather(mine, range(hosts))
        )
        yield from itertools.islice(gathered, len(some))


def from_first_host(array: np.ndarray) -> np.ndarray:
    """Host 0's array. Eigenvectors, for one, may differ in sign from host to host."""
    return array if jax.process_count() == 1 else _all_gather(array, (0,))[0]


def check_same(description: str, content: bytes) -> None:
    """Raises `InputError` on every host unless all of them have the same `content`."""
    digests = _by_host(np.frombuffer(hashlib.sha256(content).digest(), np.uint8))
    for host, digest in enumerate(digests):
        if not np.array_equal(digest, digests[0]):
            raise InputError(f"processes 0 and {host} differ in {description}")


def _dealt(items: Sequence[Item]) -> Sequence[Item]:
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


def _all_reduce(shards: np.ndarray) -> np.ndarray:
    """The sum over all hosts of `shards`, which has a row for each local device."""
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("devices",))
    with jax.enable_x64(True):
        sharded = jax.make_array_from_process_local_data(
            jax.NamedSharding(mesh, jax.P("devices")), shards
        )
        return np.array(_summing(mesh)(sharded).addressable_data(0))


@functools.cache
def _summing(mesh: jax.sharding.Mesh) -> Callable:
    def add(shard: jax.Array) -> jax.Array:
        return jax.lax.psum(shard[0], "devices")

    return jax.jit(
        jax.shard_map(add, mesh=mesh, in_specs=jax.P("devices"), out_specs=jax.P())
    )


def _by_host(array: np.ndarray) -> np.ndarray:
    from jax.experimental import multihost_utils

    with jax.enable_x64(True):
        return multihost_utils.process_allgather(array)


def _all_gather(tree: Tree, hosts: Sequence[int]) -> list[Tree]:
    """The pytree of each of `hosts`. Their leaves may differ in size."""

    def gather(leaf: Any) -> list[Any]:
        shapes = _by_host(np.array([1, *np.shape(leaf)]))
        flat = np.ravel(leaf)
        rows = _by_host(np.pad(flat, (0, max(1, *shapes.prod(1)) - len(flat))))
        found = [rows[i, : shapes[i].prod()].reshape(shapes[i, 1:]) for i in hosts]
        return jax.device_put(found) if isinstance(leaf, jax.Array) else found

    leaves, structure = jax.tree.flatten(tree)
    gathered = list(map(gather, leaves))
    return [
        jax.tree.unflatten(structure, [each[i] for each in gathered])
        for i in range(len(hosts))
    ]
