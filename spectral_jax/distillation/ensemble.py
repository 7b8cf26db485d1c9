"""Minimum-risk decoding and scoring with an ensemble of stacked grammars."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from spectral_jax.charts import factored, spans
from spectral_jax.charts.factored import Grammar
from spectral_jax.distillation.prior import Prior, for_student
from spectral_jax.text import priors
from spectral_jax.text.constants import CONSTANTS

ALL_STUDENTS_LIMIT = 40
"""Longer sentences are parsed by the first grammar alone."""


@functools.partial(jax.jit, static_argnames=("labels", "marks"))
def decode(
    grammars: Grammar,
    prior: Prior,
    terminals: Int[ArrayLike, "views b n"],
    cues: priors.Cues,
    shares: Float[ArrayLike, " students"],
    *,
    labels: bool,
    marks: bool,
) -> tuple[Bool[Array, "b n n"], Float[Array, "b n n"], Int[Array, "b n n"] | None]:
    """The best tree, each span's mean marginal, and its state in the first grammar.

    Grammar i reads view i % views of the terminals and of the prior's roles, and counts
    in the mean by its share. `marks` is as in `best_tree`.
    """
    views, _, n = jnp.shape(terminals)
    students = 1 if n > ALL_STUDENTS_LIMIT else len(jnp.asarray(grammars.root))

    def posterior(i: Array) -> tuple[Array, Array | None]:
        roles, words = jax.tree.map(lambda x: x[i % views], (prior.roles, terminals))
        scores = for_student(prior._replace(roles=roles), words, cues)
        grammar = jax.tree.map(lambda stacked: stacked[i], grammars)
        found = factored.posterior(grammar, words, cues.lengths, scores)
        return found.marginals, found.states if labels else None

    marginals, states = jax.lax.map(posterior, jnp.arange(students))
    mean = jnp.average(marginals, 0, jnp.asarray(shares)[:students])
    tree, mean = best_tree(mean, cues, marks)
    return tree, mean.at[:, :, 0].set(1), states[0] if labels else None


def best_tree(
    marginals: Float[Array, "b n n"], cues: priors.Cues, marks: bool = True
) -> tuple[Bool[Array, "b n n"], Float[Array, "b n n"]]:
    """The tree of highest marginals, weighed by width, and the marginals it went by.

    If `marks`, a final parenthesis is raised, and spans between two punctuation marks
    get a bonus in sentences without brackets or quotes.
    """
    marginals = raise_parenthesis(marginals, cues) if marks else marginals
    widths = np.arange(1, marginals.shape[1] + 1, dtype=np.float32)
    gains = marginals * widths**-CONSTANTS.width_exponent
    if marks:
        plain = (cues.within[..., 0].max(1) == 0) & (cues.aside == 0)
        segments = priors.is_segment(cues) & plain[:, None, None]
        gains += CONSTANTS.segment_bonus * segments
    return spans.best(gains, jnp.asarray(cues.lengths)), marginals


def raise_parenthesis(
    marginals: Float[Array, "b n n"], cues: priors.Cues
) -> Float[Array, "b n n"]:
    """The marginals with a final parenthesis halfway up the phrases that end there.

    A grammar hangs it from the last word, though it may belong to any of them.
    """
    start, width = np.mgrid[: marginals.shape[1], 1 : marginals.shape[1] + 1]
    aside, length = cues.aside[:, None, None], cues.lengths[:, None, None]
    without = (start + width == aside) & (width > 1)
    including = (start + width == length) & (start < aside)
    either = jnp.minimum(marginals.sum(2, where=without | including), 1)[..., None]
    below = jax.lax.cumsum(either, 1, reverse=True) - either / 2
    share = below / jnp.maximum(either.sum(1, keepdims=True), 1e-6)
    moved = either * jnp.where(including, share, 1 - share)
    return jnp.where(without | including, moved, marginals)


@jax.jit
def log_probabilities(
    grammars: Grammar, terminals: Int[ArrayLike, "b n"], lengths: Int[ArrayLike, " b"]
) -> Float[Array, " b"]:
    """The log of each sentence's mean probability under the grammars."""
    b, n = jnp.shape(terminals)
    batch = terminals, lengths, jnp.zeros((b, n, n))
    totals = jax.lax.map(lambda each: factored.log_partition(each, *batch), grammars)
    return jax.nn.logsumexp(totals, 0) - jnp.log(len(totals))
