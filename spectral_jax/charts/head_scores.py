"""The scores of trees with heads, which `dependencies` and `headed` share."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from spectral_jax.charts import schedules, semirings, widths
from spectral_jax.charts.backtracking import Item
from spectral_jax.charts.distributions import Distribution, Recurrence

LEFT, RIGHT = 0, 1

ARC_LEFT, ARC_RIGHT, SEALED_LEFT, SEALED_RIGHT, OPEN_LEFT, OPEN_RIGHT = range(6)
"""The kinds of item in Eisner's chart, in the order of `dependencies.Chart`."""


class Scores(NamedTuple):
    """Log weights of a tree's parts, or their marginals. `None` scores 0 throughout.

    Attributes:
      arcs: `[sentence, head, dependent]`.
      roots: Each word as the root.
      stop: `[sentence, head, side, 1 if it has a dependent there]`: taking no more.
      go: Likewise, for taking another.
      spans: `[sentence, start, width - 1]`. Here they score each sealed half of two
        or more words, since a cubic chart never sees both ends of a subtree; in
        `headed` they score phrases.
    """

    arcs: Float[Array, "*b n n"]
    roots: Float[Array, "*b n"]
    stop: Float[Array, "*b n 2 2"] | None = None
    go: Float[Array, "*b n 2 2"] | None = None
    spans: Float[Array, "*b n n"] | None = None


def with_zeros(scores: Scores) -> list[Array]:
    """One sentence's five arrays of scores, with zeros in place of `None`."""
    zeros = (jnp.zeros(each, scores.arcs.dtype) for each in _shapes(len(scores.roots)))
    return [zero if x is None else x for x, zero in zip(scores, zeros)]


def with_parts_of(scores: Scores, other: Scores) -> Scores:
    """The scores, with zeros for any part that only `other` has."""
    pairs = zip(scores, jax.tree.map(jnp.zeros_like, other))
    return Scores._make(zero if own is None else own for own, zero in pairs)


def halves_of_roots(n: int, lengths: Array) -> list[Item]:
    """The two sealed halves that each word has as the root, `[sentence, word]`."""
    root = jnp.broadcast_to(jnp.arange(n), (len(lengths), n))
    right = Item(SEALED_RIGHT, lengths[:, None] - 1 - root, root)
    return [Item(SEALED_LEFT, root, 0), right]


def gains(scores: Scores, expected: Scores) -> Scores:
    """Scores worth `expected` that forbid what `scores` forbids."""
    return Scores._make(
        None
        if old is None
        else semirings.unless_forbidden(
            old, jnp.zeros_like(old) if new is None else new
        )
        for old, new in zip(scores, expected)
    )


def distribution(
    recurrence: Recurrence, scores: Scores, lengths: Array, mask: Array | None
) -> Distribution:
    """The checked distribution, which scores spans if they are masked."""
    n = max((*scores.roots.shape[1:], 1))
    parts = dict(zip(Scores._fields, zip(scores, _shapes(n))))
    schedules.check_shapes(lengths, **parts, mask=(mask, (n, n)))
    if scores.spans is None and mask is not None:
        scores = scores._replace(spans=jnp.zeros(mask.shape, jnp.float32))

    def allowed(lengths: Array) -> Scores:
        word = jnp.arange(n) < lengths[:, None]
        arcs = word[:, :, None] & word[:, None, :] & ~jnp.eye(n, dtype=bool)
        spans = widths.in_sentence(n, lengths) & (True if mask is None else mask)
        return Scores(arcs, word, word[..., None, None], word[..., None, None], spans)

    return Distribution.of(recurrence, scores, lengths, n, allowed)


def _shapes(n: int) -> tuple:
    return (n, n), (n,), (n, 2, 2), (n, 2, 2), (n, n)
