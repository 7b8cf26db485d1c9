"""The student: a factored PCFG trained by stepwise EM (Liang and Klein 2009).

Its state is a running mean of expected counts, from which the grammar follows.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax import batching
from spectral_jax.charts import factored
from spectral_jax.charts.factored import Grammar
from spectral_jax.distillation.terminals import Terminals
from spectral_jax.text.constants import CONSTANTS

_NARROWEST = 20
"""A batch is cropped to its bucket, but below this padding costs too little."""


class Batch(NamedTuple):
    """Sentences with each span's log prior and perhaps the teachers' vote."""

    terminals: Int[ArrayLike, "*steps b n"]
    lengths: Int[ArrayLike, "*steps b"]
    prior: Float[ArrayLike, "*steps b n n"]
    vote: Float[ArrayLike, "*steps b n n"] | None = None


def init(key: Array, terminals: Terminals, states: int) -> Grammar:
    """Log-normal random counts, in which the words of one tag behave alike."""
    counts, (first, second) = jnp.asarray(terminals.counts), jax.random.split(key)
    phrases = jax.random.lognormal(first, 1.0, (states, 2, states), jnp.float32)
    words = jax.random.lognormal(second, 1.0, (len(counts), 2, states), jnp.float32)
    words = words[terminals.tags] * counts[:, None, None]
    share = CONSTANTS.initial_words / (2 * states)
    return Grammar(
        jnp.full(states, share / 8, jnp.float32),
        share * phrases / phrases.sum(0),
        share * words / words.sum(0),
    )


def e_step(
    grammar: Grammar, batch: Batch, beta: Float[ArrayLike, ""]
) -> tuple[Float[Array, ""], Grammar]:
    """The batch's objective and counts, with log φ = prior + β (vote - ½)."""
    scores = jnp.asarray(batch.prior)
    if batch.vote is not None:
        scores += beta * (jnp.asarray(batch.vote) - 0.5)
    found = factored.posterior(grammar, batch.terminals, batch.lengths, scores)
    derived = jnp.asarray(batch.lengths) > 1
    return jnp.sum(found.log_partition, where=derived), found.counts


@jax.jit
def m_step(counts: Grammar, terminals: Terminals) -> Grammar:
    """The grammar of some counts, smoothed toward each word's tag and toward chance."""
    root, phrases, words = map(jnp.asarray, counts)
    seen, states = jnp.asarray(terminals.counts)[:, None, None], len(root)

    def by_tag(values: Array) -> Array:
        return jax.ops.segment_sum(values, terminals.tags, len(seen))[terminals.tags]

    like_tag = by_tag(words) * seen / jnp.maximum(by_tag(seen), 1)
    trust = seen / (seen + CONSTANTS.tag_pseudocount)
    words = trust * words + (1 - trust) * like_tag
    words += 1 / states * seen / seen.sum()
    phrases += 1 / states**2
    root += 1e-3 * root.mean()
    total = words.sum(0) + phrases.sum(0)
    return Grammar(root / root.sum(), phrases / total, words / total)


@jax.jit
def epoch(
    counts: Grammar,
    terminals: Terminals,
    batches: Batch | Sequence[Batch],
    beta: Float[ArrayLike, ""],
    step_size: Float[ArrayLike, ""],
) -> tuple[Float[Array, ""], Grammar]:
    """The total objective, and the counts after an `update` for every few batches.

    Batches from `stack` compile once for all epochs; a list, for each run of shapes.
    """
    steps = batches if isinstance(batches, Batch) else stack(batches)
    size = CONSTANTS.batches_per_update

    def in_groups(array: Array) -> Array:
        spare = [(0, -len(array) % size)] + [(0, 0)] * (array.ndim - 1)
        return jnp.pad(array, spare).reshape(-1, size, *array.shape[1:])

    def step(counts: Grammar, group: Batch) -> tuple[Grammar, Array]:
        return update(counts, terminals, group, beta, step_size)

    counts, objectives = lax.scan(step, counts, jax.tree.map(in_groups, steps))
    return objectives.sum(), counts


def update(
    counts: Grammar,
    terminals: Terminals,
    batches: Batch,
    beta: Float[ArrayLike, ""],
    step_size: Float[ArrayLike, ""],
    crop: bool = True,
) -> tuple[Grammar, Float[Array, ""]]:
    """The counts, moved toward those of some stacked batches, and their objective.

    `crop` cuts each batch to its bucket, which saves a CPU a fifth of the time. Under
    `vmap` it would run every bucket.
    """
    grammar, n = m_step(counts, terminals), jnp.shape(batches.terminals)[2]
    widths = [*(w for w in batching.BUCKETS if crop and _NARROWEST <= w < n), n]

    def cropped(width: int, batch: Batch) -> tuple[Array, Grammar]:
        narrow = jax.tree.map(lambda x: x[:, *[slice(width)] * (x.ndim - 1)], batch)
        return e_step(grammar, narrow, beta)

    def expect(batch: Batch) -> tuple[Array, Grammar]:
        branch = (jnp.max(batch.lengths) > np.array(widths)).sum()
        return lax.switch(
            branch, [functools.partial(cropped, w) for w in widths], batch
        )

    def toward(old: Array, fresh: Array) -> Array:
        return (old + step_size * (fresh.sum(0) - old)).astype(old.dtype)

    objectives, fresh = lax.map(expect, batches)
    return jax.tree.map(toward, counts, fresh), objectives.sum()


def stack(batches: Sequence[Batch]) -> Batch:
    """The batches along a new first axis, padded to one shape."""

    def stacked(*arrays: Array) -> Array:
        shape = np.max([np.shape(each) for each in arrays], 0)
        return jnp.stack(
            [jnp.pad(x, [(0, i) for i in shape - x.shape]) for x in arrays]
        )

    return jax.tree.map(stacked, *batches)


def expected_uses(grammar: Grammar) -> np.ndarray:
    """How often each state occurs in a sentence, over its first hundred levels."""
    level, offspring = np.asarray(grammar.root, float), np.sum(grammar.phrases, 1)
    total = np.zeros_like(level)
    for _ in range(100):
        total, level = total + level, offspring @ level
    return total
