"""The parameters of CCM and DMV as a model file holds them; importable without JAX."""

from typing import Any, NamedTuple

from jaxtyping import ArrayLike, Float, Int

CONSTITUENT, DISTITUENT = 0, 1
GO, STOP = 0, 1
SMOOTHING = (2.0, 8.0)
"""Counts added to each yield and context, as a constituent and as a distituent."""


class Ccm(NamedTuple):
    """Log probabilities given `CONSTITUENT` or `DISTITUENT`, or expected counts.

    Attributes:
      yields: `[yield, class]`.
      contexts: `[tag before, tag after, class]`; the last tag is the boundary.
    """

    yields: Float[ArrayLike, "yields 2"]
    contexts: Float[ArrayLike, "t t 2"]


class Dmv(NamedTuple):
    """Distributions over each table's last axis, or expected counts.

    Attributes:
      root: `[tag]`.
      attach: `[head's tag, side, dependent's tag]`.
      valence: `[head's tag, side, 1 if it has a dependent there, GO or STOP]`.
    """

    root: Float[ArrayLike, " t"]
    attach: Float[ArrayLike, "t 2 t"]
    valence: Float[ArrayLike, "t 2 2 2"]


class Weights(NamedTuple):
    """The log-linear CCM's weight for each feature and class.

    Attributes:
      whole: A frequent yield.
      ends: A yield's first and last tag together.
      first: Its first tag.
      last: Its last tag.
      around: The tags before and after a span, together.
      before: The tag before it.
      after: The tag after it.
    """

    whole: Float[ArrayLike, "frequent 2"]
    ends: Float[ArrayLike, "t t 2"]
    first: Float[ArrayLike, "t 2"]
    last: Float[ArrayLike, "t 2"]
    around: Float[ArrayLike, "t t 2"]
    before: Float[ArrayLike, "t 2"]
    after: Float[ArrayLike, "t 2"]


class Support(NamedTuple):
    """What the log-linear CCM's tables range over.

    Attributes:
      first: Each frequent yield's first tag.
      last: Its last tag.
      lumped: How many rare yields have each first and last tag; at least 1.
    """

    first: Int[ArrayLike, " frequent"]
    last: Int[ArrayLike, " frequent"]
    lumped: Float[ArrayLike, "t t"]


def logits(weights: Any, support: Any) -> Ccm:
    """The log-linear CCM's tables before normalising, in NumPy or in JAX."""
    whole, ends, first, last, around, before, after = weights
    xp = whole.__array_namespace__()
    by_ends = ends + first[:, None] + last
    frequent = whole + by_ends[support.first, support.last]
    rare = by_ends + xp.log(support.lumped)[..., None]
    return Ccm(
        xp.concat([frequent, rare.reshape(-1, 2)]), around + before[:, None] + after
    )
