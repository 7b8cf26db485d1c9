"""The networks that turn symbol embeddings into a grammar, and a sentence into `z`.

The weights are a nested dictionary, whose keys show which architecture it is.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from spectral_jax import settings
from spectral_jax.charts import dense, factored
from spectral_jax.errors import InputError
from spectral_jax.neural import layers
from spectral_jax.neural.layers import Weights
from spectral_jax.settings import setting

Grammar = dense.Grammar | factored.Grammar
Latent = Float[Array, " latent"] | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Architecture:
    """The kind of rules and the sizes of the networks that `init` builds."""

    rules: str = setting(
        "low-rank",
        "A weight for each rule (Kim et al. 2019), a sum of few products (Yang et al. "
        "2021), or two children drawn independently (Liu et al. 2023).",
        choices=("dense", "low-rank", "independent"),
    )
    compound: bool = setting(
        False, "Give each sentence a grammar of its own, from a latent vector."
    )
    states: int = setting(60, "Phrase categories (nonterminals).", at_least=1)
    preterminals: int = setting(120, "Word categories.", at_least=1)
    rank: int = setting(96, "The rank of low-rank rules.", at_least=1)
    dimension: int = setting(
        128, "The width of symbol embeddings and hidden layers.", at_least=1
    )
    latent: int = setting(64, "The size of the latent vector.", at_least=1)
    encoder: int = setting(
        128, "The width of its encoder's embeddings and of each LSTM.", at_least=1
    )

    def __post_init__(self) -> None:
        settings.check(self)

    @property
    def categories(self) -> int:
        """How many states the chart has: low-rank rules are parsed in rank space."""
        return self.rank if self.rules == "low-rank" else self.states


def init(key: Array, architecture: Architecture, vocabulary: int) -> Weights:
    """Random weights for a grammar over the words 0 to `vocabulary - 1`."""
    if vocabulary < 1:
        raise InputError(f"vocabulary must be at least 1, got {vocabulary}")
    return layers.draw(key, shapes(architecture, vocabulary))


def shapes(architecture: Architecture, vocabulary: int) -> Weights:
    """The shape and the range of each array that `init` draws."""
    rules, d, rank = architecture.rules, architecture.dimension, architecture.rank
    k, t = architecture.states, architecture.preterminals
    z, width = architecture.latent * architecture.compound, architecture.encoder
    linear, deep, table = layers.linear_shapes, layers.deep_shapes, layers.xavier
    emission = {"hidden": deep(d, 2, z), "output": linear(d, vocabulary)}
    found: Weights = {"start": table(1, d), "emission": emission}
    found |= {"states": table(k, d), "preterminals": table(t, d)}
    if rules == "independent":
        emission["hidden"] = deep(d, 2 if z else 3, z)
        side = linear(d, d)
        found[rules] = {"parent": linear(d, d, z), "left": side, "right": side}
    else:
        found["root"] = {"hidden": deep(d, 2, z), "output": linear(d, k)}
    if rules == "dense":
        found[rules] = linear(d, (k + t) ** 2, z)
    if rules == "low-rank":
        side = {"hidden": linear(d, d), "output": linear(d, rank)}
        parent = side | {"hidden": linear(d, d, z)}
        found[rules] = {"parent": parent, "left": side, "right": side}
        found[rules]["preterminals"] = table(t, d)
        # From Glorot's small embeddings, the symbols take epochs to draw apart.
        found = layers.by_fan_in(found)
    if z:
        found["encoder"] = {
            "words": table(vocabulary, width),
            "forward": layers.lstm_shapes(width),
            "backward": layers.lstm_shapes(width),
            "output": linear(2 * width, 2 * z),
        }
    return found


def grammar(
    weights: Weights, z: Latent = None, words: Int[ArrayLike, " v"] | None = None
) -> Grammar:
    """The grammar, for `charts.dense` or else for `charts.factored`.

    Args:
      weights: From `init`.
      z: The latent vector of a compound PCFG; by default the prior's mean.
      words: The words that the grammar's terminals stand for; by default all.
    """
    emitted, (k, _) = emissions(weights, z, words), weights["states"].shape
    if "independent" in weights:
        root = jax.nn.softmax(weights["states"] @ weights["start"][0])
        children = _independent(weights, z)
        return factored.Grammar(root, children[:k], _mix(emitted, children[k:]))

    hidden = layers.deep(weights["root"]["hidden"], weights["start"], z)
    root = jax.nn.softmax(layers.linear(weights["root"]["output"], hidden))[0]
    if "dense" in weights:
        rules = jax.nn.softmax(layers.linear(weights["dense"], weights["states"], z))
        m = k + emitted.shape[1]
        return dense.Grammar(root, rules.reshape(k, m, m), emitted)

    ranks, children = _low_rank(weights, z)
    return factored.Grammar(
        root @ ranks, _mix(ranks.T, children[:k]), _mix(emitted, children[k:])
    )


def emissions(
    weights: Weights, z: Latent = None, words: Int[ArrayLike, " v"] | None = None
) -> Float[Array, "v t"]:
    """Each word's probability under each preterminal."""
    own, symbols = weights["emission"], weights["preterminals"]
    hidden = layers.deep(own["hidden"], symbols, z)
    if "independent" in weights and "encoder" not in weights:
        hidden += symbols
    chosen = output = own["output"]
    if words is not None:
        chosen = jax.tree.map(lambda x: x.take(words, -1, mode="clip"), output)
    total = jax.nn.logsumexp(layers.linear(output, hidden), 1)
    return jnp.exp(layers.linear(chosen, hidden).T - total)


