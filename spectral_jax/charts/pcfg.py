"""Inside-outside for a sparse PCFG, such as a treebank's with its thousands of rules.

    inside[i, j, a] = Σ_{a → b c} p(a → b c) Σ_k inside[i, k, b] · inside[k, j, c]

`log_partition` is this sum, to differentiate, on any device. `inside_outside` gives the
posteriors quickly, from the rules as `group` sorts them and the words in a `Layout`. It
nests four loops, and is meant for a CPU alone.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from spectral_jax.charts import grammars, schedules, tensors
from spectral_jax.charts._cpu.pcfg import TILE, Layout, group, inside_outside

__all__ = ["TILE", "Layout", "Rules", "group", "inside_outside", "log_partition"]


class Rules(NamedTuple):
    """Rules `parent -> left right`."""

    parent: Int[Array | np.ndarray, " r"]
    left: Int[Array | np.ndarray, " r"]
    right: Int[Array | np.ndarray, " r"]
    probability: Float[Array | np.ndarray, " r"]


@jax.jit
def log_partition(
    rules: Rules,
    root: Float[Array, " s"],
    words: Float[Array, "b n s"],
    lengths: Int[Array, " b"],
) -> Float[Array, " b"]:
    """The log probability of each sentence: `-inf` without a tree, NaN for bad input.

    `words` has each word's probability under each symbol. This is `tensors` with one
    state, so it has derivatives of every order, and takes n² · rules of memory.

    >>> rules = Rules(*np.array([[0, 0, 0], [0, 1, 1]]).T, np.array([0.2, 0.8]))
    >>> words = jnp.zeros((1, 4, 2)).at[..., 1].set(1)  # S -> S S | A A; A -> a
    >>> total = log_partition(rules, jnp.array([1.0, 0.0]), words, jnp.array([4]))
    >>> print(f"{jnp.exp(total[0]):.3f}")
    0.128
    """
    schedules.check_shapes(lengths, words=(words, (words.shape[1], len(root))))
    symbols, binary = jnp.stack(rules[:3], 1), rules.probability[:, None, None, None]

    def one(words: Array, length: Array) -> Array:
        positions = jnp.arange(len(words))
        lexical = jnp.where(positions[:, None] < length, words, 0)[..., None]
        grammar = tensors.Grammar(symbols, binary, lexical, root[:, None])
        total = tensors.log_partition(grammar, positions, length)
        return schedules.guard(grammars.are_weights(binary, lexical, root), total)

    return jax.vmap(one)(words, lengths)
