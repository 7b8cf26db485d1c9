"""What the students make of new texts together: a tree, or a probability."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from spectral_jax import batching, parallel
from spectral_jax.charts import factored, spans
from spectral_jax.distillation import generation, student
from spectral_jax.distillation.reader import Reader
from spectral_jax.models import inference, preparation
from spectral_jax.progress import Run
from spectral_jax.sentence import Phrase
from spectral_jax.text import direction
from spectral_jax.text.texts import Text

ALL_STUDENTS_LIMIT = 40
"""Longer sentences are parsed by the first student alone."""

_BATCH_SIZE = {
    12: 64,
    20: 32,
    30: 32,
    ALL_STUDENTS_LIMIT: 24,
    64: 24,
    120: 8,
    300: 1,
    batching.MAX_TOKENS: 1,
}
_NARROW_BONUS = 0.4
"""A span's marginal is divided by its width to this power: wide ones are overrated."""


def phrases(
    grammars: factored.Grammar,
    reader: Reader,
    texts: Sequence[Text],
    run: Run,
    *,
    labels: bool,
    confidence: bool,
) -> list[list[Phrase]]:
    """For each text, the tree whose spans the students believe in most."""
    run.note(
        f"Sentences over {ALL_STUDENTS_LIMIT} words, parsed by one student",
        sum(len(text.words) > ALL_STUDENTS_LIMIT for text in texts),
    )
    kernel = functools.partial(_decode, labels=labels)
    trees: list[list[Phrase]] = [[] for _ in texts]
    for i, (tree, belief, states) in _apply(
        kernel, grammars, reader, texts, run
    ).items():
        for _, start, end, _ in preparation.phrases_of(tree):
            cell = start, end - start - 1
            label = generation.label(int(states[cell])) if labels else "X"
            suffix = f"={belief[cell]:.2f}" if confidence else ""
            trees[i].append(Phrase(label, start, end, suffix))
        if reader.head_final:
            trees[i] = direction.mirrored_phrases(trees[i], len(texts[i].words))
    return trees


def log_probabilities(
    grammars: factored.Grammar, reader: Reader, texts: Sequence[Text], run: Run
) -> dict[int, Any]:
    """The log of the students' mean, by index, for the texts of two or more words."""
    return _apply(_score, grammars, reader, texts, run)


def _apply(
    kernel: Callable,
    grammars: factored.Grammar,
    reader: Reader,
    texts: Sequence[Text],
    run: Run,
) -> dict[int, Any]:
    texts = list(map(direction.mirrored, texts)) if reader.head_final else texts
    lengths = [len(text.words) for text in texts]
    groups = batching.batches(lengths, _BATCH_SIZE.__getitem__, tuple(_BATCH_SIZE), 2)
    groups.reverse()
    grammars, batch = jax.device_put(grammars), reader.of(texts)
    return inference.decode(lambda g: kernel(grammars, batch(g)), groups, groups, run)


@functools.partial(parallel.jit, static_argnames="labels")
def _decode(grammars: factored.Grammar, batch: student.Batch, labels: bool) -> tuple:
    """The best tree, each span's probability, and its state in the first grammar."""
    n = jnp.shape(batch.terminals)[1]
    if n > ALL_STUDENTS_LIMIT:
        grammars = jax.tree.map(lambda stacked: stacked[:1], grammars)

    def consult(grammar: factored.Grammar) -> tuple[Array, Array]:
        found = factored.posterior(grammar, *batch[:3])
        return found.marginals, found.states if labels else jnp.zeros_like(found.states)

    marginals, states = jax.lax.map(consult, grammars)
    belief = marginals.mean(0)
    gains = belief * np.arange(1, n + 1, dtype=np.float32) ** -_NARROW_BONUS
    return spans.best(gains, jnp.asarray(batch.lengths)), belief, states[0]


@parallel.jit
def _score(grammars: factored.Grammar, batch: student.Batch) -> Array:
    flat = batch.terminals, batch.lengths, jnp.zeros_like(batch.prior)
    totals = jax.lax.map(
        lambda grammar: factored.log_partition(grammar, *flat), grammars
    )
    return jax.nn.logsumexp(totals, 0) - jnp.log(len(totals))
