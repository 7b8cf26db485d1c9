"""Local identifiability from the rank of a Jacobian (section 4.2).

Moments are rational in the parameters, so their Jacobian has the same rank almost
everywhere, and nowhere a larger one. Full rank means that only finitely many parameter
settings share the moments of a typical one.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.flatten_util
import numpy as np

from spectral_jax import devices
from spectral_jax.errors import InputError
from spectral_jax.identifiability import (
    expectations,
    families,
    limits,
    observations,
    simplices,
)
from spectral_jax.identifiability.families import Family
from spectral_jax.identifiability.observations import View
from spectral_jax.identifiability.simplices import Params, Shapes

TOLERANCE = 1e-12
"""Singular values below this share of the Jacobian's scale are rounding error."""

CLEAR_GAP = 1e4
"""The least gap in the singular values that makes a verdict clear."""

_DRAWS = 3
# Uniform draws give nearly singular tables, whose products drown in rounding error.
_PEAK = 0.7


class Verdict(NamedTuple):
    """What the Jacobian says at the best of a few random points.

    Attributes:
      rank: The number of directions in which the moments change.
      singular_values: One per free parameter, as shares of the Jacobian's scale.
      point: The parameters at which the Jacobian was taken.
      directions: Orthonormal changes to `point` that leave the moments unchanged to
        first order; there are `deficiency` of them.
    """

    rank: int
    singular_values: np.ndarray
    point: Params
    directions: list[Params]

    @property
    def parameters(self) -> int:
        """The number of free parameters."""
        return len(self.singular_values)

    @property
    def deficiency(self) -> int:
        """The number of directions that the moments cannot see."""
        return self.parameters - self.rank

    @property
    def identifiable(self) -> bool:
        """Whether the model is locally identifiable almost everywhere."""
        return self.deficiency == 0

    @property
    def gap(self) -> float:
        """The last singular value kept, over the first dropped or rounding error."""
        padded = [1.0, *self.singular_values, 0.0]
        return float(padded[self.rank] / max(padded[self.rank + 1], math.ulp(1.0)))

    @property
    def clear(self) -> bool:
        """Whether the gap is too wide for rounding to have decided the rank."""
        return self.gap >= CLEAR_GAP

    @property
    def unidentified(self) -> dict[str, float]:
        """How many of the unseen directions lie in each table; sums to `deficiency`."""
        return {
            name: float(sum((each[name] ** 2).sum() for each in self.directions))
            for name in self.point
        }


def check(shapes: Shapes, moments: Callable[[Any], Any], seed: int = 0) -> Verdict:
    """The verdict on any model: `moments` maps tables of these shapes to a pytree.

    Each table sums to 1 along its first axis. `moments` runs under `jit` in float64.

    >>> coins = {"first": (2,), "second": (2,)}
    >>> check(coins, lambda p: p["first"][0] * p["second"][0]).deficiency
    1
    """
    _check_size(shapes)

    def flat(params: Any) -> jax.Array:
        outputs = [jax.numpy.asarray(x) for x in jax.tree.leaves(moments(params))]
        if {each.dtype.name for each in outputs} != {"float64"}:
            raise InputError(
                "the moment function must return float64 arrays; remove any cast, "
                "since lower precision cannot tell a small singular value from zero"
            )
        size = sum(each.size for each in outputs) * sum(map(math.prod, shapes.values()))
        limits.check(size, "entries of the Jacobian", "moments")
        return jax.flatten_util.ravel_pytree(outputs)[0]

    differentiate = jax.jit(lambda params: (flat(params), jax.jacfwd(flat)(params)))

    def rows(params: Params, _: np.random.Generator) -> Iterator[tuple]:
        value, jacobian = differentiate(params)
        yield np.asarray(value), simplices.flatten(jacobian, shapes)

    with devices.float64_on_cpu():
        return _best_verdict(shapes, rows, seed)