def encode(
    weights: Weights, words: Int[Array, "b n"], lengths: Int[Array, " b"]
) -> tuple[Float[Array, "b latent"], Float[Array, "b latent"]]:
    """The mean and the log variance of each sentence's `z`, by a bidirectional LSTM."""
    own, place = weights["encoder"], jnp.arange(words.shape[1])[:, None]
    present = place < lengths
    ahead = jnp.where(present, words.T, 0)
    behind = jnp.take_along_axis(ahead, (lengths - 1 - place).clip(0), 0, mode="clip")
    embedded = own["words"][jnp.stack([ahead, behind])]
    states = map(layers.lstm, (own["forward"], own["backward"]), embedded)
    # No state is below -1.
    pooled = jnp.where(present[..., None], jnp.concatenate(list(states), 2), -1).max(0)
    mean, log_variance = jnp.split(layers.linear(own["output"], pooled), 2, 1)
    return mean, log_variance


def vocabulary(weights: Weights) -> int:
    """The number of words that the grammar can emit."""
    return len(weights["emission"]["output"]["bias"])


def latent_size(weights: Weights | Grammar) -> int:
    """The size of `z`, which is 0 unless the PCFG is compound."""
    if isinstance(weights, dict) and "encoder" in weights:
        return len(weights["encoder"]["output"]["bias"]) // 2
    return 0


def _low_rank(weights: Weights, z: Latent) -> tuple[Array, Array]:
    """P(rank | parent) as `[parent, rank]`, and P(child | rank) for either side."""
    own = weights["low-rank"]
    symbols = jnp.concatenate([weights["states"], own["preterminals"]])

    def logits(name: str, x: Array) -> Array:
        hidden = layers.layer(own[name]["hidden"], x, z)
        return layers.linear(own[name]["output"], hidden)

    sides = jnp.stack([logits("left", symbols), logits("right", symbols)], 1)
    return jax.nn.softmax(logits("parent", weights["states"])), jax.nn.softmax(sides, 0)


def _independent(weights: Weights, z: Latent) -> Array:
    """P(child | parent) as `[child, side, parent]`."""
    own, states = weights["independent"], weights["states"]
    symbols = jnp.concatenate([states, weights["preterminals"]])
    parents = states + layers.layer(own["parent"], states, z)
    sides = [symbols + layers.layer(own[side], symbols) for side in ("left", "right")]
    return jax.nn.softmax(jnp.stack(sides, 1) @ parents.T, 0)


def _mix(shares: Array, children: Array) -> Array:
    """`[child, side, parent]` summed over the children, weighted by rows of shares."""
    return jnp.tensordot(shares, children, 1)
