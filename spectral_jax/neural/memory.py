"""Estimates, from sizes alone, of the memory that a neural PCFG needs."""

import math

import jax

from spectral_jax.neural import layers, networks
from spectral_jax.neural.architecture import Architecture

_GIGABYTES_PER_FLOAT = 4e-9


def weights(architecture: Architecture, vocabulary: int) -> int:
    """How many numbers `init` draws."""
    shapes = jax.tree.leaves(networks.shapes(architecture, vocabulary), layers.is_shape)
    return sum(math.prod(each.shape) for each in shapes)


def to_train(architecture: Architecture, vocabulary: int, b: int, n: int) -> float:
    """Gigabytes for Adam's steps on `b` sentences of `n` words, and a checkpoint."""
    stored = weights(architecture, vocabulary)
    grammars, charts = _floats(architecture, vocabulary, b, n)
    if architecture.rules == "dense":
        charts += b * n**2 * architecture.states**2
    return (12 * stored + 4 * grammars + 2 * charts) * _GIGABYTES_PER_FLOAT


def to_parse(architecture: Architecture, vocabulary: int, b: int, n: int) -> float:
    """Gigabytes for the posterior of `b` sentences of `n` words."""
    stored = weights(architecture, vocabulary)
    grammars, charts = _floats(architecture, vocabulary, b, n)
    return (2 * stored + 2 * grammars + charts) * _GIGABYTES_PER_FLOAT


def _floats(form: Architecture, v: int, b: int, n: int) -> tuple[int, int]:
    """Those of a batch's grammars, and of its charts."""
    k, t = form.categories, form.preterminals
    m, is_dense = form.states + t, form.rules == "dense"
    grammar = t * v + k * m * (m if is_dense else 2) + 4 * m * form.dimension
    word = (
        t + (k * (m + 2 * k) if is_dense else 4 * k) + 16 * form.encoder * form.compound
    )
    return (
        grammar * (b if form.compound else 1),
        b * (n * word + n**2 * (k + 2) * (6 if is_dense else 3)),
    )
