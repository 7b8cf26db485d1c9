"""Neural PCFGs as pure functions: `init` makes the weights, and `loss` trains them."""

from spectral_jax.neural.likelihood import log_likelihood, loss
from spectral_jax.neural.networks import Architecture, grammar, init

__all__ = ["Architecture", "grammar", "init", "log_likelihood", "loss"]
