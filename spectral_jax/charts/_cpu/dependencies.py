"""The kernel of `dependencies`: the passes of `cubic`, for Eisner's four rules."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from spectral_jax.charts import head_scores
from spectral_jax.charts._cpu import blocks
from spectral_jax.charts._cpu.cubic import Parser, Rule
from spectral_jax.charts.head_scores import (
    ARC_LEFT,
    ARC_RIGHT,
    LEFT,
    OPEN_LEFT,
    OPEN_RIGHT,
    RIGHT,
    SEALED_LEFT,
    SEALED_RIGHT,
    Scores,
)
from spectral_jax.charts.semirings import Plus

_RULES = [
    Rule(SEALED_RIGHT, OPEN_LEFT, ARC_LEFT, ARC_LEFT),
    Rule(OPEN_RIGHT, SEALED_LEFT, ARC_RIGHT, ARC_RIGHT),
    Rule(SEALED_LEFT, ARC_LEFT, SEALED_LEFT, OPEN_LEFT, right_overlaps=1),
    Rule(ARC_RIGHT, SEALED_RIGHT, SEALED_RIGHT, OPEN_RIGHT, left_overlaps=1),
]
_RULES_WITHOUT_VALENCE = [
    Rule(SEALED_RIGHT, SEALED_LEFT, ARC_LEFT, ARC_RIGHT),
    *(rule._replace(last=rule.first) for rule in _RULES[2:]),
]
"""If open and sealed halves score alike, arcs of both directions share one sum."""


def passes(scores: Scores, lengths: Array, plus: Plus) -> tuple:
    """Each sentence's total, and the outside pass."""
    return _parser(scores, lengths).passes(scores, plus)


def chart(scores: Scores, lengths: Array, plus: Plus) -> Array:
    """The inside chart for `backtracking`. Without valence it has no open halves."""
    return _parser(scores, lengths).chart(scores, plus)


def _parser(scores: Scores, lengths: Array) -> Parser:
    grid = blocks.Grid.of(scores.roots.shape[1], lengths)
    rules = _RULES if jax.tree.leaves(scores[2:]) else _RULES_WITHOUT_VALENCE
    return Parser(grid, rules, head_scores.halves_of_roots(grid.n, lengths), _lay_out)


def _lay_out(scores: Scores) -> tuple[list, Array]:
    n = scores.roots.shape[1]
    extent, start = np.ogrid[:n, :n]
    end, is_phrase = np.minimum(start + extent, n - 1), extent[..., None] > 0
    arcs = blocks.lanes_last(scores.arcs)
    zero = jnp.zeros_like(arcs)

    def valence(table: Array | None) -> list[Array]:
        if table is None:
            return [zero, zero]
        none, some = table.T
        left = jnp.where(is_phrase, some[LEFT][end], none[LEFT])
        return [left, jnp.where(is_phrase, some[RIGHT], none[RIGHT])]

    halves = valence(scores.stop)
    if scores.spans is not None:
        spans = jnp.where(is_phrase, blocks.lanes_last(scores.spans), 0)
        halves = [each + spans for each in halves]
    if jax.tree.leaves(scores[2:]):
        halves += valence(scores.go)
    return [arcs[start, end], arcs[end, start], *halves], scores.roots
