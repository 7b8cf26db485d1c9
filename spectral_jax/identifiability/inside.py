"""Moments by dynamic programming: the inside algorithm on weighted words.

Each function returns E[prod_i probes[i, x_i]] over sentences x of `length` words, and
ignores later rows of `probes`. A one-hot row asks for a word and a row of ones sums a
position out, so every entry of every moment is one such call.

While spans of width w are built, `prefixes[q, start]` holds the span of the first q of
their words, and `suffixes[q, start]` the span of the rest.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from spectral_jax.identifiability import topologies


def chain(
    pi: Float[Array, " m"],
    transitions: Float[Array, "m m"],
    emissions: Float[Array, "v m"],
    probes: Float[Array, "n v"],
    length: Int[Array, ""],
) -> Float[Array, ""]:
    """The expectation under a hidden Markov model, by the forward algorithm."""

    def advance(states: Array, leaf: Array) -> tuple[Array, Array]:
        return transitions @ (states * leaf), states @ leaf

    return jax.lax.scan(advance, pi, probes @ emissions)[1][length - 1]


def constituency(
    pi: Float[Array, " m"],
    rules: Float[Array, "m m m"],
    emissions: Float[Array, "v m"],
    probes: Float[Array, "n v"],
    length: Int[Array, ""],
) -> Float[Array, ""]:
    """The expectation over uniform binary trees, with `rules[left, right, parent]`."""
    n = len(probes)
    splits = jnp.asarray(topologies.splits(n), probes.dtype)
    leaves = probes @ emissions
    empty = jnp.zeros((n + 1, *leaves.shape), leaves.dtype)

    def widen(charts: tuple[Array, Array], w: Array) -> tuple[tuple, None]:
        prefixes, suffixes = charts[0], _widened(charts[1])
        children = _average(splits[w], prefixes[..., None] * suffixes[..., None, :])
        phrases = jnp.tensordot(children, rules)
        return (prefixes.at[w].set(phrases), suffixes.at[0].set(phrases)), None

    charts = empty.at[1].set(leaves), empty.at[0].set(leaves)
    (phrases, _), _ = jax.lax.scan(widen, charts, jnp.arange(2, n + 1))
    return phrases[length, 0] @ pi


def dependency(
    pi: Float[Array, " v"],
    attachments: Float[Array, "2 v v"],
    probes: Float[Array, "n v"],
    length: Int[Array, ""],
) -> Float[Array, ""]:
    """The expectation over projective trees, with `attachments[side, child, head]`.

    A tree is a left forest, a head and a right forest; a forest is one attached tree
    and a shorter forest. Both are scored for each word type that their head could be.
    """
    n = len(probes)
    heads = jnp.asarray(topologies.heads(n), probes.dtype)
    first_trees = jnp.asarray(topologies.first_trees(n), probes.dtype)

    def widen(charts: tuple[Array, ...], w: Array) -> tuple[tuple, Array]:
        # Prefixes: an attached tree; a left forest and the head after it.
        attached, headed, suffixes = charts[0], charts[1], _widened(charts[2])
        trees = _average(heads[w, :-1], headed[:-1] * suffixes[1:, :, 1])
        attached = attached.at[w].set(jnp.tensordot(trees, attachments, (1, 1)))
        forests = _average(first_trees[w], attached * suffixes)
        headed = headed.at[w].set(forests[:, 0] * jnp.roll(probes, -w, axis=0))
        return (attached, headed, suffixes.at[0].set(forests)), trees[0] @ pi

    empty = jnp.zeros((n + 1, n, 2, len(pi)), jnp.result_type(probes, attachments))
    charts = empty, empty[:, :, 0].at[0].set(probes), empty.at[0].set(1)
    return jax.lax.scan(widen, charts, jnp.arange(1, n + 1))[1][length - 1]


def _widened(suffixes: Array) -> Array:
    """The same suffixes, as parts of spans that begin one word earlier."""
    return jnp.roll(suffixes, (1, -1), axis=(0, 1))


def _average(chances: Array, outcomes: Array) -> Array:
    return (chances * outcomes.T).sum(-1).T
