"""The parameters of `charts.factored`, apart so that a model loads without JAX."""

from typing import NamedTuple

from spectral_jax.shapes import ArrayLike, Float


class Grammar(NamedTuple):
    """Probabilities, or expected counts.

    `phrases[child, side, parent]` and `terminals[child, side, parent]` together sum to
    1 over the child, though the chart takes any weights. Side 0 is the left.
    """

    root: Float[ArrayLike, " k"]
    phrases: Float[ArrayLike, "k 2 k"]
    terminals: Float[ArrayLike, "v 2 k"]