def identify(
    family: str | Family,
    observe: str | Sequence[str] = "all",
    length: int | Sequence[int] = 4,
    *,
    states: int = 3,
    words: int = 4,
    eta: Sequence[float] | np.ndarray | None = None,
    seed: int = 0,
    pad_to: int = 0,
) -> Verdict:
    """The verdict on a family under observation functions, pooled over lengths.

    Calls with the same `pad_to` share one compilation for all lengths up to it.

    >>> identify("hmm", "first-pair", 5).deficiency
    6
    """
    family, views = families.named(family), observations.views(observe, length)
    if eta is not None and all(view.sliced is None for view in views):
        raise InputError("eta has no effect unless a sliced triple is observed")
    width = max(pad_to, *(view.length for view in views))
    check_work(family, views, states, words, width)
    shapes = family.shapes(states, words)
    enough = _most_rows(shapes)
    probes = observations.probe_table(words, eta)

    def sketch(view: View, params: Params, rng: np.random.Generator) -> Iterator[tuple]:
        """Rows for a table too large to list: its products with random vectors.

        Such products span the table's entries, so with more of them than parameters
        the Jacobian keeps its null space with probability 1.
        """
        # The codes count from the end of the table, so they keep their meaning.
        vectors = np.vstack([rng.dirichlet(np.full(words, 0.1), enough), probes])
        chosen = rng.integers(enough, size=(enough, len(view.positions)))
        patterns = observations.fill(view, chosen, width)
        for value, slopes in expectations.gradients(family, params, patterns, vectors):
            norms = np.linalg.norm(slopes, axis=1) * math.sqrt(enough)
            norms[norms == 0] = 1
            yield value / norms, slopes / norms[:, None]

    def rows(params: Params, rng: np.random.Generator) -> Iterator[tuple]:
        listed = [np.zeros((0, width), int)]
        for view in views:
            if words ** len(view.positions) <= enough:
                listed.append(observations.cells(view, words, width))
            else:
                yield from sketch(view, params, rng)
        yield from expectations.gradients(family, params, np.vstack(listed), probes)

    return _best_verdict(shapes, rows, seed)


def check_work(
    family: Family, views: Sequence[View], states: int, words: int, width: int
) -> None:
    """Raises `InputError` if a case is too small or too large."""
    if states < 1 or words < 2:
        raise InputError(
            f"a model needs at least 1 state and 2 words, got {states} and {words}"
        )
    shapes = family.shapes(states, words)
    _check_size(shapes)
    count = sum(min(words ** len(view.positions), _most_rows(shapes)) for view in views)
    each = 10 * expectations.chart_size(shapes, width)
    work = count * (each + simplices.dimension(shapes) ** 2)
    limits.check(work, "operations for one Jacobian", "words, states or positions")


def _most_rows(shapes: Shapes) -> int:
    """The size past which a table of moments is sketched."""
    return max(1024, 4 * simplices.dimension(shapes))


def _check_size(shapes: Shapes) -> None:
    if not all(shapes.values()) or min(map(min, shapes.values()), default=0) < 1:
        raise InputError(f"every table needs axes of positive size, got {shapes}")
    if not (free := simplices.dimension(shapes)):
        raise InputError("the model has no free parameters")
    limits.check(free, "free parameters to check", "words or states")


def _best_verdict(
    shapes: Shapes,
    rows: Callable[[Params, np.random.Generator], Iterable[tuple]],
    seed: int,
) -> Verdict:
    """The verdict of highest rank, since an unlucky point can only lower it."""
    rng, verdicts = np.random.default_rng(seed), []
    for _ in range(_DRAWS):
        point = simplices.draw(rng, shapes, _PEAK)
        verdicts.append(_verdict(point, rows(point, rng)))
        if verdicts[-1].identifiable and verdicts[-1].clear:
            break
    return max(verdicts, key=lambda verdict: (verdict.rank, verdict.gap))


def _verdict(point: Params, batches: Iterable[tuple]) -> Verdict:
    shapes = simplices.shapes_of(point)
    tangents = simplices.tangents(shapes)
    # The R of a QR factorisation has the singular values of all the rows so far.
    triangle, squares = np.zeros((len(tangents), len(tangents))), 0.0
    for value, jacobian in batches:
        if not (np.isfinite(value).all() and np.isfinite(jacobian).all()):
            raise InputError("the moments or their derivatives are not finite")
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, jacobian]), mode="r"))
        squares += value @ value
    _, singular_values, right = np.linalg.svd(triangle @ tangents, full_matrices=False)
    # Constant moments leave only rounding error, which must not set the scale.
    singular_values /= max(singular_values[0], math.sqrt(squares)) or 1
    rank = int((singular_values > TOLERANCE).sum())
    unseen = right[rank:] @ tangents.T
    directions = [simplices.unflatten(each, shapes) for each in unseen]
    return Verdict(rank, singular_values, point, directions)
