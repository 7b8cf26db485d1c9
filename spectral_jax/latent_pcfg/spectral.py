"""The spectral estimator (Cohen et al. 2012, figure 4): means of projected features.

Every node of every tree is a sample. Drawing one node per tree, as the figure does,
would weight nodes by 1 / tree size, which ties the inside to the outside.
"""

import numpy as np
from jaxtyping import Float, Int

from spectral_jax.columns import ragged
from spectral_jax.latent_pcfg import grammar, lexicon
from spectral_jax.latent_pcfg.treebank import Treebank

_RULE_PRIORS = (3.0, 12.0, 30.0)
"""A cumulant of order k keeps √n / (√n + prior[k]) of its value, after n uses."""

_CHUNK = 512
"""The uses of a rule whose outer products are held at once."""
_CELLS = 1 << 16
"""The numbers in the tensors that are smoothed together."""


def estimate(
    bank: Treebank,
    tensor_of: Int[np.ndarray, " r"],
    projected: Float[np.ndarray, "2 nodes m"],
    smoothing: float,
) -> grammar.States:
    """The parameters of equations 2 to 4, over the plain PCFG's probabilities."""
    (y, z), tensor = projected, grammar.tensor_of_nodes(bank, tensor_of)
    count, m = int(tensor_of.max(initial=0)) + 1, y.shape[1]

    def added_up(uses: np.ndarray) -> np.ndarray:
        """The sum of z ⊗ y ⊗ y over one rule's uses."""
        total = np.zeros((m * m, m))
        for first in range(0, len(uses), _CHUNK):
            some = uses[first : first + _CHUNK]
            parent = z[some] * bank.weight[some, None]
            pairs = parent[:, :, None] * y[bank.left[some], None]
            total += pairs.reshape(-1, m * m).T @ y[bank.right[some]]
        return total.reshape(m, m, m)

    by_rule = ragged.members(np.where(tensor > 0, tensor, -1), count)
    tensors, step = np.empty((count, m, m, m), np.float32), 1 + _CELLS // m**3
    for first in range(0, count, step):
        totals = np.stack(list(map(added_up, by_rule[first : first + step])), axis=-1)
        tensors[first : first + step] = np.moveaxis(_smooth(totals, smoothing), -1, 0)
    entries, used = lexicon.entries(bank)
    tokens, roots, neutral = slice(len(used)), bank.roots, np.eye(m)[0]
    words = ragged.sums(used, z[tokens], len(entries.count), bank.weight[tokens])
    words /= entries.count[:, None]
    sums = ragged.sums(
        bank.symbol[roots], y[roots], len(bank.symbols), bank.weight[roots]
    )
    root = grammar.root_vectors(bank, sums, neutral, smoothing)
    return grammar.States(tensors, words, neutral, root)


def _smooth(total: Float[np.ndarray, "m m m r"], smoothing: float) -> np.ndarray:
    """Each rule's E[z ⊗ y ⊗ y], with the cumulants of higher orders shrunk more.

    Dimension 0 is constant, so a tensor's corner is the count, its edges are means and
    its faces pair moments. A rule without uses gets the PCFG's tensor.
    """
    count = np.where(total[0, 0, 0], total[0, 0, 0], 1)
    moments = total / count
    moments[0, 0, 0] = 1
    means = moments[:, 0, 0], moments[0, :, 0], moments[0, 0, :]
    covariances = (
        moments[0] - means[1][:, None] * means[2],
        moments[:, 0] - means[0][:, None] * means[2],
        moments[:, :, 0] - means[0][:, None] * means[1],
    )

    def lower_orders(
        first: np.ndarray | float, second: np.ndarray | float
    ) -> np.ndarray:
        a, b, c = (np.concatenate([mean[:1], first * mean[1:]]) for mean in means)
        bc, ac, ab = (second * each for each in covariances)
        return (
            a[:, None, None] * (b[:, None] * c + bc)
            + b[:, None] * ac[:, None]
            + ab[:, :, None] * c
        )

    keep = [count**0.5 / (count**0.5 + smoothing * prior) for prior in _RULE_PRIORS]
    return lower_orders(keep[0], keep[1]) + keep[2] * (moments - lower_orders(1.0, 1.0))
