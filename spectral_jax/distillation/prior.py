"""The span prior: what punctuation says, directly and through the tags beside it."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from spectral_jax import parallel
from spectral_jax.batching import Rows
from spectral_jax.text import priors

CLITIC_PENALTY = 4.0

_BOUNDARY_WEIGHT = 0.3
_PSEUDOCOUNT = 10
_LEAST_RATIO = 0.03


class Prior(NamedTuple):
    """The weights of a student's prior.

    Attributes:
      boundaries: Each terminal's row of the `boundary_table`.
      head_final: Whether the text is mirrored.
      clitic_penalty: What a span loses by starting at a clitic.
      strength: 1, or 0 for no prior.
    """

    boundaries: Float[ArrayLike, "v 2"]
    head_final: Bool[ArrayLike, ""]
    clitic_penalty: Float[ArrayLike, ""]
    strength: Float[ArrayLike, ""]


def boundary_table(tags: Rows, marks: Rows, t: int) -> Float[np.ndarray, "t 2"]:
    """The log of how much more often than others each tag follows and precedes a mark.

    Phrases begin and end at marks and sentence ends, so those show how phrases begin
    and end elsewhere too.
    """
    gaps = np.union1d(tags.offsets, tags.offsets[marks.owners] + marks.values)
    sides = tags.values[gaps[:-1]], tags.values[gaps[1:] - 1]
    beside = np.stack([np.bincount(each, minlength=t) for each in sides], 1)
    seen = np.bincount(tags.values, minlength=t)[:, None]
    overall = beside.sum(0) / seen.sum()
    rate = (beside + _PSEUDOCOUNT * overall) / (seen + _PSEUDOCOUNT)
    return np.log(rate / overall + _LEAST_RATIO).astype(np.float32)


def boundary_scores(by_word: Float[ArrayLike, "b n 2"]) -> Float[Array, "b n n"]:
    """How well a span's first word opens a phrase, plus how well its last ends one."""
    n, (opens, closes) = jnp.shape(by_word)[1], jnp.moveaxis(by_word, 2, 0)
    last = np.minimum(np.add.outer(np.arange(n), np.arange(n)), n - 1)
    return opens[:, :, None] + closes[:, last]


@parallel.jit
def from_punctuation(
    cues: priors.Cues, clitic_penalty: Float[ArrayLike, ""] = CLITIC_PENALTY
) -> Float[Array, "b n n"]:
    """The EM models' prior, with brackets, quotes, hyphens and clitics as evidence."""
    return (
        priors.log_prior(cues)
        - 4.0 * priors.crosses_enclosure(cues)
        - 2.0 * priors.cuts_compound(cues)
        - clitic_penalty * priors.starts_at_clitic(cues)
    ).astype(jnp.float32)


@parallel.jit
def for_student(
    prior: Prior, terminals: Int[ArrayLike, "b n"], cues: priors.Cues
) -> Float[Array, "b n n"]:
    """The log weight of each span, in learning and in parsing.

    Head-final text arrives mirrored, and is penalised for spans broken at either end.
    Otherwise a grammar may glue a fronted phrase to the first word after its comma.
    """
    unopened = priors.holds_mark(cues) & ~priors.starts_at_boundary(cues)
    return prior.strength * (
        from_punctuation(cues, prior.clitic_penalty)
        + _BOUNDARY_WEIGHT * boundary_scores(jnp.asarray(prior.boundaries)[terminals])
        - 2.0 * jnp.logical_and(unopened, prior.head_final)
    )
