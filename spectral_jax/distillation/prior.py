"""The span prior: what punctuation says, directly and through the tags beside it."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from spectral_jax.text import priors
from spectral_jax.text.texts import Text

_EDGE_WEIGHT = 0.3
_PSEUDOCOUNT = 10
_LEAST_RATIO = 0.03


def edge_table(
    texts: Sequence[Text], rows: Sequence[Sequence[int]], t: int
) -> Float[np.ndarray, "t 2"]:
    """The log of how much more often than others each tag follows and precedes a mark.

    Phrases begin and end at marks and sentence edges, so those show how phrases begin
    and end elsewhere too.
    """
    at_edge, seen = np.zeros((t, 2)), np.zeros((t, 1))
    for text, row in zip(texts, rows):
        gaps = {0, *text.marks, len(row)}
        np.add.at(seen, row, 1)
        np.add.at(at_edge[:, 0], [row[gap] for gap in gaps - {len(row)}], 1)
        np.add.at(at_edge[:, 1], [row[gap - 1] for gap in gaps - {0}], 1)
    overall = at_edge.sum(0) / seen.sum()
    rate = (at_edge + _PSEUDOCOUNT * overall) / (seen + _PSEUDOCOUNT)
    return np.log(rate / overall + _LEAST_RATIO).astype(np.float32)


def edge_scores(
    table: Float[ArrayLike, "t 2"], tags: Int[ArrayLike, "b n"]
) -> Float[Array, "b n n"]:
    """How well a span's first tag opens a phrase, plus how well its last ends one."""
    n = jnp.shape(tags)[1]
    opens, closes = jnp.moveaxis(jnp.asarray(table)[tags], 2, 0)
    last = np.minimum(np.add.outer(np.arange(n), np.arange(n)), n - 1)
    return opens[:, :, None] + closes[:, last]


def from_punctuation(cues: priors.Cues) -> Float[Array, "b n n"]:
    """The EM models' prior, with brackets, quotes and hyphens as further evidence."""
    return (
        priors.log_prior(cues)
        - 4.0 * priors.crosses_enclosure(cues)
        - 2.0 * priors.cuts_compound(cues)
    )


def for_student(
    cues: priors.Cues,
    table: Float[ArrayLike, "t 2"],
    tags: Int[ArrayLike, "b n"],
    head_final: Bool[ArrayLike, ""],
) -> Float[Array, "b n n"]:
    """The log weight of each span, in learning and in parsing.

    Head-final text arrives mirrored, and is penalised for spans broken at either end.
    Otherwise a grammar may glue a fronted phrase to the first word after its comma.
    """
    unopened = priors.holds_mark(cues) & ~priors.starts_at_edge(cues) & head_final
    return (
        from_punctuation(cues)
        + _EDGE_WEIGHT * edge_scores(table, tags)
        - 2.0 * unopened
    )
