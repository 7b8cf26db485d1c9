"""Figures 2 and 3 of Cohen et al. (2012): latent-variable PCFGs in tensor form.

    inside[i, j, a] = Σ_{a → b c} Σ_k C[a → b c](inside[i, k, b], inside[k, j, c])

These are the algorithms as the paper gives them, on one sentence, with no pruning. They
have derivatives of every order, and give NaN for a NaN parameter or for a length or an
index out of range. Memory grows as n² · rules · m², so for a treebank's grammar and
long sentences the parser uses `pcfg` and `forests` instead.

Estimated tensors are signed, which rules out log space. Every span's vectors are scaled
to a largest magnitude of 1, and a probability comes back as a sign and a log.

>>> grammar = Grammar(  # S -> S S | A A, and A -> word 0, with one state.
...     rules=jnp.array([[0, 0, 0], [0, 1, 1]]),
...     binary=jnp.array([0.2, 0.8]).reshape(2, 1, 1, 1),
...     lexical=jnp.array([[[0.0], [1.0]]]),
...     root=jnp.array([[1.0], [0.0]]),
... )
>>> print(f"{sentence_probability(grammar, jnp.zeros(4, int)).value:.3f}")
0.128
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from spectral_jax.charts import grammars, schedules, widths
from spectral_jax.charts.grammars import Scaled
from spectral_jax.charts.semirings import LOG_ZERO
from spectral_jax.errors import InputError


class Grammar(NamedTuple):
    """The paper's C, c∞ and c¹, which are defined only up to a matrix per symbol.

    Attributes:
      rules: The parent, left and right symbol of each binary rule.
      binary: Each rule's tensor, with axes (parent, left, right). The paper's order is
        (right, parent, left).
      lexical: The vector of each word under each symbol.
      root: The vector of each symbol as the root.
    """

    rules: Int[Array | np.ndarray, "r 3"]
    binary: Float[Array | np.ndarray, "r m m m"]
    lexical: Float[Array | np.ndarray, "v s m"]
    root: Float[Array | np.ndarray, "s m"]


def inside(grammar: Grammar, chart: Scaled) -> Scaled:
    """One sentence's inside chart, `[start, end, symbol, state]`, from its words'."""

    def rule(grammar: Grammar, i: Array, j: Array, left: Scaled, right: Scaled) -> Any:
        a, b, c = grammar.rules.T
        shares, top = grammars.shares(left.log_scale + right.log_scale)
        # Not an einsum: XLA fails to compile that one's gradient under `vmap`.
        scaled = shares[:, None, None] * left.vector
        pairs = (scaled[:, b, :, None] * right.vector[:, c, None, :]).sum(0)
        built = jnp.einsum("rijk,rjk->ri", grammar.binary, pairs, precision="highest")
        vectors = jnp.zeros_like(left.vector[0]).at[a].add(built)
        return _rescale(vectors, top, axis=(0, 1))

    return widths.fill(rule, chart, grammar)


class Tree(NamedTuple):
    """A skeletal tree. Nodes 0 to n - 1 are the words' preterminals; the rest follow.

    Attributes:
      words: The sentence.
      preterminals: The symbol above each word.
      rules: The rule of each further node, children before parents.
      children: The two nodes under each of those.
    """

    words: Int[Array | np.ndarray, " n"]
    preterminals: Int[Array | np.ndarray, " n"]
    rules: Int[Array | np.ndarray, " n-1"]
    children: Int[Array | np.ndarray, "n-1 2"]


class Signed(NamedTuple):
    """A number that may be negative, or far too small for floating point."""

    sign: Float[Array | np.ndarray, "..."]
    log_magnitude: Float[Array | np.ndarray, "..."]

    @property
    def value(self) -> Float[Array, "..."]:
        """The number itself, which underflows for long sentences."""
        return self.sign * jnp.exp(self.log_magnitude)


@jax.jit
def tree_probability(grammar: Grammar, tree: Tree) -> Signed:
    """The probability of a tree, summed over its hidden states (figure 2)."""
    (grammar, valid), n = _checked(grammar), len(tree.words)
    valid &= within(tree.words, len(grammar.lexical))
    valid &= within(tree.preterminals, len(grammar.root))
    valid &= within(tree.rules, len(grammar.rules))
    valid &= within(tree.children, jnp.arange(n, 2 * n - 1)[:, None])

    def build(state: Any, node: Any) -> tuple[Any, None]:
        vectors, log_scale = state
        index, rule, (left, right) = node
        factors = grammar.binary[rule], vectors[left], vectors[right]
        vector = jnp.einsum("ijk,j,k->i", *factors, precision="highest")
        vector, size = _rescale(vector, log_scale, axis=0)
        return (vectors.at[index].set(vector), size), None

    leaves = grammar.lexical[tree.words, tree.preterminals]
    leaves, sizes = _rescale(leaves, 0, axis=1)
    state = jnp.pad(leaves, ((0, n - 1), (0, 0))), sizes.sum()
    top = tree.preterminals[0]
    if n > 1:
        nodes = jnp.arange(n, 2 * n - 1), tree.rules, tree.children
        state, _ = jax.lax.scan(build, state, nodes)
        top = grammar.rules[tree.rules[-1], 0]
    total = (grammar.root[top] * state[0][-1]).sum()
    return signed(schedules.guard(valid, total), state[1])


@jax.jit
def sentence_probability(
    grammar: Grammar, words: Int[Array, " n"], length: Int[Array, ""] | None = None
) -> Signed:
    """The probability of the first `length` words, by default of all (figure 3)."""
    leaves, finish = _sentence(grammar, words, length)
    return finish(leaves)[0]


def log_partition(
    grammar: Grammar, words: Int[Array, " n"], length: Int[Array, ""] | None = None
) -> Float[Array, ""]:
    """The log of the absolute value of `sentence_probability`, which has the sign."""
    return sentence_probability(grammar, words, length).log_magnitude


@jax.jit
def span_marginals(
    grammar: Grammar, words: Int[Array, " n"], length: Int[Array, ""] | None = None
) -> Float[Array, "n n s"]:
    """Figure 3's μ over the sentence's probability, at `[start, width - 1, symbol]`.

    μ is the inside vector times the outside one, which is the gradient of the inside
    pass. A sentence of probability 0 gets zeros.
    """
    leaves, finish = _sentence(grammar, words, length)

    def log_total(vectors: Array) -> tuple[Array, Array]:
        total, chart = finish(leaves._replace(vector=vectors))
        return total.log_magnitude, chart.vector

    (total, inner), outer = jax.value_and_grad(log_total, has_aux=True)(leaves.vector)
    return jnp.where(jnp.isnan(total), total, widths.by_width((inner * outer).sum(3)))


@jax.jit
def transform(grammar: Grammar, matrices: Float[Array, "s m m"]) -> Grammar:
    """The same distribution, after a change of basis for each symbol (theorem 1)."""
    parent, left, right = grammar.rules.T
    inverse = jnp.linalg.inv(matrices)
    with jax.default_matmul_precision("highest"):
        bases = inverse[parent], matrices[left], matrices[right]
        return Grammar(
            grammar.rules,
            jnp.einsum("rabc,rai,rjb,rkc->rijk", grammar.binary, *bases),
            jnp.einsum("vsa,sai->vsi", grammar.lexical, inverse),
            jnp.einsum("sia,sa->si", matrices, grammar.root),
        )


def signed(total: Array, log_scale: Array) -> Signed:
    """`total * exp(log_scale)`; zero has finite derivatives."""
    size = jnp.log(jnp.abs(jnp.where(total == 0, 1, total))) + log_scale
    return Signed(jnp.sign(total), jnp.where(total == 0, -jnp.inf, size))


def within(indices: Any, size: Any) -> Array:
    """Whether all indices are from 0 to `size - 1`, which JAX does not check."""
    return jnp.all((indices >= 0) & (indices < size))


def _checked(grammar: Grammar) -> tuple[Grammar, Array]:
    """The grammar in one precision, and whether its entries are finite and in range."""
    # A hand-built grammar of the wrong shape would broadcast to a wrong answer.
    (symbols, m), rules = grammar.root.shape, len(grammar.rules)
    shapes = (rules, m, m, m), (len(grammar.lexical), symbols, m)
    if (found := (grammar.binary.shape, grammar.lexical.shape)) != shapes:
        raise InputError(f"binary and lexical must have shapes {shapes}, got {found}")
    dtype = jnp.result_type(*grammar[1:], 1.0)
    arrays = [each.astype(dtype) for each in grammar[1:]]
    valid = jnp.stack([jnp.isfinite(each).all() for each in arrays]).all()
    return Grammar(grammar.rules, *arrays), valid & within(grammar.rules, symbols)


def _sentence(
    grammar: Grammar, words: Array, length: Array | None
) -> tuple[Scaled, Callable]:
    """The chart of the words, and the map from it to the probability and full chart."""
    (grammar, valid), n = _checked(grammar), len(words)
    end = n if length is None else length
    words = jnp.where(jnp.arange(n) < end, words, 0)
    valid &= within(words, len(grammar.lexical)) & within(end, n + 1)

    def finish(leaves: Scaled) -> tuple[Signed, Scaled]:
        chart = inside(grammar, leaves)
        total = schedules.guard(valid, (grammar.root * chart.vector[0, end]).sum())
        return signed(total, chart.log_scale[0, end]), chart

    vectors, sizes = _rescale(grammar.lexical[words], 0, axis=(1, 2))
    return Scaled(widths.of_words(vectors), widths.of_word_scores(sizes)), finish


def _rescale(vectors: Array, log_scale: Any, axis: Any) -> Scaled:
    """The vectors scaled to a largest magnitude of 1; zeros get `LOG_ZERO`."""
    peak = jax.lax.stop_gradient(jnp.abs(vectors).max(axis=axis))
    safe = jnp.where(peak > 0, peak, 1)
    size = jnp.where(peak > 0, log_scale + jnp.log(safe), LOG_ZERO)
    return Scaled(vectors / jnp.expand_dims(safe, axis), size)
