"""The model families of Hsu, Kakade and Liang (2012), section 3.

Each is a restriction of one of three processes: a chain, a constituency tree or a
dependency tree. Sentence length is given, and the topology is uniform.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from spectral_jax.errors import InputError
from spectral_jax.identifiability import inside, sampling, simplices
from spectral_jax.identifiability.simplices import Params, Shapes, Traced


@dataclasses.dataclass(frozen=True)
class Family:
    """A set of distributions over the sentences of each length.

    Attributes:
      name: For messages.
      shapes: `(states, words) -> Shapes`.
      inside: `(params, probes[n, words], length) -> E[prod_i probes[i, x_i]]`, a pure
        JAX function that ignores the rows from `length` on.
      sampler: `(params, rng, count, length) -> sentences[count, length]`, if any.
    """

    name: str
    shapes: Callable[[int, int], Shapes]
    inside: Callable[[Any, Any, Any], Any]
    sampler: Callable[[Params, np.random.Generator, int, int], np.ndarray] | None = None

    @property
    def has_states(self) -> bool:
        """Whether the number of latent states makes any difference."""
        return self.shapes(2, 2) != self.shapes(3, 2)


def stationary(
    transitions: Float[np.ndarray | Array, "v v"],
) -> Float[np.ndarray | Array, " v"]:
    """The distribution with `pi = transitions @ pi`.

    >>> stationary(np.array([[0.9, 0.3], [0.1, 0.7]]))
    array([0.75, 0.25])
    """
    xp, v = transitions.__array_namespace__(), len(transitions)
    return xp.linalg.solve(xp.eye(v) - transitions + 1, xp.ones(v))


def _independent(left: Any, right: Any) -> Any:
    return left[:, None, :] * right[None, :, :]


def _restriction(
    name: str,
    process: tuple[Callable, Callable],
    shapes: Callable[[int, int], Shapes],
    expand: Callable[[Any], tuple],
) -> Family:
    """The family whose parameters `expand` into the arguments of a process."""

    def expectation(
        params: Traced, probes: Float[Array, "n v"], length: Int[Array, ""] | int
    ) -> Float[Array, ""]:
        tables = map(jnp.asarray, expand(jax.tree.map(jnp.asarray, params)))
        return process[0](*tables, probes, jnp.asarray(length))

    def sampler(
        params: Params, rng: np.random.Generator, count: int, length: int
    ) -> np.ndarray:
        pi, *tables = map(np.asarray, expand(params))
        # Solving for a stationary distribution can turn 0 into -1e-17.
        return process[1](rng, rng.choice(len(pi), count, p=abs(pi)), length, *tables)

    return Family(name, shapes, expectation, sampler)


_CHAIN = inside.chain, sampling.chain
_CONSTITUENCY = inside.constituency, sampling.constituency
_DEPENDENCY = inside.dependency, sampling.dependency

FAMILIES = {
    family.name: family
    for family in [
        _restriction(
            "latent-class",
            _CHAIN,
            lambda m, v: {"pi": (m,), "O": (v, m)},
            lambda p: (p["pi"], np.eye(len(p["pi"])), p["O"]),
        ),
        _restriction(
            "hmm",
            _CHAIN,
            lambda m, v: {"pi": (m,), "T": (m, m), "O": (v, m)},
            lambda p: (p["pi"], p["T"], p["O"]),
        ),
        _restriction(
            "pcfg",
            _CONSTITUENCY,
            lambda m, v: {"pi": (m,), "B": (m * m, m), "O": (v, m)},
            lambda p: (p["pi"], p["B"].reshape(3 * p["pi"].shape), p["O"]),
        ),
        _restriction(
            "pcfg-i",
            _CONSTITUENCY,
            lambda m, v: {"pi": (m,), "T_left": (m, m), "T_right": (m, m), "O": (v, m)},
            lambda p: (p["pi"], _independent(p["T_left"], p["T_right"]), p["O"]),
        ),
        _restriction(
            "pcfg-ie",
            _CONSTITUENCY,
            lambda m, v: {"pi": (m,), "T": (m, m), "O": (v, m)},
            lambda p: (p["pi"], _independent(p["T"], p["T"]), p["O"]),
        ),
        _restriction(
            "dep-i",
            _DEPENDENCY,
            lambda m, v: {"pi": (v,), "A_left": (v, v), "A_right": (v, v)},
            lambda p: (p["pi"], [p["A_left"], p["A_right"]]),
        ),
        _restriction(
            "dep-ie",
            _DEPENDENCY,
            lambda m, v: {"pi": (v,), "A": (v, v)},
            lambda p: (p["pi"], [p["A"], p["A"]]),
        ),
        _restriction(
            "dep-ies",
            _DEPENDENCY,
            lambda m, v: {"A": (v, v)},
            lambda p: (stationary(p["A"]), [p["A"], p["A"]]),
        ),
    ]
}


def named(family: str | Family) -> Family:
    """The family of that name, or a user's own `Family` as it is."""
    if isinstance(family, Family):
        return family
    if family not in FAMILIES:
        raise InputError(f"no family {family!r}; choose from {', '.join(FAMILIES)}")
    return FAMILIES[family]


def vocabulary_size(family: Family, params: Params) -> int:
    """The number of word types of `params`, once they are seen to fit `family`."""
    shapes = simplices.shapes_of(params)
    sizes = sorted({1, *(size for shape in shapes.values() for size in shape)})
    fitting = [v for m in sizes for v in sizes if family.shapes(m, v) == shapes]
    if not fitting:
        raise InputError(
            f"the shapes {shapes} are not those of {family.name}, which with 2 states "
            f"and 3 words are {family.shapes(2, 3)}"
        )
    for name, table in params.items():
        if not (table.min() >= -1e-12 and np.allclose(table.sum(0), 1)):
            raise InputError(f"each column of {name} must be a distribution")
    return fitting[0]


def sample(
    family: str | Family,
    params: Params,
    rng: np.random.Generator,
    count: int,
    length: int,
) -> Int[np.ndarray, "count length"]:
    """Random sentences of one length, as rows of word numbers.

    >>> swap = {"A": np.array([[0.0, 1.0], [1.0, 0.0]])}
    >>> sample("dep-ies", swap, np.random.default_rng(0), 3, 2).sum(axis=1)
    array([1, 1, 1])
    """
    family = named(family)
    if family.sampler is None:
        raise InputError(f"{family.name} has no sampler")
    if count < 0 or length < 1:
        raise InputError(f"cannot sample {count} sentences of {length} words")
    vocabulary_size(family, params)
    return family.sampler(params, rng, count, length)
