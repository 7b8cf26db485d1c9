"""The span prior: log weights from punctuation and from the roles of the words."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from spectral_jax.text import priors
from spectral_jax.text.constants import CONSTANTS
from spectral_jax.text.roles import Roles


class Prior(NamedTuple):
    """The weights of a student's prior.

    Attributes:
      roles: The roles of each terminal.
      head_final: Whether the text is mirrored.
      clitic_penalty: What a span loses by starting at a clitic.
      strength: 1, or 0 for no prior.
    """

    roles: Roles
    head_final: Bool[ArrayLike, ""]
    clitic_penalty: Float[ArrayLike, ""]
    strength: Float[ArrayLike, ""]


def boundary_scores(by_word: Float[ArrayLike, "b n 2"]) -> Float[Array, "b n n"]:
    """Each span's score: its first word's for a start, plus its last's for an end."""
    n, (opens, closes) = jnp.shape(by_word)[1], jnp.moveaxis(by_word, 2, 0)
    last = np.minimum(np.add.outer(np.arange(n), np.arange(n)), n - 1)
    return opens[:, :, None] + closes[:, last]


@jax.jit
def from_punctuation(
    cues: priors.Cues, clitic_penalty: Float[ArrayLike, ""] = CONSTANTS.clitic_penalty
) -> Float[Array, "b n n"]:
    """Each span's log weight from marks, brackets, quotes, hyphens and clitics."""
    return (
        priors.log_prior(cues)
        - CONSTANTS.enclosure_penalty * priors.crosses_enclosure(cues)
        - CONSTANTS.compound_penalty * priors.cuts_compound(cues)
        - clitic_penalty * priors.starts_at_clitic(cues)
    ).astype(jnp.float32)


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
        + CONSTANTS.edge_weight * boundary_scores(words.edges)
        - CONSTANTS.head_final_penalty * (priors.unopened(cues) & prior.head_final)
        - CONSTANTS.clause_penalty * priors.cuts_clause(cues, words)
        - CONSTANTS.chunk_penalty * priors.cuts_chunk(cues, words)[0]
        - CONSTANTS.postposition_penalty * priors.starts_at_postposition(cues, words)
        - CONSTANTS.clause_final_penalty * priors.splits_clause_final(cues, words)
    )
