"""EM over the hidden states of observed trees: the spectral estimator's baseline."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from spectral_jax import devices
from spectral_jax.charts import forests
from spectral_jax.columns import ragged
from spectral_jax.latent_pcfg import grammar, lexicon
from spectral_jax.latent_pcfg.grammar import States
from spectral_jax.latent_pcfg.treebank import Treebank

_BATCH_TOKENS = 30_000
_RULE_PRIOR = 10.0
"""The weight, in uses, of the prior under which a parent's state tells nothing."""


def init(
    bank: Treebank, tensor_of: Int[np.ndarray, " r"], m: int, rng: np.random.Generator
) -> States:
    """Random parameters. Each rule and word prefers some states, to break symmetry."""
    shape = (3, tensor_of.max(initial=0) + 1, m)
    parent, left, right = rng.gamma(4.0, 0.25, shape)
    tensors = np.einsum("ti,tj,tk->tijk", parent, left, right) / m**2
    tensors *= rng.gamma(1.0, 1.0, tensors.shape)
    tensors[0] = 1 / m**2
    words = rng.gamma(4.0, 0.25, (len(lexicon.entries(bank)[0].count), m))
    root = np.full((len(bank.symbols), m), 1 / m)
    return States(tensors.astype(np.float32), words, np.ones(m), root)


def stepper(
    bank: Treebank,
    tensor_of: Int[np.ndarray, " r"],
    smoothing: float,
    word_smoothing: float,
) -> Callable[[States], tuple[float, States]]:
    """The EM step, whose objective is the log-likelihood per word less the PCFG's."""
    tensor = grammar.tensor_of_nodes(bank, tensor_of)
    entries, used = lexicon.entries(bank)
    known = lexicon.Lexicon(bank.words, entries, len(bank.symbols), word_smoothing)
    tokens = lexicon.classes(bank.words).take(entries.word)
    parent_of = np.zeros(tensor_of.max(initial=0) + 1, int)
    parent_of[tensor_of] = bank.rules[:, 0]

    entry = np.full(len(tensor), -1)
    entry[bank.leaves] = used
    batch = bank.start[bank.root] // _BATCH_TOKENS
    batches = [
        (n, _forest(bank, tensor, n))
        for n in ragged.members(batch, int(batch.max()) + 1)
    ]

    def step(states: States) -> tuple[float, States]:
        m, symbols = len(states.neutral), len(bank.symbols)
        vectors = known.vectors(states.words, states.neutral)(tokens, entries.symbol)

        def e_step(batch: tuple[np.ndarray, forests.Forest]) -> Any:
            nodes, forest = batch
            symbol, own = bank.symbol[nodes], tensor[nodes]
            leaves, top = (
                np.flatnonzero(own < 0),
                np.flatnonzero(bank.parent[nodes] < 0),
            )
            words, size = entry[nodes[leaves]], forests.capacity(len(nodes), 1024)
            start = forests.leaf_items(size, leaves, vectors[words], 0.0 * leaves)
            item = np.full((forests.capacity(len(top), 1024), 1), -1)
            item[: len(top), 0] = top
            roots = forests.Roots(item, states.root[symbol[item]])
            weight = np.pad(bank.weight[nodes], (0, size - len(nodes)))
            gain, counts, posterior = expectations(
                states.tensors, forest, start, roots, weight
            )
            posterior = np.asarray(posterior)[: len(nodes)]
            return (
                weight[top] @ np.asarray(gain)[: len(top)],
                counts,
                ragged.sums(symbol[own != 0], posterior[own != 0], symbols),
                ragged.sums(words, posterior[leaves], len(vectors)),
                ragged.sums(symbol[top], posterior[top], symbols),
            )

        gain, counts, share, words, roots = devices.total(e_step, batches)
        # Each symbol's distribution over states, where it has a tensor or a word.
        share = (share + 1e-12) / (share + 1e-12).sum(axis=1, keepdims=True)
        return float(gain / entries.count.sum()), States(
            _tensors(counts.astype(np.float32), share[parent_of], smoothing),
            words / (entries.count[:, None] * share[entries.symbol]),
            states.neutral,
            grammar.root_vectors(bank, roots, np.full(m, 1 / m), smoothing),
        )

    return step


@jax.jit
def expectations(
    tensors: Float[Array, "t m m m"],
    forest: forests.Forest,
    leaves: forests.Items,
    roots: forests.Roots,
    weight: Float[Array, " i"],
) -> tuple[Float[Array, " b"], Float[Array, "t m m m"], Float[Array, "i m"]]:
    """Each tree's log-likelihood, and weighted counts of rules' and nodes' states."""
    total, items, outer = forests.inside_outside(tensors, forest, leaves, roots)
    outer *= jnp.asarray(weight, outer.dtype)[:, None]
    counts = tensors * forests.tensor_gradient(tensors, forest, items, outer)
    return jnp.asarray(total.log_magnitude), counts, items.vectors * outer


def _forest(bank: Treebank, tensor: np.ndarray, nodes: np.ndarray) -> forests.Forest:
    """The trees that some nodes make up, which are its items in that order."""
    binary = nodes[tensor[nodes] >= 0]
    family = nodes.searchsorted([binary, bank.left[binary], bank.right[binary]])
    hyperedges = forests.Hyperedges._make([*family, tensor[binary], 0.0 * binary])
    return forests.pack(hyperedges, (bank.end - bank.start)[binary])


def _tensors(counts: np.ndarray, share: np.ndarray, smoothing: float) -> np.ndarray:
    """p(rule, children's states | parent's state) / p(rule), from expected counts."""
    m = counts.shape[1]
    uses = np.maximum(counts.sum(axis=(1, 2, 3), keepdims=True), 1e-12)
    left, right = (
        counts.sum(axis=(1, 3), keepdims=True),
        counts.sum(axis=(1, 2), keepdims=True),
    )
    prior = (left + smoothing / m) * (right + smoothing / m) / (uses + smoothing) ** 2
    weight = _RULE_PRIOR * smoothing
    tensors = (counts / share[..., None, None] + weight * prior) / (uses + weight)
    tensors[0] = 1 / m**2
    return tensors.astype(np.float32)
