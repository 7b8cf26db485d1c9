"""The kernel of `spans`: the passes of `cubic`, for one kind of item and one rule."""

import jax.numpy as jnp
from jaxtyping import Array

from spectral_jax.charts._cpu import blocks
from spectral_jax.charts._cpu.cubic import Parser, Rule
from spectral_jax.charts.backtracking import Item
from spectral_jax.charts.semirings import Plus


def passes(scores: Array, lengths: Array, plus: Plus) -> tuple:
    """Each sentence's total, and the outside pass."""
    return _parser(scores, lengths, plus).passes(scores, plus)


def chart(scores: Array, lengths: Array, plus: Plus) -> Array:
    """The inside chart, as `backtracking` reads it."""
    return _parser(scores, lengths, plus).chart(scores, plus)


def _parser(scores: Array, lengths: Array, plus: Plus) -> Parser:
    def lay_out(scores: Array) -> tuple[list, Array]:
        spans = plus(scores, 3) if scores.ndim > 3 else scores
        return [blocks.lanes_last(spans)], jnp.zeros((len(spans), 1), spans.dtype)

    grid, whole = blocks.Grid.of(scores.shape[1], lengths), lengths[:, None] - 1
    return Parser(grid, [Rule(0, 0, 0, 0)], [Item(0, whole, 0)], lay_out)
