"""Estimates, from sizes alone, of the memory that a neural PCFG needs."""

import math

import jax

from spectral_jax import batching
from spectral_jax.neural import networks
from spectral_jax.neural.networks import Architecture


def weights(architecture: Architecture, vocabulary: int) -> int:
    """How many numbers `init` draws."""
    shapes = jax.tree.leaves(networks.shapes(architecture, vocabulary))
    return sum(math.prod(each.shape) for each in shapes)


def gigabytes(form: Architecture, v: int, b: int, n: int, *, training: bool) -> float:
    """The memory to train on, or else to parse, `b` sentences of `n` words."""
    k, t = form.categories, form.preterminals
    m, is_dense = form.states + t, form.rules == "dense"
    grammar = t * v + k * m * (m if is_dense else 2) + 4 * m * form.dimension
    grammars = grammar * (b if form.compound else 1)
    word = t + (k * (m + 2 * k) if is_dense else 4 * k)
    word += 16 * form.encoder * form.compound
    span = (k + 2) * (6 if is_dense else 3) + k**2 * (is_dense and training)
    charts = b * (n * word + n**2 * span)
    if training:  # With gradients, Adam's moments, the best epoch and a checkpoint.
        return 4e-9 * (12 * weights(form, v) + 4 * grammars + 2 * charts)
    if batching.on_accelerator():  # The plain charts keep more than a CPU's kernels.
        charts *= 4
    return 4e-9 * (2 * weights(form, v) + 2 * grammars + charts)
