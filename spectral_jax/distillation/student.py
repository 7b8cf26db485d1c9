"""The student: a factored PCFG trained by stepwise EM (Liang and Klein 2009).

Its state is a running mean of expected counts, from which the grammar follows.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax import batching
from spectral_jax.charts import factored
from spectral_jax.charts.factored import Grammar
from spectral_jax.distillation.terminals import Terminals

BATCHES_PER_UPDATE = 3
_START_COUNT = 4000.0
"""The random start weighs as much as this many words."""
_SMOOTHING = 1.0
_NARROWEST = 20
"""A batch is cropped to its bucket, but below this padding costs too little."""
_TAG_PSEUDOCOUNT = 10
"""A word seen this often gets half of its distribution from its tag."""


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
    share = _START_COUNT / (2 * states)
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
    """Normalises counts. Words are smoothed toward their tag, and all toward chance."""
    root, phrases, words = map(jnp.asarray, counts)
    seen, states = jnp.asarray(terminals.counts)[:, None, None], len(root)

    def by_tag(values: Array) -> Array:
        return jax.ops.segment_sum(values, terminals.tags, len(seen))[terminals.tags]

    like_tag = by_tag(words) * seen / jnp.maximum(by_tag(seen), 1)
    trust = seen / (seen + _TAG_PSEUDOCOUNT)
    words = trust * words + (1 - trust) * like_tag
    words += _SMOOTHING / states * seen / seen.sum()
    phrases += _SMOOTHING / states**2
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
    """Moves the counts toward those of every few batches; returns the objective too.

    Batches from `stack` compile once for all epochs; a list, for each run of shapes.
    """
    steps = batches if isinstance(batches, Batch) else stack(batches, xp=jnp)
    count, _, n = jnp.shape(steps.terminals)
    widths = [*(each for each in batching.BUCKETS if _NARROWEST <= each < n), n]

    def in_groups(array: Array) -> Array:
        spare = [(0, -count % BATCHES_PER_UPDATE)] + [(0, 0)] * (array.ndim - 1)
        array = jnp.pad(array, spare)
        return array.reshape(-1, BATCHES_PER_UPDATE, *array.shape[1:])

    def cropped(width: int, grammar: Grammar, batch: Batch) -> tuple[Array, Grammar]:
        crop = lambda x: x[:, *[slice(width)] * (x.ndim - 1)]  # noqa: E731
        return e_step(grammar, jax.tree.map(crop, batch), beta)

    def toward(old: Array, fresh: Array) -> Array:
        return (old + step_size * (fresh.sum(0) - old)).astype(old.dtype)

    def update(counts: Grammar, group: Batch) -> tuple[Grammar, Array]:
        grammar = m_step(counts, terminals)

        def expect(batch: Batch) -> tuple[Array, Grammar]:
            branch = (jnp.max(batch.lengths) > np.array(widths)).sum()
            branches = [functools.partial(cropped, width) for width in widths]
            return lax.switch(branch, branches, grammar, batch)

        objectives, fresh = lax.map(expect, group)
        return jax.tree.map(toward, counts, fresh), objectives.sum()

    counts, objectives = lax.scan(update, counts, jax.tree.map(in_groups, steps))
    return objectives.sum(), counts


def stack(batches: Sequence[Batch], n: int = 0, xp: Any = np) -> Batch:
    """The batches along a new first axis, padded to one shape of at least `n` words."""
    b, n = np.max([(0, n), *(np.shape(each.terminals) for each in batches)], 0)

    def padded(array: Any) -> Any:
        spare = np.subtract((b, n, n)[: np.ndim(array)], np.shape(array))
        return xp.pad(array, [(0, each) for each in spare])

    return jax.tree.map(lambda *each: xp.stack(list(map(padded, each))), *batches)
