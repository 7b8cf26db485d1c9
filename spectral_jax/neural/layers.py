"""Linear and residual layers, and an LSTM, over nested dictionaries of weights.

The functions named `*_shapes` describe a layer's weights, and `draw` initialises them.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Weights = dict[str, Any]


class Uniform(NamedTuple):
    """An array to be drawn evenly from ±`bound`."""

    shape: tuple[int, ...]
    bound: float


def is_shape(node: object) -> bool:
    """Whether a node of a pytree of shapes is a leaf."""
    return isinstance(node, Uniform)


def xavier(rows: int, columns: int) -> Uniform:
    """A matrix of Glorot and Bengio (2010)."""
    return Uniform((rows, columns), math.sqrt(6 / (rows + columns)))


def by_fan_in(shapes: Any) -> Any:
    """The same shapes, with layers drawn like their biases and tables of variance 1."""
    if is_shape(shapes):
        return shapes._replace(bound=math.sqrt(3))
    if "bias" in shapes:
        return {n: u._replace(bound=shapes["bias"].bound) for n, u in shapes.items()}
    return {name: by_fan_in(each) for name, each in shapes.items()}


def draw(key: Array, shapes: Weights) -> Weights:
    """The weights, cut from a single draw, which compiles sooner than one for each."""
    leaves, structure = jax.tree.flatten(shapes, is_shape)
    ends = np.cumsum([math.prod(each.shape) for each in leaves])
    noise = jax.random.uniform(key, (int(ends[-1]),), jnp.float32, -1, 1)
    parts = zip(leaves, jnp.split(noise, ends[:-1]))
    return jax.tree.unflatten(
        structure, (u.bound * x.reshape(u.shape) for u, x in parts)
    )


def linear_shapes(inputs: int, outputs: int, latent: int = 0) -> Weights:
    """A layer whose input may have a latent vector appended."""
    bound = xavier(inputs + latent, outputs).bound
    return {
        "matrix": Uniform((inputs, outputs), bound),
        "bias": Uniform((outputs,), (inputs + latent) ** -0.5),
    } | ({"latent": Uniform((latent, outputs), bound)} if latent else {})


def linear(weights: Weights, x: Array, z: Array | None = None) -> Array:
    """W [x; z] + bias, in two parts, so that a batch of `z` shares the first."""
    bias = weights["bias"]
    if "latent" in weights:
        bias += z @ weights["latent"]
    return x @ weights["matrix"] + bias


def layer(weights: Weights, x: Array, z: Array | None = None) -> Array:
    """A linear layer and a ReLU."""
    return jax.nn.relu(linear(weights, x, z))


def deep_shapes(width: int, blocks: int, latent: int = 0) -> Weights:
    """A linear layer, and then residual blocks of two layers each."""
    square = linear_shapes(width, width)
    return {
        "input": linear_shapes(width, width, latent),
        "blocks": {str(i): {"first": square, "second": square} for i in range(blocks)},
    }


def deep(weights: Weights, x: Array, z: Array | None = None) -> Array:
    """The residual network of Kim et al. (2019)."""
    x = linear(weights["input"], x, z)
    for _, block in sorted(weights["blocks"].items()):
        x += layer(block["second"], layer(block["first"], x))
    return x


def lstm_shapes(width: int) -> Weights:
    """An LSTM whose input is as wide as its state."""
    return {
        "input": linear_shapes(width, 4 * width),
        "recurrent": xavier(width, 4 * width),
    }


def lstm(weights: Weights, x: Float[Array, "n b width"]) -> Float[Array, "n b width"]:
    """The state after each word."""
    return _recur(weights["recurrent"], linear(weights["input"], x))


def _states(product: Callable[[Array], Array], inputs: Array) -> Array:
    def step(state: tuple[Array, Array], given: Array) -> tuple[tuple, Array]:
        output, memory = state
        write, keep, new, read = jnp.split(given + product(output), 4, 1)
        memory = jax.nn.sigmoid(keep) * memory + jax.nn.sigmoid(write) * jnp.tanh(new)
        output = jax.nn.sigmoid(read) * jnp.tanh(memory)
        return (output, memory), output

    blank = jnp.zeros((inputs.shape[1], inputs.shape[2] // 4), inputs.dtype)
    return jax.lax.scan(step, (blank, blank), inputs)[1]


@jax.custom_jvp
def _recur(matrix: Array, inputs: Array) -> Array:
    return _states(lambda x: x @ matrix, inputs)


@_recur.defjvp
def _recur_jvp(primals: tuple, tangents: tuple) -> tuple:
    """Moves a change of the matrix to the inputs, in one product for all words."""
    matrix, inputs = primals
    product = functools.partial(
        _product, matrix, jax.lax.optimization_barrier(matrix.T)
    )
    states, respond = jax.linearize(functools.partial(_states, product), inputs)
    previous = jnp.concatenate([jnp.zeros_like(states[:1]), states[:-1]])
    return states, respond(tangents[1] + previous @ tangents[0])


@jax.custom_jvp
def _product(matrix: Array, transposed: Array, x: Array) -> Array:
    """x · matrix, whose gradient reads a copy by rows, three times as fast."""
    return x @ matrix


_product.defjvps(
    lambda change, _, matrix, transposed, x: x @ change,
    None,
    lambda change, _, matrix, transposed, x: jnp.einsum(
        "bi,oi->bo", change, transposed
    ),
)
