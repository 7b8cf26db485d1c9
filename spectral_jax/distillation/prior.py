"""The span prior: what punctuation says, and what the roles of the words do."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from spectral_jax.text import priors
from spectral_jax.text.roles import Roles

CLITIC_PENALTY = 4.0
CLAUSE_PENALTY = 2.0

_BOUNDARY_WEIGHT = 0.3
_CHUNK_PENALTY = 0.5
_LEANER_PENALTY = 3.0
_TRAILER_PENALTY = 1.0


class Prior(NamedTuple):
    """The weights of a student's prior.

    Attributes:
      roles: Those of each terminal.
      head_final: Whether the text is mirrored.
      clitic_penalty: What a span loses by starting at a clitic.
      strength: 1, or 0 for no prior.
    """

    roles: Roles
    head_final: Bool[ArrayLike, ""]
    clitic_penalty: Float[ArrayLike, ""]
    strength: Float[ArrayLike, ""]


def boundary_scores(by_word: Float[ArrayLike, "b n 2"]) -> Float[Array, "b n n"]:
    """How well a span's first word opens a phrase, plus how well its last ends one."""
    n, (opens, closes) = jnp.shape(by_word)[1], jnp.moveaxis(by_word, 2, 0)
    last = np.minimum(np.add.outer(np.arange(n), np.arange(n)), n - 1)
    return opens[:, :, None] + closes[:, last]


@jax.jit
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


@jax.jit
def for_student(
    prior: Prior, terminals: Int[ArrayLike, "b n"], cues: priors.Cues
) -> Float[Array, "b n n"]:
    """The log weight of each span, in learning and in parsing.

    Head-final text arrives mirrored, and is penalised for spans broken at either end.
    Otherwise a grammar may glue a fronted phrase to the first word after its comma.
    """
    words = Roles(*map(jnp.asarray, prior.roles)).take(terminals)
    return prior.strength * (
        from_punctuation(cues, prior.clitic_penalty)
        + _BOUNDARY_WEIGHT * boundary_scores(words.edges)
        - 2.0 * jnp.logical_and(priors.unopened(cues), prior.head_final)
        - CLAUSE_PENALTY * priors.cuts_clause(cues, words)
        - _CHUNK_PENALTY * priors.cuts_chunk(cues, words)[0]
        - _LEANER_PENALTY * priors.starts_at_leaner(cues, words)
        - _TRAILER_PENALTY * priors.splits_trailer(cues, words)
    )
