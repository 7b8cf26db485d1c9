"""The parameters: a treebank PCFG, and what latent states add to it.

A rule's tensor in the paper is its PCFG probability times the tensor kept here, and so
for lexical and root vectors. The PCFG prunes; the states rescore what is left.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from spectral_jax.latent_pcfg import lexicon, treebank

_ROOT_PRIOR = 5.0


class Skeleton(NamedTuple):
    """The binary rules of one binarisation. Padding has probability 0.

    Attributes:
      rules: Parent, left and right symbols.
      probability: Relative frequencies given the parent.
      tensor: Each rule's index in `States.tensors`. Rules too rare to have a tensor of
        their own share tensor 0, under which children are independent of their parent.
    """

    rules: Int[np.ndarray, "*binarisations r 3"]
    probability: Float[np.ndarray, "*binarisations r"]
    tensor: Int[np.ndarray, "*binarisations r"]


class States(NamedTuple):
    """The latent part of one model.

    Attributes:
      tensors: For binary rules, with axes (parent, left, right).
      words: The unsmoothed vector of each lexical entry.
      neutral: The vector of a word that says nothing about the state.
      root: The vector of each symbol as the root.
    """

    tensors: Float[np.ndarray, "*models t m m m"]
    words: Float[np.ndarray, "*models entries m"]
    neutral: Float[np.ndarray, "*models m"]
    root: Float[np.ndarray, "*models s m"]


class Params(NamedTuple):
    """Several models. Of `k` skeletons, model `i` has skeleton `i % k`."""

    entries: lexicon.Entries
    root: Float[np.ndarray, " s"]
    skeletons: Skeleton
    states: States


def skeleton(bank: treebank.Treebank, min_count: int) -> Skeleton:
    """The treebank's PCFG, with a tensor for each rule used `min_count` times."""
    counts = bank.counts(bank.rule, len(bank.rules))
    parents = bank.counts(bank.symbol, len(bank.symbols))[bank.rules[:, 0]]
    own = counts >= min_count
    return Skeleton(bank.rules, counts / parents, np.cumsum(own) * own)


def root_counts(bank: treebank.Treebank) -> Float[np.ndarray, " s"]:
    """How often each symbol is the root."""
    return bank.counts(np.where(bank.parent < 0, bank.symbol, -1), len(bank.symbols))


def root_vectors(
    bank: treebank.Treebank,
    sums: Float[np.ndarray, "s m"],
    prior: Float[np.ndarray, " m"],
    smoothing: float,
) -> Float[np.ndarray, "s m"]:
    """Each symbol's smoothed mean vector as a root, from the `sums` of such vectors."""
    weight = max(_ROOT_PRIOR * smoothing, 1e-12)
    return (sums + weight * prior) / (root_counts(bank)[:, None] + weight)


def tensor_of_nodes(bank: treebank.Treebank, tensor_of: np.ndarray) -> np.ndarray:
    """The tensor of each node's rule, or -1 for a preterminal."""
    return np.append(tensor_of, [-1])[bank.rule]


def stack(parts: Sequence[Any]) -> Any:
    """Tuples of arrays as one, in 32 bits, with each first axis padded by zeros."""
    fields = []
    for arrays in zip(*parts):
        kind = np.float32 if arrays[0].dtype.kind == "f" else np.int32
        stacked = np.zeros(
            (len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), kind
        )
        for row, array in zip(stacked, arrays):
            row[: len(array)] = array
        fields.append(stacked)
    return type(parts[0])(*fields)


def pick(stacked: Any, index: int) -> Any:
    """One of the tuples that went into `stack`."""
    return type(stacked)(*(np.asarray(field[index]) for field in stacked))
