"""Linear and residual layers, and an LSTM, over nested dictionaries of weights.

The functions named `*_shapes` describe a layer's weights, and `draw` initialises them.
"""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Weights = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Uniform:
    """The shape of an array, whose entries are drawn uniformly from ±`bound`."""

    shape: tuple[int, ...]
    bound: float


def xavier(rows: int, columns: int) -> Uniform:
    """The shape of a matrix, with the bound of Glorot and Bengio (2010)."""
    return Uniform((rows, columns), math.sqrt(6 / (rows + columns)))


def by_fan_in(shapes: Any) -> Any:
    """The shapes with PyTorch's bounds: 1/√inputs for layers, variance 1 for tables."""
    if isinstance(shapes, Uniform):
        return Uniform(shapes.shape, math.sqrt(3))
    if "bias" in shapes:
        return {n: Uniform(u.shape, shapes["bias"].bound) for n, u in shapes.items()}
    return {name: by_fan_in(each) for name, each in shapes.items()}


def draw(key: Array, shapes: Weights) -> Weights:
    """The weights, cut from a single draw, which compiles sooner than one for each."""
    leaves, structure = jax.tree.flatten(shapes)
    ends = np.cumsum([math.prod(each.shape) for each in leaves])
    noise = jax.random.uniform(key, (int(ends[-1]),), jnp.float32, -1, 1)
    parts = zip(leaves, jnp.split(noise, ends[:-1]))
    arrays = [u.bound * x.reshape(u.shape) for u, x in parts]
    return jax.tree.unflatten(structure, arrays)


def linear_shapes(inputs: int, outputs: int, latent: int = 0) -> Weights:
    """The shapes of a linear layer, whose input may have a latent vector appended."""
    bound = xavier(inputs + latent, outputs).bound
    return {
        "matrix": Uniform((inputs, outputs), bound),
        "bias": Uniform((outputs,), (inputs + latent) ** -0.5),
    } | ({"latent": Uniform((latent, outputs), bound)} if latent else {})


def linear(weights: Weights, x: Array, z: Array | None = None) -> Array:
    """W [x; z] + bias, in two parts so that many `z` share W x. No `z` means zeros."""
    bias = weights["bias"]
    if z is not None and "latent" in weights:
        bias += z @ weights["latent"]
    return x @ weights["matrix"] + bias


def layer(weights: Weights, x: Array, z: Array | None = None) -> Array:
    """ReLU(W [x; z] + bias)."""
    return jax.nn.relu(linear(weights, x, z))


def deep_shapes(width: int, blocks: int, latent: int = 0) -> Weights:
    """The shapes of a linear layer and of residual blocks of two layers each."""
    square = linear_shapes(width, width)
    return {
        "input": linear_shapes(width, width, latent),
        "blocks": {str(i): {"first": square, "second": square} for i in range(blocks)},
    }


def deep(weights: Weights, x: Array, z: Array | None = None) -> Array:
    """The output of the residual network of Kim et al. (2019)."""
    x = linear(weights["input"], x, z)
    for _, block in sorted(weights["blocks"].items()):
        x += layer(block["second"], layer(block["first"], x))
    return x


def lstm_shapes(width: int) -> Weights:
    """The shapes of an LSTM whose input is as wide as its state."""
    return {
        "input": linear_shapes(width, 4 * width),
        "recurrent": xavier(width, 4 * width),
    }


def lstm(weights: Weights, x: Float[Array, "n b width"]) -> Float[Array, "n b width"]:
    """The LSTM's output after each word."""
    return _outputs(weights["recurrent"], linear(weights["input"], x))


@jax.custom_jvp
def _outputs(recurrent: Array, from_words: Array) -> Array:
    def step(state: tuple[Array, Array], from_word: Array) -> tuple[tuple, Array]:
        output, cell = state
        gates = from_word + (recurrent.T @ output.T).T
        write, keep, new, read = jnp.split(gates, 4, 1)
        cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(write) * jnp.tanh(new)
        output = jax.nn.sigmoid(read) * jnp.tanh(cell)
        return (output, cell), output

    blank = jnp.zeros_like(from_words[0, :, : len(recurrent)])
    return jax.lax.scan(step, (blank, blank), from_words)[1]


@_outputs.defjvp
def _outputs_jvp(primals: tuple, tangents: tuple) -> tuple:
    """The derivative, with one product for `recurrent` in place of one for each word.

    That saves over a tenth of a step at the sizes of Kim et al. (2019).
    """
    (recurrent, from_words), (d_recurrent, d_words) = primals, tangents
    outputs, slope = jax.linearize(lambda x: _outputs.fun(recurrent, x), from_words)
    previous = jnp.concatenate([jnp.zeros_like(outputs[:1]), outputs[:-1]])
    return outputs, slope(d_words + previous @ d_recurrent)
